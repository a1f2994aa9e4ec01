"""The claims of derivations/13-certificates.md."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from oracle import ports
from oracle.problems import problem
from oracle.wrong import WRONG
from sparseref import oracle, steps
from sparseref.oracle.certificates import eigen
from sparseref.oracle.contract import STEPS

# The power of the data's unit that each argument carries. Codes carry none.
POWERS = {"Z": 1, "D": 1, "B": 1, "Y": 1, "w": 1, "K": 2, "A": -1}

pytestmark = pytest.mark.usefixtures("undiagnosed")


def miss(verdict, words):
    return next(condition.miss for condition in verdict.conditions if words in condition.name)


@pytest.mark.parametrize("step", STEPS)
def test_a_verdict_does_not_depend_on_units(step):
    powers = POWERS | {"X": "lcc" in step, "b": 1, "R": 2, "lam": 2}
    if "printed" in step:  # A has unit columns
        powers |= {"A": 0, "D": 2}
    inputs = problem(step, 0, "plain", 1.0)
    result = ports.rounded(getattr(ports, step))(**inputs)
    outputs = dict(zip(STEPS[step][1], result if isinstance(result, tuple) else [result], strict=True))

    def judged(unit, precision):
        scaled = [{name: np.asarray(value, float) * unit ** powers.get(name, 0) for name, value in values.items()}
                  for values in (inputs, outputs)]
        return oracle.check(step, *scaled, precision)

    for precision, unit in itertools.product(("float64", "float32"), (2.0**-200, 2.0**200)):  # exact in binary
        expected, verdict = judged(1.0, precision), judged(unit, precision)
        assert (
            verdict.status == expected.status == ("right" if precision == "float32" or step == "l1_code" else "wrong")
        )
        assert verdict.worst.ratio == pytest.approx(expected.worst.ratio)


def greedy_supports(D, z, T0, picks=()):
    """The final sets of OMP under every way of breaking ties, in rational arithmetic. D and z lose each pick's part."""
    scores = [(atom @ z) ** 2 / size for atom, size in D]
    if len(picks) == T0 or max(scores) == 0:
        return {picks}
    found = set()
    for k in [k for k, score in enumerate(scores) if score == max(scores)]:
        q = D[k][0]
        rest = [(atom - q * (q @ atom) / (q @ q), size) for atom, size in D]
        found |= greedy_supports(rest, z - q * (q @ z) / (q @ q), T0, (*picks, k))
    return found


def test_exactly_the_codes_of_some_greedy_order_pass():
    rng, ties = np.random.default_rng(0), 0
    rational = np.vectorize(lambda number: Fraction(int(number)))
    for _ in range(15):
        D, z = rng.integers(-1, 2, (4, 6)), rng.integers(1, 3, 4)
        D[0, ~D.any(axis=0)] = 1

        def fit(picks, D=D, z=z):
            x = np.zeros(6)
            x[list(picks)] = np.linalg.lstsq(D[:, list(picks)], z, rcond=None)[0]
            return x

        greedy = [fit(picks) for picks in greedy_supports([(a, a @ a) for a in rational(D.T)], rational(z), 3)]
        left = [np.sum((z - D @ x) ** 2) for x in greedy]
        ties += np.ptp(left) > 1e-9
        inputs = {"D": D, "Z": z[:, None], "T0": 3}
        for x in map(fit, itertools.chain(*(itertools.combinations(range(6), size) for size in (2, 3)))):
            expected = "right" if any(np.allclose(x, code) for code in greedy) else "wrong"
            assert oracle.check("omp", inputs, x[:, None]).status == expected
            R = np.sum((z - D @ x) ** 2)
            expected = "right" if np.isclose(left, R).any() else "wrong"
            assert oracle.check("mrc_residuals", inputs | {"atom_labels": [0] * 6}, [[R]]).status == expected
    assert ties  # some orders ended in different residuals


def test_an_exhausted_search_is_not_judged():
    inputs = {"Z": np.ones((14, 1)), "D": np.eye(14), "atom_labels": [0] * 14, "T0": 7}  # 3,432 tied supports
    assert oracle.check("mrc_residuals", inputs, [[7]]).ok
    verdict = oracle.check("mrc_residuals", inputs, [[6]])
    assert verdict.status == "unjudged" and "exhausted" in verdict.reason


