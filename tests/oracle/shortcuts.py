"""Ports with a shortcut that is exact on easy data. Each has a right twin, which takes the same idea with care."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg as la

from oracle import ports
from sparseref.oracle.suite.hard import Hard


class Shortcut(NamedTuple):
    step: str
    kind: str
    shown_by: str  # a hard case
    wrong: Callable
    right: Callable

    def __str__(self):
        return f"{self.step}: {self.kind}"


def hard_case(step, name):
    return Hard(step, name).case()


def half(M):
    """Eleven significant bits, without float16's narrow range."""
    mantissa, exponent = np.frexp(M)
    return np.ldexp(mantissa.astype(np.float16).astype(M.dtype), exponent)


def conjugate_gradients(M, V, steps=10**4, tol=1e-13):
    """M / V, row by row, with V's diagonal as the preconditioner."""
    root = np.sqrt(np.where(V.diagonal() > 0, V.diagonal(), 1))
    V, rows = V / root / root[:, None], []
    for b in np.atleast_2d(M) / root:
        x, r, p = np.zeros_like(b), b, b
        for _ in range(steps):
            if la.norm(r) <= tol * la.norm(b):
                break
            Vp, before = V @ p, r @ r
            step = before / (p @ Vp)
            x, r = x + step * p, r - step * Vp
            p = r + (r @ r) / before * p
        rows.append(x / root)
    return np.reshape(rows, M.shape)


# Pursuits. A score is given the correlations, the atoms' lengths, the unit atoms and the picks so far.

def shortlist(size, refreshed):
    listed = []

    def score(correlations, norms, U, picks):
        if refreshed or not picks:
            listed[:] = np.argsort(-np.abs(correlations))[:size]
        return np.abs(correlations) * np.isin(np.arange(len(norms)), listed)
    return score


def unlike_the_picks(cosine):
    def score(correlations, norms, U, picks):
        return np.abs(correlations) * (np.abs(U[:, picks].T @ U).max(axis=0, initial=0) < cosine)
    return score


def positive_on_positive_atoms(trusted):
    def score(correlations, norms, U, picks):
        assumed = U.min() >= 0 and correlations.max() > 0 and trusted(correlations)
        return correlations if assumed else np.abs(correlations)
    return score


def scores_in_half(correlations, norms, U, picks):
    return half(np.abs(correlations))


def finalists_in_half(correlations, norms, U, picks):
    rough = half(np.abs(correlations))
    return np.abs(correlations) * (rough == rough.max())


def refit(**options):
    return lambda D, z: conjugate_gradients(z @ D, D.T @ D, **options)


def refit_above(cutoff):
    return lambda D, z: la.pinv(D, rtol=cutoff) @ z


# Least squares: each is M / V.

def cut(rtol, unit_diagonal=False):
    def divide(M, V):
        root = np.sqrt(np.where(V.diagonal() > 0, V.diagonal(), 1)) if unit_diagonal else np.ones(len(V))
        values, U = la.eigh(V / root / root[:, None])
        kept = values > rtol * values[-1]
        return M / root @ U[:, kept] / values[kept] @ U[:, kept].T / root
    return divide


def jitter(share):
    """A share of each diagonal entry is added to it, and an unused atom gets a 1."""
    return lambda M, V: np.linalg.solve(V + np.diag(share * V.diagonal() + (V.diagonal() == 0)), M.T).T


def leading(energy):
    def divide(M, V):
        values = la.eigvalsh(V)[::-1]
        return cut(max(values[np.argmax(np.cumsum(values) >= energy * values.sum())] / values[0] / 2, 1e-14))(M, V)
    return divide


def neighbours(count):
    """Only the largest entries of each row of V."""
    def divide(M, V):
        kept = np.abs(V) >= np.sort(np.abs(V), axis=1)[:, [-min(count, len(V))]]
        return CAREFUL(M, V * (kept | kept.T))
    return divide


def in_half(M, V):
    return CAREFUL(M, half(V))


CAREFUL = cut(1e-13, unit_diagonal=True)


# Lassos: each is given unit atoms F, samples Z and penalties P.

def growing(first, rounds):
    """Solve on the `first` atoms; then, for so many rounds, add those that violate the optimality conditions."""
    def solver(F, Z, P):
        S = np.zeros_like(P)
        for z, p, s in zip(Z.T, P.T, S.T, strict=True):
            listed = first(F.T @ z, p)
            for _ in range(rounds + 1):
                s[listed] = ports.active_set(F[:, listed], z, p[listed]) if listed.any() else 0
                violators = ~listed & (2 * np.abs(F.T @ (z - F @ s)) > p)
                if not violators.any():
                    break
                listed |= violators
        return S
    return solver


