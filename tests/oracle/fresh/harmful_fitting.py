"""Harmful ports of `mrc_dictionary`, `lcc_basis` and `ridge`. Each stands below its witness."""

import numpy as np
from scipy import linalg, sparse

from . import harm, inputs, parts
from .port import register
from .solvers import shrunk, solve_gram

PORTS = {}


def atom_with_only_negative_codes(step):
    args = inputs.coded(inputs.labelled(1, N=60))
    args["X"][5] = -np.abs(args["X"][5])
    return harm.mrc_dictionary(step, args)


@register(PORTS, "mrc_dictionary", atom_with_only_negative_codes)
def dictionary_signed_usage(Z, labels, D, atom_labels, X, alpha=None):
    """Finds the used atoms by a maximum without an absolute value, and so zeroes one whose codes are all negative."""

    def update(E, X_c, weight):
        used = X_c.max(axis=1) > 0
        return parts.class_atoms(E, X_c * used[:, None], weight)

    return parts.sweep(Z, labels, D, atom_labels, X, alpha, update)


def class_used_only_by_others(step):
    args = inputs.labelled(2, N=40)
    args["labels"][args["labels"] == 1] = 0
    return harm.mrc_dictionary(step, inputs.coded(args))


@register(PORTS, "mrc_dictionary", class_used_only_by_others)
def dictionary_skips_empty_classes(Z, labels, D, atom_labels, X, alpha=None):
    """Sweeps only the classes that have samples, although other classes' samples use the remaining atoms."""
    return parts.sweep(Z, labels, D, atom_labels, X, alpha, classes=np.unique(labels))


def atoms_of_unequal_length(step):
    args = inputs.labelled(3, N=60)
    args["D"][:, 1] *= 1e6
    return harm.mrc_dictionary(step, inputs.coded(args))


@register(PORTS, "mrc_dictionary", atoms_of_unequal_length)
def dictionary_trace_jitter(Z, labels, D, atom_labels, X, alpha=None):
    """Steadies Cholesky with 1e-11 of the trace, which swamps the small codes of a long atom."""

    def update(E, X_c, weight):
        V = (X_c * weight) @ X_c.T
        jitter = 1e-11 * np.trace(V) or 1.0
        return linalg.cho_solve(linalg.cho_factor(V + jitter * np.eye(len(V))), X_c @ E.T).T

    return parts.sweep(Z, labels, D, atom_labels, X, alpha, update)


def rare_class_at_the_end(step):
    rng = np.random.default_rng(4)
    args = inputs.coded(inputs.labelled(4))
    args["labels"] = np.repeat([0, 1, 2], [520, 512, 7])
    own = args["atom_labels"][:, None] == args["labels"]
    args["X"] = own * rng.standard_normal(own.shape)
    args["Z"] = args["D"] @ args["X"] + 0.1 * rng.standard_normal((8, 1039))
    return harm.mrc_dictionary(step, args)


@register(PORTS, "mrc_dictionary", rare_class_at_the_end)
def dictionary_threads_drop_remainder(Z, labels, D, atom_labels, X, alpha=None):
    """Gives each thread N // threads samples, one thread per 128 from 1024 on, and nobody takes the remainder."""
    N = Z.shape[1]
    threads = 1 if N < 1024 else N // 128
    share = N // threads

    def update(E, X_c, weight):
        chunks = [slice(thread * share, (thread + 1) * share) for thread in range(threads)]
        V = sum((X_c[:, chunk] * weight[chunk]) @ X_c[:, chunk].T for chunk in chunks)
        M = sum(X_c[:, chunk] @ E[:, chunk].T for chunk in chunks)
        return solve_gram(V, M).T

    return parts.sweep(Z, labels, D, atom_labels, X, alpha, update)


def basis_system(X, S, lambda_c):
    """The two sides of the normal equations for Bᵀ."""
    G = S @ S.T + lambda_c * np.diag(np.abs(S).sum(axis=1))
    return G, (S + lambda_c * np.abs(S)) @ X.T


def seventy_thousand_samples(step):
    return harm.lcc_basis(step, inputs.basis(5, d=2, m=4, n=70_000))


@register(PORTS, "lcc_basis", seventy_thousand_samples)
def basis_short_indices(X, Y, S, B, lambda_c, nu):
    """Compresses the codes with 16-bit sample indices, which wrap round beyond 65,536 samples."""
    atom, sample = np.nonzero(S)
    S = sparse.coo_array((S[atom, sample], (atom, sample.astype(np.uint16))), shape=S.shape).toarray()
    return parts.local_basis(X, S, B, lambda_c), shrunk(S, Y, nu)


def overlapping_codes(step):
    rng = np.random.default_rng(6)
    args = inputs.basis(6, d=2, m=80, n=160, lambda_c=1e-6)
    position = rng.uniform(0, 80, 160)
    args["S"] = np.exp(-((np.arange(80)[:, None] - position) ** 2) / 4)
    args["X"] = rng.standard_normal((2, 80)) @ args["S"]
    return harm.lcc_basis(step, args)


