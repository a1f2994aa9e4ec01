"""Run one experiment by name, and record it.

An experiment is a function `run(recorder: Recorder, data: Path | None) -> None` in a module of this folder. It
sizes itself by `recorder.quick`, calls `recorder.begin(**settings)`, and then `recorder.cell(...)` for each cell.
"""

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
    An earlier record there is kept under another name.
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
    experiment = getattr(import_module(f"sparseref.experiments.{module}"), function)
    experiment(recorder, data)
    record = recorder.finish()
    print(f"{table(record)}\nRecorded in {recorder.path}")
    return record
