"""What a whole program wrote down: its data, its settings, and each result under the name STEP_RESULT_CALL."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparseref.oracle import files
from sparseref.oracle.contract import STEPS, Values, result_shapes
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.checks import as_array, check_integer, number

RESULTS = {step: list(results) for step, (_, results) in STEPS.items()} | {"mrc_unused": ["D"]}


class Dump:
    """It knows which of its variables have not been read. Each of its errors is a ValueError."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = variables
        self.names: dict[tuple[str, int], str] = {}
        for name in variables:
            call = re.fullmatch(r"(.+)_([0-9]{1,9})", name)  # a first call needs no number
            key = (call[1], int(call[2])) if call else (name, 1)
            if self.names.setdefault(key, name) != name:
                raise ValueError(f"{self.names[key]} and {name} are two names for one array; keep one")
        self.unread = dict.fromkeys(variables)

    def has(self, name: str, call: int = 1) -> bool:
        return (name, call) in self.names

    def take(self, name: str, call: int | None = None) -> Any:
        if not self.has(name, call or 1):
            raise ValueError(f"it lacks {name}_{call}" if call else f"it lacks {name}")
        stored = self.names[name, call or 1]
        self.unread.pop(stored, None)
        return self.variables[stored]

    def array(self, name: str, *shape: int | str, call: int | None = None) -> Matrix:
        """A letter in the shape stands for any size."""
        array = as_array(name, self.take(name, call))
        free = array.size // math.prod(size or 1 for size in shape if isinstance(size, int))
        array = np.asarray(files.reshaped(array, tuple(free if isinstance(size, str) else size for size in shape)))
        sizes = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(isinstance(owed, int) and owed != size for owed, size in sizes):
            wanted = ", ".join(map(str, shape))
            raise ValueError(f"{name} has shape {array.shape}, and must have shape ({wanted}); samples are columns")
        return array

    def number(self, name: str) -> float:
        return float(self.array(name))

    def count(self, name: str, least: int = 1) -> int:
        return check_integer(name, number(self.number(name)), least)

    def results(self, step: str, call: int, inputs: Values) -> Values:
        """Whatever they are: a malformed result is for the judge to find wrong."""
        return {key: files.reshaped(self.take(f"{step}_{key}", call), shape)
                for key, shape in result_shapes(step, inputs).items()}

    def require_only(self, names: str, calls: Mapping[str, int]) -> None:
        """A misspelt name, or calls counted from 0, would make right steps look wrong. So this comes first."""
        most = dict.fromkeys(names.split(), 1)
        most |= {f"{step}_{key}": calls[step] for step in calls for key in RESULTS[step]}
        strays = [stored for (name, call), stored in self.names.items() if not 1 <= call <= most.get(name, 0)]
        if strays:
            raise ValueError(f"the replay has no place for {listed(strays)}. A result is named STEP_RESULT_CALL, as "
                             "mrc_code_X_2 is, and calls count from 1 to `iterations`")

    def require_all_read(self) -> None:
        if self.unread:
            raise ValueError(f"the replay did not read {listed(list(self.unread))}, and cannot vouch for it")


def listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
