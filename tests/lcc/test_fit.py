import numpy as np
import pytest

from mrc_problems import both_backends
from sparseref import fast, lcc, steps
from sparseref.lcc.start import k_means, nearest_centres
from tolerances import AGREEMENT, assert_close


def circle(n, phase=0.0):
    """Points on a circle, and two targets that no linear function of them meets."""
    angle = 2 * np.pi * (np.arange(n) + phase) / n
    return np.array([np.cos(angle), np.sin(angle)]), np.array([np.cos(2 * angle), np.sin(2 * angle)])


@both_backends
def test_the_model_learns_a_curved_function(backend):
    (X, Y), (X_new, Y_new) = circle(60), circle(25, phase=0.3)
    model = lcc.fit(X, Y, m=12, lambda_w=1, lambda_c=0.1, iterations=3, steps=backend)
    assert (model.B.shape, model.w.shape, model.b.shape) == ((2, 12), (12, 2), (2,))
    assert np.mean((lcc.predict(model, X_new, steps=backend) - Y_new) ** 2) < 0.1 * np.var(Y_new)


def test_both_forms_fit_the_same_model():
    X, Y = np.split(np.random.default_rng(0).normal(size=(5, 30)), [3])
    literal, quick = (lcc.fit(X, Y, 6, 1, 0.1, 3, nu=0.1, steps=backend) for backend in (steps, fast))
    for expected, actual in zip(literal, quick, strict=True):
        assert_close(actual, expected, AGREEMENT)


def test_a_model_built_from_bare_arrays_predicts_by_its_head():
    # A sample on an atom has that atom alone as its code, at no cost in locality.
    model = lcc.Model(B=np.eye(2), w=np.array([[3.0], [5.0]]), b=np.array([1.0]), lambda_c=0.1)
    assert_close(lcc.predict(model, np.eye(2)), [[4, 6]])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e6)])
def test_the_start_finds_the_means_of_distant_clusters_in_any_units(scale, shift):
    X = np.array([[0.0, 1, 100, 102, 200, 204]])
    B = k_means(scale * X + shift, 3, np.random.default_rng(0))
    assert_close((np.sort(B) - shift) / scale, [[0.5, 101, 202]])


def test_an_outlier_too_goes_to_its_nearest_centre():
    assert list(nearest_centres(np.array([[0, 0, 1, 1e9]]), np.array([[0.0, 1]]))) == [0, 0, 1, 1]
