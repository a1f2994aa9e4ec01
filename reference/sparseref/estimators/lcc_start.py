"""What the abstract leaves open before its loop can run: the units of the data, the number of atoms, and the loss."""

from typing import Any

import numpy as np

from sparseref.arrays import Matrix, Vector
from sparseref.estimators.arguments import check_integer, check_real
from sparseref.estimators.backends import is_literal
from sparseref.estimators.doubts import warn
from sparseref.estimators.validation import LARGEST
from sparseref.lcc.head import centred
from sparseref.lcc.loss import Loss
from sparseref.memory import require_memory


def mean_and_scale(X: Matrix) -> tuple[Vector, float]:
    """The mean row, and the root mean square distance of the rows from it; 1 if they are all equal."""
    deviations = centred(X.T).T
    mean, largest = X[0] - deviations[0], max(deviations.max(), -deviations.min())
    if largest == 0:
        return mean, 1.0
    deviations /= largest  # or the squares of tiny numbers would vanish
    return mean, float(largest * np.linalg.norm(deviations) / np.sqrt(len(X)))


def lift(X: Matrix, mean: Vector, scale: float, constant: float) -> Matrix:
    """The rows of X as the steps see them: centred, scaled, with the constant coordinate, and as columns."""
    lifted = np.full((len(X), X.shape[1] + 1), float(constant))
    coordinates = np.subtract(X, mean, out=lifted[:, :-1])
    np.clip(coordinates, -LARGEST * scale, LARGEST * scale, out=coordinates)  # or squares overflow
    coordinates /= scale
    return lifted.T


def checked_loss(loss: Any, named: dict[str, Loss]) -> Loss:
    if isinstance(loss, str) and loss in named:
        return named[loss]
    if not isinstance(loss, Loss) or not callable(loss.value) or not callable(loss.targets):
        raise ValueError(f"loss must be {', '.join(map(repr, named))} or a sparseref.lcc.Loss, but is {loss!r}")
    check_real("the curvature of loss", loss.curvature, positive=True)
    targets = np.asarray(loss.targets(np.zeros((1, 2)), np.array([[-1.0, 1.0]])))
    if targets.shape != (1, 2) or not np.isfinite(targets).all():
        raise ValueError("loss.targets(F, Y) must return finite numbers in the shape of F")
    return loss


def atom_count(n_atoms: Any, shape: tuple[int, ...], least: int, backend: Any, max_iter: int) -> int:
    """m for samples of this shape, once the fit is known to be within reach."""
    n, d = shape
    default = max(least, min(256, round(2 * n**0.5)))
    m = min(n, default if n_atoms is None else check_integer("n_atoms", n_atoms))
    if m < least and least > 2:
        warn(f"n_atoms = {m} is fewer than the {least} classes, so some may never be predicted")
    require_memory(3 * n * (d + m) + 4 * m * m, f"A fit of {m} atoms to {n} samples", "lower n_atoms, or subsample")
    if is_literal(backend):
        # A pass of the literal lasso takes about 0.2 ms and 5 ns for each entry of B, and each atom used takes one.
        passes = n * (max_iter + 1) * min(d + 2, m + 1, 15)
        hours = passes * (2e-4 + 5e-9 * d * m) / 3600
        if hours > 1:
            raise ValueError(f"backend='literal' would take about {hours:.0f} h for {n} samples and {m} atoms: "
                             "use backend='fast', which computes the same steps, or fewer samples")
        require_memory(d * d, "The matrix D of the literal backend", "use backend='fast'")
    return m
