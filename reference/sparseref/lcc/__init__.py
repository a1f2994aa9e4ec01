"""Supervised local coordinate coding (Mehta and Gray). Start with train.py, then follow the abstract:

    train.py        the whole algorithm: `fit` and `predict`
    objective.py    the objective for a convex loss, and its reconstructive form (1)
    start.py        the first dictionary
    alternation.py  the basis step and the coding step
    head.py         the feature map φ, and ridge regression on it
    bound.py        generalization bounds: the abstract announces one and states none, so these are this project's
    backend.py      the list of the steps that can be replaced

Samples and atoms are columns: X is (d, n), Y is (q, n), B is (d, m), S is (m, n) and w is (m, q).
"""

from sparseref.lcc.backend import Steps
from sparseref.lcc.train import Model, fit, predict

__all__ = ["Model", "Steps", "fit", "predict"]
