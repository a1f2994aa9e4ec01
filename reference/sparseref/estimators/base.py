"""`fit`, `predict`, `score` and `transform`, as all estimators have them."""

import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparseref.estimators.conventions import Conventions, global_output, sklearn_exception
from sparseref.estimators.validation import as_labels, as_quantities, as_samples, as_weights
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.checks import (
    check_callback,
    check_choice,
    check_integer,
    check_real,
    column_names,
    says_stop,
    warn,
)

Callback = Callable[[Any], object]
Self = TypeVar("Self", bound="Estimator")

PATIENCE = 10.0  # seconds after which verbose="auto" starts to show progress
AS_NEAR = 1e-9   # distances within this fraction of each other differ by rounding alone


class Estimator(Conventions):
    """A subclass implements `_fit`, and ends the names of what it learns with "_"."""

    history_: dict[str, NDArray[Any]]
    n_iter_: int

    def fit(self: Self, X: Any, y: Any, callback: Callback | None = None) -> Self:
        """Learn from the rows of X and their targets y. A fit that fails leaves the estimator as it was.

        `callback(model)` is called after each iteration, with that iteration's model. If it returns True,
        training stops there.
        """
        check_callback(callback)
        samples, before = as_samples(X), self.__dict__
        try:
            self.__dict__ = {name: value for name, value in before.items() if not name.endswith("_")}
            self._fix_arguments()
            self.n_features_in_ = samples.shape[1]
            if (names := column_names(X)) is not None:
                self.feature_names_in_ = names
            self._fit(samples, y, callback)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        raise NotImplementedError

    def _fix_arguments(self) -> None:
        self._arguments_ = {name: value for name, value in self.get_params().items() if name != "backend"}

    def _as_fitted(self: Self) -> Self:
        """A shallow copy with the arguments that `fit` saw. All that a fitted model does goes through it."""
        if not hasattr(self, "n_features_in_"):
            raise sklearn_exception("NotFittedError", ValueError)(f"This {type(self).__name__} is not fitted: call fit")
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | vars(self).get("_arguments_", {})
        return twin

    def _samples(self, X: Any) -> Matrix:
        """New samples, checked against those that `fit` saw."""
        names, expected = column_names(X), getattr(self, "feature_names_in_", None)
        known = [str(i) for i in range(self.n_features_in_)] if expected is None else list(expected)
        if names is not None and list(names) != known:
            new, missing = sorted(set(names) - set(known)), sorted(set(known) - set(names))
            if not new and not missing:
                raise ValueError("The columns of X are those seen in fit, but their order differs")
            if expected is not None:
                raise ValueError(f"The columns of X are not those seen in fit: {new} are new, {missing} are missing")
        samples = as_samples(X)
        if samples.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {samples.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if (names is None) != (expected is None):
            warn(f"X {'has no' if names is None else 'has'} column names, unlike in fit: columns are read by position")
        return samples


class Progress:
    """The course of a fit: its `history_` and `n_iter_`, its progress line, the user's callback, and when to stop."""

    def __init__(self, model: Any, callback: Callback | None, open_ended: bool = False) -> None:
        self.model, self.callback = model, callback
        self.max_iter = None if open_ended and model.max_iter is None else check_integer("max_iter", model.max_iter)
        self.tol = check_real("tol", getattr(model, "tol", 0))
        self.verbose = getattr(model, "verbose", False)
        if self.verbose not in (True, False, "auto"):
            raise ValueError(f"verbose must be True, False or 'auto', but is {self.verbose!r}")
        self.start = time.monotonic()
        self.rows: list[dict[str, float]] = []

    def done(self, row: dict[str, float]) -> bool:
        """Take an iteration's row of the history, and say whether the fit should stop."""
        self.rows.append(row)
        n, objective, seconds = len(self.rows), row["objective"], time.monotonic() - self.start
        self.model.history_ = {name: np.array([past[name] for past in self.rows]) for name in row}
        self.model.n_iter_ = n
        if seconds > PATIENCE if self.verbose == "auto" else self.verbose:
            line = f"iteration {n}/{self.max_iter}, objective {objective:.6g}, {seconds:.0f} s"
            print(f"{type(self.model).__name__}: {line}", file=sys.stderr, flush=True)
        answer = self.callback(self.model._as_fitted()) if self.callback else None  # a copy, which the user may keep
        settled = n > 1 and abs(objective - self.rows[-2]["objective"]) < self.tol * abs(objective)
        return settled or says_stop(answer) or n == self.max_iter


class Classifier(Estimator):
    """A subclass sets `classes_` and implements `_scores`."""

    _estimator_type = "classifier"
    classes_: NDArray[Any]

    def _scores(self, X: Matrix) -> Matrix:
        """(n, C), larger for a likelier class."""
        raise NotImplementedError

    def _keep_centres(self, X: Matrix, labels: Labels) -> None:
        """Take the classes' means as the landmarks of `_untied`: the commonest first, and then as they appear."""
        _, first, counts = np.unique(labels, return_index=True, return_counts=True)
        self._landmark_labels_ = np.lexsort([first, -counts])
        self._landmarks_ = np.array([X[labels == c].mean(axis=0) for c in self._landmark_labels_])

    def _distances(self, X: Matrix) -> Matrix:
        """(n, L): the squared distances to the landmarks, less the row's own square, which would drown them far out."""
        centre = np.median(self._landmarks_[:100], axis=0)
        L = self._landmarks_ - centre
        return np.asarray(np.einsum("lf,lf->l", L, L) - 2 * (X - centre) @ L.T)

    def _untied(self, X: Matrix, scores: Matrix, tied: NDArray[np.bool_]) -> Matrix:
        """Our tie rule, in which the labels' order plays no part: the nearest landmark of a tied class wins by a hair.

        Equally near landmarks vote, and then the earliest decides.
        """
        undecided = np.flatnonzero(tied.sum(axis=1) > 1)
        if len(undecided) == 0 or not hasattr(self, "_landmark_labels_"):  # files of format 1 have no landmarks
            return scores
        for i, distances in zip(undecided, self._distances(X[undecided]), strict=True):
            distances[~tied[i, self._landmark_labels_]] = np.inf
            nearest = self._landmark_labels_[distances <= distances.min() + AS_NEAR * abs(distances.min())]
            winner, best = nearest[np.argmax(np.bincount(nearest)[nearest])], scores[i].max()
            scores[i, winner] = best + max(np.spacing(abs(best)), sys.float_info.min)
        return scores

    def _checked_scores(self, X: Any) -> Matrix:
        return self._as_fitted()._scores(self._samples(X))

    def decision_function(self, X: Any) -> Matrix:
        """(n, C) scores, where the largest wins. With two classes (n,), positive for the second."""
        scores = self._checked_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row of X."""
        winners = np.argmax(self._checked_scores(X), axis=1)
        return np.asarray(self.classes_[winners])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        predicted = self.predict(X)
        right = predicted == as_labels(y, len(predicted), self.classes_)
        return float(np.average(right, weights=as_weights(sample_weight, len(right))))


class Regressor(Estimator):
    """A subclass implements `predict`."""

    _estimator_type = "regressor"

    def predict(self, X: Any) -> Matrix:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets. A constant target scores 1 if it is met exactly, and else 0."""
        predicted = self.predict(X)
        n = len(predicted)
        F, Y, weights = predicted.reshape(n, -1), as_quantities(y, n).T, as_weights(sample_weight, n)
        if F.shape != Y.shape:
            raise ValueError(f"y has {Y.shape[1]} targets, but the model predicts {F.shape[1]}")
        if n < 2:
            warn("R² is not defined for one sample", sklearn_exception("UndefinedMetricWarning", UserWarning))
            return np.nan
        F, Y, weights = F[weights > 0], Y[weights > 0], weights[weights > 0]
        scores = np.all(F == Y, axis=0).astype(float)
        for k in np.flatnonzero(np.ptp(Y, axis=0)):  # by the range, since a constant's variance may not round to 0
            errors = np.array([Y[:, k] - F[:, k], Y[:, k] - np.average(Y[:, k], weights=weights)]) / np.ptp(Y[:, k])
            ours, constant = errors**2 @ weights
            scores[k] = 1 - ours / constant
        return float(scores.mean())


class Transformer(Estimator):
    """A subclass implements `_width` and `_feature_blocks`."""

    def _width(self) -> int:
        raise NotImplementedError

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The features of a few rows of X at a time, as columns."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """For each row of X, MRC's latent vector (31), or LCC's label-free code φ(x)."""
        features = np.hstack(list(self._as_fitted()._feature_blocks(self._samples(X)))).T
        output = vars(self).get("_sklearn_output_config", {}).get("transform", global_output())
        if output == "pandas":
            index = getattr(X, "index", None) if hasattr(X, "columns") else None
            return import_module("pandas").DataFrame(features, index, self.get_feature_names_out())
        if output == "polars":
            return import_module("polars").DataFrame(features, list(self.get_feature_names_out()), orient="row")
        return features

    def fit_transform(self, X: Any, y: Any, callback: Callback | None = None) -> Any:
        """`fit`, then `transform`: the result sees the labels only through the model."""
        return self.fit(X, y, callback).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names for the columns of `transform`. Each mixes all the input features, so their names play no part."""
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(self._as_fitted()._width())], dtype=object)

    def set_output(self: Self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" data frame, or the "default" array."""
        if transform is not None:
            choice = check_choice("transform", transform, ["default", "pandas", "polars"])
            vars(self)["_sklearn_output_config"] = {"transform": choice}
        return self
