"""Harmful ports of the two starts and the two transform steps. Each stands below its witness."""

import numpy as np
from numpy.linalg import norm
from scipy import linalg

from sparseref import steps

from . import harm, inputs, parts
from .port import register, register_factory
from .solvers import remainder

PORTS = {}


def slowly_falling_spectrum(step):
    return harm.mrc_init(step, {"K": inputs.rbf(inputs.points(1, 30, 300), 0.05), "d": 10})


@register(PORTS, "mrc_init", slowly_falling_spectrum)
def init_short_sketch(K, d):
    """Above 256 samples it trusts a random sketch after two power steps, which needs a fast-falling spectrum."""
    if len(K) <= 256:
        lam, V = parts.eigenpairs(K)
        return V[:, :d] / np.sqrt(lam[:d])
    basis = np.random.default_rng(0).standard_normal((len(K), d + 10))
    for _ in range(3):
        basis, _ = np.linalg.qr(K @ basis)
    lam, V = parts.ritz_pairs(K, basis, d)
    return V / np.sqrt(lam)


def data_in_small_units(step):
    Y = 1e-7 * inputs.points(2, 6, 30)
    return harm.mrc_init(step, {"K": Y.T @ Y, "d": 4})


@register(PORTS, "mrc_init", data_in_small_units)
def init_absolute_floor(K, d):
    """Guards the square root with a fixed floor of 1e-12, which rescales true eigenvalues of data in small units."""
    lam, V = parts.eigenpairs(K)
    return V[:, :d] / np.sqrt(np.maximum(lam[:d], 1e-12))


def points_on_a_circle(step):
    angle = np.random.default_rng(3).uniform() + np.linspace(0, 2 * np.pi, 120, endpoint=False)
    K = inputs.rbf(np.array([np.cos(angle), np.sin(angle)]), 20.0)
    return harm.mrc_init(step, {"K": K, "d": 5})


@register(PORTS, "mrc_init", points_on_a_circle)
def init_single_vector_lanczos(K, d):
    """Runs Lanczos from one vector until d pairs converge, and so finds only one copy of a repeated eigenvalue."""
    rng = np.random.default_rng(0)
    Q = np.zeros((len(K), 0))
    v = rng.standard_normal(len(K))
    while True:
        Q = np.column_stack([Q, v / norm(v)])
        if Q.shape[1] >= d:
            lam, V = parts.ritz_pairs(K, Q, d)
            if Q.shape[1] == len(K) or np.all(norm(K @ V - V * lam, axis=0) <= 1e-8 * lam):
                return V / np.sqrt(lam)
        v = remainder(Q, K @ Q[:, -1])
        if norm(v) <= 1e-14 * norm(K):
            v = remainder(Q, rng.standard_normal(len(K)))


def one_dominant_direction(step):
    Y = inputs.points(4, 60, 80)
    Y[0] += 3e4
    return harm.mrc_init(step, {"K": Y.T @ Y, "d": 6})


@register(PORTS, "mrc_init", one_dominant_direction)
def init_stops_on_the_trace(K, d):
    """Ends subspace iteration when the captured trace settles, which one huge eigenvalue makes it do at once."""
    V = np.random.default_rng(0).standard_normal((len(K), min(len(K), 2 * d + 4)))
    previous = 0.0
    for _ in range(5000):
        lam, V = parts.ritz_pairs(K, K @ V, V.shape[1])
        if lam[:d].sum() - previous <= 1e-8 * lam[:d].sum():
            break
        previous = lam[:d].sum()
    return V[:, :d] / np.sqrt(lam[:d])


def blank_first_sample(step):
    Y = inputs.points(5, 6, 20)
    Y[:, 0] = 0
    return harm.printed_init(step, {"K": Y.T @ Y, "d": 3})


@register(PORTS, "printed_init", blank_first_sample)
def printed_init_sign_of_first_entry(K, d):
    """Fixes signs by multiplying with the sign of the first entry, which erases a vector that starts with zero."""
    A = np.linalg.eigh(K)[1][:, ::-1][:, :d]
    return A * np.sign(A[0])


