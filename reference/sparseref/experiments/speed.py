"""The speed benchmark: the fast form beside its peers, as ratios within one run. It needs no outside data.

Times are wall-clock, and a cell's "seeds" are repeats. OMP_NUM_THREADS gives every library the same threads.
Memory is the peak of numpy's arrays, by tracemalloc, which is off while anything is timed.
On more than one thread, only the ratios that threads can change are measured.
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparseref import fast, oracle
from sparseref.estimators.lcc import SupervisedLCCClassifier
from sparseref.estimators.mrc import MaxResidualClassifier
from sparseref.experiments.comparison import unit
from sparseref.experiments.digits import load_digits
from sparseref.experiments.record import Json, Recorder
from sparseref.experiments.variations import vary
from sparseref.fast.kernels import polynomial, squared_distances
from sparseref.fast.threads import thread_count
from sparseref.lcc.loss import ABSOLUTE, HINGE
from sparseref.lcc.risk import loss_head
from sparseref.oracle.adapters import mlpack_lcc_code
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.solvers.omp import lengths

Job = Callable[[], Any]

T0 = 15           # as in the paper
JUDGED = 200      # the samples of an MRC iteration that the oracle judges in full
REPEATS = 3       # of a ratio that has no peer: the fewest that show a spread
SPINNING = 0.2    # seconds for which threads spin after a job, and would hold up the next one
SMALL_GRAM = 500  # scikit-learn copies the Gram matrix for each sample, so with more atoms it is faster without one

FULL: Json = {
    "omp": [{"n_atoms": 500, "n": 5000, "d": 200}, {"n_atoms": 5000, "n": 5000, "d": 200}],
    "lcc": {"n_atoms": 256, "n": 2500},
    "mrc": {"N": 12_000, "d": 200, "n_atoms": 500, "n_test": 20_000},  # the paper's sizes for the digits
    "classes": {"C": 102, "m": 30, "width": 512},                      # Caltech-101, as a ResNet-18 describes it
    "heads": {"n_atoms": 32, "n": 500, "targets": 15},
    "growth": {"n": 3000},
}
QUICK: Json = {
    "omp": [{"n_atoms": 100, "n": 200, "d": 60}],
    "lcc": {"n_atoms": 16, "n": 60},
    "mrc": {"N": 200, "d": 40, "n_atoms": 5, "n_test": 400},
    "classes": {"C": 5, "m": 10, "width": 32},
    "heads": {"n_atoms": 4, "n": 40, "targets": 2},
    "growth": {"n": 50},
}


class Peer(NamedTuple):
    """What we race against: the module that it needs, and how often the race is run. A slow race is run less often."""

    module: str
    repeats_on_one_thread: int
    repeats_on_more: int


PEERS = {
    "one thread": Peer("threadpoolctl", 0, 5),
    "SPAMS": Peer("spams", 7, 7),
    "plain OMP": Peer("numpy", 3, 3),
    # These have only one thread, so a race on more would not be fair.
    "scikit-learn": Peer("sklearn.linear_model", 1, 0),
    "SVC": Peer("sklearn.svm", 3, 0),
    "mlpack": Peer("mlpack", 1, 0),
}


def seconds(job: Job) -> float:
    if thread_count() > 1:
        time.sleep(SPINNING)
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peak_bytes(job: Job) -> int:
    tracemalloc.start()
    try:
        job()
        _, peak = tracemalloc.get_traced_memory()
        return peak
    finally:
        tracemalloc.stop()


def ratio(measure: Callable[[Job], float], top: Job, bottom: Job, seed: int) -> Json:
    return quotient(measure(top), measure(bottom))


def quotient(numerator: float, denominator: float) -> Json:
    return {"ratio": numerator / denominator, "numerator": numerator, "denominator": denominator}


def repeats(recorder: Recorder, count: int = REPEATS) -> range:
    return range(1 if recorder.quick else count)


def rotated_digits(n: int) -> tuple[Matrix, Labels]:
    """n distinct rows of unit length: the bundled digits, each as often as needed, at random angles."""
    images, labels = load_digits()
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(images)), n)
    return unit(vary("rot", images[rows] / 255, [], rng)), labels[rows]


def embeddings(C: int, n: int, width: int) -> tuple[Matrix, Labels]:
    """n rows like a network's last layer, of C classes in turn: clouds with falling variances, mixed and rectified."""
    rng = np.random.default_rng(0)
    labels = np.arange(n) % C
    centres = 0.55 * rng.normal(size=(C, width))  # so near each other that an SVM gets about nine in ten right
    variances = 1 / np.arange(1, width + 1)
    clouds = (centres[labels] + rng.normal(size=(n, width))) * np.sqrt(variances)
    return np.maximum(clouds @ rng.normal(size=(width, width)), 0), labels


