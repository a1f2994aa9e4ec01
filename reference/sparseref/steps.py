"""The literal backend: every step, as the papers write it. plumbing/table.py has their arguments and results."""

from sparseref.lcc.alternation import lcc_basis, lcc_supervised_code
from sparseref.lcc.head import lcc_code, ridge
from sparseref.lcc.start import k_means as lcc_atoms
from sparseref.mrc.atoms import redraw_unused as mrc_unused
from sparseref.mrc.atoms import sample_atoms as mrc_atoms
from sparseref.mrc.coding import mrc_code
from sparseref.mrc.dictionary import mrc_dictionary
from sparseref.mrc.residual import mrc_residuals
from sparseref.mrc.transform import coefficients as mrc_coefficients
from sparseref.mrc.transform import mrc_init, mrc_transform, printed_init, printed_transform
from sparseref.mrc.variants import l1_code, unit_rows_transform
from sparseref.solvers.omp import omp

__all__ = [
    "l1_code",
    "lcc_atoms",
    "lcc_basis",
    "lcc_code",
    "lcc_supervised_code",
    "mrc_atoms",
    "mrc_code",
    "mrc_coefficients",
    "mrc_dictionary",
    "mrc_init",
    "mrc_residuals",
    "mrc_transform",
    "mrc_unused",
    "omp",
    "printed_init",
    "printed_transform",
    "ridge",
    "unit_rows_transform",
]
