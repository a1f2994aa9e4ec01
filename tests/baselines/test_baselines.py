from itertools import islice

import numpy as np
import pytest

from sparseref.baselines.fddl import FDDLClassifier, fddl_code, fddl_dictionary, fddl_objective, sweep
from sparseref.baselines.residual import ResidualClassifier, first_singular_vector, ksvd
from sparseref.baselines.src import SRCClassifier, l1_codes
from sparseref.mrc.residual import mod
from sparseref.solvers.fista import fista
from sparseref.solvers.lasso import weighted_lasso
from sparseref.solvers.omp import omp
from tolerances import AGREEMENT, ROUNDING, assert_close

MODELS = [
    SRCClassifier(3), SRCClassifier(l1_penalty=0.05),
    ResidualClassifier(3, 2), ResidualClassifier(3, 2, method="ksvd"),
    FDDLClassifier(3), FDDLClassifier(3, test_codes="collaborative"),
]


def planes(n, seed):
    """Three classes, each near a plane of its own in 12 dimensions."""
    bases, rng = np.random.default_rng(0).normal(size=(3, 12, 2)), np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % 3)
    X = np.einsum("nij,nj->ni", bases[labels], rng.uniform(0.5, 2, (n, 2)) * rng.choice([-1, 1], (n, 2)))
    return X + 0.02 * rng.normal(size=X.shape), labels


def unit_columns(rng, *shape):
    M = rng.normal(size=shape)
    return M / np.linalg.norm(M, axis=0)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_classes_on_separate_planes_are_told_apart_whatever_the_batch(model):
    (X, y), (X_test, y_test), names = planes(60, 1), planes(30, 2), np.array(["pear", "apple", "fig"])
    model.fit(X, names[y])
    assert model.predict(X_test).tolist() == names[y_test].tolist()
    # SRC's ℓ1 codes take a hundred steps in float32, where BLAS rounds one row otherwise than many.
    tolerance = 100 * np.finfo(np.float32).eps if model is MODELS[1] else AGREEMENT
    assert_close(model.decision_function(X_test[:1]), model.decision_function(X_test)[:1], tolerance)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_class_of_one_zero_sample_gives_finite_scores(model):
    X, y = planes(12, 1)
    X, y = np.vstack([X, np.zeros(12)]), np.append(y, 3)
    assert np.isfinite(model.fit(X, y).decision_function(X)).all()


@pytest.mark.parametrize("model", [
    SRCClassifier(n_nonzero=0), SRCClassifier(l1_penalty=-1), ResidualClassifier(method="svd"),
    FDDLClassifier(n_atoms=0), FDDLClassifier(test_codes="global"), FDDLClassifier(fisher_penalty=-1),
], ids=repr)
def test_a_bad_argument_is_named(model):
    with pytest.raises(ValueError, match=repr(model).split("(")[1].split("=")[0]):
        model.fit(*planes(12, 1))


def test_src_has_the_residuals_of_dictlearn():
    peer = pytest.importorskip("dictlearn").classification.SRCClassifier(n_nonzero_coefs=4)
    (X, y), (X_test, _) = planes(60, 1), planes(30, 2)
    ours = SRCClassifier(4).fit(X, y)
    assert_close(ours.decision_function(X_test), peer.fit(X, y).decision_function(X_test), AGREEMENT)


@pytest.mark.parametrize(("learn", "name"), [(ksvd, "ksvd"), (mod, "mod")])
def test_three_iterations_give_the_atoms_of_dictlearn(learn, name):
    dictlearn, rng = pytest.importorskip("dictlearn"), np.random.default_rng(0)
    Y, start = rng.normal(size=(8, 80)), unit_columns(rng, 8, 10)
    *_, (D, _) = islice(learn(Y, start, lambda D, Y: omp(D, Y, 3)), 3)
    peer = dictlearn.DictionaryLearning(10, fit_algorithm=name, n_nonzero_coefs=3, max_iter=3, dict_init=start.T)
    cosines = np.sum(peer.fit(Y.T).components_.T * D, axis=0) / np.linalg.norm(D, axis=0)
    assert_close(np.abs(cosines), np.ones(10), AGREEMENT)


def test_a_ksvd_sweep_lowers_the_error_and_keeps_the_supports():
    rng = np.random.default_rng(0)
    Y, start = rng.normal(size=(8, 40)), unit_columns(rng, 8, 10)
    before = omp(start, Y, 3)
    D, X = next(ksvd(Y, start, lambda D, Y: omp(D, Y, 3)))
    assert np.linalg.norm(Y - D @ X) < np.linalg.norm(Y - start @ before)
    assert np.array_equal(X != 0, before != 0)


@pytest.mark.parametrize("shape", [(3, 7), (7, 3), (1, 4)])
def test_the_first_singular_vector_attains_the_spectral_norm(shape):
    E = np.random.default_rng(0).normal(size=shape)
    v = first_singular_vector(E)
    assert_close([np.linalg.norm(v), np.linalg.norm(E @ v)], [1, np.linalg.norm(E, 2)])


