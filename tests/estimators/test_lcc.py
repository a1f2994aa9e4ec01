import pickle
import time
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor, fast, load, oracle, steps
from sparseref.lcc import fit, predict
from sparseref.lcc.loss import ABSOLUTE, LOGISTIC, SQUARED
from sparseref.lcc.objective import objective
from tolerances import AGREEMENT, assert_close

both = pytest.mark.parametrize("Model", [SupervisedLCCRegressor, SupervisedLCCClassifier])
RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3))
y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.3, 1.3])
NEW = RNG.normal(size=(20, 3))


def outputs(model, samples):
    return getattr(model, "decision_function", model.predict)(samples)


@both
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_check_of_scikit_learn_passes(Model):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    results = checks.check_estimator(Model(max_iter=2), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_the_regressor_learns_several_targets_and_a_bump_at_the_mean():
    points = np.random.default_rng(1).uniform(-2, 2, (700, 2))
    targets = np.column_stack([np.exp(-2 * np.sum(points**2, axis=1)), 500 + 0.2 * np.sin(points[:, 0])])
    model = SupervisedLCCRegressor(max_iter=5).fit(points[:500], targets[:500])
    assert model.score(points[500:], targets[500:]) > 0.95


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("names", [["out", "in"], [7, -3, 100]])
def test_the_classifier_separates_rings_and_returns_the_labels_as_given(loss, names):
    rng = np.random.default_rng(1)
    ring, angle = rng.integers(len(names), size=500), rng.uniform(0, 2 * np.pi, 500)
    points = (0.3 + ring[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)])
    labels = np.array(names)[ring]
    model = SupervisedLCCClassifier(loss=loss, max_iter=5).fit(points[:400], labels[:400])
    assert np.mean(model.predict(points[400:]) == labels[400:]) > 0.95


def test_supervision_gains_two_points_with_16_atoms_on_8x8_digits():
    images, digits = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    plain, supervised = (
        SupervisedLCCClassifier(16, lambda_w=lambda_w).fit(images[::2], digits[::2]).score(images[1::2], digits[1::2])
        for lambda_w in (0, 1)
    )
    assert supervised >= plain + 0.02


def test_the_decision_between_two_classes_is_the_regression_on_their_signs():
    expected = SupervisedLCCRegressor(5, max_iter=2).fit(X, np.where(y > 0, 1, -1)).predict(NEW)
    assert_close(SupervisedLCCClassifier(5, max_iter=2).fit(X, y > 0).decision_function(NEW), expected, AGREEMENT)


def test_the_head_is_ridge_regression_on_label_free_codes():
    model = SupervisedLCCRegressor(6, lambda_r=2, max_iter=3)
    codes = model.fit_transform(X, y)
    lifted = np.column_stack([(X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum()), np.ones(len(X))])
    assert_close(codes, steps.lcc_code(lifted.T, model.B_, 0.1).T, AGREEMENT)
    assert_close(codes.T @ (y - model.predict(X)), 2 * model.w_[:, 0], AGREEMENT)


@pytest.mark.parametrize(("name", "loss"), [("squared", SQUARED), ("logistic", LOGISTIC)])
def test_history_holds_the_objective_of_each_iteration_and_it_never_rises(name, loss):
    seen = []

    def lcc_basis(**arguments):
        seen.append((arguments["X"], arguments["S"], *steps.lcc_basis(**arguments)))
        return seen[-1][2:]

    backend, signs = SimpleNamespace(lcc_basis=lcc_basis), np.where(y > 0, 1.0, -1)
    model = SupervisedLCCClassifier(5, 0.2, 3, max_iter=6, nu=0.7, loss=name, backend=backend).fit(X, signs)
    Y = (signs - signs.mean()) / signs.std() if loss is SQUARED else signs
    expected = [objective(lifted, Y[None], B, S, w, 3, 0.2, 0.7, loss) for lifted, S, B, w in seen]
    assert_close(model.history_["objective"], expected, AGREEMENT)
    assert len(expected) == 6 and np.diff(expected).max() < 0


@both
def test_the_literal_backend_gives_the_same_model(Model):
    literal, batched = (Model(5, max_iter=2, backend=name).fit(X[:30], y[:30]) for name in ("literal", "fast"))
    assert_close(outputs(literal, NEW), outputs(batched, NEW), AGREEMENT)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_oracle_accepts_every_step_of_a_fit(loss):
    watched = SupervisedLCCClassifier(8, max_iter=3, loss=loss, backend=oracle.watch(fast)).fit(X, y)
    assert_close(watched.w_, SupervisedLCCClassifier(8, max_iter=3, loss=loss).fit(X, y).w_, AGREEMENT)


