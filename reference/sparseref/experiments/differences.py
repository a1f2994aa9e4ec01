"""What `compare` returns: each method's accuracy, its paired difference from MRC, and their table and plot."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sparseref.experiments import plots
from sparseref.experiments.display import Table, as_markdown, on_one_line
from sparseref.experiments.record import Json, find
from sparseref.experiments.shots import mean_per_class, row_name
from sparseref.plumbing.arrays import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GROUPS = 50  # of test samples. A standard error from so many is itself uncertain by a tenth


def grouped_accuracy(labels: Labels, predicted: Labels) -> Json:
    """The mean accuracy of a class, and as "groups" an estimate of it from each of up to 50 groups of test samples.

    The samples are dealt to the groups in turn. The estimates average to the accuracy, and their spread measures its
    error. So a record can compare methods on the same samples, though it holds no sample's label or prediction.
    """
    accuracy = mean_per_class(labels, predicted)["accuracy"]
    sizes = np.bincount(labels)
    weights = 1 / (len(sizes) * sizes[labels])
    deviations = weights * (100 * (predicted == labels) - accuracy)
    n_groups = min(GROUPS, len(labels))
    sums = np.bincount(np.arange(len(labels)) % n_groups, weights=deviations)
    return {"accuracy": accuracy, "groups": np.round(accuracy + n_groups * sums, 2)}


class Comparison:
    """The result of `compare`. Print it, or end a notebook's cell with it. `Comparison(read_record(path))` reopens one.

    record     every accuracy, the settings tried and chosen, and the processor time
    shots      the numbers m of training samples a class
    methods    the names of the methods that ran
    reference  the method from which the table's differences are taken: MRC, or else the first
    """

    def __init__(self, record: Json) -> None:
        if "shots" not in record["settings"]:
            raise ValueError("This is not a record of `compare`: show it with sparseref.experiments.record.table.")
        self.record = record
        self.shots: list[int] = record["settings"]["shots"]
        self.methods = self._columns(ran=True)
        self.reference = "MRC" if "MRC" in self.methods else self.methods[0]

    def accuracy(self, m: int, method: str) -> float:
        """The mean accuracy of a class in percent, averaged over the draws of training samples."""
        return float(np.mean([run["accuracy"] for run in self._runs(m, method)]))

    def difference(self, m: int, method: str, other: str | None = None) -> tuple[float, float]:
        """The points by which a method beats the reference, or `other`, and the standard error of that.

        Both methods had the same draws and the same test samples. The error adds the variance that is due to the draws
        and that due to the test samples. The draws share one pool of samples, whose own luck it cannot show.
        """
        other = self.reference if other is None else other
        first = np.array([run["groups"] for run in self._runs(m, method)])
        second = np.array([run["groups"] for run in self._runs(m, other)])
        gains = first - second  # a row for each draw, and a column for each group of test samples
        n_draws, n_groups = gains.shape
        variance = gains.mean(axis=0).var(ddof=1) / n_groups
        if n_draws > 1:
            variance += gains.mean(axis=1).var(ddof=1) / n_draws
        return self.accuracy(m, method) - self.accuracy(m, other), float(np.sqrt(variance))

    def table(self) -> Table:
        """A row for each method, and a column for each m."""
        rows = [["method", *map(row_name, self.shots)]]
        for method in self.methods:
            rows.append([method, *(self._entry(m, method) for m in self.shots)])
        return Table.of(rows)

    def notes(self) -> list[str]:
        """What the table's figures are, and what changes their meaning."""
        settings = self.record["settings"]
        draws = "one draw" if settings["draws"] == 1 else f"{settings['draws']} draws"
        notes = [
            f"Entries are the mean accuracy of a class in percent, on {settings['test']:,} test samples, "
            f"over {draws} of m training samples a class.",
            f"In brackets is the difference from {self.reference}, with its standard error. "
            "A difference of less than two standard errors may be chance.",
        ]
        if settings["draws"] == 1:
            notes.append("With one draw, the standard error leaves out the luck of the training samples.")
        elif settings["pool"] == settings["classes"] * self.shots[-1]:
            notes.append(f"At m = {self.shots[-1]} the classes are so small that every draw has the same samples, "
                         "so the standard error leaves out their luck.")
        if "MRC" in self.methods:
            untrained = [str(m) for m in self.shots if not self._trained(m)]
            if untrained:
                notes.append(f"At m = {', '.join(untrained)}, MRC chose to keep every training sample as an atom, "
                             "so it learned nothing.")
        for method in self._columns(ran=False):
            notes.append(f'{method} is left out, since its library is not installed: pip install ".[peers]"')
        return notes

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each method's accuracy against m, on these matplotlib axes or on new ones."""
        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(figsize=plots.WIDE, layout="constrained")
        curves = {method: [self.accuracy(m, method) for m in self.shots] for method in self.methods}
        plots.accuracy_curves(ax, self.shots, curves)
        return ax

    def __repr__(self) -> str:
        return "\n".join([self.table(), "", *map(on_one_line, self.notes())])

    def _repr_markdown_(self) -> str:
        return "\n\n".join([self.table()._repr_markdown_(), " ".join(map(as_markdown, self.notes()))])

    def _columns(self, ran: bool) -> list[str]:
        names = [cell["column"] for cell in self.record["cells"] if bool(cell["runs"]) == ran]
        return list(dict.fromkeys(names))

    def _runs(self, m: int, method: str) -> list[Json]:
        if m not in self.shots or method not in self.methods:
            raise ValueError(f"There is no {method!r} at m = {m}: {self.methods} ran at m = {self.shots}.")
        return list(find(self.record, row_name(m), method)["runs"])

    def _trained(self, m: int) -> bool:
        return any(run["chosen"]["iterations"] > 0 for run in self._runs(m, "MRC"))

    def _entry(self, m: int, method: str) -> str:
        accuracy = f"{self.accuracy(m, method):.1f}"
        if method == self.reference:
            return accuracy
        gain, error = self.difference(m, method)
        gain = round(gain, 1) + 0.0  # adding zero turns −0.0 into 0.0
        return f"{accuracy} ({gain:+.1f} ± {error:.1f})"
