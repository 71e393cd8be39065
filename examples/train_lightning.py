"""Train a classifier with Lightning, on every GPU of the machine.

python examples/train_lightning.py FOLDER [CHECKPOINT]

FOLDER holds train/ and val/, each with a folder for each class; or it is a pack of them. A
checkpoint resumes at the very batch that it was saved at.
"""

import sys

import lightning
import torch
import torchvision
from torch.utils.data import DataLoader

import beam_prep
from beam_prep.torch import Dataset


class Classifier(lightning.LightningModule):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.network = torchvision.models.resnet18(num_classes=classes)

    def training_step(self, batch: dict) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.network(batch["image"]), batch["label"])

    def validation_step(self, batch: dict) -> None:
        accuracy = (self.network(batch["image"]).argmax(1) == batch["label"]).float().mean()
        self.log("val_accuracy", accuracy, prog_bar=True, sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0.001)


def train(
    input: str,
    checkpoint: str | None = None,
    size: int = 224,
    batch_size: int = 64,
    epochs: int = 10,
) -> lightning.Trainer:
    options = {"input": input, "batch_size": batch_size, "set": {"size": size}}
    sets = [beam_prep.load(recipe, **options) for recipe in ("classify-train", "classify-val")]
    loaders = [DataLoader(Dataset(one), batch_size=None) for one in sets]

    torch.manual_seed(0)
    trainer = lightning.Trainer(max_epochs=epochs)
    trainer.fit(Classifier(len(sets[0].classes)), *loaders, ckpt_path=checkpoint)
    return trainer


if __name__ == "__main__":
    train(*sys.argv[1:3])
