import sys
from importlib.util import find_spec

import pytest

from sparseref import fast, oracle
from sparseref.experiments import speed
from sparseref.experiments.record import Recorder, find


def quick_recorder():
    return Recorder("speed", quick=True, verbose=False)


def test_the_benchmark_records_judged_ratios_and_says_which_peer_is_missing(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setitem(sys.modules, "mlpack", None)  # Python then finds no such module
    recorder = quick_recorder()
    speed.run(recorder, None)
    record = recorder.finish()

    assert find(record, "LCC codes, λc = 0.1", "time / mlpack")["skipped"] == "not installed"
    verdicts = [run["oracle"] for cell in record["cells"] for run in cell["runs"] if "oracle" in run]
    assert verdicts == ["right"] * 5  # four coders, and an iteration
    iteration = find(record, "MRC iteration", "time / product")
    start = find(record, "MRC start", "time / iteration")
    assert iteration["mean"]["numerator"] == start["mean"]["denominator"]
    assert find(record, "MRC fit", "memory / kernel")["mean"]["ratio"] > 1  # the peak includes the kernel matrix
    raced = find(record, "MRC fit and predict, 5 classes", "time / SVC")["runs"]
    assert bool(raced) == bool(find_spec("sklearn"))


def test_the_heads_ratio_is_of_ten_times_the_targets_on_the_same_codes(monkeypatch):
    def targets(job):
        w, _ = job()
        return w.shape[1]

    monkeypatch.setattr(speed, "seconds", targets)  # a clock that counts the targets that were fitted
    recorder = quick_recorder()
    speed.heads(recorder, n_atoms=3, n=20, targets=1)
    assert [cell["mean"]["ratio"] for cell in recorder.finish()["cells"]] == [10, 10]


def test_a_wrong_coder_is_not_timed(monkeypatch):
    right = fast.omp
    monkeypatch.setattr(fast, "omp", lambda D, Z, T0: right(D, Z, T0 - 1))
    with pytest.raises(oracle.WrongStep):
        speed.pursuit(quick_recorder(), n_atoms=30, n=10, d=20)
