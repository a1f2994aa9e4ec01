"""Sound general solvers, shared by the right ports and by the sound parts of the harmful ones."""

import numpy as np
from numpy.linalg import norm
from scipy import linalg

EPS = np.finfo(float).eps
STOP = 1e-12  # a correlation below this share of the sample's length is none
NOISE = 16 * EPS


def unit_atoms(D):
    """The atoms at unit length, and their lengths. A zero atom stays zero, with length 1."""
    length = norm(D, axis=0)
    length[length == 0] = 1
    return D / length, length


def remainder(Q, V):
    """The part of V orthogonal to the orthonormal columns of Q. The second pass removes the first one's rounding."""
    V = V - Q @ (Q.T @ V)
    return V - Q @ (Q.T @ V)


def pursue(unit, z, T0, least_pivot=0.0):
    """OMP by a growing Gram-Schmidt basis: the support, its coefficients and the residual."""
    most = min(T0, *unit.shape)
    Q = np.zeros((len(z), most))
    support = []
    r = z
    for k in range(most):
        correlation = np.abs(unit.T @ r)
        j = int(correlation.argmax())
        h = remainder(Q[:, :k], unit[:, j])
        if correlation[j] <= STOP * norm(z) or h @ h <= least_pivot:
            break
        support.append(j)
        Q[:, k] = h / norm(h)
        r = remainder(Q[:, : k + 1], r)
    Q = Q[:, : len(support)]
    return support, linalg.solve_triangular(Q.T @ unit[:, support], Q.T @ z), r


def greedy_codes(D, Z, T0, least_pivot=0.0):
    """The OMP codes of the columns of Z, for D as given."""
    unit, length = unit_atoms(D)
    X = np.zeros((D.shape[1], Z.shape[1]))
    for i, z in enumerate(Z.T):
        support, values, _ = pursue(unit, z, T0, least_pivot)
        X[support, i] = values / length[support]
    return X


def greedy_errors(D, Z, T0):
    """The squared residual that OMP leaves of each column of Z."""
    unit, _ = unit_atoms(D)
    return np.array([norm(pursue(unit, z, T0)[2]) ** 2 for z in Z.T])


def least_squares(A, T, cutoff=None):
    """A W that minimises ‖T − AW‖, by a pivoted complete orthogonal factorisation at unit column lengths."""
    W = np.zeros((A.shape[1], T.shape[1]))
    used = A.any(axis=0)
    if not used.any() or T.size == 0:
        return W
    unit, length = unit_atoms(A[:, used])
    cutoff = cutoff or 4 * EPS * max(unit.shape)
    solution = linalg.lstsq(unit, T, cond=cutoff, lapack_driver="gelsy")[0]
    solution += linalg.lstsq(unit, T - unit @ solution, cond=cutoff, lapack_driver="gelsy")[0]
    W[used] = solution / length[:, None]
    return W


def shrunk(S, Y, penalty, prior=None):
    """A W that minimises ‖Y − WᵀS‖² + Σ penalty_j ‖W_j − prior_j‖². The default prior is zero."""
    root = np.sqrt(np.broadcast_to(penalty, len(S)))
    pull = np.zeros((len(S), len(Y))) if prior is None else root[:, None] * prior
    return least_squares(np.vstack([np.diag(root), S.T]), np.vstack([pull, Y.T]))


def solve_gram(G, M):
    """A solution of GW = M for a semidefinite G, which may be singular."""
    scale = np.sqrt(np.abs(G.diagonal()))[:, None]
    scale[scale == 0] = 1
    return linalg.pinvh(G / scale / scale.T, rtol=1e-13) @ (M / scale) / scale


def soft(V, threshold):
    """Soft thresholding."""
    return np.sign(V) * np.maximum(np.abs(V) - threshold, 0)


def face_minimum(A, z, t, signs):
    """The minimiser of ‖z − As‖² + 2 Σ t_j signs_j s_j on the independent atoms whose sign is not zero."""
    support = np.flatnonzero(signs)
    Q, R = np.linalg.qr(A[:, support])
    pull = linalg.solve_triangular(R, (signs * t)[support], trans="T")
    s = np.zeros(len(t))
    s[support] = linalg.solve_triangular(R, Q.T @ z - pull)
    return s


def advance(s, direction, blocking):
    """Move s along the direction until the first of the blocking coefficients is zero."""
    index = np.flatnonzero(blocking)
    distance = -s[index] / direction[index]
    s = s + distance.min() * direction
    s[index[distance.argmin()]] = 0
    return s


def descend(A, z, t, s, signs):
    """From s, the minimum of its orthant's face, or of a smaller face if coefficients reach zero on the way."""
    while True:
        target = face_minimum(A, z, t, signs)
        crossing = target * signs < 0
        if not crossing.any():
            return target
        s = advance(s, target - s, crossing)
        s[s * signs < 0] = 0
        signs = np.sign(s)


def entries(A, z, t, s):
    """For each atom that would lower the cost of a face's minimum s, worst first: a start and the signs to go with."""
    support = np.flatnonzero(s)
    Q, R = np.linalg.qr(A[:, support])
    U = linalg.solve_triangular(R, Q.T @ A)
    H = remainder(Q, A)
    r = remainder(Q, z)
    correlation = U.T @ (np.sign(s) * t)[support] + H.T @ r
    spread = 1 + np.abs(U).sum(axis=0)
    height = norm(H, axis=0)
    rounding = NOISE * (spread * norm(z - A @ s) + height * (norm(z) + np.abs(s).sum()))
    violation = np.where(s == 0, np.abs(correlation) - t - rounding, 0)
    for j in np.argsort(-violation)[: np.count_nonzero(violation > 0)]:
        sign = np.sign(correlation[j])
        start = s
        if height[j] <= NOISE * spread[j]:  # in the span of the support: it must take another atom's place
            direction = np.zeros(len(s))
            direction[support] = -sign * U[:, j]
            direction[j] = sign
            blocking = direction * np.sign(s) < -NOISE * spread[j]
            if not blocking.any():
                continue
            start = advance(s, direction, blocking)
        signs = np.sign(start)
        signs[j] = sign
        yield start, signs


def lasso(A, z, penalty):
    """An s that minimises ‖z − As‖² + Σ penalty_j |s_j|, by a primal search that never meets a face twice."""
    A, length = unit_atoms(A)
    t = penalty / (2 * length)
    s = np.zeros(len(t))
    seen = {np.sign(s).astype(np.int8).tobytes()}
    while True:
        for start, signs in entries(A, z, t, s):
            trial = descend(A, z, t, start, signs)
            face = np.sign(trial).astype(np.int8).tobytes()
            if face not in seen:
                break
        else:
            return s / length
        seen.add(face)
        s = trial


def lasso_codes(A, Z, penalties, solve=lasso):
    """One weighted lasso for each column of Z. The penalties are (atoms, samples), or one number."""
    S = np.zeros((A.shape[1], Z.shape[1]))
    penalties = np.broadcast_to(penalties, S.shape)
    for i, z in enumerate(Z.T):
        S[:, i] = solve(A, z, penalties[:, i])
    return S
