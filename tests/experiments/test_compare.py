"""`compare`, on a user's own features or kernel matrix."""

import sys

import numpy as np
import pytest

from sparseref.experiments import Comparison, compare, ladders
from sparseref.experiments.differences import grouped_accuracy
from sparseref.experiments.own_data import compare_file
from sparseref.experiments.record import find, read_record
from tolerances import assert_close

QUICK = {"shots": 3, "draws": 2, "folds": 1, "verbose": False}
MEAN = "nearest class mean"


def blobs(spread, n=12, C=3):
    """Classes about the corners of a simplex, in six dimensions."""
    labels = np.arange(C * n) % C
    return np.eye(6)[labels] + spread * np.random.default_rng(0).normal(size=(C * n, 6)), labels


def without_times(comparison):
    return [[{**run, "seconds": 0} for run in cell["runs"]] for cell in comparison.record["cells"]]


class Spy:
    """Predicts the class of the nearest training sample, and shows the test what it was given."""

    def __init__(self, note=lambda *arrays: None):
        self.note = note

    def fit(self, X, y):
        self.X, self.y = X, y

    def predict(self, X):
        self.note(self.X, self.y, X)
        return self.y[np.linalg.norm(X[:, None] - self.X, axis=2).argmin(axis=1)]


@pytest.mark.parametrize("given", ["features", "kernel"])
def test_each_of_the_seven_methods_tells_distant_classes_apart(given):
    pytest.importorskip("sklearn")
    X, labels = blobs(0.02)
    result = compare(labels=labels, **{given: X if given == "features" else X @ X.T}, **QUICK)
    assert len(result.methods) == 7
    assert {result.accuracy(3, method) for method in result.methods} == {100}


def test_the_papers_sizes_are_offered_for_any_m():
    for m, T0 in [(2, 2), (5, 3), (12, 4), (30, 9), (100, 9)]:
        (settings,) = ladders.offered(m, 4, "kernel")["MRC, as printed"][1]
        assert (settings["d"], settings["atoms"], settings["T0"]) == (m, m, T0)


def test_the_labels_type_and_the_features_units_change_nothing():
    X, labels = blobs(0.6)
    options = {"methods": ["MRC", "SRC", MEAN], **QUICK}
    expected = without_times(compare(X, labels, **options))
    for names in (["zebra", "ant", "mole"], [7.5, -1.0, 0.0], ["1", 1, b"1"]):
        assert without_times(compare(X.tolist(), [names[c] for c in labels], **options)) == expected
    assert without_times(compare(X * 2.0**-40, labels[:, None], **options)) == expected


def test_an_estimator_gets_m_samples_a_class_and_is_scored_by_the_mean_over_the_classes():
    X, labels = blobs(0.7, n=30)
    kept = (labels > 0) | (np.arange(90) < 24)  # one class has only 8 samples
    X, labels, calls = X[kept], labels[kept], []
    result = compare(X, labels, methods=[], estimators={"1-NN": Spy(lambda *arrays: calls.append(arrays))}, **QUICK)
    label_of = {tuple(x): label for x, label in zip(X, labels, strict=True)}
    accuracies = []
    for train, y, test in calls:
        assert sorted(y) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
        assert [label_of[tuple(x)] for x in train] == list(y)
        assert not set(map(tuple, train)) & set(map(tuple, test))
        truth = np.array([label_of[tuple(x)] for x in test])
        predicted = [y[np.argmin(np.sum((train - x) ** 2, axis=1))] for x in test]
        accuracies.append(np.mean([np.mean((predicted == truth)[truth == c]) for c in range(3)]))
    assert len(calls) == 2
    assert_close(result.accuracy(3, "1-NN"), 100 * np.mean(accuracies))


def test_the_test_samples_have_no_say_in_the_settings():
    X, labels = blobs(0.6)
    tested = []
    options = {"methods": ["MRC", "supervised LCC", MEAN], **QUICK}
    before = compare(X, labels, estimators={"spy": Spy(lambda *arrays: tested.append(arrays[2]))}, **options)
    is_tested = (X[:, None] == tested[0]).all(axis=2).any(axis=1)
    X[is_tested] = X[is_tested][::-1] * 3
    after = compare(X, labels, **options)
    for method in after.methods:
        old, new = (find(result.record, "m = 3", method)["runs"][0] for result in (before, after))
        assert (old["chosen"], old["validation"]) == (new["chosen"], new["validation"])
        assert old["accuracy"] != new["accuracy"]


@pytest.mark.parametrize(("m", "choices"), [(49, 2), (50, 1)])
def test_with_fewer_than_500_training_samples_each_draw_chooses_its_own_settings(m, choices):
    rng = np.random.default_rng(0)
    result = compare(rng.normal(size=(900, 4)), np.arange(900) % 10, methods=MEAN, **QUICK | {"shots": m})
    assert len({tuple(run["validation"]) for run in result.record["cells"][0]["runs"]}) == choices


def test_the_standard_error_is_the_spread_of_the_difference_over_new_test_samples():
    rng = np.random.default_rng(0)
    labels = np.repeat(range(4), [50, 100, 200, 400])

    def experiment():
        easy = rng.random(len(labels)) < 0.5  # both methods get these right, which a paired error must not count
        cells = []
        for method, skill in [("MRC", 0.5), ("rival", 0.7)]:
            right = easy | (rng.random(len(labels)) < skill)
            run = grouped_accuracy(labels, np.where(right, labels, -1))
            cells.append({"row": "m = 5", "column": method, "runs": [run]})
        return Comparison({"settings": {"shots": [5]}, "cells": cells}).difference(5, "rival")

    gains, errors = np.transpose([experiment() for _ in range(400)])
    assert gains.mean() == pytest.approx(10, abs=0.5)                      # four standard errors of the mean of 400
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(gains.std(), 0.12)  # a spread of 400 is good to 3.5%


