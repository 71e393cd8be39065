import pytest

from tests.frameworks.trainers import data

pytest.importorskip("lightning")


@pytest.mark.parametrize("ranks", [1, 2])
def test_what_the_model_sees(ranks, root, launch):
    reports = launch("lightning_script.py", ranks, starts_its_own=True)
    for rank, report in enumerate(reports):
        first, second, third = data.training(root, rank, ranks)
        assert {name: one["train"] for name, one in report.items()} == {
            **{name: [first, second, third] for name in ("live", "stored", "torchdata", "rebuilt")},
            "mid-epoch": [[], second[2:], third],
            "torchdata mid-epoch": [[], second[2:], third],
            "before the last step": [[], second[-1:], third],
            "at the last step": [[], second, third],
            "after an epoch": [[], second, third],
            "without a loader": [[], second, third],
            "limited": [first[:2], second[:2], third[:2]],
            "limited, resumed": [[], second[:2], third[:2]],
            "chosen": [second[2:], third, []],
        }
    for name in "live", "stored", "torchdata", "mid-epoch":
        for epoch in 1, 2:
            counted = data.joined(report[name]["val"][epoch] for report in reports)
            assert sorted(counted) == data.validation(root), (name, epoch)