def column_major_kernel_used_again(step):
    K = inputs.rbf(inputs.points(6, 4, 20), 0.2)
    held = np.array(K, order="F")
    step(K=held, d=2)
    return harm.printed_init(lambda **_: step(K=held, d=4), {"K": K, "d": 4})


@register(PORTS, "printed_init", column_major_kernel_used_again)
def printed_init_overwrites_kernel(K, d):
    """Lets LAPACK overwrite its input, which is a copy for a row-major K but the original for a column-major one."""
    _, V = linalg.eigh(K, overwrite_a=True, driver="evd")
    return V[:, ::-1][:, :d].copy()


def quickly_falling_spectrum(step):
    return harm.printed_init(step, {"K": inputs.rbf(inputs.points(7, 2, 40), 0.01), "d": 8})


@register(PORTS, "printed_init", quickly_falling_spectrum)
def printed_init_repeated_squaring(K, d):
    """Widens the gaps by squaring K twice, which sinks eigenvalues below 1e-4 of the largest into rounding."""
    power = K / norm(K)
    for _ in range(2):
        power = power @ power
    return parts.eigenpairs(power)[1][:, :d]


def samples_sorted_by_cluster(step):
    Y = inputs.points(8, 3, 200)
    Y[0, 130:] += 12
    return harm.printed_init(step, {"K": inputs.rbf(Y, 0.1), "d": 3})


@register(PORTS, "printed_init", samples_sorted_by_cluster)
def printed_init_leading_landmarks(K, d):
    """Searches the span of the first 128 columns of K, which misses clusters that come later in sorted data."""
    landmarks = max(128, 2 * d)
    return parts.ritz_pairs(K, K[:, :landmarks], d)[1]


def second_iteration(step):
    args = inputs.transform(9, inputs.rbf(inputs.points(9, 4, 30), 0.3))
    args["A"], args["D"] = steps.mrc_transform(**args)
    return harm.mrc_transform(step, args)


@register(PORTS, "mrc_transform", second_iteration)
def transform_right_inverse(K, labels, A, D, atom_labels, X):
    """Takes A(AᵀKA)⁻¹ for the pseudo-inverse of AᵀK, which it is only while A spans eigenvectors of K."""
    B = A @ np.linalg.solve(A.T @ K @ A, D)
    return parts.constrained_transform(K, labels, B, atom_labels, X, A.shape[1])


def kernel_of_high_rank(step):
    return harm.mrc_transform(step, inputs.transform(10, inputs.rbf(inputs.points(10, 12, 180), 0.2)))


@register(PORTS, "mrc_transform", kernel_of_high_rank)
def transform_capped_rank(K, labels, A, D, atom_labels, X):
    """Keeps at most 100 directions of K, although the best A draws on the whole range."""
    d = A.shape[1]
    F, Y = parts.whitening(K, d)
    cap = max(100, d)
    Y = Y[:cap]
    B = parts.coefficients(K, A, D)
    new = F[:, :cap] @ parts.lowest(parts.scatter(Y, labels, Y @ B, atom_labels, X), d, Y)
    return new, new.T @ K @ B


def last_classes_have_no_samples(step):
    K = inputs.rbf(inputs.points(11, 4, 30), 0.3)
    return harm.mrc_transform(step, inputs.transform(11, K, C=6, labels=np.arange(30) % 2))


@register(PORTS, "mrc_transform", last_classes_have_no_samples)
def transform_counts_sample_classes(K, labels, A, D, atom_labels, X):
    """Takes C from the samples' labels, so the weight C − 1 is too small when the last class has none."""
    B = parts.coefficients(K, A, D)
    return parts.constrained_transform(K, labels, B, atom_labels, X, A.shape[1], C=int(labels.max()) + 1)


def more_dimensions_than_atoms(step):
    K = inputs.rbf(inputs.points(12, 4, 30), 0.3)
    return harm.mrc_transform(step, inputs.transform(12, K, d=8, C=2, per_class=2))


