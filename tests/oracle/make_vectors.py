"""Adds new test vectors to the released ones, which never change. Run `python -m oracle.make_vectors` in tests/.

A vector is admitted if the literal step's answer passes, every right implementation passes, and the mistake
that it names is caught. Afterwards, add the printed lines to fixtures/released.txt.
"""

import hashlib
import json
import warnings
from dataclasses import replace
from functools import cache

import numpy as np

from oracle import ports
from oracle.problems import large, problem, verdict_on
from oracle.right import RIGHT
from oracle.wrong import WRONG
from sparseref import oracle, steps
from sparseref.experiments.digits import load_digits
from sparseref.oracle import files, suite
from sparseref.oracle.calls import outputs_of
from sparseref.oracle.contract import STEPS, dimensions, read_inputs

DECISIVE = 100  # times the float32 tolerance


def cols(*columns):
    return np.array(columns, float).reshape(len(columns), -1).T


def rbf(Y, gamma):
    return np.exp(-gamma * ports.squared_distances(Y, Y))


def worked():
    """Small cases whose answers can be found on paper: (step, name, mistake, arguments)."""
    e1, e2 = (1, 0), (0, 1)
    yield "omp", "long_atom", "raw correlations", (cols((10, 0), e2), cols((1, 2)), 1)
    yield "omp", "classical", "order-recursive pursuit", (cols((2, 0, 0), (2, 1, 0), (1, 0, 1)), cols((2, 2, 1)), 2)
    yield "omp", "twin_atoms", "no stopping threshold", (cols(e1, e1, e2), cols(e1), 2)
    yield "omp", "cap_above_rank", "no stopping threshold", (cols((2, 1), (1, 3), (-1, 1), (4, -1)), cols((3, 2)), 4)
    yield "omp", "tiny_and_zero", "an absolute stopping threshold", (np.eye(2), cols((1e-9, 2e-9), (0, 0)), 2)
    yield "omp", "cap_and_zero_atom", "codes for unit atoms", (
        cols((0, 0, 0), (2, 0, 0), (1, 1, 0)), cols((1, 2, 3)), 5)
    yield "omp", "pick_ends_at_zero", "matching pursuit without the refit", (
        cols((1, 0, 0), (0, 1, 0), (1, 1, 0.3)), cols((1, 0.9, 0)), 3)
    tie = cols((0, 0, 2), (1, 2, 0), (1, 0, 2))
    yield "omp", "tie", "one atom too few", (tie, cols((1, 0, 0)), 2)
    yield "omp", "near_tie", "signed correlations", (np.eye(2), cols((1, -1 - 1e-6), (-1 - 1e-6, 1)), 1)
    yield "omp", "fading_terms", "stopping at a fifth of the sample", (np.eye(4), cols((1e-2, 1, 1e-5, -1e-4)), 4)
    for name, size in (("short_atom", 1e-7), ("shorter_atom", 1e-14)):
        yield "omp", name, "an absolute floor on the atoms' lengths", (cols((size, 0), e2), cols((2, 1)), 1)
    long = {"D": np.hstack([np.eye(35), np.ones((35, 1)) * (-1) ** np.arange(35)[:, None]]), "T0": 34,
            "Z": cols(64 + np.arange(35)), "labels": [0], "atom_labels": np.arange(36) // 35}
    wide = {"D": cols(*[(1, k / 1024, 0) for k in range(1030)], (0, 1, 4)), "T0": 1, "Z": cols((1, 0, 3)),
            "labels": [1], "atom_labels": np.arange(1031) > 0}
    for step in ("omp", "mrc_code", "mrc_residuals"):
        yield step, "many_atoms", "only the first 256 atoms are searched", large(step, 0).values()
        yield step, "last_atom", "only the first 256 atoms are searched", [wide[key] for key in STEPS[step][0]]
        yield step, "long_codes", "room for only 16 picks", [long[key] for key in STEPS[step][0]]
    yield "mrc_code", "tiniest_units", "an absolute stopping threshold", problem("mrc_code", 3, "plain", 1e-14).values()
    for name, size in (("faint_atom", 1e-3), ("fainter_atom", 1e-4)):
        yield "mrc_dictionary", name, "a rank cutoff of 1e-4", (
            cols((1, 2), (3, -1), (0, 1)), [0, 0, 1], cols(e1, e2, (1, 1)), [0, 0, 1],
            cols((1, 0, 0), (1, size, 0), (0, 0, 1)))
    yield "mrc_residuals", "tie", "a transposed result", (
        cols((1, 0, 0)), np.hstack([tie, cols((1, 1, 1))]), [0, 0, 0, 1], 2)
    yield "mrc_residuals", "one_dimension", "one-based labels", (cols(2, -1, 0), cols(1, -3, 2, 5), [1, 0, 0, 1], 1)
    yield "lcc_code", "one_atom", "the unsquared distance", (cols(1, 10, 22), cols(1), 0.1)
    yield "lcc_code", "identity", "lambda_c halved", (cols((1, 1)), np.eye(2), 0.1)
    yield "lcc_code", "twin_atoms", "lambda_c doubled", (cols((0.9, 0.2)), cols(e1, e1, e2), 0.1)
    yield "lcc_code", "on_an_atom", "a zero code for a sample on an atom", (cols(e1), cols(e1, e2, (1, 1)), 0.1)
    yield "lcc_code", "far_atom", "a plain lasso", (cols((1, 0.5), (0, 0), (-0.5, 2)), cols(e1, e2, (30, 30)), 0.1)
    yield "lcc_code", "all_zero", "a plain lasso", (cols((30, 10), (-20, 20), (5, -40)), cols((10, 0), (0, 10)), 50)
    yield "lcc_code", "jump", "lambda_c halved", (cols(2 - 1e-3, 2, 2 + 1e-3), cols(1, 4), 0.1)
    yield "lcc_code", "long_atoms", "small codes cut at an absolute threshold", (cols((1, 2)), 1e8 * np.eye(2), 1e-9)
    # Only a huge lambda_c lets a distance of 1 matter beside a length of 1e8.
    yield "lcc_code", "far_from_origin", "distances by expanding the square", (cols((1e8, 0)), cols((1e8 + 1, 0)), 1e15)
    yield "lcc_code", "far_and_diagonal", "distances by expanding the square", (
        cols((1e8, 1e8)), cols((1e8 + 1, 1e8)), 1e15)
    yield "lcc_basis", "unused_atom", "no locality term", (
        cols((1, 0.5), (-0.5, 2), (1, 1)), cols(1, -1, 2), cols((0.9, 0.3, 0), (-0.4, 1.5, 0), (1, 0.5, 0)),
        cols(e1, e2, (30, 30)), 0.1, 0)
    yield "lcc_basis", "no_codes", "a plain inverse", (
        cols((1, 2), (3, 5)), cols(1, -1), np.zeros((3, 2)), cols(e1, e2, (2, 2)), 50, 0.5)
    yield "ridge", "no_codes", "no intercept", (np.zeros((2, 3)), cols(1, 2, 6), 0.5)
    yield "ridge", "one_sample", "no intercept", (cols((1, 2, 3)), cols((4, 5)), 0.5)


def mrc_state(K, labels, d, atoms, T0, blend=0.2):
    """The arguments of every MRC step, with atoms near the given samples."""
    A = steps.mrc_init(K=K, d=d)
    Z = A.T @ K
    D = Z[:, atoms] + blend * Z.std() * np.random.default_rng(0).standard_normal((d, len(atoms)))
    state = {"Z": Z, "labels": labels, "D": D / np.linalg.norm(D, axis=0), "atom_labels": labels[atoms], "T0": T0}
    return state | {"K": K, "d": d, "A": A, "X": steps.mrc_code(**state)}


def lcc_state(X, Y, B, **weights):
    state = {"X": X, "Y": Y, "B": B, "lambda_c": 0.1, "lambda_w": 2.0, "nu": 0.3, "lambda_r": 0.3} | weights
    S = steps.lcc_code(X=X, B=B, lambda_c=state["lambda_c"])
    return state | {"S": S, "w": steps.ridge(S=S, Y=Y, lambda_r=0.1)[0]}


def states():
    """Degenerate and real situations: (name, the steps to take from it, their arguments)."""
    rng = np.random.default_rng(0)
    lcc = list(STEPS)[6:10]
    images, digits = load_digits()
    chosen = rng.permutation(np.concatenate([np.flatnonzero(digits == digit)[:7] for digit in range(10)]))
    pixels = images[chosen].T / np.linalg.norm(images[chosen].T.astype(float), axis=0)
    labels = digits[chosen].astype(np.intp)
    real = mrc_state((pixels.T @ pixels) ** 4, labels, 24, np.arange(50), 15)
    yield "digits", ["mrc_init", "mrc_dictionary", "mrc_transform"], real
    yield "digits", ["omp", "mrc_code"], real | {"Z": real["Z"][:, 47:55], "labels": labels[47:55]}
    merged = real["atom_labels"] % 3
    yield "digits", ["mrc_residuals"], real | {"Z": real["Z"][:, 49:53], "atom_labels": merged, "T0": 8}
    small = pixels.reshape(7, 4, 7, 4, -1).mean(axis=(1, 3)).reshape(49, -1)
    small = 10 * (small - small.mean(axis=1, keepdims=True))
    yield "digits", lcc, lcc_state(small[:, :20], np.eye(10)[:, labels[:20]], small[:, 18:30])

    Y, labels = rng.standard_normal((9, 26)), rng.permutation(np.arange(26) % 3)
    eigen, coding = ["mrc_init", "mrc_transform"], ["mrc_code", "mrc_dictionary", "mrc_residuals"]
    outlier = Y + 30 * np.outer(np.eye(9)[0], np.eye(26)[0])
    yield "outlier", coding, mrc_state(outlier.T @ outlier, labels, 6, np.arange(11), 2, blend=0)
    yield "full_span", ["mrc_code", "mrc_residuals"], mrc_state(Y[:, :13].T @ Y[:, :13], labels[:13], 2,
                                                                np.arange(13), 4)
    line = mrc_state(Y.T @ Y, labels, 1, np.arange(7), 2)
    yield "one_component", eigen + coding[:2], line | {"X": rng.standard_normal((7, 26))}
    yield "near_identity", eigen, mrc_state(rbf(Y, 0.7), labels, 4, np.arange(7), 2)
    yield "near_constant", ["mrc_init"], mrc_state(rbf(Y, 1e-3), labels, 4, np.arange(7), 2)
    lopsided = Y * np.append(20, np.ones(8))[:, None]
    yield "one_loud_feature", ["mrc_init"], mrc_state(lopsided.T @ lopsided, labels, 4, np.arange(7), 2)
    yield "rank_below_2d", eigen, mrc_state(Y[:6].T @ Y[:6], labels, 5, np.arange(11), 2)
    yield "zero_eigenvalues", ["mrc_transform"], mrc_state(rbf(Y, 0.1), labels, 6, np.sort(np.argsort(labels)[::9]), 1)
    yield "twin_samples", eigen, mrc_state(rbf(Y[:, np.arange(26) % 17], 0.1), labels, 5, np.arange(7), 2)
    points = rng.standard_normal((3, 30)).astype(np.float32)
    yield "float32_gram", ["mrc_init"], {"K": (points.T @ points).astype(float), "d": 3}
    yield "d_equals_rank", ["mrc_init"], {"K": Y[:3, :12].T @ Y[:3, :12], "d": 3}
    V = np.linalg.qr(rng.standard_normal((7, 7)))[0]
    yield "tied_eigenvalues", ["mrc_init"], {"K": V * [5, 3, 3, 3, 1, 0.5, 0] @ V.T, "d": 3}
    few = np.repeat([1, 2, 0], [5, 1, 20])
    atoms = np.concatenate([np.arange(10) % 5, [5, 6, 7, 8]])
    yield "small_classes", [*coding, "mrc_transform"], mrc_state(Y.T @ Y, few, 6, atoms, 2)
    absent = mrc_state(Y.T @ Y, labels, 5, np.arange(11), 3) | {"labels": labels % 2}
    yield "absent_class", ["mrc_code", "mrc_dictionary", "mrc_transform"], absent
    twins = mrc_state(Y.T @ Y, labels, 5, np.arange(11), 3)
    first, second, third = np.flatnonzero(twins["atom_labels"] == np.bincount(twins["atom_labels"]).argmax())[:3]
    twins["X"][second], twins["X"][third] = twins["X"][first], 0
    yield "singular_codes", ["mrc_dictionary"], twins
    idle = twins | {"X": twins["X"] * (twins["atom_labels"] != 1)[:, None]}
    yield "unused_class", ["mrc_dictionary", "mrc_transform"], idle
    many = {"Z": rng.integers(-999, 999, (3, 131)) / 64, "labels": rng.integers(0, 2, 131), "T0": 1,
            "D": rng.standard_normal((3, 7)), "atom_labels": np.arange(7) % 2}
    yield "many_samples", ["omp", "mrc_code", "mrc_residuals"], many
    yield "fading_spectrum", eigen, mrc_state(rbf(Y[:2], 0.3), labels, 5, np.arange(11), 2)
    yield "slowly_fading_spectrum", eigen[1:], mrc_state(rbf(Y[:3], 0.1), labels, 4, np.arange(7), 2)

    X, Y, B = rng.standard_normal((5, 13)), rng.standard_normal((2, 13)) + 2, rng.standard_normal((5, 3))
    yield "many_samples", lcc[:2], lcc_state(many["Z"] / 8, many["labels"][None] + 1.0, 2 * many["D"][:, :4])
    yield "no_penalties", lcc, lcc_state(X, Y, B, lambda_c=0.0, nu=0.0, lambda_r=0.0)
    yield "no_supervision", lcc[1:2], lcc_state(X, Y, B, lambda_w=0.0)
    yield "on_twin_atoms", lcc[1:2], lcc_state(X, Y, X[:, [0, 1, 1, 2]])
    yield "near_the_atoms", lcc[:2], lcc_state(X[:, :4] * 1.001, Y[:, :4], X[:, :3])
    yield "all_ones", lcc[1:], lcc_state(X[:1], Y[:1], B[:1, :1])
    singular = lcc_state(X, Y, B, nu=0.0, lambda_r=0.0)
    singular |= {"S": singular["S"][[0, 1, 1, 2, 2, 0]] * cols((1, 1, 1, 1, 0, -2)), "B": X[:, :6]}
    yield "singular_codes", lcc[2:], singular
    faint = lcc_state(X, Y, B, nu=1e-9, lambda_r=1e-9)
    yield "tiny_codes", lcc[2:], faint | {"S": 1e-4 * faint["S"]}
    yield "tinier_codes", lcc[2:], faint | {"S": 1e-10 * faint["S"], "nu": 1e-21, "lambda_r": 1e-21}
    yield "more_atoms_than_samples", lcc[2:], lcc_state(X[:, :4], Y[:, :4], X[:, 4:], lambda_c=0.05)
    for step in STEPS:
        yield "tiny_units", [step], problem(step, 0, "plain", 1e-6)
        yield "huge_units", [step], problem(step, 1, "plain", 1e6)
    yield "tinier_units", ["mrc_residuals"], problem("mrc_residuals", 2, "plain", 1e-10)
    yield "tinier_units", ["mrc_code"], problem("mrc_code", 2, "plain", 1e-10)
    yield "tinier_units", ["omp"], problem("omp", 2, "plain", 1e-14)
    yield "tinier_units", ["lcc_code"], problem("lcc_code", 2, "plain", 1e-10)


@cache
def strength(case, wrong):
    """0 if the vector misses the mistake, 1 if it catches it, 2 if decisively."""
    if verdict_on(case, wrong.function).status != "wrong":
        return 0
    single = verdict_on(case, wrong.function, "float32")
    return 2 if wrong.slight or (case.float32 and single.status == "wrong" and single.worst.ratio >= DECISIVE) else 1


def is_covered(cases, wrong):
    """Do two of the vectors catch the mistake, and one decisively?"""
    strengths = []
    for case in sorted(cases, key=lambda case: case.catches != wrong.mistake):
        strengths.append(strength(case, wrong))
        if np.count_nonzero(strengths) >= 2 and max(strengths) == 2:
            return True
    return False


def build(step, name, inputs):
    """The vector, or None if some right implementation does not pass."""
    inputs = read_inputs(step, inputs)
    case = oracle.Case(step, inputs, outputs_of(step, getattr(steps, step)(**inputs)), f"{step}_{name}")
    float32 = name not in ("far_from_origin", "far_and_diagonal", "faint_atom", "fainter_atom")
    ports_pass = all(verdict_on(case, port[step], precision).ok for (_, precision), port in RIGHT.items()
                     if step in port and (float32 or precision == "float64"))
    return replace(case, float32=float32) if case.check().ok and ports_pass else None


def collect(step):
    """The released and designed vectors, then random ones until each mistake is caught twice, once decisively."""
    mistakes = [wrong for wrong in WRONG if wrong.step == step]
    designed = [(name, mistake, dict(zip(STEPS[step][0], values, strict=True)))
                for its_step, name, mistake, values in worked() if its_step == step]
    designed += [(name, "", {key: state[key] for key in STEPS[step][0]})
                 for name, used, state in STATES if step in used]
    named = {case: next(wrong for wrong in mistakes if wrong.mistake == case.catches)
             for case in oracle.vectors() if case.step == step}
    for name, mistake, inputs in designed:
        if any(case.name == f"{step}_{name}" for case in named):
            continue
        case = build(step, name, inputs)
        assert case is not None, (step, name)
        caught = [wrong for wrong in mistakes if mistake in ("", wrong.mistake) and strength(case, wrong)]
        assert caught, (step, name)
        # Odd units are there for absolute thresholds. Other vectors share out the mistakes.
        named[case] = min(caught, key=lambda wrong: (
            ("absolute" in wrong.mistake) != name.startswith("tin"),
            list(named.values()).count(wrong) - strength(case, wrong)))

    for seed in range(10, 100):
        wanted = [wrong for wrong in mistakes if not is_covered(named, wrong)]
        if not wanted and len(named) >= len(designed) + 3:
            return named
        inputs = problem(step, seed, "plain", 1.0)
        sizes = list(dimensions(step, inputs).values())
        distinct = len(set(sizes)) == len(sizes) and min(sizes) > 1
        draft = oracle.Case(step, inputs)
        caught = [wrong for wrong in wanted or mistakes if distinct and strength(draft, wrong) == 2]
        if caught and (case := build(step, f"random_{len(named) - len(designed) + 1}", inputs)):
            named[case] = min(caught, key=lambda wrong: list(named.values()).count(wrong))
    raise AssertionError(f"no vector catches {list(map(str, wanted))}")


def fingerprint(case):
    digest = hashlib.sha256(f"{case.step} {case.catches} {case.float32}".encode())
    for value in (*case.inputs.values(), *case.outputs.values()):
        digest.update(str(np.shape(value)).encode() + np.asarray(value, "<f8").tobytes())
    return f"{case.name} {digest.hexdigest()[:16]}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    STATES = list(states())
    stored = dict(suite.released())
    manifest = json.loads(stored["manifest"].item())
    released = len(manifest)
    for step in STEPS:
        for case, wrong in collect(step).items():
            if all(entry["name"] != case.name for entry in manifest):
                manifest.append({"name": case.name, "step": step, "catches": wrong.mistake, "float32": case.float32})
                stored |= {f"{case.name}.{key}": value for key, value in case.inputs.items()}
                stored |= {f"{case.name}.output_{key}": value for key, value in case.outputs.items()}
    files.write(suite.RELEASED, stored | {"manifest": json.dumps(manifest)})
    suite.released.cache_clear()
    print(*map(fingerprint, oracle.vectors()[released:]), sep="\n")
