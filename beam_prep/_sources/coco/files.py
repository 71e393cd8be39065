"""Which JSON files are a COCO dataset's, and where their images lie."""

import re
from itertools import combinations

from ..._errors import UsageError
from ..._model import split_names
from ..._storage import paths
from ..common import probing, splits
from ..common.base import Request

_LIST = re.compile(
    r'\A\s*\{.*?"(images?|annotations?|categories)"\s*:\s*\[', re.IGNORECASE | re.DOTALL
)
_SIGNS = re.compile(r'"images"\s*:\s*\[|"(category_id|file_name)"\s*:')
_KEYPOINTS = "person_keypoints_"
_OTHER_TASKS = ("captions_", "stuff_")


def candidates(request: Request) -> list[str]:
    """Panoptic ones too."""

    def is_coco(path: str) -> bool:
        start = probing.head(request, path)
        if request.is_file and not request.is_guessed:
            return True
        # Label Studio's notes.json has only categories. LVIS's fill the start of its file.
        has_more = _SIGNS.search(start) or request.tree.file(path).size > probing.HEAD_BYTES
        return bool(_LIST.search(start) and has_more) and not paths.name(path).startswith(
            _OTHER_TASKS
        )

    return list(filter(is_coco, probing.candidates(request, ".json")))


def is_panoptic(request: Request, path: str) -> bool:
    has_masks = paths.name(path).startswith("panoptic") and request.tree.folder(
        paths.without_suffix(path)
    )
    return bool(has_masks) or '"segments_info"' in probing.head(request, path)


def is_unlabelled(request: Request, path: str) -> bool:
    """Whether it only lists images, as those of COCO's test split do."""
    is_short = request.tree.file(path).size <= probing.HEAD_BYTES
    has_no_list = is_short and not re.search(
        r'"(bbox|image_id|annotations)"', probing.head(request, path)
    )
    return has_no_list or bool(re.match(r"images?_info", paths.name(path)))


def of_instances(request: Request) -> list[str]:
    every = candidates(request)
    found = [path for path in every if not is_panoptic(request, path)]
    if not all(is_unlabelled(request, path) for path in every):
        # Beside labels, a list of images counts only as a split of their dataset.
        labelled = [path for path in found if not is_unlabelled(request, path)]
        own = (
            path
            for path in found
            if labelled and split_names.is_split(splits.of_file(request, path).replace("-dev", ""))
        )
        found = sorted({*labelled, *own}, key=found.index)
    with_points = [path for path in found if paths.name(path).startswith(_KEYPOINTS)]
    others = [path for path in found if path not in with_points]
    return (with_points or others) if "keypoints" in request.required else (others or with_points)


def by_split(request: Request, files: list[str]) -> dict[str, str]:
    named = _one_dataset(request, splits.files_by_name(request, files))
    return {"": named["annotations"]} if [*named] == ["annotations"] else named


def family(path: str) -> str:
    """What the files of one dataset's splits have in common: their name less the split."""
    stem = paths.stem(path)
    return stem.replace(split_names.split_in(stem), "", 1)


def _one_dataset(request: Request, by_split: dict[str, str]) -> dict[str, str]:
    """Two files for one split, such as COCO's and LVIS's, belong to different datasets."""
    stated = {path: splits.of_file(request, path) for path in by_split.values()}
    rivals = {
        frozenset((family(one), family(other)))
        for one, other in combinations(stated, 2)
        if split_names.is_split(stated[one]) and split_names.same_split(stated[one], stated[other])
    }
    wanted = request.wanted_split
    meant = [path for path, name in stated.items() if wanted and split_names.find(wanted, [name])]
    meant = meant or [by_split[name] for name in split_names.find(wanted or "", by_split)]
    for one, other in combinations(meant, 2):
        if family(one) != family(other) and {family(one), family(other)} in rivals:
            raise UsageError(f"both {one} and {other} describe {wanted!r}; give one as --input")
    own = {family(path) for path in meant}
    foreign = {family for pair in rivals if pair & own for family in pair} - own
    return {name: path for name, path in by_split.items() if family(path) not in foreign}


def image_folders(request: Request, path: str) -> list[str]:
    if request.images:
        return [request.images]
    beside = paths.parent(path)
    root = paths.parent(beside) if paths.name(beside).lower() == "annotations" else beside
    split = splits.of_file(request, path)
    names = [paths.stem(path).removeprefix("instances_"), split, split.replace("-dev", "")]
    if not request.is_file:
        near = (f for top in (root, f"{root}/images") for f in request.tree.folders(top))
        names += (n for n in map(paths.name, near) if split and split_names.same_split(split, n))
    below = [*(p for n in names for p in (n, f"images/{n}", f"{n}/images")), "", "images", "data"]
    return [*dict.fromkeys((*(paths.join(root, name) for name in below), beside, request.root))]
