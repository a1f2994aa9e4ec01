"""`compare` and `sparseref compare`: the paper's Table 2 on your own features or kernel matrix."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sparseref.experiments import ladders, plots
from sparseref.experiments.comparison import FOLDS, Grids, Split, is_installed
from sparseref.experiments.differences import Comparison, grouped_accuracy
from sparseref.experiments.display import on_one_line
from sparseref.experiments.record import Recorder, digest
from sparseref.experiments.shots import TEST_SIZE, Samples, fill_row, hold_out
from sparseref.mrc.interface.arguments import as_kernel
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.atomic import whole_file
from sparseref.plumbing.checks import as_matrix, check_integer, complete, refuse_tiny
from sparseref.plumbing.memory import Need, require_room

SHOTS = (5, 15, 30)
DRAWS = 3
TESTED = 2000    # test samples in all, where there are few classes: their accuracy is good to about a point
VALIDATED = 500  # held-out samples that choose the settings, as far as five folds give so many
SMALLEST = 1e-100  # the squared distances between smaller features may vanish
LARGEST = 1e100    # and those between larger ones may overflow
WORKING_SQUARES = 8  # matrices of the kernel's size that an eigendecomposition, or a method, may hold at once


def compare(
    features: Any = None,
    labels: Any = None,
    *,
    kernel: Any = None,
    shots: int | Iterable[int] = SHOTS,
    methods: str | Iterable[str] | None = None,
    estimators: Mapping[str, Any] | None = None,
    draws: int = DRAWS,
    folds: int | None = None,
    out: str | os.PathLike[str] | None = None,
    name: str = "compare",
    verbose: bool = True,
) -> Comparison:
    """Compare MRC, supervised LCC and their rivals with m training samples a class, as the paper's Table 2 does.

    features    (n, f), a row for each sample. Columns in different units should be standardised first.
    labels      (n,), of any type. Each class needs more samples than the largest m.
    kernel      (n, n), the kernel values of all pairs of samples, in place of `features`
    shots       the numbers m of training samples a class, each at least 2
    methods     names from ladders.py. By default: MRC, supervised LCC, SRC, K-SVD, SVM, logistic regression and
                nearest class mean.
    estimators  your own, as {name: an object with `fit` and `predict`}. A fresh copy gets the training features, or
                the kernel values against the training samples, and the labels as 0, 1, ... It must tune itself.
    draws       how often the training samples are drawn
    folds       on how many of five folds settings are chosen; by default, enough to hold out 500 samples. They are
                chosen once for each m, but by each draw anew if it has fewer than 500 samples in all.
    out         a folder for the record NAME.json and the plot NAME.png. With it, the same call resumes an interrupted
                one. Your own estimators run again, since a record cannot tell whether they have changed.
    verbose     whether to show progress
    """
    shots = checked_shots(shots)
    draws = check_integer("draws", draws)
    if folds is not None and check_integer("folds", folds) > FOLDS:
        raise ValueError(f"folds must be at most {FOLDS}, but is {folds}")
    estimators = checked_estimators(estimators)
    methods = checked_methods(methods, estimators)
    given, data = checked_data(features, kernel)
    labels, classes = encoded(labels, len(data), given)

    C = len(classes)
    pool, test = hold_out(labels, classes, max(shots), most_tested=max(TEST_SIZE, TESTED // C))
    require_memory(C * max(shots), len(test), data.shape[1] if given == "features" else 0, draws)
    arrange = feature_samples if given == "features" else kernel_samples
    samples = arrange(data, labels, pool, test)

    recorder = Recorder(name, None if out is None else Path(out).expanduser(), verbose=verbose)
    n_folds = [folds or enough_folds(m, C) for m in shots]
    recorder.begin(data=digest(data, [labels]), given=given, shape=data.shape, classes=C, pool=len(pool),
                   test=len(test), shots=shots, draws=draws, folds=n_folds)
    recorder.forget(estimators)
    own: Grids = {column: (partial(own_estimator, column, model, given), [{}]) for column, model in estimators.items()}
    for m, n in zip(shots, n_folds, strict=True):
        offered = ladders.offered(m, C, given)
        grids = {method: offered[method] for method in methods} | own
        # A choice that rests on few samples is partly luck. If each draw makes its own, the standard error shows that.
        fill_row(recorder, samples, m, grids, range(draws), n, grouped_accuracy, choose_once=C * m >= VALIDATED)

    comparison = Comparison(recorder.finish())
    if recorder.path is not None:
        recorder.say(f"Recorded in {recorder.path}")
        recorder.say(save_plot(comparison, recorder.path.with_suffix(".png")))
    return comparison


def compare_file(
    file: Path, shots: Iterable[int] = SHOTS, methods: Iterable[str] | None = None, draws: int = DRAWS,
    folds: int | None = None, out: Path = Path("results"),
) -> Comparison:
    """`sparseref compare`: run `compare` on the arrays of an .npz file, and print its table."""
    comparison = compare(**read_arrays(file), shots=shots, methods=methods, draws=draws, folds=folds, out=out,
                         name=f"compare-{file.stem}")
    print(comparison)
    return comparison


def read_arrays(file: Path) -> dict[str, Any]:
    """The labels, and the features or the kernel. Other arrays are not read, and nothing is unpickled."""
    advice = "Save it with np.savez(path, features=..., labels=...), or with kernel=... in place of the features."
    with file.open("rb") as stream:
        if not zipfile.is_zipfile(stream):
            raise ValueError(f"{file} is not an .npz file, or it is cut short. {advice}")
    with np.load(file, allow_pickle=False) as archive:
        held = f"It holds {', '.join(map(repr, archive)) or 'nothing'}. {advice}"
        if "labels" not in archive:
            raise ValueError(f"{file} has no array 'labels'. {held}")
        if "features" not in archive and "kernel" not in archive:
            raise ValueError(f"{file} has neither an array 'features' nor an array 'kernel'. {held}")
        return {name: read_array(file, archive, name) for name in ("features", "kernel", "labels") if name in archive}


def read_array(file: Path, archive: Any, name: str) -> Any:
    try:
        array = np.asarray(archive[name])
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        plain = "str" if name == "labels" else "float"
        raise ValueError(f"The array {name!r} of {file} cannot be read ({error}). If it holds Python objects, as a "
                         f"column of pandas does, save {name}.astype({plain}).") from None
    if array.dtype.names:
        raise ValueError(f"The array {name!r} of {file} is a table with named fields: save a plain array.")
    return array


# What is refused before any work is done


def checked_shots(shots: Any) -> list[int]:
    """With one sample a class, none would be left to choose settings on."""
    numbers = list(shots) if isinstance(shots, Iterable) else [shots]
    if not numbers:
        raise ValueError("shots is empty: give the numbers of training samples a class, such as [5, 15, 30]")
    return sorted({check_integer("each of shots", m, least=2) for m in numbers})


def checked_estimators(estimators: Any) -> Mapping[str, Any]:
    if estimators is None:
        return {}
    if not isinstance(estimators, Mapping) or not all(isinstance(name, str) for name in estimators):
        raise TypeError('estimators must map names to estimators, as in {"3-NN": KNeighborsClassifier(3)}')
    for name, model in estimators.items():
        if name in ladders.METHODS:
            raise ValueError(f"{name!r} is the name of one of our methods: give your estimator another")
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(f"The estimator {name!r} must be an object with fit and predict, but is {model!r:.80}")
    return estimators


def checked_methods(methods: Any, estimators: Mapping[str, Any]) -> list[str]:
    if methods is None:
        methods = ladders.DEFAULT_METHODS
    names = [methods] if isinstance(methods, str) else list(methods)
    for name in names:
        if not isinstance(name, str) or name not in ladders.METHODS:
            raise ValueError(f"There is no method {name!r:.80}. Choose from {', '.join(map(repr, ladders.METHODS))}. "
                             "In Python, `estimators` takes your own.")
    if not estimators and not any(is_installed(ladders.METHODS[name]) for name in names):
        raise ValueError(f'None of the methods {names} is installed. Add "MRC", or pip install ".[peers]"')
    return names


def checked_data(features: Any, kernel: Any) -> tuple[str, Matrix]:
    """Which of the two was given, and that matrix."""
    if features is None and kernel is None:
        raise ValueError("Give either features or kernel, but neither was given")
    if features is not None and kernel is not None:
        raise ValueError("Give either features or kernel, but both were given")
    if kernel is not None:
        return "kernel", np.asarray(as_kernel("kernel", as_matrix("kernel", kernel, "(n, n)", LARGEST)))
    X = as_matrix("features", features, "with a row for each sample", LARGEST)
    refuse_tiny("features", X, SMALLEST)
    return "features", X


def encoded(labels: Any, n: int, given: str) -> tuple[Labels, list[Any]]:
    """Each sample's class as 0, 1, ..., and the classes. They count in order of appearance, so names change nothing."""
    if labels is None:
        raise ValueError("labels is missing: give the class of each sample")
    shape = complete("labels", labels).shape
    if shape not in [(n,), (n, 1), (1, n)]:
        raise ValueError(f"labels must have an entry for each of the {n} rows of {given}, but has shape {shape}")
    numbers: dict[Any, int] = {}
    codes = [numbers.setdefault(label, len(numbers)) for label in np.asarray(labels, dtype=object).flat]
    if len(numbers) < 2:
        raise ValueError(f"labels has only one class, {next(iter(numbers))!r}, and a comparison needs at least two")
    return np.array(codes), list(numbers)


