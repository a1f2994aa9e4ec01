"""What a backend is: a module or an object with some of the steps. reference/README.md lists them."""

from collections.abc import Callable, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any, Protocol, TypeAlias

from sparseref.arrays import Codes, Labels, Matrix, Vector

__all__ = ["Backend"]

Step: TypeAlias = Callable[..., Any]


class MRCBackend(Protocol):
    def mrc_init(self, *, K: Matrix, d: int) -> Matrix: ...

    def mrc_code(self, *, Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, T0: int) -> Codes: ...

    def mrc_dictionary(self, *, Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix) -> Matrix: ...

    def mrc_transform(
        self, *, K: Matrix, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Matrix
    ) -> tuple[Matrix, Matrix]: ...

    def mrc_residuals(self, *, Z: Matrix, D: Matrix, atom_labels: Labels, T0: int) -> Matrix: ...


class LCCBackend(Protocol):
    def lcc_supervised_code(
        self, *, X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float, lambda_c: float
    ) -> Matrix: ...

    def lcc_basis(
        self, *, X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float
    ) -> tuple[Matrix, Matrix]: ...

    def lcc_code(self, *, X: Matrix, B: Matrix, lambda_c: float) -> Matrix: ...

    def ridge(self, *, S: Matrix, Y: Matrix, lambda_r: float) -> tuple[Matrix, Vector]: ...


Backend: TypeAlias = MRCBackend | LCCBackend | ModuleType | SimpleNamespace  # the last two may have any of the steps


def completed(literal: Mapping[str, Step], backend: Backend) -> dict[str, Step]:
    """For each of these literal steps the backend's own, if it has one."""
    own = {name: getattr(backend, name) for name in literal if hasattr(backend, name)}
    if not own:
        raise TypeError(f"steps must be a module or object with some of {', '.join(literal)}, but is {backend!r}")
    return {**literal, **own}
