"""The steps that `fit` and `predict` call. A backend or a variant replaces some, and the rest stay literal."""

from collections.abc import Callable
from typing import NamedTuple

from sparseref.arrays import Matrix, Vector
from sparseref.backend import Backend, completed
from sparseref.lcc.alternation import lcc_basis, lcc_supervised_code
from sparseref.lcc.head import lcc_code, ridge
from sparseref.lcc.start import k_means

__all__ = ["Steps"]


class Steps(NamedTuple):
    """Each is called with the keywords of its default."""

    lcc_atoms: Callable[..., Matrix] = k_means
    lcc_supervised_code: Callable[..., Matrix] = lcc_supervised_code
    lcc_basis: Callable[..., tuple[Matrix, Matrix]] = lcc_basis
    lcc_code: Callable[..., Matrix] = lcc_code
    ridge: Callable[..., tuple[Matrix, Vector]] = ridge

    @classmethod
    def of(cls, backend: Backend) -> "Steps":
        """A backend's steps, and literal ones for those that it lacks."""
        return cls(**completed(cls._field_defaults, backend))


LITERAL = Steps()
