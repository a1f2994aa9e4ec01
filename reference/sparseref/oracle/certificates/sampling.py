"""Which samples `max_samples` takes: some at random, and those that look worst by cheap conditions on all of them."""

import numpy as np
from scipy.sparse import csc_array

from sparseref.arrays import Labels, Vector
from sparseref.oracle.certificates import lasso
from sparseref.oracle.certificates.tolerance import DOUBLE, lengths, nonzero
from sparseref.oracle.contract import Values, alpha_of

SUSPECTS = 4  # for each cheap condition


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
        return [lasso.lcc_moves(inputs, outputs)]
    Z, D = inputs["Z"] / nonzero(lengths(inputs["Z"])), inputs["D"] / nonzero(lengths(inputs["D"]))
    if step == "mrc_residuals":
        R = outputs["R"] / nonzero(lengths(inputs["Z"])) ** 2
        after_one = [1 - ((D[:, inputs["atom_labels"] == c].T @ Z) ** 2).max(axis=0, initial=0) for c in range(len(R))]
        return [(R - after_one).max(axis=0), -R.min(axis=0), 1 - R.max(axis=0), 1 - R.min(axis=0)]

    X = csc_array(outputs["X"]).tocoo()
    atom, sample = X.row, X.col
    X.data *= lengths(inputs["D"])[atom] / nonzero(lengths(inputs["Z"]))[sample]
    residual = Z.T - X.T @ D.T
    gradient = np.einsum("id,id->i", D.T[atom], residual[sample])
    if step != "omp":  # the lower blocks of (27)
        alpha, classes = alpha_of(inputs), inputs["atom_labels"][atom]
        for c in np.unique(classes):
            wrong = (classes == c) & (inputs["labels"][sample] != c)
            parts = csc_array((X.data[wrong], (sample[wrong], atom[wrong])), X.T.shape) @ D.T
            gradient[wrong] -= alpha * np.einsum("id,id->i", D.T[atom[wrong]], parts[sample[wrong]])
    if step == "l1_code":
        gradient -= inputs["lam"] / 2 * np.sign(X.data) / (lengths(inputs["D"])[atom] * lengths(inputs["Z"])[sample])
    not_orthogonal = np.bincount(sample, np.abs(gradient), Z.shape[1]).astype(float)
    count, left = np.bincount(sample, minlength=Z.shape[1]), lengths(residual.T)
    return [not_orthogonal, count - float(inputs["T0"]), np.where(count < inputs["T0"], left, 0)]
