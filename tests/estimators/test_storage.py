import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from mrc_problems import blobs
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, SupervisedLCCRegressor, load, steps
from tolerances import AGREEMENT, assert_close

X, y = blobs()
RELEASED = Path(__file__).parent / "released"
MORE = dict(np.load(RELEASED / "v1-more-expected.npz"))


@pytest.fixture
def path(tmp_path):
    MaxResidualClassifier(max_iter=1).fit(X, y).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("model", [
    MaxResidualClassifier(max_iter=2, n_atoms=(2, 3, np.int64(4))), MaxResidualClassifier(kernel="linear", max_iter=2),
    MaxResidualClassifier(max_iter=1, n_atoms=range(3, 6), alpha=0.5), SupervisedLCCClassifier(max_iter=2),
    SupervisedLCCRegressor(max_iter=2).set_output(transform="pandas"),
], ids=repr)
def test_a_model_comes_back_whole(model, path):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model.fit(frame, y).save(path)
    loaded = load(path)
    assert type(loaded) is type(model)
    np.testing.assert_equal(vars(loaded), vars(model))
    assert np.array_equal(loaded.predict(frame), model.predict(frame))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("names", [
    np.array(["ü", "b"]), np.array(["a", "b"], dtype=object), np.array([b"a", b"\xff"]), np.array([True, False]),
    np.array([b"a", b"b"], dtype=object), np.array([2**70, 1], dtype=object), np.array([7, 3], dtype=np.uint8),
    np.array([1, 2], dtype=np.float32), np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]"),
    pd.Series([(1, "a"), (2, "b")]).to_numpy(),
], ids=repr)
def test_labels_of_every_ordinary_type_come_back_as_given(names, path):
    model = MaxResidualClassifier(max_iter=1).fit(X, names[y % 2])
    model.save(path)
    predicted = load(path).predict(X)
    assert predicted.dtype == names.dtype and predicted.tolist() == model.predict(X).tolist()


def test_load_asks_for_the_code_that_a_file_cannot_hold(path):
    def kernel(A, B):
        return (1 + A @ B.T) ** 2

    model = MaxResidualClassifier(kernel=kernel, backend=steps, max_iter=1).fit(X, y)
    model.save(path)
    with pytest.raises(ValueError, match=r"load\(path, kernel=\.\.\., backend=\.\.\.\)"):
        load(path)
    assert_close(load(path, kernel=kernel, backend="fast").residuals(X), model.residuals(X), AGREEMENT)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def fill_disk(file, **_):
        file.write(b"half")
        raise OSError("no space left")

    before, model = path.read_bytes(), load(path)
    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("damage", [
    lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"a,b\n1,2\n",
    lambda data: data[:9000] + b"garbage" + data[9007:],
])
def test_a_damaged_file_is_named(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="model is truncated, damaged"):
        load(path)


def test_a_flipped_bit_anywhere_is_named_or_changes_nothing(path):
    SupervisedLCCRegressor(2, max_iter=1).fit(np.tile(X, (5, 1)), np.tile(y, 5)).save(path)
    data, expected = path.read_bytes(), vars(load(path))
    headers = [found.start() + offset for found in re.finditer(b"{'descr", data) for offset in (-2, 0, 9, 50)]
    for place in [*headers, *range(0, len(data), 97), *range(len(data) - 300, len(data), 5)]:
        path.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        try:
            np.testing.assert_equal(vars(load(path)), expected)
        except ValueError as error:
            assert re.match(rf"{re.escape(str(path))} is .*damaged", str(error))


@pytest.mark.parametrize(("arrays", "message"), [
    ({"x": X}, "not a model saved by sparseref"),
    ({"header": np.array([print], dtype=object)}, "not a model saved by sparseref"),
    ({"header": json.dumps({"format": "sparseref model", "version": 3})}, "newer format version 3.*upgrade"),
])
def test_a_foreign_or_newer_file_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "other.npz")


@pytest.mark.parametrize("name", [
    "mrc-rbf", "mrc-linear", "mrc-precomputed", "mrc-variants", "lcc-classifier", "lcc-regressor", "lcc-hinge",
    "lcc-certified",
])
def test_models_of_format_1_open_whole_and_predict_what_they_did(name, path):
    """The files in released/ stand for those that users hold. They are never written again."""
    with np.load(RELEASED / f"v1-{name}.npz") as file:
        stored = dict(file)
    header = json.loads(stored.pop("header").item())
    expected = MORE if name in MORE else dict(np.load(RELEASED / "v1-expected.npz"))
    rows = (1 + expected["X"] @ expected["training"].T) ** 2 if name == "mrc-precomputed" else expected["X"]
    load(RELEASED / f"v1-{name}.npz").save(path)
    for model in (load(RELEASED / f"v1-{name}.npz"), load(path)):
        assert_close(getattr(model, "decision_function", model.predict)(rows), expected[name], AGREEMENT)
        for key, array in stored.items():
            field, _, entry = key.partition(".")
            assert np.array_equal(getattr(model, field)[entry] if entry else getattr(model, field), array)
        for key, value in (header["params"] | header["learned"]).items():
            assert isinstance(value, dict) or getattr(model, key) == value


def test_a_model_of_format_1_gives_a_far_sample_the_class_of_the_nearest_one():
    model = load(RELEASED / "v1-mrc-rbf.npz")
    with np.load(RELEASED / "v1-mrc-rbf.npz") as file:
        training = file["_training_"]
    expected = model.predict(training)[cdist(1000 * training, training).argmin(axis=1)]
    with pytest.warns(UserWarning, match="far from all"):
        assert np.array_equal(model.predict(1000 * training), expected) and len(set(expected)) == 3


def test_a_model_of_format_1_still_knows_the_data_that_shaped_it():
    model, rows, targets = load(RELEASED / "v1-lcc-certified.npz"), MORE["training"], MORE["targets"]
    for part in (slice(18), slice(18, None)):
        with pytest.raises(ValueError, match="seems to be that data"):
            model.certify(rows[part], targets[part], "hold-out")
    with pytest.warns(UserWarning, match="saved without digests"):
        model.certify(MORE["X"], targets[:9], "hold-out")
