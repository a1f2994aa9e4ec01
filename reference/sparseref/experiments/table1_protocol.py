"""What the runs of Table 1 share: the paper's figures and sizes, the digits, their splits, and the score."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from sparseref.experiments.comparison import Grids, Kernel, Split, choose_and_test, crossed, folds
from sparseref.experiments.record import Json, Recorder, digest
from sparseref.experiments.variations import OFFICIAL, WHERE, Digits, load_variation
from sparseref.plumbing.arrays import Labels

PAPER = {  # Table 1
    "rot": {"SVM": 88.89, "SRC": 85.05, "K-SVD": 86.74, "FDDL": 89.42, "MRC": 88.94},
    "rot-back-image": {"SVM": 44.82, "SRC": 29.52, "K-SVD": 42.62, "FDDL": 44.18, "MRC": 45.25},
    "back-rand": {"SVM": 85.42, "SRC": 72.41, "K-SVD": 82.94, "FDDL": 85.89, "MRC": 87.25},
}
PAPERS_SIZES = {"d": 200, "atoms": 500, "T0": 15, "iterations": 80}  # Sections 7 and 7.1
N_TRAIN = 12_000
N_TEST = 50_000
QUICK = 300, 200  # digits to train and to test

# The rule for every list of dictionary sizes: the paper's K_c, a fifth of it, and a fifth of that. T0 is the paper's,
# or half the atoms if that is less.
DICTIONARIES = [{"atoms": atoms, "T0": min(15, atoms // 2)} for atoms in (20, 100, 500)]
# FDDL has the same sizes, and an ℓ1 penalty in place of T0. At the largest it tries only the larger penalty: the
# smaller one makes its codes eight times as dense, and ten times as slow.
FDDL_DICTIONARIES = [*crossed(atoms=[20, 100], l1=[0.01, 0.1]), {"atoms": 500, "l1": 0.1}]


def each_variation(
    recorder: Recorder, data: Path | None, n_test: int = N_TEST, names: Iterable[str] = OFFICIAL
) -> Iterator[tuple[str, Digits]]:
    """Begin the record, and give each set of digits."""
    if data is None and not recorder.quick:
        raise FileNotFoundError(f"This experiment needs data. {WHERE}")
    recorder.say("Reading the digits ...")
    sizes = QUICK if recorder.quick else (N_TRAIN, n_test)
    variations = {name: load_variation(name, data, *sizes) for name in names}
    descriptions = {
        name: {"source": digits.source, "train": len(digits.train), "test": len(digits.test)}
        for name, digits in variations.items()
    }
    recorder.begin(data=digest(*variations.values()), **descriptions)
    for name in list(variations):
        yield name, variations.pop(name)  # a set that is done frees its memory


def final_split(kernels: dict[str, Kernel], digits: Digits, max_d: int, n_test: int = N_TEST) -> Split:
    """All the training digits, and the first n_test of the test digits."""
    score = partial(accuracy, digits.test_labels[:n_test])
    return Split(kernels, digits.train, digits.train_labels, digits.test[:n_test], score, max_d)


def compare_on(
    recorder: Recorder, row: str, digits: Digits, kernels: dict[str, Kernel], grids: Grids, n_test: int = N_TEST
) -> None:
    """`choose_and_test`, with settings chosen on the training digits alone. At most n_test digits test."""
    X = digits.train
    y = digits.train_labels
    grids = {column: (method, [scaled(each, len(X)) for each in grid]) for column, (method, grid) in grids.items()}
    max_d = max(each.get("d", 0) for _, grid in grids.values() for each in grid)
    validation = [
        Split(kernels, X[train], y[train], X[held], partial(accuracy, y[held]), max_d)
        for train, held in folds(len(X), recorder.folds)
    ]
    final = final_split(kernels, digits, max_d, n_test)
    choose_and_test(recorder, row, grids, lambda seed: validation, lambda seed: final)


def scaled(settings: Json, n_train: int) -> Json:
    """The settings for fewer than 12,000 training digits: no size grows beyond what so few can fill."""
    limits = {"d": n_train // 10, "atoms": n_train // 24, "T0": n_train // 100, "iterations": n_train // 150}
    smaller = dict(settings)
    for name in settings.keys() & limits.keys():
        smaller[name] = min(settings[name], max(limits[name], 1))
    return smaller


def accuracy(labels: Labels, predicted: Labels) -> Json:
    """In percent. "hundreds" counts the right answers in each full hundred digits, for `margin`."""
    right = predicted == labels
    in_full_hundreds = len(right) // 100 * 100
    return {
        "accuracy": 100 * right.mean(),
        "standard error": 100 * right.std() / np.sqrt(len(right)),
        "tested": len(right),
        "hundreds": right[:in_full_hundreds].reshape(-1, 100).sum(axis=1),
    }


def margin(first: Json, second: Json) -> tuple[float, float]:
    """The points by which one run beats another on the test digits that both saw, and the standard error of that."""
    gains = [a - b for a, b in zip(first["hundreds"], second["hundreds"], strict=False)]
    return float(np.mean(gains)), float(np.std(gains, ddof=1) / np.sqrt(len(gains)))