def require_memory(n_train: int, n_test: int, n_features: int, draws: int) -> None:
    """Each draw and each fold keeps its samples, a kernel matrix and eigenvectors. One method works at a time."""
    splits = draws + FOLDS
    require_room(f"A comparison on {n_train:,} training samples", [
        Need("the copies of the features", splits * (n_train + n_test) * n_features, "lower draws, or drop columns"),
        Need("the kernel matrices", (2 * splits + WORKING_SQUARES) * n_train**2, "lower shots, or drop classes"),
    ])


# The data, as the methods see it


def feature_samples(X: Matrix, labels: Labels, pool: Labels, test: Labels) -> Samples:
    if not np.ptp(X[pool], axis=0).any():
        raise ValueError("features has the same row for every training sample, so no class can be told from another")
    used = np.concatenate([pool, test])
    return Samples(X[used], ladders.FEATURE_KERNELS, labels[used], len(pool))


def kernel_samples(K: Matrix, labels: Labels, pool: Labels, test: Labels) -> Samples:
    """Our methods get K scaled so that the pool has variance 1 in its feature space, which the SVM's ladder assumes."""

    def given(rows: Labels, columns: Labels) -> Matrix:
        return K[np.ix_(rows, columns)]

    def scaled(rows: Labels, columns: Labels) -> Matrix:
        symmetric = (given(rows, columns) + given(columns, rows).T) / 2  # rounding may have left K a little skew
        return np.asarray(symmetric / variance)

    variance = K[pool, pool].mean() - given(pool, pool).mean()
    if variance <= 0 or not np.ptp(given(pool, pool)):
        raise ValueError("kernel makes all training samples alike, so no class can be told from another")
    used = np.concatenate([pool, test])
    return Samples(used, {"given": given, "scaled": scaled}, labels[used], len(pool))


