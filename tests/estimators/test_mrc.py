"""What MaxResidualClassifier computes. Its errors and warnings are in test_mrc_input.py."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csc_matrix
from scipy.spatial.distance import cdist

from mrc_problems import blobs, both_names
from sparseref import MaxResidualClassifier, fast, steps
from tolerances import AGREEMENT, ROUNDING, assert_close

pytestmark = pytest.mark.filterwarnings("error")

X, y = blobs()
NEW, NEW_LABELS = blobs(seed=1)


def small(**arguments):
    return MaxResidualClassifier(**{"n_components": 6, "n_atoms": 3, "n_nonzero": 2, "max_iter": 2, **arguments})


@pytest.mark.parametrize("arguments", [
    {}, {"kernel": "linear"}, {"kernel": "poly"}, {"init": "random"}, {"transform_step": "fixed"},
    {"transform_step": "printed"}, {"test_codes": "collaborative"}, {"l1_penalty": 0.05},
    {"l1_penalty": 0.05, "test_codes": "collaborative"}, {"n_atoms": [2, 4, 3]},
], ids=str)
def test_both_backends_learn_the_same_accurate_model(arguments):
    one, other = (small(backend=backend, **arguments).fit(X, y) for backend in ("fast", "literal"))
    assert_close(one.residuals(NEW), other.residuals(NEW), AGREEMENT)
    assert_close(one.transform(NEW), other.transform(NEW), AGREEMENT)
    assert one.score(NEW, NEW_LABELS) > 0.8
    if arguments:
        assert not np.allclose(one.residuals(NEW), small().fit(X, y).residuals(NEW))


@pytest.mark.parametrize(("arguments", "kappa"), [
    ({"kernel": "linear"}, lambda A, B: A @ B.T),
    ({"kernel": "poly", "degree": 3, "gamma": 0.1, "coef0": 2}, lambda A, B: (A @ B.T / 10 + 2) ** 3),
    ({"kernel": "rbf", "gamma": 0.02}, lambda A, B: np.exp(-np.sum((A[:, None] - B) ** 2, axis=2) / 50)),
])
def test_named_callable_and_precomputed_kernels_agree(arguments, kappa):
    expected = small(**arguments).fit(X, y).residuals(NEW[:7])
    assert_close(small(kernel=kappa).fit(X, y).residuals(NEW[:7]), expected, AGREEMENT)
    assert_close(small(kernel="precomputed").fit(kappa(X, X), y).residuals(kappa(NEW[:7], X)), expected, AGREEMENT)


def test_a_linear_model_is_an_orthonormal_W_and_a_choice_of_subspace():
    model = small(kernel="linear", n_nonzero=3).fit(X, y)
    assert_close(model.W_ @ model.W_.T, np.eye(6), AGREEMENT)
    Z = NEW @ X.T @ model.A_
    assert_close(model.transform(NEW), Z, AGREEMENT)
    R = np.array([np.linalg.lstsq(model.D_[:, model.atom_labels_ == c], Z.T, rcond=None)[1] for c in range(3)]).T
    assert_close(model.residuals(NEW), R, AGREEMENT)
    assert np.array_equal(model.predict(NEW), R.argmin(axis=1))
    assert np.array_equal(model.predict(NEW), model.decision_function(NEW).argmax(axis=1))


def test_with_two_classes_the_decision_is_delta_of_the_first():
    model = small().fit(X[y < 2], y[y < 2])
    R = model.residuals(NEW)
    assert_close(model.decision_function(NEW), R[:, 0] - R[:, 1])


def test_history_has_each_iteration_with_the_bound_above_the_objective():
    history = small(max_iter=4).fit(X, y).history_
    assert {len(values) for values in history.values()} == {4}
    assert np.all(history["objective"] < history["bound"])
    parts = history["reconstruction"] + 1.5 * history["wrong_codes"] - history["energy"] / 6
    assert_close(history["bound"], 6 * parts)


def test_tol_stops_a_fit_that_has_settled():
    objective = small(max_iter=50, tol=1e-3).fit(X, y).history_["objective"]
    change = np.abs(np.diff(objective) / objective[1:])
    assert change[-1] < 1e-3 <= change[:-1].min()


def test_a_callback_sees_a_usable_model_and_can_stop_the_fit():
    seen = []

    def callback(model):
        seen.append(model.residuals(NEW))
        return len(seen) == 3

    assert small(max_iter=9).fit(X, y, callback).n_iter_ == 3
    assert_close(seen[1], small(max_iter=2).fit(X, y).residuals(NEW))


def test_only_a_long_fit_shows_progress_unasked(capsys, monkeypatch):
    monkeypatch.setattr("sparseref.estimators.base.PATIENCE", np.inf)
    small().fit(X, y)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sparseref.estimators.base.PATIENCE", -1)
    small().fit(X, y)
    assert "iteration 2/2" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["mrc_init", "mrc_code", "mrc_dictionary", "mrc_transform", "mrc_residuals"])
def test_a_partial_backend_gets_dense_arrays_and_may_answer_with_lists_or_sparse_codes(name):
    calls = []

    def step(**arguments):
        calls.append({type(value) for value in arguments.values()})
        result = getattr(steps, name)(**arguments)
        return result if name == "mrc_transform" else csc_matrix(result) if name == "mrc_code" else result.tolist()

    R = small(kernel="linear", backend=SimpleNamespace(**{name: step})).fit(X, y).residuals(NEW)
    assert_close(R, small(kernel="linear", backend=fast).fit(X, y).residuals(NEW), AGREEMENT)
    assert calls and all(types <= {np.ndarray, int} for types in calls)


def test_the_random_state_fixes_the_model():
    R = [small(random_state=seed).fit(X, y).residuals(NEW) for seed in (5, 5, 6)]
    assert np.array_equal(R[0], R[1]) and not np.allclose(R[0], R[2])


def test_a_prediction_does_not_depend_on_its_batch(monkeypatch):
    model = MaxResidualClassifier(max_iter=2).fit(X, y)
    together = model.residuals(NEW)
    monkeypatch.setattr("sparseref.estimators.mrc.BLOCK_FLOATS", 1)
    assert_close(model.residuals(NEW), together, AGREEMENT)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (-3, 1e4 * np.arange(8))])
def test_default_predictions_ignore_a_common_scale_and_any_shift(scale, shift):
    expected = MaxResidualClassifier(max_iter=3).fit(X, y).residuals(NEW)
    moved = MaxResidualClassifier(max_iter=3).fit(scale * X + shift, y).residuals(scale * NEW + shift)
    assert_close(moved, expected, AGREEMENT)


@pytest.mark.parametrize("C", [2, 60])
def test_defaults_size_themselves_for_few_classes_or_many(C):
    model = MaxResidualClassifier(max_iter=2).fit(*blobs(C=C, size=6, n=60))
    assert model.n_components_ > C and model.n_nonzero_ <= model.n_components_ / 4 and model.n_atoms_.max() < 6
    assert model.score(*blobs(C=C, size=6, n=60, seed=1)) > 0.7


@both_names
def test_a_far_outlier_drawn_as_an_atom_changes_little(backend):
    largest = []
    source = fast if backend == "fast" else steps

    def mrc_dictionary(**arguments):
        largest.append(np.abs(arguments["X"]).max())
        return source.mrc_dictionary(**arguments)

    far = X.copy()
    far[0] = 30 * X.std(axis=0)
    spy = SimpleNamespace(mrc_dictionary=mrc_dictionary, mrc_code=source.mrc_code, mrc_transform=source.mrc_transform)
    model = MaxResidualClassifier(n_components=30, n_atoms=20, max_iter=3, backend=spy)  # every sample is an atom
    clean = model.fit(X, y).score(NEW, NEW_LABELS)
    assert model.fit(far, y).score(NEW, NEW_LABELS) >= clean - 1 / len(NEW)
    assert max(largest) < 10


@both_names
@pytest.mark.parametrize("size", [1, 5])
def test_a_class_with_fewer_samples_than_atoms_trains(backend, size):
    keep = np.concatenate([np.flatnonzero(y == 0)[:size], np.flatnonzero(y > 0)])
    model = MaxResidualClassifier(n_atoms=10, max_iter=2, backend=backend).fit(X[keep], y[keep])
    assert np.array_equal(model.predict(X[keep]), y[keep])


def test_prediction_holds_no_matrix_of_all_test_by_all_training_samples(monkeypatch):
    monkeypatch.setattr("sparseref.estimators.mrc.BLOCK_FLOATS", 2**16)
    model, (many, _) = small(max_iter=1).fit(*blobs(size=200)), blobs(size=3000)
    tracemalloc.start()
    model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 600 * 9000 / 10


@both_names
@pytest.mark.parametrize(("d", "T0"), [(3, 3), (1, 1)])
def test_where_atoms_span_the_space_the_nearest_sample_decides_with_a_warning(backend, d, T0):
    with pytest.warns(UserWarning, match=f"n_nonzero = {T0} .* n_components = {d} "):
        model = small(n_components=d, n_nonzero=T0, n_atoms=5, backend=backend).fit(X, y)
    assert model.residuals(NEW).max() <= ROUNDING
    assert np.array_equal(model.predict(NEW), y[cdist(NEW, X).argmin(axis=1)])
