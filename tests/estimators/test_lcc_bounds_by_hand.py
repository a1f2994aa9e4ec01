"""Each certificate, against its value worked out by another road: real bit strings, a root finder, and `predict`."""

import copy

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import entropy

from bit_strings import Reader, write_float, write_grid, write_integer, write_texts
from sparseref import SupervisedLCCClassifier, SupervisedLCCRegressor
from sparseref.lcc import certificate as methods
from sparseref.lcc.description import Grid
from sparseref.lcc.head import lcc_code
from sparseref.lcc.stability import code_radius
from tolerances import AGREEMENT, assert_close

RNG = np.random.default_rng(0)
X = 40 + 5 * RNG.normal(size=(1500, 2))
y = 100 + X[:, 0] + RNG.normal(size=1500)
LABELS = np.array(["lo", "mid", "hï"])[np.digitize(y, [137, 143])]
OLD, NEW, DELTA, CAP = slice(500), slice(500, None), 0.013, 7.0
both = pytest.mark.parametrize("classify", [False, True], ids=["regressor", "classifier"])


def fitted(classify):
    """A model of the old rows, all the targets, and the options of `certify`."""
    Model, targets = (SupervisedLCCClassifier, LABELS) if classify else (SupervisedLCCRegressor, y)
    return (
        Model(4, max_iter=2).fit(X[OLD], targets[OLD]),
        targets,
        {"delta": DELTA, "max_error": None if classify else CAP},
    )


def risk_of(model, targets):
    predicted = model.predict(X[NEW])
    return np.mean(predicted != targets[NEW] if targets is LABELS else np.minimum(1, ((predicted - y[NEW]) / CAP) ** 2))


def theorem_1(risk, bits):
    budget = np.log(2.0) * bits / 1000 - np.log(DELTA) / 1000
    return brentq(lambda r: entropy([risk, 1 - risk], [r, 1 - r]) - budget, risk, 1 - 1e-15, xtol=1e-14)


def describe(model, grids, whole=True):
    """`grids` gives each array's exponent."""
    arrays = {"mean": model.mean_, "atoms": model.B_[:-1], "last": model.B_[-1], "w": model.w_, "b": model.b_}
    bits = "" if hasattr(model, "classes_") else write_float(CAP)
    if whole:
        bits += write_texts(list(map(repr, model.classes_.tolist()))) if hasattr(model, "classes_") else ""
        bits += write_integer(model.n_atoms_) + "".join(
            map(write_float, (model.scale_, model.constant, model.lambda_c))
        )
    return bits + "".join(write_grid(arrays[name], exponent) for name, exponent in grids.items())


def decode(bits, classify):
    """A model of other data, overwritten by what the bits say; and the steps of its grids."""
    reader = Reader(bits + "10" * 20)  # what follows a description must not matter
    classes = np.array([text.strip("'") for text in reader.texts()]) if classify else None
    assert classify or reader.float() == CAP
    m, scale, constant, lambda_c = reader.integer(), reader.float(), reader.float(), reader.float()
    q = len(classes) if classify else 1
    (mean, atoms, last, w, b), steps = zip(
        *(reader.grid(*shape) for shape in [(2,), (2, m), (m,), (m, q), (q,)]), strict=True
    )
    assert reader.bits == "10" * 20
    Model = SupervisedLCCClassifier if classify else SupervisedLCCRegressor
    model = Model(7, lambda_c, max_iter=1, constant=constant).fit(X[:30] ** 2, np.arange(30) % 2)
    vars(model).update(mean_=mean, scale_=scale, B_=np.vstack([atoms, last]), w_=w, b_=b, classes_=classes)
    return model, steps


@pytest.fixture
def exponents(monkeypatch):
    """The exponents of the grids that a certificate has made, by the bytes of their values."""
    found, of = {}, Grid.of

    def noting(M, exponent):
        grid = of(M, exponent)
        found.setdefault(grid.values.tobytes(), []).append(exponent)
        return grid

    monkeypatch.setattr(Grid, "of", noting)
    return found


@pytest.mark.parametrize("values", [np.zeros(5), np.repeat([3.0, -1, 3], 40), RNG.normal(size=(30, 2)), 1e6 + y[:9]])
@pytest.mark.parametrize("exponent", [-21, 0, 3])
def test_a_grid_takes_the_bits_that_it_claims_and_they_decode(values, exponent):
    bits, grid = write_grid(values, exponent), Grid.of(values, exponent)
    assert len(bits) == grid.bits and np.array_equal(Reader(bits + "1" * 9).grid(*values.shape)[0], grid.values)
    assert np.abs(grid.values - values).max() <= 2 ** (exponent / 2) / 2


@both
def test_the_hold_out_bound(classify):
    model, targets, options = fitted(classify)
    certificate = model.certify(X[NEW], targets[NEW], "hold-out", **options)
    assert_close(certificate.bound, theorem_1(risk_of(model, targets), 0) * (1 if classify else CAP**2), AGREEMENT)


@both
def test_the_split_sample_bound_pays_for_the_change_of_the_head(classify, monkeypatch):
    model, targets, options = fitted(classify)
    model.b_ = model.b_ + 1  # so that the old head is a good origin, but not a good head
    monkeypatch.setattr(methods, "top_exponent", lambda M: -6)
    monkeypatch.setattr(methods, "ROUNDED", [0])
    monkeypatch.setattr(methods, "COARSEST", 0)
    certificate = model.certify(X[NEW], targets[NEW], "split-sample", **options)
    change = copy.copy(model)
    change.w_, change.b_ = certificate.model.w_ - model.w_, certificate.model.b_ - model.b_
    assert_close(8 * change.w_, np.round(8 * change.w_), AGREEMENT)
    bits = 1 + len(describe(change, {"w": -6, "b": -6}, whole=False))  # the first says which origin
    assert np.array_equal(certificate.model.B_, model.B_) and certificate.bits == bits
    expected = theorem_1(risk_of(certificate.model, targets), bits)
    assert_close(certificate.bound, expected * (1 if classify else CAP**2), AGREEMENT)


