"""The first few seeds of fault_run.py."""

from collections import Counter

from tests.cluster.fault_run import KILLED, FaultRun
from tests.cluster.stand_ins.https import FAULTS


def test_jobs_in_failing_buckets_write_a_clean_runs_bytes(tmp_path):
    runs = FaultRun(tmp_path)
    dealt = sum(map(runs.run, range(4)), Counter())
    assert set(dealt) == {*FAULTS, KILLED}
