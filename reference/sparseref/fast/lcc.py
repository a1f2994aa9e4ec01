"""The four steps of supervised LCC, batched over samples. Time and memory are linear in their number."""

import numpy as np

from sparseref.fast import kernels
from sparseref.fast.lasso import Lasso
from sparseref.fast.normal import solve
from sparseref.fast.supports import polished
from sparseref.kernels import squared_distances
from sparseref.lcc import alternation, head
from sparseref.lcc.loss import Loss
from sparseref.plumbing.arrays import Matrix, Vector, in_float64
from sparseref.solvers.lasso import weighted_lasso

BLOCK = 1024  # samples handled together
NEAR = 1e-4  # below this share of ‖x‖², a squared distance from inner products has lost four digits


@in_float64
def lcc_code(X: Matrix, B: Matrix, lambda_c: float) -> Matrix:
    """The feature map: the coding step with no labels."""
    return lcc_supervised_code(X, X[:0], B, B[:0].T, 0, lambda_c)


@in_float64
def lcc_supervised_code(X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float, lambda_c: float) -> Matrix:
    """The coding step, on the Gram matrix of DB̃. One product XᵀB gives both the correlations and the distances."""
    Y, w = np.sqrt(lambda_w) * Y, np.sqrt(lambda_w) * w
    A = np.vstack([B, w.T])
    lasso = Lasso(A, X.shape[1])
    atom_norms2 = np.einsum("dj,dj->j", B, B)

    S = np.empty((X.shape[1], B.shape[1]))
    for start in range(0, len(S), BLOCK):
        x, y, s = X[:, start : start + BLOCK], Y[:, start : start + BLOCK], S[start : start + BLOCK]
        products, norms2 = x.T @ B, np.einsum("di,di->i", x, x)
        distances = norms2[:, None] + atom_norms2 - 2 * products
        near = distances.min(axis=1) < NEAR * norms2
        distances[near] = squared_distances(x[:, near], B)
        if len(y):
            products, norms2 = products + y.T @ w.T, norms2 + np.einsum("qi,qi->i", y, y)
        s[:], doubtful = lasso.codes(products, lambda_c * distances, np.sqrt(norms2))
        for i in doubtful:
            z, penalty = np.append(x[:, i], y[:, i]), lambda_c * distances[i]
            code = polished(A, z, penalty, s[i])
            s[i] = weighted_lasso(A, z, penalty) if code is None else code
    return S.T


@in_float64
def lcc_basis(X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float) -> tuple[Matrix, Matrix]:
    """The basis step by its normal equations, or in the literal way where they are ill-conditioned."""
    used = S.any(axis=1)
    codes = S[used]
    gram, magnitudes = codes @ codes.T, np.abs(codes)
    atoms = solve(gram + lambda_c * np.diag(magnitudes.sum(axis=1)), (codes + lambda_c * magnitudes) @ X.T)
    weights = solve(gram + nu * np.eye(len(gram)), codes @ Y.T)
    if atoms is None or weights is None:
        return alternation.lcc_basis(X, Y, S, B, lambda_c, nu)
    B, w = B.copy(), np.zeros((len(S), len(Y)))
    B[:, used], w[used] = atoms.T, weights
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
    reconstruction, locality = 0.0, 0.0
    for start in range(0, X.shape[1], BLOCK):
        x, s = X[:, start : start + BLOCK], S[:, start : start + BLOCK]
        reconstruction += float(np.sum((x.T - s.T @ B.T) ** 2))
        locality += float(np.sum(np.abs(s) * kernels.squared_distances(B, x)))
    label_loss, w_norm = loss.value(w.T @ S, Y), float(np.linalg.norm(w))
    total = reconstruction + lambda_w * (label_loss + nu * w_norm**2) + lambda_c * locality
    return {"objective": total, "reconstruction": reconstruction, "loss": label_loss, "locality": locality,
            "w_norm": w_norm}
