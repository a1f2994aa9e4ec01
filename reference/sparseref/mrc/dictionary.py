"""Section 4, solving for D. Derivations: derivations/04-upper-bound.md and derivations/05-dictionary-update.md."""

from sparseref.mrc.blocks import atom_blocks, by_class, class_blocks
from sparseref.mrc.objective import squared_norm
from sparseref.plumbing.arrays import Labels, Matrix, in_float64
from sparseref.solvers.least_squares import gram_pinv

__all__ = ["class_bound", "class_dictionary", "constants", "mrc_dictionary", "unexplained", "upper_bound"]


def constants(C: int) -> tuple[float, float]:
    """Proposition 2's α and β."""
    return C / (C - 1), 1 / (2 * C)                                                       # (19)


def chosen_alpha(alpha: float | None, C: int) -> float:
    """The α that was asked for, or else the paper's."""
    return constants(C)[0] if alpha is None else alpha


def upper_bound(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, alpha: float, beta: float
) -> float:
    """Proposition 2's L. With `constants(C)` it is never below the objective (12)."""
    Z_, D_, X_ = class_blocks(Z, labels, D, atom_labels, X)
    C = len(D_)
    X_con = by_class(X, labels, C)
    total = 0.0
    for c in range(C):
        total += squared_norm(Z_[c] - D @ X_con[c])                                       # (18)
        total += alpha * sum(squared_norm(D_[i] @ X_[i][c]) for i in range(C) if i != c)  # (19)
        total -= beta * squared_norm(Z_[c])                                               # (19)
    return (C - 1) * C * total


def class_bound(D_c: Matrix, E: list[Matrix], X: list[Matrix], c: int, alpha: float) -> float:
    """The part of L / (C (C − 1)) that depends on D_c.

    E[k] is (d, N_k), what the other dictionaries leave unexplained of class k.
    X[k] is (K_c, N_k), the codes of class k on D_c.
    """
    C = len(X)
    wrong = sum(squared_norm(D_c @ X[k]) for k in range(C) if k != c)
    return alpha * wrong + sum(squared_norm(E[k] - D_c @ X[k]) for k in range(C))         # (20)


def unexplained(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, c: int) -> list[Matrix]:
    """E_c^k for each class k."""
    D_, X_ = atom_blocks(D, atom_labels, X)
    C = len(D_)
    E = Z - sum(D_[j] @ X_[j] for j in range(C) if j != c)                                # (21)
    return by_class(E, labels, C)


def class_dictionary(E: list[Matrix], X: list[Matrix], c: int, alpha: float) -> Matrix:
    """The D_c that minimises (20). An atom that no sample uses becomes zero."""
    C = len(X)
    M = sum(E[k] @ X[k].T for k in range(C))                                              # (22)
    V = (1 + alpha) * sum(X[k] @ X[k].T for k in range(C) if k != c) + X[c] @ X[c].T      # (23)
    return M @ gram_pinv(V)                                                               # (22), which minimises (20)


@in_float64
def mrc_dictionary(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix, alpha: float | None = None
) -> Matrix:
    """Stage 2: one sweep over the classes, each seeing the dictionaries already updated."""
    _, _, X_ = class_blocks(Z, labels, D, atom_labels, X)
    C = len(X_)
    alpha = chosen_alpha(alpha, C)
    D = D.copy()
    for c in range(C):
        E = unexplained(Z, labels, D, atom_labels, X, c)
        D[:, atom_labels == c] = class_dictionary(E, X_[c], c, alpha)
    return D
