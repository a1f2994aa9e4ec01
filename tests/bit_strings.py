"""The descriptions of derivations/12-generalization.md as real strings of bits, in whole-number arithmetic."""

import struct
from bisect import bisect
from collections import Counter

import numpy as np


def write_integer(k):
    binary = f"{2 * k if k > 0 else 1 - 2 * k:b}"
    return "0" * (len(binary) - 1) + binary


def write_float(x):
    return f"{int.from_bytes(struct.pack('>d', x), 'big'):064b}"


def write_texts(texts):
    return write_integer(len(texts)) + "".join(f"{byte:08b}" for text in texts for byte in text.encode() + b"\0")


class Interval:
    """[low, low + width) / total, which each symbol narrows by its Krichevsky-Trofimov probability."""

    def __init__(self, alphabet, remembers):
        self.alphabet, self.remembers, self.context, self.counts = alphabet, remembers, 0, {}
        self.low, self.width, self.total = 0, 1, 1

    def weights(self, symbol):
        """The weight below a symbol, its own, and that of all."""
        counts = self.counts.setdefault(self.context, Counter())
        below = symbol + 2 * sum(count for other, count in counts.items() if other < symbol)
        return below, 2 * counts[symbol] + 1, 2 * counts.total() + self.alphabet

    def take(self, symbol):
        below, own, whole = self.weights(symbol)
        self.low, self.width, self.total = self.low * whole + below * self.width, self.width * own, self.total * whole
        self.counts[self.context][symbol] += 1
        self.context = symbol if self.remembers else 0

    def bits(self):
        """Every continuation of these bits lies inside the interval."""
        length = (self.total // self.width).bit_length() + 1
        return f"{-((-self.low << length) // self.total):0{length}b}"


def write_grid(values, exponent):
    indices = np.round(values / 2 ** (exponent / 2)).T.ravel().astype(int).tolist()
    low, span, codes = min(indices), max(indices) - min(indices), []
    for remembers in (0, 1):
        interval = Interval(span + 1, remembers)
        for index in indices:
            interval.take(index - low)
        codes.append(f"{remembers}{interval.bits()}")
    return write_integer(exponent) + write_integer(low) + write_integer(span) + min(codes, key=len)


class Reader:
    def __init__(self, bits):
        self.bits = bits

    def take(self, n):
        taken, self.bits = self.bits[:n], self.bits[n:]
        return int(taken, 2)

    def integer(self):
        place = self.take(2 * self.bits.index("1") + 1)
        return (1 - place) // 2 if place % 2 else place // 2

    def float(self):
        return struct.unpack(">d", self.take(64).to_bytes(8, "big"))[0]

    def texts(self):
        return [bytes(iter(lambda: self.take(8), 0)).decode() for _ in range(self.integer())]

    def grid(self, *shape):
        """The values, and the step."""
        step, low, span = 2 ** (self.integer() / 2), self.integer(), self.integer()
        interval, point, indices = Interval(span + 1, self.take(1)), int(self.bits, 2), []
        for _ in range(int(np.prod(shape))):
            whole = interval.weights(0)[2]
            place = (
                (point * interval.total - (interval.low << len(self.bits)))
                * whole
                // (interval.width << len(self.bits))
            )
            symbol = bisect(range(span + 1), place, key=lambda symbol: interval.weights(symbol)[0]) - 1
            interval.take(symbol)
            indices.append(low + symbol)
        self.take(len(interval.bits()))
        return np.reshape(indices, shape[::-1]).T * step, step
