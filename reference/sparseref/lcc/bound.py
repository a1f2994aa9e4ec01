"""Generalization bounds. The abstract announces one and states none: these are this project's, not its authors'.

Each takes the mean `risk` of a loss in [0, 1] on n i.i.d. samples, and returns a number that the true risk exceeds with
probability at most δ. Derivation: derivations/12-generalization.md.
"""

import numpy as np
from scipy.special import rel_entr

from sparseref.plumbing.arrays import Matrix

__all__ = ["counting_bound", "kl", "rademacher_bound"]


def kl(p: float, r: float) -> float:
    """The relative entropy between coins of bias p and r."""
    return float(rel_entr(p, r) + rel_entr(1 - p, 1 - r))


def counting_bound(risk: float, n: int, bits: float, delta: float) -> float:
    """Theorem 1: the largest r with kl(risk ‖ r) ≤ (bits ln 2 + ln(1/δ)) / n.

    `bits` is the length of a prefix-free description of all that the model took from these samples, in whatever way.
    description.py counts them. With no bits this is the hold-out bound.
    """
    budget = (bits * np.log(2) + np.log(1 / delta)) / n
    low = risk
    high = 1.0
    for _ in range(60):  # bisection, which returns the upper end so as to err on the safe side
        middle = (low + high) / 2
        if kl(risk, middle) <= budget:
            low = middle
        else:
            high = middle
    return high


def rademacher_bound(risk: float, Phi: Matrix, norm: float, delta: float) -> float:
    """Theorem 2, for the loss min(1, (vᵀφ − y)²) of an unrounded head v with ‖v‖ = `norm`.

    Phi holds the n feature vectors as columns. The feature map must not depend on these samples.
    """
    n = Phi.shape[1]
    k = max(1, int(np.ceil(10 * norm)))  # the ball of radius k/10 holds v, and is given the share 1/(k(k+1)) of δ
    complexity = k / 10 * np.linalg.norm(Phi) / n
    confidence = np.sqrt(np.log(2 * k * (k + 1) / delta) / (2 * n))
    return float(min(1, risk + 4 * complexity + 3 * confidence))
