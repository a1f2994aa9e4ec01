"""Certificates for omp, mrc_code and mrc_residuals: some order of picks is greedy, and ends in the given result.

lockstep.py accepts the common case for many samples at once. The other samples are searched one by one.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from sparseref.oracle.certificates import lockstep
from sparseref.oracle.certificates.greedy import Atoms, Node, Rule, Search, dictionaries, per_unit_length
from sparseref.oracle.certificates.objective import Objective, if_on_atoms
from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    GROWTH,
    ILL_CONDITIONED,
    LIMIT,
    LOST,
    Precision,
    lengths,
    nonzero,
    relative,
    worst_sample,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.oracle.wording import apart
from sparseref.plumbing.arrays import Labels, Matrix, Vector

SPARSE = "a code has at most T0 atoms"
NONZERO = "a zero atom or a zero sample has no code"
GREEDY = "each pick has the largest correlation per unit atom length"
INDEPENDENT = "OMP stops before an atom that its picks already span"
ORTHOGONAL = "the residual is orthogonal to the picked atoms"
STOPPED = "OMP stops short of T0 only when no correlation is left"
RESIDUAL = "R is the squared residual that OMP leaves"
EXHAUSTED = "the search over tied picks was exhausted"
ROOM = 2  # many samples are accepted at once only if each could miss by so many times more


def omp(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, rule: Rule = per_unit_length,
) -> Iterator[Condition]:
    """Also `mrc_code`, which is OMP on (26) and (27)."""
    X = outputs["X"]
    for atoms, members in dictionaries(inputs, samples):
        for block in lockstep.blocks(atoms, inputs["Z"], members, inputs["T0"]):
            accepted = np.zeros(len(block.samples), bool)
            if rule is per_unit_length:
                accepted, conditions = common_codes(atoms, block, X, inputs["T0"], precision)
                yield from conditions
            for i in np.flatnonzero(~accepted):
                j = int(block.samples[i])
                search = Search(atoms, block.z[i], inputs["T0"], precision, rule)
                for condition in CodeSearch(search, X[:, j], block.scale[i], j).conditions():
                    yield replace(condition, where=f"sample {j}{condition.where}", sample=j)


def code_objective(excess: Vector, least: Vector, energy: Vector, T0: int, precision: Precision) -> Objective:
    """Short of an exact fit, each pick that a threshold saves may leave the square of that threshold."""
    return Objective(excess, least, energy, T0 * if_on_atoms(least, precision) + precision.granted)


def common_codes(
    atoms: Atoms, block: lockstep.Block, X: Matrix, T0: int, precision: Precision
) -> tuple[lockstep.Mask, list[Condition]]:
    """Which codes are right on the greediest path through their own atoms, and their conditions."""
    x = X[:, block.samples].T
    support, count = lockstep.supports(x, block.T)
    paths = lockstep.follow(atoms, block, T0, precision, support)
    code = np.take_along_axis(x, paths.picks, axis=1) * atoms.lengths[paths.picks] * paths.used
    code /= nonzero(block.scale)[:, None]
    gradient = paths.products - (paths.gram @ code[:, :, None])[:, :, 0]
    excess = np.sum((paths.code - code) * gradient, axis=1)
    measured = {
        ORTHOGONAL: (np.abs(gradient).max(axis=1, initial=0), paths.margin),
        STOPPED: (paths.left, precision.stop + paths.margin),
        GREEDY: (paths.shortfall, paths.shortfall_margin),
    }

    objective_of = partial(code_objective, T0=min(T0, atoms.d), precision=precision)
    accepted = paths.sound & paths.is_plain
    accepted &= np.sum(np.abs(code) > precision.noise(atoms.d), axis=1) == count
    accepted &= objective_of(excess, paths.energy, block.scale**2).is_near()
    for miss, tolerance in measured.values():
        accepted &= ROOM * miss <= tolerance
    if not accepted.any():
        return accepted, []

    samples = block.samples[accepted]
    conditions = [
        worst_sample(name, samples, miss[accepted], tolerance[accepted]) for name, (miss, tolerance) in measured.items()
    ]
    objective = objective_of(excess[accepted], paths.energy[accepted], block.scale[accepted] ** 2)
    return accepted, [*conditions, objective.condition(precision, str, samples=samples)]


class CodeSearch:
    """Looks for a greedy path to one sample's code.

    The path may pass through atoms that the code lacks, since a pick's coefficient can end at zero.
    """

    def __init__(self, search: Search, code: Vector, scale: float, sample: int) -> None:
        self.search = search
        self.code = code
        self.scale = scale
        self.subject = f"Your code for sample {sample}"
        self.x = code * search.atoms.lengths / (scale or 1)  # for a sample and atoms of length 1
        self.support = set(np.flatnonzero(np.abs(self.x) > search.precision.noise(search.atoms.d)).tolist())
        self.residual = search.z - sum(self.x[k] * search.atoms.column(int(k)) for k in np.flatnonzero(self.x))
        self.gradient = np.abs(search.atoms.correlate(self.residual))
        self.gradient[np.isnan(self.gradient)] = np.inf

    def conditions(self) -> list[Condition]:
        if self.scale == 0 and self.code.any():
            return [Condition(NONZERO, cost=f"{self.subject} is not zero, though the sample is")]
        if self.scale == 0:
            return [Condition(ORTHOGONAL, 0, self.search.precision.floor)]
        if self.code[self.search.atoms.lengths == 0].any():
            return self.failed([Condition(NONZERO, cost=f"{self.subject} uses an atom that is zero")])
        if np.count_nonzero(self.code) > self.search.T0:
            cost = f"{self.subject} has {np.count_nonzero(self.code)} atoms, and T0 allows {self.search.T0}"
            return self.failed([Condition(SPARSE, cost=cost)])

        deepest = self.search.root  # the longest path within the support explains a failure best
        for node in self.search.walk(self.choose):
            if self.support.issubset(node.picks):
                conditions = self.ending(node)
                if all(condition.status == "right" for condition in conditions):
                    return self.passed(node, conditions)
            if self.support.issuperset(node.picks) and len(node.picks) > len(deepest.picks):
                deepest = node
        if self.search.exhausted:
            return [Condition(GREEDY, doubt=EXHAUSTED)]
        if self.support.issubset(deepest.picks):
            return self.failed(self.explained(deepest))
        return self.failed([self.wrong_pick(deepest)])

    def choose(self, node: Node, tied: list[int]) -> list[int]:
        """The code's own atoms first, then those that could have been picked and have ended at zero."""
        own = [k for k in tied if k in self.support]
        if len(self.support.union(node.picks)) >= self.search.T0:
            return own
        orthogonal = LIMIT + self.search.margin(node)
        return own + [k for k in tied if k not in self.support and self.gradient[k] <= orthogonal]

    def ending(self, node: Node) -> list[Condition]:
        """What must hold if the pursuit ended at this node."""
        slope = float(self.gradient[list(node.picks)].max(initial=0))
        return [
            Condition(ORTHOGONAL, slope, self.search.margin(node)),
            Condition(STOPPED, *self.search.left(node)),
            Condition(GREEDY, *node.shortfall),
        ]

    def passed(self, node: Node, conditions: list[Condition]) -> list[Condition]:
        if self.search.rounding(node) > LIMIT:
            return [replace(conditions[0], doubt=ILL_CONDITIONED)]
        if self.search.rule is not per_unit_length:
            return conditions
        return [*conditions, self.near_best(self.search.owed(node))]

    def failed(self, conditions: list[Condition]) -> list[Condition]:
        owed = self.search.greediest(self.search.root)
        conditions = [replace(each, cost=f"{each.cost}. It {self.comparison(owed)}") if each.cost else each
                      for each in conditions]
        return [*conditions, self.near_best(owed)]

    def near_best(self, owed: float) -> Condition:
        excess = self.residual @ self.residual - owed
        T0 = min(self.search.T0, self.search.atoms.d)
        objective = code_objective(excess, np.array(owed), np.array(self.scale**2), T0, self.search.precision)
        return objective.condition(self.search.precision, lambda i: f"{self.subject} {self.comparison(owed)}")

    def comparison(self, owed: float) -> str:
        given, greedy = apart(self.residual @ self.residual * self.scale**2, owed * self.scale**2, digits=3)
        return f"leaves a squared error of {given}, and OMP leaves {greedy}"

    def explained(self, node: Node) -> list[Condition]:
        """The ending's conditions, with words for those that fail."""
        orthogonal, stopped, greedy = self.ending(node)
        if orthogonal.status == "wrong":
            place = int(np.argmax(self.gradient[list(node.picks)]))
            k = node.picks[place]
            given, fitted = apart(self.code[k], node.code[place] * self.scale / self.search.atoms.lengths[k], digits=3)
            cost = (f"{self.subject} gives atom {k} the coefficient {given},"
                    f" and the least-squares fit on its atoms gives {fitted}")
            orthogonal = replace(orthogonal, where=f", atom {k}", cost=cost)
        if stopped.status == "wrong":
            k = int(self.search.scores(node).argmax())
            cost = (f"{self.subject} stops at {len(node.picks)} of {self.search.T0} atoms,"
                    f" though atom {k} would improve it")
            stopped = replace(stopped, cost=cost)
        return [orthogonal, stopped, greedy]

    def wrong_pick(self, node: Node) -> Condition:
        """Why none of the code's other atoms can be the next pick."""
        scores = self.search.scores(node)
        k = max(sorted(self.support.difference(node.picks)), key=lambda k: scores[k])
        pick = len(node.picks) + 1
        lost = float(scores.max() - scores[k])
        if lost <= self.search.margin(node):
            cost = f"{self.subject} uses atom {k}, which is a combination of its other atoms"
            return Condition(INDEPENDENT, where=f", atom {k}", cost=cost)
        cost = (f"{self.subject} takes atom {k} as pick {pick},"
                f" where atom {scores.argmax()} has the larger correlation per unit length")
        return Condition(GREEDY, lost, self.search.margin(node), f", pick {pick}", cost=cost)


