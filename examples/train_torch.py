"""Teach a tiny PyTorch model which cells of a YOLO grid hold an object.

beam-prep demo
python examples/train_torch.py out/demo/yolov3
"""

import sys

import torch
from torch import nn

from beam_prep.torch import Dataset


def main(output: str, epochs: int = 6) -> None:
    torch.manual_seed(0)
    dataset = Dataset(output, shuffle=True)
    loader = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=1)
    # The strides multiply to 16, so there is one output for each cell of bbox_true_26.
    model = nn.Sequential(
        nn.Conv2d(3, 8, 4, stride=4),
        nn.ReLU(),
        nn.Conv2d(8, 16, 4, stride=4),
        nn.ReLU(),
        nn.Conv2d(16, 3, 3, padding=1),
    )
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
    for epoch in range(epochs):
        total = 0.0
        for batch in loader:
            logits = model(batch["images"].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            objects = batch["bbox_true_26"][..., 4]
            loss = nn.functional.binary_cross_entropy_with_logits(logits, objects)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
