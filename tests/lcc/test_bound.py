import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from lcc_problems import problems
from sparseref.lcc.bound import counting_bound, rademacher_bound
from tolerances import AGREEMENT, ROUNDING, assert_close


def test_with_no_errors_the_counting_bound_has_a_closed_form():
    assert_close(counting_bound(0, 50, 7, 0.05), 1 - (0.05 / 2**7) ** (1 / 50))
    assert counting_bound(1, 50, 0, 0.05) == counting_bound(0.3, 5, 1e6, 0.05) == 1


@given(st.floats(0, 1), st.integers(1, 10**6), st.integers(0, 10**4))
def test_the_counting_bound_closes_like_the_root_of_1_over_n_and_faster_for_a_small_risk(risk, n, bits):
    epsilon = (np.log(2) * bits + np.log(20)) / n
    excess = min(np.sqrt(epsilon / 2), np.sqrt(2 * risk * epsilon) + 2 * epsilon)
    assert risk <= counting_bound(risk, n, bits, 0.05) <= risk + excess + AGREEMENT


@pytest.mark.parametrize("bits", [0, 6])
def test_the_best_of_many_coins_breaks_the_bound_with_probability_below_delta_but_not_far_below(bits):
    n, errors = 60, np.arange(61)
    bounds = np.array([counting_bound(k / n, n, bits, 0.1) for k in errors])
    one_fails = np.array([binom.pmf(errors[bounds < risk], n, risk).sum() for risk in np.linspace(0.01, 0.99, 197)])
    assert 0.05 < np.max(1 - (1 - one_fails) ** 2**bits) <= 0.1


@pytest.mark.parametrize(("norm", "radius", "share"), [(0, 0.1, 1 / 2), (0.29, 0.3, 1 / 12), (99, 99, 1e-6)])
def test_the_rademacher_bound_is_that_of_the_least_ball_that_holds_the_head_and_at_most_1(norm, radius, share):
    expected = 0.01 + 4 * radius * 200 / 1e4 + 3 * np.sqrt(np.log(2 / (0.05 * share)) / 2e4)  # ‖Φ‖ = 200
    assert_close(rademacher_bound(0.01, np.ones((4, 10**4)), norm, 0.05), min(1, expected))


@given(problems())
def test_the_norm_of_the_features_bounds_the_exact_rademacher_average(p):
    signs = np.array(list(itertools.product([-1, 1], repeat=p.S.shape[1])))
    assert np.linalg.norm(signs @ p.S.T, axis=1).mean() <= np.linalg.norm(p.S) * (1 + ROUNDING)
