"""Tables 2 and 3: Caltech-101 and Caltech-256, with m training images a class, on averaged kernels of descriptors.

Each class is cut once into test images and a pool. A seed draws its m training images from the pool. Settings are
chosen on the pool's first m, a fifth of which are held out. Accuracy is the mean over the classes.
"""

from functools import partial
from pathlib import Path

import numpy as np

from sparseref.experiments.comparison import (
    FROM_SAMPLES,
    PRINTED,
    UNIT_ROWS,
    Grids,
    Split,
    compare,
    crossed,
    d_ksvd,
    folds,
    grid,
    ksvd,
    lc_ksvd,
    mrc,
    src,
    svm,
)
from sparseref.experiments.descriptors import IMAGE_SIZE, image_descriptors
from sparseref.experiments.files import read_classes, read_files
from sparseref.experiments.readers import IMAGE_FILE, read_image
from sparseref.experiments.record import Json, Recorder, digest
from sparseref.fast.kernels import squared_distances
from sparseref.plumbing.arrays import Labels, Matrix

PRINTED_T0 = {5: 3, 10: 4, 15: 5, 20: 7, 25: 8, 30: 9}  # for each m; the paper also sets d = K_c = m
WHERE = {101: "https://data.caltech.edu/records/mzrjq-6wc02", 256: "https://data.caltech.edu/records/nyy15-4j048"}
MAX_TEST, MAX_POOL = 20, 40  # images a class
GAMMA = 0.5
MAX_D = 800


def run_101(recorder: Recorder, data: Path | None) -> None:
    run(recorder, data, 101, list(PRINTED_T0))


def run_256(recorder: Recorder, data: Path | None) -> None:
    run(recorder, data, 256, [15, 30])


def run(recorder: Recorder, data: Path | None, benchmark: int, sizes: list[int]) -> None:
    files, labels, classes = read_images(data, benchmark)
    if recorder.quick:
        sizes, classes = [5], classes[:10]
    pool, test = hold_out(labels, classes, max(sizes))
    recorder.begin(data=digest((content for _, content in files), labels), images=len(files), classes=len(classes),
                   pool=len(pool), test=len(test), gamma=GAMMA)

    recorder.say(f"Describing {len(pool) + len(test)} images ...")
    used = np.concatenate([pool, test])
    images = (read_image(name, content, IMAGE_SIZE) for name, content in (files[i] for i in used))
    K = averaged_kernel([image_descriptors(image) for image in images], len(pool))
    for m in sizes:
        fill_row(recorder, K, labels[used], m, seeds=[0] if recorder.quick else [0, 1])


def read_images(data: Path | None, benchmark: int) -> tuple[list[tuple[str, bytes]], Labels, list[str]]:
    """The name and content of each image file, its label, and the names of the classes."""
    found = read_files(data, f"{benchmark}_objectcategories.*{IMAGE_FILE}", f"{benchmark}|caltech")
    files, labels, classes = read_classes(found)
    if len(classes) < 2:
        raise FileNotFoundError(
            f"Pass --data a folder that holds {benchmark}_ObjectCategories, with a folder for each class, packed or "
            f"unpacked. It is at {WHERE[benchmark]}."
        )
    return files, labels, classes


def hold_out(labels: Labels, classes: list[str], m: int) -> tuple[Labels, Labels]:
    """The images of the pool, at least m of each class and in random order, and the test images."""
    rng = np.random.default_rng(0)
    pool, test = [], []
    for c, name in enumerate(classes):
        members = rng.permutation(np.flatnonzero(labels == c))
        if len(members) <= m:
            raise ValueError(f"The class {name} has {len(members)} images: too few to train on {m} and test on more.")
        cut = max(m, len(members) - MAX_TEST)
        pool.append(members[:min(cut, MAX_POOL)])
        test.append(members[cut:])
    return np.concatenate(pool), np.concatenate(test)


def averaged_kernel(descriptors: list[list[Matrix]], n_pool: int) -> Matrix:
    """(images, n_pool): the mean over the descriptors of an RBF kernel, whose width the first n_pool images set."""
    K = np.zeros((len(descriptors), n_pool))
    for kind in zip(*descriptors, strict=True):
        Y = np.array(kind).T
        distances = squared_distances(Y, Y[:, :n_pool])
        K += np.exp(-GAMMA * distances / (distances[:n_pool].mean() or 1))
    return K / len(descriptors[0])


def fill_row(recorder: Recorder, K: Matrix, labels: Labels, m: int, seeds: list[int]) -> None:
    """K has a row for each image, first the pool's and then the test images, and a column for each of the pool's."""
    pool = [np.flatnonzero(labels[:K.shape[1]] == c) for c in np.unique(labels)]

    def split(train: Labels, test: Labels) -> Split:
        kernels = {"averaged": lambda rows, columns: K[np.ix_(rows, columns)]}
        return Split(kernels, train, labels[train], test, partial(mean_per_class, labels[test]), len(train))

    # The classes take turns in the training order, because dictlearn's D-KSVD starts from the first samples.
    def final(seed: int) -> Split:
        rng = np.random.default_rng(seed)
        train = np.column_stack([rng.choice(members, m, replace=False) for members in pool])
        return split(train.ravel(), np.arange(K.shape[1], len(K)))

    first = np.column_stack([members[:m] for members in pool])
    validation = [split(first[train].ravel(), first[held].ravel()) for train, held in folds(m, recorder.folds)]
    compare(recorder, f"m = {m}", grids(m, len(pool)), validation, final, seeds)


def mean_per_class(labels: Labels, predicted: Labels) -> Json:
    return {"accuracy": 100 * np.mean(np.bincount(labels, predicted == labels) / np.bincount(labels))}


def grids(m: int, C: int) -> Grids:
    """The rule: m atoms a class or half as many; the paper's T0 or all atoms; and twice the paper's largest d anywhere.

    D-KSVD and LC-KSVD have the T0 = 30 of their authors, and SRC that, its half and its double.
    With m atoms a class that start as samples, each image is an atom, and the start is a fixed point of the loop.
    The paper's d = m may be meant for each of the C classes, so that is run too. Unit rows then give our loop's W.
    """
    T0, half, same = PRINTED_T0[m], (m + 1) // 2, {"kernel": "averaged"}
    dictionaries = grid("atoms T0 iterations", (m, m, 1), (m, T0, 1), (half, half, 3), d=MAX_D, **same)
    with_labels = grid("atoms weight", (m, 0.1), (half, 1), T0=30, d=MAX_D, iterations=2, **same)
    shared, each = (grid("d atoms T0 iterations", row, **same) for row in [(m, m, T0, 3), (C * m, m, T0, 0)])
    return {
        "SVM": (svm, crossed(kernel=["averaged"], C=[10, 100], one_vs_rest=[False, True])),
        "SRC": (src, grid("T0", (15,), (30,), (60,), d=MAX_D, **same)),
        "K-SVD": (ksvd, dictionaries),
        "D-KSVD": (d_ksvd, with_labels),
        "LC-KSVD": (lc_ksvd, with_labels),
        "MRC, as printed": (partial(mrc, steps=PRINTED), grid("d atoms T0 iterations", (m, m, T0, 80), **same)),
        "MRC, from samples": (partial(mrc, steps=FROM_SAMPLES), shared),
        "MRC, unit rows": (partial(mrc, steps=UNIT_ROWS), shared),
        "MRC, paper's sizes": (mrc, shared),
        "MRC, from samples, d a class": (partial(mrc, steps=FROM_SAMPLES), each),
        "MRC, d a class": (mrc, each),
        "MRC, validated": (mrc, dictionaries),
    }
