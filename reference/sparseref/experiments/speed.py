"""The speed benchmark: the fast form beside its peers, as ratios within one run. It needs only the bundled digits.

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
from typing import Any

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
from sparseref.oracle.adapters import mlpack_lcc_code
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.solvers.omp import lengths

Job = Callable[[], Any]
THREADS = thread_count()
T0, JUDGED = 15, 200  # JUDGED: the samples of an iteration that the oracle judges in full
PEERS = {  # the module that a race needs, and its repeats on one thread and on more. The last two have only one thread.
    "one thread": ("threadpoolctl", 0, 5), "SPAMS": ("spams", 7, 7), "plain OMP": ("numpy", 3, 3),
    "scikit-learn": ("sklearn.linear_model", 1, 0), "mlpack": ("mlpack", 1, 0),
}


def seconds(job: Job) -> float:
    time.sleep(0.2 if THREADS > 1 else 0)  # threads spin for a while after a job, and would hold up the next one
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peak_bytes(job: Job) -> int:
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def ratio(measure: Callable[[Job], float], top: Job, bottom: Job, seed: int) -> Json:
    return quotient(measure(top), measure(bottom))


def quotient(numerator: float, denominator: float) -> Json:
    return {"ratio": numerator / denominator, "numerator": numerator, "denominator": denominator}


def rotated_digits(n: int) -> tuple[Matrix, Labels]:
    """n distinct rows of unit length: the bundled digits, each as often as needed, at random angles."""
    images, labels = load_digits()
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(images)), n)
    return unit(vary("rot", images[rows] / 255, [], rng)), labels[rows]


def race(recorder: Recorder, row: str, ours: Job, peer: str, theirs: Callable[[Any], float]) -> None:
    """Our time over the seconds that `theirs` reports, given the peer's module."""
    name, on_one, on_more = PEERS[peer]
    repeats, column = on_one if THREADS == 1 else on_more, f"time / {peer}"
    if not repeats or find_spec(name.partition(".")[0]) is None:
        recorder.skip(row, column, "not installed" if repeats else "")
        return
    module, seeds = import_module(name), range(1 if recorder.quick else repeats)
    recorder.cell(row, column, lambda _: quotient(seconds(ours), theirs(module)), seeds)


def coder(recorder: Recorder, row: str, step: str, **inputs: Any) -> Job:
    """Judge a coder's answer, and race it against itself on one thread. Returns the job, for other races."""
    ours, watched = partial(getattr(fast, step), **inputs), oracle.watch(fast)

    def judging(seed: int) -> Json:
        both, making = seconds(partial(getattr(watched, step), **inputs)), seconds(ours)
        return quotient(both - making, making) | {"oracle": watched.report.status}

    def alone(threadpoolctl: Any) -> float:
        with threadpoolctl.threadpool_limits(1):
            return seconds(ours)

    recorder.cell(row, "judging / making", judging)
    race(recorder, row, ours, "one thread", alone)
    return ours


