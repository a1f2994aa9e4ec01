"""What scikit-learn asks of an estimator, without depending on it. Only it calls the methods that import it."""

import inspect
import sys
from copy import deepcopy
from importlib import import_module
from typing import Any, ClassVar, TypeVar

Self = TypeVar("Self", bound="Conventions")


def sklearn_exception(name: str, fallback: type[Exception]) -> Any:
    """scikit-learn's exception or warning class if the program has loaded it, and else a built-in base of it."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, fallback)


def global_output() -> str:
    """What `sklearn.set_config(transform_output=...)` has asked for."""
    sklearn = sys.modules.get("sklearn")
    return str(sklearn.get_config().get("transform_output", "default")) if sklearn else "default"


class ByName(str):
    """A module's name, which unpickles as that module."""

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (str(self),)


class Conventions:
    """A subclass stores its constructor's arguments unchanged."""

    _estimator_type: ClassVar[str | None] = None  # how scikit-learn before 1.6 tells a classifier

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self: Self, **params: Any) -> Self:
        """Change some of the constructor's arguments. A fitted model keeps all but `backend` until the next fit."""
        known = self.get_params()
        for name in params:
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no argument {name!r}; it has {', '.join(known)}")
        vars(self).update(params)
        return self

    def set_fit_request(self: Self, *, callback: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing should hand `callback` to `fit`."""
        vars(self)["_callback_request"] = callback
        return self

    def set_score_request(self: Self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing should hand `sample_weight` to `score`."""
        vars(self)["_weight_request"] = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="callback", alias=vars(self).get("_callback_request"))
        request.score.add_request(param="sample_weight", alias=vars(self).get("_weight_request"))
        return request

    def __sklearn_clone__(self: Self) -> Self:
        # scikit-learn's own clone would copy a backend, which may be a module or hold a device.
        params = self.get_params()
        twin = type(self)(**{name: value if name == "backend" else deepcopy(value) for name, value in params.items()})
        for name in vars(self).keys() & {"_sklearn_output_config", "_callback_request", "_weight_request"}:
            vars(twin)[name] = deepcopy(vars(self)[name])
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {k: ByName(v.__name__) if inspect.ismodule(v) else v for k, v in vars(self).items()}

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _more_tags(self) -> dict[str, bool]:
        """The tags of scikit-learn before 1.6."""
        pairwise = getattr(self, "kernel", None) == "precomputed"
        return {"requires_y": True, "pairwise": pairwise, "multioutput": self._estimator_type == "regressor"}

    def __sklearn_tags__(self) -> Any:
        utils, old = import_module("sklearn.utils"), self._more_tags()
        tags = utils.Tags(self._estimator_type, utils.TargetTags(required=True, multi_output=old["multioutput"]))
        tags.input_tags.pairwise = old["pairwise"]
        if self._estimator_type == "classifier":
            tags.classifier_tags = utils.ClassifierTags()
        if self._estimator_type == "regressor":
            tags.regressor_tags = utils.RegressorTags()
        if hasattr(self, "transform"):
            tags.transformer_tags = utils.TransformerTags()
        return tags
