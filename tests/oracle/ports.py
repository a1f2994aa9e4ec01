"""The steps again, sharing no code with the package. They compute in the precision of their arguments.

Keyword options choose among right algorithms, or plant one mistake. right.py and wrong.py name the combinations.
"""

import numpy as np
import scipy.linalg as la


def eps(M):
    return float(np.finfo(M.dtype).eps)


def by_qr(D, z):
    Q, R = la.qr(D, mode="economic")
    return la.solve_triangular(R, Q.T @ z)


def by_cholesky(D, z):
    try:
        return la.cho_solve(la.cho_factor(D.T @ D), D.T @ z)
    except la.LinAlgError:  # the atoms are independent, but their Gram matrix has lost that to rounding
        return by_qr(D, z)


def by_pinv(D, z):
    return la.pinv(D) @ z


def omp(D, Z, T0, solve=by_qr, pick=np.argmax, score=None, stop=None, gram=False, orthogonal=True, guarded=True):
    norms = np.sqrt((D * D).sum(axis=0))
    units = np.where(norms > 0, norms, 1).astype(D.dtype)
    U = D / units
    G = U.T @ U
    X = np.zeros((D.shape[1], Z.shape[1]), D.dtype)
    for z, x in zip(Z.T, X.T, strict=True):
        picks = []
        threshold = stop(z) if stop else np.sqrt(eps(D)) * la.norm(z)
        for _ in range(min(T0, len(x))):
            correlations = U.T @ z - G @ x if gram else U.T @ (z - U @ x)
            correlations[picks] = 0
            scores = score(correlations, norms, U, picks) if score else np.abs(correlations)
            k = int(pick(scores))
            if abs(correlations[k]) <= threshold:
                break
            if guarded and np.linalg.matrix_rank(U[:, [*picks, k]]) <= len(picks):  # its correlation is only rounding
                break
            picks.append(k)
            if orthogonal:
                x[picks] = solve(U[:, picks], z)
            else:
                x[k] = correlations[k]
    return X / units[:, None]


def mrc_code(Z, labels, D, atom_labels, T0, alpha=None, gamma=lambda C: (C / (C - 1)) ** 0.5, own=0, merged=False,
             **options):
    C = int(atom_labels.max()) + 1
    root = gamma(C) if alpha is None else alpha**0.5
    X = np.zeros((D.shape[1], Z.shape[1]), D.dtype)
    for c in np.unique(labels):
        blocks = [(own if i == c else root) * D * (atom_labels == i) for i in range(C)]
        expanded = np.vstack([D, sum(blocks)] if merged else [D, *blocks])
        padded = np.pad(Z[:, labels == c], ((0, len(expanded) - len(Z)), (0, 0)))
        X[:, labels == c] = omp(expanded, padded, T0, **options)
    return X


def mrc_residuals(Z, D, atom_labels, T0, subtract=False, together=False, **options):
    rows = []
    for c in range(atom_labels.max() + 1):
        own = atom_labels == c
        fit = D[:, own] @ (omp(D, Z, T0)[own] if together else omp(D[:, own], Z, T0, **options))
        rows.append((Z * Z).sum(axis=0) - (Z * fit).sum(axis=0) if subtract else ((Z - fit) ** 2).sum(axis=0))
    return np.array(rows)


def diagonal_roots(V):
    """The divisors that scale V to a unit diagonal. A zero row gets 1."""
    root = np.sqrt(V.diagonal())
    root[root == 0] = 1
    return root


def right_divide(M, V):
    """M V⁻¹. V is scaled to a unit diagonal, lest the cutoff drop short rows, and no inverse is formed."""
    root = diagonal_roots(V)
    values, E = la.eigh(V / root / root[:, None])
    keep = values > 30 * eps(V) * values[-1]
    F = E[:, keep] / root[:, None]
    return (M @ F / values[keep]) @ F.T


