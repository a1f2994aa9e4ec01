"""`fit`, `predict`, `score` and `transform`, as all estimators have them."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparseref.estimators import ties
from sparseref.estimators.conventions import Conventions, global_output, sklearn_exception
from sparseref.estimators.progress import Callback
from sparseref.estimators.validation import (
    as_labels,
    as_quantities,
    as_samples,
    as_weights,
    require_same_columns,
)
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.plumbing.checks import check_callback, check_choice, column_names, warn

Self = TypeVar("Self", bound="Estimator")

CHANGEABLE = ("backend", "verbose")  # the arguments that are no part of a model, so that a change takes effect at once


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
        samples = as_samples(X)
        names = column_names(X)
        before = self.__dict__
        try:
            self.__dict__ = {name: value for name, value in before.items() if not name.endswith("_")}
            self._fix_arguments()
            self.n_features_in_ = samples.shape[1]
            if names is not None:
                self.feature_names_in_ = names
            self._fit(samples, y, callback)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        raise NotImplementedError

    def _fix_arguments(self) -> None:
        arguments = self.get_params(deep=False)
        self._arguments_ = {name: value for name, value in arguments.items() if name not in CHANGEABLE}

    def _as_fitted(self: Self) -> Self:
        """A shallow copy with the arguments that `fit` saw. All that a fitted model does goes through it."""
        if not hasattr(self, "n_features_in_"):
            raise sklearn_exception("NotFittedError", ValueError)(f"This {type(self).__name__} is not fitted: call fit")
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | vars(self).get("_arguments_", {})
        return twin

    def _samples(self, X: Any) -> Matrix:
        """New samples, checked against those that `fit` saw."""
        names = column_names(X)
        fitted_names = getattr(self, "feature_names_in_", None)
        if names is not None:
            require_same_columns(names, fitted_names, self.n_features_in_)
        samples = as_samples(X)
        if samples.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {samples.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if (names is None) != (fitted_names is None):
            warn(f"X {'has no' if names is None else 'has'} column names, unlike in fit: columns are read by position")
        return samples


class Classifier(Estimator):
    """A subclass sets `classes_` and implements `_scores`.

    `_landmarks_` and `_landmark_labels_` are the reference rows of ties.py and their classes, as saved files name them.
    """

    _estimator_type = "classifier"
    classes_: NDArray[Any]

    def _scores(self, X: Matrix) -> Matrix:
        """(n, C), larger for a likelier class."""
        raise NotImplementedError

    def _keep_centres(self, X: Matrix, labels: Labels) -> None:
        """Let the means of the classes decide ties."""
        self._landmarks_, self._landmark_labels_ = ties.class_means(X, labels)

    def _distances(self, X: Matrix) -> Matrix:
        return ties.distances_to(self._landmarks_, X)

    def _untied(self, X: Matrix, scores: Matrix, tied: ties.Tied) -> Matrix:
        """The scores (n, C), where of a sample's `tied` classes the one with the nearest reference row just wins."""
        undecided = np.flatnonzero(tied.sum(axis=1) > 1)
        if len(undecided) == 0 or not hasattr(self, "_landmark_labels_"):  # files of format 1 have no reference rows
            return scores
        labels = self._landmark_labels_
        for i, distances in zip(undecided, self._distances(X[undecided]), strict=True):
            candidates = tied[i, labels]
            winner = ties.nearest_class(distances[candidates], labels[candidates])
            scores[i, winner] = ties.just_above(scores[i].max())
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
        F = predicted.reshape(n, -1).T
        Y = as_quantities(y, n)
        weights = as_weights(sample_weight, n)
        if F.shape != Y.shape:
            raise ValueError(f"y has {len(Y)} targets, but the model predicts {len(F)}")
        if n < 2:
            warn("R² is not defined for one sample", sklearn_exception("UndefinedMetricWarning", UserWarning))
            return np.nan
        counted = weights > 0
        scores = [r_squared(F[k, counted], Y[k, counted], weights[counted]) for k in range(len(Y))]
        return float(np.mean(scores))


def r_squared(predicted: Vector, y: Vector, weights: Vector) -> float:
    spread = np.ptp(y)  # not the variance, which for a constant may not round to 0
    if spread == 0:
        return float(np.array_equal(predicted, y))
    errors = (y - predicted) / spread
    errors_of_the_mean = (y - np.average(y, weights=weights)) / spread
    return float(1 - (errors**2 @ weights) / (errors_of_the_mean**2 @ weights))


class Transformer(Estimator):
    """A subclass implements `_width` and `_feature_blocks`."""

    def _width(self) -> int:
        raise NotImplementedError

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The features of a few rows of X at a time, as columns."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """For each row of X, MRC's latent vector (31), or LCC's label-free code φ(x)."""
        blocks = self._as_fitted()._feature_blocks(self._samples(X))
        features = np.hstack(list(blocks)).T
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
        """Names for the columns of `transform`. Each mixes all the `input_features`, so those are only checked."""
        width = self._as_fitted()._width()
        if input_features is not None:
            self._check_input_features([str(name) for name in input_features])
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(width)], dtype=object)

    def _check_input_features(self, names: list[str]) -> None:
        if hasattr(self, "feature_names_in_") and names != list(self.feature_names_in_):
            raise ValueError("input_features is not equal to feature_names_in_, the columns that fit saw")
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to number of features ({self.n_features_in_}), "
                             f"but has {len(names)}")

    def set_output(self: Self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" data frame, or the "default" array."""
        if transform is not None:
            choice = check_choice("transform", transform, ["default", "pandas", "polars"])
            vars(self)["_sklearn_output_config"] = {"transform": choice}
        return self
