"""Tables 2 and 3: Caltech-101 and Caltech-256, on averaged kernels of descriptors. shots.py has their protocol."""

from pathlib import Path

import numpy as np

from sparseref.experiments.descriptors import IMAGE_SIZE, image_descriptors
from sparseref.experiments.files import read_classes, read_files
from sparseref.experiments.ladders import PRINTED_T0, table_2
from sparseref.experiments.readers import IMAGE_FILE, read_image
from sparseref.experiments.record import Recorder, digest
from sparseref.experiments.shots import Samples, fill_row, hold_out, mean_per_class
from sparseref.fast.kernels import squared_distances
from sparseref.plumbing.arrays import Labels, Matrix

WHERE = {101: "https://data.caltech.edu/records/mzrjq-6wc02", 256: "https://data.caltech.edu/records/nyy15-4j048"}
GAMMA = 0.5  # of each RBF kernel, with distances in units of their mean


def run_101(recorder: Recorder, data: Path | None) -> None:
    run(recorder, data, 101, list(PRINTED_T0))


def run_256(recorder: Recorder, data: Path | None) -> None:
    run(recorder, data, 256, [15, 30])


def run(recorder: Recorder, data: Path | None, benchmark: int, shots: list[int]) -> None:
    files, labels, classes = read_images(data, benchmark)
    seeds = [0, 1]
    if recorder.quick:
        shots = [5]
        classes = classes[:10]
        seeds = [0]
    pool, test = hold_out(labels, classes, max(shots))
    recorder.begin(data=digest((content for _, content in files), labels), images=len(files), classes=len(classes),
                   pool=len(pool), test=len(test), gamma=GAMMA)

    recorder.say(f"Describing {len(pool) + len(test)} images ...")
    used = np.concatenate([pool, test])
    descriptors = []
    for i in used.tolist():
        name, content = files[i]
        descriptors.append(image_descriptors(read_image(name, content, IMAGE_SIZE)))
    samples = Samples.of_kernel("averaged", averaged_kernel(descriptors, len(pool)), labels[used])
    for m in shots:
        fill_row(recorder, samples, m, table_2(m, len(classes), "averaged"), seeds, recorder.folds, mean_per_class)


def read_images(data: Path | None, benchmark: int) -> tuple[list[tuple[str, bytes]], Labels, list[str]]:
    """The name and content of each image file, its label, and the names of the classes."""
    found = read_files(data, f"{benchmark}_objectcategories.*{IMAGE_FILE}", f"{benchmark}|caltech")
    files, labels, classes = read_classes(found)
    if len(classes) < 2:
        raise FileNotFoundError(
            f"Pass --data a folder that holds {benchmark}_ObjectCategories, with a folder for each class, packed or "
            f"unpacked. It is at {WHERE[benchmark]}."
        )
    return files, labels, classes


def averaged_kernel(descriptors: list[list[Matrix]], n_pool: int) -> Matrix:
    """(images, n_pool): the mean over the descriptors of an RBF kernel, whose width the first n_pool images set."""
    K = np.zeros((len(descriptors), n_pool))
    for kind in zip(*descriptors, strict=True):
        Y = np.array(kind).T
        distances = squared_distances(Y, Y[:, :n_pool])
        K += np.exp(-GAMMA * distances / (distances[:n_pool].mean() or 1))
    return K / len(descriptors[0])