def test_the_standard_error_counts_the_luck_of_the_draws():
    def cell(method, accuracies):
        return {"row": "m = 5", "column": method, "runs": [{"accuracy": a, "groups": [a, a]} for a in accuracies]}

    result = Comparison({"settings": {"shots": [5]}, "cells": [cell("SVM", [51, 65]), cell("MRC", [50, 60])]})
    assert result.difference(5, "SVM") == (3, 2)  # gains of 1 and 5


def interrupt(*arrays):
    raise KeyboardInterrupt


def test_an_interrupted_run_resumes_but_never_with_other_data_or_settings(tmp_path, capsys):
    X, labels = blobs(0.6)
    options = {**QUICK, "methods": ["MRC"], "out": tmp_path, "verbose": True}
    with pytest.raises(KeyboardInterrupt):
        compare(X, labels, estimators={"first": Spy(), "second": Spy(interrupt)}, **options)
    assert "MRC, seed 1" in capsys.readouterr().err

    nudged = X.copy()
    nudged[-1, -1] += 1e-9
    others = [(nudged, labels, {}), (X, np.sort(labels), {}), (X, labels, {"shots": 4}), (X, labels, {"folds": 2})]
    for features, y, change in others:
        with pytest.raises(ValueError, match="other data or settings"):
            compare(features, y, **options | change)

    resumed = compare(X, labels, estimators={"first": Spy()}, **options)
    progress = capsys.readouterr().err
    assert "MRC, seed" not in progress
    assert "first, seed 0" in progress  # it may have changed under the same name
    unbroken = compare(X, labels, estimators={"first": Spy()}, methods="MRC", **QUICK)
    assert without_times(resumed) == without_times(unbroken)


def test_a_rival_that_is_not_installed_is_left_out_with_a_note(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    result = compare(*blobs(0.1), methods=["SVM", "MRC"], **QUICK)
    assert result.methods == ["MRC"]
    assert [note for note in result.notes() if "SVM" in note and "not installed" in note]
    with pytest.raises(ValueError, match="installed"):
        compare(*blobs(0.1), methods="SVM", **QUICK)


def test_a_file_gives_a_table_a_record_and_one_plot_of_all_methods(tmp_path, capsys):
    Figure = pytest.importorskip("matplotlib.figure").Figure
    X, labels = blobs(0.6)
    np.savez(tmp_path / "mine.npz", features=X.astype(np.float32), labels=labels.astype(str), unread=[None])
    result = compare_file(tmp_path / "mine.npz", [4, 2], ["MRC", MEAN], draws=2, folds=1, out=tmp_path)
    accuracy = result.accuracy(4, MEAN)
    assert f"{accuracy:.1f} ({accuracy - result.accuracy(4, 'MRC'):+.1f} ±" in str(result)
    assert capsys.readouterr().out == f"{Comparison(read_record(tmp_path / 'compare-mine.json'))}\n"
    assert (tmp_path / "compare-mine.png").read_bytes().startswith(b"\x89PNG")
    lines = result.plot(Figure().subplots()).get_lines()
    assert [line.get_xydata().tolist() for line in lines] == [
        [[m, result.accuracy(m, method)] for m in (2, 4)] for method in ("MRC", MEAN)
    ]


X, LABELS = blobs(0.1)
WITH_NAN = np.where(np.arange(36)[:, None] == 7, np.nan, X)


@pytest.mark.parametrize(("change", "cause"), [
    ({"labels": ["rare", *LABELS[1:]]}, "class 'rare' has 1 sample"),
    ({"shots": [3, 12]}, "class 0 has 12 samples, and needs 13"),
    ({"features": WITH_NAN}, r"features contains NaN.*row 7"),
    ({"labels": [None, *LABELS[1:]]}, "labels contains None"),
    ({"labels": None}, "labels is missing"),
    ({"labels": LABELS[1:]}, "each of the 36 rows"),
    ({"labels": 0 * LABELS}, "only one class"),
    ({"features": None}, "neither"),
    ({"kernel": X @ X.T}, "both"),
    ({"features": None, "kernel": X}, "kernel must be square"),
    ({"features": None, "kernel": -X @ X.T}, "kernel is not positive semidefinite"),
    ({"features": 0 * X}, "the same row"),
    ({"shots": 1}, "shots must be an integer of at least 2"),
    ({"methods": ["svm"]}, "no method 'svm'.*'SVM'"),
    ({"estimators": {"mine": Spy}}, "'mine' must be an object"),
    ({"estimators": {"SVM": Spy()}}, "one of our methods"),
])
def test_bad_input_is_refused_by_its_cause_before_anything_is_written(change, cause, tmp_path):
    with pytest.raises((ValueError, TypeError), match=cause):
        compare(**{"features": X, "labels": LABELS, "out": tmp_path, **QUICK, **change})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("arrays", "cause"), [
    ({"X": X, "y": LABELS}, "no array 'labels'. It holds 'X', 'y'"),
    ({"X": X, "labels": LABELS}, "neither an array 'features' nor"),
    ({"features": X, "labels": LABELS.astype(object)}, r"labels.astype\(str\)"),
])
def test_a_file_that_lacks_an_array_is_told_what_it_holds(arrays, cause, tmp_path):
    np.savez(tmp_path / "mine.npz", **arrays)
    with pytest.raises(ValueError, match=cause):
        compare_file(tmp_path / "mine.npz", out=tmp_path)
