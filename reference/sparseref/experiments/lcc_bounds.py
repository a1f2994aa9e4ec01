"""The LCC experiment's cells on certificates and on losses. Nothing is tuned in them."""

from typing import Any

import numpy as np

from sparseref import SupervisedLCCClassifier
from sparseref.arrays import Matrix, Vector
from sparseref.experiments.record import Json

SAME_SAMPLE = ("same-sample", "stability")
BOUND_ATOMS, LOSS_ATOMS = 10, 16


def certified(X: Matrix, y: Vector, Model: Any, method: str, seed: int) -> Json:
    """A certificate from the first four fifths of the data, and its model's loss on the rest.

    The methods that need new samples fit on half of those four fifths. Columns keep their own units, because
    standardising them would learn numbers that the certificate does not count.
    """
    n = 4 * len(y) // 5
    fitted, judged = (slice(n), slice(n)) if method in SAME_SAMPLE else (slice(n // 2), slice(n // 2, n))
    model = Model(BOUND_ATOMS, random_state=seed, verbose=False).fit(X[fitted], y[fitted])
    max_error = None if Model is SupervisedLCCClassifier else 2 * y[: n // 2].std()
    certificate = model.certify(X[judged], y[judged], method, max_error=max_error)
    test = certificate.model.certify(X[n:], y[n:], "hold-out", max_error=max_error)
    return {"bound": certificate.bound, "test": test.empirical, "constant": test.constant,
            "empirical": certificate.empirical, "bits": certificate.bits, "n": certificate.n}


def with_loss(X: Matrix, y: Vector, Model: Any, loss: str, head: str, outliers: float, seed: int) -> Json:
    """Train on the first two thirds, with a share of the targets thrown ten standard deviations upward.

    The error is the percentage misclassified, or the mean absolute error in percent of the standard deviation.
    """
    n = 2 * len(y) // 3
    thrown = np.random.default_rng(seed).random(n) < outliers
    model = Model(LOSS_ATOMS, loss=loss, head=head, random_state=seed, verbose=False)
    predicted = model.fit(X[:n], y[:n] + 10 * y[:n].std() * thrown).predict(X[n:])
    errors = predicted != y[n:] if Model is SupervisedLCCClassifier else np.abs(predicted - y[n:]) / y[n:].std()
    return {"error": 100 * errors.mean()}