def mrc_residuals(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, rule: Rule = per_unit_length,
) -> Iterator[Condition]:
    Z = inputs["Z"]
    T0 = inputs["T0"]
    scale = lengths(Z[:, samples])
    R = outputs["R"][:, samples] / nonzero(scale) / nonzero(scale)
    owed = np.zeros_like(R)
    for c in range(len(R)):
        atoms = Atoms(inputs["D"][:, inputs["atom_labels"] == c])
        accepted = np.zeros(len(samples), bool)
        if rule is per_unit_length and len(atoms.lengths):
            blocks = lockstep.blocks(atoms, Z, samples, min(T0, atoms.d))
            owed[c], tolerance = np.hstack([common_residuals(atoms, block, T0, precision) for block in blocks])
            miss = np.abs(R[c] - owed[c])
            accepted = (ROOM * miss <= tolerance) & (scale > 0)
            if accepted.any():
                yield worst_sample(RESIDUAL, samples[accepted], miss[accepted], tolerance[accepted], f", class {c}")
        for i in np.flatnonzero(~accepted):
            j = int(samples[i])
            if scale[i] == 0:
                owed[c, i] = 0
                condition = Condition(RESIDUAL, float(relative(abs(R[c, i]), 0)), precision.floor)
            else:
                condition, owed[c, i] = one_residual(Search(atoms, Z[:, j] / scale[i], T0, precision, rule), R[c, i])
            if condition.status == "wrong":
                condition = replace(condition, cost=residual_cost(outputs["R"][c, j], owed[c, i] * scale[i] ** 2, j, c))
            yield replace(condition, where=f"sample {j}, class {c}", sample=j)
    if rule is per_unit_length:
        yield near_residuals(R, owed, scale**2, samples, precision)


