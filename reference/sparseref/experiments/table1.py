"""Table 1 on equal terms: every method gets the same kernel, and chooses its sizes on validation digits. Figure 3."""

from functools import partial
from pathlib import Path

import numpy as np

from sparseref import fast
from sparseref.experiments.comparison import DEGREE_4, Grids, crossed, fddl, ksvd, mrc, src, svm, unit
from sparseref.experiments.harmonics import harmonic_shares
from sparseref.experiments.record import Json, Recorder, find
from sparseref.experiments.table1_protocol import DICTIONARIES, FDDL_DICTIONARIES, accuracy, compare_on, each_variation
from sparseref.experiments.variations import Digits
from sparseref.fast.kernels import linear_operator
from sparseref.mrc import Steps, fit, predict
from sparseref.mrc.transform import transformation

DIMENSIONS = {20: 100, 100: 200, 500: 400}  # for each K_c: half the paper's d, its d, and twice its d
ITERATIONS = 4
N_TEST = 10_000
N_ROWS = 24  # of W, for Figure 3


def run(recorder: Recorder, data: Path | None) -> None:
    for name, digits in each_variation(recorder, data, N_TEST):
        compare_on(recorder, name, digits, DEGREE_4, grids(name))
        (mrc_run,) = find(recorder.record, name, "MRC")["runs"]
        sizes = dict(mrc_run["chosen"])
        del sizes["kernel"]
        recorder.cell(name, "MRC, linear", partial(linear_mrc, digits, Steps.of(fast), **sizes), settings=sizes)


def grids(name: str) -> Grids:
    kernel = "centred" if "back" in name else "plain"  # a background makes all images nearly parallel

    def settings(sizes: Json) -> Json:
        return {"kernel": kernel, "d": DIMENSIONS[sizes["atoms"]], **sizes, "iterations": ITERATIONS}

    dictionaries = [settings(sizes) for sizes in DICTIONARIES]
    return {
        "SVM": (svm, crossed(kernel=[kernel], C=[3, 30], one_vs_rest=[False, True])),
        "SRC": (src, [{"kernel": kernel, "d": d, "T0": 15} for d in DIMENSIONS.values()]),
        "K-SVD": (ksvd, dictionaries),
        "FDDL": (fddl, [{**settings(sizes), "codes": "separate"} for sizes in FDDL_DICTIONARIES]),
        "MRC": (mrc, dictionaries),
    }


def linear_mrc(digits: Digits, steps: Steps, seed: int, d: int, atoms: int, T0: int, iterations: int) -> Json:
    """Figure 3's model. The principal axes, where W starts, show what the data alone gives."""
    Y = unit(digits.train).T
    Y_test = unit(digits.test).T
    model = fit(linear_operator(Y), digits.train_labels, d, atoms, T0, iterations, seed=seed, steps=steps)
    predicted = [predict(model, Y.T @ block, steps=fast) for block in np.array_split(Y_test, 10, axis=1)]
    W = transformation(Y, model.A)[:N_ROWS]
    _, axes = np.linalg.eigh(Y @ Y.T)  # as columns, the weakest first
    start = axes.T[::-1][:N_ROWS]
    return {
        **accuracy(digits.test_labels, np.concatenate(predicted)),
        "harmonic share": harmonic_shares(W).mean(),
        "harmonic share at the start": harmonic_shares(start).mean(),
        "rows of W": np.round(99 * W / np.abs(W).max(axis=1, keepdims=True)).astype(int),
    }
