"""Trains with Accelerate and with transformers' Trainer, and reports what the model saw."""

import json
import sys
import warnings
from pathlib import Path

import torch
from accelerate import Accelerator
from torch.utils.data import ChainDataset, DataLoader
from transformers import Trainer, TrainingArguments

from beam_prep import UsageError
from beam_prep.torch import Dataset
from tests.frameworks.trainers.data import EPOCHS, OPTIONS, live, seen

ROOT, RANKS = Path(sys.argv[1]), int(sys.argv[2])
STORED, STEPS = ROOT / f"train{RANKS}", 10 // RANKS


class Model(torch.nn.Module):
    """Its logits are the images themselves, so that a metric shows which were counted."""

    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(1)), []

    def forward(self, image, key, labels):
        if self.training:
            self.seen.append(seen({"image": image, "key": key}))
        return {"loss": image.mean() + 0 * self.weight.sum(), "logits": image}


class Counting(Dataset):
    made = 0

    def __iter__(self):
        for batch in super().__iter__():
            self.made += 1
            yield batch


def collate(batches):
    [batch] = batches
    assert isinstance(batch["image"], torch.Tensor)
    return {"image": batch["image"], "key": batch["key"], "labels": batch["label"]}


def digests(images):
    return seen({"image": images, "key": [""] * len(images)})


def prepared(accelerator, source, **options):
    return accelerator.prepare(DataLoader(Dataset(source), batch_size=None, **options))


def with_accelerate(report):
    early = DataLoader(Dataset(live(ROOT, workers=1)), batch_size=None)
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)
    model, train = accelerator.prepare(Model(), early)
    if accelerator.is_main_process:
        next(iter(train))
    report["live"], report["synced"] = [], []
    for _ in range(EPOCHS):
        for batch in train:
            with accelerator.accumulate(model):
                accelerator.backward(model(**collate([batch]))["loss"])
            report["live"].append(seen(batch))
            if len(report["live"]) in (STEPS, STEPS + 2):
                accelerator.save_state(f"state{len(report['live'])}")
        report["synced"].append(accelerator.sync_gradients)
    accelerator.wait_for_everyone()

    for name, step in (("at the last step", STEPS), ("mid-epoch", STEPS + 2)):
        accelerator = Accelerator(cpu=True)
        accelerator.prepare(Model())
        train = prepared(accelerator, live(ROOT), num_workers=2)
        accelerator.load_state(f"state{step}")
        report[name] = [*map(seen, train), *map(seen, train)]
    accelerator.load_state(f"state{STEPS + 2}")
    report["skipped too"] = [
        *map(seen, accelerator.skip_first_batches(train, 2)),
        *map(seen, train),
    ]

    train = prepared(accelerator, STORED, num_workers=2, persistent_workers=True)
    train.dataset.set_epoch(1, 2)
    report["chosen"] = [*map(seen, train), *map(seen, train)]

    for name, source in validation_sets().items():
        keys, images, val = (
            [],
            [],
            prepared(accelerator, source, num_workers=2 * (name == "stored")),
        )
        for batch in val:
            keys += accelerator.gather_for_metrics(seen(batch))
            images += digests(accelerator.gather_for_metrics(batch["image"]))
        report[f"gathered {name}"] = {"keys": keys, "images": images}
        assert all(all(batch["key"]) for batch in val.dataset)

    others = accelerator.prepare(DataLoader(range(7), batch_size=2))
    report["others"] = [
        n for batch in others for n in accelerator.gather_for_metrics(batch).tolist()
    ]
    try:
        accelerator.prepare(DataLoader(Dataset(STORED, 0, 3 - RANKS), batch_size=None))
    except UsageError as error:
        report["mistake"] = str(error)
    try:
        accelerator.prepare(DataLoader(ChainDataset([Dataset(ROOT / "val")]), batch_size=None))
    except UsageError as error:
        report["wrapped"] = str(error)
    chained = DataLoader(ChainDataset([Dataset(STORED)]), batch_size=None)
    train = accelerator.prepare(chained)
    report["chained"] = [seen(batch) for _ in range(EPOCHS) for batch in train]
    return accelerator.process_index


def validation_sets():
    return {
        "short": live(ROOT, "val"),
        "empty": live(ROOT, "val", batch_size=5),
        "stored": ROOT / "val",
    }


def trainer(dataset, **options):
    defaults = {
        "output_dir": "trainer",
        "use_cpu": True,
        "ddp_backend": "gloo" if RANKS > 1 else None,
        "num_train_epochs": EPOCHS,
        "per_device_train_batch_size": OPTIONS["train"]["batch_size"],
        "remove_unused_columns": False,
        "save_strategy": "no",
        "disable_tqdm": True,
    }
    arguments = TrainingArguments(**defaults | options)
    return Trainer(Model(), arguments, collate, dataset)


def trained(one, **options):
    one.train(**options)
    return one.model.seen


def with_trainer(report):
    saving = {"save_strategy": "steps", "save_steps": STEPS + 2}
    report["trainer live"] = trained(trainer(Dataset(live(ROOT)), **saving))
    report["trainer stored"] = trained(
        trainer(
            Dataset(STORED),
            per_device_train_batch_size=1,
            gradient_accumulation_steps=2,
            dataloader_num_workers=2,
            accelerator_config={"dispatch_batches": False},
        )
    )
    counting, checkpoint = Counting(live(ROOT)), f"trainer/checkpoint-{STEPS + 2}"
    report["trainer resumed"] = trained(trainer(counting), resume_from_checkpoint=checkpoint)
    report["made when resumed"] = counting.made
    own = trainer(None)
    own.get_train_dataloader = lambda: DataLoader(
        Dataset(STORED), None, collate_fn=lambda batch: collate([batch])
    )
    report["own loader resumed"] = trained(own, resume_from_checkpoint=checkpoint)

    for name, source in validation_sets().items():
        one = trainer(None, per_device_eval_batch_size=5 if name == "empty" else 4)
        result = one.predict(Dataset(source))
        report[f"predicted {name}"] = {
            "images": digests(result.predictions),
            "loss": result.metrics["test_loss"],
        }


def main():
    warnings.simplefilter("ignore")
    report = {}
    rank = with_accelerate(report)
    with_trainer(report)
    Path(f"rank{rank}.json").write_text(json.dumps(report))
    if RANKS > 1:
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


main()
