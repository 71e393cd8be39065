"""An output or a loader as a PyTorch dataset.

    dataset = beam_prep.torch.Dataset(beam_prep.load("detect-train", input="coco"))
    loader = torch.utils.data.DataLoader(dataset, batch_size=None)

That is all for a plain loop, Lightning and Accelerate, on any number of ranks.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "beam_prep.torch needs PyTorch; run `pip install torch`", name="torch"
    ) from None

from ._data_loader import extend_data_loader
from ._dataset import Dataset

__all__ = ["Dataset"]

extend_data_loader()
