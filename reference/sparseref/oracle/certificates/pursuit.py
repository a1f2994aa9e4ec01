"""Certificates for omp, mrc_code and mrc_residuals: some order of picks is greedy, and ends in the given result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sparseref.oracle.certificates import lockstep
from sparseref.oracle.certificates.greedy import Atoms, Node, Rule, Search, dictionaries, per_unit_length
from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    ILL_CONDITIONED,
    LIMIT,
    Precision,
    length,
    lengths,
    nonzero,
    percent,
    relative,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition, worst_sample
from sparseref.plumbing.arrays import Labels, Matrix, Vector

SPARSE = "at most T0 atoms, equation {}"
NONZERO = "no code on a zero atom or for a zero sample, equation {}"
GREEDY = "each pick has the largest correlation per unit atom length, equation {}"
INDEPENDENT = "OMP stops before an atom that its picks already span, equation {}"
ORTHOGONAL = "the residual is orthogonal to the picked atoms, equation {}"
STOPPED = "OMP stops short of T0 only when no correlation is left, equation {}"
RESIDUAL = "R is the squared residual of a greedy pursuit, equations (3) and (5)"
EXHAUSTED = "the search over tied picks was exhausted"
SCREENED_PICKS = 256  # longer codes go to the search


def omp(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, rule: Rule = per_unit_length,
) -> Iterator[Condition]:
    """Also `mrc_code`, which is OMP on (26) and (27)."""
    equation = "(25)" if "labels" in inputs else "(3)"
    for atoms, members in dictionaries(inputs, samples):
        yield from codes(atoms, inputs, outputs["X"], precision, members, rule, equation)


def mrc_residuals(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, rule: Rule = per_unit_length,
) -> Iterator[Condition]:
    for c, row in enumerate(outputs["R"]):
        atoms = Atoms(inputs["D"][:, inputs["atom_labels"] == c])
        accepted = np.zeros(len(samples), bool)
        if rule is per_unit_length and len(atoms.lengths):
            accepted, miss, tolerance = screen_residuals(atoms, inputs, row[samples], precision, samples)
            yield from worst_sample(RESIDUAL, samples, accepted, miss, tolerance, f", class {c}")
        for j in samples[~accepted]:
            z = inputs["Z"][:, j]
            scale = length(z)
            if scale == 0:
                condition = Condition(RESIDUAL, relative(abs(row[j]), 0), precision.floor)
            else:
                search = Search(atoms, z / scale, inputs["T0"], precision, rule)
                condition = one_residual(search, row[j] / scale / scale)
            yield replace(condition, where=f"sample {j}, class {c}", sample=int(j))


def codes(
    atoms: Atoms, inputs: Values, X: Matrix, precision: Precision, samples: Labels, rule: Rule, equation: str,
) -> Iterator[Condition]:
    if rule is per_unit_length:
        accepted, measured = screen_codes(atoms, inputs, X, precision, samples)
        for name, (miss, tolerance) in measured.items():
            yield from worst_sample(name.format(equation), samples, accepted, miss, tolerance)
        samples = samples[~accepted]
    for j in samples:
        z, x = inputs["Z"][:, j], X[:, j]
        scale = length(z)
        if np.count_nonzero(x) > inputs["T0"]:
            conditions = [Condition(SPARSE, where=f", which has {np.count_nonzero(x)} for T0 = {inputs['T0']}")]
        elif x[atoms.lengths == 0].any() or (scale == 0 and x.any()):
            conditions = [Condition(NONZERO)]
        elif scale == 0:
            conditions = [Condition(ORTHOGONAL, 0, precision.floor)]
        else:
            conditions = one_code(Search(atoms, z / scale, inputs["T0"], precision, rule), x * atoms.lengths / scale)
        for condition in conditions:
            where = f"sample {j}{condition.where}"
            yield replace(condition, name=condition.name.format(equation), where=where, sample=int(j))


def screen_codes(
    atoms: Atoms, inputs: Values, X: Matrix, precision: Precision, samples: Labels
) -> tuple[NDArray[np.bool_], dict[str, Matrix]]:
    """Which codes meet `one_code`'s conditions on their greediest path, with room; the misses and tolerances."""
    scale = nonzero(lengths(inputs["Z"][:, samples]))
    Z, T = (inputs["Z"][:, samples] / scale).T, min(inputs["T0"], len(X), SCREENED_PICKS)
    accepted = np.zeros(len(samples), bool)
    measured = {name: np.ones((2, len(samples))) for name in (ORTHOGONAL, STOPPED, GREEDY)}
    for rows, H, G in lockstep.blocks(atoms, Z, T):
        x = X[:, samples[rows]].T
        support, count = lockstep.supports(x, T)
        paths = lockstep.follow(atoms, H, G, inputs["T0"], precision, support)
        code = np.take_along_axis(x, paths.picks, axis=1) * atoms.lengths[paths.picks] / scale[rows, None] * paths.used
        gradient = np.abs(paths.products - (paths.gram @ code[:, :, None])[:, :, 0]).max(axis=1, initial=0)
        measured[ORTHOGONAL][:, rows] = gradient, paths.margin
        measured[STOPPED][:, rows] = paths.left, precision.stop + paths.margin
        measured[GREEDY][:, rows] = paths.shortfall
        accepted[rows] = paths.sound & (np.sum(np.abs(code) > precision.noise(atoms.d), axis=1) == count)
    for miss, tolerance in measured.values():
        accepted &= miss <= tolerance / 2
    return accepted, measured


