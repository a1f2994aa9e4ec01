"""Every step of both forms computes in float64, whatever real type it is given, and refuses complex numbers."""

import inspect

import numpy as np
import pytest
from scipy.sparse import csr_array

from mrc_problems import both_backends
from sparseref import fast, lcc, mrc, steps
from tolerances import assert_close, dense

STEPS = [
    pytest.param(getattr(form, name), id=f"{form.__name__}.{name}") for form in (steps, fast) for name in form.__all__
]


def small_whole_numbers(step):
    """Arguments that every real type holds exactly. Their products overflow int8 and round in float16."""
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.integers(0, 100, shape).astype(float)

    features = rng.integers(0, 4, (9, 12)).astype(float)
    pool = {
        "K": features.T @ features, "A": draw(12, 4), "Z": draw(4, 12), "D": draw(4, 6), "X": draw(6, 12),
        "Y": draw(2, 12), "B": draw(6, 5), "S": draw(5, 12), "w": draw(5, 2),
        "labels": np.arange(12) % 2, "atom_labels": np.arange(6) % 2, "d": 4, "T0": 2,
        "lam": 0.5, "lambda_c": 0.125, "lambda_w": 2.0, "lambda_r": 0.5, "nu": 0.5, "m": 3,
    }
    pool["rng"] = rng
    return {name: pool[name] for name in inspect.signature(step).parameters if name in pool}


def matrices(arguments):
    return [name for name, value in arguments.items() if np.ndim(value) == 2]


def outputs(result):
    return [dense(part) for part in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.longdouble, np.int8, np.uint8])
@pytest.mark.parametrize("step", STEPS)
def test_a_step_gives_the_float64_answer_for_any_real_type(step, dtype):
    arguments = small_whole_numbers(step)
    narrow = small_whole_numbers(step) | {name: arguments[name].astype(dtype) for name in matrices(arguments)}
    for actual, expected in zip(outputs(step(**narrow)), outputs(step(**arguments)), strict=True):
        assert actual.dtype == np.float64
        assert_close(actual, expected)


@pytest.mark.parametrize("step", STEPS)
def test_a_step_refuses_a_complex_argument_by_name(step):
    arguments = small_whole_numbers(step)
    for name in matrices(arguments):
        with pytest.raises(ValueError, match=f"^{name} is complex"):
            step(**{**arguments, name: arguments[name] * (1 + 2j)})


@both_backends
@pytest.mark.parametrize("D", [[[1, 1], [4, 0]], [[1, 1], [1, 0]]])
def test_a_float32_atom_is_its_own_code(backend, D):
    D = np.float32(D)
    assert_close(backend.omp(D, D[:, :1], 2), [[1], [0]])


@both_backends
def test_sparse_float32_codes_count_as_their_values(backend):
    arguments = small_whole_numbers(backend.mrc_dictionary)
    sparse = {**arguments, "X": csr_array(arguments["X"].astype(np.float32))}
    assert_close(backend.mrc_dictionary(**sparse), backend.mrc_dictionary(**arguments))


def test_both_algorithms_fit_float32_data_in_float64():
    X = np.random.default_rng(0).integers(0, 9, (5, 20)).astype(float)
    K, labels = X.T @ X, np.arange(20) % 2
    assert_close(mrc.fit(np.float32(K), labels, 3, 2, 1, 2).D, mrc.fit(K, labels, 3, 2, 1, 2).D)
    assert_close(lcc.fit(np.float32(X), labels, 4, 1, 0.1, 2).w, lcc.fit(X, labels, 4, 1, 0.1, 2).w)
