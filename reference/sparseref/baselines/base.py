"""What the baselines share: when training ends, and how a sample is judged. Only its direction counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparseref.estimators.base import Classifier
from sparseref.estimators.progress import Callback, Progress
from sparseref.estimators.validation import encode_labels
from sparseref.mrc.blocks import classes
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.checks import check_integer
from sparseref.plumbing.memory import WORKSPACE, require_memory
from sparseref.solvers.omp import lengths

# Training ends when an iteration gains less than this share of the first one's objective. No objective is negative,
# so that happens within 1 / SETTLED iterations, and no cap is needed.
SETTLED = 1e-3
EQUAL_COSTS = 1e-10  # costs of a sample of length 1 that are closer than this differ by rounding
BLOCK = 2500         # new samples that are coded at once, or as many as there are atoms


def unit_columns(Y: Matrix) -> Matrix:
    """Y's columns at unit length. Dividing by the largest entry first keeps the squares of tiny numbers."""
    largest = np.abs(Y).max(axis=0)
    Y = Y / np.where(largest > 0, largest, 1)
    return Y / lengths(Y)


class Baseline(Classifier):
    """A subclass learns `D_` and `atom_labels_`, and implements `_costs`."""

    D_: Matrix
    atom_labels_: Labels

    def _labels(self, X: Matrix, y: Any) -> Labels:
        self.classes_, labels = encode_labels(y, len(X))
        self._keep_centres(X, labels)
        return labels

    def _require_memory(self, X: Matrix, K: int, coding: int, way_out: str) -> None:
        """For the floats that coding takes, and a few copies of the samples and of K atoms."""
        copies = 4 * (K + len(X)) * X.shape[1]
        require_memory(coding + copies + WORKSPACE, f"{type(self).__name__} with {K:,} atoms", way_out)

    def _atom_labels(self, X: Matrix, n_atoms: int, collaborative: bool) -> Labels:
        """Training codes a sample on all the atoms, or on those of its class."""
        C = len(self.classes_)
        K_c = check_integer("n_atoms", n_atoms)
        together = C * K_c if collaborative else K_c
        coded_at_once = max(len(X), BLOCK)
        coding = 6 * together * (together + coded_at_once)  # a few copies of the Gram matrix and of the codes
        self._require_memory(X, C * K_c, coding, "lower n_atoms")
        return np.repeat(np.arange(C), K_c)

    def _train(self, objectives: Iterator[float], callback: Callback | None, unit: float = 1) -> None:
        """Take `max_iter` iterations, or with None go on until one hardly lowers the objective."""
        progress = Progress(self, callback, open_ended=True)
        seen = []
        for objective in objectives:
            seen.append(objective)
            if progress.done({"objective": objective * unit}):
                break
            still_falling = len(seen) == 1 or seen[-2] - objective > SETTLED * seen[0]
            if progress.max_iter is None and not still_falling:
                break

    def _costs(self, Z: Matrix) -> Matrix:
        """(C, n) for unit samples Z (d, n), lower for a likelier class."""
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Matrix:
        size = max(BLOCK, len(self.atom_labels_))
        blocks = np.split(X, range(size, len(X), size))
        scores = np.vstack([self._block_scores(unit_columns(rows.T)) for rows in blocks])
        tied = scores == scores.max(axis=1, keepdims=True)
        return self._untied(X, scores, tied)

    def _block_scores(self, Z: Matrix) -> Matrix:
        """Classes tie where all codes are zero, or all explain the sample. Then the atom nearest its line decides."""
        costs = self._costs(Z)
        scores = -costs
        least = costs.min(axis=0)
        best = costs <= least + EQUAL_COSTS
        tied = np.flatnonzero(best.sum(axis=0) > 1)
        for c in classes(self.atom_labels_):
            atoms = unit_columns(self.D_[:, self.atom_labels_ == c])
            cosines = np.abs(atoms.T @ Z[:, tied]).max(axis=0)
            by_a_hair = EQUAL_COSTS * cosines - least[tied]
            scores[c, tied] = np.where(best[c, tied], by_a_hair, scores[c, tied])
        return scores.T
