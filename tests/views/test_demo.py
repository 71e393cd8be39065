from beam_prep._cli import demo_dataset
from beam_prep._cli.demo_dataset import write_demo_dataset
from tests.support.running import digests, prepare


def test_the_dataset_is_sound_and_only_what_changed_is_rewritten(tmp_path, monkeypatch):
    monkeypatch.setattr(demo_dataset, "_PICTURES", 12)
    write_demo_dataset(str(tmp_path))
    batches, findings = prepare("tf-detection", tmp_path, split="train", set={"masks": True})
    assert (len(batches), findings) == (12, [])
    before, spoilt = digests(tmp_path), tmp_path / "train/0001.jpg"
    times = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*") if path != spoilt}
    spoilt.write_bytes(b"")
    write_demo_dataset(str(tmp_path))
    assert digests(tmp_path) == before
    assert times == {path: path.stat().st_mtime_ns for path in times}
