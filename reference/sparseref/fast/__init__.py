"""The fast backend: the same steps, through the identities proved in derivations/. OMP's codes come back sparse."""

from sparseref.fast.lcc import lcc_basis, lcc_code, lcc_supervised_code, ridge
from sparseref.fast.mrc import mrc_code, mrc_dictionary, mrc_residuals
from sparseref.fast.pursuit import omp
from sparseref.fast.start import lcc_atoms
from sparseref.fast.transform import mrc_init, mrc_transform, printed_init, printed_transform, unit_rows_transform

__all__ = [
    "lcc_atoms",
    "lcc_basis",
    "lcc_code",
    "lcc_supervised_code",
    "mrc_code",
    "mrc_dictionary",
    "mrc_init",
    "mrc_residuals",
    "mrc_transform",
    "omp",
    "printed_init",
    "printed_transform",
    "ridge",
    "unit_rows_transform",
]
