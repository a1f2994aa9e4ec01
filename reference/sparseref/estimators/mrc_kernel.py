"""The kernel that MaxResidualClassifier's arguments name, and the checks on its matrix."""

from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import eigvalsh
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cholesky

from sparseref.fast import kernels
from sparseref.fast.eigen import ritz_pairs, sketch
from sparseref.kernels import RANK_CUTOFF
from sparseref.mrc.interface.arguments import TO_SEMIDEFINITE, as_kernel
from sparseref.plumbing.arrays import Matrix, Vector, dense
from sparseref.plumbing.checks import LARGEST, as_floats, warn

SINGLE_PRECISION = 1e-6  # ten roundings of float32, in which a user's kernel may have been computed
CENTRING = 1000          # how much larger than its entries were those that a float32 kernel may have been centred from
RANGE = 1e140            # the eigen-steps square K's entries, so its largest must lie between 1 / RANGE and RANGE
NEGLIGIBLE = 1e-3        # an RBF kernel is useless if its entries are this near to those of I, or to 1
OVERSAMPLING = 10        # further directions in a sketch of K, so that its first d eigenvalues are accurate


class Kernel(NamedTuple):
    kind: Any         # a name, or a function of two arrays of rows
    training: Matrix  # a row for each sample
    degree: int
    gamma: float
    coef0: float

    def values(self, X: Matrix) -> Matrix:
        """The (N, len(X)) kernel values between the training samples and the rows of X."""
        if callable(self.kind):  # copies both ways: it may write into its arguments, or later into its result
            K = as_floats("the result of kernel", dense(self.kind(X.copy(), self.training.copy())))
            expected = (len(X), len(self.training))
            if K.shape != expected:
                raise ValueError(f"kernel(X1, X2) must return shape {expected}, but returned {K.shape}")
            return K.copy().T
        if self.kind == "precomputed":
            return X.T
        Y = self.training.T
        Z = Y if X is self.training else X.T  # lets BLAS see that the product is symmetric
        if self.kind == "rbf":
            return kernels.rbf(Y, Z, self.gamma)
        with np.errstate(over="ignore", invalid="ignore"):
            K = kernels.polynomial(Y, Z, self.degree, self.gamma, self.coef0)
        candidates = K.diagonal() if Z is Y else K  # the diagonal of a Gram matrix holds its largest entry
        if not np.abs(candidates).max() <= LARGEST:
            raise ValueError(f"the polynomial kernel of degree {self.degree} overflows: lower gamma, or scale X")
        return K

    def operator(self, d: int, asked: bool) -> tuple[kernels.KernelOperator, Vector, int]:
        """The training samples' K, its diagonal, and d capped by its rank. A d that was `asked` for is refused."""
        some = np.random.default_rng(0).permutation(len(self.training))[: 2 * d + OVERSAMPLING]
        cutoff = RANK_CUTOFF if asked else np.sqrt(RANK_CUTOFF)  # AᵀKA = I holds only to eps λ_1 / λ_d
        if self.kind == "linear":
            rows = self.training
            K = kernels.linear_operator(rows.T)
            diagonal = np.einsum("ij,ij->i", rows, rows)
            block = rows[some] @ rows[some].T
        else:
            M = self.training if self.kind == "precomputed" else self.values(self.training)
            if self.kind == "rbf":
                warn_of_useless_rbf(M, self.gamma)
            elif self.kind != "poly":  # the user's own
                if is_single_precision(M):
                    cutoff = max(cutoff, SINGLE_PRECISION)
                M = checked_gram(M, "the result of kernel" if callable(self.kind) else "X, a precomputed kernel,")
            K = kernels.dense_operator(M)
            diagonal = M.diagonal()
            block = M[np.ix_(some, some)]
        if self.training.any() and not 1 / RANGE < diagonal.max() < RANGE:
            raise ValueError(f"the largest kernel value is {diagonal.max():.0e}, and must lie between {1 / RANGE:.0e} "
                             f"and {RANGE:.0e}, since it is squared: scale X")
        rank = rank_up_to(d, K, block, diagonal.sum(), cutoff)
        least = d if asked else 1
        if rank < least:
            raise ValueError(f"n_components = {least} exceeds the numerical rank of the kernel matrix, which is {rank}")
        return K, diagonal, rank


def rank_up_to(d: int, K: kernels.KernelOperator, block: Matrix, trace: float, cutoff: float) -> int:
    """How many of K's first d eigenvalues exceed `cutoff` times the largest. `block` is a principal submatrix of K."""
    # A block's eigenvalues lie below K's, and the trace above. That mostly settles it, with no product with K.
    if count_above(eigvalsh(block)[::-1], d, cutoff * trace) == d:
        return d
    Q = sketch(K, d + OVERSAMPLING)
    lam, _ = ritz_pairs(Q, K @ Q)
    return count_above(lam, d, cutoff * lam[0])


def count_above(lam: NDArray[np.floating], d: int, least: float) -> int:
    """How many of the first d eigenvalues exceed `least`, and K's rounding, whose size a negative one shows."""
    rounding = -10 * lam[-1]
    return int(np.count_nonzero(lam[:d] > max(least, rounding)))


def warn_of_useless_rbf(K: Matrix, gamma: float) -> None:
    others = K.sum(axis=1) - 1  # each sample's total similarity to the other samples
    if np.median(others) < NEGLIGIBLE:
        warn(f"gamma = {gamma:g} is too large: the RBF kernel is nearly the identity, so no sample resembles another")
    elif others.mean() > (1 - NEGLIGIBLE) * (len(K) - 1):
        warn(f"gamma = {gamma:g} is too small, or the samples are all alike: the RBF kernel is nearly constant")


def is_single_precision(K: Matrix) -> bool:
    """Whether K was rounded to float32. Whole numbers, such as counts, fit that type without being rounded."""
    some_rows = K[:: max(1, len(K) // 100)]
    mantissa, _ = np.frexp(some_rows)
    fits_in_24_bits = np.all(mantissa * 2**24 % 1 == 0)
    holds_counts = not np.any(K[0] % 1) and np.abs(K[0]).max() <= 2**24
    return bool(fits_in_24_bits and not holds_counts)


def checked_gram(K: Matrix, name: str) -> Matrix:
    """A user's kernel matrix, made exactly symmetric. `mrc.fit` tries a part of it for definiteness; this proves it."""
    as_kernel(name, K)
    noise = SINGLE_PRECISION * float(np.linalg.norm(K))
    if is_single_precision(K):
        noise *= CENTRING
    if not np.array_equal(K, K.T):
        K = K + K.T
        K /= 2
    work = K.copy()
    np.fill_diagonal(work, K.diagonal() + (noise or 1))
    try:
        cholesky(work.T, overwrite_a=True, check_finite=False)
    except LinAlgError:
        raise ValueError(f"{name} is not positive semidefinite: it has an eigenvalue below {-noise:.2g}. "
                         f"{TO_SEMIDEFINITE}") from None
    return K
