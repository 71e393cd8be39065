"""Files that list a dataset's classes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from google.protobuf import text_encoding

from ..._codecs import documents, limits
from ..._errors import DataError
from ..._model.reference import File
from ..._storage import paths

SUFFIXES = (".txt", ".names", ".labels")
BACKGROUND = ("background", "_background_", "__background__")
UNLABELLED = "unlabelled"
GIVEN = "--classes"
"""In place of a path."""

_NAMES = re.compile(
    r"(.*classes|class(es)?[_-]?(names|list|labels)|label[_-]?(list|map|names)|labels|categories)"
    r"\.txt|.*\.names|_darknet\.labels",
    re.IGNORECASE,
)
_SEPARATOR = r"(?P<separator>\s*[:,;=\t]\s*|\.? +)"
_NUMBERED = (
    re.compile(rf"(?P<id>\d{{1,5}}){_SEPARATOR}(?P<name>.+)"),
    re.compile(rf"(?P<name>.+?){_SEPARATOR}(?P<id>\d{{1,5}})"),
)
_CVAT_COLOUR = re.compile(r":[\d, ]*:[^:]*:[^:]*$|:\d+, ?\d+, ?\d+:*$")
_TOKEN = re.compile(
    r"""#[^\r\n]*|(?P<open>[{<])|(?P<close>[}>])"""
    r"""|(?P<key>\w+)\s*:\s*(?P<value>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[-\w.]+)"""
)


class ClassFile(NamedTuple):
    path: str
    names: tuple[str, ...]
    ids: tuple[int, ...]
    """Rising: those that its lines state, or else the lines' positions."""

    @classmethod
    def plain(cls, path: str, names: Sequence[str]) -> "ClassFile":
        return cls(path, tuple(names), tuple(range(len(names))))

    @property
    def states_ids(self) -> bool:
        """A plain list has only its lines' positions."""
        is_list = self.path == GIVEN or paths.suffix(self.path) in SUFFIXES
        return not is_list or self.ids != tuple(range(len(self.ids)))

    def by_id(self) -> tuple[str, ...]:
        """A name for each id from 0. An id that the file leaves out is its own name."""
        named = {0: UNLABELLED} | dict(zip(self.ids, self.names, strict=True))
        return tuple(named.get(number, str(number)) for number in range(self.ids[-1] + 1))


def is_class_file(path: str) -> bool:
    return bool(_NAMES.fullmatch(path.rpartition("/")[2]))


def read_classes(file: File, *, for_masks: bool = False) -> tuple[str, ...]:
    """A file that the user named. If its ids start at 1, only a mask keeps a place for 0."""
    found = read_class_file(file)
    return found.by_id() if for_masks or not found.ids[0] else found.names


def read_class_file(file: File) -> ClassFile:
    """One name a line. Comments, ids, CVAT's colours and labelme's `__ignore__` are not names."""
    lines = [line for _, line in documents.read_lines(file, limits.SAMPLE_ANNOTATION_BYTES)]
    lines = [line for line in _without_comments(lines) if line != "__ignore__"]
    if not lines:
        raise DataError(f"{file.path} names no class; write one name on each line")
    lines = [_CVAT_COLOUR.sub("", line) for line in lines]
    if numbered := _numbered(lines):
        return ClassFile(file.path, tuple(numbered.values()), tuple(numbered))
    if paths.name(file.path) == "labelmap.txt":
        lines = [line.split(":")[0] for line in lines]
    return ClassFile.plain(file.path, lines)


def _without_comments(lines: Sequence[str]) -> list[str]:
    # Among characters, `#` is one more class.
    if not any(line.startswith("#") and len(line) > 1 for line in lines):
        kept = lines
    else:
        kept = [line for line in lines if not line.startswith("#")]
    return [re.sub(r"\s+#\s.*", "", line) for line in kept]


def _numbered(lines: Sequence[str]) -> dict[int, str]:
    """The names by rising id, if the lines have ids: `2 euro` and `type 1` are only names."""
    for form in _NUMBERED:
        matches = [match for line in lines if (match := form.fullmatch(line))]
        named = dict(sorted((int(match["id"]), match["name"].strip("\"'")) for match in matches))
        if len(set(named.values())) < len(lines):
            continue
        first, last = min(named), max(named)
        is_marked = all(match["separator"].strip(" ") for match in matches)
        is_counted = last - first < 1.25 * len(named) and (first == 0 or len(named) > first == 1)
        if is_marked or is_counted:
            return named
    return {}


def read_label_map(file: File) -> dict[int, str]:
    """TensorFlow's `item { id: 1 name: "cat" }`. `display_name` wins, as `name` may be a code."""
    names: dict[int, str] = {}
    item: dict[str, str] = {}
    depth = 0
    for token in _TOKEN.finditer(documents.parse_text(file, documents.read_later(file)())):
        if token["key"] and depth == 1:  # Deeper ones describe an item's keypoints.
            item[token["key"]] = token["value"]
        depth += bool(token["open"]) - bool(token["close"])
        if token["close"] and not depth:
            number, name = _item(file, item, len(names) + 1)
            if names.setdefault(number, name) != name:
                raise DataError(f"{file.path} gives the id {number} to two classes; correct it")
            item = {}
    if depth:
        raise DataError(f"{file.path} has braces that do not match; correct it")
    return names


def _item(file: File, item: dict[str, str], position: int) -> tuple[int, str]:
    try:
        quoted = item.get("display_name") or item["name"]
        if quoted[0] in "\"'" and 0 <= int(item["id"]) < 2**31:
            return int(item["id"]), text_encoding.CUnescape(quoted[1:-1]).decode()
    except (KeyError, ValueError):
        pass
    raise DataError(f"{file.path}: item {position} needs an id and a name in quotes; correct it")
