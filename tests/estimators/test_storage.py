import copy
import json
import pickle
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
    kept = {name: value for name, value in vars(model).items() if name != "_tables_seen_"}
    if hasattr(model, "W_"):
        del kept["A_"]
    np.testing.assert_equal(vars(loaded), kept)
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
    ({"header": json.dumps({"format": "sparseref model", "version": 4})}, "newer format version 4.*upgrade"),
])
def test_a_foreign_or_newer_file_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "other.npz")


@pytest.mark.parametrize("file", sorted(RELEASED.glob("v?-[lm][cr]c-*.npz")), ids=lambda file: file.stem)
def test_models_of_earlier_formats_open_whole_and_predict_what_they_did(file, path):
    """The files in released/ stand for those that users hold. They are never written again."""
    version, name = file.stem.split("-", 1)
    with np.load(file) as entries:
        stored = dict(entries)
    header = json.loads(stored.pop("header").item())
    expected = MORE if version == "v1" and name in MORE else dict(np.load(RELEASED / f"{version}-expected.npz"))
    rows = (1 + expected["X"] @ expected["training"].T) ** 2 if name == "mrc-precomputed" else expected["X"]
    load(file).save(path)
    opened, saved_again = load(file), load(path)
    for model in (opened, saved_again):
        assert_close(getattr(model, "decision_function", model.predict)(rows), expected[name], AGREEMENT)
        if f"{name}-classes" in expected:
            assert np.array_equal(model.predict(rows), expected[f"{name}-classes"])
        for key, array in stored.items():
            field, _, entry = key.partition(".")
            if field in ("_digests_", "_seen_") or (name, field, model) == ("mrc-linear", "A_", saved_again):
                assert not hasattr(model, field) and key not in np.load(path)
            else:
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


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_model_of_an_earlier_format_needs_the_word_that_rows_are_new(version):
    model = load(RELEASED / f"{version}-lcc-certified.npz")
    rows = np.random.default_rng(0).normal(size=(9, model.n_features_in_))
    with pytest.raises(ValueError, match="independent=True"):
        model.certify(rows, model.predict(rows), "hold-out")
    assert model.certify(rows, model.predict(rows), "hold-out", independent=True).empirical < AGREEMENT


def certified(rows, labels):
    model = SupervisedLCCRegressor(4, max_iter=1).fit(rows[::2], labels[::2])
    return model.certify(rows[1::2], labels[1::2], "split-sample")


@pytest.mark.parametrize("make", [
    SupervisedLCCClassifier(4, max_iter=1).fit, SupervisedLCCRegressor(4, max_iter=1).fit, certified,
    MaxResidualClassifier(4, 3, kernel="linear", max_iter=1).fit,
], ids=["LCC classifier", "LCC regressor", "a certificate", "linear MRC"])
def test_a_file_or_a_pickle_holds_less_than_a_bit_for_each_further_row(make, path):
    def sizes(size):
        made = make(*blobs(size=size))
        getattr(made, "model", made).save(path)
        return np.array([path.stat().st_size, len(pickle.dumps(made))])

    assert np.all(sizes(1000) - sizes(100) < 3 * 900 / 8)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_in_memory_keeps_what_a_file_leaves_out(duplicate):
    assert duplicate(MaxResidualClassifier(kernel="linear", max_iter=1, backend=steps).fit(X, y)).A_.shape[0] == len(X)
    with pytest.raises(ValueError, match="are copies"):
        duplicate(SupervisedLCCRegressor(3, max_iter=1).fit(X, y)).certify(X, y, "hold-out")
