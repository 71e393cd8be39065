"""Hooks for MkDocs. The pages link to files beside `docs/`, which a site must hold itself."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

PROJECT = Path(__file__).parents[1]


def on_files(files: Files, config: Any) -> Files:
    beside = [PROJECT / "CHANGELOG.md", PROJECT / "LICENSE", *PROJECT.glob("examples/*.*")]
    names = {str(path.relative_to(PROJECT)): path for path in beside}
    for name, path in (names | {"index.md": PROJECT / "README.md"}).items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("](../", "](").replace("](docs/", "](")
