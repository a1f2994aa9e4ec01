"""Supervised LCC's certificates and losses, on the data sets of lcc.py. Nothing is tuned here."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from sparseref import SupervisedLCCClassifier
from sparseref.experiments.files import read_files
from sparseref.experiments.lcc import Data, by_column, data_sets, fill_record
from sparseref.experiments.record import Json, Recorder
from sparseref.experiments.variations import mnist

SAME_SAMPLE = ("same-sample", "stability")
BOUND_ATOMS = 10
LOSS_ATOMS = 16
MOST = 1500  # samples for a comparison of losses
ASIDE = 2000  # digits that give the principal axes
COMPONENTS = 24  # principal axes
IMAGE_ATOMS = 32  # atoms on those axes
ALL = "all of MNIST"


def run(recorder: Recorder, folder: Path | None) -> None:
    fill_record(recorder, data_sets(folder) | {ALL: all_of_mnist(folder)}, fill_rows)


def all_of_mnist(folder: Path | None) -> Data | str:
    if folder is None or not any(read_files(folder, r"t10k-labels[-.]idx1-ubyte$", "mnist")):
        return "--data lacks MNIST's four IDX files"
    X, labels, X_test, test_labels, _ = mnist(folder)
    return Data(np.vstack([X, X_test]), np.append(labels, test_labels).astype(float), SupervisedLCCClassifier)


def in_principal_axes(data: Data) -> Data:
    """The axes come from samples that are then set aside, so a certificate need not pay for them."""
    aside = min(ASIDE, len(data.y) // 2)
    _, _, axes = np.linalg.svd(data.X[:aside] - data.X[:aside].mean(axis=0), full_matrices=False)
    return Data(data.X[aside:] @ axes[:COMPONENTS].T, data.y[aside:], data.Model)


def fill_rows(recorder: Recorder, name: str, data: Data) -> None:
    if name == ALL:
        recorder.cell(f"{ALL}, bound", "same-sample", partial(certified, data, "same-sample"))
        for method in SAME_SAMPLE:
            measure = partial(certified, in_principal_axes(data), method, atoms=IMAGE_ATOMS)
            recorder.cell(f"{ALL} in {COMPONENTS} axes, bound", method, measure)
        return
    seeds = [0] if recorder.quick else [0, 1]
    classify = data.Model is SupervisedLCCClassifier
    methods = [*SAME_SAMPLE, "split-sample", "hold-out"]
    rows = {f"{name}, losses": 0.0}  # and the share of outliers in each
    if not classify:
        methods.append("rademacher")
        rows[f"{name}, 5% outliers"] = 0.05
    for method in methods:
        recorder.cell(f"{name}, bound", method, partial(certified, data, method))
    other_losses = [loss for loss in data.Model.LOSSES if loss != "squared"]
    losses_and_heads = [("squared", "ridge"), *product(other_losses, ["ridge", "loss"])]
    for row, outliers in rows.items():
        for loss, head in losses_and_heads:
            recorder.cell(row, f"{loss}, {head} head", partial(with_loss, data, loss, head, outliers), seeds)


def certified(data: Data, method: str, seed: int, atoms: int = BOUND_ATOMS) -> Json:
    """A certificate from four fifths of the data, and its model's loss on the rest.

    The methods that need new samples fit on half of those four fifths. Columns keep their own units, because
    standardising them would learn numbers that the certificate does not count.
    """
    X, y, Model = data.shuffled(seed)
    n = 4 * len(y) // 5
    if method in SAME_SAMPLE:
        fitted = judged = slice(n)
    else:
        fitted = slice(n // 2)
        judged = slice(n // 2, n)
    model = Model(atoms, random_state=seed, verbose=False).fit(X[fitted], y[fitted])
    max_error = None if Model is SupervisedLCCClassifier else 2 * y[: n // 2].std()
    are_new = method not in SAME_SAMPLE  # a row that equals a training row is then a true repeat in the data
    certificate = model.certify(X[judged], y[judged], method, max_error=max_error, independent=are_new)
    test = certificate.model.certify(X[n:], y[n:], "hold-out", max_error=max_error, independent=True)
    return {"bound": certificate.bound, "test": test.empirical, "constant": test.constant,
            "empirical": certificate.empirical, "bits": certificate.bits, "n": certificate.n}


def with_loss(data: Data, loss: str, head: str, outliers: float, seed: int) -> Json:
    """Train on two thirds, with a share of the targets thrown ten standard deviations upward.

    The error is the percentage misclassified, or the mean absolute error in percent of the standard deviation.
    """
    X, y, Model = data.shuffled(seed, MOST)
    n = 2 * len(y) // 3
    if Model is not SupervisedLCCClassifier:
        X = by_column(X, n)
    thrown = np.random.default_rng(seed).random(n) < outliers
    model = Model(LOSS_ATOMS, loss=loss, head=head, random_state=seed, verbose=False)
    model.fit(X[:n], y[:n] + 10 * y[:n].std() * thrown)
    predicted = model.predict(X[n:])
    if Model is SupervisedLCCClassifier:
        return {"error": 100 * np.mean(predicted != y[n:])}
    errors = np.abs(predicted - y[n:]) / y[n:].std()
    return {"error": 100 * errors.mean()}
