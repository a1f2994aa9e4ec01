from itertools import islice

import numpy as np
import pytest

from sparseref.baselines import base, fddl, lasso
from sparseref.baselines.fddl import FDDLClassifier, fddl_code, fddl_dictionary, fddl_objective
from sparseref.baselines.residual import ResidualClassifier, first_singular_vector, ksvd
from sparseref.baselines.src import SRCClassifier
from sparseref.experiments.digits import load_digits
from sparseref.mrc.atoms import sample_atoms
from sparseref.mrc.residual import mod, mrc_residuals
from sparseref.solvers.lasso import weighted_lasso
from sparseref.solvers.omp import omp
from tolerances import AGREEMENT, ROUNDING, assert_close

# A code is exact for penalties within TOLERANCE of the given one. Its cost is then wrong in the second order, and the
# code itself in the first. Each is multiplied by how ill-conditioned the atoms are.
CODE = 10 * lasso.TOLERANCE
LEAST_COST = CODE**2
TRAINED = 0.05  # in place of CODE, for FDDL's training codes
FLOAT32 = 100 * np.finfo(np.float32).eps  # ℓ1 codes start with steps in float32, whose rounding varies
MODELS = [
    SRCClassifier(3), SRCClassifier(l1_penalty=0.05),
    ResidualClassifier(3, 2), ResidualClassifier(3, 2, method="ksvd"),
    FDDLClassifier(3, max_iter=3), FDDLClassifier(3, test_codes="collaborative", max_iter=3),
]


def planes(n, seed):
    """Three classes, each near a plane of its own in 12 dimensions."""
    bases, rng = np.random.default_rng(0).normal(size=(3, 12, 2)), np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % 3)
    X = np.einsum("nij,nj->ni", bases[labels], rng.uniform(0.5, 2, (n, 2)) * rng.choice([-1, 1], (n, 2)))
    return X + 0.02 * rng.normal(size=X.shape), labels


def unit(M):
    return M / np.linalg.norm(M, axis=0)


def unit_columns(rng, *shape):
    return unit(rng.normal(size=shape))


def coherent(*shape, seed=0):
    """Unit columns whose cosines are about 0.95, as those of faces are."""
    return unit(np.random.default_rng(seed).random(shape) + 0.75)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_classes_on_separate_planes_are_told_apart_whatever_the_batch(model):
    X, y = planes(60, 1)
    X_test, y_test = planes(30, 2)
    rows = np.arange(base.BLOCK + 7) % 30  # more than one block
    X_test, y_test = X_test[rows], y_test[rows]
    names = np.array(["pear", "apple", "fig"])
    model.fit(X, names[y])
    assert model.predict(X_test).tolist() == names[y_test].tolist()
    tolerance = FLOAT32 if getattr(model, "l1_penalty", None) else AGREEMENT
    assert_close(model.decision_function(X_test[-1:]), model.decision_function(X_test)[-1:], tolerance)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_class_of_one_zero_sample_takes_no_sample_from_the_others(model):
    (X, y), (X_test, y_test) = planes(60, 1), planes(30, 2)
    model.fit(np.vstack([X, np.zeros(12)]), np.append(y, -1))
    assert model.predict(X_test).tolist() == y_test.tolist()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_units_do_not_matter(model):
    (X, y), (X_test, _) = planes(24, 1), planes(9, 2)
    expected = model.fit(X, y).decision_function(X_test)
    for scale in 2.0 ** np.array([-600, -10, 10]):  # these round nothing
        assert_close(model.fit(scale * X, y).decision_function(scale * X_test), expected)


@pytest.mark.parametrize("model", [
    SRCClassifier(l1_penalty=5), FDDLClassifier(3, l1_penalty=5), ResidualClassifier(3, 2, method="ksvd"),
], ids=repr)
def test_the_nearest_atom_decides_where_no_class_or_every_class_explains_a_sample(model):
    angles = np.array([0.1, 0.2, 0.3, 1.1, 1.2, 1.3])
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    for y in [0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0]:
        lengths = np.repeat([[1], [9]], 3, axis=0)  # so that the first class's centre is nearest to all
        assert model.fit(lengths * X, y).predict(X + 0.01).tolist() == y


