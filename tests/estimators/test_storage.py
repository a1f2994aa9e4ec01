import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mrc_problems import blobs
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, SupervisedLCCRegressor, load, steps
from tolerances import AGREEMENT, assert_close

X, y = blobs()
RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def path(tmp_path):
    MaxResidualClassifier(max_iter=1).fit(X, y).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("model", [
    MaxResidualClassifier(max_iter=2, n_atoms=(2, 3, np.int64(4))), MaxResidualClassifier(kernel="linear", max_iter=2),
    SupervisedLCCClassifier(max_iter=2), SupervisedLCCRegressor(max_iter=2),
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


@pytest.mark.parametrize(("arrays", "message"), [
    ({"x": X}, "not a model saved by sparseref"),
    ({"header": np.array([print], dtype=object)}, "not a model saved by sparseref"),
    ({"header": json.dumps({"format": "sparseref model", "version": 3})}, "newer format version 3.*upgrade"),
])
def test_a_foreign_or_newer_file_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "other.npz")


@pytest.mark.parametrize("name", ["mrc-rbf", "mrc-linear", "lcc-classifier", "lcc-regressor"])
def test_models_of_format_1_still_predict_what_they_did(name):
    """The files in released/ stand for those that users hold. They are never written again."""
    model = load(RELEASED / f"v1-{name}.npz")
    with np.load(RELEASED / "v1-expected.npz") as expected:
        answer = getattr(model, "decision_function", model.predict)(expected["X"])
        assert_close(answer, expected[name], AGREEMENT)
    assert len(model.history_["objective"]) == 2
    assert list(getattr(model, "classes_", "abc")) == list("abc")