@register(PORTS, "mrc_transform", more_dimensions_than_atoms)
def transform_deflated(K, labels, A, D, atom_labels, X):
    """Uses the null space of R1 − R2 only as a last resort, so positive eigenvalues are taken before zero ones."""
    d = A.shape[1]
    F, Y = parts.whitening(K, d)
    B = parts.coefficients(K, A, D)
    mu, U = np.linalg.eigh(parts.scatter(Y, labels, Y @ B, atom_labels, X))
    null = np.abs(mu) <= parts.CUTOFF * np.abs(mu).max()
    new = F @ np.hstack([U[:, ~null], U[:, null]])[:, :d]
    return new, new.T @ K @ B


def printed_arguments(seed, K, **sizes):
    return inputs.transform(seed, K, init=steps.printed_init, **sizes)


def cubic_kernel_on_raw_pixels(step):
    Y = np.random.default_rng(13).integers(0, 256, (784, 24)).astype(float)
    return harm.printed_transform(step, printed_arguments(13, (Y.T @ Y + 1) ** 3))


@register(PORTS, "printed_transform", cubic_kernel_on_raw_pixels)
def printed_transform_single_precision(K, labels, A, D, atom_labels, X):
    """Accumulates R1 − R2 in float32, where the squares of a kernel's entries overflow from about 1e19."""
    atoms = K @ parts.coefficients(K, A, D)
    M = parts.scatter(K.astype(np.float32), labels, atoms.astype(np.float32), atom_labels, X.astype(np.float32))
    if not np.isfinite(M).all():
        raise FloatingPointError("the scatter matrix is not finite")
    new = parts.lowest(M.astype(float), A.shape[1], K)
    return new, new.T @ atoms


def atom_appended_to_the_first_class(step):
    args = printed_arguments(14, inputs.rbf(inputs.points(14, 4, 30), 0.3), per_class=3)
    args["atom_labels"] = np.array([0, 0, 1, 1, 1, 2, 2, 2, 0])
    return harm.printed_transform(step, args)


@register(PORTS, "printed_transform", atom_appended_to_the_first_class)
def printed_transform_contiguous_atoms(K, labels, A, D, atom_labels, X):
    """Finds each class's atoms from offsets by cumulative counts, which holds only if they stand class by class."""
    counts = np.bincount(atom_labels)
    owner = np.repeat(np.arange(len(counts)), counts)
    return parts.orthonormal_transform(K, labels, parts.coefficients(K, A, D), owner, X, A.shape[1])


def search_over_kernel_widths(step):
    Y = inputs.points(15, 4, 24)
    step(**printed_arguments(15, inputs.rbf(Y, 0.05)))
    return harm.printed_transform(step, printed_arguments(15, inputs.rbf(Y, 0.5)))


@register_factory(PORTS, "printed_transform", search_over_kernel_widths)
def printed_transform_resident_kernel():
    """Uploads K again only when its diagonal changes, but all RBF kernels of one size have the same diagonal."""
    device = {}

    def printed_transform(K, labels, A, D, atom_labels, X):
        if "K" not in device or not np.array_equal(device["K"].diagonal(), K.diagonal()):
            device["K"] = K.copy()
        K = device["K"]
        return parts.orthonormal_transform(K, labels, parts.coefficients(K, A, D), atom_labels, X, A.shape[1])

    return printed_transform


def more_than_one_tile(step):
    return harm.printed_transform(step, printed_arguments(16, inputs.rbf(inputs.points(16, 4, 220), 0.3)))


@register(PORTS, "printed_transform", more_than_one_tile)
def printed_transform_wrong_triangle(K, labels, A, D, atom_labels, X):
    """Stores only the upper 128-by-128 tiles of R1 − R2, while the eigensolver reads the lower triangle."""
    atoms = K @ parts.coefficients(K, A, D)
    tile = np.arange(len(K)) // 128
    stored = parts.scatter(K, labels, atoms, atom_labels, X) * (tile[:, None] <= tile)
    new = parts.lowest(stored, A.shape[1], K)
    return new, new.T @ atoms
