"""What `check` reports, and for each suspicion what to do about it."""

from typing import Literal, NamedTuple, get_args

from msgspec import Struct

Kind = Literal["bad", "suspect", "repaired", "skipped"]
UNUSED_FILE = "unused_file"
_EDITS = ("class_dropped", "class_renamed", "small_box", "split_moved")
_MINOR = ("gps_location", "missing_class", "no_outline")


class Problem(Struct, omit_defaults=True):
    """One finding. That of a group names one member as `key`, and the rest as `others`."""

    kind: Kind
    reason: str
    split: str
    key: str
    detail: str
    others: tuple[str, ...] = ()
    other_splits: tuple[str, ...] = ()
    boxes: tuple[tuple[float, float, float, float], ...] = ()
    """Those that it is about, in pixels."""
    samples: tuple[int, ...] = ()
    """The numbers by which `Records` finds `key` and `others`, where they can be drawn."""

    @property
    def is_asked(self) -> bool:
        """Whether it is what the user's own recipe or edit is meant to do."""
        if self.kind == "skipped":
            return self.reason not in _LEFT_OVER
        return self.kind == "repaired" and self.reason in _EDITS

    @property
    def is_minor(self) -> bool:
        """Whether it is common in a sound dataset, and above all in a merged one."""
        return self.kind != "bad" and (self.reason in _MINOR or self.is_asked)


class Suspicion(NamedTuple):
    """Found in one sample."""

    reason: str
    detail: str
    boxes: tuple[tuple[float, float, float, float], ...] = ()


class Reason(NamedTuple):
    title: str
    advice: str
    """Text between backticks is code."""


SUSPICIONS = {
    "split_leak": Reason(
        "Images in more than one split",
        "A model is scored on what it was trained on, so the score is too high. `--drop-duplicates`"
        " keeps only the evaluation copy; `--resplit` splits anew and keeps each group on one side,"
        " Roboflow's augmented copies and the frames of a video included.",
    ),
    "conflicting_labels": Reason(
        "Conflicting labels",
        "One image, or one box, is labelled in two ways. Decide which is right, and remove the"
        " other; `--drop-duplicates` keeps both. Under a fixed camera, both may be right."
        " If two classes mean the same, join them with `--class-map`.",
    ),
    "similar_classes": Reason(
        "Class names that nearly match",
        "They are probably one class, spelt in two ways. Join them with `--class-map`.",
    ),
    "duplicate": Reason(
        "Equal images",
        "They weigh more in training and in scores. `--drop-duplicates` keeps one of each group.",
    ),
    "near_duplicate": Reason(
        "Near-equal images",
        "One image was resized, recompressed, turned, cropped or brightened, or shot twice."
        " Unless that is meant, `--drop-duplicates` keeps one of each group.",
    ),
    "duplicate_box": Reason(
        "Repeated boxes",
        "A detector is taught to fire twice, and the second box counts as a miss. Delete one.",
    ),
    "no_label_file": Reason(
        "Images without a label file",
        "They are taken to hold no object. If they are not background images, label them, or"
        " leave them out with `--keep-empty 0`.",
    ),
    "ignored_mask": Reason(
        "Masks that are all ignored",
        "They teach nothing, and can make a loss NaN. Check `--mask-values`, or remove them.",
    ),
    "empty_mask": Reason(
        "Empty masks",
        "Every pixel is class 0. Unless the image shows only background, export its mask again.",
    ),
    "tiny_box": Reason(
        "Tiny boxes",
        "They are slips of the mouse, or objects too small to learn from. `--min-box` takes them"
        " out.",
    ),
    "sliver_box": Reason(
        "Slivers",
        "Unless the object is that thin, the box was cut off at an edge or drawn by mistake."
        " Correct it, or take it out with `--min-box`.",
    ),
    "blank_picture": Reason(
        "Blank images", "They are of one colour: often a failed download or export. Remove them."
    ),
    "dark_picture": Reason(
        "Nearly black images",
        "Remove those that show nothing. If they are 16-bit images, give `--image-bits`.",
    ),
    "bright_picture": Reason("Nearly white images", "Remove those that show nothing."),
    "odd_size": Reason(
        "Images of outlying size",
        "Small ones may be thumbnails or placeholders. Large ones slow every epoch: shrink them"
        " once with `pack --set size=`, or cut them with `--tile`.",
    ),
    "odd_aspect": Reason(
        "Images of outlying shape",
        "A resize will squash them or pad them heavily. Check that they are not banners or strips.",
    ),
    "gps_location": Reason(
        "Images that carry a GPS location",
        "A pack or an export keeps the files' own bytes, and so tells where each was taken."
        " `--store-images jpeg` takes the location out.",
    ),
    "missing_class": Reason(
        "Classes that a split lacks",
        "A class cannot be learnt without training samples, or scored without evaluation ones."
        " `--resplit` spreads rare classes over the splits; `--class-map` can drop them.",
    ),
}
"""The worst first."""

_LEFT_OVER = {
    UNUSED_FILE: Reason(
        "Files that no sample uses",
        "If they belong to the dataset, check the layout, `--images` and `--source`.",
    ),
    "no_annotation": Reason(
        "Images without an annotation", "A run leaves them out. Label them, or remove them."
    ),
    "no_text": Reason("Images without a text", "A run leaves them out. Add their texts."),
    "no_image": Reason(
        "Labels without an image", "A run leaves them out. If the images exist, give `--images`."
    ),
}
_BY_KIND = {
    "bad": "A run stops at these. Fix or remove them, or let `--max-rejected` skip them.",
    "repaired": "A run makes this change, and names each in `findings.jsonl`. The input stays as"
    " it is; correct it if the change is not what you meant.",
    "skipped": "The recipe or an option leaves these out. They do not count as bad.",
}


def explain(kind: Kind, reason: str) -> Reason:
    if kind == "suspect":
        return SUSPICIONS[reason]
    if kind == "skipped" and reason in _LEFT_OVER:
        return _LEFT_OVER[reason]
    return Reason(reason.replace("_", " ").capitalize(), _BY_KIND[kind])


def worst_first(problem: Problem) -> tuple[bool, int, int, str, int]:
    """A sort key. Within a reason, large groups lead."""
    rank = list(SUSPICIONS).index(problem.reason) if problem.kind == "suspect" else 0
    return (
        problem.is_minor,
        get_args(Kind).index(problem.kind),
        rank,
        problem.reason,
        -len(problem.others),
    )
