"""Supervised LCC's certificates and losses, on the data sets of lcc.py. Nothing is tuned here."""

import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from sparseref import SupervisedLCCClassifier
from sparseref.experiments.files import read_files
from sparseref.experiments.lcc import Data, by_column, data_sets
from sparseref.experiments.record import Json, Recorder
from sparseref.experiments.variations import mnist

SAME_SAMPLE = ("same-sample", "stability")
BOUND_ATOMS, LOSS_ATOMS = 10, 16
MOST = 1500  # samples for a comparison of losses


def run(recorder: Recorder, folder: Path | None) -> None:
    sets, seeds = data_sets(folder), [0] if recorder.quick else [0, 1]
    recorder.begin(samples={name: len(data.y) for name, data in sets.items() if isinstance(data, Data)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a few all-zero codes are part of what is measured
        for name, data in sets.items():
            if isinstance(data, str):
                recorder.skip(f"{name}, bound", "same-sample", data)
            else:
                fill_rows(recorder, name, first(data.shuffled(0), 200) if recorder.quick else data, seeds)
        if not recorder.quick and any(read_files(folder, r"t10k-labels[-.]idx1-ubyte$", "mnist")) and folder:
            X, labels, X_test, test_labels, _ = mnist(folder)
            data = Data(np.vstack([X, X_test]), np.append(labels, test_labels).astype(float), SupervisedLCCClassifier)
            recorder.cell("all of MNIST, bound", "same-sample", partial(certified, data, "same-sample"))


def fill_rows(recorder: Recorder, name: str, data: Data, seeds: list[int]) -> None:
    classify = data.Model is SupervisedLCCClassifier
    for method in [*SAME_SAMPLE, "split-sample", "hold-out"] + ([] if classify else ["rademacher"]):
        recorder.cell(f"{name}, bound", method, partial(certified, data, method), seeds[:1])
    rows = {f"{name}, losses": 0.0} if classify else {f"{name}, losses": 0.0, f"{name}, 5% outliers": 0.05}
    others = product(list(data.Model.LOSSES)[1:], ["ridge", "loss"])
    for (row, outliers), (loss, head) in product(rows.items(), [("squared", "ridge"), *others]):
        recorder.cell(row, f"{loss}, {head} head", partial(with_loss, data, loss, head, outliers), seeds)


def first(data: Data, n: int) -> Data:
    return Data(data.X[:n], data.y[:n], data.Model)


def certified(data: Data, method: str, seed: int) -> Json:
    """A certificate from four fifths of the data, and its model's loss on the rest.

    The methods that need new samples fit on half of those four fifths. Columns keep their own units, because
    standardising them would learn numbers that the certificate does not count.
    """
    X, y, Model = data.shuffled(seed)
    n = 4 * len(y) // 5
    fitted, judged = (slice(n), slice(n)) if method in SAME_SAMPLE else (slice(n // 2), slice(n // 2, n))
    model = Model(BOUND_ATOMS, random_state=seed, verbose=False).fit(X[fitted], y[fitted])
    max_error = None if Model is SupervisedLCCClassifier else 2 * y[: n // 2].std()
    certificate = model.certify(X[judged], y[judged], method, max_error=max_error)
    test = certificate.model.certify(X[n:], y[n:], "hold-out", max_error=max_error)
    return {"bound": certificate.bound, "test": test.empirical, "constant": test.constant,
            "empirical": certificate.empirical, "bits": certificate.bits, "n": certificate.n}


def with_loss(data: Data, loss: str, head: str, outliers: float, seed: int) -> Json:
    """Train on two thirds, with a share of the targets thrown ten standard deviations upward.

    The error is the percentage misclassified, or the mean absolute error in percent of the standard deviation.
    """
    X, y, Model = first(data.shuffled(seed), MOST)
    n = 2 * len(y) // 3
    X = X if Model is SupervisedLCCClassifier else by_column(X, n)
    thrown = np.random.default_rng(seed).random(n) < outliers
    model = Model(LOSS_ATOMS, loss=loss, head=head, random_state=seed, verbose=False)
    predicted = model.fit(X[:n], y[:n] + 10 * y[:n].std() * thrown).predict(X[n:])
    errors = predicted != y[n:] if Model is SupervisedLCCClassifier else np.abs(predicted - y[n:]) / y[n:].std()
    return {"error": 100 * errors.mean()}