def test_a_sample_with_no_direction_goes_to_the_nearest_centre_whatever_the_labels():
    X = np.array([[1, 0], [1, 0.1], [0, 3], [0.1, 3]])
    for y in [0, 0, 1, 1], [1, 1, 0, 0]:
        assert SRCClassifier(1).fit(X, y).predict([[0, 0]]) == y[0]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_classes_of_rank_one_are_told_apart(model):
    lines, y = np.array([[1, 1, 0, 0], [1, 2, 0, 0], [0, 1, 0, 0]]), np.arange(18) % 3
    X = lines[y] * np.repeat([1, 1, 2, -3, 5, 5], 3)[:, None]
    assert model.fit(X, y).predict(7 * lines).tolist() == [0, 1, 2]


@pytest.mark.parametrize("model", [ResidualClassifier(3, 2, method="ksvd"), FDDLClassifier(2)], ids=repr)
def test_training_ends_once_the_objective_has_settled_unless_a_count_is_given(model):
    X, y = coherent(8, 60).T, np.arange(60) % 2
    objective = model.set_params(max_iter=None).fit(X, y).history_["objective"]
    gains = -np.diff(objective) / objective[0]
    assert gains[-1] <= 1e-3 < gains[:-1].min()
    longer = model.set_params(max_iter=len(objective) + 2).fit(X, y).history_["objective"]
    assert_close(longer[:-2], objective)


@pytest.mark.parametrize("model", [ResidualClassifier(10**30), FDDLClassifier(10**7)], ids=repr)
def test_an_absurd_size_is_refused_at_once(model):
    with pytest.raises(MemoryError, match="lower n_atoms"):
        model.fit(*planes(12, 1))


def test_ksvd_survives_tied_singular_values():
    simplex = np.eye(20) - 1 / 20  # every direction in its span explains 1 of its energy of 19
    model = ResidualClassifier(1, 1, method="ksvd").fit(np.vstack([simplex, simplex]), np.repeat([0, 1], 20))
    assert_close(model.history_["objective"][-1], 2 * 18)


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
    assert_close(ours.decision_function(X_test), peer.fit(X, y).decision_function(unit(X_test.T).T), AGREEMENT)


@pytest.mark.parametrize(("learn", "name"), [(ksvd, "ksvd"), (mod, "mod")])
def test_three_iterations_give_the_atoms_of_dictlearn_on_coherent_data(learn, name):
    dictlearn = pytest.importorskip("dictlearn")
    Y, start = coherent(8, 80), coherent(8, 10, seed=1)
    *_, (D, _) = islice(learn(Y, start, lambda D, Y: omp(D, Y, 3)), 3)
    peer = dictlearn.DictionaryLearning(10, fit_algorithm=name, n_nonzero_coefs=3, max_iter=3, dict_init=start.T)
    cosines = np.sum(peer.fit(Y.T).components_.T * D, axis=0) / np.linalg.norm(D, axis=0)
    assert_close(np.abs(cosines), np.ones(10), AGREEMENT)


@pytest.mark.parametrize(("learn", "name"), [(ksvd, "ksvd"), (mod, "mod")])
def test_the_residual_classifier_is_its_method_on_each_class_and_then_the_literal_residuals(learn, name):
    Y, y, Z, atom_labels = 100 * coherent(8, 30), np.arange(30) % 3, coherent(8, 5, seed=1), np.arange(12) // 4
    model = ResidualClassifier(4, 2, 1, random_state=5, method=name).fit(Y.T, y)
    start = sample_atoms(Y, y, atom_labels, np.random.default_rng(5))
    states = [next(learn(Y[:, y == c], start[:, atom_labels == c], lambda D, Y: omp(D, Y, 2))) for c in range(3)]
    errors = [np.sum((Y[:, y == c] - D @ X) ** 2) for c, (D, X) in enumerate(states)]
    assert_close(model.history_["objective"], [sum(errors)], AGREEMENT)
    residuals = mrc_residuals(Z, np.hstack([D for D, _ in states]), atom_labels, 2)
    assert_close(-model.decision_function(Z.T).T, residuals, AGREEMENT)


def test_a_class_with_no_atom_in_the_code_leaves_the_whole_sample():
    assert_close(SRCClassifier(1).fit(np.eye(3), [0, 1, 2]).decision_function([[3, 4, 0]]), [[-1, -9 / 25, -1]])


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


