"""The methods of Tables 1 to 4, and `compare`, which chooses their settings on validation data alone.

A method is a function (split, seed, **settings) -> predicted labels. The SVM and MRC take a kernel matrix. The others
are linear, and take that kernel's leading principal coordinates, or with `kernel=None` the samples themselves.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparseref import fast
from sparseref.baselines.fddl import FDDLClassifier
from sparseref.baselines.residual import ResidualClassifier
from sparseref.baselines.src import SRCClassifier
from sparseref.experiments.record import Json, Recorder
from sparseref.fast.eigen import dominant_eigenpairs
from sparseref.fast.kernels import dense_operator, polynomial
from sparseref.mrc import Model, Steps, as_printed, predict
from sparseref.mrc.blocks import classes
from sparseref.mrc.train import train
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.solvers.omp import lengths

Rows: TypeAlias = NDArray[Any]
Kernel: TypeAlias = Callable[[Rows, Rows], Matrix]  # (samples, training samples) -> a row for each sample
Method: TypeAlias = Callable[..., Labels]
Grids: TypeAlias = dict[str, tuple[Method, list[Json]]]  # for each column, the method and the settings to try

TEST_BLOCK = 2500  # test samples whose kernel values are held at once

# Our loop, and three readings of Figure 1: its random B may pick samples, and its rows of W may be of unit length.
OURS, PRINTED = Steps.of(fast), as_printed(fast)
FROM_SAMPLES = PRINTED._replace(mrc_atoms=OURS.mrc_atoms)
UNIT_ROWS = FROM_SAMPLES._replace(mrc_transform=fast.unit_rows_transform)


class Split:
    """Training and held-out samples, and what the methods share on them. Only `score` knows the held-out labels."""

    def __init__(
        self, kernels: dict[str, Kernel], train: Rows, labels: Labels, test: Rows, score: Callable[[Labels], Json],
        max_d: int,
    ) -> None:
        self.train, self.labels, self.test, self.score = train, labels, test, score
        self.kernels, self.max_d = kernels, max_d
        self.grams: dict[str, Matrix] = {}
        self.spectra: dict[str, tuple[Vector, Matrix]] = {}
        self.projections: dict[str, tuple[Matrix, Matrix]] = {}
        self.accuracies: dict[str, float] = {}

    def gram(self, kernel: str) -> Matrix:
        if kernel not in self.grams:
            self.grams.clear()  # each may take a gigabyte
            self.grams[kernel] = self.kernels[kernel](self.train, self.train)
        return self.grams[kernel]

    def on_test(self, kernel: str, function: Callable[[Matrix], Rows]) -> Rows:
        """A function of the held-out samples' kernel values, block by block."""
        blocks = np.split(self.test, range(TEST_BLOCK, len(self.test), TEST_BLOCK))
        return np.concatenate([function(self.kernels[kernel](block, self.train)) for block in blocks])

    def eigenpairs(self, kernel: str, d: int) -> tuple[Vector, Matrix]:
        """K's d dominant eigenvalues and eigenvectors, or fewer if its rank is lower."""
        if kernel not in self.spectra:
            self.spectra[kernel] = dominant_eigenpairs(self.gram(kernel), self.max_d)
        lam, V = self.spectra[kernel]
        return lam[:d], V[:, :d]

    def start(self, kernel: str, d: int) -> Matrix:
        """What `fast.mrc_init` gives: kernel PCA without centring."""
        lam, V = self.eigenpairs(kernel, d)
        return V / np.sqrt(lam)

    def models(self, kernel: str, steps: Steps, seed: int, d: int, atoms: int, T0: int) -> Iterator[Model]:
        """MRC at its start and after each iteration, with K's eigenvectors paid for once, however many fits follow."""
        A = self.eigenpairs(kernel, d)[1] if steps.mrc_init is fast.printed_init else self.start(kernel, d)
        K, atom_labels = dense_operator(self.gram(kernel)), np.repeat(classes(self.labels), atoms)
        steps = steps._replace(mrc_init=lambda K, d: A)
        for state in train(steps, K, self.labels, d, atom_labels, T0, np.random.default_rng(seed)):
            yield Model(state.A, None, state.D, state.X, atom_labels, T0)

    def predict(self, kernel: str, model: Model) -> Labels:
        return self.on_test(kernel, lambda K: predict(model, K.T, steps=fast))

    def coordinates(self, kernel: str | None, d: int) -> tuple[Matrix, Matrix]:
        """The training and held-out samples in d principal coordinates, at unit length. With no kernel, as they are."""
        if kernel is None:
            return unit(self.train), unit(self.test)
        if kernel not in self.projections:
            A = self.start(kernel, self.max_d)
            self.projections[kernel] = self.gram(kernel) @ A, self.on_test(kernel, lambda K: K @ A)
        train, test = self.projections[kernel]
        return unit(train[:, :d]), unit(test[:, :d])

    def accuracy(self, method: Method, settings: Json) -> float:
        key = f"{method.__name__} {settings}"
        if key not in self.accuracies:
            self.accuracies[key] = self.score(method(self, 0, **settings))["accuracy"]
        return self.accuracies[key]


