"""Run one experiment by name, and record it.

An experiment is a function `run(recorder: Recorder, data: Path | None) -> None` in a module of this folder. It
sizes itself by `recorder.quick`, calls `recorder.begin(**settings)`, and then `recorder.cell(...)` for each cell.
"""

import sqlite3
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

from sparseref.experiments.record import Json, Recorder, table

EXPERIMENTS = {  # name: module, function
    "table1": ("table1", "run"),
    "table1-printed": ("table1_printed", "run"),
    "table1-pixels": ("table1_pixels", "run"),
    "table2": ("caltech", "run_101"),
    "table3": ("caltech", "run_256"),
    "table4": ("table4", "run"),
    "lcc": ("lcc", "run"),
    "lcc-bounds": ("lcc_bounds", "run"),
    "ablations": ("ablations", "run"),
    "departures": ("departures", "run"),
    "speed": ("speed", "run"),
}
CROSS_VALIDATED = ("table1", "table1-pixels", "table2", "table3", "table4")


def run(name: str, data: Path | None = None, quick: bool = False, out: Path | None = None, folds: int = 1) -> Json:
    """Run the experiment, print its table, and return its record.

    The record goes to the folder `out`: by default notebooks/results in a checkout, and ./results elsewhere.
    Settings are chosen on one validation split, or with `folds=5` by the paper's five-fold cross-validation.
    """
    if name not in EXPERIMENTS:
        raise ValueError(f"There is no experiment {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
    if folds not in (1, 5):
        raise ValueError(f"folds is 1, for one validation split, or 5, as in the paper. It cannot be {folds}.")
    if folds > 1 and name not in CROSS_VALIDATED:
        raise ValueError(f"Only {', '.join(CROSS_VALIDATED)} can choose their settings on five folds.")
    if data is not None and not data.exists():
        raise FileNotFoundError(f"The data folder {data} does not exist.")
    if out is None:
        out = Path("notebooks/results") if Path("notebooks/results").is_dir() else Path("results")
    module, function = EXPERIMENTS[name]
    recorder = Recorder(name, out, quick, folds=folds)
    with only_run(out / f".{name}{'.quick' if quick else ''}.lock"):
        getattr(import_module(f"sparseref.experiments.{module}"), function)(recorder, data)
        record = recorder.finish()
    report = f"{unicodedata.normalize('NFKC', table(record))}\nRecorded in {recorder.path}"  # ℓ1 becomes l1
    encoding = sys.stdout.encoding or "utf-8"
    print(report.encode(encoding, "backslashreplace").decode(encoding))
    return record


@contextmanager
def only_run(lock: Path) -> Iterator[None]:
    """Keep a second run away from the same record. SQLite's lock works on every system, and ends with its process."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    if not lock.exists():
        lock.touch()  # a folder that cannot be written to fails here, with the system's own message
    with closing(sqlite3.connect(lock, timeout=0)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise OSError(
                f"Another run of this experiment is recording to {lock.parent} ({lock.name}: {error}). "
                "Wait for it, or record to another folder."
            ) from None
        try:
            yield
        finally:
            connection.close()
            with suppress(OSError):
                lock.unlink()