def nearest(count):
    return lambda correlations, p: p <= np.sort(p)[:count][-1]


def above_their_penalty(correlations, p):
    return 2 * np.abs(correlations) > p


def with_the_first_signs(F, Z, P):
    """An atom is barred if its coefficient takes another sign than its correlation with the sample."""
    S = ports.exact(F, Z, P)
    barred = S * (F.T @ Z) < 0
    return with_the_first_signs(F, Z, np.where(barred, 1e30, P)) if barred.any() else S


def descent(tol):
    """Coordinate descent, until a sweep moves no coefficient by `tol` of the sample."""
    def solver(F, Z, P):
        S, R = np.zeros_like(P), Z.copy()
        while True:
            before = S.copy()
            for atom, s, p in zip(F.T, S, P, strict=True):
                target = s + atom @ R
                change = target - np.clip(target, -p / 2, p / 2) - s
                s += change
                R -= np.outer(atom, change)
            if (np.abs(S - before) <= tol * la.norm(Z, axis=0)).all():
                return S
    return solver


def elastic(share):
    return lambda F, Z, P: ports.exact(np.vstack([F, share**0.5 * np.eye(len(P))]), np.vstack([Z, 0 * P]), P)


def in_leading_directions(share):
    """Without the directions in which the atoms have less than this share of their largest energy."""
    def solver(F, Z, P):
        U, sigma, _ = la.svd(F, full_matrices=False)
        U = U[:, sigma**2 >= share * sigma[0] ** 2]
        return ports.exact(U.T @ F, U.T @ Z, P)
    return solver


def distances_in_half(X, B):
    return half(ports.squared_distances(X, B))


# Eigen-steps.

def subspace_iteration(K, d, steps=10**4, tol=1e-11):
    V = np.random.default_rng(0).standard_normal((len(K), min(2 * d, len(K))))
    for _ in range(steps):
        Q = la.qr(V, mode="economic")[0]
        V = K @ Q
        values, U = (part[..., :-d - 1:-1] for part in la.eigh(Q.T @ V))
        if la.norm(V @ U - Q @ U * values, axis=0).max() <= tol * values[0]:
            break
    return Q @ U / np.sqrt(values)


def on_landmarks(K, d, count):
    W = ports.whitening(K[:count, :count])
    return np.pad(W @ la.svd(W.T @ K[:count], full_matrices=False)[0][:, :d], ((0, len(K[count:])), (0, 0)))


def floored(K, d, share):
    values, V = (part[..., :-d - 1:-1] for part in la.eigh(K))
    return V / np.sqrt(np.maximum(values, share * values[0]))


def up_to_energy(share):
    def basis(K):
        W = ports.whitening(K)
        values = 1 / (W * W).sum(axis=0)
        return W[:, np.cumsum(values) - values <= share * values.sum()]
    return basis


def whitened_with_jitter(share):
    return lambda K: ports.whitening(K + share * K.trace() * np.eye(len(K)))


def of_negative_eigenvalues(K, labels, A, D, atom_labels, X):
    """It expects d negative eigenvalues, and so orders them by magnitude with the positive ones last."""
    B, W = la.pinv(A.T @ K) @ D, ports.whitening(K)
    values, V = la.eigh(W.T @ ports.scatter(K, labels, B, atom_labels, X) @ W)
    A = W @ V[:, np.lexsort([-np.abs(values), values > 0])[:A.shape[1]]]
    return A, A.T @ K @ B


def options(step, kind, shown_by, option, wrong, right):
    return Shortcut(step, kind, shown_by, *(partial(getattr(ports, step), **{option: each}) for each in (wrong, right)))


def start(kind, shown_by, function, option, wrong, right):
    return Shortcut("mrc_init", kind, shown_by, *(partial(function, **{option: each}) for each in (wrong, right)))


