"""Store an embedding and a pseudo-label with each image, by Beam's RunInference.

python examples/embed_images.py photos out/embedded [Beam's options]

It needs `timm`. The labels are the model's, not a person's.
"""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import apache_beam as beam
import timm
import torch
from apache_beam.ml.inference.base import ModelHandler, RunInference
from apache_beam.options.pipeline_options import PipelineOptions
from PIL import Image

import beam_prep as bp

MODEL = "resnet18.a1_in1k"


class Labeller(ModelHandler[bp.Sample, bp.Sample, torch.nn.Module]):
    def load_model(self) -> torch.nn.Module:
        return timm.create_model(MODEL, pretrained=True).eval()

    @torch.inference_mode()
    def run_inference(
        self, batch: Sequence[bp.Sample], model: Any, inference_args: Any = None
    ) -> Iterable[bp.Sample]:
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        images = torch.stack([prepare(Image.fromarray(sample.image)) for sample in batch])
        embeddings = model.forward_head(model.forward_features(images), pre_logits=True)
        scores, labels = model.get_classifier()(embeddings).softmax(dim=1).max(dim=1)
        return [
            sample.replace(
                label=label, metadata={**sample.metadata, "embedding": embedding, "score": score}
            )
            for sample, label, score, embedding in zip(
                batch, labels, scores, embeddings, strict=True
            )
        ]

    def batch_elements_kwargs(self) -> dict[str, int]:
        return {"max_batch_size": 32}


if __name__ == "__main__":
    input, output, *flags = sys.argv[1:]
    classes = timm.data.ImageNetInfo().label_names()
    with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
        _ = (
            pipeline
            | bp.ReadDataset(input, source="images")
            | bp.DecodeSamples()
            | RunInference(Labeller())
            | bp.WriteDataset("pack", output=output, format="parquet", classes=classes)
        )
