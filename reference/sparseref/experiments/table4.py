"""Table 4: SHREC'11. A shape is a bag of graph distance histograms, and each histogram votes for a class.

Six shapes of each class are set aside to choose settings: three to train on, and three whose histograms are
classified. Then each seed trains on any three shapes of a class, and tests on those that neither step has seen.
"""

from functools import partial
from pathlib import Path

import numpy as np

from sparseref.experiments.comparison import DEGREE_4, Grids, Split, choose_and_test, crossed, fddl, ksvd, mrc, src, svm
from sparseref.experiments.descriptors import distance_histograms
from sparseref.experiments.readers import read_mesh
from sparseref.experiments.record import Json, Recorder, digest
from sparseref.experiments.shrec import read_shapes
from sparseref.plumbing.arrays import Labels, Matrix

N_TRAINED = 3              # shapes of a class, as in the paper
SET_ASIDE = 2 * N_TRAINED  # shapes of a class that choose the settings
N_JUDGED = 30              # histograms of a validation shape that are classified
PAPERS_D = 400


def run(recorder: Recorder, data: Path | None) -> None:
    # The histograms of a shape that train, and that vote. The paper has 1,000 of each.
    n_train = 12 if recorder.quick else 80
    n_votes = 12 if recorder.quick else 120

    recorder.say("Describing the shapes ...")
    shapes, labels, classes = read_shapes(data)
    sizes = np.bincount(labels)
    needed = SET_ASIDE + N_TRAINED + 1
    if sizes.min() < needed:
        raise ValueError(f"The class {classes[sizes.argmin()]} has fewer than {needed} shapes.")
    bags = [bag_of(name, content, n_votes) for name, content in shapes]
    recorder.begin(data=digest(bags, labels), shapes=len(bags), classes=len(classes), training_histograms=n_train,
                   votes=n_votes)
    fill_row(recorder, np.array(bags), labels, n_train, seeds=[0] if recorder.quick else [0, 1])


def bag_of(name: str, content: bytes, n_histograms: int) -> Matrix:
    mesh = read_mesh(name, content)
    try:
        return distance_histograms(mesh, n_histograms, np.random.default_rng(0))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def fill_row(recorder: Recorder, bags: Matrix, labels: Labels, n_train: int, seeds: list[int]) -> None:
    """`bags` is (shapes, histograms, bins). The first n_train histograms of a shape train, and all of them vote."""
    rng = np.random.default_rng(0)
    members = [rng.permutation(np.flatnonzero(labels == c)) for c in np.unique(labels)]
    aside = np.array([shapes[:SET_ASIDE] for shapes in members])

    def split(train: Labels, test: Matrix, test_labels: Labels) -> Split:
        X = np.vstack(list(bags[train, :n_train]))
        y = np.repeat(labels[train], n_train)
        return Split(DEGREE_4, X, y, np.vstack(list(test)), partial(vote, test_labels), PAPERS_D)

    def final(seed: int) -> Split:
        rng = np.random.default_rng(seed)
        train = np.concatenate([rng.choice(shapes, N_TRAINED, replace=False) for shapes in members])
        test = np.setdiff1d(np.arange(len(labels)), np.union1d(train, aside))
        return split(train, bags[test], labels[test])

    # Ninety shapes are too few to rank settings, so in validation each histogram counts as a shape of its own.
    n_judged = min(N_JUDGED, bags.shape[1])
    validation = []
    for fold in range(recorder.folds):
        in_turn = np.roll(aside, fold, axis=1)
        trained = in_turn[:, :N_TRAINED].ravel()
        judged = in_turn[:, N_TRAINED:].ravel()
        validation.append(split(trained, bags[judged, :n_judged], np.repeat(labels[judged], n_judged)))
    choose_and_test(recorder, "SHREC'11", grids(N_TRAINED * n_train), lambda seed: validation, final, seeds)


def vote(labels: Labels, predicted: Labels) -> Json:
    """The accuracy of each shape's majority, and of single histograms."""
    votes = predicted.reshape(len(labels), -1)
    majority = np.array([np.bincount(row).argmax() for row in votes])
    return {"accuracy": 100 * np.mean(majority == labels), "histograms": 100 * np.mean(votes == labels[:, None])}


def grids(n: int) -> Grids:
    """For n histograms a class. The paper has an atom for every six, and T0 = 10.

    The rule: the paper's K_c and three times it, its T0 and a third of it, and half its d, as we have fewer samples.
    """
    same: Json = {"kernel": ["centred"], "d": [200]}
    sizes = [n // 6, n // 2]
    dictionaries = crossed(atoms=sizes, T0=[3, 10], iterations=[3], **same)
    papers_sizes = crossed(kernel=["centred"], d=[PAPERS_D], atoms=[n // 6], T0=[10], iterations=[3])
    return {
        "SVM": (svm, crossed(kernel=["centred"], C=[100, 1000], one_vs_rest=[False, True])),
        "SRC": (src, crossed(T0=[3, 10], **same)),
        "K-SVD": (ksvd, dictionaries),
        "FDDL": (fddl, crossed(atoms=sizes, l1=[0.01, 0.1], codes=["separate"], iterations=[4], **same)),
        "MRC, paper's sizes": (mrc, papers_sizes),
        "MRC, validated": (mrc, dictionaries),
    }
