"""What the defaults must get right: far samples and ties, the loss of the head, the targets' units, and scores."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mrc_problems import blobs
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, SupervisedLCCRegressor
from sparseref.lcc.loss import envelope
from tolerances import AGREEMENT, assert_close

X, y = blobs()
NORMAL = np.random.default_rng(0).normal(size=(400, 4))
RENAMINGS = [np.array(names) for names in ([0, 1, 2], [2, 1, 0], [1, 2, 0])]


def rbf(A, B):
    return np.exp(-cdist(A, B, "sqeuclidean") / 40)


@pytest.mark.filterwarnings("ignore:.*far from all training data")
@pytest.mark.parametrize("arguments", [{}, {"kernel": rbf}, {"test_codes": "collaborative"}], ids=list)
def test_a_far_sample_gets_the_class_of_the_nearest_one_in_any_order_of_the_labels(arguments):
    for names in RENAMINGS:
        model = MaxResidualClassifier(max_iter=1, **arguments).fit(X, names[y])
        for far in (6 * X, 20 * X, 100 * X):  # residuals that are tiny, that underflow, and that are zero
            expected = names[y[cdist(far, X).argmin(axis=1)]]
            assert np.array_equal(model.predict(far), expected)
            assert np.array_equal(model.decision_function(far).argmax(axis=1), expected)
        assert np.array_equal(model.predict(1e90 * X), names[y[(X @ X.T).argmax(axis=1)]])


@pytest.mark.filterwarnings("ignore:.*far from all training data")
def test_the_residuals_decide_until_no_class_explains_a_millionth():
    labels, new = np.arange(100) % 3, NORMAL[100:] * np.linspace(1, 6, 300)[:, None]  # noise, on which the rules differ
    model = MaxResidualClassifier(12, max_iter=1).fit(NORMAL[:100], labels)
    R, nearest = model.residuals(new), labels[cdist(new, NORMAL[:100]).argmin(axis=1)]
    explained = np.sum(model.transform(new) ** 2, axis=1) - R.min(axis=1)
    assert np.array_equal(model.predict(new), np.where(explained < 1e-6, nearest, R.argmin(axis=1)))
    assert {-7, -6} <= set(np.floor(np.log10(explained[nearest != R.argmin(axis=1)])))


def test_with_two_classes_the_sign_of_the_decision_follows_a_far_sample():
    with pytest.warns(UserWarning, match="far from all"):
        decision = MaxResidualClassifier(max_iter=1).fit(X[y < 2], y[y < 2]).decision_function(600 * np.eye(8)[:2])
    assert decision[0] < 0 < decision[1]


@pytest.mark.parametrize("names", RENAMINGS, ids=str)
def test_a_precomputed_kernel_names_the_nearest_sample_while_it_can_and_then_the_commonest_class(names):
    rows, labels = X[:59], names[np.where(np.arange(59) == 3, 1, y[:59])]
    model = MaxResidualClassifier(kernel="precomputed", max_iter=1).fit(rbf(rows, rows), labels)
    assert np.array_equal(model.predict(rbf(15 * X, rows)), labels[cdist(15 * X, rows).argmin(axis=1)])
    with pytest.warns(UserWarning, match="commonest class"):
        assert model.predict(np.zeros((1, 59))) == names[1]


@pytest.mark.parametrize("names", RENAMINGS, ids=str)
def test_a_linear_model_gives_a_sample_outside_its_subspace_to_the_nearest_mean(names):
    rows = np.column_stack([X[:, :3] * np.array([3, 1, 2])[y, None], np.zeros(60)])
    assert MaxResidualClassifier(kernel="linear", max_iter=1).fit(rows, names[y]).predict([[0, 0, 0, 5]]) == names[1]


@pytest.mark.parametrize("names", RENAMINGS, ids=str)
def test_of_equally_near_means_the_commonest_class_wins(names):
    labels = np.repeat([0, 1, 2], [2, 3, 2])
    model = MaxResidualClassifier(3, 1, 1, "linear", max_iter=1).fit(np.eye(4)[labels], names[labels])
    assert model.predict([[0, 0, 0, 5]]) == names[1]


@pytest.mark.filterwarnings("ignore:.*all-zero code")
@pytest.mark.parametrize("names", RENAMINGS, ids=str)
def test_lcc_scores_that_tie_go_to_the_nearest_mean(names):
    model = SupervisedLCCClassifier(lambda_c=1e6, max_iter=1).fit(X, names[y])  # equal classes, equal intercepts
    means = [X[y == c].mean(axis=0) for c in range(3)]
    assert np.array_equal(model.predict(X), names[cdist(X, means).argmin(axis=1)])
    model.b_[names] += [1e-13, 0, -0.1]  # rounding does not part the first two, and the third is out
    assert np.array_equal(model.predict(X), names[cdist(X, means[:2]).argmin(axis=1)])


PINBALL = envelope(
    lambda F, Y: np.maximum(0.8 * (Y - F), 0.2 * (F - Y)).sum(),
    lambda F, Y, mu: F + np.clip(Y - F, -0.2 * mu, 0.8 * mu),
)


@pytest.mark.parametrize(("loss", "quantile"), [("absolute", 0.5), (PINBALL, 0.8)], ids=["absolute", "pinball"])
def test_the_head_follows_the_loss_unless_ridge_is_asked_for(loss, quantile):
    rows, skewed = NORMAL[:, :1], NORMAL[:, 0] + np.exp(2 * NORMAL[:, 1])
    own, ridge = (
        skewed - SupervisedLCCRegressor(4, max_iter=1, loss=loss, **head).fit(rows, skewed).predict(rows)
        for head in ({}, {"head": "ridge"})
    )
    assert np.mean(own < -AGREEMENT) <= quantile <= np.mean(own <= AGREEMENT)  # the intercept's condition
    assert_close(ridge.mean(), 0, AGREEMENT, scale=skewed.std())


def test_under_the_absolute_loss_it_does_not_matter_how_far_out_a_target_lies():
    def predictions(outlier):
        targets = np.where(np.arange(400) % 50, NORMAL[:, 0], outlier)
        return SupervisedLCCRegressor(6, max_iter=3, loss="absolute").fit(NORMAL, targets).predict(NORMAL)

    clean = np.abs(predictions(NORMAL[:, 0]) - NORMAL[:, 0]).mean()
    near, far = predictions(-999), predictions(-1e12)
    assert np.abs(near - NORMAL[:, 0]).mean() < 1.2 * clean
    assert_close(far, near, AGREEMENT)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_each_target_has_its_own_units(loss):
    Y, units, origins = NORMAL[:100, :2], np.array([1e6, 1e-3]), np.array([0, 7])
    model = SupervisedLCCRegressor(4, max_iter=2, loss=loss)
    expected = model.fit(NORMAL[:100], Y).predict(NORMAL)
    assert_close((model.fit(NORMAL[:100], units * Y + origins).predict(NORMAL) - origins) / units, expected, 1e-7)


def test_a_copy_of_a_target_or_a_constant_one_leaves_the_weight_of_the_labels_as_it_was():
    t, model = NORMAL[:, 0], SupervisedLCCRegressor(4, max_iter=2)
    expected = model.fit(NORMAL, t).B_
    for other in (5 * t, np.full(400, 0.1)):
        assert_close(model.fit(NORMAL, np.column_stack([t, other])).B_, expected, AGREEMENT)


def test_scores_are_scikit_learn_s():
    metrics = pytest.importorskip("sklearn.metrics")
    weights, Y = np.arange(400) % 3, NORMAL[:, :2] * [100, 1]
    regressor, labels = SupervisedLCCRegressor(3, max_iter=1).fit(NORMAL, Y), Y[:, 0] > 50
    classifier = SupervisedLCCClassifier(3, max_iter=1).fit(NORMAL, labels)
    for w in (None, weights):
        assert_close(regressor.score(NORMAL, Y, w), metrics.r2_score(Y, regressor.predict(NORMAL), sample_weight=w))
        expected = metrics.accuracy_score(labels, classifier.predict(NORMAL), sample_weight=w)
        assert_close(classifier.score(NORMAL, labels, w), expected)


def test_r2_is_undefined_on_one_sample_and_zero_or_one_on_a_constant():
    model = SupervisedLCCRegressor(3, max_iter=1).fit(X, y)
    with pytest.warns(UserWarning, match="not defined for one sample"):
        assert np.isnan(model.score(X[:1], y[:1]))
    assert model.score(X[:3], [0.1] * 3) == model.score(X[:4], [0.1, 0.1, 0.1, 9], [1, 2, 1, 0]) == 0
    assert model.fit(X, np.full(60, 0.1)).score(X[:3], [0.1] * 3) == 1
