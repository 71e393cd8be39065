"""The manual's pages and their fenced blocks. As a script, runs the page that it is given.

| Block                                         | What the tests do with it                      |
|-----------------------------------------------|------------------------------------------------|
| Any, with a first line such as `# mine.yaml`  | Save the rest under that name                  |
| `bash`                                        | Run it                                         |
| `python`                                      | Run it; the blocks of a page share their names |
| `python` that imports PyTorch or TensorFlow   | Run it in the frameworks suite                 |
| `sh`                                          | Only parse its `beam-prep` commands            |
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[2]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.S | re.M)


class Block(NamedTuple):
    language: str
    text: str
    line: int

    @property
    def file_name(self):
        named = re.match(r"# ([\w./-]+\.\w+)\n", self.text)
        return named and named[1]

    @property
    def framework(self):
        imported = re.search(
            r"^(?:from|import) (?:beam_prep\.)?(torch|tensorflow)", self.text, re.M
        )
        return imported and imported[1]

    @property
    def is_run(self):
        return self.language in ("bash", "python") and not (self.file_name or self.framework)


def blocks_of(page):
    text = page.read_text("utf-8")
    return [
        Block(found[2], textwrap.dedent(found[3]), text.count("\n", 0, found.start(3)))
        for found in FENCED.finditer(text)
    ]


def run_page(page):
    sys.path[0] = ""  # As in an interactive session, saved modules can be imported.
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        numbered = "\n" * block.line + block.text  # Errors then give the page's line numbers.
        if block.file_name:
            (file := Path(block.file_name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block.text.partition("\n")[2], "utf-8")
        elif block.is_run and block.language == "python":
            exec(compile(numbered, page, "exec"), names)
        elif block.is_run and subprocess.call(["bash", "-euc", numbered, page]):
            sys.exit(f"{page}:{block.line}: this block failed:\n{block.text}")


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