def enough_folds(m: int, C: int) -> int:
    parts = min(FOLDS, m)
    held_out = C * (m // parts)  # by each fold, at least
    return min(parts, math.ceil(VALIDATED / held_out))


def own_estimator(name: str, estimator: Any, given: str, split: Split, seed: int) -> Labels:
    """It gets copies of the data, since it may write into them."""
    model = estimator.__sklearn_clone__() if hasattr(estimator, "__sklearn_clone__") else deepcopy(estimator)
    if given == "features":
        train = split.train.copy()
        test = split.test.copy()
    else:
        train = split.kernels["given"](split.train, split.train)
        test = split.kernels["given"](split.test, split.train)
    model.fit(train, split.labels.copy())
    predicted = np.asarray(model.predict(test))
    if predicted.shape not in [(len(test),), (len(test), 1)] or not np.isin(predicted, split.labels).all():
        raise ValueError(f"The estimator {name!r} must predict one of the labels that it was given for each of "
                         f"{len(test)} samples, but gave {on_one_line(repr(predicted)):.80} of shape {predicted.shape}")
    return predicted.ravel()


def save_plot(comparison: Comparison, path: Path) -> str:
    """Write the plot, with no window, and say what became of it."""
    if find_spec("matplotlib") is None:
        return "There is no plot, since matplotlib is not installed: pip install matplotlib"
    from matplotlib.figure import Figure

    figure = Figure(figsize=plots.WIDE, layout="constrained")
    comparison.plot(figure.subplots())
    with whole_file(path) as file:
        figure.savefig(file, format="png", dpi=120)
    return f"Plotted in {path}"
