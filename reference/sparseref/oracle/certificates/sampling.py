"""Which samples `max_samples` takes: some at random, and those that look worst by quick checks on all of them."""

import numpy as np

from sparseref.oracle.certificates import lasso, lockstep
from sparseref.oracle.certificates.greedy import Atoms, dictionaries
from sparseref.oracle.certificates.tolerance import DOUBLE, lengths, nonzero
from sparseref.oracle.contract import Values
from sparseref.plumbing.arrays import Labels, Matrix, Vector

SUSPECTS = 4  # for each quick check
BLOCK = 64  # samples at once, whose picks' Gram matrices must fit into memory


def chosen(step: str, inputs: Values, outputs: Values, N: int, most: int, seed: int) -> Labels:
    """The last and the first, where batching goes wrong, others at random, and the suspects."""
    order = np.concatenate([[N - 1, 0], 1 + np.random.default_rng(seed).permutation(N - 2)])
    samples = set(order[:most].tolist())
    for miss in misses(step, inputs, outputs):
        miss = np.nan_to_num(miss, nan=np.inf)
        worst = np.argsort(-miss)[:SUSPECTS]
        samples.update(int(j) for j in worst if miss[j] > DOUBLE.floor)
    return np.array(sorted(samples))


def misses(step: str, inputs: Values, outputs: Values) -> list[Vector]:
    """Each is large for a sample that is likely to be wrong. They only rank: the certificate decides."""
    if step in ("lcc_code", "lcc_supervised_code"):
        return [lasso.largest_moves(inputs, outputs["S"])]
    if step == "mrc_residuals":
        return residual_misses(inputs, outputs["R"])
    return code_misses(inputs, outputs["X"])


def residual_misses(inputs: Values, R: Matrix) -> list[Vector]:
    """A residual may be above what one pick leaves, or negative, or suspiciously small."""
    scale = nonzero(lengths(inputs["Z"]))
    Z = inputs["Z"] / scale
    D = inputs["D"] / nonzero(lengths(inputs["D"]))
    R = R / scale**2
    after_one_pick = np.empty_like(R)
    for c in range(len(R)):
        correlations = D[:, inputs["atom_labels"] == c].T @ Z
        after_one_pick[c] = 1 - np.max(correlations**2, axis=0, initial=0)
    return [(R - after_one_pick).max(axis=0), -R.min(axis=0), 1 - R.max(axis=0), 1 - R.min(axis=0)]


def code_misses(inputs: Values, X: Matrix) -> list[Vector]:
    """A code may not be the best one on its own atoms, or be too long, or be short and leave much."""
    N = X.shape[1]
    slope = np.zeros(N)
    count = np.zeros(N)
    left = np.zeros(N)
    for atoms, members in dictionaries(inputs, np.arange(N)):
        for block in np.split(members, range(BLOCK, len(members), BLOCK)):
            measured = on_own_atoms(atoms, inputs["Z"][:, block], X[:, block].T, inputs.get("lam", 0))
            slope[block], count[block], left[block] = measured
    return [slope, count - inputs["T0"], np.where(count < inputs["T0"], left, 0)]


def on_own_atoms(atoms: Atoms, Z: Matrix, x: Matrix, lam: float) -> tuple[Vector, Labels, Vector]:
    """For each code, which is a row of x: the sum of its slopes, its number of atoms, and its squared residual."""
    scale = nonzero(lengths(Z))[:, None]
    support, count = lockstep.supports(x, lockstep.MOST_PICKS)
    is_used = support >= 0
    code = np.take_along_axis(x, support, axis=1) * atoms.lengths[support] / scale * is_used
    products = np.einsum("ntd,nd->nt", atoms.top[support], Z.T / scale)
    slopes = products - (atoms.gram(support, support) @ code[:, :, None])[:, :, 0]
    left = 1 - np.sum(code * (products + slopes), axis=1)
    slopes -= lam / 2 * np.sign(code) / nonzero(atoms.lengths[support]) / scale
    return np.sum(np.abs(slopes) * is_used, axis=1), count, left
