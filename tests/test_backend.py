"""A backend means the same at `fit`, at the estimators and under `watch`."""

import inspect
import pickle
from functools import wraps
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from sparseref import MaxResidualClassifier, fast, kernels, lcc, mrc, oracle, steps
from sparseref.mrc import variants
from sparseref.plumbing.backend import given, resolve
from sparseref.plumbing.table import STEPS
from tolerances import AGREEMENT, assert_close, dense

X = np.random.default_rng(0).normal(size=(4, 30))
y = np.arange(30) % 3
K = kernels.rbf(X, X, 0.3)


def at_fit(backend, **options):
    return mrc.fit(K, y, 6, 3, 2, 2, steps=backend, **options).D


def at_the_estimator(backend, **options):
    return MaxResidualClassifier(6, 3, 2, gamma=0.3, max_iter=2, backend=backend, **options).fit(X.T, y).D_


def under_watch(backend, **options):
    return at_the_estimator(oracle.watch(backend), **options)


every_caller = pytest.mark.parametrize("caller", [at_fit, at_the_estimator, under_watch])


def cosines(D):
    """What is left of a dictionary without the signs of the eigenvectors and the lengths of the atoms."""
    unit = D / np.linalg.norm(D, axis=0)
    return unit.T @ unit


def test_the_table_lists_every_step_of_both_papers_and_both_forms():
    for name, paper in [("mrc", mrc), ("lcc", lcc)]:
        assert set(paper.Steps.literal) == {step for step, entry in STEPS.items() if entry.paper == name}
    assert set(fast.__all__) <= set(steps.__all__) == set(STEPS)
    for name, entry in STEPS.items():
        assert list(inspect.signature(getattr(steps, name)).parameters)[: len(entry.arguments)] == list(entry.arguments)


@pytest.mark.parametrize("name", ["fixed_transform", "unit_rows_transform", "loss_head", "printed_transform"])
@pytest.mark.parametrize("holder", [SimpleNamespace, mrc.Steps])
def test_a_wrong_step_is_wrong_whatever_its_function_is_called(name, holder):
    def zeros(K, labels, A, D, atom_labels, X):
        return 0 * A, 0 * D

    zeros.__name__, zeros.__module__ = name, "sparseref.mrc.variants"
    report = oracle.run(holder(mrc_init=steps.mrc_init, mrc_transform=zeros), quick=True)
    assert {failure.step for failure in report.failures} == {"mrc_transform"}


def test_our_own_variant_without_a_certificate_is_passed_over_and_named():
    report = oracle.run(mrc.Steps(mrc_init=steps.mrc_init, mrc_transform=variants.fixed_transform), quick=True)
    assert report.ok and "no certificate for them: mrc_transform" in str(report)