def test_sweeps_reach_the_lasso_solution_of_fista():
    rng = np.random.default_rng(0)
    D, Z, X = unit_columns(rng, 200, 40), rng.normal(size=(200, 5)), np.zeros((40, 5))  # two blocks, well conditioned
    for _ in range(100):
        X = sweep(D.T @ D, D.T @ Z, X, 0.8)
    assert 0 < np.count_nonzero(X) < X.size
    assert_close(X, fista(D, Z, 0.8, 1000), AGREEMENT)


def published_fddl(Z, labels, D, atom_labels, X, l1, l2):
    """The objective with its scatter matrices, as Yang et al. write it."""
    total, m = l1 * np.abs(X).sum() + l2 * np.sum(X**2), X.mean(axis=1)
    for c in range(3):
        Z_c, X_c = Z[:, labels == c], X[:, labels == c]
        parts = [D[:, atom_labels == i] @ X_c[atom_labels == i] for i in range(3)]
        total += np.sum((Z_c - D @ X_c) ** 2) + np.sum((Z_c - parts[c]) ** 2)
        total += sum(np.sum(parts[i] ** 2) for i in range(3) if i != c)
        m_c = X_c.mean(axis=1)
        S_W = sum(np.outer(x - m_c, x - m_c) for x in X_c.T)
        S_B = X_c.shape[1] * np.outer(m_c - m, m_c - m)
        total += l2 * np.trace(S_W - S_B)
    return total


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    labels, atom_labels = np.array([0, 2, 1, 0, 0, 2, 1, 0, 2]), np.array([1, 0, 2, 0, 1])
    return rng.normal(size=(6, 9)) + 1, labels, unit_columns(rng, 6, 5), atom_labels, rng.normal(size=(5, 9))


def test_fddl_objective_is_the_published_one(problem):
    assert_close(fddl_objective(*problem, 0.3, 0.7), published_fddl(*problem, 0.3, 0.7))


def test_no_change_to_one_entry_of_settled_fddl_codes_lowers_the_published_objective(problem):
    *fixed, X = problem
    for _ in range(100):
        X = fddl_code(*fixed, X, 0.3, 0.7)
    best = published_fddl(*fixed, X, 0.3, 0.7)
    for step in np.vstack([np.eye(X.size), -np.eye(X.size)]).reshape(-1, *X.shape):
        assert published_fddl(*fixed, X + 1e-4 * step, 0.3, 0.7) > best


def test_no_unit_vector_beats_the_last_atom_that_fddl_updated(problem):
    Z, labels, _, atom_labels, X = problem
    D = fddl_dictionary(*problem)
    best = published_fddl(Z, labels, D, atom_labels, X, 0, 0)
    assert_close(np.linalg.norm(D, axis=0), np.ones(5))
    for step in np.vstack([np.eye(6), -np.eye(6)]):
        atom = D[:, -1] + 1e-3 * step
        other = np.column_stack([D[:, :-1], atom / np.linalg.norm(atom)])
        assert published_fddl(Z, labels, other, atom_labels, X, 0, 0) > best


def test_a_sweep_with_no_penalty_is_one_step_of_gauss_seidel_however_many_rows():
    rng = np.random.default_rng(0)
    D, B, X = rng.normal(size=(200, 71)), rng.normal(size=(71, 3)), rng.normal(size=(71, 3))
    H = D.T @ D
    assert_close(sweep(H, B, X, 0), np.linalg.solve(np.tril(H), B - np.triu(H, 1) @ X))


def test_an_atom_that_fddl_does_not_use_stays(problem):
    Z, labels, D, atom_labels, X = problem
    X[2] = 0
    assert np.array_equal(fddl_dictionary(Z, labels, D, atom_labels, X)[:, 2], D[:, 2])


def test_fddl_training_never_raises_its_objective():
    objective = FDDLClassifier(4, fisher_penalty=0.5).fit(*planes(60, 1)).history_["objective"]
    assert np.diff(objective).max() <= ROUNDING * objective[0]
    assert objective[-1] < objective[0]


def test_ksvd_replaces_unused_atoms_until_no_error_is_left():
    Y = np.eye(3)[:, [0] * 18 + [1, 2]]
    *_, (D, X) = islice(ksvd(Y, Y[:, :3], lambda D, Y: omp(D, Y, 1)), 3)
    assert_close(D @ X, Y)


def test_the_l1_codes_of_src_come_within_a_percent_of_the_least_cost_on_nearly_parallel_atoms():
    rng = np.random.default_rng(0)
    D, Z = (M / np.linalg.norm(M, axis=0) for M in (rng.random((40, 200)), rng.random((40, 3))))
    exact = np.column_stack([weighted_lasso(D, z, np.full(200, 0.01)) for z in Z.T])
    ours, least = (np.sum((Z - D @ X) ** 2) + 0.01 * np.abs(X).sum() for X in (l1_codes(D, Z, 0.01), exact))
    assert least <= ours < 1.01 * least