def race(recorder: Recorder, row: str, ours: Job, name: str, theirs: Callable[[Any], float]) -> None:
    """Our time over the seconds that `theirs` reports, given the module of the peer with that name."""
    peer = PEERS[name]
    column = f"time / {name}"
    count = peer.repeats_on_one_thread if thread_count() == 1 else peer.repeats_on_more
    package, _, _ = peer.module.partition(".")
    if count == 0:
        recorder.skip(row, column, "")
    elif find_spec(package) is None:
        recorder.skip(row, column, "not installed")
    else:
        module = import_module(peer.module)
        recorder.cell(row, column, lambda _: quotient(seconds(ours), theirs(module)), repeats(recorder, count))


def coder(recorder: Recorder, row: str, step: str, **inputs: Any) -> Job:
    """Judge a coder's answer, and race it against itself on one thread. Returns the job, for other races."""
    ours = partial(getattr(fast, step), **inputs)
    watched = oracle.watch(fast)

    def judging(seed: int) -> Json:
        both = seconds(partial(getattr(watched, step), **inputs))
        making = seconds(ours)
        return quotient(both - making, making) | {"oracle": watched.report.status}

    def alone(threadpoolctl: Any) -> float:
        with threadpoolctl.threadpool_limits(1):
            return seconds(ours)

    recorder.cell(row, "judging / making", judging)
    race(recorder, row, ours, "one thread", alone)
    return ours


