"""What all estimators share: scikit-learn's conventions, without scikit-learn, and the record of a fit."""

import inspect
import sys
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparseref.arrays import Matrix, Vector
from sparseref.estimators.validation import (
    as_floats,
    as_labels,
    as_samples,
    as_targets,
    check_choice,
    check_integer,
    check_real,
    sklearn_exception,
    warn,
)

Callback = Callable[[Any], object]
Self = TypeVar("Self", bound="Estimator")

PATIENCE = 10.0  # seconds after which verbose="auto" starts to show progress


def column_names(X: Any) -> NDArray[Any] | None:
    """A data frame's column names, as text. The default names 0, 1, 2, ... are an array's, and count as none."""
    names = list(getattr(X, "columns", []))
    return None if names == list(range(len(names))) else np.array([str(name) for name in names], dtype=object)


class ByName(str):
    """A module's name, which unpickles as that module."""

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (str(self),)


class Estimator:
    """A subclass stores its arguments unchanged, implements `_fit`, and ends the names of what it learns with "_"."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self: Self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise ValueError(f"{type(self).__name__} has no argument {name!r}; it has {', '.join(known)}")
        vars(self).update(params)
        return self

    def fit(self: Self, X: Any, y: Any, callback: Callback | None = None) -> Self:
        """Learn from the rows of X and their targets y. A fit that fails leaves the estimator as it was.

        `callback(model)` is called after each iteration, with a model that can predict. If it returns True,
        training stops there.
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of the model, but is {callback!r}")
        samples, before = as_samples(X), dict(vars(self))
        try:
            for name in self._learned():
                delattr(self, name)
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

    def _learned(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _require_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise sklearn_exception("NotFittedError", ValueError)(f"This {type(self).__name__} is not fitted: call fit")

    def _samples(self, X: Any) -> Matrix:
        """New samples, checked against those that `fit` saw."""
        self._require_fitted()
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

    def _iterate(self, rows: Iterator[dict[str, float]], callback: Callback | None, watched: str) -> None:
        """Draw rows of `history_` until the fit is done. Drawing one trains an iteration and updates the model."""
        done = self._monitor(callback, watched)
        for row in rows:
            if done(row):
                break

    def _monitor(self, callback: Callback | None, watched: str) -> Callable[[dict[str, float]], bool]:
        """A function that takes each iteration's row of `history_`, and says whether the fit is done.

        It is done after `max_iter` rows, or when the entry `watched` changes by less than the fraction `tol`.
        """
        params = self.get_params()
        max_iter, tol = check_integer("max_iter", params["max_iter"]), check_real("tol", params.get("tol", 0))
        verbose = params.get("verbose", False)
        if verbose not in (True, False, "auto"):
            raise ValueError(f"verbose must be True, False or 'auto', but is {verbose!r}")
        start = time.monotonic()
        history: list[dict[str, float]] = []

        def done(row: dict[str, float]) -> bool:
            history.append(row)
            self.history_ = {name: np.array([past[name] for past in history]) for name in row}
            self.n_iter_ = len(history)
            seconds = time.monotonic() - start
            if verbose and (verbose != "auto" or seconds > PATIENCE):
                progress = f"iteration {self.n_iter_}/{max_iter}, {watched} {row[watched]:.6g}, {seconds:.0f} s"
                print(f"{type(self).__name__}: {progress}", file=sys.stderr, flush=True)
            answer = callback(self) if callback else None
            settled = len(history) > 1 and abs(row[watched] - history[-2][watched]) < tol * abs(row[watched])
            return settled or answer is True or answer is np.True_ or len(history) == max_iter

        return done

    def __sklearn_clone__(self: Self) -> Self:
        # scikit-learn's own clone would copy a backend, which may be a module or hold a device.
        params = self.get_params()
        twin = type(self)(**{name: value if name == "backend" else deepcopy(value) for name, value in params.items()})
        if "_output" in vars(self):
            vars(twin)["_output"] = vars(self)["_output"]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {k: ByName(v.__name__) if inspect.ismodule(v) else v for k, v in vars(self).items()}

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # only scikit-learn calls this method

        tags = utils.Tags(estimator_type=None, target_tags=utils.TargetTags(required=True))
        if isinstance(self, Classifier):
            tags.estimator_type, tags.classifier_tags = "classifier", utils.ClassifierTags()
        if isinstance(self, Regressor):
            tags.estimator_type, tags.regressor_tags = "regressor", utils.RegressorTags()
            tags.target_tags.multi_output = True
        if isinstance(self, Transformer):
            tags.transformer_tags = utils.TransformerTags()
        tags.input_tags.pairwise = getattr(self, "kernel", None) == "precomputed"
        return tags


class Classifier(Estimator):
    """A subclass sets `classes_` and implements `_scores`."""

    classes_: NDArray[Any]

    def _scores(self, X: Matrix) -> Matrix:
        """(n, C), larger for a likelier class."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> Matrix:
        """(n, C) scores, where the largest wins. With two classes (n,), positive for the second."""
        scores = self._scores(self._samples(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row of X. Of tied classes the first wins."""
        winners = np.argmax(self._scores(self._samples(X)), axis=1)
        return np.asarray(self.classes_[winners])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        predicted = self.predict(X)
        return float(np.average(predicted == as_labels(y, len(predicted)), weights=sample_weight))


class Regressor(Estimator):
    """A subclass implements `predict`."""

    def predict(self, X: Any) -> Matrix:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets. A constant target scores 1 if it is met exactly, and else 0."""
        predicted = self.predict(X)
        n = len(predicted)
        F, Y = predicted.reshape(n, -1), as_floats("y", as_targets(y, n)).reshape(n, -1)
        if F.shape != Y.shape:
            raise ValueError(f"y has {Y.shape[1]} targets, but the model predicts {F.shape[1]}")
        error: Vector = np.average((Y - F) ** 2, axis=0, weights=sample_weight)
        spread = np.average((Y - np.average(Y, axis=0, weights=sample_weight)) ** 2, axis=0, weights=sample_weight)
        return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))


class Transformer(Estimator):
    """A subclass implements `_width` and `_feature_blocks`."""

    def _width(self) -> int:
        raise NotImplementedError

    def _feature_blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The features of a few rows of X at a time, as columns."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """For each row of X, MRC's latent vector (31), or LCC's label-free code φ(x)."""
        features = np.hstack(list(self._feature_blocks(self._samples(X)))).T
        if getattr(self, "_output", "default") == "default":
            return features
        index = getattr(X, "index", None) if hasattr(X, "columns") else None
        return import_module("pandas").DataFrame(features, index, self.get_feature_names_out())

    def fit_transform(self, X: Any, y: Any) -> Any:
        """`fit`, then `transform`: the result sees the labels only through the model."""
        return self.fit(X, y).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names for the columns of `transform`. Each mixes all the input features, so their names play no part."""
        self._require_fitted()
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(self._width())], dtype=object)

    def set_output(self: Self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" data frame, or the "default" array."""
        if transform is not None:
            vars(self)["_output"] = check_choice("transform", transform, ["default", "pandas"])
        return self