def test_both_loops_take_any_backend():
    ours, literal = (
        list(islice(mrc.train.train(backend, K, y, 6, np.arange(9) // 3, 2, np.random.default_rng(0)), 3))[-1]
        for backend in (fast, "literal")
    )
    assert_close(cosines(ours.D), cosines(literal.D), AGREEMENT)
    ours, literal = (next(lcc.train.train(backend, X, X[:1], X[:, :3], 1, 0.1)) for backend in (fast, "literal"))
    assert_close(ours.B, literal.B, AGREEMENT)


def test_steps_hold_only_what_they_were_given_and_read_as_literal_otherwise():
    own = pickle.loads(pickle.dumps(mrc.Steps(mrc_code=steps.mrc_code)._replace(mrc_atoms=variants.random_atoms)))
    assert given(own) == {"mrc_code": steps.mrc_code, "mrc_atoms": variants.random_atoms}
    assert own.mrc_transform is steps.mrc_transform
    resolved = resolve(own, mrc.Steps.of(fast))
    assert (resolved.mrc_code, resolved.mrc_transform) == (steps.mrc_code, fast.mrc_transform)


@pytest.mark.parametrize("wrong", [{"mrc_dictionnary": abs}, {"ridge": abs}, {"mrc_code": 3}])
def test_steps_refuse_what_is_no_step(wrong):
    with pytest.raises(TypeError, match=next(iter(wrong))):
        mrc.Steps(**wrong)


@every_caller
def test_a_step_receives_dense_arrays_and_may_return_lists(caller):
    @wraps(fast.mrc_dictionary)
    def mrc_dictionary(**arguments):
        assert all(type(value) is np.ndarray for value in arguments.values())
        return steps.mrc_dictionary(**arguments).tolist()

    backend = SimpleNamespace(mrc_code=fast.mrc_code, mrc_dictionary=mrc_dictionary)
    assert_close(cosines(caller(backend)), cosines(at_fit(steps)), AGREEMENT)


@pytest.mark.parametrize("caller", [at_fit, at_the_estimator])
def test_a_step_that_writes_into_its_arguments_spoils_nothing(caller):
    def mrc_init(K, d):
        A = steps.mrc_init(K, d)
        K[:] = 0
        return A

    assert_close(cosines(caller(SimpleNamespace(mrc_init=mrc_init))), cosines(at_fit(steps)), AGREEMENT)


@every_caller
def test_the_steps_that_the_oracle_does_not_judge_are_used(caller):
    assert_close(cosines(caller(mrc.as_printed(fast))), cosines(at_fit(mrc.as_printed())), AGREEMENT)


@every_caller
def test_a_misspelt_step_is_named(caller):
    with pytest.warns(UserWarning, match="mrc_dictionnary.*mrc_dictionary"):
        caller(SimpleNamespace(mrc_code=fast.mrc_code, mrc_dictionnary=fast.mrc_dictionary))


@every_caller
@pytest.mark.parametrize("backend", [SimpleNamespace(ridge=fast.ridge), SimpleNamespace(omp=fast.omp)])
def test_a_backend_of_which_nothing_would_be_used_is_refused(caller, backend):
    with pytest.raises(ValueError, match=r"(at least one of|call only) the steps .*mrc_code"):
        caller(backend)


@every_caller
@pytest.mark.parametrize("name", ["fast", "literal"])
def test_our_two_backends_go_by_name(caller, name):
    assert_close(cosines(caller(name)), cosines(at_fit(steps)), AGREEMENT)


@every_caller
def test_alpha_reaches_both_stages(caller):
    bound = mrc.Steps(
        mrc_code=lambda **arguments: steps.mrc_code(**arguments, alpha=7),
        mrc_dictionary=lambda **arguments: steps.mrc_dictionary(**arguments, alpha=7),
    )
    assert_close(cosines(caller(fast, alpha=7)), cosines(at_fit(bound)), AGREEMENT)
    assert not np.allclose(cosines(at_fit(bound)), cosines(at_fit(steps)), atol=0.01)


@every_caller
def test_a_port_needs_the_argument_alpha_only_if_it_is_set(caller):
    port = SimpleNamespace(mrc_code=lambda Z, labels, D, atom_labels, T0: steps.mrc_code(Z, labels, D, atom_labels, T0))
    assert_close(cosines(caller(port)), cosines(at_fit(steps, alpha=3 / 2)), AGREEMENT)
    with pytest.raises(TypeError, match="mrc_code has no argument alpha"):
        caller(port, alpha=0)


@pytest.mark.parametrize("backend", [steps, fast])
def test_with_no_alpha_the_codes_are_those_of_plain_omp(backend):
    start = mrc.fit(K, y, 6, 3, 2, 0)
    codes = mrc.fit(K, y, 6, 3, 2, 1, alpha=0, steps=backend).X
    unit = start.D / np.linalg.norm(start.D, axis=0)
    assert_close(dense(codes), steps.omp(unit, start.A.T @ K, 2), AGREEMENT)


@pytest.mark.parametrize(("result", "cause"), [(np.full((6, 6), np.nan), "NaN"), ("text", "real numbers")])
def test_a_result_that_is_no_array_of_numbers_names_its_step(result, cause):
    with pytest.raises(ValueError, match=f"mrc_dictionary.*{cause}"):
        at_fit(SimpleNamespace(mrc_dictionary=lambda **_: result))
    with pytest.raises(ValueError, match="mrc_transform must return two results"):
        at_fit(SimpleNamespace(mrc_transform=lambda **_: result))
