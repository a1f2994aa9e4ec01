"""A certificate is never false because its rows were trained on."""

import io
import pickle

import numpy as np
import pytest
from scipy.stats import beta

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor, load
from sparseref.experiments.digits import load_digits
from sparseref.lcc.bound import counting_bound
from tolerances import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 50))
COINS = RNG.integers(0, 2, 200)  # so every model has a true error of one half


def fitted(rows, labels=None):
    return SupervisedLCCClassifier(2, max_iter=1).fit(rows, np.arange(len(rows)) % 2 if labels is None else labels)


def share_charged(model, rows):
    """With labels that the model gets right, only the rows that are taken for copies have a loss."""
    return model.certify(rows, model.predict(rows), "hold-out").worst or 0


def through_text(form):
    def written_and_read(rows):
        file = io.StringIO()
        np.savetxt(file, rows, fmt=form)
        return np.loadtxt(io.StringIO(file.getvalue()), ndmin=2)

    return written_and_read


CHANGES = {
    "exact": np.copy,
    "float32": lambda rows: rows.astype(np.float32),
    "float16": lambda rows: rows.astype(np.float16),
    "integers": lambda rows: rows.astype(int),
    **{form: through_text(form) for form in ("%.1f", "%.4f", "%.3g", "%.8e")},
}
TRAINING = {
    "plain": X,
    "doubled": np.r_[X, X],
    "oversampled": np.r_[X, np.repeat(X[:10], 30, axis=0)],
    "with its own float32 copy": np.r_[X, X.astype(np.float32)],
    "with rows drawn between others": np.r_[X, X[:50] + RNG.random((50, 1)) * (X[50:100] - X[:50])],
}


@pytest.mark.parametrize("training", TRAINING)
def test_training_rows_are_refused_however_they_repeat_and_were_stored(training):
    model = fitted(TRAINING[training])
    for change in CHANGES.values():
        with pytest.raises(ValueError, match="120 of the 120 rows of X are copies"):
            model.certify(change(X[:120]), COINS[:120], "hold-out")


@pytest.mark.parametrize("training", ["plain", "doubled", "oversampled"])
def test_repeats_do_not_hide_copies_that_were_rounded_in_other_units(training):
    with pytest.raises(ValueError, match="120 of the 120 rows of X are copies"):
        fitted(TRAINING[training]).certify((np.pi * X[:120]).round(2) / np.pi, COINS[:120], "hold-out")


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("width", "offset"), [(1, 0), (2, 1000), (5, 0)])
def test_copies_are_found_in_a_narrow_table_whichever_side_was_rounded(change, width, offset):
    rows = offset + 10 * np.random.default_rng(0).normal(size=(2000, width))
    for training, given in [(rows, CHANGES[change](rows)), (CHANGES[change](rows), rows)]:
        with pytest.raises(ValueError, match="300 of the 300 rows of X are copies"):
            fitted(training).certify(given[:300], np.arange(300) % 2, "hold-out")


@pytest.mark.parametrize("change", [through_text("%.1f"), through_text("%.3g"), lambda rows: rows.round(1)])
def test_copies_are_found_whichever_way_numbers_halfway_were_rounded(change):
    rows = np.random.default_rng(0).integers(1000, 1200, size=(1000, 4)) / 100
    with pytest.raises(ValueError, match="300 of the 300 rows of X are copies"):
        fitted(rows).certify(change(rows[:300]), np.arange(300) % 2, "hold-out")


@pytest.mark.parametrize("table", [
    lambda rng: rng.normal(size=(4000, 1)), lambda rng: rng.normal(size=(4000, 3)),
    lambda rng: rng.standard_cauchy(size=(4000, 20)), lambda rng: rng.permutation(load_digits()[0]),
], ids=["one column", "three", "heavy tails", "digits"])
def test_under_one_percent_of_new_rows_are_charged(table):
    rows = table(np.random.default_rng(0))
    assert share_charged(fitted(rows[:2000]), rows[2000:]) < 0.01


def test_a_few_training_rows_among_new_ones_count_as_errors_and_cannot_lower_the_bound():
    model = SupervisedLCCClassifier(max_iter=3).fit(X[:100], COINS[:100])
    certificate = model.certify(X[60:].round(4), COINS[60:], "hold-out")
    errors = np.sum(model.predict(X[100:].round(4)) != COINS[100:])
    assert_close(certificate.bound, counting_bound((errors + 40) / 140, 140, 0, 0.05))
    assert certificate.bound > beta.ppf(0.95, errors + 1, 100 - errors)  # the exact bound from the new rows alone
    assert_close(certificate.empirical, 1 - model.score(X[60:].round(4), COINS[60:]))
    assert "full losses (40)" in str(certificate)
    assert "too weak" in str(certificate)  # no model beats a constant on coin flips


def test_rows_that_recur_by_nature_need_the_caller_s_word_and_then_cost_nothing():
    labels = np.arange(400) % 8
    model = SupervisedLCCClassifier(8, max_iter=1).fit(np.eye(8)[labels], labels)
    with pytest.raises(ValueError, match="independent=True"):
        model.certify(np.eye(8)[labels], labels, "hold-out")
    certificate = model.certify(np.eye(8)[labels], labels, "hold-out", independent=True)
    assert_close(certificate.bound, 1 - 0.05 ** (1 / 400))
    assert "not checked" in str(certificate)
    assert "too weak" not in str(certificate)


def test_a_later_change_to_the_caller_s_array_does_not_hide_its_rows():
    rows = X.copy()
    model = fitted(rows)
    rows[:] = 0
    with pytest.raises(ValueError, match="are copies"):
        model.certify(X, COINS, "hold-out")


@pytest.mark.parametrize("first", ["same-sample", "split-sample", "rademacher"])
def test_rows_that_shaped_a_certified_model_are_not_new_to_it(first):
    model = SupervisedLCCRegressor(3, max_iter=1).fit(X[:40], COINS[:40])
    certified = model.certify(X[40:80], COINS[40:80], first).model
    for rows in (slice(40), slice(40, 80)):
        with pytest.raises(ValueError, match="are copies"):
            certified.certify(X[rows], COINS[rows], "hold-out")
    assert certified.certify(X[80:], COINS[80:], "hold-out").worst is None
    assert model.certify(X[40:80], COINS[40:80], "hold-out").worst is None


@pytest.mark.parametrize("method", ["split-sample", "rademacher", "hold-out"])
def test_a_model_that_cannot_check_refuses_without_the_caller_s_word(method, tmp_path):
    model = SupervisedLCCRegressor(3, max_iter=1).fit(X[:100], COINS[:100])
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    request = X[100:], COINS[100:], method
    for blind in (loaded, pickle.loads(pickle.dumps(model)), loaded.certify(X[:50], COINS[:50]).model):
        with pytest.raises(ValueError, match="keeps no training rows"):
            blind.certify(*request)
    assert loaded.certify(*request, independent=True).bound == model.certify(*request).bound
