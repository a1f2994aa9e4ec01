"""The course of long work: its progress lines and, for a fit, its history and when it stops."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from sparseref.plumbing.checks import check_integer, check_real, says_stop

Callback = Callable[[Any], object]

PATIENCE = 10.0  # seconds after which verbose="auto" starts to show progress
PAUSE = 1.0      # the least seconds between the lines of work that reports very often


class Reporter:
    """Prints a model's progress lines, if its `verbose` asks for them."""

    def __init__(self, model: Any) -> None:
        self.name = type(model).__name__
        self.verbose = getattr(model, "verbose", False)
        if self.verbose not in (True, False, "auto"):
            raise ValueError(f"verbose must be True, False or 'auto', but is {self.verbose!r}")
        self.start = time.monotonic()
        self.last_line = self.start

    def say(self, text: str) -> None:
        self.last_line = time.monotonic()
        seconds = self.last_line - self.start
        wanted = seconds > PATIENCE if self.verbose == "auto" else self.verbose
        if wanted:
            print(f"{self.name}: {text}, {seconds:.0f} s", file=sys.stderr, flush=True)

    def about(self, topic: str) -> Callable[[str], None]:
        """What takes the frequent reports of one piece of work, and passes a few of them on."""

        def say_at_times(text: str) -> None:
            if time.monotonic() - self.last_line >= PAUSE:
                self.say(f"{topic}, {text}")

        return say_at_times


class Progress(Reporter):
    """Keeps a fit's `history_` and `n_iter_`, calls the user's callback, and knows when to stop."""

    def __init__(self, model: Any, callback: Callback | None, open_ended: bool = False) -> None:
        """An `open_ended` fit has a rule of its own for stopping, so its `max_iter` may be None."""
        super().__init__(model)
        self.model = model
        self.callback = callback
        unlimited = open_ended and model.max_iter is None
        self.max_iter = None if unlimited else check_integer("max_iter", model.max_iter)
        self.tol = check_real("tol", getattr(model, "tol", 0))
        self.rows: list[dict[str, float]] = []

    def done(self, row: dict[str, float]) -> bool:
        """Take an iteration's row of the history, and say whether the fit should stop."""
        self.rows.append(row)
        iteration = len(self.rows)
        self.model.history_ = {name: np.array([past[name] for past in self.rows]) for name in row}
        self.model.n_iter_ = iteration
        of_all = "" if self.max_iter is None else f"/{self.max_iter}"
        self.say(f"iteration {iteration}{of_all}, objective {row['objective']:.6g}")
        if self.callback is not None and says_stop(self.callback(self.model._as_fitted())):  # a copy, to keep
            return True
        return self.has_settled() or iteration == self.max_iter

    def has_settled(self) -> bool:
        if len(self.rows) < 2:
            return False
        before, now = (row["objective"] for row in self.rows[-2:])
        return abs(now - before) < self.tol * abs(now)
