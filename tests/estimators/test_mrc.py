"""What MaxResidualClassifier computes. Its errors and warnings are in test_mrc_input.py."""

import time
import tracemalloc
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.sparse import csc_matrix
from scipy.spatial.distance import cdist

from mrc_problems import blobs, both_names
from sparseref import MaxResidualClassifier, fast, kernels, mrc, steps
from sparseref.mrc import variants
from sparseref.mrc.objective import objective
from sparseref.solvers.fista import fista
from tolerances import AGREEMENT, ROUNDING, assert_close

pytestmark = pytest.mark.filterwarnings("error")

X, y = blobs()
NEW, NEW_LABELS = blobs(seed=1)


def small(**arguments):
    return MaxResidualClassifier(**{"n_components": 6, "n_atoms": 3, "n_nonzero": 2, "max_iter": 2, **arguments})


def collaborative(code):
    return partial(variants.collaborative_residuals, code=code)


L1 = {"mrc_code": partial(variants.l1_code, lam=0.05), "mrc_residuals": partial(variants.l1_residuals, lam=0.05)}


@both_names
@pytest.mark.parametrize(("arguments", "replaced"), [
    ({}, {}), ({"n_atoms": [2, 4, 3]}, {}), ({"alpha": 0.2}, {}),
    ({"init": "random"}, {"mrc_atoms": variants.random_atoms}),
    ({"transform_step": "fixed"}, {"mrc_transform": variants.fixed_transform}),
    ({"transform_step": "printed"}, {"mrc_init": variants.printed_init, "mrc_transform": variants.printed_transform}),
    ({"test_codes": "collaborative"}, {"mrc_residuals": collaborative(partial(steps.omp, T0=2))}),
    ({"l1_penalty": 0.05}, L1),
    ({"l1_penalty": 0.05, "test_codes": "collaborative"},
     L1 | {"mrc_residuals": collaborative(partial(fista, lam=0.05))}),
], ids=lambda options: " ".join(options))
def test_the_estimator_is_figure_1_with_the_steps_that_its_arguments_name(backend, arguments, replaced):
    model, literal = small(gamma=0.02, backend=backend, **arguments).fit(X, y), mrc.Steps(**replaced)
    expected = mrc.fit(kernels.rbf(X.T, X.T, 0.02), y, 6, model.n_atoms, 2, 2, alpha=model.alpha, steps=literal)
    Z = expected.A.T @ kernels.rbf(X.T, NEW.T, 0.02)
    R = literal.mrc_residuals(Z=Z, D=expected.D / norm(expected.D, axis=0), atom_labels=expected.atom_labels, T0=2)
    assert_close(model.residuals(NEW), R.T, AGREEMENT)
    assert_close(np.abs(model.transform(NEW)), np.abs(Z.T), AGREEMENT)
    assert np.array_equal(model.predict(NEW), R.argmin(axis=0))


def test_the_signs_of_the_latent_vectors_do_not_depend_on_the_backend():
    flipped = mrc.Steps(mrc_transform=lambda **arguments: [-M for M in steps.mrc_transform(**arguments)])
    assert_close(small(backend=flipped).fit(X, y).transform(NEW), small().fit(X, y).transform(NEW), AGREEMENT)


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


@pytest.mark.parametrize("alpha", [None, 4])
def test_history_holds_the_objective_and_the_bound_of_each_iteration(alpha):
    states = []
    mrc.fit(kernels.rbf(X.T, X.T, 0.02), y, 6, 3, 2, 3, alpha=alpha, callback=states.append)
    history = small(gamma=0.02, max_iter=3, alpha=alpha).fit(X, y).history_
    assert_close(history["objective"], [objective(s.Z, y, s.D, s.atom_labels, s.X) for s in states], AGREEMENT)
    assert_close(history["reconstruction"], [norm(s.Z - s.D @ s.X) ** 2 for s in states], AGREEMENT)
    parts = history["reconstruction"] + (alpha or 1.5) * history["wrong_codes"] - history["energy"] / 6
    assert_close(history["bound"], 6 * parts)


def test_history_counts_the_atoms_that_no_code_uses():
    model = small(n_atoms=4, n_nonzero=1, n_components=3, max_iter=1).fit(np.eye(3)[y], y)  # one atom serves a class
    assert model.history_["redrawn_atoms"].tolist() == [9]


def test_tol_stops_a_fit_that_has_settled():
    objective = small(max_iter=50, tol=1e-3).fit(X, y).history_["objective"]
    change = np.abs(np.diff(objective) / objective[1:])
    assert change[-1] < 1e-3 <= change[:-1].min()