def mrc_dictionary(Z, labels, D, atom_labels, X, alpha=None, weight=lambda C: C / (C - 1), divide=right_divide,
                   order=list, in_turn=True, keep=False):
    C = int(atom_labels.max()) + 1
    alpha = weight(C) if alpha is None else alpha
    new = D.copy()
    for c in order(range(C)):
        own = (atom_labels == c) & (X.any(axis=1) | (not keep))
        if own.any():
            others = atom_labels != c
            E = Z - (new if in_turn else D)[:, others] @ X[others]
            wrong = X[own][:, labels != c]
            new[:, own] = divide(E @ X[own].T, X[own] @ X[own].T + alpha * wrong @ wrong.T)
    return new


def whitening(K, cutoff=None):
    """A basis of the range of K that is orthonormal under K, dominant directions first."""
    values, V = la.eigh(K)
    keep = values > (30 * eps(K) if cutoff is None else cutoff) * values[-1]
    return (V[:, keep] / np.sqrt(values[keep]))[:, ::-1]


def mrc_init(K, d):
    return whitening(K)[:, :d]


def scatter(K, labels, B, atom_labels, X, own=lambda C: C - 1, other=1):
    """R1 - R2, term by term."""
    C = int(atom_labels.max()) + 1
    R = np.zeros_like(K)
    for i in range(C):
        E = K - K @ B[:, atom_labels == i] @ X[atom_labels == i]
        R += own(C) * E[:, labels == i] @ E[:, labels == i].T - other * E[:, labels != i] @ E[:, labels != i].T
    return R


def mrc_transform(K, labels, A, D, atom_labels, X, basis=whitening, choose=lambda V, d: V[:, :d], coefficients=None,
                  **weights):
    B = coefficients(K, A, D) if coefficients else la.pinv(A.T @ K) @ D
    W = basis(K)
    A = W @ choose(la.eigh(W.T @ scatter(K, labels, B, atom_labels, X, **weights) @ W)[1], A.shape[1])
    return A, A.T @ K @ B


def printed_init(K, d):
    return la.eigh(K)[1][:, :-d - 1:-1]


def printed_transform(K, labels, A, D, atom_labels, X, **options):
    return mrc_transform(K, labels, A, D, atom_labels, X, basis=lambda K: np.eye(len(K), dtype=K.dtype), **options)


def active_set(F, z, p):
    """min |z - F s|^2 + p.|s| on unit atoms: add the worst violator, and walk until the signs agree."""
    s, signs = np.zeros((2, F.shape[1]), F.dtype)
    for _ in range(20 * len(s)):
        slopes = F.T @ (z - F @ s)
        excess = np.where(signs == 0, np.abs(slopes) - p / 2, 0)
        if excess.max() <= 20 * eps(F) * (la.norm(z) + np.abs(s).sum()):
            break
        signs[excess.argmax()] = np.sign(slopes[excess.argmax()])
        while (on := signs != 0).any():
            _, sigma, Vt = la.svd(F[:, on])
            dependent = len(sigma) < on.sum() or sigma[-1] < 100 * eps(F)
            if dependent:
                move = Vt[-1] * (-1 if Vt[-1] @ (p * signs)[on] > 0 else 1)
            else:
                move = Vt.T @ (Vt @ (F[:, on].T @ (z - F @ s) - (p * signs)[on] / 2) / sigma**2)
            closing = move * signs[on] < 0
            times = np.where(closing, -s[on] / np.where(closing, move, 1), np.inf)
            if times.min() >= (np.inf if dependent else 1):
                s[on] += 0 if dependent else move
                break
            s[on] += times.min() * move
            k = np.flatnonzero(on)[times.argmin()]
            s[k] = signs[k] = 0
    return s


def exact(F, Z, P):
    return np.column_stack([active_set(F, z, p) for z, p in zip(Z.T, P.T, strict=True)])


def fista(F, Z, P, iterations=20000, lowest=-np.inf):
    """Batched, with restarts. It runs until its steps are down to rounding, or to its cap."""
    L = la.norm(F, 2) ** 2 or 1  # if every atom is zero, any step will do
    S = ahead = np.zeros_like(P)
    t = np.ones(P.shape[1], F.dtype)
    for _ in range(iterations):
        moved = ahead + F.T @ (Z - F @ ahead) / L
        new = np.maximum(moved - np.clip(moved, -P / (2 * L), P / (2 * L)), lowest)
        if (np.abs(new - ahead) <= 8 * eps(F) * (np.abs(new).max(axis=0) + np.abs(Z).max(axis=0) / L)).all():
            return new
        t = np.where(((ahead - new) * (new - S)).sum(axis=0) > 0, 1, t + 0.5)
        S, ahead = new, new + (t - 1) / (t + 0.5) * (new - S)
    return S


