"""Certificates for lcc_code, lcc_supervised_code and l1_code: each sample's duality gap vanishes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sparseref.oracle.certificates.duality import OPTIMAL, Lasso, Proof, proofs, size
from sparseref.oracle.certificates.greedy import dictionaries
from sparseref.oracle.certificates.tolerance import DOUBLE, Precision, lengths, nonzero, worst_sample
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.oracle.wording import apart
from sparseref.plumbing.arrays import Labels, Matrix, Vector

GAP = "the duality gap is zero"
STATIONARY = "no single coefficient can improve the code"
UNPROVED = "neither a better code nor a proof that there is none was found"
BLOCK_FLOATS = 2**16  # the entries of the codes, or of the samples, that are judged at once
FAINT = 1e-50  # a distance below this share of the largest entry is measured again, lest its square vanish
STOPPING = 10  # a solver may stop once its gap is so many times `floor` of its objective
FISTA_STEPS = 300  # l1_code owes what so many steps are sure to reach


class Batch(NamedTuple):
    """Some samples' problems and codes, with the samples and the atoms scaled to length 1."""

    samples: Labels
    problem: Lasso
    s: Matrix
    units: Matrix  # s is the user's code times these
    energy: Vector  # the squared lengths of the samples


def in_blocks(samples: Labels, F: Matrix) -> list[Labels]:
    most = max(64, BLOCK_FLOATS // max(F.shape))
    return [samples[start:start + most] for start in range(0, len(samples), most)]


def distances_between(X: Matrix, B: Matrix) -> Matrix:
    """From each column of X to each of B, in any unit."""
    unit = max(np.abs(X).max(), np.abs(B).max()) or 1.0
    distances: Matrix = unit * cdist(X.T / unit, B.T / unit)
    for i in np.flatnonzero(distances.min(axis=1) < FAINT * unit):
        distances[i] = lengths(B - X[:, [i]])
    return distances


def lcc_batches(
    inputs: Values, S: Matrix, samples: Labels, power: int = 2, with_labels: bool = False, expanded: bool = False
) -> Iterator[Batch]:
    """`power`, `with_labels` and `expanded` change the distance, only to recognise mistakes."""
    Z = inputs["X"]
    F = inputs["B"]
    if "Y" in inputs:  # the samples and the atoms of (1)
        root = math.sqrt(inputs["lambda_w"])
        Z = np.vstack([Z, root * inputs["Y"]])
        F = np.vstack([F, root * inputs["w"].T])
    measured = len(Z) if with_labels else len(inputs["X"])  # the rows that count in a distance
    sizes = lengths(F)
    atoms = F / nonzero(sizes)
    for block in in_blocks(samples, F):
        z = Z[:, block]
        scale = np.where(z.any(axis=0), lengths(z), sizes.max() or 1.0)[:, None]
        units = np.where(sizes > 0, sizes / scale, 1)
        distances = distances_between(z[:measured], F[:measured]) / scale
        if expanded:  # |x|^2 - 2 x'b + |b|^2 loses whatever is below the rounding of its terms
            rounding = math.sqrt(DOUBLE.noise(measured)) * lengths(z[:measured])[:, None] / scale
            distances[distances < rounding] = 0
        penalties = inputs["lambda_c"] * distances**power * scale ** (power - 2) / units
        yield Batch(block, Lasso(atoms, z.T / scale, penalties), S[:, block].T * units, units, scale[:, 0] ** 2)


def largest_moves(inputs: Values, S: Matrix) -> Vector:
    """For every sample, how far the best change of one coefficient would go."""
    batches = lcc_batches(inputs, S, np.arange(S.shape[1]))
    return np.hstack([np.abs(batch.problem.moves(batch.s)).max(axis=1) for batch in batches])


def lcc_code(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, **distance: Any
) -> Iterator[Condition]:
    """Both coding steps."""
    for batch in lcc_batches(inputs, outputs["S"], samples, **distance):
        # Rounding x and B moves a small distance by much of itself, and a large lambda_c passes that on.
        noise = precision.noise(len(batch.problem.F)) * (1 + math.sqrt(inputs["lambda_c"]))
        stopping = STOPPING * precision.floor
        enough = noise + OPTIMAL + stopping * np.minimum(batch.problem.objective(batch.s), 1) / 2
        for proof in proofs(batch.problem, batch.s, batch.energy, enough, precision):
            rounding = (noise + OPTIMAL) * size(proof.best) ** 2
            gap = small_gap(batch, proof, rounding + stopping * proof.objective.least, precision)
            yield gap
            if gap.status != "wrong":
                yield small_moves(batch, proof, noise, precision)
            yield near_best(batch, proof, precision)


def l1_code(inputs: Values, outputs: Values, precision: Precision, samples: Labels) -> Iterator[Condition]:
    """The lasso on (26) and (27). The paper names FISTA, so a code may be as far off as FISTA's."""
    for atoms, members in dictionaries(inputs, samples):
        F = atoms.matrix()
        sizes = nonzero(atoms.lengths)
        shares = sizes / sizes.max()
        steepness = np.linalg.norm(F * shares, 2) ** 2
        noise = precision.noise(len(F))
        for block in in_blocks(members, F):
            z = inputs["Z"][:, block]
            scale = np.where(z.any(axis=0), lengths(z), sizes.max())[:, None]
            padded = np.pad(z.T / scale, ((0, 0), (0, len(F) - len(z))))
            problem = Lasso(F, padded, inputs["lam"] / scale / sizes)
            units = sizes / scale
            batch = Batch(block, problem, outputs["X"][:, block].T * units, units, scale[:, 0] ** 2)
            for proof in proofs(problem, batch.s, batch.energy, np.full(len(block), precision.floor), precision):
                # Beck and Teboulle's bound, 2L |x*|^2 / (k + 1)^2, in these units.
                promised = 4 * steepness * np.sum((proof.best / shares) ** 2, axis=1) / (FISTA_STEPS + 1) ** 2
                yield small_gap(batch, proof, noise * size(proof.best) ** 2 + promised + precision.floor, precision)
                yield near_best(batch, proof, precision)


def small_gap(batch: Batch, proof: Proof, tolerance: Vector, precision: Precision) -> Condition:
    """A pass rests on a dual point and a failure on a better code, so neither trusts the solver that found them."""
    samples = batch.samples[proof.rows]
    tolerance = np.maximum(tolerance, precision.granted)
    condition = worst_sample(GAP, samples, proof.gap, tolerance)
    if condition.status == "right":
        return condition
    problem = batch.problem.of(proof.rows)
    is_beaten = ~(problem.objective(batch.s[proof.rows]) - problem.objective(proof.best) <= tolerance)
    if not is_beaten.any():
        return replace(condition, doubt=UNPROVED)
    condition = worst_sample(GAP, samples, np.where(is_beaten, proof.gap, 0), tolerance)
    return replace(condition, cost=cost_of(batch, proof, int(np.argmax(samples == condition.sample))))


def small_moves(batch: Batch, proof: Proof, noise: float, precision: Precision) -> Condition:
    """The gap is quadratic in a small error. This is linear, so it sees mistakes that are slight."""
    samples = batch.samples[proof.rows]
    s = batch.s[proof.rows]
    moves = batch.problem.of(proof.rows).moves(s)
    tolerance = (precision.solved + noise) * np.minimum(size(s), 1 + 1 / precision.stop)
    tolerance = np.maximum(tolerance, math.sqrt(precision.granted))
    condition = worst_sample(STATIONARY, samples, np.abs(moves).max(axis=1), tolerance)
    if condition.status == "right":
        return condition
    i = int(np.argmax(samples == condition.sample))
    k = int(np.argmax(np.abs(moves[i])))
    unit = batch.units[proof.rows[i], k]
    given, better = apart(s[i, k] / unit, (s[i, k] + moves[i, k]) / unit, digits=3)
    cost = f"Your code for sample {samples[i]} gives atom {k} the coefficient {given}, and {better} would cost less"
    return replace(condition, where=f"{condition.where}, atom {k}", cost=cost)


def near_best(batch: Batch, proof: Proof, precision: Precision) -> Condition:
    return proof.objective.condition(precision, partial(cost_of, batch, proof), samples=batch.samples[proof.rows])


def cost_of(batch: Batch, proof: Proof, i: int) -> str:
    row = proof.rows[[i]]
    problem = batch.problem.of(row)
    energy = batch.energy[row[0]]
    value = problem.objective(batch.s[row])[0]
    lowest = problem.objective(proof.best[[i]])[0]
    subject = f"Your code for sample {batch.samples[row[0]]}"
    if value - lowest < proof.objective.excess[i] / 2:  # the gap promises far more than any code that we found
        given, bound = proof.objective.figures(i)
        return f"{subject} costs {given}, and the best may cost as little as {bound}"
    given, best = apart(value * energy, lowest * energy, digits=3)
    return f"{subject} costs {given}, and the best costs {best}"
