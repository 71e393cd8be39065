"""Large inputs, made by repeating small real datasets under new names."""

import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import lmdb
import numpy as np
from PIL import Image

from beam_prep._sources.segmentation.cityscapes import TRAIN_IDS


@dataclass(frozen=True)
class Inputs:
    data: Path
    folder: Path
    scale: float

    def count(self, samples: int, multiple: int = 1) -> int:
        return max(1, round(samples * self.scale / multiple)) * multiple

    def cityscapes(self, count: int, *, split: str = "val", train_ids: bool = False) -> Path:
        root = self._fresh(f"cityscapes-{count}")
        frames = sorted(self.data.glob("cityscapes/leftImg8bit/*/*/*.png"))
        masks = sorted(self.data.glob("cityscapes/gtFine/*/*/*_labelIds.png"))
        if train_ids:
            for number, mask in enumerate(masks):
                masks[number] = root / f"{number}.png"
                Image.fromarray(TRAIN_IDS[np.asarray(Image.open(mask))]).save(masks[number])
        ending = "labelTrainIds" if train_ids else "labelIds"
        for number, frame, mask in zip(range(count), cycle(frames), cycle(masks)):
            _link(root / f"leftImg8bit/{split}/city/{number:06d}_leftImg8bit.png", frame)
            _link(root / f"gtFine/{split}/city/{number:06d}_gtFine_{ending}.png", mask)
        return root

    def coco(self, count: int, objects: int | None = None) -> Path:
        """With `objects`, that many annotations in all."""
        root = self._fresh(f"coco-{count}")
        source = json.loads((self.data / "coco/annotations/instances_train2017.json").read_bytes())
        by_image = defaultdict(list)
        for one in source["annotations"]:
            by_image[one["image_id"]].append(one)
        images, annotations = [], []
        for number, image in zip(range(count), cycle(source["images"])):
            name = f"{number:07d}.jpg"
            _link(root / "train" / name, self.data / "coco/train2017" / image["file_name"])
            images.append(image | {"id": number, "file_name": name})
            annotations += (one | {"image_id": number} for one in by_image[image["id"]])
        document = source | {"images": images, "annotations": annotations[:objects]}
        (root / "instances_train.json").write_text(json.dumps(document))
        return root

    def keras_list(self, count: int) -> Path:
        root = self.coco(count)
        document = json.loads((root / "instances_train.json").read_bytes())
        ids = [category["id"] for category in document["categories"]]
        lines = [[str(root / "train" / image["file_name"])] for image in document["images"]]
        for one in document["annotations"]:
            x, y, width, height = map(int, one["bbox"])
            lines[one["image_id"]].append(
                f"{x},{y},{x + width},{y + height},{ids.index(one['category_id'])}"
            )
        (root / "classes.txt").write_text("\n".join(map(str, ids)))
        (root / "train.txt").write_text("\n".join(map(" ".join, lines)))
        return root / "train.txt"

    def class_folders(self, count: int, pattern: str = "coco/*/*.jpg") -> Path:
        root = self._fresh(f"classes-{count}")
        for number, photo in zip(range(count), cycle(sorted(self.data.glob(pattern)))):
            _link(root / f"{number % 10}/{number}.jpg", photo)
        return root

    def words(self, count: int, *, pictures: int | None = None) -> Path:
        """An LMDB of word crops. Past the first `pictures`, records hold only their labels."""
        root, source = self._fresh(f"words-{count}"), self.data / "text_words_svt"
        lines = (line.split("\t") for line in (source / "gt.txt").read_text().splitlines())
        crops = [((source / name).read_bytes(), text.encode()) for name, text in lines]
        with lmdb.open(str(root), map_size=1 << 36) as database, database.begin(write=True) as new:
            for kind, key, total in (
                (0, b"image-%09d", pictures or count),
                (1, b"label-%09d", count),
            ):
                numbered = enumerate(islice(cycle(crops), total), 1)
                new.cursor().putmulti(((key % n, crop[kind]) for n, crop in numbered), append=True)
            new.put(b"num-samples", b"%d" % count)
        return root

    def _fresh(self, name: str) -> Path:
        root = self.folder / f"{name}-{len(list(self.folder.iterdir()))}"
        root.mkdir()
        return root


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
