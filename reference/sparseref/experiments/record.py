"""The record of an experiment: a table of cells, each measured once per seed, kept as JSON.

    {"format": 1, "name": ..., "quick": ..., "settings": {...}, "versions": {...}, "date": ..., "seconds": ...,
     "cells": [{"row": ..., "column": ..., "settings": {...},
                "runs": [{"seed": 0, "seconds": ..., "accuracy": ...}, ...], "mean": {...}, "std": {...}}, ...]}

Seconds are processor time. "std" is the sample standard deviation over the seeds, and empty for a single seed.
Among the versions, "source" is a digest of the package's code, and among the settings "data" is one of the data.
"""

import hashlib
import json
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterable, Mapping
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from sparseref.experiments.display import Table, figure, on_one_line
from sparseref.fast.threads import thread_count
from sparseref.plumbing.atomic import whole_file

FORMAT = 1
PACKAGES = ["sparseref", "numpy", "scipy", "scikit-learn", "dictlearn", "mlpack", "spams-bin", "pillow"]

Json: TypeAlias = dict[str, Any]


class Recorder:
    """Measures cells, and saves NAME.partial.json after each run. Only `finish` writes NAME.json.

    A later Recorder resumes from the partial file. Quick runs use NAME.quick.json and NAME.quick.partial.json.
    With `out=None` nothing is read or written. `quick` and `folds` tell the experiment how to run.
    """

    def __init__(
        self, name: str, out: Path | None = None, quick: bool = False, verbose: bool = True, folds: int = 1
    ) -> None:
        self.quick = quick
        self.verbose = verbose
        self.folds = folds
        self.record: Json = {
            "format": FORMAT, "name": name, "quick": quick, "settings": {}, "versions": versions(), "cells": [],
        }
        file = f"{name}.quick.json" if quick else f"{name}.json"
        self.path = None if out is None else out / file
        self.earlier: list[Json] = []  # cells of an interrupted run that this one has not reached yet
        self.last_saved = b""  # the partial file as this run left it

    def begin(self, **settings: Any) -> None:
        """State what all cells share, with `data=digest(...)` of what was read. Call it once, before the first cell."""
        if self.folds > 1:
            settings["folds"] = self.folds
        self.record["settings"] = plain(settings)
        if self.path is None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path.parent).close()  # a folder that cannot be written to fails now
        partial = self.path.with_suffix(".partial.json")
        if not partial.exists():
            return
        earlier = read_record(partial)
        for part, cause in [("settings", "with other data or settings"), ("versions", "of another version")]:
            changes = differences(earlier.get(part, {}), self.record[part])
            if changes:
                raise ValueError(
                    f"{partial} holds an unfinished run {cause} ({changes}). "
                    "Finish it as it began, delete it to start again, or record to another folder."
                )
        self.earlier = earlier["cells"]
        self.last_saved = partial.read_bytes()

    def forget(self, columns: Container[str]) -> None:
        """Measure these columns again, even where an interrupted run has done so."""
        self.earlier = [cell for cell in self.earlier if cell["column"] not in columns]

    def cell(
        self, row: str, column: str, measure: Callable[[int], Mapping[str, Any]], seeds: Iterable[int] = (0,),
        settings: Mapping[str, Any] | None = None,
    ) -> Json:
        """Call `measure(seed)` for each seed, unless an interrupted run has done so with the same settings.

        `measure` returns names and values; the first is the one that `table` shows. Numbers get a mean and a
        spread; strings, lists, arrays and dictionaries are only kept. Returns the cell.
        """
        cell: Json = {"row": row, "column": column, "settings": plain(settings or {}), "runs": []}
        same = [old for old in self.earlier if all(old[key] == cell[key] for key in ("row", "column", "settings"))]
        finished = {run["seed"]: run for old in same for run in old["runs"]}
        self.earlier = [old for old in self.earlier if old not in same]
        self.record["cells"].append(cell)
        seeds = list(seeds)
        cell["runs"] = [finished[seed] for seed in seeds if seed in finished]
        for seed in seeds:
            if seed not in finished:
                self.say(f"{row}, {column}, seed {seed} ...")
                start = time.process_time()
                values = plain(measure(seed))
                seconds = round(time.process_time() - start, 2)
                cell["runs"].append({**values, "seed": seed, "seconds": seconds})
                self.save()
        cell.update(summary(cell["runs"]))
        self.say(f"{row}, {column}: {entry(cell)}")
        return cell

    def skip(self, row: str, column: str, reason: str) -> None:
        """Leave a cell empty, and say why: "not installed", for one."""
        self.record["cells"].append({"row": row, "column": column, "settings": {}, "runs": [], "skipped": reason})
        self.say(f"{row}, {column}: {reason}")

    def finish(self) -> Json:
        """Write the finished record, and return it. Whatever had its name becomes NAME.old-1.json, or -2, and so on."""
        self.earlier = []
        self.record["date"] = time.strftime("%Y-%m-%d")
        self.record["seconds"] = round(sum(run["seconds"] for cell in self.record["cells"] for run in cell["runs"]))
        self.save()
        if self.path is not None:
            if self.path.exists():
                names = (self.path.with_suffix(f".old-{n}.json") for n in count(1))
                kept = self.path.rename(next(name for name in names if not name.exists()))
                self.say(f"The earlier {self.path.name} is kept as {kept}")
            self.path.with_suffix(".partial.json").replace(self.path)
        return self.record

    def say(self, message: str) -> None:
        """Show progress."""
        if self.verbose:
            print(on_one_line(message), file=sys.stderr, flush=True)

    def save(self) -> None:
        """Write the partial file. Of two runs at once, the one that finds the other's work there stops."""
        if self.path is None:
            return
        partial = self.path.with_suffix(".partial.json")
        if partial.exists() and partial.read_bytes() != self.last_saved:
            raise OSError(f"Another run is recording to {partial}. Wait for it, or record to another folder.")
        head = {key: value for key, value in self.record.items() if key != "cells"}
        cells = ",\n".join(json.dumps(cell) for cell in self.record["cells"] + self.earlier)  # a line each, for diffs
        opening = json.dumps(head).removesuffix("}")
        self.last_saved = f'{opening}, "cells": [\n{cells}\n]}}\n'.encode()
        with whole_file(partial) as file:
            file.write(self.last_saved)


