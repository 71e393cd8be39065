"""Trains with Lightning in several ways, and reports what the model saw."""

import json
import logging
import sys
import warnings
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from beam_prep.torch import Dataset
from tests.frameworks.trainers.data import EPOCHS, live, seen

ROOT, RANKS = Path(sys.argv[1]), int(sys.argv[2])


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 2)
        self.seen = {"train": [[] for _ in range(EPOCHS)], "val": [[] for _ in range(EPOCHS)]}

    def loss(self, batch):
        logits = self.linear(batch["image"].mean((2, 3)))
        return torch.nn.functional.cross_entropy(logits, batch["label"])

    def training_step(self, batch):
        self.seen["train"][self.current_epoch].append(seen(batch))
        return self.loss(batch)

    def validation_step(self, batch):
        if not self.trainer.sanity_checking:
            self.seen["val"][self.current_epoch] += seen(batch)
        self.log("val_loss", self.loss(batch), sync_dist=True, batch_size=len(batch["key"]))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Rebuilding(Model):
    def train_dataloader(self):
        return loader(live(ROOT))


def loader(source, kind=DataLoader, **options):
    return kind(Dataset(source), batch_size=None, **options)


def fit(*loaders, model=Model, resume=None, save=None, **options):
    model = model()
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        logger=False,
        enable_checkpointing=bool(save),
        callbacks=[ModelCheckpoint(filename="{step}", save_top_k=-1, **one) for one in save or []],
        enable_progress_bar=False,
        enable_model_summary=False,
        **{"max_epochs": EPOCHS} | options,
    )
    trainer.fit(model, *loaders, ckpt_path=resume)
    return model.seen


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    stored, steps, report = ROOT / f"train{RANKS}", 10 // RANKS, {}

    # These two exist before the process group does.
    train, val = loader(live(ROOT, workers=1)), loader(live(ROOT, "val"))
    report["live"] = fit(train, val, save=[{"dirpath": "steps", "every_n_train_steps": 1}])
    report["stored"] = fit(
        loader(stored, num_workers=2, persistent_workers=True),
        loader(ROOT / "val", num_workers=1),
        save=[{"dirpath": "epochs"}],
    )
    report["torchdata"] = fit(
        loader(live(ROOT), StatefulDataLoader, num_workers=2),
        loader(live(ROOT, "val", batch_size=5)),
        save=[{"dirpath": "torchdata", "every_n_train_steps": steps + 2}],
    )
    report["rebuilt"] = fit(model=Rebuilding, reload_dataloaders_every_n_epochs=1)
    for name, train, checkpoint in [
        ("mid-epoch", loader(live(ROOT), num_workers=2), f"steps/step={steps + 2}"),
        (
            "torchdata mid-epoch",
            loader(live(ROOT), StatefulDataLoader),
            f"torchdata/step={steps + 2}",
        ),
        ("before the last step", loader(live(ROOT)), f"steps/step={2 * steps - 1}"),
        ("at the last step", loader(live(ROOT)), f"steps/step={steps}"),
        ("after an epoch", loader(stored), f"epochs/step={steps}"),
        ("without a loader", Dataset(stored), f"epochs/step={steps}"),
    ]:
        report[name] = fit(train, loader(live(ROOT, "val")), resume=f"{checkpoint}.ckpt")

    report["limited"] = fit(loader(stored), limit_train_batches=2, save=[{"dirpath": "limited"}])
    report["limited, resumed"] = fit(
        loader(stored), limit_train_batches=2, resume="limited/step=2.ckpt"
    )
    chosen = loader(live(ROOT))
    chosen.dataset.set_epoch(1, 2)
    report["chosen"] = fit(chosen, max_epochs=2)

    rank = torch.distributed.get_rank() if RANKS > 1 else 0
    Path(f"rank{rank}.json").write_text(json.dumps(report))
    if RANKS > 1:
        torch.distributed.barrier()


main()
