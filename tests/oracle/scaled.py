"""Ports as fast code is written: tiled, batched, buffered and cached. Each has a bug, and a right twin."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from oracle import ports
from sparseref import fast
from sparseref.oracle.contract import STEPS
from sparseref.oracle.suite import generated
from sparseref.plumbing.arrays import dense


class Pair(NamedTuple):
    step: str
    bug: str
    shown_by: str  # the listed case with this twist, or with most of one of these sizes
    make: Callable  # (step, buggy) -> a new port, with no state from earlier tests

    def __str__(self):
        return f"{self.step}: {self.bug}"

    def case(self):
        def rank(recipe):
            return recipe.twist == self.shown_by, [recipe.sizes.get(letter, 0) for letter in self.shown_by.split()]
        return max(generated.recipes(self.step), key=rank).case()


def inner(step):
    """The arithmetic, which is right. It is the wrapping that these ports get wrong."""
    def call(**inputs):
        result = getattr(fast, step, getattr(ports, step))(**inputs)
        return result if isinstance(result, tuple) else dense(result)
    return call


def part(step, inputs, letters, index):
    """The inputs, cut along the axes with these letters."""
    shapes = STEPS[step][0]
    return {name: value[tuple(index if letter in letters else slice(None) for letter in shapes[name])]
            if shapes[name] else value for name, value in inputs.items()}


def count(step, inputs, letters):
    return next(inputs[name].shape[axis] for name, shape in STEPS[step][0].items()
                for axis, letter in enumerate(shape) if letter in letters)


def batched(step, buggy, size, fault):
    def port(**inputs):
        N = count(step, inputs, "Nn")
        starts = range(0, N, size)
        blocks = [inner(step)(**part(step, inputs, "Nn", slice(start, start + size))) for start in starts]
        if buggy and len(blocks) > 1:
            blocks = fault(blocks)
        return np.hstack(blocks)
    return port


def last_lost(blocks):
    return blocks if blocks[-1].shape == blocks[0].shape else [*blocks[:-1], 0 * blocks[-1]]


def offset_forgotten(blocks):
    return [blocks[0][:, : block.shape[1]] for block in blocks]


def not_cleared(blocks):
    return [blocks[0], *(np.where(block == 0, blocks[0][:, : block.shape[1]], block) for block in blocks[1:])]


def truncated(step, buggy, name, axis, kept):
    """Only the first `kept(size)` entries of one argument along one axis take part; the rest count as zero."""
    def port(**inputs):
        value = inputs[name].copy()
        if buggy:
            np.moveaxis(value, axis, 0)[kept(value.shape[axis]):] = 0
        return inner(step)(**inputs | {name: value})
    return port


def whole_tiles(width, least):
    """Below `least` a plain loop does the work, as in a library that keeps its kernel for large inputs."""
    return lambda size: size if size < least else size // width * width


def narrow_index(step, buggy, limit):
    def port(**inputs):
        X = inner(step)(**inputs)
        wrapped = np.zeros_like(X)
        np.add.at(wrapped, np.arange(len(X)) % (limit if buggy else 2**31), X)
        return wrapped
    return port


def narrow_labels(step, buggy):
    def port(**inputs):
        labels = {name: inputs[name].astype(np.uint8 if buggy else np.int32).astype(int)
                  for name in ("labels", "atom_labels") if name in inputs}
        return inner(step)(**inputs | labels)
    return port


def few_picks(step, buggy):
    return lambda T0, **inputs: inner(step)(T0=min(T0, 64) if buggy else T0, **inputs)


def raw_memory(step, buggy, layout):
    """It takes the array's memory for that of a row-major one."""
    def read(value):
        if not buggy or not isinstance(value, np.ndarray) or value.flags.c_contiguous:
            return value
        if layout == "fortran":
            return value.ravel("K").reshape(value.shape) if value.flags.f_contiguous else value
        return value if value.flags.f_contiguous else value.base.ravel()[: value.size].reshape(value.shape)
    return lambda **inputs: inner(step)(**{name: read(value) for name, value in inputs.items()})


