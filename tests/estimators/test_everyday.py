"""Everyday tables: few distinct rows, missing values, sentinels, and arguments changed after the fit."""

import cProfile
import json
import pstats
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mrc_problems import blobs
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, SupervisedLCCRegressor, load
from sparseref.experiments.digits import load_digits
from sparseref.fast import lcc as fast_lcc
from tolerances import AGREEMENT, assert_close

X, y = blobs()
MODELS = [MaxResidualClassifier, SupervisedLCCClassifier, SupervisedLCCRegressor]
each_model = pytest.mark.parametrize("Model", MODELS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", [
    lambda level: (np.eye(8)[level % 8], level % 2), lambda level: (level[:, None] % 5, level % 5 > 2),
    lambda level: ((level[:, None] >> np.arange(4)) & 1, level % 4 == 3),
    lambda level: (np.column_stack([level % 5, level // 5 % 5]), level % 5 + level // 5 % 5 > 4),
], ids=["one-hot", "a rating", "binary", "two ratings"])
def test_on_few_distinct_rows_with_noisy_labels_the_defaults_find_the_true_rule(table):
    rng = np.random.default_rng(0)
    rows, truth = table(rng.integers(400, size=600))
    model = MaxResidualClassifier().fit(rows, (truth > 0) ^ (rng.random(600) < 0.1))
    assert model.score(rows, truth > 0) == 1


def test_residuals_that_tie_or_vanish_get_a_warning():
    rng = np.random.default_rng(0)
    level = rng.integers(8, size=600)
    with pytest.warns(UserWarning, match="cannot be told apart"):
        MaxResidualClassifier(n_atoms=33).fit(np.eye(8)[level], (level % 2 > 0) ^ (rng.random(600) < 0.1))
    with pytest.warns(UserWarning, match="cannot be told apart"):  # all that is left is a faint column of noise
        MaxResidualClassifier(4, 5, 3, "linear", max_iter=1).fit(X[:, :4] * [1, 1, 1, 1e-2], y)


@pytest.mark.parametrize("size", [5, 6])
def test_vanishing_residuals_get_a_warning_although_samples_that_are_atoms_come_out_right(size):
    images, digits = load_digits()
    few = np.concatenate([np.flatnonzero(digits == digit)[:size] for digit in range(10)])
    with pytest.warns(UserWarning, match="cannot be told apart"):
        model = MaxResidualClassifier(5, 5, 3).fit(images[few], digits[few])
    assert model.score(images[few], digits[few]) > 0.8 and model.score(images[::7], digits[::7]) < 0.5


@pytest.mark.filterwarnings("error")
def test_samples_that_are_atoms_get_no_warning_where_there_are_dimensions_enough():
    images, digits = load_digits()
    few = np.concatenate([np.flatnonzero(digits == digit)[:5] for digit in range(10)])
    assert MaxResidualClassifier(40, 5, 3).fit(images[few], digits[few]).score(images[::7], digits[::7]) > 0.55


@pytest.mark.filterwarnings("error")
def test_a_row_with_several_labels_gets_its_commonest_one_however_few_such_rows_there_are():
    level = np.arange(800) % 8
    labels = level % 2
    labels[:320:8] = 1  # level 0 alone is contested, by 40 rows against 60
    for seed in range(5):
        model = MaxResidualClassifier(max_iter=2, random_state=seed).fit(np.eye(8)[level], labels)
        assert model.predict(np.eye(8)).tolist() == [0, 1] * 4
        assert model.n_atoms_.tolist() == [4, 4]


def spoilt(column, value):
    column = column.copy()
    column[4] = value
    return column


FRAME = pd.DataFrame(X, columns=list("abcdefgh"))
SPANS = (1000 * X).astype("timedelta64[s]")
DAYS = np.datetime64("2020-01-01") + np.arange(len(X))


@each_model
@pytest.mark.parametrize(
    "table",
    [
        FRAME.assign(c=spoilt(FRAME["c"].astype("Float64"), pd.NA)),
        FRAME.assign(c=spoilt(FRAME["c"].astype(object), None)),
        FRAME.assign(c=spoilt(DAYS, np.datetime64("NaT"))),
        FRAME.assign(c=spoilt(FRAME["c"].astype(object), "n/a")),
        FRAME.assign(c=spoilt(pd.Series(y).astype("category"), np.nan)),
        pl.DataFrame(X, schema=list("abcdefgh")).with_columns(c=pl.Series(spoilt(X[:, 2].tolist(), None))),
    ],
    ids=["NA", "None", "NaT", "text", "category", "polars"],
)
def test_a_missing_value_or_text_in_a_frame_is_named_by_row_and_column(Model, table):
    with pytest.raises(ValueError, match="row 4, column 'c'"):
        Model().fit(table, y)


@each_model
@pytest.mark.parametrize("targets", [
    spoilt(DAYS - DAYS[0], np.timedelta64("NaT")), spoilt(DAYS, np.datetime64("NaT")), spoilt(y.tolist(), None),
    spoilt(pd.Series(y, dtype="Int64"), pd.NA), spoilt(pd.Series(y, dtype="string"), pd.NA),
    spoilt(y.astype(str).tolist(), np.nan), np.ma.masked_array(y, np.arange(len(y)) == 4),
], ids=["timedelta", "date", "None", "NA", "string", "NaN in text", "masked"])
def test_a_missing_target_is_named_by_its_row(Model, targets):
    with pytest.raises(ValueError, match=r"y .*row 4"):
        Model().fit(X, targets)


@pytest.mark.parametrize("Model", MODELS[:2])
def test_labels_of_another_type_than_in_fit_are_refused(Model):
    for fitted, scored in [(y, y.astype(str)), (y.astype(str), y), (y.astype(str), y.astype(bytes))]:
        with pytest.raises(ValueError, match="type that fit saw"):
            Model(max_iter=1).fit(X, fitted).score(X, scored)
    model = Model(max_iter=1).fit(X, y)
    assert model.score(X, y.astype(float)) == np.mean(model.predict(X) == y)


@each_model
@pytest.mark.parametrize("table", [
    SPANS, pd.DataFrame(SPANS), [[span, 1.5] for span in SPANS[:, 0]],
    pl.DataFrame({"a": SPANS[:, 0].astype("timedelta64[ms]"), "b": X[:, 1]}),
    pa.table({"a": SPANS[:, 0], "b": X[:, 1]}),
], ids=["array", "pandas", "list", "polars", "arrow"])
def test_time_spans_are_refused_since_their_numbers_depend_on_a_unit(Model, table):
    with pytest.raises(ValueError, match="X holds dates or time spans"):
        Model().fit(table, y)


def test_time_spans_and_masked_rows_are_refused_at_every_method():
    model, masked = SupervisedLCCRegressor(3, max_iter=1).fit(X, y), np.ma.masked_equal(spoilt(X, -999), -999)
    for table, cause in [(SPANS, "time spans"), (masked, "masked .*row 4"), (list(masked), "masked .*row 4")]:
        for method in (model.predict, model.transform):
            with pytest.raises(ValueError, match=cause):
                method(table)
        for method in (model.fit, model.score, model.certify):
            for arguments in [(table, y), (X, table)]:
                with pytest.raises(ValueError, match=cause):
                    method(*arguments)


@pytest.mark.parametrize("Model", MODELS[:2])
@pytest.mark.parametrize("names", [[1, 2**63 + 1, 2**63 + 2], [-1, 2**63, 2**63 + 1], [1.0, 2**53, 2**53 + 1]])
def test_huge_integer_labels_stay_apart(Model, names):
    labels = [names[c] for c in y]
    model = Model(max_iter=1).fit(X, labels)
    assert model.predict(X).tolist() == labels and model.score(X, labels) == 1


def test_prices_given_to_a_classifier_are_doubted():
    with pytest.warns(UserWarning, match="60 classes in 60 samples, so this looks like a regression"):
        SupervisedLCCClassifier(max_iter=1).fit(X, 1000 * np.arange(60))


@each_model
def test_a_callback_may_keep_each_iteration_s_model_and_stops_the_fit_only_with_true(Model):
    seen = []
    Model(6, max_iter=3).fit(X, y, callback=lambda model: seen.append(model) or 0.93)
    assert [len(model.history_["objective"]) for model in seen] == [model.n_iter_ for model in seen] == [1, 2, 3]
    alone = Model(6, max_iter=2).fit(X, y)
    for method in ("transform", "predict"):
        assert_close(getattr(seen[1], method)(X), getattr(alone, method)(X))
    assert Model(6).fit(X, y, callback=lambda model: np.int64(model.n_iter_) == 2).n_iter_ == 2


@each_model
@pytest.mark.parametrize(("rows", "value"), [([7], 999), ([7], 1e9), (slice(7, None, 10), -999)])
def test_a_sentinel_is_named_and_neither_slows_nor_spoils_the_fit(Model, rows, value, monkeypatch):
    slow, solve = [], fast_lcc.weighted_lasso
    monkeypatch.setattr(fast_lcc, "weighted_lasso", lambda *problem: slow.append(1) or solve(*problem))
    clean, new = np.random.default_rng(0).normal(size=(2, 300, 4))
    dirty, targets = clean.copy(), clean[:, 0] > 0
    dirty[rows, 2] = value
    with pytest.warns(UserWarning, match=r"far from the rest, most of all row \d*7, with .* in column 2"):
        model = Model(max_iter=3).fit(dirty, targets)
    assert len(slow) < 0.02 * 4 * 300
    assert model.score(new, new[:, 0] > 0) > Model(max_iter=3).fit(clean, targets).score(new, new[:, 0] > 0) - 0.05


@pytest.mark.parametrize(("Model", "changes"), [
    (MaxResidualClassifier, {"kernel": "poly", "degree": 2, "test_codes": "collaborative", "l1_penalty": 1}),
    (SupervisedLCCRegressor, {"lambda_c": 5, "constant": 0, "loss": "absolute", "head": "loss"}),
])
def test_arguments_changed_after_a_fit_change_nothing_until_the_next_one(Model, changes, tmp_path):
    model = Model(max_iter=2).fit(X, y)
    outputs = "residuals" if Model is MaxResidualClassifier else "predict"
    before = getattr(model, outputs)(X), model.transform(X)
    model.set_params(**changes).save(tmp_path / "model")
    for each in (model, load(tmp_path / "model")):
        np.testing.assert_equal((getattr(each, outputs)(X), each.transform(X)), before)
    assert model.get_params().items() >= changes.items()


def test_a_centred_float32_kernel_is_accepted_with_its_true_rank():
    points = (X[:, :4] + 8).astype(np.float32)
    K = points @ points.T
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    assert MaxResidualClassifier(kernel="precomputed", max_iter=1).fit(K, y).n_components_ == 4


def test_a_nearly_constant_rbf_kernel_that_was_centred_in_float32_is_accepted():
    K = np.exp(-1e-5 * np.sum((X[:, None] - X) ** 2, axis=2)).astype(np.float32)
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    assert MaxResidualClassifier(kernel="precomputed", max_iter=1).fit(K, y).score(K, y) > 0.9


@each_model
@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_an_arrow_table_is_read_by_the_names_of_its_columns(Model, make):
    table = make(dict(zip("abcdefgh", X.T, strict=True)))
    model = Model(max_iter=1).fit(table, pa.chunked_array([y]))
    assert list(model.feature_names_in_) == list("abcdefgh")
    assert_close(model.transform(table.slice(5, 9)), Model(max_iter=1).fit(X, y).transform(X[5:14]), AGREEMENT)
    with pytest.raises(ValueError, match="order differs"):
        model.predict(table.select(list("bacdefgh")))


@each_model
def test_names_for_the_output_are_given_only_for_the_input_that_fit_saw(Model):
    named, unnamed = Model(4, max_iter=1).fit(FRAME, y), Model(4, max_iter=1).fit(X, y)
    assert len(named.get_feature_names_out(FRAME.columns)) == len(unnamed.get_feature_names_out(list("stuvwxyz"))) == 4
    for model, names in [(named, list("stuvwxyz")), (named, ["wrong"]), (unnamed, ["wrong"])]:
        with pytest.raises(ValueError, match="input_features"):
            model.get_feature_names_out(names)


def test_a_list_of_lists_is_checked_without_a_call_for_each_number():
    model, profile = SupervisedLCCRegressor(2, max_iter=1).fit(np.tile(X, 25), y), cProfile.Profile()
    rows = np.tile(X, (5, 25))
    profile.runcall(model.predict, rows.tolist())
    assert pstats.Stats(profile).total_calls < rows.size / 4


def test_a_sound_file_is_not_called_damaged_when_memory_runs_out(tmp_path, monkeypatch):
    def exhausted(*arguments, **options):
        raise MemoryError

    MaxResidualClassifier(max_iter=1).fit(X, y).save(tmp_path / "model")
    monkeypatch.setattr(np.lib.npyio.NpzFile, "__getitem__", exhausted)
    with pytest.raises(MemoryError, match="memory ran out while reading"):
        load(tmp_path / "model")


@each_model
def test_a_model_whose_arrays_do_not_fit_together_is_refused(Model, tmp_path):
    Model(max_iter=1).fit(X, y).save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    header = json.loads(arrays["header"].item())
    for name in {name for name in arrays if name.endswith("_")}:
        without = json.dumps(header | {"learned": {k: v for k, v in header["learned"].items() if k != name}})
        optional = name.startswith("_landmark")  # files of format 1 lack them
        for change in [{name: arrays[name][:-1]}] + [{"header": without}] * (not optional):
            np.savez(tmp_path / "cut.npz", **arrays | change)
            with pytest.raises(ValueError, match=r"cut\.npz .* damaged"):
                load(tmp_path / "cut.npz")


def test_a_model_saved_onto_a_folder_names_the_user_s_path(tmp_path):
    with pytest.raises(OSError, match=re.escape(f"{tmp_path}'")):
        MaxResidualClassifier(max_iter=1).fit(X, y).save(tmp_path)


@each_model
def test_a_polars_frame_goes_in_and_comes_out(Model):
    frame = pl.DataFrame(X, schema=list("abcdefgh"))
    model = Model(max_iter=1).set_output(transform="polars").fit(frame, pl.Series(y))
    assert_close(model.transform(frame).to_numpy(), Model(max_iter=1).fit_transform(X, y), AGREEMENT)
