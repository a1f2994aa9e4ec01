import numpy as np
import pytest

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor, fast, load
from sparseref.experiments.digits import load_digits
from sparseref.lcc.bound import counting_bound
from tolerances import AGREEMENT, assert_close

POINTS = np.stack(np.meshgrid(*[np.linspace(-1, 1, 12)] * 2), axis=-1).reshape(-1, 2)
SIGNAL = np.sin(2 * POINTS[:, 0]) + POINTS[:, 1] ** 2


def draw(n, rng):
    """A uniform one of the POINTS, and its SIGNAL ± 0.1: the true risk is a finite sum."""
    i = rng.integers(len(POINTS), size=n)
    return POINTS[i], SIGNAL[i] + rng.choice([-0.1, 0.1], size=n)


@pytest.mark.parametrize("method", ["same-sample", "stability", "split-sample", "rademacher", "hold-out"])
def test_a_regressors_true_risk_lies_below_its_bound(method):
    rng = np.random.default_rng(0)
    X, y = draw(4000, rng)
    seen = slice(500) if method in ("same-sample", "stability") else slice(3500, None)
    model = SupervisedLCCRegressor(6, max_iter=3).fit(X[seen], y[seen])
    certificate = model.certify(X[:3500], y[:3500], method, max_error=1.5)
    errors = certificate.model.predict(POINTS) - SIGNAL + [[-0.1], [0.1]]
    assert np.minimum(errors**2, 1.5**2).mean() <= certificate.bound
    says_something = 1.5**2 / 2 if method in ("rademacher", "stability") else certificate.constant
    assert certificate.bound < says_something
    assert_close(certificate.empirical, np.minimum((certificate.model.predict(X) - y)[:3500] ** 2, 1.5**2).mean())


@pytest.mark.parametrize("method", ["same-sample", "stability", "split-sample", "hold-out"])
def test_a_classifiers_true_risk_lies_below_its_bound(method):
    rng = np.random.default_rng(0)
    X, y = draw(4000, rng)
    seen = slice(500) if method in ("same-sample", "stability") else slice(3500, None)
    model = SupervisedLCCClassifier(4, max_iter=3).fit(X[seen], y[seen] > 0.4)
    certificate = model.certify(X[:3500], y[:3500] > 0.4, method)
    true_risk = np.mean(certificate.model.predict(POINTS) != (np.add.outer([-0.1, 0.1], SIGNAL) > 0.4))
    assert true_risk <= certificate.bound < 0.8
    assert_close(certificate.empirical, 1 - certificate.model.score(X[:3500], y[:3500] > 0.4))


@pytest.mark.parametrize("seed", range(3))
def test_on_coin_flips_counting_only_the_head_fails_and_the_certificate_holds(seed):
    rng = np.random.default_rng(seed)
    X, coins = rng.normal(size=(200, 1000)), rng.integers(2, size=200)  # every model has a true risk of one half
    model = SupervisedLCCClassifier(2, lambda_c=0.001).fit(X, coins)
    head_only = counting_bound(1 - model.score(X, coins), 200, bits=3 * 8, delta=0.05)
    assert head_only < 0.25
    assert min(model.certify(X, coins, method).bound for method in ("same-sample", "stability")) >= 0.5
    with pytest.raises(ValueError, match="seems to be that data"):
        model.certify(X[::-1], coins[::-1], "split-sample")


def test_on_real_digits_the_bound_beats_every_constant_predictor():
    images, digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits))
    first, second = order[:1000], order[1000:]
    model = SupervisedLCCClassifier(16, max_iter=4).fit(images[first], digits[first])
    assert model.certify(images[second], digits[second], "split-sample").bound < 0.6  # a constant errs on 0.9


def test_a_class_that_the_model_never_saw_counts_as_an_error():
    X, y = draw(200, np.random.default_rng(0))
    model = SupervisedLCCClassifier(4, max_iter=1).fit(X[:100], (y[:100] > 0.4).astype(int))
    assert model.certify(X[100:], np.full(100, 7), "split-sample").bound == 1


def test_a_certificate_prints_its_bound_and_assumptions_and_keeps_the_units_of_the_targets():
    X, y = draw(300, np.random.default_rng(0))
    one, thousand = (
        SupervisedLCCRegressor(4, max_iter=1).fit(X[:100], unit * y[:100]).certify(X[100:], unit * y[100:], "hold-out")
        for unit in (1, 1000)
    )
    assert_close(thousand.bound, 1e6 * one.bound, AGREEMENT)
    shown = float(str(one).split("at most ")[1].split()[0].rstrip("."))
    assert one.bound <= shown < 1.001 * one.bound and "probability 0.95," in str(one)
    assert "fitted without these samples" in str(one)


@pytest.mark.parametrize(("options", "message"), [
    ({"method": "best"}, "method"), ({"delta": 0}, "delta"), ({"delta": 1}, "delta"),
    ({"max_error": 1}, "max_error is for a regressor"), ({"method": "rademacher"}, "one target"),
])
def test_a_bad_request_is_named(options, message):
    X, y = draw(60, np.random.default_rng(0))
    with pytest.raises(ValueError, match=message):
        SupervisedLCCClassifier(3, max_iter=1).fit(X[:30], y[:30] > 0.4).certify(X[30:], y[30:] > 0.4, **options)


def test_on_the_bundled_digits_the_same_sample_bound_beats_a_constant():
    images, digits = load_digits()
    certificate = SupervisedLCCClassifier(10, max_iter=4).fit(images, digits).certify(images, digits)
    assert certificate.bound < 0.8 < certificate.constant


def test_stability_certifies_the_fitted_model_itself_even_with_a_module_for_its_backend():
    X, y = draw(300, np.random.default_rng(0))
    model = SupervisedLCCRegressor(4, max_iter=2, backend=fast).fit(X, y)
    certificate = model.certify(X, y, "stability")
    assert np.array_equal(certificate.model.predict(POINTS), model.predict(POINTS))
    assert certificate.empirical < certificate.worst < certificate.bound


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("first", [None, "same-sample", "split-sample", "rademacher"])
def test_rows_that_shaped_a_model_are_refused_as_new_even_after_saving(offset, first, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(120, 3)) + offset, np.arange(120.0) % 2
    model = SupervisedLCCRegressor(3, max_iter=1).fit(X[:40], y[:40])
    (model.certify(X[40:80], y[40:80], first).model if first else model).save(tmp_path / "model")
    model = load(tmp_path / "model")
    for rows in [slice(39, None, -1), slice(40, 80)][: 2 if first else 1]:
        with pytest.raises(ValueError, match="seems to be that data"):
            model.certify(X[rows], y[rows], "hold-out")
    assert model.certify(X[80:], y[80:], "hold-out").n == 40
