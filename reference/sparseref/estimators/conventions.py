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


def constructor_arguments(cls: type) -> dict[str, inspect.Parameter]:
    """The named arguments of a class. If it takes **kwargs, those of its bases follow, since it hands them on."""
    arguments: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__[:-1]:  # all but `object`
        if "__init__" not in vars(base):
            continue
        _, *parameters = inspect.signature(vars(base)["__init__"]).parameters.values()  # all but `self`
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        for parameter in named:
            arguments.setdefault(parameter.name, parameter)
        if len(named) == len(parameters):
            break
    return arguments


def has_params(value: Any) -> bool:
    """Whether an argument has parameters of its own, as a kernel of scikit-learn's does. Its class has none."""
    return hasattr(value, "get_params") and not isinstance(value, type)


class ByName(str):
    """A module's name, which unpickles as that module."""

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (str(self),)


class Conventions:
    """A subclass stores its constructor's arguments unchanged."""

    _estimator_type: ClassVar[str | None] = None  # how scikit-learn before 1.6 tells a classifier

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. With `deep`, also their own parameters, such as `kernel__length_scale`."""
        params = {}
        for name in constructor_arguments(type(self)):
            value = getattr(self, name)
            params[name] = value
            if deep and has_params(value):
                params |= {f"{name}__{inner}": item for inner, item in value.get_params().items()}
        return params

    def set_params(self: Self, **params: Any) -> Self:
        """Change some of `get_params`. A fitted model keeps all but `backend` and `verbose` until the next fit."""
        arguments = self.get_params(deep=False)
        for key in sorted(params):  # so that a new `kernel` comes before `kernel__length_scale`
            name, _, inner = key.partition("__")
            if name not in arguments:
                raise ValueError(f"{type(self).__name__} has no argument {name!r}; it has {', '.join(arguments)}")
            if not inner:
                arguments[name] = params[key]
            elif has_params(arguments[name]):
                arguments[name] = deepcopy(arguments[name])  # the fitted model goes on using the old one
                arguments[name].set_params(**{inner: params[key]})
            else:
                raise ValueError(f"{key} cannot be set, since {name} = {arguments[name]!r:.60} has no parameters")
        vars(self).update(arguments)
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
        arguments = self.get_params(deep=False)
        copies = {name: value if name == "backend" else deepcopy(value) for name, value in arguments.items()}
        named = inspect.signature(type(self)).parameters
        twin = type(self)(**{name: value for name, value in copies.items() if name in named})
        for name in copies.keys() - named.keys():  # passed in **kwargs, they could collide with what a subclass fixes
            setattr(twin, name, copies[name])
        for name in vars(self).keys() & {"_sklearn_output_config", "_callback_request", "_weight_request"}:
            vars(twin)[name] = deepcopy(vars(self)[name])
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).items()
        return {name: ByName(value.__name__) if inspect.ismodule(value) else value for name, value in state}

    def __repr__(self) -> str:
        changed = []
        for name, parameter in constructor_arguments(type(self)).items():
            shown = repr(getattr(self, name))
            if shown != repr(parameter.default):
                changed.append(f"{name}={shown}")
        return f"{type(self).__name__}({', '.join(changed)})"

    def _more_tags(self) -> dict[str, bool]:
        """The tags of scikit-learn before 1.6."""
        pairwise = getattr(self, "kernel", None) == "precomputed"
        return {"requires_y": True, "pairwise": pairwise, "multioutput": self._estimator_type == "regressor"}

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")
        old = self._more_tags()
        tags = utils.Tags(self._estimator_type, utils.TargetTags(required=True, multi_output=old["multioutput"]))
        tags.input_tags.pairwise = old["pairwise"]
        if self._estimator_type == "classifier":
            tags.classifier_tags = utils.ClassifierTags()
        if self._estimator_type == "regressor":
            tags.regressor_tags = utils.RegressorTags()
        if hasattr(self, "transform"):
            tags.transformer_tags = utils.TransformerTags()
        return tags
