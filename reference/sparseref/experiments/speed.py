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
from sparseref.arrays import Labels, Matrix
from sparseref.estimators.lcc import SupervisedLCCClassifier
from sparseref.estimators.mrc import MaxResidualClassifier
from sparseref.experiments.comparison import unit
from sparseref.experiments.digits import load_digits
from sparseref.experiments.record import Json, Recorder
from sparseref.experiments.variations import vary
from sparseref.fast.kernels import polynomial, squared_distances
from sparseref.fast.threads import thread_count
from sparseref.oracle.adapters import mlpack_lcc_code
from sparseref.solvers.omp import lengths

Job = Callable[[], Any]
THREADS = thread_count()
T0, JUDGED = 15, 200  # JUDGED: the samples of an iteration that the oracle judges in full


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


def race(recorder: Recorder, row: str, step: str, inputs: Json, peers: dict[str, tuple[str, Job]]) -> None:
    """Our time over each peer's, once the oracle has seen our answer; and the oracle's time over ours."""
    ours = partial(getattr(fast, step), **inputs)
    judge = partial(oracle.check, step, inputs, ours())
    settings = {"oracle": judge().status}
    for name, (module, theirs) in peers.items():
        if name != "SPAMS" and THREADS > 1:  # the others take one thread whatever they are offered
            continue
        if find_spec(module.partition(".")[0]) is None:
            recorder.skip(row, f"time / {name}", "not installed")
            continue
        import_module(module)  # not part of its time
        recorder.cell(row, f"time / {name}", partial(ratio, seconds, ours, theirs), repeats(recorder, name), settings)
    recorder.cell(row, "judging / making", partial(ratio, seconds, judge, ours), repeats(recorder))


def repeats(recorder: Recorder, peer: str = "") -> range:
    """Three, but seven for the close races with SPAMS, and one for the peers that take ten times as long."""
    return range(1 if recorder.quick else {"SPAMS": 7, "scikit-learn": 1, "mlpack": 1}.get(peer, 3))


def pursuit(recorder: Recorder, n_atoms: int, n: int, d: int) -> None:
    X, labels = rotated_digits(n_atoms + n)
    Z = np.linalg.eigh(X.T @ X)[1][:, -d:].T @ X.T
    D, Z = np.asfortranarray(Z[:, :n_atoms] / lengths(Z[:, :n_atoms])), np.asfortranarray(Z[:, n_atoms:])
    row = f"OMP, {n_atoms} atoms"

    def sklearn() -> Any:  # it copies the Gram matrix for each sample, so with many atoms it is faster without one
        return import_module("sklearn.linear_model").orthogonal_mp(D, Z, n_nonzero_coefs=T0, precompute=n_atoms <= 500)

    race(recorder, row, "omp", {"D": D, "Z": Z, "T0": T0}, {
        "SPAMS": ("spams", lambda: import_module("spams").omp(Z, D, L=T0, numThreads=THREADS)),
        "scikit-learn": ("sklearn.linear_model", sklearn),
    })
    expanded = partial(fast.mrc_code, Z, labels[n_atoms:], D, labels[:n_atoms], T0)
    plain = partial(fast.omp, D, Z, T0)
    recorder.cell(row, "expanded / plain", partial(ratio, seconds, expanded, plain), repeats(recorder))


def local_codes(recorder: Recorder, lambda_c: float, n_atoms: int, n: int) -> None:
    rng = np.random.default_rng(0)
    images = unit(rng.permutation(load_digits()[0] / 255))
    X, B = images[:n].T, np.asfortranarray(fast.lcc_atoms(images[n : 2 * n].T, n_atoms, rng))

    def spams() -> Any:  # it needs the distances as weights, so they count toward its time as they do toward ours
        weights = np.asfortranarray(squared_distances(B, X))
        return import_module("spams").lassoWeighted(X, B, weights, lambda1=lambda_c / 2, mode=2, numThreads=THREADS)

    race(recorder, f"LCC codes, λc = {lambda_c}", "lcc_code", {"X": X, "B": B, "lambda_c": lambda_c}, {
        "SPAMS": ("spams", spams), "mlpack": ("mlpack", partial(mlpack_lcc_code, X, B, lambda_c)),
    })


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

    def iteration(seed: int) -> Json:
        result = quotient(timed(seed)["iteration"], timed(seed)["product"])
        if seed == 0 and THREADS == 1:  # every repeat is the same fit
            result["oracle"] = judge_iteration(K, labels, model)
        return result

    def start(seed: int) -> Json:
        return quotient(timed(seed)["start"], timed(seed)["iteration"])

    def prediction(seed: int) -> Json:
        timed(0)  # the model is fitted, even in a resumed run
        many = np.resize(X, (n_test, X.shape[1]))
        return ratio(peak_bytes, partial(model.predict, many), partial(model.predict, many[: n_test // 10]), seed)

    recorder.cell("MRC iteration", "time / product", iteration, repeats(recorder))
    recorder.cell("MRC start", "time / iteration", start, repeats(recorder))
    recorder.cell("MRC fit", "memory / kernel", lambda _: quotient(peak_bytes(partial(model.fit, X, labels)), K.nbytes))
    if THREADS == 1:
        recorder.cell("MRC predict", "memory, 10 x samples", prediction)


def judge_iteration(K: Matrix, labels: Labels, model: MaxResidualClassifier) -> dict[str, str]:
    """The oracle's verdict on each step of one more iteration."""
    verdicts: dict[str, str] = {}

    def judged(step: str, **inputs: Any) -> Any:
        inputs.update(labels=labels, atom_labels=model.atom_labels_)
        outputs = getattr(fast, step)(**inputs)
        verdicts[step] = oracle.check(step, inputs, outputs, max_samples=JUDGED).status
        return outputs

    Z = (K @ model.A_).T
    X = judged("mrc_code", Z=Z, D=model.D_, T0=T0)
    D = judged("mrc_dictionary", Z=Z, D=model.D_, X=X)
    judged("mrc_transform", K=K, A=model.A_, D=D, X=X)
    return verdicts


def growth(recorder: Recorder, n: int) -> None:
    X, labels = rotated_digits(10 * n)
    models = {
        "linear MRC fit": MaxResidualClassifier(40, 20, 5, "linear", max_iter=3, verbose=False),
        "LCC fit": SupervisedLCCClassifier(32, max_iter=3, verbose=False),
    }
    for row, model in models.items():
        large, small = partial(model.fit, X, labels), partial(model.fit, X[:n], labels[:n])
        recorder.cell(row, "time, 10 x samples", partial(ratio, seconds, large, small), repeats(recorder))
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
