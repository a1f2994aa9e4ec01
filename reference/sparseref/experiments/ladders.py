"""The settings among which each method chooses with m training samples a class: its "ladder".

`atoms` is the number of atoms a class, `d` the number of dimensions, and `T0` the most atoms in a code.
comparison.py has the methods themselves.
"""

import math
from functools import partial

import numpy as np

from sparseref.experiments.comparison import (
    FROM_SAMPLES,
    PRINTED,
    UNIT_ROWS,
    Grids,
    Kernel,
    cosine,
    crossed,
    d_ksvd,
    gaussian,
    grid,
    ksvd,
    lc_ksvd,
    logistic_regression,
    mrc,
    nearest_mean,
    src,
    supervised_lcc,
    svm,
)
from sparseref.experiments.record import Json

PRINTED_T0 = {5: 3, 10: 4, 15: 5, 20: 7, 25: 8, 30: 9}  # for each m; the paper also sets d = K_c = m
MAX_D = 800    # twice the largest d that the paper has anywhere
SMALL_D = 200  # its d for digits, which suits a small dictionary

# Every method that takes a kernel is offered the same ones. The default width of scikit-learn's SVC is about 2.
FEATURE_KERNELS: dict[str, Kernel] = {"RBF 1": partial(gaussian, 1), "RBF 4": partial(gaussian, 4), "cosine": cosine}
DEFAULT_METHODS = ("MRC", "supervised LCC", "SRC", "K-SVD", "SVM", "logistic regression", "nearest class mean")


def offered(m: int, C: int, given: str) -> Grids:
    """Every method of `compare` and its ladder, for C classes. `given` is "features" or "kernel"."""
    vectors: list[Json]  # what the methods see that take no kernel: the features, or the kernel's principal coordinates
    if given == "features":
        kernels = list(FEATURE_KERNELS)
        vectors = crossed(kernel=[None], d=[None], unit_length=[False, True])
    else:
        kernels = ["scaled"]
        vectors = crossed(kernel=kernels, d=[MAX_D], unit_length=[False, True])

    half = math.ceil(m / 2)
    few = math.ceil(m / 5)
    sizes = grid(
        "d atoms T0 iterations",
        (MAX_D, m, m, 0),  # every sample is an atom, so there is nothing to learn
        (MAX_D, m, printed_T0(m), 0),
        (MAX_D, half, half, 2),
        (SMALL_D, few, few, 5),
    )
    ksvd_sizes = [size | {"iterations": max(1, size["iterations"])} for size in sizes]  # it cannot run none
    on_kernels = crossed(kernel=kernels)
    codes = [*crossed(d=[MAX_D], T0=[5, 15, 45]), {"d": MAX_D, "l1": 0.1}]
    lcc_sizes = crossed(atoms=[few, 2 * few], lambda_c=[0.1, 0.5], iterations=[5])
    ours: Grids = {
        "MRC": (mrc, paired(on_kernels, sizes)),
        "supervised LCC": (supervised_lcc, paired(vectors, lcc_sizes)),
        "SRC": (src, paired(on_kernels, codes)),
        "K-SVD": (ksvd, paired(on_kernels, ksvd_sizes)),
        "SVM": (svm, crossed(kernel=kernels, C=[1, 10, 100], one_vs_rest=[False, True])),
        "logistic regression": (logistic_regression, paired(vectors, crossed(C=[1, 10, 100, 1000]))),
        "nearest class mean": (nearest_mean, vectors),
    }

    # What training gains: one small dictionary at its start, after MRC's iterations, and after K-SVD's.
    small = {"kernel": kernels[0], "d": SMALL_D, "atoms": few, "T0": few}
    training: Grids = {
        "MRC, few atoms, untrained": (mrc, [small | {"iterations": 0}]),
        "MRC, few atoms": (mrc, [small | {"iterations": 5}]),
        "K-SVD, few atoms": (ksvd, [small | {"iterations": 5}]),
    }
    return table_2(m, C, kernels[0]) | ours | training


def table_2(m: int, C: int, kernel: str) -> Grids:
    """The columns of Tables 2 and 3. A dictionary has m atoms a class or half as many, and the paper's T0 or all atoms.

    D-KSVD and LC-KSVD have the T0 = 30 of their authors, and SRC that, its half and its double.
    With m atoms a class that start as samples, each sample is an atom, and the start is a fixed point of the loop.
    The paper's d = m may be meant for each of the C classes, so that is run too.
    """
    T0 = printed_T0(m)
    half = math.ceil(m / 2)
    dictionaries = grid("atoms T0 iterations", (m, m, 1), (m, T0, 1), (half, half, 3), d=MAX_D, kernel=kernel)
    with_labels = grid("atoms weight", (m, 0.1), (half, 1), T0=30, d=MAX_D, iterations=2, kernel=kernel)
    as_printed = grid("d atoms T0 iterations", (m, m, T0, 80), kernel=kernel)
    d_in_all = grid("d atoms T0 iterations", (m, m, T0, 3), kernel=kernel)
    d_a_class = grid("d atoms T0 iterations", (C * m, m, T0, 0), kernel=kernel)
    return {
        "SVM": (svm, crossed(kernel=[kernel], C=[10, 100], one_vs_rest=[False, True])),
        "SRC": (src, grid("T0", (15,), (30,), (60,), d=MAX_D, kernel=kernel)),
        "K-SVD": (ksvd, dictionaries),
        "D-KSVD": (d_ksvd, with_labels),
        "LC-KSVD": (lc_ksvd, with_labels),
        "MRC, as printed": (partial(mrc, steps=PRINTED), as_printed),
        "MRC, from samples": (partial(mrc, steps=FROM_SAMPLES), d_in_all),
        "MRC, unit rows": (partial(mrc, steps=UNIT_ROWS), d_in_all),
        "MRC, paper's sizes": (mrc, d_in_all),
        "MRC, from samples, d a class": (partial(mrc, steps=FROM_SAMPLES), d_a_class),
        "MRC, d a class": (mrc, d_a_class),
        "MRC, validated": (mrc, dictionaries),
    }


def printed_T0(m: int) -> int:
    """The paper's T0 for its six values of m, and the nearest on the lines between them for any other."""
    return min(m, round(np.interp(m, list(PRINTED_T0), list(PRINTED_T0.values()))))


def paired(first: list[Json], second: list[Json]) -> list[Json]:
    """Each of the first settings together with each of the second."""
    return [one | other for one in first for other in second]


METHODS = {name: method for name, (method, _) in offered(m=5, C=2, given="features").items()}  # whatever the sizes
