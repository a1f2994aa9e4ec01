import gzip
import struct
import zipfile

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.stats import ortho_group

from sparseref.experiments.descriptors import (
    binary_patterns,
    distance_histograms,
    image_descriptors,
    oriented_gradients,
)
from sparseref.experiments.harmonics import harmonic_shares
from sparseref.experiments.readers import Mesh
from sparseref.experiments.variations import load_variation, patch, vary
from tolerances import assert_close

DOWN, RIGHT = np.mgrid[:28, :28] - 13.5


@pytest.mark.parametrize(("ramp", "angle"), [(RIGHT, 0), (DOWN + RIGHT, 2), (DOWN, 4), (-RIGHT, 8), (-DOWN, 12)])
def test_a_ramp_votes_for_the_angle_of_its_slope(ramp, angle):
    votes = oriented_gradients(ramp / 28, 0.7)[:, 14, 14]
    assert votes[angle] == pytest.approx(votes.sum())
    assert votes[angle] > 0


def test_a_pit_and_a_peak_are_the_last_and_the_first_uniform_pattern_and_a_groove_is_none():
    pit, groove = np.ones((3, 3)), np.ones((3, 3))
    pit[1, 1], groove[1] = 0, 0
    assert [binary_patterns(image, 1)[1, 1] for image in (pit, 1 - pit, groove)] == [58, 1, 0]


def test_image_descriptors_have_unit_length_and_stay_finite_on_a_blank_image():
    image = np.random.default_rng(0).integers(256, size=(48, 48, 3), dtype=np.uint8)
    assert_close([np.linalg.norm(descriptor) for descriptor in image_descriptors(image)], np.ones(7))
    assert np.isfinite(np.concatenate(image_descriptors(0 * image))).all()


def test_on_a_regular_tetrahedron_a_quarter_of_the_area_is_at_hand_and_the_rest_one_edge_away():
    vertices = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    histograms = distance_histograms(Mesh(vertices, ConvexHull(vertices).simplices), 6, np.random.default_rng(0), 0)
    expected = np.zeros((6, 100))
    expected[:, 0], expected[:, 38] = 0.25, 0.75  # the mean distance is 3/4 of an edge, and 100 / (3.5 · 3/4) = 38.1
    assert_close(histograms**2, expected)


def test_distance_histograms_ignore_pose_size_and_repeated_vertices():
    vertices = np.random.default_rng(0).normal(size=(30, 3))
    vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    triangles = ConvexHull(vertices).simplices
    moved = 7 * vertices @ ortho_group.rvs(3, random_state=0) + 2
    loose = Mesh(moved[triangles.ravel()], np.arange(triangles.size).reshape(-1, 3))
    meshes = Mesh(vertices, triangles), loose
    first, second = (distance_histograms(mesh, 30, np.random.default_rng(0)) for mesh in meshes)
    assert_close(first.sum(axis=0), second.sum(axis=0))


def test_circular_harmonics_have_a_share_of_one_an_even_mixture_a_half_and_noise_little():
    z = (RIGHT + 1j * DOWN) / 4
    first, third = (np.exp(-(np.abs(z) - 2) ** 2) * np.cos(k * np.angle(z) + np.abs(z)) for k in (1, 3))
    noise = np.random.default_rng(0).normal(size=(28, 28))
    shares = harmonic_shares(np.array([first, third, first + third, noise]).reshape(4, -1))
    assert shares[:3] == pytest.approx([1, 1, 0.5], abs=0.01)  # what 28 pixels can resolve
    assert shares[3] < 0.2


def test_rotation_keeps_the_distance_from_the_centre_and_reaches_every_quadrant():
    spot = np.exp(-((RIGHT - 8) ** 2 + DOWN**2) / 4).ravel()
    rotated = vary("rot", np.tile(spot, (40, 1)), [], np.random.default_rng(0))
    centres = rotated @ (RIGHT + 1j * DOWN).ravel() / rotated.sum(axis=1)
    assert np.abs(centres) == pytest.approx(8, abs=0.1)  # a tenth of a pixel, for the interpolation
    assert len(set(np.angle(centres) // (np.pi / 2))) == 4


def test_backgrounds_never_darken_a_digit_and_flat_patches_are_passed_over():
    rng, digits = np.random.default_rng(0), np.tile(np.linspace(0, 1, 784), (10, 1))
    flat, stripes = np.full((40, 40), 0.9), np.tile([0.0, 0.5], (40, 20))
    assert np.all(vary("back-rand", digits, [], rng) >= digits)
    assert set(vary("rot-back-image", 0 * digits, [flat, stripes], rng).ravel()) == {0, 0.5}
    with pytest.raises(ValueError, match="too little contrast"):
        patch([flat], rng)


def test_official_files_are_preferred_and_back_rand_is_turned_upright(tmp_path):
    image = np.random.default_rng(0).integers(5, size=(28, 28)) / 4
    pixels = " ".join(map(str, image.ravel(order="F")))
    with zipfile.ZipFile(tmp_path / "mnist_background_random.zip", "w") as archive:
        archive.writestr("mnist_background_random_test.amat", f"{pixels} 3\n")
        archive.writestr("mnist_background_random_train.amat", f"{pixels} 1\n{pixels} 2\n")
    digits = load_variation("back-rand", tmp_path, 10, 10)
    assert (digits.source, digits.train_labels.tolist(), digits.test_labels.tolist()) == ("official", [1, 2], [3])
    assert np.array_equal(digits.test[0].reshape(28, 28), image)


def test_look_alikes_keep_mnist_s_labels_share_no_digit_between_their_parts_and_missing_files_are_explained(tmp_path):
    def write(name, array):
        content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)

    def images(labels):
        return 255 * (np.arange(784) == labels[:, None]).reshape(-1, 28, 28)  # the one white pixel tells the label

    with pytest.raises(FileNotFoundError, match=r"neither.*icml2007data"):
        load_variation("rot", tmp_path, 4, 4)
    write("train-images.idx3-ubyte", images(np.arange(5)))
    write("TRAIN-labels-idx1-ubyte.gz", np.arange(5))
    write("t10k-images-idx3-ubyte.gz", images(np.arange(5, 8)))
    with pytest.raises(FileNotFoundError, match="no file with 't10k-labels'"):
        load_variation("rot", tmp_path, 4, 4)
    write("t10k-labels-idx1-ubyte", np.arange(5, 8))
    with pytest.raises(FileNotFoundError, match="no background photographs"):
        load_variation("rot-back-image", tmp_path, 4, 4)

    digits = load_variation("back-rand", tmp_path, 4, 4)
    assert digits.source == "look-alike, from MNIST"
    assert digits.train.argmax(axis=1).tolist() == digits.train_labels.tolist()
    assert len(set(digits.test.argmax(axis=1))) == 4 and not set(digits.test_labels) & set(digits.train_labels)
