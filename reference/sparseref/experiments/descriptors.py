"""Descriptors of images (Tables 2 and 3) and of shapes (Table 4)."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from sparseref.experiments.readers import Mesh, Pixels
from sparseref.plumbing.arrays import Labels, Matrix, Vector

Maps: TypeAlias = NDArray[np.float32]  # an image for each bin of a histogram

IMAGE_SIZE = 96  # pixels a side, to which every image is shrunk


def image_descriptors(image: Pixels) -> list[Vector]:
    """Histograms of gradients, local binary patterns and colours on grids of cells, for a square RGB image.

    Each is the square root of a histogram that sums to one, so its distances are Hellinger distances.
    """
    gray = image.mean(axis=2) / 255
    fine = oriented_gradients(gray, blur=0.7)
    coarse = oriented_gradients(gray, blur=1.5)
    edges = fine[:8] + fine[8:]  # whichever side is the darker
    fine_patterns = binary_patterns(gray, radius=1)
    coarse_patterns = binary_patterns(ndimage.gaussian_filter(gray, 1), radius=3)
    colours = np.dot(image // 64, [16, 4, 1])  # four levels each of red, green and blue
    histograms = [
        pool(edges, cells=12),
        pool(edges, cells=6),
        pool(coarse, cells=8),
        pool(coarse, cells=4),
        pool(votes(fine_patterns, count=59), cells=4),
        pool(votes(coarse_patterns, count=59), cells=4),
        pool(votes(colours, count=64), cells=3),
    ]
    return [np.sqrt(histogram / (histogram.sum() or 1)) for histogram in histograms]


def oriented_gradients(gray: Matrix, blur: float) -> Maps:
    """(16, height, width): the gradient's length against its surroundings, shared by the two nearest of 16 angles."""
    down, right = np.gradient(ndimage.gaussian_filter(gray, blur))
    length = np.hypot(down, right)
    length /= np.sqrt(ndimage.gaussian_filter(length**2, 6)) + 0.01
    whole, fraction = np.divmod(np.arctan2(down, right) * 16 / (2 * np.pi), 1)
    angle = whole.astype(np.intp) % 16
    return votes(angle, 16, length * (1 - fraction)) + votes((angle + 1) % 16, 16, length * fraction)


BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
UNIFORM = (BITS != np.roll(BITS, 1, axis=1)).sum(axis=1) <= 2  # the 58 patterns with at most one run of ones
PATTERN = np.where(UNIFORM, np.cumsum(UNIFORM), 0)


def binary_patterns(gray: Matrix, radius: int) -> Labels:
    """For each pixel, which of eight neighbours are brighter: 1 to 58 for the uniform patterns, 0 for the rest."""
    height, width = gray.shape
    padded = np.pad(gray, radius, mode="edge")
    ring = radius * np.array([(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)])
    code = np.zeros(gray.shape, dtype=np.intp)
    for bit, (top, left) in enumerate(ring):
        neighbours = padded[top:top + height, left:left + width]
        brighter = neighbours > gray + 0.01  # by more than a photograph's noise
        code += brighter << bit
    return PATTERN[code]


def votes(bins: Labels, count: int, weights: Matrix | float = 1.0) -> Maps:
    """(count, height, width): each pixel's weight, in the map of its bin."""
    maps = np.zeros((count, *bins.shape), dtype=np.float32)
    np.put_along_axis(maps, bins[None], weights, axis=0)
    return maps


def pool(maps: Maps, cells: int) -> Vector:
    """The histogram of each cell of a square grid. A pixel is shared between the nearest cells."""
    position = (np.arange(maps.shape[1]) + 0.5) * cells / maps.shape[1] - 0.5
    shares = np.maximum(1 - np.abs(position - np.arange(cells)[:, None]), 0).astype(np.float32)
    return np.asarray(shares @ maps @ shares.T, dtype=float).ravel()


def distance_histograms(mesh: Mesh, count: int, rng: np.random.Generator, smoothing: float = 2.0) -> Matrix:
    """(count, 100): for random points of the shape, the square root of the histogram of graph distances to the rest.

    Vertices weigh as much as the area around them, and the bins reach 3.5 times the mean distance, so neither the
    meshing nor the size matters. A mesh of a few hundred vertices cannot fill 100 bins: they are smoothed.
    """
    vertices, corners = np.unique(mesh.vertices, axis=0, return_inverse=True)  # joins faces that repeat a vertex
    triangles = corners.ravel()[mesh.triangles]
    a, b, c = vertices[triangles.T]
    face_areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    if not face_areas.any():
        raise ValueError("the mesh has no area")
    area = np.bincount(triangles.ravel(), np.repeat(face_areas, 3), len(vertices)) / (3 * face_areas.sum())

    start, end = np.unique([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()], axis=1)
    lengths = np.linalg.norm(vertices[start] - vertices[end], axis=1)
    graph = sparse.csr_matrix((lengths, (start, end)), shape=(len(vertices), len(vertices)))
    too_few_vertices = count > int(np.count_nonzero(area))
    points = rng.choice(len(vertices), count, replace=too_few_vertices, p=area)
    distances = dijkstra(graph, directed=False, indices=points)

    weights = area * np.isfinite(distances)  # a loose part is out of reach
    distances[weights == 0] = 0
    reach = 3.5 * np.average(distances, weights=weights)
    histograms = np.array([
        np.histogram(row, 100, (0, reach), weights=weight)[0] for row, weight in zip(distances, weights, strict=True)
    ])
    return np.sqrt(ndimage.gaussian_filter1d(histograms, smoothing, axis=1) if smoothing else histograms)
