"""Fine-tune ResNet-18 from each loader. Only the batches differ: timm's transform scores both."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from timm.loss import SoftTargetCrossEntropy

import beam_prep

MODEL = "resnet18.a1_in1k"
SIZE, BATCH, SCALE = 96, 32, (0.3, 1.0)
LEARNING_RATE = 2e-3


def our_batches(root, epochs, seed):
    chosen = {"size": SIZE, "scale": SCALE}
    loader = beam_prep.load(
        "timm-train", input=root, batch_size=BATCH, seed=seed, workers=0, set=chosen
    )
    for epoch in range(epochs):
        for batch in loader.epoch(epoch):
            yield torch.from_numpy(batch["image"]), torch.from_numpy(batch["label"])


def timms_loader(root, split, **options):
    dataset = timm.data.ImageDataset(str(root / split))
    common = {"interpolation": "bicubic", "use_prefetcher": False, "persistent_workers": False}
    return timm.data.create_loader(dataset, SIZE, BATCH, num_workers=0, **common, **options)


def timms_batches(root, epochs, seed):
    """With the settings that are `timm-train`'s defaults, and timm's own way to mix a batch."""
    augmentation = {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25, "re_mode": "pixel"}
    loader = timms_loader(root, "train", is_training=True, scale=SCALE, **augmentation)
    classes = len(loader.dataset.reader.class_to_idx)
    mixup = timm.data.Mixup(0.8, 1.0, label_smoothing=0.1, num_classes=classes)
    for _ in range(epochs):
        for images, labels in loader:
            yield mixup(images, labels)


def accuracy(batches, root, epochs, seed):
    for set_seed in (random.seed, np.random.seed, torch.manual_seed):
        set_seed(seed)
    validation = timms_loader(root, "val")
    classes = validation.dataset.reader.class_to_idx
    if list(classes) != beam_prep.load("timm-train", input=root).classes:
        raise SystemExit("the two loaders number the classes differently")
    model = timm.create_model(MODEL, pretrained=True, num_classes=len(classes))
    model = model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters())
    steps = epochs * (len(list(root.glob("train/*/*"))) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps)
    for images, labels in batches(root, epochs, seed):
        optimiser.zero_grad()
        SoftTargetCrossEntropy()(model(images), labels).backward()
        optimiser.step()
        schedule.step()
    with torch.inference_mode():
        hits = [model.eval()(images).argmax(1) == labels for images, labels in validation]
    return torch.cat(hits).float().mean().item()


def main(root, epochs, seeds, report):
    sides = {"beam_prep": our_batches, "timm": timms_batches}
    accuracies = {
        name: [accuracy(batches, Path(root), int(epochs), seed) for seed in range(int(seeds))]
        for name, batches in sides.items()
    }
    Path(report).write_text(json.dumps(accuracies))


if __name__ == "__main__":
    main(*sys.argv[1:])
