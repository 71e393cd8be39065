"""Fine-tune DETR with transformers' Trainer, on any dataset with boxes and a train and a val split.

python examples/finetune_detr.py DATASET
torchrun --nproc-per-node 4 examples/finetune_detr.py DATASET
"""

import sys

from transformers import DetrForObjectDetection, Trainer, TrainingArguments

import beam_prep
from beam_prep.torch import Dataset

MODEL, BATCH_SIZE = "facebook/detr-resnet-50", 2


def model_inputs(batches: list[dict]) -> dict:
    [batch] = batches
    pairs = zip(batch["boxes"], batch["labels"], strict=True)
    labels = [{"boxes": boxes, "class_labels": classes} for boxes, classes in pairs]
    return {"pixel_values": batch["image"], "pixel_mask": batch["pixel_mask"], "labels": labels}


def train(input: str, size: int = 800, epochs: int = 10) -> Trainer:
    parameters = {"size": size, "box_format": "cxcywh_normalised"}
    options = {"input": input, "batch_size": BATCH_SIZE, "set": parameters}
    sets = [beam_prep.load(recipe, **options) for recipe in ("detect-train", "detect-val")]

    model = DetrForObjectDetection.from_pretrained(
        MODEL, id2label=dict(enumerate(sets[0].classes)), ignore_mismatched_sizes=True
    )
    arguments = TrainingArguments(
        "out/detr",
        num_train_epochs=epochs,
        learning_rate=1e-5,
        eval_strategy="epoch",
        per_device_train_batch_size=BATCH_SIZE,
        per_device_eval_batch_size=BATCH_SIZE,
        remove_unused_columns=False,
    )
    trainer = Trainer(model, arguments, model_inputs, Dataset(sets[0]), Dataset(sets[1]))
    trainer.train()
    return trainer


if __name__ == "__main__":
    train(sys.argv[1])
