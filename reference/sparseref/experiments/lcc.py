"""Supervised LCC beside its baselines. The abstract has no experiment, so this design is the project's.

Each seed splits a data set into training, validation and test samples. A method offers a few feature maps, a ridge head
is fitted to each at several penalties, and the validation samples pick one. "error" is the percentage of test samples
misclassified, or of the test targets' variance left unexplained.
"""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor, fast
from sparseref.estimators.rows import mean_and_scale
from sparseref.estimators.validation import as_samples, as_targets
from sparseref.experiments.digits import load_digits
from sparseref.experiments.files import read_files
from sparseref.experiments.record import Json, Recorder, digest
from sparseref.fast.kernels import rbf, squared_distances
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.checks import as_floats

# Each list is a geometric ladder around the estimators' default, or around 1 for the kernel's width.
LAMBDA_C = (1, 0.3, 0.1, 0.03, 0.01)
LAMBDA_R = (0.0001, 0.001, 0.01, 0.1, 1, 10)
GAMMA = (0.1, 0.3, 1, 3, 10, 30)
MOST = 2000  # samples to train on
QUICK = 300  # samples in all of a quick run


class Data(NamedTuple):
    X: Matrix
    y: Vector
    Model: Any

    def shuffled(self, seed: int, most: int | None = None) -> "Data":
        order = np.random.default_rng(seed).permutation(len(self.y))[:most]
        return Data(self.X[order], self.y[order], self.Model)


