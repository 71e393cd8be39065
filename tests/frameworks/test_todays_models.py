"""Our batches beside torchvision's and transformers' own preprocessing, and in their models."""

import numpy as np
import pytest
from PIL import Image

from tests.support.running import prepare

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
transformers = pytest.importorskip("transformers")

LEVEL = 1 / 255 / 0.224
"""One grey level, normalised."""


def targets_of(batch, **names):
    """A dictionary of tensors for each sample, with our fields under the model's names."""
    return [
        {theirs: torch.from_numpy(batch[ours][slot]) for theirs, ours in names.items()}
        for slot in range(len(batch["key"]))
    ]


def photos_of(root):
    return {path.name: path for path in root.rglob("*.jpg")}


def opened(photos, key):
    return Image.open(photos[key.rpartition("/")[2]]).convert("RGB")


def test_classify_val_is_torchvisions(data, tmp_path):
    photos = photos_of(data / "coco")
    for number, name in enumerate(sorted(photos)[:24]):
        (tmp_path / "val" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        (tmp_path / "val" / "ab"[number % 2] / name).write_bytes(photos[name].read_bytes())
    steps = torchvision.models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    images, labels = zip(*torchvision.datasets.ImageFolder(tmp_path / "val", steps), strict=True)
    [batch], _ = prepare("classify-val", tmp_path)
    assert batch["label"].tolist() == list(labels)
    levels = abs(batch["image"] - np.stack(images)) / LEVEL
    assert levels.max() < 2.01 and levels.mean() < 0.3


def test_detect_val_is_what_detrs_processor_makes(data):
    processor, photos = transformers.DetrImageProcessorPil(), photos_of(data / "coco")
    batches, _ = prepare("detect-val", data / "coco", batch_size=2, limit=16)
    assert len(batches) == 8
    for batch in batches:
        theirs = processor([opened(photos, key) for key in batch["key"]], return_tensors="np")
        np.testing.assert_array_equal(batch["pixel_mask"], theirs["pixel_mask"])
        levels = abs(batch["image"] - theirs["pixel_values"]) / LEVEL
        assert levels.max() < 2.01 and levels.mean() < 0.3


def test_sides_are_rounded_as_detrs_processor_rounds_them():
    from transformers.image_transforms import get_size_with_aspect_ratio

    from beam_prep.transforms import ResizeShortSide, Sample

    rng = np.random.default_rng(0)
    for size in [(800, 1333), (1334, 800), (500, 500), *rng.integers(50, 1500, (500, 2)).tolist()]:
        sample = Sample("", np.broadcast_to(np.uint8(0), (*size, 3)))
        # Where the short side rounds to itself, the processor lets the long one pass its limit.
        theirs = np.minimum(get_size_with_aspect_ratio(size, 800, 1333), 1333)
        assert ResizeShortSide(800)(sample, rng).size == tuple(theirs)


@pytest.mark.parametrize("recipe", ["detect-train", "detect-val", "mosaic-train"])
def test_a_batch_feeds_torchvisions_detectors(recipe, made):
    detection = torchvision.models.detection
    backbone = torch.nn.Conv2d(3, 8, 16, stride=16)
    backbone.out_channels = 8
    model = detection.MaskRCNN(
        backbone,
        num_classes=4,
        min_size=96,
        image_mean=[0] * 3,
        image_std=[1] * 3,
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((16, 32, 64),), ((0.5, 1, 2),)),
        box_batch_size_per_image=8,
    )
    chosen = {"size": 96, "masks": True, "background": True}
    batches, _ = prepare(recipe, made.coco, split="train", batch_size=2, set=chosen)
    # These models would silently learn a class 0 as the background.
    assert {label for one in batches for own in one["labels"] for label in own} == {1, 2, 3}
    batch = batches[0]
    targets = targets_of(batch, boxes="boxes", labels="labels", masks="masks")
    losses = model(torch.from_numpy(batch["image"]), targets)
    assert {"loss_box_reg", "loss_mask"} <= set(losses)
    assert torch.isfinite(sum(losses.values()))


@pytest.mark.parametrize("recipe", ["detect-train", "detect-val", "mosaic-train"])
def test_a_batch_feeds_detr(recipe, made):
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    small = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 20}
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=3, **small)
    chosen = {"size": 96, "box_format": "cxcywh_normalised"}
    batch = prepare(recipe, made.coco, split="train", batch_size=2, set=chosen)[0][0]
    result = transformers.DetrForObjectDetection(config)(
        pixel_values=torch.from_numpy(batch["image"]),
        pixel_mask=torch.from_numpy(batch["pixel_mask"]),
        labels=targets_of(batch, boxes="boxes", class_labels="labels"),
    )
    assert torch.isfinite(result.loss)
