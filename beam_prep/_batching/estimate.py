"""How large an output will be, told before any of it is written."""

from .._errors import DataError
from .._model.batch import Batch, Plan
from .._model.settings import Settings
from .._output.formats.columns import flatten
from .._recipes.recipe import Recipe
from .._samples.batches import prepare
from .._samples.preparer import Preparer

_MOST_GROWTH = 50
GROWTH_OPENING = "this will store about"


def prepare_probe(recipe: Recipe, settings: Settings, plan: Plan) -> Batch | None:
    """The first usable sample, as a batch of its own."""
    if plan.probe is None:
        return None
    return prepare(Batch(0, [plan.probe], _plan=plan), recipe, settings)


def probe_bytes(recipe: Recipe, settings: Settings, plan: Plan) -> int:
    """What the first sample takes. Measured, because a user's operations can make it any size."""
    try:
        batch = prepare_probe(recipe, settings, plan)
    except DataError:
        return 0  # It is reported when its turn comes, if it is not dropped.
    if batch is None:
        return 0
    fields = Preparer(recipe, settings, plan.dataset).fields()
    flats = (flatten(batch.fields[name], field) for name, field in fields.items())
    return int(sum(value.nbytes for flat in flats for value in flat.values) // len(batch._keys))


def estimated_bytes(recipe: Recipe, settings: Settings, plan: Plan) -> int:
    """Of all shards, before any `--compression`."""
    probe, layout = plan.probe, plan.layout
    each = float(probe_bytes(recipe, settings, plan))
    if probe and recipe.is_per_sample and not probe.record and each >= probe.image.size > 0:
        # Such records grow with their files, and the first file may be unlike the others.
        each *= plan.input_bytes / layout.samples / probe.image.size
    return round(each * layout.placed * layout.epochs)


def growth_warning(recipe: Recipe, settings: Settings, plan: Plan) -> str:
    """Empty, unless the output will dwarf the input."""
    # Every record of an LMDB states the size of the whole database.
    is_lmdb = plan.probe is not None and plan.probe.record
    input_bytes = plan.input_bytes // plan.layout.samples if is_lmdb else plan.input_bytes
    growth = estimated_bytes(recipe, settings, plan) / max(1, input_bytes)
    if growth <= _MOST_GROWTH:
        return ""
    return (
        f"{GROWTH_OPENING} {growth:,.0f} times the size of the input's images. To store "
        "nothing, train from beam_prep.load; to store less, use --store-images jpeg or uint8, "
        "--compression gzip, or fewer --epochs"
    )
