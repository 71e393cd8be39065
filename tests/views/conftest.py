import pytest

from tests.support import datasets


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    return {
        "boxes": datasets.coco(root / "boxes"),
        "masks": datasets.cityscapes(root / "masks"),
        "text": datasets.text_lmdb(root / "text"),
        "classes": datasets.class_folders(root / "classes"),
    }
