"""What the HTML pages share: their templates, and images that lie in the page itself."""

import base64
import hashlib
import io
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup
from PIL import Image

from ..transforms._scene import Scene
from .charts import byte_size
from .drawing import Drawing


class Tile(NamedTuple):
    """A drawn scene, with its image and its labels as addresses that hold their own data."""

    key: str
    facts: str
    text: str | None
    shape: float
    """Width over height."""
    picture: str
    labels: str | None


def render(template: str, script: str | None = None, **values: Any) -> bytes:
    """`script` names a template too. The page's policy lets that script run, and no other."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "bytes": byte_size}
    code = environment.get_template(script).render() if script else ""
    checksum = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    values |= {"script": Markup(code), "script_checksum": checksum}
    return environment.get_template(template).render(values).encode(errors="backslashreplace")


def tile_of(scene: Scene, drawing: Drawing, facts: str, quality: int) -> Tile:
    picture, labels = drawing
    return Tile(
        scene.key,
        facts,
        scene.text,
        picture.width / picture.height,
        _data_url(picture, "jpeg", quality=quality),
        _data_url(labels, "png", compress_level=4) if labels.getbbox() else None,
    )


def usual_shape(tiles: Sequence[Tile]) -> float:
    """For the frames of a gallery."""
    shape = median(tile.shape for tile in tiles) if tiles else 1
    return round(min(max(shape, 1), 4), 3)


def _data_url(image: Image.Image, format: str, **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return f"data:image/{format};base64,{base64.b64encode(buffer.getvalue()).decode()}"
