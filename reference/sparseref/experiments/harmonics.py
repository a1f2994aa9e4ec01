"""A measure for the claim of Figure 3, that the rows of W resemble circular harmonics: images f(r) cos(kθ + φ(r))."""

import numpy as np
from scipy import ndimage

from sparseref.plumbing.arrays import Matrix, Vector

SIDE = 28    # pixels
ANGLES = 64  # at which each circle is sampled


def harmonic_shares(W: Matrix) -> Vector:
    """For each row, seen as a 28 x 28 image, the share of its energy in its strongest angular order k.

    A circular harmonic has 1, and white noise about 0.1. Only the disc inside the image counts.
    """
    radius = np.arange(0.5, SIDE / 2)[:, None]
    angle = np.arange(ANGLES) * 2 * np.pi / ANGLES
    centre = (SIDE - 1) / 2
    points = centre + radius * np.array([np.sin(angle), np.cos(angle)])[:, None]
    polar = np.array([ndimage.map_coordinates(image, points, mode="nearest") for image in W.reshape(-1, SIDE, SIDE)])
    energy = np.sum(radius * np.abs(np.fft.rfft(polar)) ** 2, axis=1)
    energy[:, 1:-1] *= 2  # k and −k
    return np.asarray(energy.max(axis=1) / energy.sum(axis=1))
