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
LONGER: dict[str, Json] = {  # which a quick run leaves out
    "80 iterations": {"max_iter": 80},
    "random start, 80 iterations": {"init": "random", "max_iter": 80},
}
ALPHAS = (0, 0.1, 0.3, 10 / 9, 3, 10, 100, 1000)  # from plain OMP, by way of the paper's C / (C − 1)


def run(recorder: Recorder, data: Path | None) -> None:
    if data is None and not recorder.quick:
        raise FileNotFoundError(f"The ablations need data. {WHERE}")
    n = 200 if recorder.quick else 1000  # digits that one seed trains on
    n_test = 200 if recorder.quick else 3000
    seeds = [0] if recorder.quick else [0, 1, 2]
    sizes = QUICK if recorder.quick else FULL
    base: Json = {**sizes, "kernel": "poly", "degree": 4, "gamma": 1.0, "coef0": 0.0}
    variations = {name: load_variation(name, data, (len(seeds) + 1) * n, n_test) for name in OFFICIAL}
    sources = [digits.source for digits in variations.values()]
    recorder.begin(data=digest(*variations.values()), train=n, test=n_test, sources=sources, **base)

    def fit(name: str, rows: slice, **arguments: Any) -> MaxResidualClassifier:
        digits = variations[name]
        model = MaxResidualClassifier(**{**base, **arguments}, verbose=False)
        return model.fit(unit(digits.train[rows]), digits.train_labels[rows])

    @cache
    def best_penalty(name: str, *penalties: float) -> float:
        digits = variations[name]
        train = slice(-n, -n // 2)  # the last n digits belong to no seed
        judged = slice(-n // 2, None)
        models = [fit(name, train, l1_penalty=penalty, max_iter=2) for penalty in penalties]
        scores = [model.score(unit(digits.train[judged]), digits.train_labels[judged]) for model in models]
        return penalties[int(np.argmax(scores))]

    def measure(name: str, change: Json, seed: int) -> Json:
        if "l1_penalty" in change:
            change = {"l1_penalty": best_penalty(name, *change["l1_penalty"])}
        digits = variations[name]
        train = slice(seed * n, (seed + 1) * n)
        model = fit(name, train, random_state=seed, **change)
        WWt = model.A_.T @ model.transform(unit(digits.train[train]))  # AᵀKA
        return {
            "accuracy": 100 * model.score(unit(digits.test), digits.test_labels),
            "constraint error": np.abs(WWt - np.eye(len(WWt))).max(),
            "unused atoms": model.history_["redrawn_atoms"][-1],
            "chosen": change,
        }

    variants = VARIANTS if recorder.quick else VARIANTS | LONGER
    for (row, change), name in product(variants.items(), ["rot", "back-rand"]):
        recorder.cell(row, name, partial(measure, name, change), seeds, change)
    alphas = ALPHAS[::3] if recorder.quick else ALPHAS
    for alpha, name in product(alphas, variations):
        recorder.cell(f"α = {alpha:.4g}", name, partial(measure, name, {"alpha": alpha}), seeds, {"alpha": alpha})
