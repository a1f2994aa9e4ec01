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
    assert {cell["settings"].get("oracle", "right") for cell in record["cells"]} == {"right"}
    run = find(record, "MRC iteration", "time / product")["runs"][0]
    assert run["oracle"] == dict.fromkeys(["mrc_code", "mrc_dictionary", "mrc_transform"], "right")
    assert find(record, "OMP, 100 atoms", "judging / making")["runs"] and find(record, "MRC start", "time / iteration")
    assert find(record, "MRC fit", "memory / kernel")["mean"]["ratio"] > 1  # the peak includes the kernel matrix