@both
def test_the_same_sample_bound_pays_for_a_description_that_decodes_into_its_model(classify, exponents):
    model, targets, options = fitted(classify)
    certificate = model.certify(X[NEW], targets[NEW], **options)
    rounded = certificate.model
    atoms, head = exponents[rounded.B_[:-1].tobytes()][0], exponents[rounded.w_.tobytes()][0]
    mean = atoms + 2 * int(np.log2(model.scale_))
    bits = describe(rounded, {"mean": mean, "atoms": atoms, "last": atoms, "w": head, "b": head})
    decoded, _ = decode(bits, classify)
    assert certificate.bits == len(bits) and np.array_equal(decoded.predict(X), rounded.predict(X))
    assert_close(
        certificate.bound, theorem_1(risk_of(decoded, targets), len(bits)) * (1 if classify else CAP**2), AGREEMENT
    )


@both
def test_the_stability_bound_pays_for_a_cell_and_for_its_worst_loss(classify, monkeypatch):
    model, targets, options = fitted(classify)
    monkeypatch.setattr(methods, "CELLS", [20])
    monkeypatch.setattr(methods, "head_cells", lambda h: [(Grid.of(h.w, -12), Grid.of(h.b, -12))])
    certificate = model.certify(X[NEW], targets[NEW], "stability", **options)
    atoms = 2 * int(np.floor(np.log2(np.abs(model.B_[:-1]).max()))) - 20
    grids = {"mean": atoms + 2 * int(np.log2(model.scale_)), "atoms": atoms, "last": atoms, "w": -12, "b": -12}
    bits = describe(model, grids)
    centre, steps = decode(bits, classify)

    epsilon, eta, losses = np.sqrt(3) * steps[1] / 2, steps[3] / 2, []
    assert np.sqrt(2) * steps[0] / 2 / centre.scale_ <= epsilon
    lifted = np.column_stack([(X[NEW] - centre.mean_) / centre.scale_, np.ones(1000)])
    for x, s, target in zip(lifted, lcc_code(lifted.T, centre.B_, 0.1).T, targets[NEW], strict=True):
        Delta, f, I = code_radius(x, centre.B_, s, 0.1, epsilon), centre.w_.T @ s + centre.b_, s != 0
        if Delta == np.inf:
            losses.append(1)
            continue
        reach = np.linalg.norm(centre.w_[I], axis=0) * Delta + eta * (np.abs(s).sum() + np.sqrt(I.sum()) * Delta + 1)
        own = centre.classes_ == target if classify else None
        losses.append((f - reach)[own][0] <= (f + reach)[~own].max() if classify
                      else min(1, (abs(f[0] - target) + reach[0]) ** 2 / CAP**2))
    assert certificate.bits == len(bits) and risk_of(model, targets) < np.mean(losses) < 0.7
    assert_close(certificate.bound, theorem_1(np.mean(losses), len(bits)) * (1 if classify else CAP**2), AGREEMENT)

    for signs in RNG.choice([-0.5, 0.5], (5, 1000)):  # no corner of the cell loses more
        corner = copy.deepcopy(centre)
        for name, step in zip(["mean_", "B_", "w_", "b_"], np.delete(steps, 2), strict=True):
            value = getattr(corner, name)
            value += step * RNG.permutation(signs)[: value.size].reshape(value.shape)
        assert risk_of(corner, targets) <= np.mean(losses)


def test_the_rademacher_bound():
    model = SupervisedLCCRegressor(4, max_iter=2).fit(X[OLD], y[OLD] + 4)  # so that the new head has far to go
    Psi = np.column_stack([model.transform(X[NEW]), np.ones(1000)])
    head = np.linalg.solve(Psi.T @ Psi + np.diag([0.1] * 4 + [0]), Psi.T @ y[NEW])
    k = np.ceil(10 * np.linalg.norm(head - np.append(model.w_, model.b_)) / CAP)
    risk = np.minimum(1, ((Psi @ head - y[NEW]) / CAP) ** 2).mean()
    expected = risk + 0.4 * k * np.sqrt(np.sum(Psi**2)) / 1000 + 3 * np.sqrt(np.log(2 * k * (k + 1) / DELTA) / 2000)
    assert k > 3 and expected < 1
    assert_close(
        model.certify(X[NEW], y[NEW], "rademacher", delta=DELTA, max_error=CAP).bound, CAP**2 * expected, AGREEMENT
    )


def test_several_targets_pay_for_the_unit_of_each(monkeypatch):
    Y = np.column_stack([y, y / 1000])
    model = SupervisedLCCRegressor(4, max_iter=1).fit(X[OLD], Y[OLD])
    monkeypatch.setattr(Grid, "bits", 0)
    exponents = np.ceil(np.log2(np.ptp(Y[NEW], axis=0))).astype(int).tolist()
    expected = 1 + len(write_float(CAP) + "".join(map(write_integer, exponents)))
    assert model.certify(X[NEW], Y[NEW], "split-sample", max_error=CAP).bits == expected
