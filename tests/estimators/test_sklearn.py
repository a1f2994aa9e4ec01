import pickle

import numpy as np
import pandas as pd
import pytest

from mrc_problems import blobs
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, load
from tolerances import AGREEMENT, assert_close

pytest.importorskip("sklearn")

from sklearn import config_context, datasets
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

X, y = blobs()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_mrc_passes_all_of_check_estimator():
    results = check_estimator(MaxResidualClassifier(max_iter=1), on_fail=None)
    assert len(results) > 50
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


def test_a_search_scores_each_setting_as_a_fit_by_hand_does():
    pipeline, labels = make_pipeline(MaxResidualClassifier(max_iter=1)), X[:, 7] > 0
    search = GridSearchCV(pipeline, {"maxresidualclassifier__n_components": [8, 20]}, cv=[(range(40), range(40, 60))])
    fits = [MaxResidualClassifier(d, max_iter=1).fit(X[:40], labels[:40]) for d in (8, 20)]
    scores = [np.mean(model.predict(X[40:]) == labels[40:]) for model in fits]
    assert search.fit(X, labels).cv_results_["mean_test_score"].tolist() == scores and scores[0] != scores[1]


def test_cross_validation_slices_a_precomputed_kernel_both_ways():
    model = MaxResidualClassifier(kernel="linear", max_iter=2)
    expected = cross_val_predict(model, X, y, cv=5)
    predicted = cross_val_predict(clone(model).set_params(kernel="precomputed"), X @ X.T, y, cv=5)
    assert np.array_equal(predicted, expected)


def test_a_kernel_of_a_gaussian_process_is_cloned_and_used():
    model = clone(MaxResidualClassifier(kernel=RBF(5.0), max_iter=1)).fit(X, y)
    assert_close(model.residuals(X), MaxResidualClassifier(gamma=1 / 50, max_iter=1).fit(X, y).residuals(X), AGREEMENT)


def test_a_search_reaches_the_parameters_of_a_kernel():
    labels, split = X[:, 7] > 0, [(range(40), range(40, 60))]
    model = MaxResidualClassifier(kernel=RBF(2.0), max_iter=1)
    nested = GridSearchCV(model, {"kernel__length_scale": [2, 9]}, cv=split)
    direct = GridSearchCV(MaxResidualClassifier(max_iter=1), {"gamma": [1 / 8, 1 / 162]}, cv=split)
    scores, expected = (search.fit(X, labels).cv_results_["mean_test_score"].tolist() for search in (nested, direct))
    assert scores == expected and scores[0] != scores[1]


def test_a_parameter_of_the_kernel_that_is_set_after_a_fit_waits_for_the_next_one():
    model = MaxResidualClassifier(kernel=RBF(5.0), max_iter=1).fit(X, y)
    before = model.residuals(X)
    assert np.array_equal(model.set_params(kernel__length_scale=1).residuals(X), before)
    assert model.get_params()["kernel__length_scale"] == 1


def test_a_kernel_s_class_in_place_of_a_kernel_is_named():
    with pytest.raises(ValueError, match="kernel is the class RBF"):
        clone(MaxResidualClassifier(kernel=RBF)).fit(X, y)


@pytest.mark.parametrize("Model", [MaxResidualClassifier, SupervisedLCCClassifier])
def test_a_subclass_that_hands_on_its_keywords_is_cloned_fitted_and_saved(Model, tmp_path):
    class Brief(Model):
        def __init__(self, note="", **kwargs):
            super().__init__(max_iter=1, **kwargs)
            self.note = note

    model = clone(Brief("mine", n_atoms=4)).fit(X, y)
    assert (model.note, model.n_iter_) == ("mine", 1) and "n_atoms=4" in repr(model)
    model.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").transform(X), Model(n_atoms=4, max_iter=1).fit(X, y).transform(X))


def test_a_model_whose_backend_is_a_module_clones_and_pickles():
    from sparseref import steps

    model = clone(MaxResidualClassifier(backend=steps, max_iter=1)).fit(X, y)
    twin = pickle.loads(pickle.dumps(model))
    assert twin.backend is steps and np.array_equal(twin.residuals(X), model.residuals(X))


@pytest.mark.parametrize("model", [MaxResidualClassifier(8, max_iter=1), SupervisedLCCClassifier(8, max_iter=1)])
def test_a_pipeline_set_to_pandas_keeps_the_rows_and_names_the_columns(model):
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1], columns=list("abcdefgh"))
    pipeline = make_pipeline(StandardScaler(), model)
    expected = pipeline.fit_transform(X, y)
    result = clone(pipeline.set_output(transform="pandas")).fit_transform(frame, y)
    assert result.index.equals(frame.index) and np.allclose(result, expected)
    assert list(result) == [f"{type(model).__name__.lower()}{i}" for i in range(8)]


def test_default_sizes_average_within_two_points_of_an_rbf_svm_on_small_tables():
    folds, gaps = StratifiedKFold(3, shuffle=True, random_state=0), []
    for read in (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer):
        ours, theirs = (cross_val_score(make_pipeline(StandardScaler(), model), *read(return_X_y=True), cv=folds).mean()
                        for model in (MaxResidualClassifier(max_iter=3), SVC()))
        gaps.append(theirs - ours)
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize("model", [MaxResidualClassifier(8, max_iter=1), SupervisedLCCClassifier(8, max_iter=1)])
def test_the_global_output_setting_keeps_the_rows_of_a_feature_union_together(model):
    frame = pd.DataFrame(X, index=np.random.default_rng(0).permutation(len(X)), columns=list("abcdefgh"))
    union = make_union(make_pipeline(model, StandardScaler()), StandardScaler())
    expected = union.fit_transform(X, y)
    with config_context(transform_output="pandas"):
        result = union.fit_transform(frame, y)
    assert result.index.equals(frame.index) and np.allclose(result, expected)


def test_metadata_routing_gives_the_usual_score_and_delivers_what_is_requested():
    pipeline, seen = make_pipeline(StandardScaler(), MaxResidualClassifier(max_iter=1)), []
    expected = cross_val_score(pipeline, X, y, cv=3)
    with config_context(enable_metadata_routing=True):
        assert np.array_equal(cross_val_score(pipeline, X, y, cv=3), expected)
        pipeline[-1].set_fit_request(callback=True).set_score_request(sample_weight=True)
        fitted = clone(pipeline).fit(X, y, callback=seen.append)
        assert len(seen) == 1 and fitted.score(X, 0 * y, sample_weight=fitted.predict(X) == 0) == 1


def test_a_callback_reaches_a_step_that_is_not_the_last():
    seen = []
    make_pipeline(SupervisedLCCClassifier(max_iter=2), SVC()).fit(X, y, supervisedlccclassifier__callback=seen.append)
    assert len(seen) == 2


def test_older_versions_of_scikit_learn_find_the_tags_that_they_look_for():
    model = MaxResidualClassifier(kernel="precomputed")
    assert model._estimator_type == "classifier" and model._more_tags()["pairwise"]
