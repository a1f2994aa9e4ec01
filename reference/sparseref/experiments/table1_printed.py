"""Table 1's MRC as the paper ran it: Figure 1 wholly as printed, at the paper's sizes, beside our corrected loop."""

from functools import partial
from pathlib import Path

import numpy as np

from sparseref import fast, mrc
from sparseref.experiments.comparison import DEGREE_4, Split
from sparseref.experiments.record import Json, Recorder
from sparseref.experiments.table1_protocol import PAPERS_SIZES, accuracy, each_variation, final_split, scaled
from sparseref.experiments.variations import Digits
from sparseref.fast.kernels import dense_operator
from sparseref.mrc.atoms import unused
from sparseref.mrc.train import State

SCORED = (1, 2, 3, 5, 10, 20, 40, 60, 80)  # the iterations after which the accuracy is measured
N_FOLLOWED = 5000                          # on the first so many test digits. Nothing is chosen by it.
OURS, OUR_ITERATIONS = mrc.Steps.of(fast), 20


def run(recorder: Recorder, data: Path | None) -> None:
    for name, digits in each_variation(recorder, data):
        printed = scaled(PAPERS_SIZES, len(digits.train))
        ours = scaled({**PAPERS_SIZES, "iterations": OUR_ITERATIONS}, len(digits.train))
        split = final_split(DEGREE_4, digits, printed["d"])
        for column, steps, sizes in [("as printed", mrc.as_printed(fast), printed), ("corrected", OURS, ours)]:
            recorder.cell(name, column, partial(followed, split, digits, steps, **sizes), settings=sizes)


def followed(
    split: Split, digits: Digits, steps: mrc.Steps, seed: int, d: int, atoms: int, T0: int, iterations: int
) -> Json:
    """Fit with the kernel (x·y)⁴. Gives the test accuracy, and by iteration an accuracy and the atoms in use."""
    K = dense_operator(split.gram("plain"))
    K_followed = DEGREE_4["plain"](digits.test[:N_FOLLOWED], digits.train).T
    living: list[int] = []
    scores: dict[int, Json] = {}

    def follow(state: State) -> None:
        living.append(int(np.sum(~unused(state.X))))
        if len(living) in SCORED:
            model = mrc.Model(state.A, np.empty((0, 0)), state.D, state.X, state.atom_labels, T0)
            scores[len(living)] = accuracy(digits.test_labels[:N_FOLLOWED], mrc.predict(model, K_followed, steps=fast))

    steps = split.sharing_the_start("plain", steps)
    model = mrc.fit(K, split.labels, d, atoms, T0, iterations, seed=seed, steps=steps, callback=follow)
    predicted = split.on_test("plain", lambda K_new: mrc.predict(model, K_new.T, steps=fast))
    constraint_error = np.abs(model.A.T @ (K @ model.A) - np.eye(model.A.shape[1])).max()
    return {**split.score(predicted), "constraint error": constraint_error, "living": living, "by iteration": scores}