@both
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, np.asfortranarray, pd.DataFrame])
def test_read_only_pixels_in_any_container_give_the_float64_result(Model, form):
    pixels = (128 + 30 * X).astype(np.uint8)
    pixels.flags.writeable = False
    expected = outputs(Model(5, max_iter=2).fit(1.0 * pixels, y), 1.0 * pixels)
    assert np.array_equal(outputs(Model(5, max_iter=2).fit(form(pixels), y), form(pixels)), expected)


@both
@pytest.mark.parametrize(("samples", "targets", "message"), [
    (np.where(X > 2, np.inf, X), y, "X contains infinity"), (X, np.where(y, y, np.nan), "y contains NaN"),
    (X[:0], y[:0], "X has 0 sample"), (X, y[1:], "y must have an entry for each of the 90 rows"),
])
def test_bad_data_is_named_and_leaves_a_fitted_model_as_it_was(Model, samples, targets, message):
    model = Model(5, max_iter=1).fit(X, y)
    before = outputs(model, NEW)
    with pytest.raises(ValueError, match=message):
        model.fit(samples, targets)
    assert np.array_equal(outputs(model, NEW), before)


@pytest.mark.parametrize(("name", "loss"), [("squared", SQUARED), ("absolute", ABSOLUTE)])
def test_the_regressor_is_the_literal_fit_on_lifted_samples_and_standardised_targets(name, loss):
    def lifted(rows):
        return np.column_stack([(rows - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum()), np.full(len(rows), 0.7)]).T

    options, t = {"nu": 0.3, "lambda_r": 0.5}, X[:, 0] + X[:, 1] ** 2
    model = SupervisedLCCRegressor(5, 0.2, 3, 2, random_state=4, constant=0.7, loss=name, **options).fit(X, t)
    literal = fit(lifted(X), (t - t.mean()) / t.std(), 5, 3, 0.2, 2, loss=loss, seed=4, **options)
    assert_close(model.predict(NEW), t.mean() + t.std() * predict(literal, lifted(NEW))[0], AGREEMENT)


def test_a_loss_that_writes_into_its_arguments_spoils_nothing():
    def value(F, Y):
        F -= Y
        Y[:] = 0
        return np.sum(F**2)

    targets, options = 1.0 * y, {"n_atoms": 5, "max_iter": 2, "head": "ridge"}
    model = SupervisedLCCRegressor(loss=SQUARED._replace(value=value), **options).fit(X, targets)
    assert_close(model.predict(NEW), SupervisedLCCRegressor(**options).fit(X, y).predict(NEW), AGREEMENT)
    assert np.array_equal(targets, y)


@both
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e90, 0), (0.1, [1e4, -7.3, 0]), (-3, 0)])
def test_one_scale_or_any_shift_changes_no_prediction_even_on_a_lattice(Model, scale, shift):
    lattice, new = np.round(2 * X), np.round(2 * NEW)
    moved = Model(max_iter=4).fit(scale * lattice + shift, y)
    expected = outputs(Model(max_iter=4).fit(lattice, y), new)
    assert_close(outputs(moved, scale * new + shift), expected, 1e-7)  # the shift alone costs five digits


def test_predictions_move_with_a_scale_and_shift_of_the_targets():
    model = SupervisedLCCRegressor(max_iter=4)
    assert_close(model.fit(X, 1e-9 * (y + 50)).predict(NEW), 1e-9 * (model.fit(X, y).predict(NEW) + 50), AGREEMENT)


@both
def test_the_seed_alone_decides_the_model(Model):
    one, same, other = (Model(6, max_iter=2, random_state=seed).fit(X, y).B_ for seed in (1, 1, 2))
    assert np.array_equal(one, same) and not np.allclose(one, other)


@both
def test_predictions_are_made_in_blocks_and_do_not_depend_on_them(Model):
    model, sizes = Model(4, max_iter=2).fit(X, y), []
    expected = np.concatenate([outputs(model, [row]) for row in NEW])

    def lcc_code(X, B, lambda_c):
        sizes.append(X.shape[1])
        return fast.lcc_code(X, B, lambda_c)

    model.set_params(backend=SimpleNamespace(lcc_code=lcc_code))
    assert_close(outputs(model, np.tile(NEW, (250, 1))), np.concatenate([expected] * 250), AGREEMENT)
    assert max(sizes) < sum(sizes) == 5000


