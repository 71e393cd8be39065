"""Letterbox photos to JPEG with another engine: `peer litdata|ray pillow|ours INPUT OUTPUT`.

`peer litdata|ray first OUTPUT FILE` saves the count and the first picture, for comparing.
"""

import io
import os
import sys
from pathlib import Path

SIDE, QUALITY, WORKERS = 416, 95, len(os.sched_getaffinity(0))


def with_pillow(data: bytes) -> bytes:
    from PIL import Image

    photo = Image.open(io.BytesIO(data)).convert("RGB")
    factor = SIDE / max(photo.size)
    width, height = (int(side * factor) for side in photo.size)
    canvas, encoded = Image.new("RGB", (SIDE, SIDE), (128, 128, 128)), io.BytesIO()
    canvas.paste(
        photo.resize((width, height), Image.BICUBIC), ((SIDE - width) // 2, (SIDE - height) // 2)
    )
    canvas.save(encoded, "JPEG", quality=QUALITY)
    return encoded.getvalue()


def with_ours(data: bytes) -> bytes:
    from beam_prep._codecs.images import decode_image
    from beam_prep.transforms import Resize, Sample
    from beam_prep.transforms._kernels.encoding import encode_image

    sample = Resize(SIDE, "letterbox")(Sample("", decode_image(data, "").pixels), None)
    return encode_image(sample.image, "jpeg", QUALITY)


FUNCTIONS = {"pillow": with_pillow, "ours": with_ours}


def litdata_item(function: str, path: str) -> dict[str, object]:
    return {"name": os.path.basename(path), "image": FUNCTIONS[function](Path(path).read_bytes())}


def run_litdata(function: str, photos: list[str], output: str) -> None:
    from functools import partial

    from litdata import optimize

    os.environ["DATA_OPTIMIZER_CACHE_FOLDER"] = f"{output}-cache"
    optimize(
        partial(litdata_item, function),
        photos,
        output_dir=output,
        chunk_bytes="64MB",
        num_workers=WORKERS,
    )


def run_ray(function: str, photos: list[str], output: str) -> None:
    import ray

    def letterbox(row: dict[str, bytes]) -> dict[str, object]:
        return {"name": os.path.basename(row["path"]), "image": FUNCTIONS[function](row["bytes"])}

    ray.init(num_cpus=WORKERS, include_dashboard=False, _node_ip_address="127.0.0.1")
    folder = os.path.dirname(photos[0])
    ray.data.read_binary_files(folder, include_paths=True).map(letterbox).write_parquet(output)


def stored(engine: str, output: str) -> dict[str, bytes]:
    if engine == "litdata":
        from litdata import StreamingDataset

        rows = StreamingDataset(output)
    else:
        from pyarrow import parquet

        rows = parquet.read_table(output).to_pylist()
    return {row["name"]: row["image"] for row in rows}


if __name__ == "__main__":
    engine, function, source, target = sys.argv[1:]
    if function == "first":
        images = stored(engine, source)
        Path(target).write_bytes(b"%d\n" % len(images) + images[min(images)])
    else:
        photos = sorted(map(str, Path(source).glob("train/*.jpg")))
        {"litdata": run_litdata, "ray": run_ray}[engine](function, photos, target)
