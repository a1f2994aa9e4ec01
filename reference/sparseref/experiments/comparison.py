"""The methods of Tables 1 to 4, and `choose_and_test`, which chooses their settings on validation data alone.

A method is a function (split, seed, **settings) -> predicted labels. The SVM and MRC take a kernel matrix. The others
are linear, and take that kernel's leading principal coordinates, or with `kernel=None` the samples themselves.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from importlib.util import find_spec
from itertools import islice, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparseref import fast
from sparseref.baselines.fddl import FDDLClassifier
from sparseref.baselines.residual import ResidualClassifier
from sparseref.baselines.src import SRCClassifier
from sparseref.estimators.lcc import SupervisedLCCClassifier
from sparseref.experiments.record import Json, Recorder
from sparseref.fast.eigen import dominant_eigenpairs
from sparseref.fast.kernels import dense_operator, polynomial, rbf, squared_distances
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
FOLDS = 5          # the paper validates on each fifth of the training samples

OURS = Steps.of(fast)
# Figure 1 can be understood in three ways.
PRINTED = as_printed(fast)                                                 # its random B is a Gaussian matrix
FROM_SAMPLES = PRINTED._replace(mrc_atoms=OURS.mrc_atoms)                  # B picks samples at random
UNIT_ROWS = FROM_SAMPLES._replace(mrc_transform=fast.unit_rows_transform)  # and W's rows are scaled to length 1


class Split:
    """Training and held-out samples, and what the methods share on them. Only `score` knows the held-out labels."""

    def __init__(
        self, kernels: dict[str, Kernel], train: Rows, labels: Labels, test: Rows, score: Callable[[Labels], Json],
        max_d: int,
    ) -> None:
        self.kernels = kernels
        self.train = train
        self.labels = labels
        self.test = test
        self.score = score
        self.max_d = max_d  # the most principal coordinates that any method will ask for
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
        if steps.mrc_init is fast.printed_init:
            _, A = self.eigenpairs(kernel, d)
        else:
            A = self.start(kernel, d)
        steps = steps._replace(mrc_init=lambda K, d: A)
        K = dense_operator(self.gram(kernel))
        atom_labels = np.repeat(classes(self.labels), atoms)
        for state in train(steps, K, self.labels, d, atom_labels, T0, np.random.default_rng(seed)):
            yield Model(state.A, None, state.D, state.X, atom_labels, T0)

    def predict(self, kernel: str, model: Model) -> Labels:
        return self.on_test(kernel, lambda K: predict(model, K.T, steps=fast))

    def coordinates(self, kernel: str | None, d: int | None) -> tuple[Matrix, Matrix]:
        """The training and the held-out samples in d principal coordinates. With no kernel, they stay as they are."""
        if kernel is None:
            return self.train, self.test
        if kernel not in self.projections:
            A = self.start(kernel, self.max_d)
            train = self.gram(kernel) @ A
            test = self.on_test(kernel, lambda K: K @ A)
            self.projections[kernel] = train, test
        train, test = self.projections[kernel]
        return train[:, :d], test[:, :d]

    def accuracy(self, method: Method, settings: Json) -> float:
        """The held-out accuracy with seed 0. Columns that try the same settings share the work."""
        key = f"{method.__name__} {settings}"
        if key not in self.accuracies:
            self.accuracies[key] = self.score(method(self, 0, **settings))["accuracy"]
        return self.accuracies[key]


def unit(X: Matrix) -> Matrix:
    """Each row scaled to length 1."""
    return X / lengths(X.T)[:, None]


def plain_degree_4(X: Matrix, train: Matrix) -> Matrix:
    """(x·y)⁴, at unit length."""
    Y = unit(train).T
    Z = Y if X is train else unit(X).T  # BLAS halves the work on one array twice
    return polynomial(Z, Y, degree=4, gamma=1, coef0=0)


def centred_degree_4(X: Matrix, train: Matrix) -> Matrix:
    """((1 + x·y) / 2)⁴ at unit length, after subtracting the training mean and then each sample's own mean."""

    def centred(rows: Matrix) -> Matrix:
        rows = rows - train.mean(axis=0)
        return unit(rows - rows.mean(axis=1, keepdims=True)).T

    Y = centred(train)
    Z = Y if X is train else centred(X)
    return polynomial(Z, Y, degree=4, gamma=0.5, coef0=0.5)


def gaussian(sharpness: float, X: Matrix, train: Matrix) -> Matrix:
    """The RBF kernel exp(−sharpness ‖x − y‖² / s), where s is the mean squared distance between training samples."""
    Y = train.T
    Z = Y if X is train else X.T
    s = 2 * train.var(axis=0).sum()
    return rbf(Z, Y, sharpness / (s or 1))


def cosine(X: Matrix, train: Matrix) -> Matrix:
    """x·y at unit length, after subtracting the training mean."""
    mean = train.mean(axis=0)
    Y = unit(train - mean)
    Z = Y if X is train else unit(X - mean)
    return Z @ Y.T


DEGREE_4: dict[str, Kernel] = {"plain": plain_degree_4, "centred": centred_degree_4}  # the paper does not say which


def mrc(
    split: Split, seed: int, kernel: str, d: int, atoms: int, T0: int, iterations: int, steps: Steps = OURS
) -> Labels:
    models = split.models(kernel, steps, seed, d, atoms, T0)
    model = next(islice(models, iterations, None))
    return split.predict(kernel, model)


def svm(split: Split, seed: int, kernel: str, C: float, one_vs_rest: bool = False) -> Labels:
    """By default a vote of all pairs of classes. With few samples a class, one against the rest can be better."""
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import SVC

    model = SVC(C=C, kernel="precomputed")
    if one_vs_rest:
        model = OneVsRestClassifier(model)
    model.fit(split.gram(kernel), split.labels)
    return split.on_test(kernel, model.predict)


