"""The steps that the abstract's algorithm calls. A backend or a variant replaces some."""

from typing import ClassVar

from sparseref.lcc.alternation import lcc_basis, lcc_supervised_code
from sparseref.lcc.head import lcc_code, ridge
from sparseref.lcc.start import k_means
from sparseref.plumbing import backend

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


LITERAL = Steps()
