"""The four steps of supervised LCC, batched over samples. Time and memory are linear in their number."""

import numpy as np

from sparseref.fast import kernels
from sparseref.fast.blocks import slices
from sparseref.fast.lasso import Lasso
from sparseref.fast.normal import solve
from sparseref.fast.supports import polished
from sparseref.kernels import squared_distances
from sparseref.lcc import alternation, head
from sparseref.lcc.loss import Loss
from sparseref.plumbing.arrays import Matrix, Vector, in_float64
from sparseref.solvers.lasso import weighted_lasso

SAMPLES_AT_ONCE = 1024  # no more are handled together, which bounds the memory beside the codes themselves


@in_float64
def lcc_code(X: Matrix, B: Matrix, lambda_c: float) -> Matrix:
    """The feature map: the coding step with no labels."""
    no_labels = np.zeros((0, X.shape[1]))
    no_weights = np.zeros((B.shape[1], 0))
    return lcc_supervised_code(X, no_labels, B, no_weights, 0, lambda_c)


@in_float64
def lcc_supervised_code(X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float, lambda_c: float) -> Matrix:
    """The coding step, on the Gram matrix of DB̃. One product XᵀB gives both the correlations and the distances."""
    Y = np.sqrt(lambda_w) * Y
    w = np.sqrt(lambda_w) * w
    A = np.vstack([B, w.T])
    lasso = Lasso(A, X.shape[1])
    atom_squares = np.einsum("dj,dj->j", B, B)

    S = np.empty((X.shape[1], B.shape[1]))  # a row for each sample
    for block in slices(len(S), SAMPLES_AT_ONCE):
        x = X[:, block]
        y = Y[:, block]
        products = x.T @ B
        squares = np.einsum("di,di->i", x, x)
        distances = squares[:, None] + atom_squares - 2 * products
        cancelled = distances.min(axis=1) < kernels.CANCELLATION * squares
        distances[cancelled] = squared_distances(x[:, cancelled], B)
        penalties = lambda_c * distances
        if len(y):
            products += y.T @ w.T
            squares += np.einsum("qi,qi->i", y, y)

        codes, doubtful = lasso.codes(products, penalties, np.sqrt(squares))
        for i in doubtful:
            z = np.append(x[:, i], y[:, i])
            code = polished(A, z, penalties[i], codes[i])
            codes[i] = weighted_lasso(A, z, penalties[i]) if code is None else code
        S[block] = codes
    return S.T


@in_float64
def lcc_basis(X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float) -> tuple[Matrix, Matrix]:
    """The basis step by its normal equations, or in the literal way where they are ill-conditioned."""
    used = S.any(axis=1)
    codes = S[used]
    gram = codes @ codes.T
    magnitudes = np.abs(codes)
    atoms = solve(gram + lambda_c * np.diag(magnitudes.sum(axis=1)), (codes + lambda_c * magnitudes) @ X.T)
    weights = solve(gram + nu * np.eye(len(gram)), codes @ Y.T)
    if atoms is None or weights is None:
        return alternation.lcc_basis(X, Y, S, B, lambda_c, nu)
    B = B.copy()  # an unused atom stays as it was
    B[:, used] = atoms.T
    w = np.zeros((len(S), len(Y)))
    w[used] = weights
    return B, w


@in_float64
def ridge(S: Matrix, Y: Matrix, lambda_r: float) -> tuple[Matrix, Vector]:
    """Ridge regression by its normal equations, or in the literal way where they are ill-conditioned."""
    codes = head.centred(S)
    w = solve(codes @ codes.T + lambda_r * np.eye(len(S)), codes @ head.centred(Y).T)
    if w is None:
        return head.ridge(S, Y, lambda_r)
    return w, np.mean(Y - w.T @ S, axis=1)


def objective_terms(
    X: Matrix, Y: Matrix, B: Matrix, S: Matrix, w: Matrix, lambda_w: float, lambda_c: float, nu: float, loss: Loss
) -> dict[str, float]:
    """`sparseref.lcc.objective.objective`, and its terms before they are weighted."""
    reconstruction = 0.0
    locality = 0.0
    for block in slices(X.shape[1], SAMPLES_AT_ONCE):
        x = X[:, block]
        s = S[:, block]
        reconstruction += float(np.sum((x.T - s.T @ B.T) ** 2))
        locality += float(np.sum(np.abs(s) * kernels.squared_distances(B, x)))
    label_loss = loss.value(w.T @ S, Y)
    w_norm = float(np.linalg.norm(w))
    total = reconstruction + lambda_w * (label_loss + nu * w_norm**2) + lambda_c * locality
    return {
        "objective": total,
        "reconstruction": reconstruction,
        "loss": label_loss,
        "locality": locality,
        "w_norm": w_norm,
    }
