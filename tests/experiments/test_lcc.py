"""The comparison of supervised LCC with its baselines is fair, and its records mean what they say."""

from functools import partial

import numpy as np
import pytest

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor
from sparseref.experiments import lcc, lcc_bounds, plots
from sparseref.experiments.record import Recorder, find
from tolerances import AGREEMENT, assert_close

ROLL = lcc.Data(*lcc.swiss_roll(120), SupervisedLCCRegressor)
POINTS, ARMS = plots.spirals(120)
SPIRALS = lcc.Data(POINTS, 1.0 * ARMS, SupervisedLCCClassifier)
CONTRAST = "squared, ridge", "absolute, loss"
both = pytest.mark.parametrize("data", [ROLL, SPIRALS], ids=["regression", "classification"])


@pytest.fixture(autouse=True)
def short_lists(monkeypatch):
    for name, values in [("LAMBDA_C", (0.1,)), ("LAMBDA_R", (0.1,)), ("GAMMA", (3,))]:
        monkeypatch.setattr(lcc, name, values)


@both
@pytest.mark.parametrize("method", [
    partial(lcc.lcc, m=5), partial(lcc.k_means_atoms, m=5, label_weight=1), partial(lcc.k_means_codes, m=5),
    lcc.linear_ridge, lcc.kernel_ridge,
], ids=["supervised", "[x, y] atoms", "k-means codes", "linear", "kernel"])
def test_no_method_learns_from_the_validation_or_test_samples(data, method):
    later = np.random.default_rng(0).permutation(120)[40:]
    X, y = data.X.copy(), data.y.copy()
    X[later[1:]] *= 3
    y[later] = y[later[::-1]]
    one, other = lcc.Split(data, 0, 40), lcc.Split(lcc.Data(X, y, data.Model), 0, 40)
    for (_, F), (_, G) in zip(method(one), method(other), strict=True):
        assert_close(F[:, :41], G[:, :41], AGREEMENT)  # the training samples, and the one left as it was
        assert not np.allclose(F, G)


def test_validation_samples_pick_the_setting_and_test_samples_score_it():
    def method(split):
        for name, right in [("right on test", slice(60, 80)), ("right on validation", slice(40, 60))]:
            F = split.Y + 2 * split.Y[:, 60:].std()
            F[:, right] = split.Y[:, right]
            yield {"name": name}, F

    result = lcc.validated(method, ROLL, 40, 0)
    assert result["chosen"] == {"name": "right on validation"}
    assert_close(result["error"], 400)


@both
def test_the_error_of_lcc_is_one_minus_the_estimators_own_score(data):
    split = lcc.Split(data, 3, 50)  # the classes have unequal shares of these
    model = data.Model(5, random_state=3).fit(split.X[:50], split.y[:50])
    expected = 100 * (1 - model.score(split.X[75:], split.y[75:]))
    assert_close(lcc.validated(partial(lcc.lcc, m=5), data, 50, 3)["error"], expected, AGREEMENT)


def test_the_ridge_baselines_are_those_of_scikit_learn():
    KernelRidge = pytest.importorskip("sklearn.kernel_ridge").KernelRidge
    Ridge = pytest.importorskip("sklearn.linear_model").Ridge
    split = lcc.Split(ROLL, 0, 50)
    for method, peer in [(lcc.linear_ridge, Ridge(0.1)), (lcc.kernel_ridge, KernelRidge(0.1, kernel="rbf", gamma=3))]:
        ((_, F),) = method(split)
        assert_close(F[0], peer.fit(split.X[:50], split.Y[0, :50]).predict(split.X), AGREEMENT)


@pytest.mark.parametrize("method", ["same-sample", "stability", "hold-out"])
def test_a_certified_model_is_tested_on_samples_that_its_certificate_never_saw(method):
    y = ROLL.y.copy()
    y[np.random.default_rng(0).permutation(120)[96:]] += 100
    one, other = (lcc_bounds.certified(data, method, 0) for data in (ROLL, ROLL._replace(y=y)))
    assert one["bound"] == other["bound"] and one["test"] < one["bound"] < other["test"]


def test_a_quick_run_fills_its_cells_and_names_the_file_that_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(lcc, "load_digits", lambda: (255 * POINTS, ARMS))
    np.savez(tmp_path / "concrete.npz", x=ROLL.X, y=ROLL.y[:, None])
    recorder = Recorder("lcc", quick=True, verbose=False)
    lcc.run(recorder, tmp_path)
    record = recorder.finish()
    assert "power_plant.npz" in find(record, "power plant", "not run")["skipped"]
    for name in ("MNIST", "Swiss roll", "concrete"):
        linear = find(record, name, "linear ridge")["mean"]["error"]
        assert find(record, f"{name}, 16 atoms", "supervised")["mean"]["error"] < linear


def test_a_quick_run_of_the_bounds_and_losses_fills_its_cells(monkeypatch):
    monkeypatch.setattr(lcc_bounds, "data_sets", lambda folder: {"roll": ROLL, "missing": "no file"})
    recorder = Recorder("lcc-bounds", quick=True, verbose=False)
    lcc_bounds.run(recorder, None)
    record = recorder.finish()
    counts = {cell["column"]: cell["mean"]["n"] for cell in record["cells"] if cell["row"] == "roll, bound"}
    assert counts == {"same-sample": 96, "stability": 96, "split-sample": 48, "hold-out": 48, "rademacher": 48}
    assert find(record, "missing", "not run")["skipped"] == "no file"
    assert "MNIST's four IDX files" in find(record, "all of MNIST", "not run")["skipped"]
    squared, absolute = (find(record, "roll, 5% outliers", f"{each} head") for each in CONTRAST)
    assert absolute["mean"]["error"] < squared["mean"]["error"]


def test_the_principal_axes_come_from_samples_that_are_then_set_aside():
    aside = np.outer([-1, 0, 2], [0.6, 0.8]) + np.array([8, -6])  # a line, far from the origin
    kept = np.array([[40.0, -30], [-80, 60], [3, 4]])            # these spread most across it
    data = lcc_bounds.in_principal_axes(lcc.Data(np.vstack([aside, kept]), np.arange(6.0), SupervisedLCCClassifier))
    assert_close(np.abs(data.X), [[0, 50], [0, 100], [5, 0]])
    assert data.y.tolist() == [3, 4, 5]


@pytest.mark.parametrize("write", [
    lambda path: path.write_bytes(b""), lambda path: path.write_text("x,y\n1,2\n"),
    lambda path: np.savez(path, X=ROLL.X, y=ROLL.y), lambda path: np.savez(path, x=ROLL.X, y=ROLL.y[1:]),
], ids=["empty", "text", "another name", "a row short"])
def test_a_bad_data_file_is_named(tmp_path, write):
    write(tmp_path / "concrete.npz")
    with pytest.raises(ValueError, match=r"concrete\.npz must be"):
        lcc.data_sets(tmp_path)
