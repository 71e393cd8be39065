"""Shrink photos and store them as JPEG with another engine: `peer litdata|ray pack INPUT OUTPUT`.

`peer litdata|ray first OUTPUT FILE` saves the count and the first image, for comparing.
"""

import io
import os
import sys
from pathlib import Path

SIDE, QUALITY, WORKERS = 416, 95, len(os.sched_getaffinity(0))


def shrunk(path: str, data: bytes) -> dict[str, object]:
    from PIL import Image

    photo, encoded = Image.open(io.BytesIO(data)), io.BytesIO()
    if (factor := SIDE / max(photo.size)) < 1:
        size = round(photo.width * factor), round(photo.height * factor)
        photo.convert("RGB").resize(size, Image.BILINEAR).save(encoded, "JPEG", quality=QUALITY)
    return {"name": os.path.basename(path), "image": encoded.getvalue() or data}


def litdata_item(path: str) -> dict[str, object]:
    return shrunk(path, Path(path).read_bytes())


def run_litdata(photos: list[str], output: str) -> None:
    from litdata import optimize

    os.environ["DATA_OPTIMIZER_CACHE_FOLDER"] = f"{output}-cache"
    optimize(
        litdata_item,
        photos,
        output_dir=output,
        chunk_bytes="64MB",
        num_workers=WORKERS,
    )


def run_ray(photos: list[str], output: str) -> None:
    import ray

    ray.init(num_cpus=WORKERS, include_dashboard=False, _node_ip_address="127.0.0.1")
    folder = os.path.dirname(photos[0])
    files = ray.data.read_binary_files(folder, include_paths=True)
    files.map(lambda row: shrunk(row["path"], row["bytes"])).write_parquet(output)


def stored(engine: str, output: str) -> dict[str, bytes]:
    if engine == "litdata":
        from litdata import StreamingDataset

        rows = StreamingDataset(output)
    else:
        from pyarrow import parquet

        rows = parquet.read_table(output).to_pylist()
    return {row["name"]: row["image"] for row in rows}


if __name__ == "__main__":
    engine, action, source, target = sys.argv[1:]
    if action == "first":
        images = stored(engine, source)
        Path(target).write_bytes(b"%d\n" % len(images) + images[min(images)])
    else:
        photos = sorted(map(str, Path(source).glob("train/*.jpg")))
        {"litdata": run_litdata, "ray": run_ray}[engine](photos, target)
