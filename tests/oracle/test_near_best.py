"""No allowance lets an answer pass whose objective is far from the least. Objectives are summed here, term by term."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg

from oracle import ports
from sparseref import oracle, steps
from sparseref.oracle.certificates.objective import set_aside
from sparseref.oracle.contract import STEPS
from sparseref.oracle.suite.hard import Hard

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle"),  # of the ports, never of the judge
    pytest.mark.usefixtures("undiagnosed"),
]
FAR = 0.05  # of the least. The oracle allows 0.02, and the rest is room for the rounding of the sums below.


@pytest.mark.parametrize("offset", [1e3, 1e4, 1e6, 1e8])
@pytest.mark.parametrize("unused", [10, 30, 1000])
def test_a_code_at_eleven_times_the_least_is_not_right_wherever_an_unused_atom_lies(offset, unused):
    inputs = {"X": [[offset], [0]], "B": [[offset] * 3, [-1, 1, unused]], "lambda_c": 0.1}
    verdict = oracle.check("lcc_code", inputs, [[1], [0], [0]], "float32")
    assert not verdict.ok
    assert "costs 1.1, and the best" in verdict.reason


def test_the_best_code_of_that_case_is_right():
    inputs = {"X": [[1000], [0]], "B": [[1000] * 3, [-1, 1, 30]], "lambda_c": 0.1}
    assert oracle.check("lcc_code", inputs, [[0.5], [0.5], [0]], "float32").ok
    assert oracle.check("lcc_code", inputs, [[1], [0], [0]]).status == "wrong"


@pytest.mark.parametrize("step", ["omp", "lcc_code"])
def test_a_sample_may_be_left_to_an_atom_that_is_its_copy_in_float32(step):
    X = np.random.default_rng(0).standard_normal((6, 4))
    B = X.astype(np.float32)
    inputs = {"D": B, "Z": X, "T0": 2} if step == "omp" else {"X": X, "B": B, "lambda_c": 0.1}
    assert oracle.check(step, inputs, np.eye(4), "float32").ok


def near_a_point(rng, spread, rows, columns):
    """Columns that differ little, so that the least objective is far below the size of the data."""
    return 1 + spread * rng.standard_normal((rows, columns))


def drawn(step, rng, spread):
    labels = np.arange(12) % 2
    atom_labels = np.arange(6) % 2
    points = near_a_point(rng, spread, 7, 12)
    atoms = near_a_point(rng, spread, 7, 6)
    S = rng.dirichlet(np.ones(6), 12).T
    values = {"labels": labels, "atom_labels": atom_labels, "T0": 2, "d": 2, "lam": spread**2, "S": S}
    values |= {"lambda_c": 0.1, "lambda_w": 1.0, "lambda_r": 0.01, "nu": spread**2}
    values |= {"Y": near_a_point(rng, spread, 1, 12), "w": near_a_point(rng, spread, 6, 1)}
    if "lcc" in step:
        values |= {"X": points, "B": atoms}
    elif step in ("mrc_code", "mrc_dictionary", "l1_code"):
        own = S * (atom_labels[:, None] == labels)
        values |= {"Z": points, "D": atoms, "X": own / own.sum(axis=0)}
    else:
        values |= {"Z": points, "D": atoms}
    inputs = {name: values[name] for name in STEPS[step][0]}
    if step in ("omp", "mrc_code", "l1_code", "lcc_code", "lcc_supervised_code"):  # each sample has its own objective
        inputs |= {name: inputs[name][..., :1] for name in ("X", "Y", "Z", "labels") if name in inputs}
    return inputs


def squares(M):
    return np.sum(M**2)


def locality(X, B, S):
    return np.sum(ports.squared_distances(X, B) * np.abs(S))


def mrc_error(Z, labels, D, atom_labels, X):
    """(20), with α = 2."""
    wrong = [D[:, atom_labels == c] @ X[atom_labels == c][:, labels != c] for c in (0, 1)]
    return squares(Z - D @ X) + 2 * sum(map(squares, wrong))


OBJECTIVES = {
    "omp": lambda X, D, Z, T0: squares(Z - D @ X),
    "mrc_code": lambda X, T0, **inputs: mrc_error(X=X, **inputs),
    "l1_code": lambda X, T0, lam, **inputs: mrc_error(X=X, **inputs) + lam * np.abs(X).sum(),
    "mrc_dictionary": lambda new, D, **inputs: mrc_error(D=new, **inputs),
    "lcc_code": lambda S, X, B, lambda_c: squares(X - B @ S) + lambda_c * locality(X, B, S),
    "lcc_supervised_code": lambda S, X, Y, B, w, lambda_w, lambda_c: (
        squares(X - B @ S) + lambda_w * squares(Y - w.T @ S) + lambda_c * locality(X, B, S)
    ),
    "lcc_basis": lambda new, w, X, Y, S, B, lambda_c, nu: (
        squares(X - new @ S) + lambda_c * locality(X, new, S) + squares(Y - w.T @ S) + nu * squares(w)
    ),
    "ridge": lambda w, b, S, Y, lambda_r: squares(Y - w.T @ S - b[:, None]) + lambda_r * squares(w),
}


def parts(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize(("precision", "spreads"), [("float32", (1e-2, 1e-3, 1e-4)), ("float64", (1e-4, 1e-6, 1e-8))])
@pytest.mark.parametrize("step", OBJECTIVES)
def test_no_answer_far_from_the_least_is_right_where_the_least_is_tiny(step, precision, spreads):
    """The answers are right for slightly other data, as those of a port that rounds too much would be."""
    rng = np.random.default_rng(0)
    port = getattr(ports, step)
    seen = Counter()
    for spread in np.repeat(spreads, 3):
        inputs = drawn(step, rng, spread)
        least = OBJECTIVES[step](*parts(port(**inputs)), **inputs)
        for error in (0, 0.1 * spread, spread, 3 * spread):
            data = {name: inputs[name] for name in ("Z", "Y", "X" if "lcc" in step else "Z") if name in inputs}
            shaken = {name: value + error * rng.standard_normal(value.shape) for name, value in data.items()}
            answer = port(**inputs | shaken)
            is_far = OBJECTIVES[step](*parts(answer), **inputs) > (1 + FAR) * least
            verdict = oracle.check(step, inputs, answer, precision)
            assert not (is_far and verdict.ok), (spread, error, verdict)
            seen["far" if is_far else verdict.status] += 1
    assert seen["far"] and seen["right"]


@pytest.mark.parametrize("offset", [1e4, 1e6, 1e8])
def test_a_ridge_that_learns_nothing_is_not_right_however_large_the_mean_of_its_target(offset):
    S = np.linspace(-1, 1, 9)[None]
    inputs = {"S": S, "Y": offset + S, "lambda_r": 0.01}
    assert not oracle.check("ridge", inputs, ([[0]], [offset]), "float32").ok


def test_residuals_that_swap_two_classes_are_not_right_though_both_are_tiny():
    inputs = {"Z": [[1000], [0]], "D": [[1000, 1000], [0.1, 0.3]], "atom_labels": [0, 1], "T0": 1}
    assert oracle.check("mrc_residuals", inputs, [[0.01], [0.09]], "float32").ok
    assert not oracle.check("mrc_residuals", inputs, [[0.09], [0.01]], "float32").ok


@pytest.mark.parametrize("step", ["mrc_transform", "printed_transform"])
@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-7])
def test_a_poor_A_is_not_right_where_the_codes_are_so_small_that_every_A_scores_nearly_zero(step, size):
    rng = np.random.default_rng(0)
    Y = rng.standard_normal((12, 12))
    K = Y.T @ Y + np.eye(12)
    init = getattr(ports, step.replace("transform", "init"))
    inputs = {"K": K, "labels": np.arange(12) % 2, "A": init(K, 2), "D": rng.standard_normal((2, 4)),
              "atom_labels": np.arange(4) % 2, "X": size * rng.standard_normal((4, 12))}
    assert oracle.check(step, inputs, getattr(ports, step)(**inputs)).status != "wrong"
    poor = getattr(ports, step)(**inputs, choose=lambda V, d: V[:, [0, 5]])
    assert not oracle.check(step, inputs, poor, "float32").ok


def test_a_hard_case_that_an_allowed_threshold_leaves_undecided_does_not_count_against_a_port():
    port = SimpleNamespace(omp=ports.rounded(ports.omp))  # it stops at the square root of eps
    verdicts = [Hard("omp", name).case().run(port, "float32") for name in ("repeats", "nearly_exact")]
    report = oracle.Report(tuple(verdicts), "float32")
    assert [verdict.status for verdict in verdicts] == ["right", "unjudged"]
    names = [verdict.case for verdict in verdicts]
    assert set_aside(report, names).ok and names[1] in str(set_aside(report, names))
    assert not set_aside(report, []).ok
    assert not set_aside(oracle.Report((verdicts[1],), "float32"), names).ok


def test_a_start_is_not_wrong_for_a_miss_that_is_the_kernel_s_own():
    def mrc_init(K, d):
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(K)
        features = np.triu(factor[:rank])[:, np.argsort(pivots)]  # K is their Gram matrix
        _, sigma, Vt = scipy.linalg.svd(features, full_matrices=False)
        return Vt[:d].T / sigma[:d]

    (case,) = [case for case in oracle.vectors() if case.name == "mrc_init_float32_gram"]
    assert case.run(SimpleNamespace(mrc_init=mrc_init)).status != "wrong"


def test_a_step_is_not_excused_by_its_name():
    def fixed_transform(K, labels, A, D, atom_labels, X):
        return 0 * A, 0 * D

    report = oracle.run(SimpleNamespace(ridge=steps.ridge, mrc_transform=fixed_transform), quick=True)
    assert {verdict.step for verdict in report.failures} == {"mrc_transform"}


@pytest.mark.parametrize(("angle", "status"), [(1e-6, "unjudged"), (1e-4, "wrong")])
def test_dropping_a_direction_of_the_codes_is_never_right_and_is_wrong_above_a_sensible_cutoff(angle, status):
    X = np.array([[1, angle], [1, -angle], [0, 0]])  # the eigenvalues of XXᵀ are in the ratio angle²
    inputs = {"Z": [[2, 1]], "labels": [0, 0], "D": np.ones((1, 3)), "atom_labels": [0, 0, 1], "X": X}
    assert oracle.check("mrc_dictionary", inputs, [[1, 1, 0]]).status == status
    assert oracle.check("mrc_dictionary", inputs, [[1 + 0.5 / angle, 1 - 0.5 / angle, 0]]).ok


def test_in_float32_the_usual_cutoff_of_a_pseudo_inverse_is_not_wrong():
    turn = scipy.linalg.hadamard(64) / 8
    X = turn * np.r_[np.ones(63), 2.5e-3]  # the last eigenvalue of XXᵀ is below 64 eps
    inputs = {"Z": np.eye(64)[-1:], "labels": [0] * 64, "D": np.zeros((1, 65)), "atom_labels": [0] * 64 + [1]}
    verdict = oracle.check("mrc_dictionary", inputs | {"X": np.vstack([X, 0 * X[0]])}, np.zeros((1, 65)), "float32")
    assert verdict.status == "unjudged"


@pytest.mark.parametrize("step", ["mrc_init", "printed_init"])
@pytest.mark.parametrize(("miss", "status"), [(3e-4, "unjudged"), (5e-3, "wrong")])
def test_the_orthogonality_that_lapack_loses_in_float32_is_not_wrong(step, miss, status):
    A = np.eye(100, 2)
    A[0, 1] = miss
    assert oracle.check(step, {"K": np.diag([1, 1] + [0.5] * 98), "d": 2}, A, "float32").status == status
