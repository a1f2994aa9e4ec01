"""The expanded sample is zero below its first block, so its correlations with (27) are those with D.

Only the lengths differ: an atom of a wrong class is √(1 + α) times as long in (27). So an OMP that takes its atoms to
have unit length makes a first pick that ignores the label.
"""

import numpy as np


def one_atom_codes(Z, labels, D, atom_labels):
    C = atom_labels.max() + 1
    alpha = C / (C - 1)
    wrong = atom_labels[:, None] != labels
    squared_lengths = np.sum(D**2, axis=0)[:, None] * (1 + alpha * wrong)
    correlations = D.T @ Z
    picks = np.argmax(np.abs(correlations) / np.sqrt(squared_lengths), axis=0)
    picked = np.arange(D.shape[1])[:, None] == picks
    return picked * correlations / squared_lengths
