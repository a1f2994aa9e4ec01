"""Seeded arguments for the steps. The defaults give small, ordinary problems."""

import numpy as np

from sparseref import steps

from .parts import distances


def pursuit(seed, d=10, K=20, N=12, T0=3):
    rng = np.random.default_rng(seed)
    return {"D": rng.standard_normal((d, K)), "Z": rng.standard_normal((d, N)), "T0": T0}


def unlabelled(seed, d=8, C=3, per_class=4, N=18, T0=3):
    args = pursuit(seed, d, C * per_class, N, T0)
    return args | {"atom_labels": np.repeat(np.arange(C), per_class)}


def labelled(seed, d=8, C=3, per_class=4, N=18, T0=3):
    return unlabelled(seed, d, C, per_class, N, T0) | {"labels": np.arange(N) % C}


def penalised(seed, lam=1.0, **sizes):
    return labelled(seed, **sizes) | {"lam": lam}


def coded(args):
    """The arguments of `mrc_dictionary` that follow from those of `mrc_code`."""
    kept = {name: value for name, value in args.items() if name != "T0"}
    return kept | {"X": steps.mrc_code(**args)}


def points(seed, n, N):
    return np.random.default_rng(seed).standard_normal((n, N))


def rbf(Y, gamma):
    return np.exp(-gamma * distances(Y, Y))


def transform(seed, K, d=3, C=3, per_class=2, T0=2, labels=None, init=steps.mrc_init):
    """The arguments of a first transform step: atoms near samples, and their codes."""
    rng = np.random.default_rng(seed)
    labels = np.arange(len(K)) % C if labels is None else labels
    atom_labels = np.repeat(np.arange(C), per_class)
    A = init(K=K, d=d)
    Z = A.T @ K
    D = Z[:, rng.choice(len(K), len(atom_labels), replace=False)]
    D = D * (1 + 0.1 * rng.standard_normal(D.shape))
    X = steps.mrc_code(Z=Z, labels=labels, D=D, atom_labels=atom_labels, T0=T0)
    return {"K": K, "labels": labels, "A": A, "D": D, "atom_labels": atom_labels, "X": X}


def local(seed, d=5, m=10, n=10, lambda_c=0.2):
    rng = np.random.default_rng(seed)
    return {"X": rng.standard_normal((d, n)), "B": rng.standard_normal((d, m)), "lambda_c": lambda_c}


def supervised(seed, d=5, m=10, n=10, q=2, lambda_c=0.2, lambda_w=0.5):
    rng = np.random.default_rng([seed, 1])
    targets = {"Y": rng.standard_normal((q, n)), "w": rng.standard_normal((m, q)), "lambda_w": lambda_w}
    return local(seed, d, m, n, lambda_c) | targets


def regression(seed, m=6, n=40, q=2, lambda_r=0.1):
    """Sparse codes, and targets that are noisy linear functions of them."""
    rng = np.random.default_rng(seed)
    S = rng.standard_normal((m, n)) * (rng.random((m, n)) < 0.5)
    Y = rng.standard_normal((q, m)) @ S + 0.1 * rng.standard_normal((q, n))
    return {"S": S, "Y": Y, "lambda_r": lambda_r}


def basis(seed, d=4, m=6, n=40, lambda_c=0.1, nu=0.1):
    rng = np.random.default_rng([seed, 1])
    data = regression(seed, m, n)
    X = rng.standard_normal((d, m)) @ data["S"] + 0.1 * rng.standard_normal((d, n))
    B = rng.standard_normal((d, m))
    return {"X": X, "Y": data["Y"], "S": data["S"], "B": B, "lambda_c": lambda_c, "nu": nu}
