from beam_prep import verify
from beam_prep._cli import demo_dataset
from beam_prep._cli.demo_dataset import write_demo_dataset
from tests.support.running import cli, digests, prepare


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


def test_the_demo_shows_the_main_job_without_a_warning(tmp_path):
    ended = cli("demo", "a b", cwd=tmp_path)
    assert "warning" not in (ended.stdout + ended.stderr).lower()
    assert "$ beam-prep check --input 'a b/messy'" in ended.stdout
    assert all(reason in ended.stdout for reason in ("corrupt_image", "split_leak", "duplicate"))
    assert ended.stdout.count("image float32 (8, 3, 640, 640)") == 3
    assert verify(tmp_path / "a b/packed") == verify(tmp_path / "a b/yolov3") == []
    assert {path.name for path in tmp_path.glob("a b/*.html")} == {"audit.html", "report.html"}