def unit(X: Matrix) -> Matrix:
    return X / lengths(X.T)[:, None]


def plain_degree_4(X: Matrix, train: Matrix) -> Matrix:
    """(x·y)⁴, at unit length."""
    Y = unit(train).T
    return polynomial(Y if X is train else unit(X).T, Y, 4, 1, 0)


def centred_degree_4(X: Matrix, train: Matrix) -> Matrix:
    """((1 + x·y) / 2)⁴ at unit length, after subtracting the training mean and then each sample's own mean."""

    def centred(rows: Matrix) -> Matrix:
        rows = rows - train.mean(axis=0)
        return unit(rows - rows.mean(axis=1, keepdims=True)).T

    Y = centred(train)
    return polynomial(Y if X is train else centred(X), Y, 4, 0.5, 0.5)


DEGREE_4: dict[str, Kernel] = {"plain": plain_degree_4, "centred": centred_degree_4}  # the paper does not say which


def mrc(
    split: Split, seed: int, kernel: str, d: int, atoms: int, T0: int, iterations: int, steps: Steps = OURS
) -> Labels:
    (model,) = islice(split.models(kernel, steps, seed, d, atoms, T0), iterations, iterations + 1)
    return split.predict(kernel, model)


def svm(split: Split, seed: int, kernel: str, C: float, one_vs_rest: bool = False) -> Labels:
    """By default a vote of all pairs of classes. With few samples a class, one against the rest can be better."""
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import SVC

    model = SVC(C=C, kernel="precomputed")
    model = OneVsRestClassifier(model) if one_vs_rest else model
    return split.on_test(kernel, model.fit(split.gram(kernel), split.labels).predict)


def src(split: Split, seed: int, kernel: str | None, d: int, T0: int = 1, l1: float | None = None) -> Labels:
    """With OMP's codes, or with ℓ1 codes, which have no T0."""
    return linear(SRCClassifier(T0, l1), split, kernel, d)


def ksvd(split: Split, seed: int, kernel: str | None, d: int, atoms: int, T0: int, iterations: int) -> Labels:
    return linear(ResidualClassifier(atoms, T0, iterations, seed, method="ksvd"), split, kernel, d)


def fddl(
    split: Split, seed: int, kernel: str | None, d: int, atoms: int, l1: float, codes: str, iterations: int
) -> Labels:
    return linear(FDDLClassifier(atoms, l1, test_codes=codes, max_iter=iterations, random_state=seed), split, kernel, d)


