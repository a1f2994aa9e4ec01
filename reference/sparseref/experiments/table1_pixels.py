"""Table 1's baselines as the paper ran them, on pixels. The SVM also shows how alike the look-alikes are."""

from functools import partial
from pathlib import Path

from sparseref.arrays import Matrix
from sparseref.experiments.comparison import Grids, Kernel, compare, crossed, fddl, ksvd, src_l1, svm
from sparseref.experiments.record import Recorder
from sparseref.experiments.table1_protocol import (
    DICTIONARIES,
    FDDL_DICTIONARIES,
    N_TEST,
    N_TRAIN,
    each_variation,
    final_split,
    scaled,
    validation_splits,
)
from sparseref.experiments.variations import Digits
from sparseref.fast.kernels import rbf

PIXELS = {"kernel": None, "d": 784}
SCORED = {"SVM": (N_TRAIN, N_TEST), "SRC": (300, 1000)}  # the most digits that validate, and that test
OTHERS_SCORED = N_TRAIN, 10_000


def gaussian(sharpness: float, X: Matrix, train: Matrix) -> Matrix:
    """exp(−sharpness ‖x − y‖² / m), where m is the mean squared distance between training samples."""
    Y = train.T
    return rbf(Y if X is train else X.T, Y, sharpness / (2 * train.var(axis=0).sum()))


RBF: dict[str, Kernel] = {f"RBF {sharpness}": partial(gaussian, sharpness) for sharpness in (0.5, 1, 2, 4, 8)}
GRIDS: Grids = {
    "SVM": (svm, crossed(kernel=list(RBF), C=[10])),
    "SRC": (src_l1, [{**PIXELS, "l1": l1} for l1 in (0.01, 0.1, 1)]),
    "K-SVD": (ksvd, [{**PIXELS, **sizes, "iterations": 5} for sizes in DICTIONARIES]),
    "FDDL": (fddl, [{**PIXELS, **sizes, "codes": "separate", "iterations": 5} for sizes in FDDL_DICTIONARIES]),
}


def run(recorder: Recorder, data: Path | None) -> None:
    for name, digits in each_variation(recorder, data):
        for column in GRIDS:
            fill_cell(recorder, name, column, digits)


def fill_cell(recorder: Recorder, row: str, column: str, digits: Digits) -> None:
    method, grid = GRIDS[column]
    n_validation, n_test = SCORED.get(column, OTHERS_SCORED)
    grids = {column: (method, [scaled(settings, len(digits.train)) for settings in grid])}
    validation = validation_splits(RBF, digits, recorder.folds, most=n_validation)
    compare(recorder, row, grids, validation, lambda seed: final_split(RBF, digits, n_test=n_test))
