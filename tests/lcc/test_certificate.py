"""The description of a new head, on features that are given. tests/estimators/ works whole certificates by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from bit_strings import write_grid
from sparseref.lcc.certificate import Predictor, same_sample, split_sample
from tolerances import assert_close

W = np.array([[0.7, -0.4], [1.3, 0.9], [-1.1, 0.6]])


def exact_sample(w, b, n=3000):
    """Targets that the head (w, b) meets exactly, under a capped squared loss."""
    Phi = 1 + np.random.default_rng(0).normal(size=(3, n))
    Y = w.T @ Phi + b[:, None]
    return SimpleNamespace(
        n=n, cap_bits=64, class_bits=0, codes=lambda h: Phi, head=lambda Phi: (w, b),
        risk=lambda F: np.minimum(1, (F - Y) ** 2).mean(),
    )


def predictor(w, b):
    return Predictor(mean=np.zeros(1), scale=1, constant=1, B=np.ones((2, 3)), lambda_c=0.1, w=w, b=b)


@pytest.mark.parametrize("moved", [0, 1], ids=["stays", "moves"])
def test_a_head_near_the_old_one_pays_only_for_the_difference(moved):
    old, dw, db = predictor(W, np.array([5.3, -7.1])), moved * np.eye(3, 2), moved * np.array([0.0, -1])
    result = split_sample(old, exact_sample(old.w + dw + 1e-4 * W, old.b + db), 0.05)
    assert_close(np.vstack([result.h.w, result.h.b]), np.vstack([old.w + dw, old.b + db]))
    exponent = 0 if moved else 2 * -13 + 4  # four times the largest power of two below 1.3e-4
    assert result.bits == 1 + 64 + len(write_grid(dw, exponent) + write_grid(db, exponent))


def test_a_head_far_from_the_old_one_is_described_from_zero():
    w, b = np.eye(3, 2), np.array([0.0, -1])
    result = split_sample(predictor(100 * W, 100 * W[0]), exact_sample(w, b), 0.05)
    assert result.risk == 0 and result.bits == 1 + 64 + len(write_grid(w, 0) + write_grid(b, 0))


def test_a_head_that_saw_the_same_sample_gives_no_discount():
    sample = exact_sample(W, W[0])
    trained, untrained = (same_sample(predictor(t * W, t * W[0]), sample, 0.05) for t in (1, 0))
    assert (trained.bits, trained.bound) == (untrained.bits, untrained.bound)
