"""Change one argument of MRC at a time, on 1,000 digits, because ℓ1 codes are slow. departures.py works at full size.

Each seed trains on digits of its own. The ℓ1 penalty is chosen on yet others, and nothing else is tuned.
"""

from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from sparseref.estimators.mrc import MaxResidualClassifier
from sparseref.experiments.comparison import unit
from sparseref.experiments.record import Json, Recorder, digest
from sparseref.experiments.variations import OFFICIAL, WHERE, load_variation

FULL = {"n_components": 60, "n_atoms": 12, "n_nonzero": 6, "max_iter": 5}
QUICK = {"n_components": 20, "n_atoms": 4, "n_nonzero": 3, "max_iter": 2}
VARIANTS: dict[str, Json] = {
    "MRC": {},
    "printed A step": {"transform_step": "printed"},
    "random start": {"init": "random"},
    "printed A step, random start": {"transform_step": "printed", "init": "random"},
    "fixed A": {"transform_step": "fixed"},
    "ℓ1 codes": {"l1_penalty": [0.001, 0.01, 0.1]},
    "collaborative test codes": {"test_codes": "collaborative"},
    "linear kernel": {"kernel": "linear"},
}
ALPHAS = (0, 0.1, 0.3, 10 / 9, 3, 10, 100, 1000)  # from plain OMP, by way of the paper's C / (C − 1)


def run(recorder: Recorder, data: Path | None) -> None:
    if data is None and not recorder.quick:
        raise FileNotFoundError(f"The ablations need data. {WHERE}")
    n, n_test, seeds = (200, 200, [0]) if recorder.quick else (1000, 3000, [0, 1, 2])
    base: Json = {**(QUICK if recorder.quick else FULL), "kernel": "poly", "degree": 4, "gamma": 1.0, "coef0": 0.0}
    variations = {name: load_variation(name, data, (len(seeds) + 1) * n, n_test) for name in OFFICIAL}
    sources = [digits.source for digits in variations.values()]
    recorder.begin(data=digest(*variations.values()), train=n, test=n_test, sources=sources, **base)

    def fit(name: str, rows: slice, **arguments: Any) -> MaxResidualClassifier:
        digits = variations[name]
        model = MaxResidualClassifier(**{**base, **arguments}, verbose=False)
        return model.fit(unit(digits.train[rows]), digits.train_labels[rows])

    @cache
    def best_penalty(name: str, *penalties: float) -> float:
        digits, train, judged = variations[name], slice(-n, -n // 2), slice(-n // 2, None)
        models = [fit(name, train, l1_penalty=penalty, max_iter=2) for penalty in penalties]
        scores = [model.score(unit(digits.train[judged]), digits.train_labels[judged]) for model in models]
        return penalties[int(np.argmax(scores))]

    def measure(name: str, change: Json, seed: int) -> Json:
        if "l1_penalty" in change:
            change = {"l1_penalty": best_penalty(name, *change["l1_penalty"])}
        model = fit(name, slice(seed * n, (seed + 1) * n), random_state=seed, **change)
        WWt = model.A_.T @ model.transform(unit(variations[name].train[seed * n:(seed + 1) * n]))  # AᵀKA
        return {
            "accuracy": 100 * model.score(unit(variations[name].test), variations[name].test_labels),
            "constraint error": np.abs(WWt - np.eye(len(WWt))).max(),
            "unused atoms": model.history_["redrawn_atoms"][-1],
            "chosen": change,
        }

    longer: dict[str, Json] = {} if recorder.quick else {
        "80 iterations": {"max_iter": 80}, "random start, 80 iterations": {"init": "random", "max_iter": 80},
    }
    for (row, change), name in product((VARIANTS | longer).items(), ["rot", "back-rand"]):
        recorder.cell(row, name, partial(measure, name, change), seeds, change)
    for alpha, name in product(ALPHAS[::3] if recorder.quick else ALPHAS, variations):
        recorder.cell(f"α = {alpha:.4g}", name, partial(measure, name, {"alpha": alpha}), seeds, {"alpha": alpha})
