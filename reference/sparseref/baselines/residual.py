"""The residual classifier of the first paper's Section 2: a dictionary for each class, learned from that class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.linalg import norm
from scipy.linalg import eigh

from sparseref import fast
from sparseref.baselines.base import Baseline
from sparseref.estimators.progress import Callback
from sparseref.mrc.atoms import sample_atoms
from sparseref.mrc.residual import Coder, mod
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.plumbing.checks import as_generator, check_choice, check_integer
from sparseref.solvers.omp import OMP_STOP, lengths


def ksvd(Y_c: Matrix, D_c: Matrix, code: Coder) -> Iterator[tuple[Matrix, Matrix]]:
    """K-SVD (Aharon, Elad and Bruckstein, 2006) for (1)-(2), in place of `mod`."""
    while True:
        D_c = D_c / lengths(D_c)
        X_c = code(D_c, Y_c)
        R = Y_c.T - X_c.T @ D_c.T  # a row for each sample
        for k in np.flatnonzero(X_c.any(axis=1)):
            users = np.flatnonzero(X_c[k])
            E = R[users] + np.outer(X_c[k, users], D_c[:, k])  # what the other atoms leave to this one
            D_c[:, k] = first_singular_vector(E)               # the atom and its codes become E's best rank-one fit
            X_c[k, users] = E @ D_c[:, k]
            R[users] = E - np.outer(X_c[k, users], D_c[:, k])
        errors = norm(R, axis=1)
        poorest = [j for j in np.argsort(-errors, kind="stable") if errors[j] > OMP_STOP * norm(Y_c[:, j])]
        for k, j in zip(np.flatnonzero(~X_c.any(axis=1)), poorest, strict=False):
            D_c[:, k] = Y_c[:, j] / norm(Y_c[:, j])            # an unused atom becomes the worst-represented sample
        yield D_c, X_c


def top_eigenvector(G: Matrix) -> Vector:
    """Asked for that one alone, which is quicker, LAPACK may give none if its eigenvalue is tied."""
    last = len(G) - 1
    _, V = eigh(G, subset_by_index=[last, last])
    if V.size == 0:
        _, V = eigh(G)
    return np.asarray(V[:, -1], dtype=float)


def first_singular_vector(E: Matrix) -> Vector:
    """The unit v with the largest ‖Ev‖, from the smaller Gram matrix: several times cheaper than a whole SVD."""
    v = top_eigenvector(E.T @ E) if E.shape[0] >= E.shape[1] else E.T @ top_eigenvector(E @ E.T)
    return v / (norm(v) or 1.0)


class ResidualClassifier(Baseline):
    """Equations (1)-(3), (5) and (6), trained by "mod" or "ksvd" from atoms drawn from each class's samples.

    `max_iter` is a count of iterations. By default they go on until the objective has settled.
    """

    def __init__(
        self, n_atoms: int = 20, n_nonzero: int = 5, max_iter: int | None = None, random_state: Any = 0,
        method: str = "mod",
    ) -> None:
        self.n_atoms = n_atoms
        self.n_nonzero = n_nonzero
        self.max_iter = max_iter
        self.random_state = random_state
        self.method = method

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        labels = self._labels(X, y)
        self.atom_labels_ = self._atom_labels(X, self.n_atoms, collaborative=False)
        _, exponent = np.frexp(np.abs(X).max())
        unit = 2.0**exponent  # dividing by a power of two rounds nothing, and keeps tiny numbers' squares
        self._train(self._objectives(X / unit, labels), callback, unit**2)

    def _objectives(self, X: Matrix, labels: Labels) -> Iterator[float]:
        method = check_choice("method", self.method, ["mod", "ksvd"])
        learn = mod if method == "mod" else ksvd
        T0 = check_integer("n_nonzero", self.n_nonzero)
        start = sample_atoms(X.T, labels, self.atom_labels_, as_generator(self.random_state))
        samples = [X[labels == c].T for c in range(len(self.classes_))]
        learners = [
            learn(Y_c, start[:, self.atom_labels_ == c], lambda D, Y: fast.omp(D, Y, T0).toarray())
            for c, Y_c in enumerate(samples)
        ]
        for states in zip(*learners, strict=True):
            self.D_ = np.hstack([D_c for D_c, _ in states])
            yield float(sum(norm(Y_c - D_c @ X_c) ** 2 for Y_c, (D_c, X_c) in zip(samples, states, strict=True)))

    def _costs(self, Z: Matrix) -> Matrix:
        return fast.mrc_residuals(Z, self.D_, self.atom_labels_, self.n_nonzero)