def read_record(path: str | Path) -> Json:
    try:
        record = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not the record of an experiment: {error}") from None
    if not isinstance(record, dict) or not {"format", "settings", "cells"} <= record.keys():
        raise ValueError(f"{path} is not the record of an experiment.")
    if record["format"] != FORMAT:
        raise ValueError(f"{path} has format {record['format']}; this sparseref reads format {FORMAT}. Upgrade it.")
    require(path, [record], "the record", settings=dict, cells=list)
    require(path, record["cells"], "a cell", row=str, column=str, settings=dict, runs=list)
    runs = [run for cell in record["cells"] for run in cell["runs"]]
    require(path, runs, "a run", seed=int, seconds=(int, float))
    return record


def require(path: str | Path, items: list[Any], what: str, **fields: type | tuple[type, ...]) -> None:
    """Each item must be a dictionary with these fields, of these types."""
    for name, kind in fields.items():
        if not all(isinstance(item, dict) and isinstance(item.get(name), kind) for item in items):
            raise ValueError(f'{path} is damaged: {what} has no valid "{name}". Restore it, or delete it and rerun.')


def differences(old: Json, new: Json) -> str:
    changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    return "; ".join(f"{name} was {old.get(name, 'not stated')}, is {new.get(name, 'not stated')}" for name in changed)


def find(record: Json, row: str, column: str) -> Json:
    """The cell at a row and a column."""
    cells: dict[tuple[str, str], Json] = {(cell["row"], cell["column"]): cell for cell in record["cells"]}
    return cells[row, column]


def table(record: Json, transpose: bool = False) -> Table:
    """The first number of each cell, with its spread. Print it, or end a notebook's cell with it."""
    down = "column" if transpose else "row"
    across = "row" if transpose else "column"
    entries = {(cell[down], cell[across]): entry(cell) for cell in record["cells"]}
    rows = dict.fromkeys(row for row, _ in entries)
    columns = dict.fromkeys(column for _, column in entries)
    lines = [["", *columns]]
    for row in rows:
        lines.append([row, *(entries.get((row, column), "") for column in columns)])
    return Table.of(lines)


def entry(cell: Json) -> str:
    """The cell's first number with its spread, or why the cell is empty."""
    if not cell["runs"]:
        return str(cell.get("skipped", ""))
    numbers = cell if "mean" in cell else summary(cell["runs"])  # the cell at which a run was interrupted has none
    name, mean = next(iter(numbers["mean"].items()))
    return figure(mean, numbers["std"].get(name))


def summary(runs: list[Json]) -> Json:
    """The mean and the standard deviation of each value that is a number in every run."""
    numbers = [name for name in runs[0] if all(type(run.get(name)) in (int, float) for run in runs)]
    names = [name for name in numbers if name != "seed"]
    values = {name: [run[name] for run in runs] for name in names}
    return {
        "mean": {name: float(np.mean(values[name])) for name in names},
        "std": {name: float(np.std(values[name], ddof=1)) for name in names if len(runs) > 1},
    }


def plain(values: Mapping[str, Any]) -> Json:
    """The values as they come back from JSON: lists for tuples and arrays, Python's numbers for numpy's."""
    return dict(json.loads(json.dumps(dict(values), default=lambda array: array.tolist())))


def digest(*groups: Iterable[Any]) -> str:
    """Twelve hexadecimal digits that tell these groups of arrays, texts or bytes from any others."""
    hashes = [hashlib.sha256(np.ascontiguousarray(part).data).digest() for group in groups for part in group]
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:12]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "machine": platform.machine(), "threads": str(thread_count())}
    for package in PACKAGES:
        installed = [copy.version for copy in metadata.distributions(name=package)]
        found[package] = installed[0] if installed else "not installed"
    sources = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return found | {"source": digest(path.read_text(encoding="utf-8") for path in sources)}