def cached(step, buggy, name, key):
    """It keeps a copy of one argument, as on a device, under a key that may not notice a change."""
    copies = {}

    def port(**inputs):
        value = inputs[name]
        found = (key(value), *(np.shape(each) for each in inputs.values())) if buggy else (value.shape, value.tobytes())
        return inner(step)(**inputs | {name: copies.setdefault(found, (value.copy(), value))[0]})
    return port


def reused_output(step, buggy):
    buffers = {}

    def port(**inputs):
        result = inner(step)(**inputs)
        buffer = buffers.setdefault(result.shape, np.empty(result.shape))
        buffer[...] = result
        return buffer if buggy else buffer.copy()
    return port


def classes_present(step, buggy):
    """It numbers the classes by the labels that occur."""
    def port(labels, **inputs):
        return inner(step)(labels=np.unique(labels, return_inverse=True)[1] if buggy else labels, **inputs)
    return port


def sorted_by_class(step, buggy):
    """Large inputs are sorted by class, and put back with the sorting permutation in place of its inverse."""
    def port(**inputs):
        order = np.argsort(inputs["labels"], kind="stable")
        X = inner(step)(**part(step, inputs, "N", order))
        return X[:, order if buggy and len(order) > 1024 else np.argsort(order)]
    return port


def pair(step, bug, shown_by, make, **options):
    return Pair(step, bug, shown_by, partial(make, **options))


PAIRS = [
    pair("omp", "the last batch of 4096 is lost", "N", batched, size=4096, fault=last_lost),
    pair("l1_code", "the last tile of 32 is lost", "", batched, size=32, fault=last_lost),
    pair("lcc_code", "every batch of 8192 reads the first", "n", batched, size=8192, fault=offset_forgotten),
    pair("mrc_code", "a batch's buffer is not cleared", "N", batched, size=1024, fault=not_cleared),
    pair("ridge", "a sum stops at the last whole batch", "n", truncated, name="S", axis=1,
         kept=whole_tiles(4096, 4096)),
    pair("mrc_code", "dimensions beyond a vector's width are lost", "d", truncated, name="Z", axis=0,
         kept=whole_tiles(8, 256)),
    pair("lcc_basis", "room for 1024 dimensions", "d", truncated, name="X", axis=0, kept=lambda size: 1024),
    pair("mrc_residuals", "room for 4096 atoms", "K", truncated, name="D", axis=1, kept=lambda size: 4096),
    pair("lcc_code", "room for 1024 atoms", "m", truncated, name="B", axis=1, kept=lambda size: 1024),
    pair("lcc_supervised_code", "room for 256 targets", "q", truncated, name="Y", axis=0, kept=lambda size: 256),
    pair("mrc_init", "the kernel's last tile is lost", "d", truncated, name="K", axis=0, kept=whole_tiles(16, 512)),
    pair("lcc_code", "an index of ten bits", "m", narrow_index, limit=1024),
    pair("mrc_transform", "labels of one byte", "C", narrow_labels),
    pair("omp", "room for 64 picks", "T0", few_picks),
    pair("omp", "Fortran order is read as row-major", "fortran", raw_memory, layout="fortran"),
    pair("mrc_code", "strides are ignored", "strided", raw_memory, layout="strided"),
    pair("mrc_residuals", "atoms are cached by shape", "again", cached, name="D", key=np.shape),
    pair("lcc_code", "atoms are cached by address", "again", cached, name="B", key=id),
    pair("mrc_init", "the kernel is cached by address", "again", cached, name="K", key=id),
    pair("mrc_dictionary", "the result's buffer is reused", "again", reused_output),
    pair("mrc_dictionary", "an empty class shifts the others", "empty_class", classes_present),
    pair("mrc_code", "sorting by class is not undone", "N", sorted_by_class),
]
