"""What `fit` and `predict` refuse. None of this is in the abstract, and the equations rely on it."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from sparseref.lcc.loss import ABSOLUTE, HINGE, LOGISTIC, SQUARED, Loss, squared
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.checks import (
    as_array,
    as_columns,
    as_matrix,
    check_integer,
    check_real,
    number,
    place,
    refuse_tiny,
)

__all__: list[str] = []

SMALLEST = 1e-150  # the squares of smaller numbers vanish
SAME = 1e-12       # two evaluations of one formula may differ by this share, through rounding
SLACK = 1e-6       # the share of a loss's value that may be rounding, even if it was computed in float32


def for_fit(X: Any, Y: Any, m: Any) -> tuple[Matrix, Matrix, int]:
    X = as_matrix("X", X, "(d, n), whose samples are columns")
    Y = np.atleast_2d(as_array("Y", Y))
    refuse_tiny("X", X, SMALLEST)
    n = X.shape[1]
    if Y.ndim != 2 or Y.shape[1] != n:
        raise ValueError(f"X must be (d, n) and Y (q, n), since samples are columns, not {X.shape} and {Y.shape}")
    return X, Y, min(check_integer("m", number(m)), n)


def weight(name: str, value: Any) -> float:
    return check_real(name, number(value))


def for_predict(model: Any, X_new: Any) -> tuple[Matrix, Matrix, Vector, float, Matrix]:
    """A model's fields, as `loadmat` may have given them too, and X_new."""
    if not all(hasattr(model, name) for name in ("B", "w", "b", "lambda_c")):
        raise TypeError(f"model must be an lcc.Model, but is a {type(model).__module__}.{type(model).__name__}")
    B = as_matrix("model.B", model.B, "(d, m)")
    w = as_array("model.w", model.w)
    b = as_array("model.b", model.b)
    d, m = B.shape
    if w.shape in [(m,), (1, m)]:  # one target
        w = w.reshape(m, 1)
    if w.ndim != 2 or len(w) != m or b.size not in (1, w.shape[1]):
        raise ValueError("model.B must be (d, m), model.w (m, q) and model.b (q,), "
                         f"but they are {B.shape}, {w.shape} and {b.shape}")
    X_new = as_columns("X_new", X_new, d, "as model.B has")
    return B, w, b.ravel(), weight("model.lambda_c", model.lambda_c), X_new


def checked_loss(loss: Any, Y: Matrix) -> Loss:
    """A loss that suits the targets Y. The functions of a user's own receive copies, and are tried on Y."""
    if not isinstance(loss, Loss) or not callable(loss.value) or not callable(loss.targets):
        raise ValueError("loss must be SQUARED, ABSOLUTE, LOGISTIC or HINGE from sparseref.lcc.loss, or another Loss, "
                         f"but is {loss!r:.80}")
    takes_signs = loss.value is LOGISTIC.value or loss.kinked is HINGE.kinked
    wrong = np.abs(Y) != 1
    if takes_signs and wrong.any():
        raise ValueError(f"this loss takes targets of ±1, but Y has {Y[wrong][0]:g} at "
                         f"{place(Y, np.argwhere(wrong)[0])}. For labels of 0 and 1, pass 2 * Y - 1")
    if loss in (SQUARED, ABSOLUTE, LOGISTIC, HINGE):
        return loss
    check_real("the curvature of loss", loss.curvature, positive=True)
    if loss.kinked is not None and loss.prox is None:
        raise ValueError("a loss with a kink needs its proximal point: make it with sparseref.lcc.loss.envelope")
    guarded: dict[str, Any] = {name: partial(on_copies, f) for name, f in loss._asdict().items() if callable(f)}
    own: Loss = loss._replace(**guarded)
    require_parabolas(own, Y)
    return own


def is_sum_over_targets(loss: Loss, F: Matrix, Y: Matrix) -> bool:
    """Whether, at the predictions F, each row alone has the slopes that it has among the others. Softmax does not."""
    together = loss.targets(F, Y)
    rounding = SAME * (np.abs(F) + np.abs(together))
    for i in range(len(Y)):
        try:
            alone = loss.targets(F[[i]], Y[[i]])
        except (ValueError, IndexError):  # the loss is written for all its rows, as with a weight for each
            return False
        if np.shape(alone) != (1, Y.shape[1]) or np.any(np.abs(alone - together[i]) > rounding[i]):
            return False
    return True


def on_copies(function: Callable[..., Any], F: Matrix, Y: Matrix, *rest: float) -> Any:
    return function(F.copy(), Y.copy(), *rest)


def require_parabolas(loss: Loss, Y: Matrix) -> None:
    """Try the parabolas of predictions F near the targets and far from them, at points G on either side."""
    targets = np.asarray(loss.targets(np.zeros(Y.shape), Y))
    if targets.shape != Y.shape or not np.isfinite(targets).all():
        raise ValueError("loss.targets(F, Y) must return finite numbers in the shape of F")
    for start, shift in product((np.zeros(Y.shape), Y), (0, -0.1, 0.1, -2, 2)):
        F = start + shift
        T = loss.targets(F, Y)
        for G in (T, F + (T - F) / 16, F - (T - F) / 16, F + 1 / 4, F - 1 / 4):
            require_above(loss, Y, F, T, G)


def require_above(loss: Loss, Y: Matrix, F: Matrix, T: Matrix, G: Matrix) -> None:
    """From F to G, the loss may rise by no more than the parabola with the targets T does."""
    loss_at_F = loss.value(F, Y)
    loss_at_G = loss.value(G, Y)
    parabola_at_F = loss.curvature * squared(F, T)
    parabola_at_G = loss.curvature * squared(G, T)
    rounding_of_values = SLACK * (abs(loss_at_F) + abs(loss_at_G) + parabola_at_F + parabola_at_G)
    rounding_of_T = 8 * np.finfo(float).eps * loss.curvature * np.sum(np.abs(G - F) * (np.abs(F) + np.abs(T)))

    loss_change = loss_at_G - loss_at_F
    parabola_change = parabola_at_G - parabola_at_F
    if loss_change > parabola_change + rounding_of_values + rounding_of_T:
        raise ValueError(
            f"the parabola of loss is not above it: where the loss changes by {loss_change:.3g}, the parabola "
            f"changes by {parabola_change:.3g}. Raise its curvature κ, and take targets = F − ℓ′(F) / 2κ"
        )
