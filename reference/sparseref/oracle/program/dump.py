"""What a whole program wrote down: its data, its settings, and each result under the name STEP_RESULT_CALL."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sparseref.oracle import files
from sparseref.oracle.contract import STEPS, Values, real_array, result_shapes
from sparseref.oracle.formats import listed
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.checks import as_array, check_integer, number

RESULTS = {step: list(results) for step, (_, results) in STEPS.items()} | {"mrc_unused": ["D"]}


def name_and_call(stored: str) -> tuple[str, int]:
    """Splits a name such as mrc_code_X_2. A first call needs no number."""
    numbered = re.fullmatch(r"(.+)_([0-9]{1,9})", stored)
    return (numbered[1], int(numbered[2])) if numbered else (stored, 1)


def symbol_of(stored: str) -> str:
    """The variable of the loop that a name is one value of: A for start_A, mrc_init_A and mrc_transform_A_2."""
    name, _ = name_and_call(stored)
    source, _, symbol = name.rpartition("_")
    return symbol if source == "start" or source in RESULTS else name


class Dump:
    """It knows which of its variables have been read. Each of its errors is a ValueError."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = variables
        self.stored: dict[tuple[str, int], str] = {}  # for a name and a call, how the program spelt them
        for stored in variables:
            first = self.stored.setdefault(name_and_call(stored), stored)
            if first != stored:
                raise ValueError(f"{first} and {stored} are two names for one array; keep one")
        self.shapes: dict[str, tuple[int, ...]] = {}  # of the variables that have been read, in that order

    def has(self, name: str, call: int = 1) -> bool:
        return (name, call) in self.stored

    def take(self, name: str, call: int | None, shape: tuple[int | str, ...]) -> Any:
        """The variable, with its dimensions of length 1 as in `shape`. A letter there stands for any size."""
        if not self.has(name, call or 1):
            wanted = f"{name}_{call}" if call else name
            raise ValueError(f"it lacks {wanted}. It holds {files.contents(self.variables)}")
        stored = self.stored[name, call or 1]
        value = self.variables[stored]
        known = math.prod(size or 1 for size in shape if isinstance(size, int))
        free = math.prod(np.shape(value)) // known
        value = files.reshaped(value, tuple(free if isinstance(size, str) else size for size in shape))
        self.shapes[stored] = np.shape(value)
        return value

    def array(self, name: str, *shape: int | str, call: int | None = None) -> Matrix:
        array = as_array(name, self.take(name, call, shape))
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
        return {key: self.take(f"{step}_{key}", call, shape) for key, shape in result_shapes(step, inputs).items()}

    def again(self, stored: str) -> Matrix:
        """A variable that has been read. The dump keeps none of them, since all together may not fit in memory."""
        return real_array(stored, self.variables[stored]).reshape(self.shapes[stored])

    def require_only(self, names: Iterable[str], calls: Mapping[str, int]) -> None:
        """A misspelt name, or calls counted from 0, would make right steps look wrong. So this comes first."""
        most = dict.fromkeys(names, 1)
        most |= {f"{step}_{key}": calls[step] for step in calls for key in RESULTS[step]}
        strays = [stored for (name, call), stored in self.stored.items() if not 1 <= call <= most.get(name, 0)]
        if strays:
            raise ValueError(f"the replay has no place for {listed(strays)}. A result is named STEP_RESULT_CALL, as "
                             "mrc_code_X_2 is, and calls count from 1 to `iterations`")

    def require_all_read(self) -> None:
        unread = [stored for stored in self.variables if stored not in self.shapes]
        if unread:
            raise ValueError(f"the replay did not read {listed(unread)}, and cannot vouch for it")
