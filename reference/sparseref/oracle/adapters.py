"""Three libraries as backends, each with only the conversions that make it solve the same problem.

Importing this module needs none of them. The oracle's counts are in notebooks/results/README.md.
These are the libraries' smallest failures, with matrices listed by columns, and λc = 0.1:

- scikit-learn stops at an absolute threshold, so D = [1] and z = 1e-8 give 0.
- SPAMS's OMP picks atoms by another rule: D = [(2,0,0), (2,1,0), (1,0,1)], z = (2,2,1) and T0 = 2 give (−1,2,0), not
  (0,1,0.5).
- For a sample on an atom, B = [1] and x = 1, SPAMS gives 0 and mlpack raises an error.
- On a tie, B = I and x = (1,1), SPAMS gives (0,0), not (0.95,0.95).
- In small units, B = [1e-5] and x = 2e-5, SPAMS gives 0.975, not 1.95.
- Far from the origin, B = [(1e8+1,0)] and x = (1e8,0), mlpack gives NaN.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sparseref.oracle.certificates.tolerance import lengths, nonzero
from sparseref.plumbing.arrays import Matrix

__all__ = ["MLPACK", "SKLEARN", "SPAMS"]


def sklearn_omp(D: Matrix, Z: Matrix, T0: int) -> Any:
    from sklearn.linear_model import orthogonal_mp_gram

    units = nonzero(lengths(D))  # it expects unit atoms, and refuses T0 > K
    U = D / units
    X = orthogonal_mp_gram(U.T @ U, U.T @ Z, n_nonzero_coefs=min(T0, len(units)))
    return X.reshape(len(units), -1) / units[:, None]


def spams_omp(D: Matrix, Z: Matrix, T0: int) -> Any:
    import spams

    units = nonzero(lengths(D))
    return spams.omp(np.asfortranarray(Z), np.asfortranarray(D / units), L=T0).toarray() / units[:, None]


def spams_lcc_code(X: Matrix, B: Matrix, lambda_c: float) -> Any:
    import spams

    distances = np.column_stack([lengths(B - x[:, None]) ** 2 for x in X.T])
    return spams.lassoWeighted(*map(np.asfortranarray, (X, B, distances)), lambda1=lambda_c / 2, mode=2)


def mlpack_lcc_code(X: Matrix, B: Matrix, lambda_c: float) -> Any:
    import mlpack

    # One iteration takes no basis step, so the model keeps the atoms it was given.
    training = np.resize(X.T, (max(X.shape[1], B.shape[1] + 1), len(X)))  # it wants more samples than atoms
    result = mlpack.local_coordinate_coding(
        training=training, test=X.T, initial_dictionary=B.T, atoms=B.shape[1], lambda_=float(lambda_c),
        max_iterations=1, copy_all_inputs=True,
    )
    return result["codes"].T


SKLEARN = SimpleNamespace(omp=sklearn_omp)
SPAMS = SimpleNamespace(omp=spams_omp, lcc_code=spams_lcc_code)
MLPACK = SimpleNamespace(lcc_code=mlpack_lcc_code)
