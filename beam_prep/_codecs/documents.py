"""Reading the text, JSON, XML and YAML files that people write, within stated limits.

A fault is raised as `BadSample`. Where the file describes a whole dataset, nobody catches it for
one sample, and it ends the run.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import msgspec
import yaml
from defusedxml import DefusedXmlException, ElementTree

from .. import _storage
from .._errors import BadSample
from .._model.reference import File
from . import limits

T = TypeVar("T")

_NEWLINE = re.compile(r"\r\n|\r|\n")
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)""")
_NOT_UTF8 = "is in another encoding than UTF-8; save it as UTF-8"

_TOO_DEEP = f"nests deeper than the limit of {limits.NESTING} levels"
_TOO_MANY = f"holds more than the limit of {limits.DOCUMENT_NODES:,} values"


def _bad(file: File, fact: str) -> BadSample:
    return BadSample("bad_annotation", f"{file.path} {fact}")


def _past_limit(file: File, fact: str) -> BadSample:
    return BadSample("too_large", f"{file.path} {fact}")


def read_later(file: File, limit: int = limits.SAMPLE_ANNOTATION_BYTES) -> Callable[[], bytes]:
    """Start reading `file`. Calling the result gives its bytes, or raises if it cannot be used."""
    if 0 <= file.size <= limit:
        return _storage.read_later(file)

    def refuse() -> bytes:
        if not file.exists:
            raise BadSample("missing_file", f"{file.path} does not exist")
        raise _past_limit(file, f"has {file.size:,} bytes; the limit is {limit:,}")

    return refuse


def parse_text(file: File, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _bad(file, _NOT_UTF8) from None
    if "\0" in text:
        raise _bad(file, _NOT_UTF8)
    return text


def parse_lines(file: File, data: bytes) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    # `splitlines` would also split at characters that a label may hold.
    lines = enumerate(_NEWLINE.split(parse_text(file, data)), 1)
    # Joining files leaves their byte-order marks at the start of lines.
    return ((number, text) for number, line in lines if (text := line.strip(" \t\ufeff")))


def parse_json(file: File, data: bytes, form: type[T]) -> T:
    text = memoryview(data)[len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8) :]
    try:
        return msgspec.json.decode(text, type=form, strict=False)
    except msgspec.ValidationError as error:
        raise _bad(file, f"is not in the form that its source reads ({error})") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        parse_text(file, data)
        # These files are often one long line, so the text says more than its position.
        at = int(found[1]) if (found := re.search(r"byte (\d+)", str(error))) else len(text)
        near = str(text[max(0, at - 30) : at + 20], "utf-8", "replace")
        fact = f"cannot be parsed near {near!r} ({error}); correct it or export it again"
        raise _bad(file, fact) from None
    except RecursionError:
        raise _past_limit(file, "nests deeper than the limit for JSON") from None


class _ShallowBuilder(TreeBuilder):
    """Stops at the first element past the limit, before the parser's stack takes the memory."""

    depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise RecursionError
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def _xml_text(file: File, data: bytes) -> str:
    """In the encoding that it declares. One that could be read as ASCII is not UTF-16."""
    declared = None if data.isascii() else _DECLARATION.match(data)
    if not declared or declared[1].lower().startswith(b"utf"):
        return parse_text(file, data)
    try:
        return data.decode(declared[1].decode())
    except (LookupError, ValueError):
        fact = f"is not in the encoding that it declares, {declared[1].decode()}"
        raise _bad(file, f"{fact}; save it as UTF-8, and declare that") from None


def parse_xml(file: File, data: bytes) -> Element:
    # Elements and attributes, counted before the tree is built.
    if data.count(b"<") - data.count(b"</") + data.count(b"=") > limits.DOCUMENT_NODES:
        raise _past_limit(file, _TOO_MANY)
    parser = ElementTree.XMLParser(target=_ShallowBuilder())
    try:
        parser.feed(_xml_text(file, data).lstrip())
        root: Element = parser.close()
    except RecursionError:
        raise _past_limit(file, _TOO_DEEP) from None
    except DefusedXmlException:
        raise _bad(file, "declares XML entities, which are never expanded; remove them") from None
    except ParseError as error:
        raise _bad(file, f"is not well-formed XML: {error}") from None
    return root


def xml_line(file: File, tag: str, number: int) -> int:
    """The line on which the `number`th `tag` opens. Reads the file again: for messages only."""
    text = _xml_text(file, read_later(file)())
    found = re.finditer(rf"<!--.*?(?:-->|\Z)|(<{tag}[\s/>])", text, re.DOTALL)
    starts = [match.start() for match in found if match[1]]
    return len(_NEWLINE.findall(text, 0, starts[min(number, len(starts) - 1)])) + 1


def read_yaml(file: File, *, typed: bool = True) -> Any:
    """Plain data only. Unless `typed`, every scalar stays text, so a class may be named `no`."""
    text = parse_text(file, read_later(file, limits.YAML_BYTES)())
    loader = yaml.SafeLoader if typed else yaml.BaseLoader
    try:
        # Before anything is built, because merging aliases can already exhaust memory.
        _check_extent(file, yaml.compose(text, loader))
        return yaml.load(text, loader)
    except RecursionError:
        raise _past_limit(file, _TOO_DEEP) from None
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise _bad(file, f"is not plain YAML{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise _bad(file, f"is not plain YAML: {str(error).splitlines()[0]}") from None


def _yaml_children(node: yaml.Node | None) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return (part for pair in node.value for part in pair)
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def _check_keys(file: File, node: yaml.Node | None) -> None:
    """PyYAML would keep the last of two values without a word."""
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            if key.value in seen:
                line = key.start_mark.line + 1
                raise _bad(file, f"repeats the key {key.value!r} at line {line}; keep one")
            seen.add(key.value)


def _check_extent(file: File, root: yaml.Node | None) -> None:
    level, total = [root], 0
    for _ in range(limits.NESTING):
        below: list[Any] = []
        for node in level:
            _check_keys(file, node)
            below.extend(_yaml_children(node))
            if total + len(below) > limits.DOCUMENT_NODES:
                raise _past_limit(file, _TOO_MANY)
        if not below:
            return
        level, total = below, total + len(below)
    raise _past_limit(file, _TOO_DEEP)


def read_bytes(file: File) -> bytes:
    """A file that describes a whole dataset."""
    return read_later(file, limits.DATASET_ANNOTATION_BYTES)()


def read_lines(file: File, limit: int = limits.DATASET_ANNOTATION_BYTES) -> list[tuple[int, str]]:
    return list(parse_lines(file, read_later(file, limit)()))
