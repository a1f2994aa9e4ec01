"""Table 1's baselines as the paper ran them, on pixels. The SVM also shows how alike the look-alikes are."""

from functools import partial
from pathlib import Path

from sparseref.experiments.comparison import Grids, Kernel, crossed, fddl, gaussian, ksvd, src, svm
from sparseref.experiments.record import Recorder
from sparseref.experiments.table1_protocol import DICTIONARIES, FDDL_DICTIONARIES, compare_on, each_variation

PIXELS = {"kernel": None, "d": 784}
N_TEST = {"SVM": 50_000, "SRC": 1000, "K-SVD": 10_000, "FDDL": 10_000}  # a slower method scores fewer digits
RBF: dict[str, Kernel] = {f"RBF {sharpness}": partial(gaussian, sharpness) for sharpness in (0.5, 1, 2, 4, 8)}
GRIDS: Grids = {
    "SVM": (svm, crossed(kernel=list(RBF), C=[10])),
    "SRC": (src, [{**PIXELS, "l1": l1} for l1 in (0.01, 0.1, 1)]),
    "K-SVD": (ksvd, [{**PIXELS, **sizes, "iterations": 5} for sizes in DICTIONARIES]),
    "FDDL": (fddl, [{**PIXELS, **sizes, "codes": "separate", "iterations": 5} for sizes in FDDL_DICTIONARIES]),
}


def run(recorder: Recorder, data: Path | None) -> None:
    for name, digits in each_variation(recorder, data):
        for column in GRIDS:
            compare_on(recorder, name, digits, RBF, {column: GRIDS[column]}, N_TEST[column])
