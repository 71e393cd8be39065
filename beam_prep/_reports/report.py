"""The report: one self-contained HTML page about a finished output, read from its shards."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from .. import _storage
from .._check.classes import class_name
from .._errors import UsageError
from .._model.reference import Finding
from .._model.settings import EDITS, Settings, flag
from .._output.manifest import FINDINGS, FieldEntry, Manifest, damaged
from .._output.reader import StoredOutput
from .._recipes.catalogue import build_arrangement, named_entry
from .._storage import paths
from ..transforms._sample import IGNORE
from ..transforms._scene import Scene
from . import charts
from .captions import caption
from .charts import Bar
from .command_line import option_text, reproduction
from .drawing import draw
from .output_statistics import Statistics, moments, survey
from .pages import Tile, render, tile_of
from .saving import check_page, save
from .scenes import SceneReader

_TILES, _TEXT_TILES = 12, 30
_TILE_ROOM, _TEXT_ROOM = (640, 640), (200, 400)
_FINDINGS_BYTES, _EXAMPLES = 8 << 20, 5
_MOST_ROWS = 1000
_MOST_SHARD_COLUMNS = 256
_WITHOUT_LABELS = "beam_prep.transforms:Arrangement"


class Gallery:
    """Draws an even spread of the scenes that it is shown, without knowing how many will come."""

    def __init__(self, classes: Sequence[str], is_text: bool) -> None:
        self._classes = classes
        self._wanted = _TEXT_TILES if is_text else _TILES
        self._room = _TEXT_ROOM if is_text else _TILE_ROOM
        self._tiles: list[tuple[int, int, Tile]] = []
        self._seen, self._stride = 0, 1

    def show(self, batch: int, slot: int, scene: Scene) -> None:
        if self._seen % self._stride == 0:
            drawing = draw(scene, self._classes, self._room, letter_size=20)
            tile = tile_of(scene, drawing, caption(scene, self._classes), quality=85)
            self._tiles.append((batch, slot, tile))
            if len(self._tiles) == 2 * self._wanted:
                self._tiles, self._stride = self._tiles[::2], 2 * self._stride
        self._seen += 1

    def tiles(self) -> list[tuple[int, int, Tile]]:
        """Each after its batch's number and its slot there."""
        count = min(self._wanted, len(self._tiles))
        return sorted(self._tiles[n * len(self._tiles) // count] for n in range(count))


def write_report(
    folder: str, path: str, *, overwrite: bool = False, arrangement: str | None = None
) -> None:
    """It imports no module that the manifest names, unless `arrangement` names it too."""
    check_page(path, overwrite)
    stored = StoredOutput(folder)
    manifest = stored.manifest
    stored.check_sizes(list(range(manifest.layout.shards)))
    recipe, remarks = _importable(manifest.recipe, arrangement)
    reader = SceneReader(recipe, manifest.classes, manifest.class_ids)
    labels = manifest.pack.labels if manifest.pack else reader.arrangement.needs()
    gallery = Gallery(manifest.classes, is_text=set(labels) == {"text"})
    statistics = survey(stored, reader, gallery.show)
    page = render(
        "report.html",
        warnings=[*_warnings(manifest), *remarks],
        edits=_edits(manifest),
        manifest=manifest,
        title=paths.name(stored.folder),
        statistics=statistics,
        tiles=gallery.tiles(),
        channels=list(_channels(statistics, reader, manifest)),
        fields={name: _describe(entry) for name, entry in manifest.fields.items()},
        shards=_shards(stored),
        findings=list(_findings(stored)),
        reproduction=reproduction(stored.folder, manifest),
        **_class_charts(statistics, manifest.classes),
        **_size_charts(statistics, reader),
    )
    save(path, page)


def _importable(recipe: dict[str, Any], allowed: str | None) -> tuple[dict[str, Any], list[str]]:
    """An output may have been downloaded, with a module of a stranger's beside it."""
    name, parameters = named_entry(recipe["arrangement"], "arrangement")
    if allowed == name:
        build_arrangement(name, parameters)  # One that the user asks for must not fail in silence.
    elif allowed is not None:
        raise UsageError(f"the output's arrangement is {name}, not {allowed}; check --arrangement")
    elif ":" in name:
        remark = f"labels are not drawn; if you trust its code, add --arrangement {name}"
        return recipe | {"arrangement": _WITHOUT_LABELS}, [remark]
    return recipe, []


def _warnings(manifest: Manifest) -> list[str]:
    if not manifest.left_out:
        return manifest.warnings
    left_out = f"the input has {', '.join(manifest.left_out)}, which this output leaves out"
    return [*manifest.warnings, left_out]


def _edits(manifest: Manifest) -> dict[str, Any] | None:
    if not manifest.edits:
        return None
    options = {}
    for name in EDITS:
        unedited = getattr(Settings, name)
        # The class map is shown input by input.
        if (value := manifest.settings.get(name, unedited)) != unedited and name != "class_map":
            options[flag(name)] = "" if value is True else option_text(value)
    counts = Counter(manifest.edits["class_counts"]).most_common(_MOST_ROWS)
    bars = [Bar(name, count, f"{count:,}") for name, count in counts if count]
    return {"options": options, "inputs": manifest.edits["inputs"], "class_bars": bars}


def _class_charts(statistics: Statistics, classes: Sequence[str]) -> dict[str, Any]:
    total, is_mask = statistics.classes.total(), statistics.class_unit == "pixels"
    bars = []
    for number, count in statistics.classes.most_common(_MOST_ROWS):
        text = f"{count / total:.2%}" if is_mask else f"{count:,}"
        if is_mask and number == IGNORE:
            bars.append(Bar("ignored (hatched)", count, text, "#5f6b7a"))
        else:
            bars.append(Bar(class_name(classes, number), count, text, charts.css_colour(number)))
    unseen = [name for number, name in enumerate(classes) if number not in statistics.classes]
    characters = statistics.characters.most_common(_MOST_ROWS)
    return {
        "class_bars": bars,
        "unseen_classes": unseen,
        "character_bars": [Bar(c if c.strip() else repr(c), n, f"{n:,}") for c, n in characters],
    }


def _size_charts(statistics: Statistics, reader: SceneReader) -> dict[str, Any]:
    sides, lengths = statistics.box_sides, statistics.label_lengths
    anchors = np.ravel(getattr(reader.arrangement, "anchors", ())).tolist()
    return {
        "size_bars": [
            Bar(f"{width}\N{MULTIPLICATION SIGN}{height}", count, f"{count:,}")
            for (height, width), count in statistics.sizes.most_common(_MOST_ROWS)
        ],
        "scatter": sides and charts.scatter(sides, anchors),
        "median_box": sides and np.median(sides, axis=0)[:2].round().astype(int).tolist(),
        "box_counts": any(statistics.box_counts) and charts.histogram(statistics.box_counts),
        "label_lengths": lengths and charts.histogram(lengths),
    }


def _channels(
    statistics: Statistics, reader: SceneReader, manifest: Manifest
) -> Iterator[dict[str, Any]]:
    """In the tensor's order: as levels from 0 to 255, and as the values that a model is given."""
    if not statistics.levels.any():
        return
    tensor, curves = reader.tensor, charts.curves(statistics.levels)
    is_normalised = manifest.records == "batch" and tensor.dtype == "float32"
    for position, channel in enumerate((2, 1, 0) if tensor.channels == "bgr" else (0, 1, 2)):
        counts = statistics.levels[channel]
        yield {
            "name": ("red", "green", "blue")[channel],
            "curve": curves[channel],
            "levels": moments(counts, np.arange(256)),
            "tensor": moments(counts, tensor.table[position]) if is_normalised else None,
        }


def _describe(entry: FieldEntry) -> tuple[str, str]:
    sides = ", ".join("?" if side is None else str(side) for side in entry.shape)
    value = f"({sides})" if sides or not entry.nesting else "values"
    lists = "list of " + "lists of " * (entry.nesting - 1) if entry.nesting else ""
    return entry.dtype, lists + value


def _shards(stored: StoredOutput) -> dict[str, Any] | None:
    if stored.manifest.pack and stored.manifest.pack.sample_files:
        return None  # Each image is a file of its own.
    sizes = {file.path: file.bytes for file in stored.manifest.files}
    totals = [
        sum(sizes[name] for name in stored.format.shard_files(stored.target, shard))
        for shard in range(stored.manifest.layout.shards)
    ]
    shown = list(enumerate(totals))[:: -(-len(totals) // _MOST_SHARD_COLUMNS)]
    return {
        "smallest": min(totals),
        "largest": max(totals),
        "bars": [Bar(str(n), size, f"shard {n}: {charts.byte_size(size)}") for n, size in shown],
    }


def _findings(stored: StoredOutput) -> Iterator[dict[str, Any]]:
    """The counts are the manifest's; the examples come from the start of the file."""
    counts, examples = stored.manifest.findings, defaultdict[tuple[str, str], list[Finding]](list)
    path = f"{stored.folder}/{FINDINGS}"
    start = _storage.read(path, 0, _FINDINGS_BYTES) if _storage.stat(path).exists else b""
    try:
        found = msgspec.json.Decoder(Finding).decode_lines(start.rpartition(b"\n")[0])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(stored.folder, f"{FINDINGS} cannot be read ({error})") from None
    for finding in found:
        examples[finding.action, finding.reason].append(finding)
    for action, reasons in (("skipped", counts.skipped), ("repaired", counts.repaired)):
        for reason, count in Counter(reasons).most_common():
            shown = examples[action, reason][:_EXAMPLES]
            yield {"action": action, "reason": reason, "count": count, "examples": shown}