@pytest.mark.parametrize("admm_atoms", [0, 1000])
@pytest.mark.parametrize("l1", [0, 1e-4, 0.005, 0.3])
def test_l1_codes_have_the_least_cost_on_coherent_atoms_that_repeat_or_are_zero(monkeypatch, l1, admm_atoms):
    monkeypatch.setattr(lasso, "ADMM_ATOMS", admm_atoms)
    D, Z = coherent(20, 60), coherent(20, 3, seed=1)
    D = np.column_stack([D, D[:, :5], np.zeros(20)])
    exact = np.column_stack([weighted_lasso(D, z, np.full(66, l1)) for z in Z.T])
    codes = lasso.lasso_codes(D.T @ D, D.T @ Z, l1)
    ours, least = (np.sum((Z - D @ X) ** 2, axis=0) + l1 * np.abs(X).sum(axis=0) for X in (codes, exact))
    assert np.all(ours <= (1 + LEAST_COST) * least + ROUNDING)


def test_iterations_that_meet_their_caps_say_how_far_they_were(monkeypatch, problem):
    monkeypatch.setattr(fddl, "MAX_ROUNDS", 1)
    with pytest.warns(UserWarning, match=r"did not converge in 1 rounds.*moves by 0\.\d"):
        fddl_code(*problem, 0.3, 0.7)
    monkeypatch.setattr(lasso, "MAX_PASSES", 0)
    monkeypatch.setattr(lasso, "ADMM_ATOMS", 0)
    with pytest.warns(UserWarning, match=r"1 of 2 l1 codes .* up to 0\.5, where 0\.0005"):
        lasso.lasso_codes(np.eye(2), np.diag([1, 0.25]), 1)


@pytest.mark.parametrize("codes", ["separate", "collaborative"])
def test_fddl_scores_are_the_published_ones_of_exact_codes(codes):
    X, z, l1, w = coherent(15, 24).T, coherent(15, 1, seed=1)[:, 0], 0.005, 0.05
    model = FDDLClassifier(6, l1, 0.005, w, codes, 1).fit(X, np.arange(24) % 3)
    joint, costs = weighted_lasso(model.D_, z, np.full(18, l1)), []
    for c, own in enumerate(np.split(np.arange(18), 3)):
        D, m = model.D_[:, own], model.mean_codes_[:, c]
        if codes == "separate":
            A, target = np.vstack([D, np.sqrt(w) * np.eye(6)]), np.append(z, np.sqrt(w) * m[own])
            x = weighted_lasso(A, target, np.full(6, l1))
            costs.append(np.sum((target - A @ x) ** 2) + l1 * np.abs(x).sum())
        else:
            costs.append(np.sum((z - D @ joint[own]) ** 2) + w * np.sum((joint - m) ** 2))
    # The collaborative score is not the cost that its code minimises, so its error is of the first order.
    assert_close(-model.decision_function([z])[0], costs, LEAST_COST if codes == "separate" else CODE)


def test_src_has_the_residuals_of_exact_l1_codes():
    D, z, y = coherent(15, 24), coherent(15, 1, seed=1)[:, 0], np.arange(24) % 3
    x = weighted_lasso(D, z, np.full(24, 0.005))
    residuals = [np.sum((z - D @ (x * (y == c))) ** 2) for c in range(3)]
    assert_close(-SRCClassifier(l1_penalty=0.005).fit(D.T, y).decision_function([z])[0], residuals, CODE)


def test_collaborative_fddl_with_a_small_penalty_reads_digits():
    images, labels = load_digits()
    X = images.reshape(len(images), -1)
    model = FDDLClassifier(30, 0.005, 0.005, 0.005, "collaborative", 3, 0).fit(X[::10], labels[::10])
    assert model.score(X[1::25], labels[1::25]) > 0.8  # codes that stop early score about half of this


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


