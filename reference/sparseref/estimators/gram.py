"""Checks on a kernel matrix that the user made."""

import numpy as np
from scipy.linalg import LinAlgError, cholesky

from sparseref.arrays import Matrix

SINGLE_PRECISION = 1e-6  # ten roundings of float32, in which a user's kernel may have been computed
CENTRING = 1000          # how much larger than its entries were those that a float32 kernel may have been centred from


def fits_float32(K: Matrix) -> bool:
    mantissa, _ = np.frexp(K[:: max(1, len(K) // 100)])
    return bool(np.all(mantissa * 2**24 % 1 == 0))


def is_single_precision(K: Matrix) -> bool:
    """Whether K was rounded to float32. Whole numbers, such as counts, fit that type without being rounded."""
    return fits_float32(K) and bool(np.any(K[0] % 1) or np.abs(K[0]).max() > 2**24)


def checked_gram(K: Matrix, name: str) -> Matrix:
    """A user's kernel matrix, made exactly symmetric, or an error that says which property it lacks."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"{name} must be square, N x N for N training samples, but has shape {K.shape}")
    noise = SINGLE_PRECISION * float(np.linalg.norm(K)) * (CENTRING if is_single_precision(K) else 1)
    work = K - K.T
    if np.linalg.norm(work) > noise:
        i, j = np.unravel_index(np.argmax(work), K.shape)
        raise ValueError(f"{name} is not symmetric: entry ({i}, {j}) is {K[i, j]:g}, entry ({j}, {i}) is {K[j, i]:g}")
    if work.any():
        K = K + K.T
        K /= 2
    work[:] = K
    np.fill_diagonal(work, K.diagonal() + (noise or 1))
    try:
        cholesky(work.T, overwrite_a=True, check_finite=False)
    except LinAlgError:
        raise ValueError(f"{name} is not positive semidefinite: it has an eigenvalue below {-noise:.2g}") from None
    return K