def residual_cost(given: float, owed: float, sample: int, c: int) -> str:
    yours, greedy = apart(given, owed, digits=3)
    return f"Your squared residual of sample {sample} in class {c} is {yours}, and OMP leaves {greedy}"


def near_residuals(R: Matrix, owed: Matrix, energy: Vector, samples: Labels, precision: Precision) -> Condition:
    """The classes compete, so the smallest residual need only be accurate beside the next smallest."""
    runner_up = np.sort(owed, axis=0)[min(1, len(R) - 1)]
    # A port may find R by subtraction from |z|^2. That loses a few eps, which must leave R its leading digit.
    subtraction = np.minimum(GROWTH * precision.eps, LOST * owed)
    lead = np.maximum(runner_up - owed, 0)
    spare = LIMIT * lead + subtraction + if_on_atoms(owed, precision) + precision.granted
    objective = Objective(np.abs(R - owed).ravel(), owed.ravel(), np.tile(energy, len(R)), spare.ravel())

    def words(index: int) -> str:
        c, i = divmod(index, len(samples))
        return residual_cost(R[c, i] * energy[i], owed[c, i] * energy[i], samples[i], c)

    return objective.condition(precision, words, samples=np.tile(samples, len(R)))


def residual_rounding(size: Vector | float, conditioning: Vector | float, d: int, precision: Precision) -> Vector:
    """Cancellation in |z|^2 - x.D'z, and the square of the error that an inexact code leaves in the fit."""
    return np.asarray(precision.noise(d) * size**2 + (precision.eps * size * conditioning**2) ** 2)