@pytest.mark.parametrize(("l1", "l2"), [(0.005, 0.005), (0.005, 0.1), (0.3, 0.7)])
def test_fddl_codes_have_the_least_published_objective_on_coherent_data(l1, l2):
    labels, atom_labels = np.array([0, 2, 1, 0, 0, 1]), np.array([1, 0, 2, 0])
    fixed, basis = (coherent(6, 6), labels, coherent(6, 4, seed=1), atom_labels), np.eye(24).reshape(24, 4, 6)

    def smooth(X):
        return published_fddl(*fixed, X, 0, l2)

    # It is a quadratic, xᵀHx − 2bᵀx + constant, whose values give H and b. So all the codes are one lasso.
    at_zero, at_one = smooth(0 * basis[0]), np.array([smooth(E) for E in basis])
    H = (np.array([[smooth(E + F) for E in basis] for F in basis]) - at_one - at_one[:, None] + at_zero) / 2
    b, L = (H.diagonal() + at_zero - at_one) / 2, np.linalg.cholesky(H)
    exact = weighted_lasso(L.T, np.linalg.solve(L, b), np.full(24, l1)).reshape(4, 6)
    ours = fddl_code(*fixed, np.zeros((4, 6)), l1, l2)
    assert_close(published_fddl(*fixed, ours, l1, l2), published_fddl(*fixed, exact, l1, l2), TRAINED**2)
    x, pull = ours.ravel(), 2 * (b - H @ ours.ravel()) / l1  # at the optimum, a subgradient of |x|
    # The lassos and the Fisher term's target may each miss by the tolerance.
    assert np.where(x, np.abs(pull - np.sign(x)), np.abs(pull) - 1).max() <= 2 * TRAINED


def test_no_unit_vector_beats_the_last_atom_that_fddl_updated(problem):
    Z, labels, _, atom_labels, X = problem
    D = fddl_dictionary(*problem)
    best = published_fddl(Z, labels, D, atom_labels, X, 0, 0)
    assert_close(np.linalg.norm(D, axis=0), np.ones(5))
    for step in np.vstack([np.eye(6), -np.eye(6)]):
        atom = D[:, -1] + 1e-3 * step
        other = np.column_stack([D[:, :-1], atom / np.linalg.norm(atom)])
        assert published_fddl(Z, labels, other, atom_labels, X, 0, 0) > best


def test_many_atoms_and_sparse_codes_give_the_update_and_the_objective_of_the_plain_formulas():
    rng = np.random.default_rng(0)
    Z, labels, D, atom_labels = coherent(5, 150), np.arange(150) % 3, coherent(5, 37, seed=1), np.arange(37) % 3
    X = rng.normal(size=(37, 150)) * (rng.random((37, 150)) < 0.02)
    problem, expected = (Z, labels, D, atom_labels, X), D.copy()
    for k in np.flatnonzero(X.any(axis=1)):
        own, expected[:, k] = atom_labels == atom_labels[k], 0
        left = (Z - expected @ X) + (Z * (labels == atom_labels[k]) - expected[:, own] @ X[own])
        expected[:, k] = unit(left @ X[k])
    assert_close(fddl_dictionary(*problem), expected)
    assert_close(fddl_objective(*problem, 0.3, 0.7), published_fddl(*problem, 0.3, 0.7))


def test_an_atom_that_fddl_does_not_use_stays(problem):
    Z, labels, D, atom_labels, X = problem
    X[2] = 0
    assert np.array_equal(fddl_dictionary(Z, labels, D, atom_labels, X)[:, 2], D[:, 2])


def test_fddl_lowers_its_objective_at_each_turn_of_best_codes_and_best_atoms():
    (X, y), seen = planes(60, 1), []
    model = FDDLClassifier(4, 0.05, 0.5, max_iter=4).fit(X, y, lambda model: seen.append(model.D_))
    Z, codes = unit(X.T), np.zeros((12, 60))
    start = sample_atoms(Z, y, model.atom_labels_, np.random.default_rng(0))
    for before, after, objective in zip([start, *seen[:-1]], seen, model.history_["objective"], strict=True):
        codes = fddl_code(Z, y, before, model.atom_labels_, codes, 0.05, 0.5)
        assert_close(objective, published_fddl(Z, y, after, model.atom_labels_, codes, 0.05, 0.5), FLOAT32)
    means = np.column_stack([codes[:, y == c].mean(axis=1) for c in range(3)])
    assert_close(model.mean_codes_, means, FLOAT32)
    assert np.diff(model.history_["objective"]).max() < 0


def test_ksvd_replaces_unused_atoms_by_the_samples_that_are_represented_worst():
    Y = np.diag([1.0, 2, 4, 3])
    D, _ = next(ksvd(Y, Y[:, [0, 0, 0]], lambda D, Y: omp(D, Y, 1)))
    assert_close(np.abs(D), np.eye(4)[:, [0, 2, 3]])
