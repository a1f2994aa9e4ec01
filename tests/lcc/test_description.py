"""Each count of bits is the length of a real string, which decodes."""

import numpy as np
import pytest

from bit_strings import Reader, write_grid, write_integer, write_texts
from sparseref.lcc.description import Grid, integer_bits, text_bits, top_exponent

RNG = np.random.default_rng(0)
STRIPES = np.tile([[2.0, 5, 9]], (30, 1))  # cheap only column by column, and after the last symbol


@pytest.mark.parametrize("values", [np.zeros(5), STRIPES, RNG.normal(size=(30, 2)), 1e6 + RNG.normal(size=9)])
@pytest.mark.parametrize("exponent", [-21, 0, 3])
def test_a_grid_takes_the_bits_that_it_claims_and_they_decode(values, exponent):
    bits, grid = write_grid(values, exponent), Grid.of(values, exponent)
    assert len(bits) == grid.bits and np.array_equal(Reader(bits + "1" * 9).grid(*values.shape)[0], grid.values)
    assert np.abs(grid.values - values).max() <= 2 ** (exponent / 2) / 2


def test_integers_and_texts_take_the_bits_that_they_claim():
    assert all(integer_bits(k) == len(write_integer(k)) for k in range(-20, 20))
    assert text_bits(["lo", "hï", ""]) == len(write_texts(["lo", "hï", ""]))


def test_the_top_step_is_the_largest_power_of_two_that_an_entry_reaches():
    assert [2 ** (top_exponent(np.array([0, x])) / 2) for x in (-7.9, 8, 0.3, 0)] == [4, 8, 0.25, 1]
