import pytest

from sparseref import fast, oracle
from sparseref.experiments import speed
from sparseref.experiments.record import Recorder, find


def test_the_benchmark_records_judged_ratios_and_says_which_peer_is_missing(monkeypatch):
    monkeypatch.setattr(speed, "THREADS", 1)
    real = speed.find_spec
    monkeypatch.setattr(speed, "find_spec", lambda module: None if module == "mlpack" else real(module))
    recorder = Recorder("speed", quick=True, verbose=False)
    speed.run(recorder, None)
    record = recorder.finish()
    assert find(record, "LCC codes, λc = 0.1", "time / mlpack")["skipped"] == "not installed"
    verdicts = [run["oracle"] for cell in record["cells"] for run in cell["runs"] if "oracle" in run]
    assert verdicts == ["right"] * 5  # four coders, and an iteration
    iteration, start = find(record, "MRC iteration", "time / product"), find(record, "MRC start", "time / iteration")
    assert iteration["mean"]["numerator"] == start["mean"]["denominator"]
    assert find(record, "MRC fit", "memory / kernel")["mean"]["ratio"] > 1  # the peak includes the kernel matrix


def test_a_wrong_coder_is_not_timed(monkeypatch):
    right = fast.omp
    monkeypatch.setattr(fast, "omp", lambda D, Z, T0: right(D, Z, T0 - 1))
    with pytest.raises(oracle.WrongStep):
        speed.pursuit(Recorder("speed", quick=True, verbose=False), n_atoms=30, n=10, d=20)
