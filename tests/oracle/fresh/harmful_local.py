"""Harmful ports of `lcc_code` and `lcc_supervised_code`. Each stands below its witness."""

import numpy as np

from . import harm, inputs, parts
from .port import register
from .solvers import descend, entries, lasso, lasso_codes, soft, unit_atoms

PORTS = {}


def lasso_among(A, z, penalty, candidates):
    """The lasso on some of the atoms."""
    s = np.zeros(A.shape[1])
    s[candidates] = lasso(A[:, candidates], z, penalty[candidates])
    return s


def far_from_the_origin(step):
    args = inputs.local(1, d=3, m=12)
    args["X"] += 5000
    args["B"] += 5000
    return harm.lcc_code(step, args)


@register(PORTS, "lcc_code", far_from_the_origin)
def local_expanded_distances(X, B, lambda_c):
    """Gets distances from ‖b‖² − 2bᵀx + ‖x‖² in float32, which cancels far from the origin."""
    atoms = B.astype(np.float32)
    samples = X.astype(np.float32)
    squared = np.sum(atoms**2, axis=0)[:, None] - 2 * atoms.T @ samples + np.sum(samples**2, axis=0)
    return lasso_codes(B, X, lambda_c * np.maximum(squared, 0).astype(float))


def many_atoms_and_weak_locality(step):
    return harm.lcc_code(step, inputs.local(2, d=12, m=100, n=4, lambda_c=0.01))


@register(PORTS, "lcc_code", many_atoms_and_weak_locality)
def local_nearest_neighbours(X, B, lambda_c):
    """Codes on the 32 nearest atoms only, and never checks whether a farther one should enter."""

    def solve(A, z, distance):
        return lasso_among(A, z, lambda_c * distance, np.argsort(distance)[:32])

    return lasso_codes(B, X, parts.distances(B, X), solve)


def atom_drawn_from_the_samples(step):
    args = inputs.local(3)
    args["B"][:, 2] = args["X"][:, 7]
    return harm.lcc_code(step, args)


@register(PORTS, "lcc_code", atom_drawn_from_the_samples)
def local_weights_folded_into_atoms(X, B, lambda_c):
    """Folds the weights into the atoms with a safe division, which silences the very atom that a sample lies on."""

    def solve(A, z, distance):
        inverse = np.divide(1, distance, out=np.zeros(len(distance)), where=distance > 0)
        return inverse * lasso(A * inverse, z, np.full(len(distance), lambda_c))

    return lasso_codes(B, X, parts.distances(B, X), solve)


def positive_features(step):
    args = inputs.local(4, lambda_c=0.05)
    args["X"] += 30
    args["B"] += 30
    return harm.lcc_code(step, args)


@register(PORTS, "lcc_code", positive_features)
def local_sweep_budget(X, B, lambda_c):
    """Gives coordinate descent 500 sweeps and returns what it has, which is far from done on coherent atoms."""
    unit, length = unit_atoms(B)
    threshold = lambda_c * parts.distances(B, X) / (2 * length[:, None])
    G = unit.T @ unit
    target = unit.T @ X
    S = np.zeros(target.shape)
    for _ in range(500):
        before = S.copy()
        for j in range(len(G)):
            S[j] = soft(S[j] + target[j] - G[j] @ S, threshold[j])
        if np.array_equal(S, before):
            break
    return S / length[:, None]


def stacked_codes(X, Y, B, w, lambda_w, penalties, solve=lasso):
    return lasso_codes(parts.stacked(B, w.T, lambda_w), parts.stacked(X, Y, lambda_w), penalties, solve)


def transposed_weights(step):
    args = inputs.supervised(5)
    args["w"] = np.asfortranarray(args["w"])
    return harm.lcc_supervised_code(step, args)


@register(PORTS, "lcc_supervised_code", transposed_weights)
def supervised_ignores_strides(X, Y, B, w, lambda_w, lambda_c):
    """Reads w through a raw pointer as if row-major, which scrambles the column-major w that LAPACK returns."""
    memory = w.ravel(order="K")
    return stacked_codes(X, Y, B, memory.reshape(w.shape), lambda_w, lambda_c * parts.distances(B, X))


def labels_outweigh_data(step):
    return harm.lcc_supervised_code(step, inputs.supervised(6, lambda_c=1.0, lambda_w=30.0))


@register(PORTS, "lcc_supervised_code", labels_outweigh_data)
def supervised_label_blind_screening(X, Y, B, w, lambda_w, lambda_c):
    """Drops atoms by the safe bound of the unsupervised step, 2‖b‖‖x‖ < penalty, which leaves out the label rows."""

    def solve(A, z, penalty):
        reach = 2 * np.linalg.norm(B, axis=0) * np.linalg.norm(z[: len(B)])
        return lasso_among(A, z, penalty, np.flatnonzero(reach >= penalty))

    return stacked_codes(X, Y, B, w, lambda_w, lambda_c * parts.distances(B, X), solve)


def overcomplete_with_weak_locality(step):
    return harm.lcc_supervised_code(step, inputs.supervised(7, d=4, m=16, n=20, lambda_c=0.003))


@register(PORTS, "lcc_supervised_code", overcomplete_with_weak_locality)
def supervised_no_second_entry(X, Y, B, w, lambda_w, lambda_c):
    """Prevents cycling by barring any atom that has left the active set, although the optimum may need it back."""

    def solve(A, z, penalty):
        A, length = unit_atoms(A)
        t = penalty / (2 * length)
        s = np.zeros(len(t))
        met = np.zeros(len(t), dtype=bool)
        while True:
            allowed = (entry for entry in entries(A, z, t, s) if entry[1][~met].any())
            start, signs = next(allowed, (None, None))
            if start is None:
                return s / length
            met |= signs != 0
            s = descend(A, z, t, start, signs)

    return stacked_codes(X, Y, B, w, lambda_w, lambda_c * parts.distances(B, X), solve)


def raw_pixels(step):
    rng = np.random.default_rng(8)
    args = inputs.supervised(8, d=16, m=12, n=6)
    args["X"] = rng.integers(0, 256, (16, 6)).astype(float)
    args["B"] = rng.integers(0, 256, (16, 12)).astype(float)
    return harm.lcc_supervised_code(step, args)


@register(PORTS, "lcc_supervised_code", raw_pixels)
def supervised_byte_fast_path(X, Y, B, w, lambda_w, lambda_c):
    """For data that fit in bytes it subtracts in 8-bit lanes, where differences beyond 127 wrap round."""
    values = np.hstack([X, B])
    if np.array_equal(values, np.clip(np.rint(values), 0, 255)):
        difference = (B.astype(np.uint8)[:, :, None] - X.astype(np.uint8)[:, None]).view(np.int8)
        squared = np.sum(difference.astype(np.int64) ** 2, axis=0)
    else:
        squared = parts.distances(B, X)
    return stacked_codes(X, Y, B, w, lambda_w, lambda_c * squared)
