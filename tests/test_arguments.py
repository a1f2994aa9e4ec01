"""What `fit` and `predict` of the literal form refuse, and what they must go on accepting."""

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from sparseref import fast, kernels, lcc, mrc, steps
from sparseref.lcc.loss import HINGE, LOGISTIC, SQUARED
from tolerances import AGREEMENT, assert_close

X = np.random.default_rng(0).normal(size=(4, 24))
y = (X[0] > 0).astype(int)
K = kernels.rbf(X, X, 0.3)
MRC = {"K": K, "labels": y, "d": 6, "n_atoms": 3, "T0": 2, "iterations": 1}
LCC = {"X": X, "Y": np.array([y, X[1]]), "m": 4, "lambda_w": 1, "lambda_c": 0.1, "iterations": 1}
M, L = mrc.fit(**MRC), lcc.fit(**LCC)


def spoilt(array, value):
    """The array with this value at the index (1, 2)."""
    array = array.astype(np.result_type(array, value))
    array[1, 2] = value
    return array


def masked(array):
    return np.ma.masked_equal(spoilt(array, -999), -999)


@pytest.mark.parametrize(("change", "cause"), [
    ({"K": spoilt(K, np.nan)}, r"K contains NaN, first at index \[1, 2\]"),
    ({"K": spoilt(K, np.inf)}, "K contains infinity"),
    ({"K": masked(K)}, r"K has masked entries, first at index \[1, 2\]"),
    ({"K": spoilt(K, 0.9)}, r"K is not symmetric: entry \(1, 2\) is 0.9"),
    ({"K": X}, "K must be square"),
    ({"K": K[0]}, "K must be a matrix"),
    ({"K": cdist(X.T, X.T)}, "K is not positive semidefinite"),
    ({"K": 1e-300 * K}, "K has no entry beyond"),
    ({"K": X.T @ X}, "d = 6 exceeds the numerical rank of K, which is 4"),
    ({"labels": 2 * y - 1}, "labels must be 0, 1.* but holds -1"),
    ({"labels": y / 2}, "labels must be 0, 1.* but holds 0.5"),
    ({"labels": y + 1}, r"labels must be 0, 1.* but are \[1 2\]"),
    ({"labels": 0 * y}, "2 classes or more"),
    ({"labels": y.astype(str)}, "labels must be 0, 1.* text"),
    ({"labels": y.reshape(2, 12)}, r"24 samples in K, but labels has shape \(2, 12\)"),
    ({"d": 0}, "d must be an integer of at least 1"),
    ({"d": -1}, "d must be an integer of at least 1"),
    ({"d": 10**30}, "exceeds the rank of K"),
    ({"T0": 0}, "T0 must be an integer of at least 1"),
    ({"T0": 1.5}, "T0 must be an integer"),
    ({"n_atoms": [3, 0]}, "n_atoms must be an integer of at least 1"),
    ({"n_atoms": [3, 3, 3]}, "one for each of the 2 classes"),
    ({"n_atoms": 10**30}, "lower n_atoms"),
    ({"iterations": -1}, "iterations must be an integer of at least 0"),
    ({"iterations": None}, "iterations must be an integer"),
    ({"alpha": -1}, "alpha must be a finite number of at least 0"),
    ({"seed": "a"}, "seed must be"),
    ({"callback": []}, "callback must be a function"),
])
def test_mrc_names_the_argument_and_the_cause(change, cause):
    with pytest.raises((ValueError, TypeError, MemoryError), match=cause):
        mrc.fit(**MRC | change)


def test_an_asymmetry_is_found_in_any_block_of_a_large_kernel():
    large = np.eye(700)
    large[650, 320] = 0.5
    with pytest.raises(ValueError, match=r"entry \(320, 650\) is 0, and \(650, 320\) is 0.5"):
        mrc.fit(**MRC | {"K": large})


@pytest.mark.parametrize(("change", "cause"), [
    ({"X": X.T}, "samples are columns"),
    ({"Y": y[:, None]}, "samples are columns"),
    ({"X": X[0]}, "X must be a matrix"),
    ({"X": spoilt(X, np.nan)}, r"X contains NaN, first at index \[1, 2\]"),
    ({"X": spoilt(X, 1j)}, "X must hold real numbers"),
    ({"X": 1e200 * X}, "X contains a number beyond"),
    ({"X": 1e-200 * X}, "X has no entry beyond"),
    ({"X": list(masked(X))}, r"X has masked entries, first at index \[1, 2\]"),
    ({"Y": masked(X)}, "Y has masked entries"),
    ({"Y": y.astype("timedelta64[s]")}, "Y holds dates or time spans"),
    ({"Y": y, "loss": HINGE}, "takes targets of ±1, but Y has 0"),
    ({"Y": y + 1, "loss": LOGISTIC}, "takes targets of ±1, but Y has 2"),
    ({"loss": "hinge"}, "loss must be SQUARED, ABSOLUTE, LOGISTIC or HINGE"),
    ({"loss": SQUARED._replace(kinked=SQUARED.value)}, "needs its proximal point"),
    ({"head": "svm"}, "head must be one of"),
    ({"m": 0}, "m must be an integer of at least 1"),
    *[({name: bad}, f"{name} must be a finite number") for name in ("lambda_w", "lambda_c", "nu", "lambda_r")
      for bad in (-1, np.nan, 10**400)],
])
def test_lcc_names_the_argument_and_the_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        lcc.fit(**LCC | change)


