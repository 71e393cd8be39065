"""What the HTML pages share: their templates, and pictures that lie in the page itself."""

import base64
import io
from typing import Any

import jinja2
from PIL import Image

from .charts import byte_size
from .drawing import Drawing


def render(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "bytes": byte_size}
    return environment.get_template(template).render(values).encode(errors="backslashreplace")


def layers(drawing: Drawing, quality: int) -> tuple[str, str | None]:
    """The addresses of the picture and of its labels, if it has any."""
    picture = _data_url(drawing.picture, "jpeg", quality=quality)
    if not drawing.labels.getbbox():
        return picture, None
    return picture, _data_url(drawing.labels, "png", compress_level=4)


def _data_url(image: Image.Image, format: str, **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return f"data:image/{format};base64,{base64.b64encode(buffer.getvalue()).decode()}"
