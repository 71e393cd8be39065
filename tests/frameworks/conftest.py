import pytest

from beam_prep._cli.demo_dataset import write_demo_dataset
from tests.support.running import write


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder that holds what `beam-prep demo` leaves, with smaller images."""
    root = tmp_path_factory.mktemp("demo")
    shapes, output = root / "out/demo/shapes", root / "out/demo/yolov3"
    write_demo_dataset(str(shapes))
    write("yolov3-train", shapes, output, batch_size=8, set={"input_shape": [128, 192]})
    return root


@pytest.fixture
def one_thread():
    """Small models train several times faster so, while another test has the other core."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    return lambda path, **more: datasets.load_dataset(str(path), cache_dir=tmp_path / "hf", **more)


@pytest.fixture
def ultralytics_dataset(tmp_path, monkeypatch):
    """What Ultralytics makes of a folder: its description, and its first split."""
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    data = pytest.importorskip("ultralytics.data")
    monkeypatch.setattr(data.utils, "check_font", lambda *_: None)

    def dataset_of(output, task, size=64):
        description = data.utils.check_det_dataset(str(output / "data.yaml"), autodownload=False)
        images = description["train"] or description["val"] or description["test"]
        return description, data.YOLODataset(images, data=description, task=task, imgsz=size)

    return dataset_of
