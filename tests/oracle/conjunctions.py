"""Ports whose bug shows only where two traits meet, or at particular sizes. No listed case was made for them."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from oracle.scaled import count, inner, part


class Bug(NamedTuple):
    step: str
    name: str
    make: Callable  # (step) -> a new port, with no state from earlier tests
    needs: tuple[str, ...]  # the words with which a report should say what it needs

    def __str__(self):
        return f"{self.step}: {self.name}"

    def port(self):
        return SimpleNamespace(**{self.step: self.make(self.step)})


def tail_twice(step, batch):
    """The tail is taken as `[-(n % batch):]`, which is everything if the batch divides n."""
    def port(**inputs):
        n = count(step, inputs, "Nn")
        columns = np.arange(n)
        taken = np.concatenate([columns[: n - n % batch], columns[-(n % batch):]])
        return inner(step)(**part(step, inputs, "Nn", taken))
    return port


def lone_sample_lost(step, batch):
    """A last batch of one sample is squeezed away."""
    def port(**inputs):
        result = inner(step)(**inputs)
        n = result.shape[1]
        if n > batch and n % batch == 1:
            result[:, -1] = 0
        return result
    return port


def guessing_rows(step):
    """It takes samples as rows too, and tells by the shape."""
    return lambda Z, D, **rest: inner(step)(Z=Z.T if Z.shape[1] == len(D) else Z, D=D, **rest)


def stopped_by_a_zero_sample(step):
    """In a large batch, the first sample that is done ends the work of all."""
    def port(Z, T0, **inputs):
        is_stopped = Z.shape[1] > 256 and not Z.any(axis=0).all()
        return inner(step)(Z=Z, T0=1 if is_stopped else T0, **inputs)
    return port


def counted_in_16_bits(step):
    return lambda **inputs: inner(step)(**part(step, inputs, "Nn", slice(2**16)))


def rows_taken_as_packed(step, name):
    """It takes an array whose rows are contiguous for one that is contiguous as a whole."""
    def port(**inputs):
        value = inputs[name]
        if value.strides[1] == value.itemsize:
            packed = (value.shape[1] * value.itemsize, value.itemsize)
            inputs[name] = np.lib.stride_tricks.as_strided(value, strides=packed)
        return inner(step)(**inputs)
    return port


def remembering(step, name, is_same):
    """It keeps its last copy of one argument for as long as the new one looks the same."""
    last = []

    def port(**inputs):
        value = inputs[name]
        if not last or last[0].shape != value.shape or not is_same(last[0], value):
            last[:] = [value.copy()]
        return inner(step)(**inputs | {name: last[0]})
    return port


def same_first_column(old, new):
    return np.array_equal(old[:, 0], new[:, 0])


def forgetting(step, key, forgotten):
    """Its cache, of a factorisation say, has one argument as its key, but holds another too."""
    cache = {}

    def port(**inputs):
        kept = cache.setdefault((inputs[key].shape, inputs[key].tobytes()), inputs[forgotten])
        return inner(step)(**inputs | {forgotten: kept})
    return port


def unused_by_their_sum(step):
    """An atom counts as unused if its codes sum to zero."""
    return lambda S, **inputs: inner(step)(S=S * (S.sum(axis=1, keepdims=True) != 0), **inputs)


BUGS = [
    Bug("ridge", "the tail is counted twice", partial(tail_twice, batch=128), ("n is a multiple of 128",)),
    Bug("omp", "a lone last sample is lost", partial(lone_sample_lost, batch=64),
        ("N is 1 more than a multiple of 64",)),
    Bug("mrc_dictionary", "rows are guessed from the shape", guessing_rows, ("N equals d",)),
    Bug("omp", "a zero sample stops a large batch", stopped_by_a_zero_sample, ("zero", "N is at least 257")),
    Bug("ridge", "samples are counted in 16 bits", counted_in_16_bits, ("n is at least 65537",)),
    Bug("lcc_basis", "rows are taken as packed", partial(rows_taken_as_packed, name="S"), ("cut from a larger array",)),
    Bug("lcc_code", "atoms are recognised by the first", partial(remembering, name="B", is_same=same_first_column),
        ("second call, in which B changes",)),
    Bug("lcc_basis", "a cache forgets nu", partial(forgetting, key="S", forgotten="nu"), ("second call",)),
    Bug("lcc_basis", "unused atoms are found by their sums", unused_by_their_sum, ("signs that cancel",)),
]
