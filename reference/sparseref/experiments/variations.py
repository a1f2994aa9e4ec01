"""The three MNIST variations of Table 1 (Larochelle et al., 2007): the official files, or look-alikes made here.

The look-alikes follow the published recipe. Its details are not known: bilinear rotation, the variance threshold
and the pixelwise maximum are our choices. table1_pixels.py checks them against an RBF SVM's published accuracies.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sparseref.experiments.digits import load_digits
from sparseref.experiments.files import read_files
from sparseref.experiments.readers import IMAGE_FILE, read_amat, read_idx, read_image
from sparseref.plumbing.arrays import Labels, Matrix

OFFICIAL = {  # how the names of the official files start
    "rot": "mnist_all_rotation_normalized_float",
    "rot-back-image": "mnist_all_background_images_rotation_normalized",
    "back-rand": "mnist_background_random",
}
MIN_PATCH_VARIANCE = 0.03  # calibrated on that SVM alone: flatter patches make the digits too easy
WHERE = (
    "Pass --data a folder with the zip files of the MNIST variations (http://www.iro.umontreal.ca/~lisa/icml2007data/),"
    " or with MNIST's four IDX files (https://storage.googleapis.com/cvdf-datasets/mnist/) and some photographs in a"
    " folder called backgrounds. --quick needs no data."
)


class Digits(NamedTuple):
    train: Matrix  # (n, 784), pixels in [0, 1]
    train_labels: Labels
    test: Matrix
    test_labels: Labels
    source: str


def load_variation(name: str, data: Path | None, n_train: int, n_test: int) -> Digits:
    """At most so many digits of a variation: official if `data` has it, else from MNIST, or bundled if it is None."""
    files = dict(read_files(data, rf"{OFFICIAL[name]}_(train|train_valid|test)\.amat$", "mnist"))
    if files:
        train, train_labels = read_amat(*pick(files, ("_train.", "_train_valid.")))
        test, test_labels = read_amat(*pick(files, ("_test.",)))
        if name == "back-rand":  # stored column by column
            train = transposed(train)
            test = transposed(test)
        return Digits(train[:n_train], train_labels[:n_train], test[:n_test], test_labels[:n_test], "official")

    rng = np.random.default_rng(list(OFFICIAL).index(name))
    plain = bundled_digits() if data is None else mnist(data)
    photographs = []
    if name == "rot-back-image":
        photographs = clouds(rng) if data is None else read_photographs(data)

    def draw(X: Matrix, labels: Labels, n: int, rng: np.random.Generator) -> tuple[Matrix, Labels]:
        rows = rng.permutation(len(X))[:n]
        return vary(name, X[rows], photographs, rng), labels[rows]

    train_rng, test_rng = rng.spawn(2)  # so that neither part depends on the size of the other
    trained = draw(plain.train, plain.train_labels, n_train, train_rng)
    tested = draw(plain.test, plain.test_labels, n_test, test_rng)
    return Digits(*trained, *tested, f"look-alike, from {plain.source}")


def transposed(X: Matrix) -> Matrix:
    return X.reshape(-1, 28, 28).transpose(0, 2, 1).reshape(-1, 784)


def vary(name: str, X: Matrix, photographs: list[Matrix], rng: np.random.Generator) -> Matrix:
    """Each digit is finished before the next is begun, so the first digits do not depend on how many follow."""
    images = X.reshape(-1, 28, 28).astype(float)
    for image in images:
        if name.startswith("rot"):
            image[:] = ndimage.rotate(image, rng.uniform(0, 360), reshape=False, order=1)
        if name == "rot-back-image":
            image[:] = np.maximum(image, patch(photographs, rng))
        if name == "back-rand":
            image[:] = np.maximum(image, rng.uniform(size=image.shape))
    return images.reshape(-1, 784)


def patch(photographs: list[Matrix], rng: np.random.Generator) -> Matrix:
    for _ in range(10_000):
        photograph = photographs[rng.integers(len(photographs))]
        top, left = rng.integers(np.array(photograph.shape) - 27)
        candidate = photograph[top:top + 28, left:left + 28]
        if candidate.var() > MIN_PATCH_VARIANCE:
            return candidate
    raise ValueError("The photographs in the folder called backgrounds have too little contrast.")


def clouds(rng: np.random.Generator) -> list[Matrix]:
    """Smoothed noise, which stands in for photographs when there is no data folder."""
    noise = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 4)
    return [np.clip(0.4 + 0.2 * noise / noise.std(), 0, 1)]


def read_photographs(data: Path) -> list[Matrix]:
    files = sorted(read_files(data, f"backgrounds.*{IMAGE_FILE}", "backgrounds"))
    photographs = [read_image(*file).mean(axis=2) / 255 for file in files]
    photographs = [photograph for photograph in photographs if min(photograph.shape) >= 28]
    if not photographs:
        raise FileNotFoundError(f"{data} holds no background photographs of 28 x 28 pixels or more. {WHERE}")
    return photographs


def bundled_digits() -> Digits:
    images, labels = load_digits()
    test = np.arange(len(labels)) % 5 == 0
    return Digits(images[~test] / 255, labels[~test], images[test] / 255, labels[test], "the bundled digits")


def mnist(data: Path) -> Digits:
    """All of MNIST, shuffled, with five sevenths to test: 50,000."""
    files = dict(read_files(data, r"(train|t10k)-(images|labels)[-.]idx\d-ubyte$", "mnist"))
    if not files:
        raise FileNotFoundError(f"{data} holds neither the MNIST variations nor MNIST. {WHERE}")

    def part(prefix: str) -> tuple[Matrix, Labels]:
        images = read_idx(*pick(files, (f"{prefix}-images",)))
        labels = read_idx(*pick(files, (f"{prefix}-labels",)))
        if labels.ndim != 1 or images.shape != (len(labels), 28, 28):
            raise ValueError(f"{data}: the {prefix} images have shape {images.shape}, and their labels {labels.shape}.")
        return images.reshape(-1, 784) / 255, labels.astype(np.intp)

    first_images, first_labels = part("train")
    other_images, other_labels = part("t10k")
    X = np.vstack([first_images, other_images])
    labels = np.append(first_labels, other_labels)
    order = np.random.default_rng(0).permutation(len(X))
    train, test = np.split(order, [len(X) * 2 // 7])
    return Digits(X[train], labels[train], X[test], labels[test], "MNIST")


def pick(files: dict[str, bytes], marks: tuple[str, ...]) -> tuple[str, bytes]:
    """The first file with one of these marks in its own name."""
    for name, content in files.items():
        if any(mark in name.lower().rpartition("/")[2] for mark in marks):
            return name, content
    raise FileNotFoundError(f"Found {', '.join(files)}, but no file with {marks[0]!r} in its name. {WHERE}")