def careful_fista(F, Z, P):
    """Small steps do not prove that FISTA has arrived, so a code whose slopes are still off is solved again."""
    S = fista(F, Z, P)
    slopes = F.T @ (Z - F @ S)
    off = np.where(S == 0, np.abs(slopes) - P / 2, np.abs(slopes - np.sign(S) * P / 2))
    unfinished = off.max(axis=0) > 20 * eps(F) * (la.norm(Z, axis=0) + np.abs(S).sum(axis=0))
    if unfinished.any():
        S[:, unfinished] = exact(F, Z[:, unfinished], P[:, unfinished])
    return S


def squared_distances(X, B):
    return ((B[:, :, None] - X[:, None, :]) ** 2).sum(axis=0)


def expanded_distances(X, B):
    return np.maximum((B * B).sum(axis=0)[:, None] - 2 * B.T @ X + (X * X).sum(axis=0), 0)


def lasso(F, Z, P, solver):
    norms = np.sqrt((F * F).sum(axis=0))
    units = np.where(norms > 0, norms, 1).astype(F.dtype)
    return solver(F / units, Z, P / units[:, None]) / units[:, None]


def lcc_code(X, B, lambda_c, solver=exact, distances=squared_distances):
    return lasso(B, X, lambda_c * distances(X, B), solver)


def lcc_supervised_code(X, Y, B, w, lambda_w, lambda_c, solver=exact, distances=squared_distances, with_labels=False):
    Z, F = np.vstack([X, lambda_w**0.5 * Y]), np.vstack([B, lambda_w**0.5 * w.T])
    return lasso(F, Z, lambda_c * (distances(Z, F) if with_labels else distances(X, B)), solver)


def l1_code(Z, labels, D, atom_labels, T0, lam, alpha=None, gamma=lambda C: (C / (C - 1)) ** 0.5, solver=exact):
    C = int(atom_labels.max()) + 1
    root = gamma(C) if alpha is None else alpha**0.5
    X = np.zeros((D.shape[1], Z.shape[1]), D.dtype)
    for c in np.unique(labels):
        expanded = np.vstack([D, *(root * D * (atom_labels == i) for i in range(C) if i != c)])
        padded = np.pad(Z[:, labels == c], ((0, len(expanded) - len(Z)), (0, 0)))
        X[:, labels == c] = lasso(expanded, padded, np.full_like(X[:, labels == c], lam), solver)
    return X


def lcc_basis(X, Y, S, B, lambda_c, nu, divide=right_divide, magnitude=np.abs, pull=1):
    used = S.any(axis=1)
    B, w, S = B.copy(), np.zeros((len(S), len(Y)), B.dtype), S[used]
    if used.any():
        weights = lambda_c * magnitude(S)
        B[:, used] = divide(X @ (S + pull * weights).T, S @ S.T + np.diag(weights.sum(axis=1)))
        w[used] = divide(Y @ S.T, S @ S.T + nu * np.eye(len(S), dtype=S.dtype)).T
    return B, w


def ridge(S, Y, lambda_r, divide=right_divide):
    centred, targets = S - S.mean(axis=1, keepdims=True), Y - Y.mean(axis=1, keepdims=True)
    w = divide(targets @ centred.T, centred @ centred.T + lambda_r * np.eye(len(S), dtype=S.dtype)).T
    return w, Y.mean(axis=1) - w.T @ S.mean(axis=1)


def rounded(function, dtype=np.float32):
    """The step in another precision. It refuses to return a result that numpy promoted on the way."""
    def step(**inputs):
        result = function(**{name: value.astype(dtype) if getattr(value, "dtype", None) == np.float64 else value
                             for name, value in inputs.items()})
        assert all(part.dtype == dtype for part in (result if isinstance(result, tuple) else [result]))
        return result
    return step