SHORTCUTS = [
    options("omp", "a shortlist of 512", "slow_decay", "score", shortlist(512, False), shortlist(512, True)),
    options("mrc_code", "a shortlist of 64", "non_negative", "score", shortlist(64, False), shortlist(64, True)),
    options("omp", "no atom near a pick", "one_bundle", "score", unlike_the_picks(0.99), unlike_the_picks(1 - 1e-13)),
    options("mrc_residuals", "positive codes for positive data", "non_negative", "score",
            positive_on_positive_atoms(lambda each: True), positive_on_positive_atoms(lambda each: each.min() >= 0)),
    options("omp", "ten steps for the refit", "nearly_dependent", "solve", refit(steps=10), refit(tol=1e-15)),
    options("mrc_residuals", "a cut-off in the refit", "very_far", "solve", refit_above(1e-3), refit_above(1e-12)),
    options("mrc_code", "a stop at a thousandth", "nearly_exact", "stop",
            lambda z: 1e-3 * la.norm(z), lambda z: 1e-9 * la.norm(z)),
    options("omp", "scores in half precision", "one_pick", "score", scores_in_half, finalists_in_half),

    options("mrc_dictionary", "a cut-off of 1e-10", "short_atom", "divide", cut(1e-10), CAREFUL),
    options("mrc_dictionary", "a jitter of 1e-9", "nearly_dependent", "divide", jitter(1e-9), jitter(1e-15)),
    options("mrc_dictionary", "twenty steps", "slow_decay", "divide",
            partial(conjugate_gradients, steps=20), conjugate_gradients),
    options("lcc_basis", "thirty steps", "nearly_dependent", "divide",
            partial(conjugate_gradients, steps=30), conjugate_gradients),
    options("lcc_basis", "99.99% of the spectrum", "fast_decay", "divide", leading(0.9999), CAREFUL),
    options("lcc_basis", "64 neighbours of each atom", "digits", "divide", neighbours(64), neighbours(10**6)),
    options("ridge", "a cut-off of 1e-10", "short_atom", "divide", cut(1e-10), CAREFUL),
    options("ridge", "a stop at a thousandth", "slow_decay", "divide",
            partial(conjugate_gradients, tol=1e-3), conjugate_gradients),
    options("ridge", "a Gram matrix in half precision", "local", "divide", in_half, CAREFUL),

    options("lcc_code", "the 64 nearest atoms", "fast_decay", "solver",
            growing(nearest(64), 0), growing(nearest(64), 10**4)),
    options("lcc_supervised_code", "the 32 nearest atoms", "tiny_penalty", "solver",
            growing(nearest(32), 0), growing(nearest(32), 10**4)),
    options("lcc_code", "only atoms above their penalty at the start", "coherent", "solver",
            growing(above_their_penalty, 0), growing(above_their_penalty, 10**4)),
    options("lcc_code", "the signs of the first correlations", "far", "solver", with_the_first_signs, ports.exact),
    options("lcc_code", "a thousand steps", "far", "solver",
            partial(ports.fista, iterations=1000), ports.careful_fista),
    options("lcc_supervised_code", "a stop at a thousandth", "near_and_far", "solver", descent(1e-3), ports.exact),
    options("lcc_code", "a jitter of 1e-6", "far", "solver", elastic(1e-6), elastic(1e-14)),
    options("lcc_supervised_code", "the atoms' spectrum cut at 1e-5", "very_far", "solver",
            in_leading_directions(1e-5), in_leading_directions(1e-26)),
    options("lcc_code", "the atoms' spectrum cut at 1e-7", "very_fast_decay", "solver",
            in_leading_directions(1e-7), in_leading_directions(1e-26)),
    options("lcc_supervised_code", "distances in half precision", "far", "distances",
            distances_in_half, ports.squared_distances),

    start("twenty steps", "digits_narrow", subspace_iteration, "steps", 20, 10**4),
    start("a stop at 1e-4", "far", subspace_iteration, "tol", 1e-4, 1e-11),
    start("256 landmarks", "clusters", on_landmarks, "count", 256, 10**6),
    start("a floor of 1e-6 on the eigenvalues", "very_fast_decay", floored, "share", 1e-6, 1e-14),
    options("mrc_transform", "99.9% of the spectrum", "sensors_rbf", "basis", up_to_energy(0.999), up_to_energy(1)),
    options("mrc_transform", "256 eigenvectors of K", "clusters", "basis",
            lambda K: ports.whitening(K)[:, :256], ports.whitening),
    options("mrc_transform", "a jitter of 1e-9", "very_fast_decay", "basis",
            whitened_with_jitter(1e-9), partial(ports.whitening, cutoff=1e-12)),
    options("mrc_transform", "a cut-off in (17)", "very_fast_decay", "coefficients",
            lambda K, A, D: la.pinv(A.T @ K, rtol=1e-2) @ D, lambda K, A, D: la.pinv(A.T @ K, rtol=1e-12) @ D),
    options("mrc_transform", "B in half precision", "clusters", "coefficients",
            lambda K, A, D: half(la.pinv(A.T @ K) @ D), None),
    Shortcut("mrc_transform", "d negative eigenvalues", "low_rank", of_negative_eigenvalues, ports.mrc_transform),
]