@pytest.mark.parametrize(("paper", "model", "new", "cause"), [
    (mrc, M, spoilt(K, np.nan), r"K_new contains NaN, first at index \[1, 2\]"),
    (mrc, M, K[:5], "K_new must have 24 rows"),
    (mrc, M._replace(D=M.D[1:]), K, r"model.A must be \(N, d\) and model.D \(d, K\)"),
    (mrc, M._replace(A=spoilt(M.A, np.nan)), K, "model.A contains NaN"),
    (mrc, M._replace(atom_labels=[0, 1]), K, "6 atoms in model.D"),
    (mrc, M._replace(T0=0), K, "model.T0 must be an integer"),
    (mrc, L, K, "model must be an mrc.Model"),
    (lcc, L, spoilt(X, np.nan), r"X_new contains NaN, first at index \[1, 2\]"),
    (lcc, L, X.T, "X_new must have 4 rows.*samples are columns"),
    (lcc, L._replace(w=L.w.T), X, r"model.w \(m, q\)"),
    (lcc, L._replace(b=np.ones(3)), X, r"model.b \(q,\)"),
    (lcc, L._replace(lambda_c=-1), X, "model.lambda_c must be"),
    (lcc, M, X, "model must be an lcc.Model"),
])
def test_predict_names_the_argument_and_the_cause(paper, model, new, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        paper.predict(model, new)


@pytest.mark.parametrize("backend", [steps, fast])
def test_a_step_does_not_read_the_number_beneath_a_mask(backend):
    with pytest.raises(ValueError, match=r"S has masked entries, first at index \[1, 2\]"):
        backend.ridge(masked(X), X, 0.1)


@pytest.mark.parametrize("change", [
    {"K": K.tolist()}, {"K": csr_array(K)}, {"K": 1e200 * K}, {"K": 1e-200 * K}, {"K": np.ma.masked_array(K)},
    {"K": np.float32(K + 1e-7 * np.tri(24))}, {"labels": y > 0}, {"labels": 1.0 * y}, {"labels": y[:, None]},
    {"T0": 2.0}, {"d": np.uint8(6)}, {"n_atoms": [3]}, {"n_atoms": np.array([3, 3])}, {"alpha": 2},
    {"iterations": None, "callback": lambda state: np.True_},
], ids=lambda change: next(iter(change)))
def test_mrc_takes_the_same_problem_in_other_forms(change):
    model, kernel = mrc.fit(**MRC | change), np.asarray(csr_array(change.get("K", K)).toarray(), dtype=float)
    assert np.array_equal(mrc.predict(model, kernel), mrc.predict(M, K))


def test_an_infinite_limit_is_no_limit():
    assert_close(mrc.fit(**MRC | {"T0": np.inf}).X, mrc.fit(**MRC | {"T0": 6}).X)


def test_codes_that_span_the_latent_space_are_warned_of():
    with pytest.warns(UserWarning, match="span all d = 2 dimensions"):
        mrc.fit(**MRC | {"d": 2})


def test_a_sample_of_which_the_kernel_says_nothing_is_warned_of():
    with pytest.warns(UserWarning, match="1 of the 2 columns of K_new say nothing"):
        mrc.predict(M, K[:, :2] * [1, 0])


def test_a_sample_far_from_the_data_is_classified_by_what_is_left_of_its_kernel_values():
    assert np.array_equal(mrc.predict(M, 1e-250 * K), mrc.predict(M, K))


def test_a_vector_is_one_sample():
    assert list(mrc.predict(M, K[:, 3])) == [mrc.predict(M, K)[3]]
    assert_close(lcc.predict(L, X[:, 3]), lcc.predict(L, X)[:, [3]])


@pytest.mark.parametrize(("paper", "model", "new"), [
    (mrc, M, K), (lcc, L, X), (lcc, L._replace(w=L.w[:, 0], b=L.b[0]), X),
], ids=["mrc", "lcc", "one target"])
@pytest.mark.parametrize("vectors", ["row", "column"])
def test_a_model_that_went_through_matlab_predicts_as_before(paper, model, new, vectors, tmp_path):
    savemat(tmp_path / "m.mat", {name: np.float64(value) for name, value in model._asdict().items()}, oned_as=vectors)
    arrays = loadmat(tmp_path / "m.mat")
    assert_close(paper.predict(paper.Model(*map(arrays.get, model._fields)), new), paper.predict(model, new))


@pytest.mark.parametrize(("paper", "arguments"), [(mrc, MRC), (lcc, LCC)], ids=["mrc", "lcc"])
@pytest.mark.parametrize(("answer", "calls"), [(0.93, 3), ([1], 3), (1, 3), (True, 1), (np.True_, 1)])
def test_only_true_stops_the_loop(paper, arguments, answer, calls):
    seen = []
    paper.fit(**arguments | {"iterations": 3}, callback=lambda state: seen.append(state) or answer)
    assert len(seen) == calls


def test_a_loss_that_writes_into_its_arguments_spoils_nothing():
    def value(F, Y):
        Y -= F
        return np.sum(Y**2)

    Y = LCC["Y"].copy()
    assert_close(lcc.fit(**LCC | {"Y": Y}, loss=SQUARED._replace(value=value)).w, L.w, AGREEMENT)
    assert np.array_equal(Y, LCC["Y"])
