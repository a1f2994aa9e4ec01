from types import SimpleNamespace

import numpy as np
import pytest

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor, fast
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
    certificate = model.certify(X[:3500], y[:3500], method, max_error=1.5, independent=True)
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
    certificate = model.certify(X[:3500], y[:3500] > 0.4, method, independent=True)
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
    with pytest.raises(ValueError, match="are copies"):
        model.certify(X[::-1], coins[::-1], "split-sample")


def test_the_figure_to_beat_is_the_loss_of_the_best_constant():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.tile([0, 0, 0, 8], 10)
    regressor = SupervisedLCCRegressor(3, max_iter=1).fit(X[:20], y[:20])
    classifier = SupervisedLCCClassifier(3, max_iter=1).fit(X[:20], y[:20])
    assert classifier.certify(X[20:], y[20:], "hold-out").constant == 1 / 4
    for cap, least in [(8, (3 * 2**2 + 6**2) / 4), (1, 1 / 4)]:  # at the mean; and under a low cap, at the mode
        assert_close(regressor.certify(X[20:], y[20:], "hold-out", max_error=cap).constant, least)


@pytest.mark.filterwarnings("ignore:.*all-zero code")
def test_a_tie_counts_as_an_error_since_the_tie_rule_is_not_paid_for():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    model = SupervisedLCCClassifier(3, lambda_c=1e9, max_iter=1).fit(X[:20], y[:20])
    assert model.certify(X[20:], y[20:], "hold-out").bound == 1


def test_a_class_that_the_model_never_saw_counts_as_an_error():
    X, y = draw(200, np.random.default_rng(0))
    model = SupervisedLCCClassifier(4, max_iter=1).fit(X[:100], (y[:100] > 0.4).astype(int))
    assert model.certify(X[100:], np.full(100, 7), "split-sample", independent=True).bound == 1


def test_a_certificate_prints_its_bound_and_assumptions_and_keeps_the_units_of_the_targets():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X[:, 0] ** 2
    one, thousand = (
        SupervisedLCCRegressor(4, max_iter=1).fit(X[:100], unit * y[:100]).certify(X[100:], unit * y[100:], "hold-out")
        for unit in (1, 1000)
    )
    assert_close(thousand.bound, 1e6 * one.bound, AGREEMENT)
    shown = float(str(one).split("at most ")[1].split()[0].rstrip("."))
    assert one.bound <= shown < 1.001 * one.bound and "probability 0.95," in str(one)
    assert "fitted without these samples" in str(one) and "- the backend computes" in str(one)


@pytest.mark.parametrize(("cap", "shown"), [(1.23456, "1.234^2"), (0.3, "0.3^2"), (99999, "99990^2")])
def test_the_printed_cap_is_rounded_down_since_the_bound_holds_for_no_higher_one(cap, shown):
    X, y = draw(60, np.random.default_rng(0))
    model = SupervisedLCCRegressor(3, max_iter=1).fit(X[:30], y[:30])
    assert shown in str(model.certify(X[30:], y[30:], "hold-out", max_error=cap))


@pytest.mark.parametrize(("options", "message"), [
    ({"method": "best"}, "method"), ({"delta": 0}, "delta"), ({"delta": 1}, "delta"),
    ({"independent": "no"}, "independent"),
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


def test_a_same_sample_certificate_fits_the_model_s_own_kind_of_head_once():
    calls = []

    def ridge(S, Y, lambda_r):
        calls.append(S)
        return fast.ridge(S, -Y, lambda_r)  # a head that shows in the result

    X, _ = draw(3000, np.random.default_rng(0))
    model = SupervisedLCCClassifier(4, max_iter=1).fit(X, X[:, 0] > 0)
    assert model.certify(X, X[:, 0] > 0).empirical < 0.1
    assert model.set_params(backend=SimpleNamespace(ridge=ridge)).certify(X, X[:, 0] > 0).empirical > 0.4
    assert len(calls) == 1


def test_stability_certifies_the_fitted_model_itself_even_with_a_module_for_its_backend():
    X, y = draw(300, np.random.default_rng(0))
    model = SupervisedLCCRegressor(4, max_iter=2, backend=fast).fit(X, y)
    certificate = model.certify(X, y, "stability")
    assert np.array_equal(certificate.model.predict(POINTS), model.predict(POINTS))
    assert certificate.empirical < certificate.worst < certificate.bound


def test_new_samples_with_the_mean_of_the_old_ones_are_certified():
    old, new = (X - X.mean(axis=0) for X in np.random.default_rng(0).normal(size=(2, 100, 2)))
    model = SupervisedLCCClassifier(4, max_iter=1).fit(old, old[:, 0] > 0)
    assert_close(model.certify(new, new[:, 0] > 0, "hold-out").empirical, 1 - model.score(new, new[:, 0] > 0))


def test_a_certificate_is_refused_for_a_feature_map_that_its_theorem_does_not_cover():
    def with_codes(code):
        return SupervisedLCCRegressor(3, max_iter=1, backend=SimpleNamespace(lcc_code=code)).fit(X[:50], y[:50])

    X, y = draw(100, np.random.default_rng(0))
    port, other, of_the_batch = map(with_codes, [
        lambda **arguments: fast.lcc_code(**arguments), lambda X, B, lambda_c: np.tanh(B.T @ X),
        lambda X, B, lambda_c: B.T @ (X - X.mean(axis=1, keepdims=True)),
    ])
    assert_close(port.certify(X, y, "stability").bound, with_codes(fast.lcc_code).certify(X, y, "stability").bound)
    with pytest.raises(ValueError, match="proved for the feature map"):
        other.certify(X, y, "stability")
    assert "backend's lcc_code is one function" in str(other.certify(X[50:], y[50:], "hold-out"))
    with pytest.raises(ValueError, match="one fixed feature map"):
        of_the_batch.certify(X[50:], y[50:], "hold-out")


@pytest.mark.parametrize("method", ["same-sample", "split-sample"])
def test_a_rounded_head_keeps_the_target_in_small_units(method):
    X = np.random.default_rng(0).normal(size=(800, 2))
    Y = X * [1e4, 1]
    model = SupervisedLCCRegressor(4, max_iter=1).fit(X[:100], Y[:100] + np.array([5e3, 0.5]))
    certificate = model.certify(X[100:], Y[100:], method, max_error=1e4)
    errors = (certificate.model.predict(X) - Y)[100:]
    assert np.all(errors.std(axis=0) < 0.3 * Y.std(axis=0))
    assert_close(certificate.empirical, np.minimum(np.mean(errors**2, axis=1), 1e8).mean())