class Split:
    """All samples, in the units that the estimators use. The first n train, and the others are validation and test."""

    def __init__(self, data: Data, seed: int, most: int) -> None:
        n = min(most, len(data.y) // 2)
        self.seed = seed
        self.n = n
        self.validation = slice(n, 3 * n // 2)
        self.test = slice(3 * n // 2, None)
        X, self.y, self.Model = data.shuffled(seed, 2 * n)
        self.classify = self.Model is SupervisedLCCClassifier
        if self.classify:
            n_classes = int(data.y.max()) + 1
            Y = np.eye(n_classes)[self.y.astype(int)]
        else:
            X = by_column(X, n)
            Y = self.y[:, None]
        self.X = standard(X, n)
        self.Y = standard(Y, n).T
        self.lifted = np.column_stack([self.X, np.ones(len(X))]).T

    def error(self, F: Matrix, part: slice) -> float:
        if self.classify:
            scores = F - self.Y.min(axis=1)[:, None]  # Y is centred, and its least entries undo that
            predicted = scores.argmax(axis=0)
            return float(100 * np.mean(predicted[part] != self.y[part]))
        return float(100 * np.mean((F - self.Y)[:, part] ** 2) / self.Y[:, part].var())


def standard(X: Matrix, n: int) -> Matrix:
    """X, centred and scaled as a whole by its first n rows."""
    mean, scale = mean_and_scale(X[:n])
    return (X - mean) / scale


def by_column(X: Matrix, n: int) -> Matrix:
    """X, with each column centred and scaled by its first n rows."""
    return np.hstack([standard(column[:, None], n) for column in X.T])


Candidates: TypeAlias = Iterator[tuple[Json, Matrix]]  # settings, and the (q, all samples) predictions that they give


def heads(split: Split, Phi: Matrix, **settings: Any) -> Candidates:
    for lambda_r in LAMBDA_R:
        w, b = fast.ridge(Phi[:, : split.n], split.Y[:, : split.n], lambda_r)
        yield {**settings, "lambda_r": lambda_r}, w.T @ Phi + b[:, None]


def lcc(split: Split, m: int, **options: Any) -> Candidates:
    for lambda_c in LAMBDA_C:
        model = split.Model(m, lambda_c, head="ridge", random_state=split.seed, verbose=False, **options)
        Phi = model.fit(split.X[: split.n], split.y[: split.n]).transform(split.X).T
        yield from heads(split, Phi, lambda_c=lambda_c)


def k_means_atoms(split: Split, m: int, label_weight: float) -> Candidates:
    """LCC's feature map on atoms that are never trained: k-means on x, or on [x, y]."""
    joint = np.vstack([split.lifted, label_weight * split.Y]).T[: split.n]
    B = fast.lcc_atoms(joint.T, m, np.random.default_rng(split.seed))[: len(split.lifted)]
    for lambda_c in LAMBDA_C:
        yield from heads(split, fast.lcc_code(split.lifted, B, lambda_c), lambda_c=lambda_c)


def k_means_codes(split: Split, m: int) -> Candidates:
    """The nearest centre, or how much nearer each centre is than the average one."""
    centres = fast.lcc_atoms(split.X[: split.n].T, m, np.random.default_rng(split.seed)).T
    distances = np.sqrt(squared_distances(centres.T, split.X.T))
    yield from heads(split, 1.0 * (distances == distances.min(axis=0)), code="nearest")
    yield from heads(split, np.maximum(distances.mean(axis=0) - distances, 0), code="soft")


def linear_ridge(split: Split) -> Candidates:
    return heads(split, split.X.T)


def kernel_ridge(split: Split) -> Candidates:
    n = split.n
    for gamma in GAMMA:
        K = rbf(split.X[:n].T, split.X.T, gamma)
        for lambda_r in LAMBDA_R:
            coefficients = cho_solve(cho_factor(K[:, :n] + lambda_r * np.eye(n)), split.Y[:, :n].T)
            yield {"gamma": gamma, "lambda_r": lambda_r}, coefficients.T @ K


def validated(method: Callable[[Split], Candidates], data: Data, most: int, seed: int) -> Json:
    split = Split(data, seed, most)
    settings, F = min(method(split), key=lambda candidate: split.error(candidate[1], split.validation))
    return {"error": split.error(F, split.test), "chosen": settings}


def untuned(data: Data, lambda_w: float, seed: int) -> Json:
    """16 atoms and every other argument at its default, trained on two thirds."""
    X, y, Model = data.shuffled(seed)
    n = 2 * len(y) // 3
    model = Model(16, lambda_w=lambda_w, random_state=seed).fit(X[:n], y[:n])
    return {"error": 100 * (1 - model.score(X[n:], y[n:]))}


def swiss_roll(n: int, seed: int = 0) -> tuple[Matrix, Vector]:
    """Points on a rolled-up sheet, and their position along the roll, from 0 to 1."""
    rng = np.random.default_rng(seed)
    position = rng.random(n)
    angle = 1.5 * np.pi * (1 + 2 * position)
    points = np.column_stack([angle * np.cos(angle), 21 * rng.random(n), angle * np.sin(angle)])
    return points + rng.normal(0, 0.3, (n, 3)), position


def data_sets(folder: Path | None) -> dict[str, Data | str]:
    """Each data set, or why it is missing."""
    images, digits = load_digits()
    sets: dict[str, Data | str] = {"MNIST": Data(images / 255, digits.astype(float), SupervisedLCCClassifier)}
    try:
        from sklearn import datasets

        small = datasets.load_digits()
        sets["8x8 digits"] = Data(small.data, small.target, SupervisedLCCClassifier)
    except ImportError:
        sets["8x8 digits"] = "not installed"
    sets["Swiss roll"] = Data(*swiss_roll(12_500), SupervisedLCCRegressor)
    for name in ("concrete", "power plant"):
        file = f"{name.replace(' ', '_')}.npz"
        sets[name] = f"--data has no {file}, with arrays x and y from the UCI repository"
        for path, content in read_files(folder, f"{file}$", file):
            try:
                with np.load(io.BytesIO(content)) as arrays:
                    X = as_samples(arrays["x"])
                    y = as_floats("y", as_targets(arrays["y"], len(X)))
                sets[name] = Data(X, y.reshape(len(X)), SupervisedLCCRegressor)
            except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
                raise ValueError(f"{path} must be an .npz file with a matrix x and a vector y: {error}") from None
    return sets


def fill_record(
    recorder: Recorder, sets: dict[str, Data | str], fill: Callable[[Recorder, str, Data], None], **settings: Any
) -> None:
    """Fill the rows of each data set. One that is missing gets a row that says why."""
    found = {name: (data.X, data.y) for name, data in sets.items() if isinstance(data, Data)}
    sizes = {name: len(y) for name, (_, y) in found.items()}
    recorder.begin(data=digest(*found.values()), samples=sizes, **settings)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*all-zero code")  # a few are part of what is measured
        for name, data in sets.items():
            if isinstance(data, str):
                recorder.skip(name, "not run", data)
            else:
                fill(recorder, name, data.shuffled(0, QUICK) if recorder.quick else data)


def run(recorder: Recorder, folder: Path | None) -> None:
    ladders = {"lambda_c": LAMBDA_C, "lambda_r": LAMBDA_R, "gamma": GAMMA}
    fill_record(recorder, data_sets(folder), fill_rows, training_samples=MOST, **ladders)


def fill_rows(recorder: Recorder, name: str, data: Data) -> None:
    sizes = [16] if recorder.quick else [16, 32, 128]
    seeds = [0] if recorder.quick else [0, 1, 2]
    classify = data.Model is SupervisedLCCClassifier
    for m in sizes:
        sized: dict[str, Callable[..., Candidates]] = {
            "supervised": lcc,
            "logistic": partial(lcc, loss="logistic"),
            "plain": partial(lcc, lambda_w=0),
            "k-means atoms": partial(k_means_atoms, label_weight=0),
            "[x, y] atoms": partial(k_means_atoms, label_weight=1),
            "k-means codes": k_means_codes,
        }
        if not classify or m > 32:  # with more atoms it takes too long
            del sized["logistic"]
        for column, method in sized.items():
            measure = partial(validated, partial(method, m=m), data, MOST)
            recorder.cell(f"{name}, {m} atoms", column, measure, seeds)
    recorder.cell(name, "linear ridge", partial(validated, linear_ridge, data, MOST), seeds)
    recorder.cell(name, "kernel ridge", partial(validated, kernel_ridge, data, MOST), seeds)
    if name == "8x8 digits":
        splits = range(1 if recorder.quick else 10)
        for column, lambda_w in (("supervised", 1), ("plain", 0)):
            recorder.cell(f"{name}, defaults", column, partial(untuned, data, lambda_w), splits)
