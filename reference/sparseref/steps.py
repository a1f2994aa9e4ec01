"""The literal backend: the steps as the papers write them."""

from sparseref.lcc.alternation import lcc_basis, lcc_supervised_code
from sparseref.lcc.head import lcc_code, ridge
from sparseref.lcc.start import k_means as lcc_atoms
from sparseref.mrc.coding import mrc_code
from sparseref.mrc.dictionary import mrc_dictionary
from sparseref.mrc.residual import mrc_residuals
from sparseref.mrc.transform import mrc_init, mrc_transform
from sparseref.mrc.variants import l1_code, printed_init, printed_transform, unit_rows_transform
from sparseref.solvers.omp import omp

__all__ = [
    "l1_code",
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