def pursuit(recorder: Recorder, n_atoms: int, n: int, d: int) -> None:
    X, labels = rotated_digits(n_atoms + n)
    Z = np.linalg.eigh(X.T @ X)[1][:, -d:].T @ X.T
    atoms = np.argsort(labels[:n_atoms], kind="stable")  # class by class, as in a fit
    D, Z = np.asfortranarray(Z[:, atoms] / lengths(Z[:, atoms])), np.asfortranarray(Z[:, n_atoms:])
    row, few = f"OMP, {n_atoms} atoms", Z[:, : n // 10]
    plain = coder(recorder, row, "omp", D=D, Z=Z, T0=T0)
    race(recorder, row, plain, "SPAMS", lambda spams: seconds(lambda: spams.omp(Z, D, L=T0, numThreads=THREADS)))
    gram = n_atoms <= 500  # scikit-learn copies the Gram matrix for each sample, so a large one slows it down
    race(recorder, row, partial(fast.omp, D, few, T0), "scikit-learn",
         lambda sklearn: seconds(lambda: sklearn.orthogonal_mp(D, few, n_nonzero_coefs=T0, precompute=gram)))
    row = f"expanded {row}"
    expanded = coder(recorder, row, "mrc_code", Z=Z, labels=labels[n_atoms:], D=D, atom_labels=labels[atoms], T0=T0)
    race(recorder, row, expanded, "plain OMP", lambda _: seconds(plain))


def local_codes(recorder: Recorder, lambda_c: float, n_atoms: int, n: int) -> None:
    rng = np.random.default_rng(0)
    images = unit(rng.permutation(load_digits()[0] / 255))
    X, B = images[:n].T, np.asfortranarray(fast.lcc_atoms(images[n : 2 * n].T, n_atoms, rng))
    row, few, W = f"LCC codes, λc = {lambda_c}", X[:, : n // 10], np.asfortranarray(squared_distances(B, X))

    def weighted_lasso(spams: Any) -> float:
        """SPAMS needs the distances, so they count. They are timed apart, lest numpy's threads hold up its own."""
        distances = seconds(lambda: np.einsum("di,di->i", X, X)[:, None] + np.sum(B**2, axis=0) - 2 * (X.T @ B))
        solve = partial(spams.lassoWeighted, X, B, W, lambda1=lambda_c / 2, mode=2, numThreads=THREADS)
        return distances + seconds(solve)

    race(recorder, row, coder(recorder, row, "lcc_code", X=X, B=B, lambda_c=lambda_c), "SPAMS", weighted_lasso)
    race(recorder, row, partial(fast.lcc_code, few, B, lambda_c), "mlpack",
         lambda _: seconds(partial(mlpack_lcc_code, few, B, lambda_c)))


def mrc_fit(recorder: Recorder, N: int, d: int, n_atoms: int, n_test: int) -> None:
    X, labels = rotated_digits(N)
    model = MaxResidualClassifier(d, n_atoms, T0, "poly", degree=4, gamma=1.0, coef0=0.0, max_iter=2, verbose=False)
    K = polynomial(X.T, X.T, 4, 1.0, 0.0)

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
        watched, Z = oracle.watch(fast, max_samples=JUDGED), (K @ model.A_).T
        codes = watched.mrc_code(Z, labels, model.D_, model.atom_labels_, T0)
        D = watched.mrc_dictionary(Z, labels, model.D_, model.atom_labels_, codes)
        watched.mrc_transform(K, labels, model.A_, D, model.atom_labels_, codes)
        return quotient(peak, K.nbytes) | {"oracle": watched.report.status}

    def prediction(seed: int) -> Json:
        timed(0)  # the model is fitted, even in a resumed run
        many = np.resize(X, (n_test, X.shape[1]))
        return ratio(peak_bytes, partial(model.predict, many), partial(model.predict, many[: n_test // 10]), seed)

    repeats = range(1 if recorder.quick else 3)
    recorder.cell("MRC iteration", "time / product", partial(part, "iteration", "product"), repeats)
    recorder.cell("MRC start", "time / iteration", partial(part, "start", "iteration"), repeats)
    if THREADS == 1:
        recorder.cell("MRC fit", "memory / kernel", memory)
        recorder.cell("MRC predict", "memory, 10 x samples", prediction)


def growth(recorder: Recorder, n: int) -> None:
    X, labels = rotated_digits(10 * n)
    models = {
        "linear MRC fit": MaxResidualClassifier(40, 20, 5, "linear", max_iter=3, verbose=False),
        "LCC fit": SupervisedLCCClassifier(32, max_iter=3, verbose=False),
    }
    repeats = range(1 if recorder.quick else 3)
    for row, model in models.items():
        large, small = partial(model.fit, X, labels), partial(model.fit, X[:n], labels[:n])
        recorder.cell(row, "time, 10 x samples", partial(ratio, seconds, large, small), repeats)
        recorder.cell(row, "memory, 10 x samples", partial(ratio, peak_bytes, large, small))


def run(recorder: Recorder, data: Path | None) -> None:
    full = {"d": 200, "omp": [(500, 5000), (5000, 5000)], "lcc": (256, 2500), "mrc": (12_000, 200, 500, 20_000),
            "growth": 3000}
    quick = {"d": 60, "omp": [(100, 200)], "lcc": (16, 60), "mrc": (200, 40, 5, 400), "growth": 50}
    sizes: Json = quick if recorder.quick else full
    recorder.begin(threads=THREADS, T0=T0, **sizes)
    for n_atoms, n in sizes["omp"]:
        pursuit(recorder, n_atoms, n, sizes["d"])
    for lambda_c in (0.1, 0.01):
        local_codes(recorder, lambda_c, *sizes["lcc"])
    mrc_fit(recorder, *sizes["mrc"])
    if THREADS == 1:
        growth(recorder, sizes["growth"])
