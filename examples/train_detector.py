"""Train a small detector on mosaics that are made anew in every epoch.

beam-prep demo
python examples/train_detector.py out/demo/shapes

As in CenterNet, the cell at an object's centre predicts its class and its size. The input may be
any dataset with boxes, or a pack of one.
"""

import sys

import torch
from torch import nn
from torchvision.ops import sigmoid_focal_loss

import beam_prep

STRIDE = 8


def detector(classes: int) -> nn.Module:
    """For each cell: a score for each class, then the logarithms of a width and a height."""
    layers = []
    for before, after, stride in ((3, 16, 2), (16, 32, 2), (32, 64, 2), (64, 64, 1)):
        layers += nn.Conv2d(before, after, 3, stride, padding=1), nn.BatchNorm2d(after), nn.ReLU()
    head = nn.Conv2d(64, classes + 2, 1)
    nn.init.constant_(head.bias[:classes], -4)  # Nearly every cell is background.
    return nn.Sequential(*layers, head)


def loss_of(output: torch.Tensor, batch: dict) -> torch.Tensor:
    boxes = torch.cat([torch.from_numpy(own) for own in batch["boxes"]]) / STRIDE
    labels = torch.cat([torch.from_numpy(own) for own in batch["labels"]])
    slots = torch.repeat_interleave(torch.tensor([len(own) for own in batch["labels"]]))
    columns, rows = boxes[:, :2].long().T
    scores, sizes = output[:, :-2], output[slots, -2:, rows, columns]
    centres = torch.zeros_like(scores)
    centres[slots, labels, rows, columns] = 1
    class_loss = sigmoid_focal_loss(scores, centres, reduction="sum")
    size_loss = (sizes - boxes[:, 2:].log()).abs().sum()
    return (class_loss + size_loss) / max(len(boxes), 1)


def main(input: str, epochs: int = 6) -> None:
    torch.manual_seed(0)
    parameters = {"size": 192, "dtype": "uint8", "box_format": "cxcywh"}
    loader = beam_prep.load("mosaic-train", input=input, batch_size=8, workers=1, set=parameters)
    model = detector(len(loader.classes))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
    for epoch in range(epochs):
        total = 0.0
        for batch in loader.epoch(epoch):
            loss = loss_of(model(torch.from_numpy(batch["image"]) / 255), batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
