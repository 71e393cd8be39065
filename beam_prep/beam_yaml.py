"""The transforms as Beam YAML takes them. `PROVIDERS` is the file that a pipeline includes."""

from pathlib import Path

from ._beam.yaml_transforms import ReadDataset, WriteDataset

__all__ = ["PROVIDERS", "ReadDataset", "WriteDataset"]

PROVIDERS = str(Path(__file__).with_name("providers.yaml"))

if __name__ == "__main__":
    print(PROVIDERS)
