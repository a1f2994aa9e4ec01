"""How far a step's answer falls short of the contract. Each measure is relative, and is rounding for a right answer."""

import copy
import functools

import numpy as np
from numpy.linalg import norm

from sparseref import steps

from . import parts


def measure(compare):
    """Turn compare(answer, **arguments) into harm(step, arguments). The step is called on copies."""

    @functools.wraps(compare)
    def harm(step, args):
        with np.errstate(all="ignore"):
            try:
                answer = step(**copy.deepcopy(args))
            except (ArithmeticError, np.linalg.LinAlgError):
                return np.inf
            arrays = answer if isinstance(answer, tuple) else (answer,)
            if not all(np.isfinite(array).all() for array in arrays):
                return np.inf
            value = float(compare(answer, **args))
        return np.inf if np.isnan(value) else max(value, 0.0)

    return harm


def squares(M):
    return np.sum(M**2, axis=0)


def excess(cost, best, energy):
    """The worst excess over the best cost, as its share. A best cost near zero gives way to a sliver of the energy."""
    return np.max((cost - best) / (best + 1e-16 * energy + np.finfo(float).tiny))


def coding_costs(X, Z, labels, D, atom_labels, alpha):
    """(24) for each sample."""
    wrong = sum((labels != c) * squares(D[:, atom_labels == c] @ X[atom_labels == c]) for c in np.unique(atom_labels))
    return squares(Z - D @ X) + parts.chosen_alpha(alpha, atom_labels) * wrong


@measure
def omp(X, D, Z, T0):
    if np.count_nonzero(X, axis=0).max() > T0:
        return np.inf
    return excess(squares(Z - D @ X), squares(Z - D @ steps.omp(D=D, Z=Z, T0=T0)), squares(Z))


@measure
def mrc_code(X, Z, labels, D, atom_labels, T0, alpha=None):
    if np.count_nonzero(X, axis=0).max() > T0:
        return np.inf
    best = steps.mrc_code(Z=Z, labels=labels, D=D, atom_labels=atom_labels, T0=T0, alpha=alpha)
    problem = (Z, labels, D, atom_labels, alpha)
    return excess(coding_costs(X, *problem), coding_costs(best, *problem), squares(Z))


@measure
def l1_code(X, Z, labels, D, atom_labels, T0, lam, alpha=None):
    """Only the excess beyond FISTA's guarantee after 300 steps counts, with a generous Lipschitz constant."""
    best = steps.l1_code(Z=Z, labels=labels, D=D, atom_labels=atom_labels, T0=T0, lam=lam, alpha=alpha)
    lipschitz = 2 * (1 + parts.chosen_alpha(alpha, atom_labels)) * norm(D, 2) ** 2
    allowance = 2 * lipschitz * squares(best) / 301**2

    def costs(codes):
        return coding_costs(codes, Z, labels, D, atom_labels, alpha) + lam * np.abs(codes).sum(axis=0)

    return excess(costs(X) - allowance, costs(best), squares(Z))


@measure
def mrc_residuals(R, Z, D, atom_labels, T0):
    best = steps.mrc_residuals(Z=Z, D=D, atom_labels=atom_labels, T0=T0)
    return excess(best + np.abs(R - best), best, squares(Z))


@measure
def mrc_dictionary(new, Z, labels, D, atom_labels, X, alpha=None):
    """The distance between the fits D_c X_c, on which all right answers agree."""
    error = new - steps.mrc_dictionary(Z=Z, labels=labels, D=D, atom_labels=atom_labels, X=X, alpha=alpha)
    return max(norm(error[:, atom_labels == c] @ X[atom_labels == c]) for c in np.unique(atom_labels)) / norm(Z)


def off_identity(G):
    return np.abs(G - np.eye(len(G))).max()


def missed_spectrum(A, K):
    """The largest share by which a Ritz value of K on the span of A falls short of the eigenvalue of its rank."""
    d = A.shape[1]
    return np.max(1 - parts.ritz_pairs(K, A, d)[0] / np.linalg.eigvalsh(K)[::-1][:d])


@measure
def mrc_init(A, K, d):
    return max(off_identity(A.T @ K @ A), missed_spectrum(A, K))


@measure
def printed_init(A, K, d):
    return max(off_identity(A.T @ A), missed_spectrum(A, K))


def transform_harm(answer, literal, K, labels, A, D, atom_labels, X):
    """The excess of (14) over the literal step's, or the error of D against (13), whichever is larger."""
    new_A, new_D = answer
    best_A, _ = literal(K=K, labels=labels, A=A, D=D, atom_labels=atom_labels, X=X)
    atoms = K @ np.linalg.pinv(A.T @ K, parts.CUTOFF) @ D

    def objective(candidate):
        return np.trace(parts.scatter(candidate.T @ K, labels, candidate.T @ atoms, atom_labels, X))

    tiny = np.finfo(float).tiny
    loss = (objective(new_A) - objective(best_A)) / (abs(objective(best_A)) + tiny)
    return max(loss, norm(new_D - new_A.T @ atoms) / (norm(new_D) + tiny))


@measure
def mrc_transform(answer, **args):
    A = answer[0]
    return max(off_identity(A.T @ args["K"] @ A), transform_harm(answer, steps.mrc_transform, **args))


@measure
def printed_transform(answer, **args):
    A = answer[0]
    return max(off_identity(A.T @ A), transform_harm(answer, steps.printed_transform, **args))


def local_costs(S, X, B, lambda_c):
    return squares(X - B @ S) + lambda_c * np.sum(np.abs(S) * parts.distances(B, X), axis=0)


@measure
def lcc_code(S, X, B, lambda_c):
    best = steps.lcc_code(X=X, B=B, lambda_c=lambda_c)
    return excess(local_costs(S, X, B, lambda_c), local_costs(best, X, B, lambda_c), squares(X))


@measure
def lcc_supervised_code(S, X, Y, B, w, lambda_w, lambda_c):
    best = steps.lcc_supervised_code(X=X, Y=Y, B=B, w=w, lambda_w=lambda_w, lambda_c=lambda_c)

    def costs(codes):
        return local_costs(codes, X, B, lambda_c) + lambda_w * squares(Y - w.T @ codes)

    return excess(costs(S), costs(best), squares(X) + lambda_w * squares(Y))


def ridge_costs(w, b, S, Y, penalty):
    """The cost of each output."""
    return squares(Y.T - S.T @ w - b) + penalty * squares(w)


@measure
def lcc_basis(answer, X, Y, S, B, lambda_c, nu):
    new_B, w = answer
    best_B, best_w = steps.lcc_basis(X=X, Y=Y, S=S, B=B, lambda_c=lambda_c, nu=nu)
    of_B = excess(local_costs(S, X, new_B, lambda_c).sum(), local_costs(S, X, best_B, lambda_c).sum(), norm(X) ** 2)
    of_w = excess(ridge_costs(w, 0, S, Y, nu), ridge_costs(best_w, 0, S, Y, nu), squares(Y.T))
    return max(of_B, of_w)


@measure
def ridge(answer, S, Y, lambda_r):
    best = steps.ridge(S=S, Y=Y, lambda_r=lambda_r)
    return excess(ridge_costs(*answer, S, Y, lambda_r), ridge_costs(*best, S, Y, lambda_r), squares(Y.T))
