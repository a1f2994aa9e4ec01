"""Awkward input gets the right result, a warning that helps, or an error that names the argument and the cause."""

import re
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from mrc_problems import blobs, both_names
from sparseref import MaxResidualClassifier
from tolerances import AGREEMENT, assert_close

pytestmark = pytest.mark.filterwarnings("error")

X, y = blobs()


def quick(**arguments):
    return MaxResidualClassifier(**{"max_iter": 1, **arguments})


def changed(array, index, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[index] = value
    return array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("convert", [
    lambda P: P.astype(np.uint8), lambda P: P.astype(np.float32), np.ndarray.tolist, pd.DataFrame, np.asfortranarray,
    read_only,
])
def test_every_container_gives_the_float64_result_and_stays_untouched(convert):
    pixels = np.round(128 + 12 * X)
    given = convert(pixels)
    expected = quick(kernel="poly").fit(pixels, y).residuals(pixels)
    assert_close(quick(kernel="poly").fit(given, y).residuals(given), expected, AGREEMENT)
    assert np.array_equal(given, pixels)


def test_a_model_does_not_change_with_its_training_array():
    given = X.copy()
    model = quick().fit(given, y)
    given[:] = 0
    assert np.array_equal(model.residuals(X), quick().fit(X, y).residuals(X))


@dataclass
class Halving:
    """An RBF kernel that cannot be hashed, and that writes into both its arguments."""

    gamma: float

    def __call__(self, A, B):
        A /= 2
        B /= 2
        return np.exp(-4 * self.gamma * cdist(A, B, "sqeuclidean"))


def test_a_kernel_that_writes_into_its_arguments_spoils_nothing():
    given, expected = X.copy(), quick(gamma=0.02).fit(X, y).residuals(X)
    model = quick(kernel=Halving(0.02)).fit(given, y)
    for _ in range(2):
        assert_close(model.residuals(given), expected, AGREEMENT)
    assert np.array_equal(given, X)


def test_a_kernel_that_uses_its_buffer_again_spoils_no_fit():
    buffer = np.empty((60, 60))
    model = quick(max_iter=2, kernel=lambda A, B: np.exp(-0.02 * cdist(A, B, "sqeuclidean"), out=buffer))
    model.fit(X, y, callback=lambda model: model.predict(X[::-1]))
    assert_close(model.residuals(X), quick(max_iter=2, gamma=0.02).fit(X, y).residuals(X), AGREEMENT)


@pytest.mark.parametrize(("kernel", "scale"), [
    ("linear", 1e-155), ("linear", 1e-90), ("linear", 1e90), ("rbf", 1e-160),
])
def test_data_whose_kernel_values_leave_the_range_of_floats_is_refused(kernel, scale):
    with pytest.raises(ValueError, match=r"scale (X|it up)"):
        quick(kernel=kernel).fit(scale * X, y)


@pytest.mark.parametrize("names", [["pear", "apple", "fig"], [40, -7, 3], [2.0, 0.0, 9.0], [2**62 + 1, 2**62, 0]])
def test_labels_come_back_as_given(names):
    labels = np.array(names)[y]
    predicted = quick().fit(X, labels.tolist()).predict(X)
    assert predicted.dtype == labels.dtype and np.array_equal(predicted, labels)


@pytest.mark.parametrize(("samples", "labels", "message"), [
    (changed(X, (4, 2), np.nan), y, r"X contains NaN, first at index \[4, 2\]"),
    (changed(X, (4, 2), -np.inf), y, "X contains infinity"),
    (changed(X, (4, 2), "a"), y, "X must be .* real numbers"),
    (X * 1e200, y, "X contains a number beyond"),
    (np.ma.masked_greater(X, 2), y, "X has masked"),
    (X[:0], y[:0], "X has 0 sample"),
    (X[:, 0], y, "X must be 2-D"),
    (X, y[1:], "y must have an entry for each of the 60 rows"),
    (X, 0 * y, "y has only one class"),
    (X, y + 0.5, "y holds continuous"),
    (X, changed(y, 3, np.nan), "y contains NaN"),
    (X, changed(y, 3, None), r"y contains None, first at .*row 3"),
    (X, changed(y, 3, "a").tolist(), "mixes types"),
    (X, np.eye(3)[y], "y must hold one label"),
])
def test_bad_data_is_refused_by_name(samples, labels, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(samples, labels)


@pytest.mark.parametrize(("name", "value"), [
    ("n_components", 0), ("n_components", 2.5), ("n_components", 61), ("n_atoms", [2, 2]), ("n_atoms", [2, 0, 2]),
    ("n_atoms", "3"), ("n_nonzero", True), ("kernel", "sigmoid"), ("kernel", lambda A, B: A), ("degree", 0.5),
    ("gamma", 0), ("gamma", "scale"), ("coef0", -1), ("max_iter", 0), ("tol", np.nan), ("backend", "gpu"),
    ("backend", SimpleNamespace(lcc_code=print)), ("backend", SimpleNamespace(omp=print)), ("random_state", -1),
    ("init", "pca"), ("transform_step", None), ("l1_penalty", 0), ("test_codes", "joint"), ("verbose", "yes"),
    ("alpha", -1), ("alpha", "paper"),
])
def test_a_bad_argument_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        quick(**{name: value}).fit(X, y)


def test_prediction_needs_a_fit_and_the_same_width():
    with pytest.raises(ValueError, match="not fitted"):
        quick().predict(X)
    with pytest.raises(ValueError, match=r"X has 7 features, but .* expecting 8"):
        quick().fit(X, y).predict(X[:, 1:])


def test_a_failed_fit_leaves_the_earlier_model_whole():
    model = quick(kernel="linear", n_components=8).fit(X, y)
    before = model.residuals(X)
    with pytest.raises(ValueError, match="rank"):
        model.fit(X[:, :3], y % 2)
    assert np.array_equal(model.residuals(X), before) and len(model.classes_) == 3


def test_a_backend_that_returns_nan_is_named():
    with pytest.raises(ValueError, match="mrc_dictionary returned NaN"):
        quick(backend=SimpleNamespace(mrc_dictionary=lambda D, **_: D * np.nan)).fit(X, y)


@both_names
@pytest.mark.parametrize(("K", "message"), [
    ([[1, 2], [2, 1]], "not positive semidefinite"), ([[2, 1], [0, 2]], "not symmetric"),
    ([[1, 0, 0], [0, 1, 0]], "must be square"), ([[0, 0], [0, 0]], "rank .* is 0"),
])
def test_a_precomputed_kernel_is_told_which_property_it_lacks(backend, K, message):
    with pytest.raises(ValueError, match=message):
        quick(kernel="precomputed", backend=backend).fit(K, [0, 1])


@both_names
def test_a_float32_gram_matrix_has_its_true_rank(backend):
    points = X[:30, :3].astype(np.float32)
    K = points @ points.T
    assert quick(kernel="precomputed", backend=backend).fit(K, y[:30]).n_components_ == 3
    with pytest.raises(ValueError, match=r"rank .* is 3"):
        quick(kernel="precomputed", backend=backend, n_components=4).fit(K, y[:30])


@both_names
def test_n_components_above_the_rank_names_the_rank(backend):
    with pytest.raises(ValueError, match=r"n_components = 5 exceeds the numerical rank .* is 3"):
        quick(kernel="linear", n_components=5, backend=backend).fit(X[:12, :3], y[:12])


def test_a_polynomial_kernel_that_overflows_is_named():
    with pytest.raises(ValueError, match="polynomial kernel of degree 200"):
        quick(kernel="poly", degree=200, gamma=10).fit(X, y)


@both_names
@pytest.mark.parametrize(("gamma", "cause"), [(1e4, "too large"), (2, "too large"), (1e-6, "too small"), (1e-20, "")])
def test_a_useless_rbf_kernel_gets_a_warning_and_still_knows_its_training_samples(backend, gamma, cause):
    with pytest.warns(UserWarning) as caught:
        model = quick(gamma=gamma, backend=backend, max_iter=2).fit(3 * X, y)
    assert f"gamma = {gamma:g} is {cause}" in str(caught[0].message) and caught[0].filename == __file__
    assert np.array_equal(model.predict(3 * X), y)


def test_points_far_from_all_data_are_counted():
    model = quick().fit(X, y)
    with pytest.warns(UserWarning, match="4 of 6 samples are far"):
        model.predict(X[:6] + np.array([0, 0, 20, 42, 1e3, 1e90])[:, None])


def test_a_column_with_nearly_all_the_variance_is_named():
    frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(c=1000 * X[:, 2])
    with pytest.warns(UserWarning) as caught:
        quick().fit(frame, y)
    assert re.match(r"column 'c' .* standardising", str(caught[0].message))


def test_an_l1_penalty_that_leaves_no_code_is_named():
    with pytest.warns(UserWarning, match="l1_penalty = 100 "):
        quick(l1_penalty=100).fit(X, y)


def test_the_columns_of_a_data_frame_are_never_silently_misread():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = quick().fit(frame, y)
    assert model.feature_names_in_.tolist() == list("abcdefgh")
    with pytest.raises(ValueError, match="order differs"):
        model.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"\['z'\] are new, \['a'\] are missing"):
        model.predict(frame.rename(columns={"a": "z"}))
    with pytest.warns(UserWarning, match="by position"):
        model.predict(X)
    with pytest.raises(ValueError, match="order differs"):
        model.fit(pd.DataFrame(X), y).predict(pd.DataFrame(X).iloc[:, ::-1])
