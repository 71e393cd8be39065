"""Start-up, planning at scale, and growth."""

import shutil
from statistics import median

from .inputs import Inputs
from .measure import Command, beam_prep, markdown, measure, side

_HEADER = "Job", "s", "Driver, MB", "Largest worker, MB", "All processes, MB"


def _row(name: str, command: Command) -> list[str]:
    run = measure(command, sums=True)
    sizes = *map(max, run.peaks[1:3]), run.total
    return [name, f"{run.seconds:.1f}", *(f"{size:,.0f}" for size in sizes)]


def start_up(inputs: Inputs, runs: int) -> list[str]:
    photos, output = inputs.coco(8), inputs.folder / "out"
    commands = {
        "`--help`": beam_prep("--help"),
        "Importing Beam, for comparison": (beam_prep()[0], "-c", "import apache_beam"),
        "A job of 10 word crops": beam_prep(
            "run", "ctc-test", "--input", inputs.words(10), "--output", output
        ),
        "`preview` of 8 photos": beam_prep(
            "preview", "yolov3-train", "--input", photos, "--output", output / "a.png"
        ),
    }

    def seconds(command) -> float:
        shutil.rmtree(output, ignore_errors=True)
        return measure(command).seconds

    rows = (
        (name, f"{median(seconds(one) for _ in range(runs)):.2f}") for name, one in commands.items()
    )
    return markdown(("Command", "s"), rows)


def planning(inputs: Inputs, runs: int) -> list[str]:
    photos = inputs.coco(inputs.count(118_000), inputs.count(860_000))
    megabytes = (photos / "instances_train.json").stat().st_size / 1e6
    name = f"COCO, {inputs.count(118_000):,} images, {megabytes:,.0f} MB of JSON"
    rows = [_row(name, side("plan", "yolov3-train", photos))]
    for count in map(inputs.count, (1_000_000, 14_000_000)):
        words = inputs.words(count, pictures=200)
        rows.append(_row(f"LMDB, {count:,} records", side("plan", "ctc-train", words)))
    return markdown(_HEADER, rows)


def rows(inputs: Inputs, runs: int) -> list[str]:
    """A table's rows, through FromRows and PlanBatches. Each names the same photo."""
    photo = min((inputs.data / "coco").rglob("*.jpg"))
    counts = inputs.count(500_000), 10 * inputs.count(500_000)
    return markdown(_HEADER, [_row(f"{n:,} rows", side("rows", photo, n)) for n in counts])


def growth(inputs: Inputs, runs: int) -> list[str]:
    rows = []
    for count in (inputs.count(25_000), 10 * inputs.count(25_000)):
        command = beam_prep(
            "run", "ctc-train", "--input", inputs.words(count), "--output", inputs.folder / "out"
        )
        rows.append(_row(f"`ctc-train`, {count:,} crops", command))
        shutil.rmtree(inputs.folder / "out")
    return markdown(_HEADER, rows)


TABLES = {"start-up": start_up, "planning": planning, "rows": rows, "growth": growth}