def test_nearly_parallel_atoms_are_judged_in_float64_and_not_in_float32():
    inputs = {"D": [[1, 1], [0, 1e-3]], "Z": [[0], [1]], "T0": 2}
    assert oracle.check("omp", inputs, [[-1e3], [1e3]]).ok
    verdict = oracle.check("omp", inputs, [[-1e3], [1e3]], "float32")
    assert verdict.status == "unjudged" and "ill-conditioned" in verdict.reason


def test_the_squared_miss_of_a_fit_is_its_excess_loss():
    rng = np.random.default_rng(0)
    S, Y, B = rng.standard_normal((4, 9)), rng.standard_normal((1, 9)), np.zeros((1, 4))
    S[3] = S[0]  # so that the minimiser is not unique
    inputs = {"X": 0 * Y, "Y": Y, "S": S, "B": B, "lambda_c": 0, "nu": 0}
    best, w = np.linalg.lstsq(S.T, Y.T, rcond=None)[0], rng.standard_normal((4, 1))
    excess = np.sum((Y - w.T @ S) ** 2) - np.sum((Y - best.T @ S) ** 2)
    assert miss(oracle.check("lcc_basis", inputs, (B, w)), "w minimises") ** 2 == pytest.approx(excess / np.sum(Y**2))
    assert oracle.check("lcc_basis", inputs, (B, best + np.array([[5], [0], [0], [-5]]))).ok


@pytest.mark.parametrize("angle", [1e-2, 1e-4])
def test_a_turn_of_A_shows_linearly_in_the_residual_and_squared_in_the_objective(angle):
    K = np.diag([1, 0.25, 0.1])
    verdict = oracle.check("mrc_init", {"K": K, "d": 1}, [[np.cos(angle)], [np.sin(angle) / 0.5], [0]])
    assert miss(verdict, "constraint") < 1e-15
    assert miss(verdict, "objective") == pytest.approx(0.75 * np.sin(angle) ** 2)
    assert miss(verdict, "residual") == pytest.approx(0.75 * np.sin(angle) * 0.5, rel=1e-3)  # KF weighs it by 0.5


def test_orthogonality_that_lapack_may_lose_in_float32_is_neither_wrong_nor_right():
    inputs = {"K": np.diag(np.linspace(2, 1, 521)), "d": 1}
    for error, status in (4e-4, "unjudged"), (4e-3, "wrong"):
        assert oracle.check("mrc_init", inputs, np.eye(521, 1) * np.sqrt((1 + error) / 2), "float32").status == status


def test_a_printed_start_that_has_lost_some_orthogonality_is_still_judged_by_its_span():
    inputs = {"K": np.diag([3, 3, 1]), "d": 2}
    for A, status in [([[1, 2e-4], [0, 1], [0, 0]], "unjudged"), ([[1, 2e-4], [0, 0], [0, 1]], "wrong"),
                      ([[1, 4e-3], [0, 1], [0, 0]], "wrong")]:
        assert oracle.check("printed_init", inputs, A, "float32").status == status


def test_an_atom_is_not_wrong_for_the_rounding_of_other_classes_terms_that_cancel():
    inputs = {"Z": [[0, 1]], "labels": [0, 1], "D": [[0, 0.1, 0.2, -0.3]], "atom_labels": [0, 1, 1, 1],
              "X": [[1, 0], [1, 1], [1, 0], [1, 0]]}
    D = ports.mrc_dictionary(**{name: np.array(value) for name, value in inputs.items()})
    for atom, is_wrong in (-(0.1 + 0.2 - 0.3), False), (-(0.1 + (0.2 - 0.3)), False), (1e-9, True):
        D[0, 0] = atom
        assert (oracle.check("mrc_dictionary", inputs, D).status == "wrong") == is_wrong


def test_a_target_that_is_zero_may_have_any_weights_that_cancel():
    inputs = {"S": np.outer([1, 3], [0.1, 0.7, -0.3]), "Y": np.zeros((1, 3)), "lambda_r": 0}
    assert oracle.check("ridge", inputs, ([[0.3], [-0.1]], [0])).ok
    verdict = oracle.check("ridge", inputs, ([[0.3], [0.1]], [0]))
    assert verdict.status == "wrong" and "nan" not in verdict.reason


def test_any_eigenvectors_of_a_tied_eigenvalue_pass():
    assert oracle.check("mrc_init", {"K": np.diag([4, 1, 1]), "d": 2}, [[0, 0.5], [0.6, 0], [-0.8, 0]]).ok


