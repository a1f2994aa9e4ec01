"""The ablations at the paper's size: Figure 1 with one of our departures at a time.

Figure 1, its start from samples and our loop are in table1_printed.py's record, on the same digits at each iteration.
"""

from functools import partial
from pathlib import Path

from scipy.sparse import csr_array, vstack

from sparseref import fast, mrc
from sparseref.experiments.comparison import DEGREE_4, OURS, PRINTED
from sparseref.experiments.record import Recorder
from sparseref.experiments.table1 import linear_mrc
from sparseref.experiments.table1_printed import N_FOLLOWED, followed
from sparseref.experiments.table1_protocol import PAPERS_SIZES, each_variation, final_split, scaled
from sparseref.mrc.blocks import classes
from sparseref.plumbing.arrays import Codes, Gram, Labels, Matrix

ITERATIONS = 5


def transform_on_separate_codes(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes, *, T0: int
) -> tuple[Matrix, Matrix]:
    """Stage 3 on the codes (3) that testing uses, for atoms that stand class by class."""
    Z = A.T @ K
    separate = vstack([fast.omp(D[:, atom_labels == c], Z, T0) for c in classes(atom_labels)])
    return fast.mrc_transform(K, labels, A, D, atom_labels, csr_array(separate))


def variants(T0: int) -> dict[str, mrc.Steps]:
    return {
        "Figure 1, constrained A": PRINTED._replace(mrc_init=OURS.mrc_init, mrc_transform=OURS.mrc_transform),
        "Figure 1, redrawing": PRINTED._replace(mrc_unused=OURS.mrc_unused),
        "corrected, A on separate codes": OURS._replace(mrc_transform=partial(transform_on_separate_codes, T0=T0)),
    }


def run(recorder: Recorder, data: Path | None) -> None:
    for name, digits in each_variation(recorder, data, N_FOLLOWED, ["rot", "back-rand"]):
        sizes = scaled({**PAPERS_SIZES, "iterations": ITERATIONS}, len(digits.train))
        split = final_split(DEGREE_4, digits, sizes["d"])
        for row, steps in variants(sizes["T0"]).items():
            recorder.cell(row, name, partial(followed, split, digits, steps, **sizes), settings=sizes)
        recorder.cell("Figure 1, linear kernel", name, partial(linear_mrc, digits, PRINTED, **sizes), settings=sizes)
