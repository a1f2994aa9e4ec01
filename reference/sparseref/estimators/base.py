"""`fit`, `predict`, `score` and `transform`, as all estimators have them."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparseref.arrays import Matrix, Vector
from sparseref.estimators.arguments import check_choice
from sparseref.estimators.conventions import Conventions, global_output, sklearn_exception
from sparseref.estimators.doubts import warn
from sparseref.estimators.progress import Callback
from sparseref.estimators.validation import as_floats, as_labels, as_samples, as_targets, column_names

Self = TypeVar("Self", bound="Estimator")


class Estimator(Conventions):
    """A subclass implements `_fit`, and ends the names of what it learns with "_"."""

    history_: dict[str, NDArray[Any]]
    n_iter_: int

    def fit(self: Self, X: Any, y: Any, callback: Callback | None = None) -> Self:
        """Learn from the rows of X and their targets y. A fit that fails leaves the estimator as it was.

        `callback(model)` is called after each iteration, with a model that can predict. If it returns True,
        training stops there.
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of the model, but is {callback!r}")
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


class Classifier(Estimator):
    """A subclass sets `classes_` and implements `_scores`."""

    _estimator_type = "classifier"
    classes_: NDArray[Any]

    def _scores(self, X: Matrix) -> Matrix:
        """(n, C), larger for a likelier class."""
        raise NotImplementedError

    def _checked_scores(self, X: Any) -> Matrix:
        return self._as_fitted()._scores(self._samples(X))

    def decision_function(self, X: Any) -> Matrix:
        """(n, C) scores, where the largest wins. With two classes (n,), positive for the second."""
        scores = self._checked_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row of X. Of tied classes the first wins."""
        winners = np.argmax(self._checked_scores(X), axis=1)
        return np.asarray(self.classes_[winners])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        predicted = self.predict(X)
        right = predicted == as_labels(y, len(predicted), self.classes_)
        return float(np.average(right, weights=as_weights(sample_weight)))


class Regressor(Estimator):
    """A subclass implements `predict`."""

    _estimator_type = "regressor"

    def predict(self, X: Any) -> Matrix:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets. A constant target scores 1 if it is met exactly, and else 0."""
        predicted, weights = self.predict(X), as_weights(sample_weight)
        n = len(predicted)
        F, Y = predicted.reshape(n, -1), as_floats("y", as_targets(y, n)).reshape(n, -1)
        if F.shape != Y.shape:
            raise ValueError(f"y has {Y.shape[1]} targets, but the model predicts {F.shape[1]}")
        error: Vector = np.average((Y - F) ** 2, axis=0, weights=weights)
        spread = np.average((Y - np.average(Y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))


def as_weights(sample_weight: Any) -> Vector | None:
    return None if sample_weight is None else as_floats("sample_weight", sample_weight)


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
