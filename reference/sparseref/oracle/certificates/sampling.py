"""Which samples `max_samples` takes: some at random, and those that look worst by cheap conditions on all of them."""

import numpy as np

from sparseref.oracle.certificates import lasso, lockstep
from sparseref.oracle.certificates.greedy import dictionaries
from sparseref.oracle.certificates.tolerance import DOUBLE, lengths, nonzero
from sparseref.oracle.contract import Values
from sparseref.plumbing.arrays import Labels, Vector

SUSPECTS = 4  # for each cheap condition
BLOCK = 64


def chosen(step: str, inputs: Values, outputs: Values, N: int, most: int, seed: int) -> Labels:
    """The last and the first, where batching goes wrong, others at random, and the suspects."""
    order = np.concatenate([[N - 1, 0], 1 + np.random.default_rng(seed).permutation(N - 2)])
    samples = set(order[:most].tolist())
    for miss in misses(step, inputs, outputs):
        miss = np.nan_to_num(miss, nan=np.inf)
        samples |= {int(j) for j in np.argsort(-miss)[:SUSPECTS] if miss[j] > DOUBLE.floor}
    return np.array(sorted(samples))


def misses(step: str, inputs: Values, outputs: Values) -> list[Vector]:
    """Each is large for a sample that is likely to be wrong. They only rank: the certificate decides."""
    if step in ("lcc_code", "lcc_supervised_code"):
        return [lasso.largest_moves(inputs, outputs["S"])]
    scale = nonzero(lengths(inputs["Z"]))
    Z = inputs["Z"] / scale
    if step == "mrc_residuals":
        D, R = inputs["D"] / nonzero(lengths(inputs["D"])), outputs["R"] / scale**2
        after_one = [1 - ((D[:, inputs["atom_labels"] == c].T @ Z) ** 2).max(axis=0, initial=0) for c in range(len(R))]
        return [(R - after_one).max(axis=0), -R.min(axis=0), 1 - R.max(axis=0), 1 - R.min(axis=0)]

    not_orthogonal, count, left = np.zeros((3, len(scale)))
    for atoms, members in dictionaries(inputs, np.arange(len(scale))):
        for block in np.split(members, range(BLOCK, len(members), BLOCK)):
            x = outputs["X"][:, block].T
            support, count[block] = lockstep.supports(x, lockstep.MOST_PICKS)
            code = np.take_along_axis(x, support, axis=1) * atoms.lengths[support] / scale[block, None] * (support >= 0)
            products = np.einsum("ntd,dn->nt", atoms.top[support], Z[:, block])
            slopes = products - (atoms.gram(support, support) @ code[:, :, None])[:, :, 0]
            left[block] = 1 - np.sum(code * (products + slopes), axis=1)
            slopes -= inputs.get("lam", 0) / 2 * np.sign(code) / nonzero(atoms.lengths[support]) / scale[block, None]
            not_orthogonal[block] = np.sum(np.abs(slopes) * (support >= 0), axis=1)
    return [not_orthogonal, count - inputs["T0"], np.where(count < inputs["T0"], left, 0)]
