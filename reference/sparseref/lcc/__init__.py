"""Supervised local coordinate coding (Mehta and Gray). Start with train.py, then follow the abstract:

    train.py        the whole algorithm: `train`, `fit` and `predict`
    objective.py    the objective for a convex loss, and its reconstructive form (1)
    loss.py         the losses: squared, logistic, hinge, absolute, or your own
    start.py        the first dictionary
    alternation.py  the basis step and the coding step
    head.py         the feature map φ, and ridge regression on it
    parabolas.py    the same two steps for any loss
    risk.py         a head that minimises any loss
    backend.py      the steps that can be replaced
    arguments.py    what `fit` and `predict` refuse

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
