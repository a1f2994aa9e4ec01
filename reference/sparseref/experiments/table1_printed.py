"""Table 1's MRC as the paper ran it: three versions of Figure 1, at the paper's sizes, beside our corrected loop."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from sparseref import fast, mrc
from sparseref.experiments.comparison import DEGREE_4, FROM_SAMPLES, OURS, PRINTED, UNIT_ROWS, Split
from sparseref.experiments.record import Json, Recorder
from sparseref.experiments.table1_protocol import PAPERS_SIZES, accuracy, each_variation, final_split, scaled
from sparseref.experiments.variations import Digits
from sparseref.mrc.atoms import unused

SCORED = (1, 2, 3, 5, 10, 20, 40, 60, 80)  # the iterations after which the accuracy is measured
N_FOLLOWED = 5000                          # on the first so many test digits. Nothing is chosen by it.
LOOPS = {  # the steps, and the iterations. Only the random start gains much from many.
    "as printed": (PRINTED, 80),
    "from samples": (FROM_SAMPLES, 10),
    "unit rows": (UNIT_ROWS, 10),
    "corrected": (OURS, 20),
}


def run(recorder: Recorder, data: Path | None) -> None:
    for name, digits in each_variation(recorder, data):
        split = final_split(DEGREE_4, digits, scaled(PAPERS_SIZES, len(digits.train))["d"])
        for column, (steps, iterations) in LOOPS.items():
            sizes = scaled({**PAPERS_SIZES, "iterations": iterations}, len(digits.train))
            recorder.cell(name, column, partial(followed, split, digits, steps, **sizes), settings=sizes)


def followed(
    split: Split, digits: Digits, steps: mrc.Steps, seed: int, d: int, atoms: int, T0: int, iterations: int
) -> Json:
    """Fit with the kernel (x·y)⁴. Gives the test accuracy, and by iteration an accuracy and the atoms in use."""
    K_followed = DEGREE_4["plain"](digits.test[:N_FOLLOWED], digits.train).T
    living = []
    scores = {}
    trained = islice(split.models("plain", steps, seed, d, atoms, T0), 1, iterations + 1)
    for i, model in enumerate(trained, start=1):
        assert model.X is not None  # only the start has no codes
        living.append(np.sum(~unused(model.X)))
        if i in SCORED:
            scores[i] = accuracy(digits.test_labels[:N_FOLLOWED], mrc.predict(model, K_followed, steps=fast))
    WWt = model.A.T @ split.gram("plain") @ model.A
    error = np.abs(WWt - np.eye(len(WWt))).max()
    score = split.score(split.predict("plain", model))
    return {**score, "constraint error": error, "living": living, "by iteration": scores}