def d_ksvd(split: Split, seed: int, kernel: str, d: int, atoms: int, T0: int, weight: float, iterations: int) -> Labels:
    from dictlearn.classification import DDLClassifier

    total = min(atoms * len(np.unique(split.labels)), len(split.labels))
    return linear(DDLClassifier(total, alpha=weight, **dictlearn_options(seed, T0, iterations)), split, kernel, d)


def lc_ksvd(
    split: Split, seed: int, kernel: str, d: int, atoms: int, T0: int, weight: float, iterations: int
) -> Labels:
    from dictlearn.classification import LCDLClassifier

    atoms = min(atoms, np.bincount(split.labels).min())
    model = LCDLClassifier(atoms, alpha=weight, beta=weight / atoms, **dictlearn_options(seed, T0, iterations))
    return linear(model, split, kernel, d)


def dictlearn_options(seed: int, T0: int, iterations: int) -> Json:
    """Its default start is far worse than the published one. Its OMP is a loop in Python, so ours stands in."""

    def omp(X: Matrix, dictionary: Matrix, **_: Any) -> Matrix:
        return np.asarray(fast.omp(dictionary.T, X.T, T0).T.toarray())

    return {
        "init_method": "trained", "init_iter": iterations, "max_iter": iterations, "transform_algorithm": omp,
        "n_nonzero_coefs": 1,  # only has to pass dictlearn's checks: `omp` knows T0
        "random_state": seed,
    }


def linear(model: Any, split: Split, kernel: str | None, d: int) -> Labels:
    train, test = split.coordinates(kernel, d)
    return np.asarray(model.fit(train, split.labels).predict(test))


PEERS: dict[Method, str] = {svm: "sklearn", d_ksvd: "dictlearn", lc_ksvd: "dictlearn"}


def compare(
    recorder: Recorder, row: str, grids: Grids, validation: Sequence[Split], final: Callable[[int], Split],
    seeds: Iterable[int] = (0,),
) -> None:
    """Fill a row. For each column, try its grid on the validation splits, and run the best on each seed's final one."""
    final = cache(final)
    for column, (method, grid) in grids.items():

        def measure(seed: int, method: Method = method, grid: list[Json] = grid) -> Json:
            chosen, accuracies = choose(method, grid, validation)
            scores = final(seed).score(method(final(seed), seed, **chosen))
            return {**scores, "chosen": chosen, "validation": accuracies}

        if method in PEERS and find_spec(PEERS[method]) is None:
            recorder.skip(row, column, "not installed")
        else:
            recorder.cell(row, column, measure, seeds, {"grid": grid})


def choose(method: Method, grid: list[Json], validation: Sequence[Split]) -> tuple[Json, list[float]]:
    """The settings with the best mean accuracy on the validation splits, and each one's mean. The first wins a tie."""
    if len(grid) == 1:
        return grid[0], []
    accuracies = []
    for split in validation:
        accuracies.append([split.accuracy(method, settings) for settings in grid])
        if len(validation) > 1:
            split.grams.clear()  # five folds' kernel matrices might not fit in memory
    means = np.mean(accuracies, axis=0)
    return grid[int(np.argmax(means))], means.tolist()


def folds(n: int, n_folds: int) -> list[tuple[Labels, Labels]]:
    """Which of n samples train and which validate: each fifth in turn, as in the paper, or the last fifth alone."""
    fifths = np.array_split(np.arange(n), 5)
    return [(np.setdiff1d(np.arange(n), held), held) for held in fifths[-n_folds:]]


def grid(names: str, *rows: tuple[Any, ...], **shared: Any) -> list[Json]:
    """Settings written as a table: grid("d T0", (100, 5), (200, 10), kernel="plain")."""
    return [{**dict(zip(names.split(), row, strict=True)), **shared} for row in rows]


def crossed(**values: Sequence[Any]) -> list[Json]:
    """Every combination of these values: crossed(d=[100, 400], T0=[5, 15], kernel=["plain"]) has four."""
    return [dict(zip(values, row, strict=True)) for row in product(*values.values())]