def common_residuals(atoms: Atoms, block: lockstep.Block, T0: int, precision: Precision) -> Matrix:
    """Two rows: the squared residual of the greediest path, and the tolerance, which is negative if it cannot tell."""
    paths = lockstep.follow(atoms, block, min(T0, atoms.d), precision)
    size = 1 + np.abs(paths.code).sum(axis=1)
    rounding = residual_rounding(size, paths.conditioning, atoms.d, precision)
    tolerance = np.maximum(rounding + precision.floor, precision.granted)
    can_tell = paths.sound & paths.is_plain & (ROOM * rounding <= LIMIT)
    # Unlike the energy that the path left, this keeps its digits when it is tiny.
    residual = block.z - np.einsum("nt,ntd->nd", paths.code, atoms.top[paths.picks])
    return np.array([np.sum(residual**2, axis=1), np.where(can_tell, tolerance, -1)])


def one_residual(search: Search, R: float) -> tuple[Condition, float]:
    """Looks for a greedy path whose squared residual is R. Also returns the squared residual that is owed."""
    precision = search.precision
    d = search.atoms.d
    misses: list[Condition] = []

    def choose(node: Node, tied: list[int]) -> list[int]:
        if search.left(node)[0] <= DOUBLE.noise(d):
            return []
        is_below = node.energy < R - LIMIT - search.margin(node)
        return [] if is_below and misses else tied  # residuals only fall

    doubt = ""
    for node in search.walk(choose):
        largest, may_leave = search.left(node)
        if largest > may_leave:
            continue
        miss = float(relative(abs(node.energy - R), 1))
        rounding = float(residual_rounding(node.size, node.conditioning, d, precision))
        condition = Condition(RESIDUAL, miss, precision.allow(rounding + precision.floor))
        is_exact_fit = max(miss, abs(R)) <= precision.noise(d)  # however hard its code is to find
        if condition.status == "wrong":
            misses.append(condition)
        elif max(rounding, search.rounding(node)) <= LIMIT or is_exact_fit:
            return condition, search.owed(node)
        else:
            doubt = ILL_CONDITIONED
    owed = search.greediest(search.root)
    if doubt or search.exhausted or not misses:
        return Condition(RESIDUAL, doubt=doubt or EXHAUSTED), owed
    return min(misses, key=lambda condition: condition.ratio), owed