def test_an_A_that_has_lost_a_direction_does_not_pass_on_its_small_entries():
    A = np.eye(60, 50) @ (np.eye(50) - 1 / 50)  # each entry of A'A - I is 0.02
    verdict = oracle.check("mrc_init", {"K": np.eye(60), "d": 50}, A, tol=0.03)
    assert verdict.status == "unjudged" and "for its span to be judged" in verdict.reason


@pytest.mark.parametrize(("K", "words"), [
    (np.diag([1, 0, 0]), "numerical rank"), (np.diag([1, 1, -1]), "semidefinite"), (np.tri(3), "symmetric"),
])
def test_a_kernel_without_an_answer_is_not_judged(K, words):
    verdict = oracle.check("mrc_init", {"K": K, "d": 2}, np.eye(3, 2))
    assert verdict.status == "unjudged" and words in verdict.reason


@pytest.mark.parametrize("step", ["mrc_init", "mrc_transform"])
def test_a_subspace_gives_the_verdicts_of_the_whole_kernel(step):
    rng = np.random.default_rng(0)
    Y, labels = rng.standard_normal((10, 200)), np.arange(200) % 3
    K = np.exp(-ports.squared_distances(Y, Y) / 20)
    A = steps.mrc_init(K, 4)
    state = {"K": K, "d": 4, "labels": labels, "A": A, "D": A.T @ K[:, :9], "atom_labels": labels[:9]}
    state["X"] = steps.mrc_code(A.T @ K, labels, state["D"], labels[:9], 2)
    inputs = {name: state[name] for name in STEPS[step][0]}
    candidates = [getattr(steps, step), *(wrong.function for wrong in WRONG if wrong.step == step)]
    results = [function(**inputs) for function in candidates]
    whole = [oracle.check(step, inputs, result).status for result in results]
    assert whole[0] == "right" and whole.count("wrong") > len(whole) / 2

    def padded(values, shapes):
        """With samples that are zero, until there are too many to decompose K."""
        return {name: np.pad(value, [(0, eigen.DENSE * (letter == "N")) for letter in shape]) if shape else value
                for value, (name, shape) in zip(values, shapes.items(), strict=True)}

    arguments, returned = STEPS[step]
    large = padded(inputs.values(), arguments)
    results = [result if isinstance(result, tuple) else [result] for result in results]
    verdicts = [oracle.check(step, large, padded(result, returned), max_samples=10) for result in results]
    assert [verdict.status for verdict in verdicts] == whole
    assert ("Krylov" in verdicts[0].reason) == (step == "mrc_init")


def test_an_A_step_that_need_not_move_decides_nothing():
    inputs = problem("mrc_transform", 0)
    inputs["X"] = 0 * inputs["X"]  # then R1 = R2
    verdict = oracle.check("mrc_transform", inputs, steps.mrc_transform(**inputs))
    assert verdict.status == "unjudged" and "decides nothing" in verdict.reason


def test_the_gap_bounds_the_excess_objective_and_the_error_of_the_fit():
    rng = np.random.default_rng(0)
    for size in 10.0 ** -np.arange(6):
        x, B = rng.standard_normal((4, 1)), rng.standard_normal((4, 7))
        best = ports.lcc_code(x, B, 0.1)
        s = best + size * rng.standard_normal((7, 1)) * (best != 0)
        values = [np.sum((x - B @ code) ** 2) + 0.1 * np.sum(ports.squared_distances(x, B) * np.abs(code))
                  for code in (s, best)]
        gap = miss(oracle.check("lcc_code", {"X": x, "B": B, "lambda_c": 0.1}, s), "gap") * np.sum(x**2)
        rounding = 1e-13
        assert np.sum((B @ (s - best)) ** 2) - rounding <= values[0] - values[1] <= gap + rounding
        assert gap <= values[0] - values[1] + rounding  # and the rival's residual makes it tight


def test_both_sides_of_the_jump_pass_and_so_does_a_code_between_them():
    inputs = {"X": [[2.0]], "B": [[1.0, 4.0]], "lambda_c": 0.1}
    for share, status in ((0, "right"), (0.3, "right"), (1, "right"), (1.01, "wrong")):
        assert oracle.check("lcc_code", inputs, [[1.95 * share], [0.4875 * (1 - share)]]).status == status
