"""The steps that `fit` and `predict` call. A backend or a variant replaces some, and the rest stay literal."""

from collections.abc import Callable
from typing import NamedTuple

from sparseref.arrays import Codes, Matrix
from sparseref.backend import Backend, completed
from sparseref.mrc import variants
from sparseref.mrc.atoms import redraw_unused, sample_atoms
from sparseref.mrc.coding import mrc_code
from sparseref.mrc.dictionary import mrc_dictionary
from sparseref.mrc.residual import mrc_residuals
from sparseref.mrc.transform import coefficients, mrc_init, mrc_transform

__all__ = ["Steps", "as_printed"]


class Steps(NamedTuple):
    """Each is called with the keywords of its default."""

    mrc_init: Callable[..., Matrix] = mrc_init
    mrc_atoms: Callable[..., Matrix] = sample_atoms
    mrc_code: Callable[..., Codes] = mrc_code
    mrc_dictionary: Callable[..., Matrix] = mrc_dictionary
    mrc_transform: Callable[..., tuple[Matrix, Matrix]] = mrc_transform
    mrc_unused: Callable[..., Matrix] = redraw_unused
    mrc_coefficients: Callable[..., Matrix] = coefficients
    mrc_residuals: Callable[..., Matrix] = mrc_residuals

    @classmethod
    def of(cls, backend: Backend) -> "Steps":
        """A backend's steps, and literal ones for those that it lacks."""
        return cls(**completed(cls._field_defaults, backend))


LITERAL = Steps()


def as_printed(backend: Backend = LITERAL) -> Steps:
    """Figure 1 with none of our three departures: its own start, its own A step, and no redrawing of atoms."""
    return Steps.of(backend)._replace(
        mrc_init=getattr(backend, "printed_init", variants.printed_init),
        mrc_atoms=variants.random_atoms,
        mrc_transform=getattr(backend, "printed_transform", variants.printed_transform),
        mrc_unused=variants.keep_unused,
    )
