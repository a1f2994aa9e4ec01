"""The Max Residual Classifier (Nguyen and Patel). Start with train.py, then follow the paper:

    train.py        Figure 1                  the whole algorithm, and the prediction
    blocks.py                                 the notation: Z_[c], D_[i] and X_[i][c]
    residual.py     Section 2    (1)-(6)      the residual classifier
    objective.py    Section 3    (7)-(12)     Δ and the objective
    transform.py    Section 4    (13)-(17)    Proposition 1 and the A step, as printed and corrected
    dictionary.py                (18)-(23)    Proposition 2 and the D step
    coding.py                    (24)-(28)    the expanded dictionary and the X step
    margin.py       Section 5    (29)         the margin view
    kernel.py       Section 6    (30)-(32)    the kernel map
    atoms.py                                  our start for the atoms, and the redrawing of unused ones
    variants.py                               other steps to try in the place of ours
    interface/                                no mathematics: `fit`, `predict`, their checks, and the list of steps

Samples and atoms are columns: Z = WY = AᵀK is (d, N), D = D_con is (d, K), and X is (K, N).
"""

from sparseref.mrc.interface.fit import fit, predict
from sparseref.mrc.interface.steps import Steps, as_printed
from sparseref.mrc.train import Model

__all__ = ["Model", "Steps", "as_printed", "fit", "predict"]
