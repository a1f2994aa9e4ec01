"""No estimate of memory is below the peak, and what is out of reach is refused at once."""

import os
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from sparseref import (
    MaxResidualClassifier,
    SupervisedLCCClassifier,
    SupervisedLCCRegressor,
    fast,
    mrc,
    oracle,
    steps,
)
from sparseref.baselines.residual import ResidualClassifier
from sparseref.plumbing import memory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MRC, LCC = MaxResidualClassifier, SupervisedLCCRegressor


def peak_of(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def refused_at_its_peak(model, X, y, monkeypatch, spare=0):
    """With the fixed workspace to `spare`, a small fit shows whether the terms that grow cover its peak."""
    peak = peak_of(lambda: model.set_params(max_iter=1).fit(X, y))
    monkeypatch.setattr(memory, "memory_limit", lambda: peak + 8 * spare)
    with pytest.raises(MemoryError, match="needs"):
        model.fit(X, y)
    return peak


@pytest.mark.parametrize(("model", "n", "width", "classes"), [
    (MRC(2), 30, 150_000, 2), (MRC(kernel="linear"), 10, 300_000, 2), (MRC(4), 2800, 3, 2),
    (MRC(n_atoms=800), 40, 9, 3), (LCC(), 10, 300_000, 2), (SupervisedLCCClassifier(2), 8000, 2, 200),
    (ResidualClassifier(5, 2), 10, 150_000, 2),
], ids=["wide", "wide and linear", "tall", "many atoms", "LCC, wide", "LCC, many classes", "a baseline"])
def test_a_fit_is_refused_where_its_peak_would_not_fit(model, n, width, classes, monkeypatch):
    X, y = np.random.default_rng(0).random((n, width)), np.arange(n) % classes
    assert refused_at_its_peak(model, X, y, monkeypatch) > 8 * memory.WORKSPACE  # or that constant would pass for it


def test_the_estimate_covers_the_loss_head_of_many_targets(monkeypatch):
    X, y = np.random.default_rng(0).random((3000, 1)), np.arange(3000) % 12
    refused_at_its_peak(SupervisedLCCClassifier(2, loss="hinge"), X, y, monkeypatch, spare=memory.WORKSPACE)


@pytest.mark.parametrize("method", ["same-sample", "stability", "split-sample", "hold-out"])
def test_a_certificate_is_refused_before_any_coding_where_its_peak_would_not_fit(method, monkeypatch):
    X = np.random.default_rng(0).random((400, 300))
    model = LCC(4, max_iter=1).fit(X[:100], X[:100, 0])
    peak = peak_of(lambda: model.certify(X[100:], X[100:, 0], method, independent=True))
    monkeypatch.setattr(memory, "memory_limit", lambda: peak + 8 * memory.WORKSPACE)
    model.set_params(backend=SimpleNamespace(lcc_code=lambda **_: pytest.fail("it began to code")))
    with pytest.raises(MemoryError, match="A certificate of 4 atoms on 300 samples"):
        model.certify(X[100:], X[100:, 0], method)


@pytest.mark.parametrize("Model", [MRC, SupervisedLCCClassifier])
def test_a_fit_that_settles_soon_is_not_refused_for_its_limit_of_iterations(Model):
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert Model(4, backend="literal", max_iter=10**9, tol=0.1).fit(X, X[:, 0] > 0).n_iter_ < 50


@pytest.mark.parametrize(("model", "shape", "error", "way_out"), [
    (MRC(), (40_000, 2), MemoryError, "kernel='linear'"),
    (MRC(n_atoms=50_000), (100, 2), MemoryError, "lower n_atoms"),
    (MRC(n_atoms=10**30), (100, 2), MemoryError, "lower n_atoms"),
    (MRC(10**30), (100, 2), ValueError, "n_components"),
    (MRC(kernel="poly", degree=10**30), (100, 2), ValueError, "degree"),
    (MRC(), (10**6, 10**6), MemoryError, "fewer rows"),
    (MRC(backend="literal"), (20_000, 2), MemoryError, "use the fast steps"),
    (MRC(backend=mrc.Steps(mrc_transform=steps.mrc_transform)), (20_000, 2), MemoryError, "literal start and stage 3"),
    (MRC(kernel="linear", backend=oracle.watch(fast)), (100_000, 2), MemoryError, "use the fast steps"),
    (MRC(backend=SimpleNamespace(mrc_transform=print)), (100_000, 2), MemoryError, "backend's own steps"),
    (LCC(10**6), (10**6, 1), MemoryError, "fewer atoms"),
    (LCC(backend="literal"), (2, 200_000), MemoryError, "use the fast steps"),
])
def test_a_hopeless_size_is_refused_with_the_way_out(monkeypatch, model, shape, error, way_out):
    monkeypatch.setattr(memory, "memory_limit", lambda: 8e9)
    with pytest.raises(error, match=way_out):
        model.fit(np.broadcast_to(0.0, shape), np.arange(shape[0]) % 2)


def test_beside_a_user_s_step_the_others_stay_fast():
    """The literal eigen-steps would need the N x N matrix of this linear kernel, and be refused."""
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    calls = []

    def mrc_code(**arguments):
        calls.append(arguments["Z"].shape)
        return fast.mrc_code(**arguments)

    MRC(2, 1, 1, "linear", max_iter=1, backend=mrc.Steps(mrc_code=mrc_code)).fit(X, X[:, 0] * X[:, 1] > 0)
    assert calls == [(2, 30_000)]


def test_the_memory_limit_heeds_ulimit_and_ignores_a_system_that_does_not_know(monkeypatch):
    resource = pytest.importorskip("resource")
    with monkeypatch.context() as patch:
        patch.setattr(os, "sysconf", lambda name: -1)
        assert memory.memory_limit() > 1e8
    monkeypatch.setattr(resource, "getrlimit", lambda which: (memory.address_space_in_use() + 10**9, -1))
    with pytest.raises(MemoryError, match=r"needs 3\.\d GB, and 1\.0 GB .* kernel='linear'"):
        MaxResidualClassifier().fit(np.zeros((20_000, 1)), np.arange(20_000) % 2)
    with pytest.raises(MemoryError, match=r"60,000 distinct labels .* SupervisedLCCRegressor"):
        SupervisedLCCClassifier().fit(np.zeros((60_000, 1)), np.arange(60_000))
