"""Multiply out: (1 + y₁z₁ + y₂z₂)² = 1 + 2 y₁z₁ + 2 y₂z₂ + y₁²z₁² + y₂²z₂² + 2 y₁y₂z₁z₂.

Each term is a function of y times the same function of z, if each side takes the root of the factor 2.
"""

import numpy as np


def six_features(Y):
    y_1, y_2 = Y
    root = np.sqrt(2)
    return np.array([np.ones_like(y_1), root * y_1, root * y_2, y_1**2, y_2**2, root * y_1 * y_2])
