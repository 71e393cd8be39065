"""TensorFlow's label maps: `item { id: 1 name: "cat" }`, in protobuf's text format."""

import re
from collections.abc import Sequence

from google.protobuf import text_encoding

from ..._codecs import documents
from ..._errors import DataError, UsageError
from ..._model.reference import File
from ..._storage import paths
from . import class_files
from .base import Request
from .class_files import ClassFile

_GIVEN = "--classes"
_TOKEN = re.compile(
    r"""#[^\r\n]*|(?P<open>[{<])|(?P<close>[}>])"""
    r"""|(?P<key>\w+)\s*:\s*(?P<value>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[-\w.]+)"""
)


def class_source(request: Request, folders: Sequence[str]) -> ClassFile | None:
    """`--classes`, or else a label map, or else a class file."""
    if request.classes is not None:
        return ClassFile(_GIVEN, request.classes, tuple(range(len(request.classes))))
    return find(request, folders) or request.class_file_in(*folders, *request.wrappers())


def find(request: Request, folders: Sequence[str]) -> ClassFile | None:
    """The label maps in `folders` as one. They must agree."""
    tree = request.tree
    places = dict.fromkeys([*folders, *request.wrappers()])
    listed = [path for folder in places for path in tree.files(folder, (".pbtxt",))]
    names: dict[int, str] = {}
    # A frozen graph has the same suffix.
    for path in (maps := [path for path in listed if re.search(r"\bitem\b", request.head(path))]):
        for number, name in read(tree.file(path)).items():
            if names.setdefault(number, name) != name:
                raise UsageError(
                    f"{path} calls the id {number} {name!r}, but {paths.name(maps[0])} or another "
                    f"label map calls it {names[number]!r}; keep one, or pass --classes"
                )
    request.use(*maps)
    ids = tuple(sorted(names))
    return ClassFile(maps[0], tuple(names[number] for number in ids), ids) if names else None


def read(file: File) -> dict[int, str]:
    """The names by id. `display_name` comes first, since `name` may be a code."""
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


def states_ids(listed: ClassFile) -> bool:
    """A plain list has only its lines' positions."""
    is_plain = listed.path == _GIVEN or paths.suffix(listed.path) in class_files.SUFFIXES
    return not is_plain or listed.ids != tuple(range(len(listed.ids)))


def record_ids(listed: ClassFile) -> tuple[int, ...]:
    """The ids that our own records can keep. TensorFlow reserves 0 for the background."""
    return listed.ids if listed.ids[0] > 0 else ()
