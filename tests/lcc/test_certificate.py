"""What each certificate pays for, on a few exact samples. tests/estimators/ works whole certificates by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from bit_strings import write_grid, write_integer
from sparseref.lcc import certificate
from sparseref.lcc.bound import counting_bound, rademacher_bound
from sparseref.lcc.certificate import Predictor, hold_out, rademacher, same_sample, split_sample, stability
from sparseref.lcc.description import Grid
from sparseref.lcc.head import lcc_code
from sparseref.lcc.stability import code_radius, prediction_radius
from tolerances import assert_close

DELTA, CAP, CAP_BITS, CLASS_BITS = 0.013, 3.0, 64, 17
W, ONE, ZERO = np.array([[0.7, -0.4], [1.3, 0.9], [-1.1, 0.6]]), np.eye(3, 2), np.zeros(2)
ATOMS = np.array([[0.8, -1.7, 1.1], [-2.3, 0.4, 2.9], [1.1, 0.9, 1.3]])
H = Predictor(mean=np.array([40.3, -7.7]), scale=5, constant=1, B=ATOMS, lambda_c=0.1, w=W, b=np.array([5.3, -7.1]))
X = H.mean[:, None] + 5 * np.array([[1, -1.5, 1, 0], [-2, 0.5, 2.5, 1]])


def lifted(h):
    return np.vstack([(X - h.mean[:, None]) / h.scale, np.full(4, h.constant)])


PHI = lcc_code(lifted(H), H.B, H.lambda_c)


def sample(w, b, n=10**5, codes=lambda h: PHI):
    """Four samples that stand for n, with targets that the head (w, b) meets exactly on H's atoms."""
    Y = w.T @ PHI + b[:, None]

    def head(Phi):
        return w + 0 * Phi[:, :1], b

    return SimpleNamespace(
        n=n, cap=CAP, cap_bits=CAP_BITS, class_bits=CLASS_BITS, lifted=lifted, codes=codes, say=lambda text: None,
        head=head, quick_head=head,
        risk=lambda F, radius=0: np.minimum(1, ((np.abs(F - Y) + radius) / CAP) ** 2).mean(),
    )


def real_codes(h):
    return lcc_code(lifted(h), h.B, h.lambda_c)


def head_bits(w, b, exponent):
    return CAP_BITS + len(write_grid(w, exponent) + write_grid(b, exponent))


def map_bits(exponent):
    """The classes, m, three floats and three grids. The mean's step is 4 times the atoms', since the scale is 5."""
    grids = write_grid(H.mean, exponent + 4) + write_grid(H.B[:-1], exponent) + write_grid(H.B[-1], exponent)
    return CLASS_BITS + len(write_integer(3)) + 3 * 64 + len(grids)


def assert_theorem_1(result, risk, bits, n=10**5):
    assert result.bits == bits
    assert_close([result.risk, result.bound], [risk, counting_bound(risk, n, bits, DELTA)])


def test_a_hold_out_bound_pays_for_nothing():
    result = hold_out(H, sample(W, H.b + 1, codes=real_codes), DELTA)
    assert_theorem_1(result, risk=1 / CAP**2, bits=0)
    assert result.h is H


@pytest.mark.parametrize(("old", "new", "bits"), [
    pytest.param((W, H.b), (W + ONE, H.b - 1), head_bits(ONE, ZERO - 1, 0), id="from the old head"),
    pytest.param((2**22 + ONE, H.b), (2**22 + 2 * ONE, H.b - 1), head_bits(ONE, ZERO - 1, 0), id="from a large one"),
    pytest.param((100 * W, 100 * H.b), (ONE / 8, ZERO - 1), head_bits(ONE / 8, ZERO - 1, -6), id="from zero"),
])
def test_a_split_sample_bound_pays_for_one_bit_and_the_cheaper_description_of_the_head(old, new, bits):
    result = split_sample(H._replace(w=old[0], b=old[1]), sample(*new), DELTA)
    assert result.bits == 1 + bits
    assert_close(result.bound, counting_bound(0, 10**5, 1 + bits, DELTA))
    assert_close(np.vstack([result.h.w, result.h.b]), np.vstack(new))


def test_of_models_with_one_bound_the_first_of_least_risk_is_certified():
    results = [certificate.Result(1.0, risk, 50, H._replace(w=k * W)) for k, risk in enumerate([0.4, 0.3, 0.3])]
    assert certificate.best(results) is results[1]


