"""The course of a fit: its history, its progress line, the user's callback, and when to stop."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from sparseref.estimators.arguments import check_integer, check_real

Callback = Callable[[Any], object]

PATIENCE = 10.0  # seconds after which verbose="auto" starts to show progress


class Progress:
    """Keeps an estimator's `history_` and `n_iter_`."""

    def __init__(self, model: Any, callback: Callback | None) -> None:
        self.model, self.callback = model, callback
        self.max_iter = check_integer("max_iter", model.max_iter)
        self.tol = check_real("tol", getattr(model, "tol", 0))
        self.verbose = getattr(model, "verbose", False)
        if self.verbose not in (True, False, "auto"):
            raise ValueError(f"verbose must be True, False or 'auto', but is {self.verbose!r}")
        self.start = time.monotonic()
        self.rows: list[dict[str, float]] = []

    def done(self, row: dict[str, float]) -> bool:
        """Take an iteration's row of the history, and say whether the fit should stop."""
        self.rows.append(row)
        n, objective, seconds = len(self.rows), row["objective"], time.monotonic() - self.start
        self.model.history_ = {name: np.array([past[name] for past in self.rows]) for name in row}
        self.model.n_iter_ = n
        if seconds > PATIENCE if self.verbose == "auto" else self.verbose:
            line = f"iteration {n}/{self.max_iter}, objective {objective:.6g}, {seconds:.0f} s"
            print(f"{type(self.model).__name__}: {line}", file=sys.stderr, flush=True)
        answer = self.callback(self.model) if self.callback else None
        settled = n > 1 and abs(objective - self.rows[-2]["objective"]) < self.tol * abs(objective)
        return settled or answer is True or answer is np.True_ or n == self.max_iter
