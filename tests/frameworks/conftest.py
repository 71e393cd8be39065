import pytest

from beam_prep._cli.demo_dataset import write_demo_dataset
from tests.support.running import write


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder that holds what `beam-prep demo` leaves, with smaller pictures."""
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