def test_a_head_stays_where_it_was_if_its_move_is_not_worth_the_bits():
    result = split_sample(H, sample(1.0001 * W, H.b), DELTA)
    assert np.array_equal(result.h.w, W) and np.array_equal(result.h.b, H.b)


def test_the_intercept_makes_up_for_the_rounding_of_the_weights(monkeypatch):
    # On the step 1 the weights 1.4 become 1. The codes' sum has the mean 7.5, so the intercept gains 0.4 · 7.5.
    monkeypatch.setattr(certificate, "ROUNDED", [0])
    Phi, w = np.full((3, 4), 2.5), np.full((3, 2), 1.4)
    assert_close(same_sample(H, sample(w, ZERO, codes=lambda h: Phi), DELTA).h.b, ZERO + 3)


def test_a_same_sample_bound_pays_for_the_feature_map_and_gains_nothing_from_the_old_head(monkeypatch):
    monkeypatch.setattr(certificate, "ROUNDED", [6])  # steps of an eighth of the largest power of two: 2/8 and 1/8
    given = sample(W, H.b, codes=real_codes)
    result = same_sample(H, given, DELTA)
    assert_close(result.h.B, np.round(4 * ATOMS) / 4)
    assert_close(result.h.mean, np.round(H.mean))
    assert_close(result.h.w, np.round(8 * W) / 8)
    risk = given.risk(result.h.w.T @ real_codes(result.h) + result.h.b[:, None])
    assert_theorem_1(result, risk, map_bits(-4) + head_bits(result.h.w, result.h.b, -6))


def cell(given, atoms, head):
    """The worst loss in the cell of H whose grids have these exponents, and the cell's bits."""
    mean, B, w, b = (Grid.of(*grid).values for grid in [(H.mean, atoms + 4), (H.B, atoms), (W, head), (H.b, head)])
    centre, epsilon = H._replace(mean=mean, B=B), np.sqrt(3) * 2 ** (atoms / 2) / 2
    Phi = real_codes(centre)
    Delta = np.array([code_radius(x, B, s, 0.1, epsilon) for x, s in zip(lifted(centre).T, Phi.T, strict=True)])
    radius = prediction_radius(Phi, Delta, w, eta=2 ** (head / 2) / 2)
    return given.risk(w.T @ Phi + b[:, None], radius), map_bits(atoms) + head_bits(w, b, head)


@pytest.mark.parametrize(("n", "atoms", "head"), [(10**3, -18, -6), (10**9, -26, -24)])
def test_a_stability_bound_is_that_of_the_best_cell_which_is_finer_for_more_samples(n, atoms, head):
    given = sample(W, H.b, n, real_codes)
    result = stability(H, given, DELTA)
    assert_theorem_1(result, *cell(given, atoms, head), n)
    assert result.h is H
    for risk, bits in (cell(given, atoms - 4, head), cell(given, atoms + 4, head), cell(given, atoms, head + 2)):
        assert counting_bound(risk, n, bits, DELTA) > result.bound


def test_more_samples_buy_a_same_sample_bound_finer_atoms():
    results = [same_sample(H, sample(W, H.b, n, real_codes), DELTA) for n in (10, 10**4, 10**8)]
    coarse, middle, fine = (np.abs(result.h.B - H.B).max() for result in results)
    assert coarse > middle > fine


def test_a_rademacher_bound_pays_for_the_move_of_the_head_in_units_of_the_cap():
    Phi, w, b = np.tile(PHI, 10**4), W + 2 * np.eye(3, 2), H.b + 0.5
    given = sample(w, b + 1, n=4 * 10**4, codes=lambda h: np.tile(real_codes(h), 10**4))
    given.head, given.risk = lambda Phi: (w + 0 * Phi[:, :1], b), lambda F, risk=given.risk: risk(F[:, :4])
    result = rademacher(H, given, DELTA)
    expected = rademacher_bound(1 / CAP**2, np.vstack([Phi, np.ones(given.n)]), np.sqrt(8.5) / CAP, DELTA)
    assert_close([result.bound, result.risk], [expected, 1 / CAP**2])
    assert expected < 1 and result.bits is None and np.array_equal(result.h.w, w) and np.array_equal(result.h.b, b)
