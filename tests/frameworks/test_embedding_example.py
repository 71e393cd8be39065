import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support import PROJECT

timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")


def test_run_inference_stores_what_the_model_gives(data, tmp_path):
    photos, script = data / "yolo_coco8/images/val", PROJECT / "examples/embed_images.py"
    subprocess.run([sys.executable, script, photos, tmp_path, "--runner=FnApiRunner"], check=True)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    rows = pq.read_table(tmp_path / "data").to_pylist()
    assert len(rows) == 4
    for row in rows:
        assert row["image"]["bytes"] == (photos / row["key"]).read_bytes()
        with torch.inference_mode():
            logits = model(prepare(Image.open(photos / row["key"]).convert("RGB"))[None])[0]
            again = model.get_classifier()(torch.tensor(row["embedding"]))
        assert row["label"] == logits.argmax() and np.allclose(again, logits, atol=1e-3)
        assert row["score"] == pytest.approx(logits.softmax(0).max().item(), abs=1e-4)
