"""What the command says of edited outputs."""

from beam_prep._cli import edits


def record(kept, **class_counts):
    inputs = [
        {"name": name, "source": "coco", "split": split, "kept": count}
        for name, split, count in zip(("old", "new"), ("valid", "data"), kept, strict=True)
    ]
    return {"inputs": inputs, "class_counts": class_counts}


RECORDS = {
    "train": record([1200, 3], cat=1500, Cat=2, dog=0),
    "val": record([300, 0], cat=375, Cat=0, dog=0),
}


def test_the_table_shows_origins_and_classes_by_split():
    assert edits.describe(RECORDS).splitlines() == [
        "  samples from       train  val",
        "  old (coco, valid)  1,200  300",
        "  new (coco)             3    0",
        "",
        "  class              train  val",
        "  cat                1,500  375",
        "  Cat                    2    0",
        "  (1 class with none in any)",
    ]
    assert edits.describe({"train": {}}) == ""


def test_a_missing_class_and_names_that_are_nearly_alike_are_warned_of():
    missing, alike = edits.warnings(RECORDS)
    assert missing == "val has nothing of these classes: Cat"
    assert alike.startswith("the classes 'cat' and 'Cat' differ only in case")
