"""Seeded inputs for each step: plain ones, and awkward ones with ties, duplicates, low rank and odd units."""

import os
from types import SimpleNamespace

import numpy as np

from oracle import ports
from sparseref.oracle.contract import STEPS

KINDS = ("plain", "integers", "duplicates", "low rank", "uneven", "offset")


def columns(rng, kind, d, n):
    M = rng.standard_normal((d, n))
    if kind == "integers":
        return rng.integers(-2, 3, (d, n)).astype(float)
    if kind == "duplicates":
        M[:, -1], M[:, -2], M[:, -3] = M[:, 0], -2 * M[:, 1], 0
    if kind == "low rank":
        return rng.standard_normal((d, max(2, d // 2))) @ M[:max(2, d // 2)]
    if kind == "uneven":
        return M * 10 ** rng.uniform(-1.5, 1.5, n)
    return M + 3 if kind == "offset" else M * rng.uniform(0.5, 2, n)


def classes(rng, C, n):
    return rng.permutation(np.concatenate([np.arange(C), rng.integers(0, C, n - C)]))


def mrc(rng, step, kind, unit, C=None):
    C, d = C or int(rng.integers(2, 5)), int(rng.integers(3, 9))
    N, n_atoms = int(rng.integers(C + 1, C + 5)), int(rng.integers(2 * C + 2, 4 * C + 4))
    T0 = int(rng.integers(2, d if kind == "plain" else d + 3))
    if step in ("mrc_init", "mrc_transform", "mrc_dictionary"):
        N += 20
    labels, atom_labels = classes(rng, C, N), classes(rng, C, n_atoms)
    Z, D = unit * columns(rng, kind, d, N), columns(rng, kind, d, n_atoms) * rng.choice([1, unit])
    if kind == "duplicates":
        Z[:, 1] = unit * D[:, 0] / np.abs(D).max()
    values = {"Z": Z, "D": D, "labels": labels, "atom_labels": atom_labels, "T0": T0}
    if step in ("mrc_init", "mrc_transform"):
        Y = columns(rng, kind, int(rng.integers(2 * d + 2, 2 * N)), N)
        K = np.exp(-ports.squared_distances(Y, Y) / (Y * Y).sum(axis=0).mean()) if rng.random() < 0.3 else Y.T @ Y
        K = unit**2 * K
        W = ports.whitening(K, 1e-4)
        d = min(d, W.shape[1] - 1)
        # Any feasible A, as after some iterations.
        A = W @ np.linalg.qr(np.eye(W.shape[1], d) + 0.3 * rng.standard_normal((W.shape[1], d)))[0]
        Z = A.T @ K
        values |= {"K": K, "d": d, "A": A, "D": D[:d]}
    if step in ("mrc_transform", "mrc_dictionary"):
        values["X"] = ports.mrc_code(Z, labels, values["D"], atom_labels, min(T0, 3))
    return values


def lcc(rng, step, kind, unit):
    d, m, q = int(rng.integers(2, 8)), int(rng.integers(4, 10)), int(rng.integers(1, 4))
    n = int(rng.integers(3, 7)) if "code" in step else int(rng.integers(5, 30) if kind != "plain" else 30)
    X, B = unit * columns(rng, kind, d, n), unit * columns(rng, kind, d, m)
    if kind == "duplicates":
        X[:, 1] = B[:, 0]
    weights = {name: float(10 ** rng.uniform(-1.7, -0.3)) for name in ("lambda_c", "lambda_w", "lambda_r", "nu")}
    if kind != "plain":
        weights = {name: value * float(rng.choice([0, 1, 1, 10])) for name, value in weights.items()}
    S = columns(rng, kind, m, n) * (rng.random((m, n)) < 0.5 if kind != "low rank" else 1)
    if kind == "duplicates":
        S[-1], S[-2] = S[0], 0
    Y, w = unit * (rng.standard_normal((q, n)) + 1), unit * rng.standard_normal((m, q))
    return {"X": X, "B": B, "Y": Y, "w": w, "S": S, **weights}


def large(step, seed):
    """A pursuit with more atoms and longer codes than a fixed buffer or one block of threads may hold."""
    rng = np.random.default_rng([seed, list(STEPS).index(step)])
    values = {"Z": rng.integers(-99, 100, (23, 3)) / 32, "D": rng.integers(-7, 8, (23, 601)) / 8, "T0": 18,
              "labels": classes(rng, 2, 3), "atom_labels": classes(rng, 2, 601)}
    return {name: values[name] for name in STEPS[step][0]}


def problem(step, seed, kind=None, unit=None, **sizes):
    rng = np.random.default_rng([seed, list(STEPS).index(step)])
    kind = kind or KINDS[seed % len(KINDS)]
    drawn = float(rng.choice([1, 1, 1e-6, 1e6]))
    like = {"printed_init": "mrc_init", "printed_transform": "mrc_transform"}.get(step, step)
    values = (lcc if "lcc" in step or step == "ridge" else mrc)(rng, like, kind, unit or drawn, **sizes)
    if step == "l1_code":  # on unit atoms, as in the loop
        values["D"] = values["D"] / np.maximum(np.linalg.norm(values["D"], axis=0), 1e-300)
        values["lam"] = rng.uniform(0.2, 0.5) * np.linalg.norm(values["Z"], axis=0).mean()
    return {name: values[name] for name in STEPS[step][0]}


def verdict_on(case, function, precision="float64", tol=None):
    return case.run(SimpleNamespace(**{case.step: function}), precision, tol)


def another_blas():
    """The environment for a process with two BLAS threads, and an old processor's kernels."""
    other = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OPENBLAS_THREAD_TIMEOUT": "4"}
    other.setdefault("OPENBLAS_CORETYPE", "Nehalem")  # a machine that names its own kernels has a reason
    return other
