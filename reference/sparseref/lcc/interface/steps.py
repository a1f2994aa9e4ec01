"""The steps that the abstract's algorithm calls. A backend or a variant replaces some."""

from functools import partial
from typing import Any, ClassVar

from sparseref.lcc.alternation import lcc_basis, lcc_supervised_code
from sparseref.lcc.head import lcc_code, ridge
from sparseref.lcc.loss import SQUARED, Loss
from sparseref.lcc.risk import loss_head
from sparseref.lcc.start import k_means
from sparseref.plumbing import backend
from sparseref.plumbing.backend import Backend, NoSteps, resolve
from sparseref.plumbing.checks import check_choice
from sparseref.solvers.newton import Progress, quietly

__all__ = ["Steps"]


class Steps(backend.Steps):
    """Replacements for some of LCC's steps. Each is called with the keywords of the literal one."""

    literal: ClassVar = {
        "lcc_atoms": k_means,
        "lcc_supervised_code": lcc_supervised_code,
        "lcc_basis": lcc_basis,
        "lcc_code": lcc_code,
        "ridge": ridge,
    }
    called: ClassVar = list(literal)


LITERAL = Steps()


def steps_for(backend: Backend, fallback: Steps, loss: Loss, head: Any, progress: Progress = quietly) -> Steps:
    """The steps of a fit. Its head is the step `ridge` for the squared loss or head="ridge", and else `loss_head`."""
    if head is not None:
        check_choice("head", head, ["ridge", "loss"])
    if loss == SQUARED or head == "ridge":
        return resolve(backend, fallback)
    if list(Steps.of(backend).own) == ["ridge"]:
        raise NoSteps("the backend's only step, ridge, would never be called, since the head minimises a loss that is "
                      "not the squared one. To use that step, pass head='ridge'")
    return resolve(backend, fallback)._replace(ridge=partial(loss_head, loss=loss, progress=progress))