def src(split: Split, seed: int, kernel: str | None, d: int, T0: int = 1, l1: float | None = None) -> Labels:
    """With OMP's codes, or with ℓ1 codes, which have no T0."""
    return linear(SRCClassifier(T0, l1), split, kernel, d)


def ksvd(split: Split, seed: int, kernel: str | None, d: int, atoms: int, T0: int, iterations: int) -> Labels:
    return linear(ResidualClassifier(atoms, T0, iterations, seed, method="ksvd"), split, kernel, d)


def fddl(
    split: Split, seed: int, kernel: str | None, d: int, atoms: int, l1: float, codes: str, iterations: int
) -> Labels:
    model = FDDLClassifier(atoms, l1, test_codes=codes, max_iter=iterations, random_state=seed)
    return linear(model, split, kernel, d)


def d_ksvd(split: Split, seed: int, kernel: str, d: int, atoms: int, T0: int, weight: float, iterations: int) -> Labels:
    from dictlearn.classification import DDLClassifier

    total = min(atoms * len(np.unique(split.labels)), len(split.labels))
    model = DDLClassifier(total, alpha=weight, **dictlearn_options(seed, T0, iterations))
    return linear(model, split, kernel, d)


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
        "init_method": "trained",
        "init_iter": iterations,
        "max_iter": iterations,
        "transform_algorithm": omp,
        "n_nonzero_coefs": 1,  # only has to pass dictlearn's checks: `omp` knows T0
        "random_state": seed,
    }


def linear(model: Any, split: Split, kernel: str | None, d: int) -> Labels:
    """The predictions of an estimator that sees the principal coordinates, with each sample scaled to length 1."""
    train, test = split.coordinates(kernel, d)
    model.fit(unit(train), split.labels)
    return np.asarray(model.predict(unit(test)))


def vectors(split: Split, kernel: str | None, d: int | None, unit_length: bool) -> tuple[Matrix, Matrix]:
    """The features, or a kernel's principal coordinates, centred and scaled to a mean squared length of 1."""
    train, test = split.coordinates(kernel, d)
    mean = train.mean(axis=0)
    scale = np.sqrt(train.var(axis=0).sum()) or 1
    train = (train - mean) / scale
    test = (test - mean) / scale
    if unit_length:
        return unit(train), unit(test)
    return train, test


def supervised_lcc(
    split: Split, seed: int, kernel: str | None, d: int | None, unit_length: bool, atoms: int, lambda_c: float,
    iterations: int,
) -> Labels:
    """LCC has one dictionary for all classes. `atoms` is its size divided by their number."""
    train, test = vectors(split, kernel, d, unit_length)
    total = min(atoms * len(classes(split.labels)), len(train))
    model = SupervisedLCCClassifier(total, lambda_c, max_iter=iterations, random_state=seed, verbose=False)
    return model.fit(train, split.labels).predict(test)


def logistic_regression(
    split: Split, seed: int, kernel: str | None, d: int | None, unit_length: bool, C: float
) -> Labels:
    from sklearn.linear_model import LogisticRegression

    train, test = vectors(split, kernel, d, unit_length)
    model = LogisticRegression(C=C, max_iter=5000)
    return np.asarray(model.fit(train, split.labels).predict(test))


def nearest_mean(split: Split, seed: int, kernel: str | None, d: int | None, unit_length: bool) -> Labels:
    """At unit length the means are scaled too, so that the smallest angle wins."""
    train, test = vectors(split, kernel, d, unit_length)
    means = np.array([train[split.labels == c].mean(axis=0) for c in classes(split.labels)])
    if unit_length:
        means = unit(means)
    return np.asarray(squared_distances(test.T, means.T).argmin(axis=1))


PEERS: dict[Method, str] = {  # the methods that need another library
    svm: "sklearn", logistic_regression: "sklearn", d_ksvd: "dictlearn", lc_ksvd: "dictlearn",
}


def is_installed(method: Method) -> bool:
    return method not in PEERS or find_spec(PEERS[method]) is not None


def choose_and_test(
    recorder: Recorder, row: str, grids: Grids, validation: Callable[[int], Sequence[Split]],
    final: Callable[[int], Split], seeds: Iterable[int] = (0,),
) -> None:
    """Fill a row. For each column and seed, try the grid on the validation splits, and the best on the final one."""
    validation = cache(validation)
    final = cache(final)

    def measure(method: Method, grid: list[Json], seed: int) -> Json:
        chosen, accuracies = choose(method, grid, validation(seed))
        split = final(seed)
        predicted = method(split, seed, **chosen)
        return {**split.score(predicted), "chosen": chosen, "validation": accuracies}

    for column, (method, grid) in grids.items():
        if is_installed(method):
            recorder.cell(row, column, partial(measure, method, grid), seeds, {"grid": grid})
        else:
            recorder.skip(row, column, "not installed")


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
    """Which of n samples train and which validate, for each of the last `n_folds` fifths. The paper has all five."""
    fifths = np.array_split(np.arange(n), min(FOLDS, n))  # fewer than five samples are held out one at a time
    return [(np.setdiff1d(np.arange(n), held), held) for held in fifths[-n_folds:]]


def grid(names: str, *rows: tuple[Any, ...], **shared: Any) -> list[Json]:
    """Settings written as a table: grid("d T0", (100, 5), (200, 10), kernel="plain")."""
    return [{**dict(zip(names.split(), row, strict=True)), **shared} for row in rows]


def crossed(**values: Sequence[Any]) -> list[Json]:
    """Every combination of these values: crossed(d=[100, 400], T0=[5, 15], kernel=["plain"]) has four."""
    return [dict(zip(values, row, strict=True)) for row in product(*values.values())]
