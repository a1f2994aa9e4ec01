"""With YUᵀ = Σ σ_k p_k q_kᵀ, the best W is Σ q_k p_kᵀ: the transpose of YUᵀ, with every singular value set to 1."""

import numpy as np


def best_map(Y, U):
    P, _, Q_T = np.linalg.svd(Y @ U.T, full_matrices=False)
    return Q_T.T @ P.T
