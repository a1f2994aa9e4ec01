import numpy as np
import pytest

from sparseref.fast.eigen import dominant_eigenpairs, expected_columns
from sparseref.fast.kernels import KernelOperator
from tolerances import AGREEMENT, assert_close

DECAYING = 1 / np.arange(1, 601) ** 2


@pytest.mark.parametrize("spectrum", [
    DECAYING, np.maximum(DECAYING, 0.01 * (np.arange(600) < 60)), DECAYING * (np.arange(600) < 50), 1 + DECAYING,
], ids=["decaying", "more copies than a narrow block", "low rank", "flat"])
def test_the_search_in_narrow_blocks_misses_no_eigenvalue(spectrum):
    lam, V = dominant_eigenpairs(np.diag(spectrum), 70)
    assert_close(lam, spectrum[:70][spectrum[:70] > 0], AGREEMENT)
    assert_close(spectrum[:, None] * V, V * lam, AGREEMENT)
    assert_close(V.T @ V, np.eye(len(lam)), AGREEMENT)


def test_narrow_blocks_need_fewer_columns_than_wide_ones(monkeypatch):
    def columns():
        widths = []

        def multiply(M):
            widths.append(M.shape[1])
            return DECAYING[:, None] * M

        dominant_eigenpairs(KernelOperator(600, multiply), 70)
        return sum(widths)

    narrow = columns()
    monkeypatch.setattr("sparseref.fast.eigen.narrow_search", lambda *_: None)  # it gives up
    assert narrow < columns()


def test_the_next_look_is_where_the_last_two_looks_point_and_never_behind_them():
    assert expected_columns([(100, 9.0), (900, 8.0), (1100, 4.0)]) == 1300  # 50 columns for each of 4 digits
    assert expected_columns([(900, 4.0), (1100, 4.0)]) > 1100               # no progress gives no pace
