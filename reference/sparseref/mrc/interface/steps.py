"""The steps that Figure 1 calls. A backend or a variant replaces some."""

from functools import partial
from typing import ClassVar

from sparseref.mrc import variants
from sparseref.mrc.atoms import redraw_unused, sample_atoms
from sparseref.mrc.coding import mrc_code
from sparseref.mrc.dictionary import mrc_dictionary
from sparseref.mrc.residual import mrc_residuals
from sparseref.mrc.transform import coefficients, mrc_init, mrc_transform, printed_init, printed_transform
from sparseref.plumbing import backend
from sparseref.plumbing.backend import Backend, takes
from sparseref.plumbing.checks import check_real, number
from sparseref.solvers.omp import omp

__all__ = ["Steps", "as_printed"]


class Steps(backend.Steps):
    """Replacements for some of MRC's steps. Each is called with the keywords of the literal one."""

    literal: ClassVar = {
        "mrc_init": mrc_init,
        "mrc_atoms": sample_atoms,
        "mrc_code": mrc_code,
        "mrc_dictionary": mrc_dictionary,
        "mrc_transform": mrc_transform,
        "mrc_unused": redraw_unused,
        "mrc_coefficients": coefficients,
        "mrc_residuals": mrc_residuals,
        "omp": omp,
        "printed_init": printed_init,
        "printed_transform": printed_transform,
        "unit_rows_transform": variants.unit_rows_transform,
        "l1_code": variants.l1_code,
    }
    called: ClassVar = [
        "mrc_init", "mrc_atoms", "mrc_code", "mrc_dictionary", "mrc_transform", "mrc_unused", "mrc_coefficients",
        "mrc_residuals",
    ]


LITERAL = Steps()


def as_printed(backend: Backend = LITERAL) -> Steps:
    """Figure 1 with none of our three departures: its own start, its own A step, and no redrawing of atoms."""
    steps = Steps.of(backend)
    start = steps.printed_init
    transform = steps.printed_transform
    return steps._replace(
        mrc_init=start,
        mrc_atoms=variants.random_atoms,
        mrc_transform=transform,
        mrc_unused=variants.keep_unused,
        printed_init=start,  # under both names, so that the oracle knows which promise to hold them to
        printed_transform=transform,
    )


def with_alpha(steps: Steps, alpha: float | None) -> Steps:
    """Bind an α onto stages 1 and 2. None binds nothing, so a port that follows the paper needs no such argument."""
    if alpha is None:
        return steps
    alpha = check_real("alpha", number(alpha))
    weighted = {"mrc_code": steps.mrc_code, "mrc_dictionary": steps.mrc_dictionary}
    for name, step in weighted.items():
        if not takes(step, "alpha"):
            raise TypeError(f"alpha = {alpha:g} is set, but the backend's {name} has no argument alpha")
    return steps._replace(**{name: partial(step, alpha=alpha) for name, step in weighted.items()})
