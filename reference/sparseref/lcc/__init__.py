"""Supervised local coordinate coding (Mehta and Gray). Start with train.py, then follow the abstract:

    train.py        the whole algorithm: the loop, the head and the prediction
    objective.py    the objective for a convex loss, and its reconstructive form (1)
    alternation.py  the coding step and the basis step
    head.py         the feature map φ, and ridge regression on it
    start.py        the first dictionary, which the abstract leaves open
    interface/      no mathematics: `fit`, `predict`, their checks, and the list of steps

The abstract works out only the squared loss. For the other convex losses:

    loss.py         the losses: squared, logistic, hinge, absolute, or your own
    parabolas.py    the same two steps for any of them
    risk.py         a head that minimises any of them

The abstract announces a generalization bound and states none, so these are this project's:

    bound.py        the two inequalities: one counts bits, the other measures a norm
    description.py  how many bits a model takes
    stability.py    how far a code moves when the atoms do
    certificate.py  the bounds for a trained model

Samples and atoms are columns: X is (d, n), Y is (q, n), B is (d, m), S is (m, n) and w is (m, q).
"""

from sparseref.lcc.interface.fit import fit, predict
from sparseref.lcc.interface.steps import Steps
from sparseref.lcc.loss import Loss
from sparseref.lcc.train import Model

__all__ = ["Loss", "Model", "Steps", "fit", "predict"]
