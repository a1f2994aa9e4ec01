"""The notebooks' one style, and the drawings and the toy data that they share. Rows are samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sparseref.experiments.display import on_one_line
from sparseref.plumbing.arrays import Labels, Matrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette. Classes also differ in marker, so no picture depends on colour alone.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999"]
MARKERS = "o^sDvPX*"
LINES = ["-", "--", ":"]  # for more curves than there are colours
WIDE = (8, 4.2)           # inches, for a plot with its legend beside it


def use_style() -> None:
    """Call once, at the top of a notebook. "C0", "C1", ... are then the colours above."""
    import matplotlib.style
    from cycler import cycler

    matplotlib.style.use({
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": "medium",
        "figure.constrained_layout.use": True,
        "figure.dpi": 80,
        "figure.figsize": (6, 3.6),
        "font.size": 11,
        "image.cmap": "cividis",
        "legend.fontsize": "small",
        "legend.frameon": False,
    })


def scatter_classes(ax: Axes, points: Matrix, labels: Labels, size: float = 12, alpha: float = 1) -> None:
    """Points of the plane, with a colour and a marker for each class 0, 1, ..."""
    for c in np.unique(labels):
        first, second = points[labels == c].T
        ax.scatter(first, second, size, COLOURS[c], marker=MARKERS[c], alpha=alpha, linewidths=0, label=f"class {c}")
    ax.set(xlabel="first coordinate", ylabel="second coordinate", aspect="equal")


def decision_regions(ax: Axes, predict: Callable[[Matrix], Labels], points: Matrix, resolution: int = 120) -> None:
    """Tint the square around the points by the class that `predict` gives."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    side = 0.55 * np.ptp(points, axis=0).max() * np.linspace(-1, 1, resolution)
    first, second = np.meshgrid(centre[0] + side, centre[1] + side)
    predicted = predict(np.column_stack([first.ravel(), second.ravel()])).reshape(first.shape)
    for c in np.unique(predicted):
        ax.contourf(first, second, predicted == c, levels=[0.5, 1.5], colors=[COLOURS[c]], alpha=0.2, zorder=0)
    ax.set(xlabel="first coordinate", ylabel="second coordinate", aspect="equal")


def show_images(ax: Axes, images: Matrix, columns: int = 10, signed: bool = False) -> None:
    """Square images, one in each row of `images`, side by side and each at full contrast."""
    side = round(images.shape[1] ** 0.5)
    rows = math.ceil(len(images) / columns)
    peak = np.abs(images).max(axis=1, keepdims=True).astype(float)
    tiles = np.zeros((rows * columns, side * side))
    tiles[: len(images)] = images / np.where(peak > 0, peak, 1)
    sheet = tiles.reshape(rows, columns, side, side).swapaxes(1, 2).reshape(rows * side, columns * side)
    if signed:
        ax.imshow(sheet, cmap="RdBu", vmin=-1, vmax=1, interpolation="nearest")
    else:
        ax.imshow(sheet, cmap="gray_r", vmin=0, vmax=1, interpolation="nearest")
    ax.set_axis_off()


def accuracy_curves(ax: Axes, shots: Sequence[int], curves: Mapping[str, Sequence[float]]) -> None:
    """Each method's accuracy against the training samples a class. The legend is in the order in which they end."""
    lines = {}
    for i, (method, accuracies) in enumerate(curves.items()):
        lap, style = divmod(i, len(COLOURS))
        (lines[method],) = ax.plot(shots, accuracies, LINES[lap % len(LINES)], color=COLOURS[style],
                                   marker=MARKERS[style])
    ranked = sorted(curves, key=lambda method: -curves[method][-1])
    handles = [lines[method] for method in ranked]
    legend = ax.legend(handles, ["name"] * len(ranked), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    for text, method in zip(legend.get_texts(), ranked, strict=True):  # set here, so that $ and a leading _ stay text
        text.set(text=on_one_line(method), parse_math=False, usetex=False)
    ax.set(xlabel="m, the training samples a class", ylabel="mean accuracy of a class, %", xticks=shots)
    ax.spines[["top", "right"]].set_visible(False)


def spirals(n: int, C: int = 3, seed: int = 0) -> tuple[Matrix, Labels]:
    """n points on C interleaved spiral arms, which no line separates, and the arm of each."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % C
    radius = rng.uniform(0.15, 1, n)
    angle = 2 * np.pi * labels / C + 4 * radius + rng.normal(0, 0.2, n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), labels