def pursuit(recorder: Recorder, n_atoms: int, n: int, d: int) -> None:
    """OMP, plain and on the expanded dictionary (27), for n digits in their first d principal axes."""
    X, labels = rotated_digits(n_atoms + n)
    _, axes = np.linalg.eigh(X.T @ X)
    latent = axes[:, -d:].T @ X.T
    atoms = np.argsort(labels[:n_atoms], kind="stable")  # class by class, as in a fit
    D = np.asfortranarray(latent[:, atoms] / lengths(latent[:, atoms]))
    Z = np.asfortranarray(latent[:, n_atoms:])
    few = Z[:, : n // 10]  # enough for a slow peer

    def with_spams(spams: Any) -> float:
        return seconds(partial(spams.omp, Z, D, L=T0, numThreads=thread_count()))

    def with_sklearn(sklearn: Any) -> float:
        return seconds(partial(sklearn.orthogonal_mp, D, few, n_nonzero_coefs=T0, precompute=n_atoms <= SMALL_GRAM))

    row = f"OMP, {n_atoms} atoms"
    plain = coder(recorder, row, "omp", D=D, Z=Z, T0=T0)
    race(recorder, row, plain, "SPAMS", with_spams)
    race(recorder, row, partial(fast.omp, D, few, T0), "scikit-learn", with_sklearn)

    row = f"expanded {row}"
    expanded = coder(recorder, row, "mrc_code", Z=Z, labels=labels[n_atoms:], D=D, atom_labels=labels[atoms], T0=T0)
    race(recorder, row, expanded, "plain OMP", lambda _: seconds(plain))


def digits_and_atoms(n: int, n_atoms: int) -> tuple[Matrix, Matrix]:
    """n digits of unit length as columns, and LCC's first dictionary for n others."""
    rng = np.random.default_rng(0)
    images, _ = load_digits()
    rows = unit(rng.permutation(images / 255))
    B = fast.lcc_atoms(rows[n : 2 * n].T, n_atoms, rng)
    return rows[:n].T, np.asfortranarray(B)


def local_codes(recorder: Recorder, lambda_c: float, n_atoms: int, n: int) -> None:
    """LCC's feature map."""
    X, B = digits_and_atoms(n, n_atoms)
    W = np.asfortranarray(squared_distances(B, X))
    few = X[:, : n // 10]  # enough for a slow peer

    def with_spams(spams: Any) -> float:
        """SPAMS needs the distances, so they count. They are timed apart, lest numpy's threads hold up its own."""
        distances = seconds(lambda: np.einsum("di,di->i", X, X)[:, None] + np.sum(B**2, axis=0) - 2 * (X.T @ B))
        solve = partial(spams.lassoWeighted, X, B, W, lambda1=lambda_c / 2, mode=2, numThreads=thread_count())
        return distances + seconds(solve)

    def with_mlpack(_: Any) -> float:
        return seconds(partial(mlpack_lcc_code, few, B, lambda_c))

    row = f"LCC codes, λc = {lambda_c}"
    ours = coder(recorder, row, "lcc_code", X=X, B=B, lambda_c=lambda_c)
    race(recorder, row, ours, "SPAMS", with_spams)
    race(recorder, row, partial(fast.lcc_code, few, B, lambda_c), "mlpack", with_mlpack)


def mrc_fit(recorder: Recorder, N: int, d: int, n_atoms: int, n_test: int) -> None:
    """MRC on N digits, with the paper's polynomial kernel."""
    X, labels = rotated_digits(N)
    kernel: Json = {"degree": 4, "gamma": 1.0, "coef0": 0.0}
    model = MaxResidualClassifier(d, n_atoms, T0, "poly", max_iter=2, verbose=False, **kernel)
    K = polynomial(X.T, X.T, **kernel)

    @cache
    def timed(seed: int) -> Json:
        """A fit of two iterations. Its start is the time to the end of the first, less the second."""
        marks = [time.perf_counter()]
        model.fit(X, labels, lambda _: marks.append(time.perf_counter()))
        first, second = np.diff(marks)
        product = seconds(partial(np.matmul, K, np.hstack([model.A_, model.A_])))
        return {"start": first - second, "iteration": second, "product": product}

    def part(top: str, bottom: str, seed: int) -> Json:
        return quotient(timed(seed)[top], timed(seed)[bottom])

    def memory(seed: int) -> Json:
        """With the oracle's verdict on one more iteration."""
        peak = peak_bytes(partial(model.fit, X, labels))
        watched = oracle.watch(fast, max_samples=JUDGED)
        Z = (K @ model.A_).T
        codes = watched.mrc_code(Z, labels, model.D_, model.atom_labels_, T0)
        D = watched.mrc_dictionary(Z, labels, model.D_, model.atom_labels_, codes)
        watched.mrc_transform(K, labels, model.A_, D, model.atom_labels_, codes)
        return quotient(peak, K.nbytes) | {"oracle": watched.report.status}

    def prediction(seed: int) -> Json:
        timed(0)  # the model is fitted, even in a resumed run
        many = np.resize(X, (n_test, X.shape[1]))
        few = many[: n_test // 10]
        return ratio(peak_bytes, partial(model.predict, many), partial(model.predict, few), seed)

    recorder.cell("MRC iteration", "time / product", partial(part, "iteration", "product"), repeats(recorder))
    recorder.cell("MRC start", "time / iteration", partial(part, "start", "iteration"), repeats(recorder))
    if thread_count() == 1:
        recorder.cell("MRC fit", "memory / kernel", memory)
        recorder.cell("MRC predict", "memory, 10 x samples", prediction)


def many_classes(recorder: Recorder, C: int, m: int, width: int) -> None:
    """MRC and an SVM, both at their defaults, fit m samples of each of C classes and then predict as many others."""
    N = C * m
    X, labels = embeddings(C, 2 * N, width)

    def fit_and_predict(model: Any) -> None:
        model.fit(X[:N], labels[:N])
        model.predict(X[N:])

    def with_svc(svm: Any) -> float:
        return seconds(partial(fit_and_predict, svm.SVC()))

    ours = partial(fit_and_predict, MaxResidualClassifier(verbose=False))
    race(recorder, f"MRC fit and predict, {C} classes", ours, "SVC", with_svc)


def heads(recorder: Recorder, n_atoms: int, n: int, targets: int) -> None:
    """The head of a loss with a kink, on the codes of n digits, for some targets and for ten times as many."""
    X, B = digits_and_atoms(n, n_atoms)
    S = fast.lcc_code(X, B, lambda_c=0.1)
    values = np.random.default_rng(0).normal(size=(10 * targets, len(X))) @ X  # so that all targets are alike
    signs = np.where(values > np.median(values, axis=1, keepdims=True), 1.0, -1.0)
    for row, loss, Y in [("hinge head", HINGE, signs), ("absolute-loss head", ABSOLUTE, values)]:
        large = partial(loss_head, S, Y, lambda_r=0.1, loss=loss)
        small = partial(loss_head, S, Y[:targets], lambda_r=0.1, loss=loss)
        recorder.cell(row, "time, 10 x targets", partial(ratio, seconds, large, small), repeats(recorder))


def growth(recorder: Recorder, n: int) -> None:
    """The fits that need no kernel matrix, on n digits and on ten times as many."""
    X, labels = rotated_digits(10 * n)
    models = {
        "linear MRC fit": MaxResidualClassifier(40, 20, 5, "linear", max_iter=3, verbose=False),
        "LCC fit": SupervisedLCCClassifier(32, max_iter=3, verbose=False),
    }
    for row, model in models.items():
        large = partial(model.fit, X, labels)
        small = partial(model.fit, X[:n], labels[:n])
        recorder.cell(row, "time, 10 x samples", partial(ratio, seconds, large, small), repeats(recorder))
        recorder.cell(row, "memory, 10 x samples", partial(ratio, peak_bytes, large, small))


def run(recorder: Recorder, data: Path | None) -> None:
    sizes = QUICK if recorder.quick else FULL
    recorder.begin(threads=thread_count(), T0=T0, **sizes)
    for size in sizes["omp"]:
        pursuit(recorder, **size)
    for lambda_c in (0.1, 0.01):
        local_codes(recorder, lambda_c, **sizes["lcc"])
    mrc_fit(recorder, **sizes["mrc"])
    if thread_count() == 1:
        many_classes(recorder, **sizes["classes"])
        heads(recorder, **sizes["heads"])
        growth(recorder, **sizes["growth"])