def test_only_a_long_fit_shows_progress_unasked(capsys, monkeypatch):
    monkeypatch.setattr(time, "monotonic", count(step=0.1).__next__)
    small().fit(X, y)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(time, "monotonic", count(step=60).__next__)
    small().fit(X, y)
    assert "iteration 2/2" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [
    {}, {"transform_step": "fixed"}, {"transform_step": "printed"}, {"init": "random"}, {"l1_penalty": 0.05},
    {"test_codes": "collaborative"}, {"l1_penalty": 0.05, "test_codes": "collaborative"},
], ids=str)
def test_a_backend_of_one_step_is_an_error_exactly_if_that_step_is_not_called(arguments):
    called = set()

    def spy(name, **inputs):
        called.add(name)
        return getattr(steps, name)(**inputs)

    spies = {name: partial(spy, name) for name in mrc.Steps.literal}
    small(max_iter=1, backend=mrc.Steps(**spies), **arguments).fit(X[:20], y[:20]).predict(X[:2])
    for name in spies.keys() - called:
        with pytest.raises(ValueError, match=f"{name} would never be called"):
            small(backend=mrc.Steps(**{name: spies[name]}), **arguments).fit(X, y)
    for name in set(called):
        small(max_iter=1, backend=mrc.Steps(**{name: spies[name]}), **arguments).fit(X[:20], y[:20])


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


def test_a_prediction_does_not_depend_on_its_batch():
    model = MaxResidualClassifier(max_iter=2).fit(X, y)
    assert_close(np.vstack([model.residuals([row]) for row in NEW]), model.residuals(NEW), AGREEMENT)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (-3, 1e4 * np.arange(8))])
def test_default_predictions_ignore_a_common_scale_and_any_shift(scale, shift):
    expected = MaxResidualClassifier(max_iter=3).fit(X, y).residuals(NEW)
    moved = MaxResidualClassifier(max_iter=3).fit(scale * X + shift, y).residuals(scale * NEW + shift)
    assert_close(moved, expected, AGREEMENT)


@pytest.mark.parametrize(("C", "size", "sizes"), [(2, 6, (12, 2, 3)), (2, 65, (68, 12, 15)), (62, 5, (300, 2, 15))])
def test_the_default_sizes_are_those_of_the_manual(C, size, sizes):
    rows, labels = blobs(C=C, size=size, n=62)
    model = MaxResidualClassifier(max_iter=1).fit(rows, labels)
    assert (model.n_components_, *set(model.n_atoms_), model.n_nonzero_) == sizes


@pytest.mark.parametrize(("smallest", "atoms"), [(6, 5), (3, 7)])  # the formula gives 8 and 7
def test_the_default_atoms_stay_below_a_small_class_unless_the_others_would_starve(smallest, atoms):
    labels = np.repeat([0, 1, 2], [100, 100, smallest])
    rows = 6 * np.eye(8)[labels] + np.random.default_rng(0).normal(size=(len(labels), 8))
    assert MaxResidualClassifier(8, max_iter=1).fit(rows, labels).n_atoms_.tolist() == [atoms] * 3


@pytest.mark.parametrize(("kernel", "shift"), [("rbf", 7), ("poly", 0)])
def test_the_default_gamma_is_one_over_the_squared_length_with_the_longest_rows_capped(kernel, shift):
    rows = np.diag([2] * 10 + [4] * 19 + [12])
    model = MaxResidualClassifier(4, kernel=kernel, max_iter=1).fit(np.vstack([rows, -rows]) + shift, np.arange(60) % 2)
    assert_close(model.gamma_, 30 / (10 * 2**2 + 20 * 4**2))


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


def test_prediction_holds_no_matrix_of_all_test_by_all_training_samples():
    model, (many, _) = small(max_iter=1).fit(*blobs(size=400)), blobs(size=15_000)
    tracemalloc.start()
    model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1200 * 45_000 / 2


@both_names
@pytest.mark.parametrize(("d", "T0"), [(3, 3), (1, 1)])
def test_where_atoms_span_the_space_the_nearest_sample_decides_with_a_warning(backend, d, T0):
    with pytest.warns(UserWarning, match=f"n_nonzero = {T0} .* n_components = {d} "):
        model = small(n_components=d, n_nonzero=T0, n_atoms=5, backend=backend).fit(X, y)
    assert model.residuals(NEW).max() <= ROUNDING
    assert np.array_equal(model.predict(NEW), y[cdist(NEW, X).argmin(axis=1)])