def screen_residuals(
    atoms: Atoms, inputs: Values, R: Vector, precision: Precision, samples: Labels
) -> tuple[NDArray[np.bool_], Vector, Vector]:
    """Which residuals are, with room to spare, those of the greediest path; the misses and tolerances."""
    scale = lengths(inputs["Z"][:, samples])
    Z, T = (inputs["Z"][:, samples] / nonzero(scale)).T, min(inputs["T0"], atoms.d, SCREENED_PICKS)
    accepted, (miss, tolerance) = np.zeros(len(R), bool), np.ones((2, len(R)))
    for rows, H, G in lockstep.blocks(atoms, Z, T):
        paths = lockstep.follow(atoms, H, G, T, precision)
        size = 1 + np.abs(paths.code).sum(axis=1)
        rounding = precision.noise(atoms.d) * size**2 + (precision.eps * size * paths.conditioning**2) ** 2
        miss[rows] = np.abs(1 - np.sum(paths.code * paths.products, axis=1) - R[rows] / scale[rows] / scale[rows])
        tolerance[rows] = np.maximum(rounding + precision.floor, precision.tol or 0)
        finished = (paths.used.sum(axis=1) < SCREENED_PICKS) | (inputs["T0"] == SCREENED_PICKS)
        accepted[rows] = paths.sound & finished & (rounding <= LIMIT / 2)
    return accepted & (miss <= tolerance / 2), miss, tolerance


def one_code(search: Search, x: Vector) -> list[Condition]:
    """Looks for a greedy path to x. It may pass through atoms that x lacks, since a pick's code can end at zero."""
    atoms = search.atoms
    support = set(np.flatnonzero(np.abs(x) > search.precision.noise(atoms.d)).tolist())
    residual = search.z - sum(x[k] * atoms.column(int(k)) for k in np.flatnonzero(x))
    gradient = np.abs(atoms.correlate(residual))
    gradient[np.isnan(gradient)] = np.inf

    def choose(node: Node, tied: list[int]) -> list[int]:
        has_room = len(support.union(node.picks)) < search.T0
        hidden = [k for k in tied if has_room and k not in support and gradient[k] <= LIMIT + search.margin(node)]
        return [k for k in tied if k in support] + hidden

    def ending(node: Node) -> list[Condition]:
        orthogonal = Condition(ORTHOGONAL, float(gradient[list(node.picks)].max(initial=0)), search.margin(node))
        if orthogonal.miss > 0:
            orthogonal = replace(orthogonal, where=f", atom {max(node.picks, key=lambda k: gradient[k])}")
        return [orthogonal, Condition(STOPPED, *search.left(node)), Condition(GREEDY, *node.shortfall)]

    doubt: list[Condition] = []
    deepest = None  # the longest path within the support explains a failure best
    for node in search.walk(choose):
        if support.issubset(node.picks):
            conditions = ending(node)
            if all(condition.status == "right" for condition in conditions):
                if search.rounding(node) <= LIMIT:
                    return conditions
                doubt = [replace(conditions[0], doubt=ILL_CONDITIONED)]
                break
        if support.issuperset(node.picks) and (deepest is None or len(node.picks) > len(deepest.picks)):
            deepest = node
    if doubt or search.exhausted or deepest is None:
        return doubt or [Condition(GREEDY, doubt=EXHAUSTED)]
    unpicked = sorted(support.difference(deepest.picks))
    cost = cost_of(search, float(residual @ residual))
    if not unpicked:
        return [replace(condition, cost=cost) for condition in ending(deepest)]
    scores = search.scores(deepest)
    best = max(unpicked, key=lambda k: scores[k])
    where = f", pick {len(deepest.picks) + 1} (atom {scores.argmax()} beats atom {best})"
    greedy = Condition(GREEDY, float(scores.max() - scores[best]), search.margin(deepest), where, cost=cost)
    return [greedy if greedy.status == "wrong" else Condition(INDEPENDENT, where=f", atom {best}", cost=cost)]


def one_residual(search: Search, R: float) -> Condition:
    """Looks for a greedy path whose squared residual is R."""
    precision, d = search.precision, search.atoms.d

    def rounding(node: Node) -> float:
        """Cancellation in |z|^2 - x.D'z, and the square of the error that an inexact code leaves in the fit."""
        return precision.noise(d) * node.size**2 + (precision.eps * node.size * node.conditioning**2) ** 2

    def choose(node: Node, tied: list[int]) -> list[int]:
        if search.left(node)[0] <= DOUBLE.noise(d):
            return []
        below = node.residual @ node.residual < R - LIMIT - search.margin(node)
        return [] if below and nearest else tied  # residuals only fall

    nearest: list[Condition] = []
    doubt = ""
    for node in search.walk(choose):
        largest, may_leave = search.left(node)
        if largest > may_leave:
            continue
        miss = relative(abs(float(node.residual @ node.residual) - R), 1)
        condition = Condition(RESIDUAL, miss, precision.allow(rounding(node) + precision.floor))
        if condition.status == "wrong":
            nearest.append(condition)
        elif max(rounding(node), search.rounding(node)) <= LIMIT or miss <= precision.noise(d) >= abs(R):
            return condition  # in the second case the fit is exact, however hard its code is to find
        else:
            doubt = ILL_CONDITIONED
    if doubt or search.exhausted or not nearest:
        return Condition(RESIDUAL, doubt=doubt or EXHAUSTED)
    return replace(min(nearest, key=lambda condition: condition.ratio), cost=cost_of(search, R))


def cost_of(search: Search, R: float) -> str:
    owed = search.greediest()
    return (f"OMP leaves {percent(owed)} of this sample's energy unexplained, and this result {percent(R)}, "
            f"a difference of {percent(abs(R - owed))}")
