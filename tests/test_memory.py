"""`mrc.fit` and `lcc.fit` refuse at once what memory cannot hold, wherever the limit is set."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from sparseref import fast, kernels, lcc, mrc
from sparseref.lcc.loss import HINGE
from sparseref.plumbing import memory

X = np.random.default_rng(0).normal(size=(6, 400))
K = kernels.rbf(X, X, 0.2)
LABELS = np.arange(400) % 4
SIGNS = np.where(np.arange(30)[:, None] == np.arange(400) % 30, 1.0, -1.0)
PORT = SimpleNamespace(mrc_transform=lambda **arguments: fast.mrc_transform(**arguments), mrc_init=fast.mrc_init)

FITS = {
    "literal MRC": lambda: mrc.fit(K, LABELS, 5, 3, 1, 1),
    "fast MRC": lambda: mrc.fit(K, LABELS, 20, 150, 3, 1, steps=fast),
    "a port of MRC": lambda: mrc.fit(K, LABELS, 5, 3, 1, 1, steps=PORT),
    "literal LCC": lambda: lcc.fit(np.tile(X[:, :5], (100, 1)), X[0, :5], 3, 1, 0.1, 1),
    "fast LCC": lambda: lcc.fit(X, X[0], 100, 1, 0.1, 1, steps=fast),
    "the hinge": lambda: lcc.fit(X, SIGNS, 4, 1, 0.1, 1, loss=HINGE, steps=fast),
}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_is_refused_where_its_peak_would_not_fit(name, monkeypatch):
    tracemalloc.start()
    FITS[name]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if "fast" not in name:  # only the fast steps work in blocks; elsewhere that allowance would hide the terms
        monkeypatch.setattr(memory, "WORKSPACE", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: peak)
    with pytest.raises(MemoryError, match="the largest part is"):
        FITS[name]()


def test_the_refusal_names_the_largest_part_and_the_way_out_works(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e8)
    large = np.kron(np.eye(3), K)
    with pytest.raises(MemoryError, match=r"N x N matrices of the literal .* use the fast steps"):
        mrc.fit(large, np.tile(LABELS, 3), 5, 3, 1, 1)
    assert mrc.fit(large, np.tile(LABELS, 3), 5, 3, 1, 1, steps=fast).A.shape == (1200, 5)


@pytest.mark.parametrize(("groups", "files", "limit"), [
    ("0::/", {"memory.max": "7"}, 7),
    ("0::/slurm/job/step", {"slurm/memory.max": "9", "slurm/job/memory.max": "5", "slurm/job/step/memory.max": "max",
                            "slurm/other/memory.max": "1"}, 5),
    ("5:cpu:/other\n4:cpuset,memory:/job:3", {"memory/job:3/memory.limit_in_bytes": "6",
                                              "memory/other/memory.limit_in_bytes": "1"}, 6),
    ("4:memory:/docker/not/mounted", {"memory/memory.limit_in_bytes": "8"}, 8),
    ("0::/user", {}, None),
], ids=["a container", "Slurm", "version 1", "a container in version 1", "none"])
def test_the_tightest_limit_of_our_control_group_and_those_above_it_is_found(tmp_path, groups, files, limit):
    texts = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(memory.group_limits(tmp_path), default=None) == limit
