"""Losses with a kink, and the head that minimises any loss."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog, minimize, minimize_scalar
from scipy.special import logsumexp, softmax

from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor, fast, lcc, load
from sparseref.experiments.digits import load_digits
from sparseref.lcc import Loss
from sparseref.lcc.loss import ABSOLUTE, HINGE, LOGISTIC, MU, SQUARED
from sparseref.lcc.risk import loss_head
from tolerances import AGREEMENT, ROUNDING, assert_close

RNG = np.random.default_rng(0)
S = RNG.normal(size=(4, 60)) + 1
Y = np.sign(S[:2] - 1 + RNG.normal(size=(2, 60)))
FORMULAS = {"hinge": lambda f, y: max(0, 1 - y * f), "absolute": lambda f, y: abs(f - y)}
HUBER = Loss(
    value=lambda F, Y: float(np.sum(np.where(abs(F - Y) < 0.3, (F - Y) ** 2, 0.6 * abs(F - Y) - 0.09))),
    targets=lambda F, Y: F - np.clip(F - Y, -0.3, 0.3), curvature=1,
)
SOFTMAX = Loss(  # its rows interact
    value=lambda F, Y: float(np.sum(logsumexp(F, axis=0) - np.sum(F * softmax(Y, axis=0), axis=0))),
    targets=lambda F, Y: F - 2 * (softmax(F, axis=0) - softmax(Y, axis=0)), curvature=0.25,
)
STOPPED = 1e-6  # about the square root of the rounding of a cost, at which the peers' solvers stop


@pytest.mark.parametrize(("name", "loss"), [("hinge", HINGE), ("absolute", ABSOLUTE)])
@pytest.mark.parametrize("f", [-3, -1.1, -0.9, 0, 0.8, 1, 1.2])
@pytest.mark.parametrize("y", [-1, 1])
def test_the_envelope_is_moreau_s_and_lies_within_half_mu_below_the_loss(name, loss, f, y):
    F, Y, kinked = np.array([[f]], float), np.array([[y]], float), FORMULAS[name]
    least = minimize_scalar(lambda p: kinked(p, y) + (p - f) ** 2 / (2 * MU), bracket=(-5, 5), tol=1e-12)
    assert_close(loss.value(F, Y), least.fun, AGREEMENT, scale=1)
    assert 0 <= kinked(f, y) - loss.value(F, Y) <= MU / 2 + ROUNDING
    T = loss.targets(F, Y)
    for G in np.linspace(-4, 4, 33).reshape(-1, 1, 1):
        assert loss.value(G, Y) - loss.value(F, Y) <= loss.curvature * ((G - T) ** 2 - (F - T) ** 2).item() + ROUNDING


def cost(loss, w, b, lambda_r):
    return (loss.kinked or loss.value)(w.T @ S + b[:, None], Y) + lambda_r * np.sum(w**2)


@pytest.mark.parametrize("loss", [SQUARED, LOGISTIC, HUBER], ids=["squared", "logistic", "own"])
def test_a_smooth_head_is_the_minimum_that_bfgs_finds(loss):
    least = minimize(lambda v: cost(loss, v[:8].reshape(4, 2), v[8:], 0.7), np.zeros(10), tol=1e-10).x
    assert_close(np.append(*loss_head(S, Y, 0.7, loss=loss)), least, STOPPED)


def test_the_absolute_head_is_the_minimum_of_a_quadratic_program():
    y = S[0] + RNG.standard_cauchy(60)
    bounds = [{"type": "ineq", "fun": lambda v, sign=sign: v[5:] - sign * (v[:4] @ S + v[4] - y)} for sign in (1, -1)]
    start = np.append(np.zeros(5), np.abs(y))
    least = minimize(lambda v: v[5:].sum() + 0.7 * v[:4] @ v[:4], start, constraints=bounds, tol=1e-10).fun
    w, b = loss_head(S, y[None], 0.7, loss=ABSOLUTE)
    assert_close(np.abs(w.T @ S + b - y).sum() + 0.7 * np.sum(w**2), least, STOPPED)


def test_the_hinge_head_is_scikit_learn_s_support_vector_machine():
    SVC = pytest.importorskip("sklearn.svm").SVC
    peers = [SVC(kernel="linear", C=1 / 1.4, tol=1e-9).fit(S.T, y) for y in Y]
    least = cost(
        HINGE, np.vstack([peer.coef_ for peer in peers]).T, np.hstack([peer.intercept_ for peer in peers]), 0.7
    )
    assert_close(cost(HINGE, *loss_head(S, Y, 0.7, loss=HINGE), 0.7), least, STOPPED)


@pytest.mark.parametrize(("Model", "loss"), [
    (SupervisedLCCClassifier, "hinge"), (SupervisedLCCRegressor, "absolute"), (SupervisedLCCRegressor, HUBER),
], ids=["hinge", "absolute", "own"])
def test_the_loop_lowers_the_objective_and_the_model_is_saved(Model, loss, tmp_path):
    model = Model(5, max_iter=6, loss=loss, head="loss").fit(S.T, Y[0])
    assert np.diff(model.history_["objective"]).max() < 0
    model.save(tmp_path / "model")
    if loss is HUBER:
        with pytest.raises(ValueError, match=r"load\(path, loss=\.\.\.\)"):
            load(tmp_path / "model")
    twin = (
        load(tmp_path / "model", loss=loss) if loss is HUBER else pickle.loads(pickle.dumps(load(tmp_path / "model")))
    )
    assert np.array_equal(twin.predict(S.T), model.predict(S.T))


def test_the_estimator_s_head_minimises_its_loss_on_the_codes():
    model = SupervisedLCCClassifier(5, max_iter=2, loss="logistic", head="loss", lambda_r=0.3).fit(S.T, Y[0])
    slopes = Y[0] / (1 + np.exp(Y[0] * model.decision_function(S.T)))
    assert_close(np.append(model.transform(S.T).T @ slopes, slopes.sum()), np.append(0.6 * model.w_, 0), STOPPED)


def test_the_absolute_loss_shrugs_off_outliers_in_any_units():
    X = RNG.uniform(-1, 1, (300, 2))
    y = 500 + 30 * X[:, 0]
    spoilt = y + 600 * (np.arange(300) % 20 == 0)
    squared, absolute = (
        np.abs(SupervisedLCCRegressor(8, max_iter=4, loss=loss, head="loss").fit(X, spoilt).predict(X) - y)
        for loss in ("squared", "absolute")
    )
    assert absolute.mean() < squared.mean() / 4


def test_a_faulty_loss_is_named():
    for loss in (HUBER._replace(curvature=0), HUBER._replace(targets=lambda F, Y: 0), "hinge", abs):
        with pytest.raises(ValueError, match="loss"):
            SupervisedLCCRegressor(loss=loss).fit(S.T, Y[0])


@pytest.mark.parametrize("loss", [
    Loss(lambda F, Y: 10 * ((F - Y) ** 2).sum(), lambda F, Y: F - 10 * (F - Y), 1.0),
    SQUARED._replace(targets=lambda F, Y: F - (F - Y) / 0.99, curvature=0.99),
    SQUARED._replace(targets=lambda F, Y: (F + Y) / 2),
    LOGISTIC._replace(curvature=1 / 4),
], ids=["too flat", "just too flat", "half the slope", "twice the slope"])
def test_a_parabola_that_is_not_above_its_loss_is_an_error(loss):
    for call in (partial(loss_head, S, Y, 0.1), partial(lcc.fit, S, Y, 3, 1, 0.1, 1)):
        with pytest.raises(ValueError, match="parabola of loss is not above it"):
            call(loss=loss)


def test_the_hinge_head_does_not_stop_where_only_its_targets_repeat():
    signs = np.array([[1.0, -1]])
    assert_close(loss_head(signs, signs, 0.19069420083030103, loss=HINGE)[0], [[1]], STOPPED)


@pytest.mark.parametrize("q", [2, 5])
def test_a_loss_whose_rows_interact_is_minimised_too(q):
    logits = 3 * np.random.default_rng(q).normal(size=(q, 4)) @ S

    def softmax_cost(v):
        w = v[q:].reshape(4, q)
        return SOFTMAX.value(w.T @ S + v[:q, None], logits) + 0.7 * np.sum(w**2)

    w, b = loss_head(S, logits, 0.7, loss=SOFTMAX)
    assert_close(softmax_cost(np.append(b, w)), minimize(softmax_cost, np.zeros(5 * q), tol=1e-10).fun, AGREEMENT)


@pytest.fixture(scope="module")
def digit_codes():
    """Real codes, which are sparse and nearly sum to a constant, and their digits."""
    images, digits = load_digits()
    X = images[::20].T / np.linalg.norm(images[::20], axis=1)
    return fast.lcc_code(X, X[:, 1::10] + 0.01, 0.1), digits[::20]


@pytest.mark.parametrize("m", [0, 1])
def test_the_absolute_head_without_features_is_the_median(m):
    _, b = loss_head(np.zeros((m, 3)), np.array([[150e3, 200e3, 900e3]]), 0.1, loss=ABSOLUTE)
    assert_close(b, [200e3])


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e6)])
def test_the_unpenalised_absolute_head_meets_its_linear_programme_in_any_units(digit_codes, unit, offset):
    Phi, y = digit_codes
    design = np.vstack([Phi, np.ones(len(y))])
    least = -linprog(-y, A_eq=design, b_eq=np.zeros(len(design)), bounds=(-1, 1)).fun  # the dual programme
    w, b = loss_head(Phi, unit * y[None] + offset, 0, loss=ABSOLUTE)
    assert_close(np.abs((w.T @ Phi + b - offset) / unit - y).sum(), least, STOPPED)


def test_the_absolute_head_does_not_see_how_far_out_an_outlier_is(digit_codes):
    Phi, y = digit_codes
    near, far = (loss_head(Phi, np.append(outlier, y[1:])[None], 0.1, loss=ABSOLUTE) for outlier in (1e3, 1e12))
    assert_close(np.append(*far), np.append(*near), STOPPED)


def test_targets_in_different_units_get_the_same_head(digit_codes):
    Phi, digits = digit_codes
    y = digits + np.sin(np.arange(len(digits)))  # no ties, so there is one minimiser
    w, _ = loss_head(Phi, np.array([1e6 * y, 1e-6 * y]), 0, loss=ABSOLUTE)
    assert_close(w[:, 0] / 1e6, w[:, 1] * 1e6, STOPPED)


@pytest.mark.parametrize("lambda_r", [1e-4, 0.1, 100])
def test_no_support_vector_machine_on_real_codes_costs_less_than_the_hinge_head(digit_codes, lambda_r):
    SVC = pytest.importorskip("sklearn.svm").SVC
    Phi, digits = digit_codes
    y = np.where(digits == 3, 1.0, -1.0)
    peer = SVC(kernel="linear", C=0.5 / lambda_r, tol=1e-9).fit(Phi.T, y)
    ours, theirs = (
        np.maximum(0, 1 - y * (w.T @ Phi + b)).sum() + lambda_r * np.sum(w**2)
        for w, b in [loss_head(Phi, y[None], lambda_r, loss=HINGE), (peer.coef_.T, peer.intercept_)]
    )
    assert 0.999 * theirs < ours < (1 + STOPPED) * theirs  # libsvm keeps its kernel in float32


@pytest.mark.parametrize("limit", ["solvers.newton.MOST_STEPS", "lcc.risk.MOST_ROUNDS"])
def test_a_head_that_meets_its_limit_says_how_far_it_was_from_done(monkeypatch, limit):
    monkeypatch.setattr(f"sparseref.{limit}", 1)
    with pytest.warns(UserWarning, match=r"met its limit of steps, and misses .* by \d"):
        loss_head(S, Y, 0.7, loss=LOGISTIC if "newton" in limit else HINGE)


def highest(S, Y, lambda_r):
    return np.zeros((1, 1)), Y.max(axis=1)


@pytest.mark.parametrize(("options", "intercept"), [
    ({}, 2),
    ({"steps": SimpleNamespace(ridge=highest, lcc_code=fast.lcc_code)}, 2),
    ({"head": "ridge"}, 11),
    ({"head": "ridge", "steps": lcc.Steps(ridge=highest)}, 30),
    ({"head": "loss", "loss": SQUARED, "steps": lcc.Steps(ridge=highest)}, 30),
], ids=["default", "whatever ridge is", "ridge", "the backend's ridge", "the squared loss"])
def test_loss_and_head_alone_decide_whether_the_step_ridge_is_called(options, intercept):
    model = lcc.fit(np.ones((1, 3)), [1, 2, 30], 1, 0, 0.1, 1, **{"loss": ABSOLUTE} | options)  # all codes are alike
    assert_close(lcc.predict(model, [[1]]), [[intercept]], STOPPED)


def test_a_backend_whose_only_step_is_an_uncalled_ridge_is_refused():
    with pytest.raises(ValueError, match="head='ridge'"):
        lcc.fit(S, Y, 3, 1, 0.1, 1, loss=ABSOLUTE, steps=SimpleNamespace(ridge=highest))
