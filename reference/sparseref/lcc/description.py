"""Describe a model's numbers in few bits, for Theorem 1. Derivation: derivations/12-generalization.md."""

from collections import Counter
from collections.abc import Sequence
from math import floor, fsum, log2
from typing import NamedTuple

import numpy as np

from sparseref.plumbing.arrays import Matrix

__all__: list[str] = []

FLOAT = 64     # the bits of a number that is not rounded
MARGIN = 1e-6  # of a bit: it keeps the rounding of the logarithms on the safe side


class Grid(NamedTuple):
    """Numbers rounded to whole multiples of the step √2^exponent."""

    exponent: int
    indices: Matrix

    @classmethod
    def of(cls, M: Matrix, exponent: int) -> "Grid":
        return cls(exponent, np.round(M / step(exponent)))

    @property
    def values(self) -> Matrix:
        return self.indices * step(self.exponent)

    @property
    def bits(self) -> int:
        """The exponent, the range of the indices, one bit for the better of two codes, and the indices by column."""
        indices = [int(k) for k in self.indices.T.ravel()]
        low = min(indices)
        span = max(indices) - low
        alone = sequence_bits(indices, [low] * len(indices), span + 1)
        after_the_last = sequence_bits(indices, [low, *indices[:-1]], span + 1)
        return integer_bits(self.exponent) + integer_bits(low) + integer_bits(span) + 1 + min(alone, after_the_last)


def step(exponent: int) -> float:
    return float(2 ** (exponent / 2))


def top_exponent(M: Matrix) -> int:
    """The even exponent whose step is the largest power of two that M's largest entry reaches."""
    return 2 * floor(log2(np.abs(M).max() or 1))


def integer_bits(k: int) -> int:
    """Elias's gamma code of k's place in 0, 1, −1, 2, −2, ..."""
    place = 2 * k if k > 0 else 1 - 2 * k
    return 2 * place.bit_length() - 1


def sequence_bits(symbols: Sequence[int], contexts: Sequence[int], alphabet: int) -> int:
    """An arithmetic code with Krichevsky and Trofimov's probabilities: what a context often had is cheap."""
    pairs: Counter[tuple[int, int]] = Counter()
    seen: Counter[int] = Counter()
    surprises = []
    for symbol, context in zip(symbols, contexts, strict=True):
        probability = (pairs[context, symbol] + 1 / 2) / (seen[context] + alphabet / 2)
        surprises.append(-log2(probability))
        pairs[context, symbol] += 1
        seen[context] += 1
    return floor(fsum(surprises) + MARGIN) + 2


def text_bits(texts: Sequence[str]) -> int:
    """Their number, and each in UTF-8 with a closing zero byte."""
    return integer_bits(len(texts)) + sum(8 * (len(text.encode()) + 1) for text in texts)