@register(PORTS, "lcc_basis", overlapping_codes)
def basis_conjugate_gradient_budget(X, Y, S, B, lambda_c, nu):
    """Improves B by at most 30 steps of conjugate gradients, too few for many atoms with overlapping codes."""
    G, M = basis_system(X, S, lambda_c)
    diagonal = np.where(G.diagonal() > 0, G.diagonal(), 1)
    B = B.copy()
    for row, target in zip(B, M.T, strict=True):
        r = target - G @ row
        direction = r / diagonal
        size = r @ direction
        floor = 1e-28 * size
        for _ in range(30):
            curvature = direction @ G @ direction
            if size <= floor or curvature <= 0:
                break
            row += size / curvature * direction
            r -= size / curvature * (G @ direction)
            previous = size
            size = r @ (r / diagonal)
            direction = r / diagonal + size / previous * direction
    return B, shrunk(S, Y, nu)


def unused_atom_and_no_ridge(step):
    args = inputs.basis(7, nu=0.0)
    args["S"][3] = 0
    return harm.lcc_basis(step, args)


@register(PORTS, "lcc_basis", unused_atom_and_no_ridge)
def basis_cholesky_for_weights(X, Y, S, B, lambda_c, nu):
    """Solves for w by Cholesky on all the atoms, which fails for ν = 0 as soon as one is unused."""
    factor = linalg.cho_factor(S @ S.T + nu * np.eye(len(S)))
    return parts.local_basis(X, S, B, lambda_c), linalg.cho_solve(factor, S @ Y.T)


def map_coordinates_in_metres(step):
    rng = np.random.default_rng(8)
    args = inputs.basis(8, d=2, m=4, n=3000)
    args["S"] = rng.dirichlet(np.full(4, 0.3), 3000).T
    args["X"] = (5e6 + 1e4 * args["B"]) @ args["S"] + 100 * rng.standard_normal((2, 3000))
    return harm.lcc_basis(step, args)


@register(PORTS, "lcc_basis", map_coordinates_in_metres)
def basis_fixed_point_atomics(X, Y, S, B, lambda_c, nu):
    """Makes its sums reproducible with 32.32 fixed-point atomics, whose range ends at about two thousand million."""
    G, _ = basis_system(X, S, lambda_c)
    weight = S + lambda_c * np.abs(S)
    totals = [np.rint(weight * row * 2.0**32).astype(np.int64).sum(axis=1) for row in X]
    return solve_gram(G, np.transpose(totals) / 2.0**32).T, shrunk(S, Y, nu)


def feature_with_a_large_mean(step):
    args = inputs.regression(9)
    args["S"][2] += 1.7e9
    return harm.ridge(step, args)


@register(PORTS, "ridge", feature_with_a_large_mean)
def ridge_one_pass_covariance(S, Y, lambda_r):
    """Centres the Gram matrix after forming it, which cancels when a feature's mean dwarfs its spread."""
    mean = S.mean(axis=1)
    G = S @ S.T - S.shape[1] * np.outer(mean, mean)
    w = solve_gram(G + lambda_r * np.eye(len(S)), S @ parts.centred(Y).T)
    return w, parts.intercept(S, Y, w)


def wide_and_barely_penalised(step):
    args = inputs.regression(10, m=30, n=12, lambda_r=1e-6)
    args["S"] *= 255
    return harm.ridge(step, args)


@register(PORTS, "ridge", wide_and_barely_penalised)
def ridge_woodbury(S, Y, lambda_r):
    """With fewer samples than features it uses Woodbury's identity, whose difference cancels for a small penalty."""
    S_0 = parts.centred(S)
    Y_0 = parts.centred(Y)
    m, n = S.shape
    if n >= m or lambda_r == 0:
        w = shrunk(S_0, Y_0, lambda_r)
    else:
        M = S_0 @ Y_0.T
        w = (M - S_0 @ np.linalg.solve(S_0.T @ S_0 + lambda_r * np.eye(n), S_0.T @ M)) / lambda_r
    return w, parts.intercept(S, Y, w)


def two_blocks_sorted_by_class(step):
    args = inputs.regression(11, n=1024)
    second = np.arange(1024) >= 512
    args["S"][0] = second * (1 + 0.1 * args["S"][0])
    args["Y"] = np.array([second, ~second], dtype=float)
    return harm.ridge(step, args)


@register(PORTS, "ridge", two_blocks_sorted_by_class)
def ridge_merge_without_means(S, Y, lambda_r):
    """Adds up the covariances of blocks of 512 samples, and forgets the term for the differences of their means."""
    blocks = [slice(start, start + 512) for start in range(0, S.shape[1], 512)]
    S_0 = np.hstack([parts.centred(S[:, block]) for block in blocks])
    Y_0 = np.hstack([parts.centred(Y[:, block]) for block in blocks])
    w = shrunk(S_0, Y_0, lambda_r)
    return w, parts.intercept(S, Y, w)


def outputs_in_different_units(step):
    args = inputs.regression(12, m=12, n=60)
    args["Y"][0] = 1e9 * args["S"][11]
    return harm.ridge(step, args)


@register(PORTS, "ridge", outputs_in_different_units)
def ridge_compressed_outputs(S, Y, lambda_r):
    """Solves only for the principal components of Y above 1e-7 of the first, which loses an output in small units."""
    Y_0 = parts.centred(Y)
    U, sigma, _ = np.linalg.svd(Y_0, full_matrices=False)
    U = U[:, sigma > 1e-7 * sigma[0]]
    w = shrunk(parts.centred(S), U.T @ Y_0, lambda_r) @ U.T
    return w, parts.intercept(S, Y, w)