@pytest.mark.parametrize("n", [100, 1000])
def test_loss_and_head_alone_decide_whether_the_step_ridge_is_called(n):
    calls = []

    def ridge(S, Y, lambda_r):
        calls.append(lambda_r)
        return fast.ridge(S, Y, 3 * lambda_r)

    rows = np.random.default_rng(0).normal(size=(n, 2))
    backend = SimpleNamespace(ridge=ridge, lcc_code=fast.lcc_code)
    for loss, head, expected in [("squared", None, 1), ("absolute", "ridge", 1), ("absolute", None, 0)]:
        calls.clear()
        SupervisedLCCRegressor(4, max_iter=1, backend=backend, loss=loss, head=head).fit(rows, rows[:, 0])
        assert len(calls) == expected
    with pytest.raises(ValueError, match="ridge, would never be called"):
        SupervisedLCCRegressor(backend=SimpleNamespace(ridge=ridge), loss="absolute").fit(rows, rows[:, 0])


def test_a_long_head_and_a_long_certificate_show_progress_unless_told_not_to(capsys, monkeypatch):
    monkeypatch.setattr(time, "monotonic", count(step=60).__next__)
    model = SupervisedLCCClassifier(4, max_iter=1, loss="hinge").fit(X, y)
    assert "head, " in capsys.readouterr().err
    for method in ("same-sample", "stability"):
        model.certify(X, y, method)
        assert "certificate, grid 1" in capsys.readouterr().err
    model.set_params(verbose=False).certify(X, y)
    assert capsys.readouterr().err == ""


@both
def test_pickled_and_saved_models_predict_and_certify_alike_and_keep_their_column_names(Model, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = Model(5, max_iter=2).fit(frame, pd.Series(y))
    model.save(tmp_path / "model.npz")
    request = frame[:40] + 1, y[:40], "hold-out"
    for restored in (pickle.loads(pickle.dumps(model)), load(tmp_path / "model.npz")):
        assert np.array_equal(restored.predict(frame), model.predict(frame))
        assert restored.certify(*request, independent=True).bound == model.certify(*request).bound
        with pytest.raises(ValueError, match="order differs"):
            restored.predict(frame[["b", "a", "c"]])


@pytest.mark.parametrize("backend", ["fast", "literal"])
def test_predict_counts_the_samples_with_an_all_zero_code(backend):
    model = SupervisedLCCRegressor(2, constant=0, backend=backend).fit([[-1], [1]], [0, 1])
    model.B_, model.w_, model.b_ = np.array([[1.0], [0]]), np.ones((1, 1)), np.zeros(1)
    with pytest.warns(UserWarning, match="2 of 4 samples have an all-zero code"):
        assert_close(model.predict([[1], [10], [22], [1e100]]), [1, 5.95, 0, 0])


@both
@pytest.mark.parametrize("backend", ["fast", "literal"])
def test_a_lambda_c_that_leaves_no_code_is_named_and_the_unused_atoms_are_counted(Model, backend):
    with pytest.warns(UserWarning, match="90 of 90 .* lower lambda_c"):
        model = Model(4, lambda_c=1e6, max_iter=2, backend=backend).fit(X, y)
    assert model.history_["unused_atoms"].tolist() == [4, 4]


def test_doubtful_data_and_sizes_get_a_warning_that_names_them():
    with pytest.warns(UserWarning, match="column 1 .* standardising"):
        SupervisedLCCRegressor(max_iter=1).fit(X * [1, 1000, 1], y)
    with pytest.warns(UserWarning, match="n_atoms = 2 is fewer than the 3 classes"):
        SupervisedLCCClassifier(2, max_iter=1).fit(X, y)
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        assert SupervisedLCCRegressor(10).fit(np.eye(3)[y], y).n_atoms_ == 3


def test_constant_data_or_targets_give_the_mean():
    assert_close(SupervisedLCCRegressor().fit(np.full((90, 2), 0.1), y).predict([[0.1, 0.1]]), [y.mean()])
    assert_close(SupervisedLCCRegressor(max_iter=2).fit(X, np.full(90, 0.1)).predict(NEW), np.full(20, 0.1))


def test_the_default_size_gives_every_class_an_atom():
    assert SupervisedLCCClassifier(max_iter=1).fit(X, np.arange(90) // 2).n_atoms_ == 45


@pytest.mark.parametrize(("name", "value"), [
    ("n_atoms", 0), ("n_atoms", 2.5), ("lambda_c", -1), ("lambda_w", np.nan), ("nu", "1"), ("lambda_r", None),
    ("constant", 1e200), ("loss", "logistic"), ("max_iter", 0), ("backend", object()), ("random_state", -1),
    ("head", "svm"),
])
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        SupervisedLCCRegressor(**{name: value}).fit(X, y)
