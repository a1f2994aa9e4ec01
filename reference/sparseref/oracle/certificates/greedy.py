"""The tree of all pursuits that are greedy within tolerance. Atoms and the sample have unit length here."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparseref.oracle.certificates.tolerance import DOUBLE, LIMIT, Precision, lengths, nonzero
from sparseref.oracle.contract import Values, alpha_of
from sparseref.plumbing.arrays import Labels, Matrix, Vector

BUDGET = 1000  # sets of picks to try for one sample, beyond one path, before giving up


class Atoms:
    """A dictionary with unit columns. Given `gamma` and `blocks`, one of each per atom, it acts as (27)."""

    def __init__(self, D: Matrix, gamma: Vector | None = None, blocks: Labels | None = None) -> None:
        self.gamma = np.zeros(D.shape[1]) if gamma is None else gamma
        self.blocks = None if blocks is None else np.unique(blocks, return_inverse=True)[1]
        self.lengths = lengths(D) * np.hypot(1, self.gamma)
        self.top = np.ascontiguousarray((D / nonzero(self.lengths)).T)
        self.d = len(D)
        self.n_blocks = 0 if self.blocks is None else int(self.blocks.max()) + 1

    def pad(self, z: Vector) -> Vector:
        return np.concatenate([z, np.zeros(self.n_blocks * self.d)])  # (26)

    def column(self, k: int) -> Vector:
        atom = self.pad(self.top[k])
        if self.blocks is not None:
            atom.reshape(-1, self.d)[1 + self.blocks[k]] = self.gamma[k] * self.top[k]
        return atom

    def matrix(self) -> Matrix:
        return np.column_stack([self.column(k) for k in range(len(self.lengths))])

    def gram(self, atoms: Labels, others: Labels | slice = slice(None)) -> Matrix:
        """These rows and columns of the Gram matrix. A stack of indices gives a stack of matrices."""
        rows: Matrix = self.top[atoms] @ self.top[others].swapaxes(-1, -2)
        if self.blocks is not None:
            together = self.blocks[atoms, None] == self.blocks[others][..., None, :]
            np.multiply(rows, 1 + self.gamma[atoms, None] ** 2, out=rows, where=together)
        return rows

    def correlate(self, r: Vector) -> Vector:
        correlations = self.top @ r[:self.d]
        if self.blocks is not None:
            below = r.reshape(-1, self.d)[1 + self.blocks]
            correlations += self.gamma * np.einsum("kd,kd->k", self.top, below)
        return correlations


def dictionaries(inputs: Values, samples: Labels) -> Iterator[tuple[Atoms, Labels]]:
    """The dictionaries that these samples are coded on, each with its samples: D itself, or (27) for each class."""
    if "labels" not in inputs:
        yield Atoms(inputs["D"]), samples
        return
    labels = inputs["labels"][samples]
    atom_labels = inputs["atom_labels"]
    for c in np.unique(labels):
        gamma = np.where(atom_labels == c, 0, math.sqrt(alpha_of(inputs)))  # (28)
        yield Atoms(inputs["D"], gamma, atom_labels), samples[labels == c]  # (27)


@dataclass
class Node:
    """The least-squares fit on a set of picks, kept as a QR factorisation."""

    picks: tuple[int, ...]
    Q: Matrix
    R_inverse: Matrix
    code: Vector
    residual: Vector
    correlations: Vector
    shortfall: tuple[float, float] = (0.0, 1.0)  # the least greedy pick on the way here, and its tolerance
    is_close: bool = True  # every pick on the way here was as good as the best one

    @cached_property
    def energy(self) -> float:
        return float(self.residual @ self.residual)

    @cached_property
    def size(self) -> float:
        """The terms that cancel in the residual."""
        return 1 + float(np.abs(self.code).sum())

    @cached_property
    def conditioning(self) -> float:
        """A bound on 1 / (the smallest singular value of the picks)."""
        return max(1.0, math.sqrt(np.vdot(self.R_inverse, self.R_inverse)))


Rule = Callable[[Atoms, Node], Vector]


def per_unit_length(atoms: Atoms, node: Node) -> Vector:
    """The scores of classical OMP. Other rules serve only to recognise mistakes."""
    return np.abs(node.correlations)


def is_close(score: Any, best: Any, energy: Any, precision: Precision) -> Any:
    """Is a pick as good as the best one, both beside what that one removes from `energy` and beside what it leaves?"""
    lost = best**2 - score**2
    at_stake = np.minimum(best**2, np.maximum(energy - best**2, 0))
    return (lost <= LIMIT * at_stake) | (best - score <= precision.granted)


class Search:
    """Walks the tree for one sample, depth first, and visits each set of picks once."""

    def __init__(self, atoms: Atoms, z: Vector, T0: int, precision: Precision, rule: Rule) -> None:
        self.atoms = atoms
        self.z = atoms.pad(z)
        self.precision = precision
        self.rule = rule
        self.T0 = min(T0, len(atoms.lengths))
        self.exhausted = False
        self.root = Node(
            picks=(),
            Q=np.zeros((len(self.z), 0)),
            R_inverse=np.zeros((0, 0)),
            code=np.zeros(0),
            residual=self.z,
            correlations=atoms.correlate(self.z),
        )

    def rounding(self, node: Node) -> float:
        """How far rounding can move a correlation at this node."""
        return self.precision.noise(self.atoms.d) * node.size * node.conditioning

    def margin(self, node: Node) -> float:
        return self.precision.allow(self.rounding(node) + self.precision.floor)

    def scores(self, node: Node) -> Vector:
        scores = np.where(self.atoms.lengths > 0, self.rule(self.atoms, node), -np.inf)
        scores[list(node.picks)] = -np.inf
        return scores

    def left(self, node: Node) -> tuple[float, float]:
        """The correlation that stopping here would leave behind, and how much it may."""
        largest = 0.0 if len(node.picks) == self.T0 else max(0.0, float(self.scores(node).max()))
        return largest, self.precision.stop + self.margin(node)

    def walk(self, choose: Callable[[Node, list[int]], Iterable[int]]) -> Iterator[Node]:
        """`choose` orders and prunes the atoms that tie for the next pick, which it is given best first."""
        seen: set[frozenset[int]] = set()

        def children(node: Node) -> Iterator[Node]:
            if len(node.picks) == self.T0:
                return
            scores = self.scores(node)
            margin = self.margin(node)
            best = float(scores.max())
            tied = np.nonzero(scores > best - margin)[0].tolist()
            for k in choose(node, sorted(tied, key=lambda k: -scores[k])):
                picks = frozenset((*node.picks, k))
                child = None if picks in seen else self.extend(node, k)
                if child is not None:
                    seen.add(picks)
                    shortfall = (best - float(scores[k]), margin)
                    child.shortfall = max(shortfall, node.shortfall, key=lambda pair: pair[0] / pair[1])
                    child.is_close = node.is_close and bool(is_close(scores[k], best, node.energy, self.precision))
                    yield child

        stack = [iter([self.root])]
        while stack and not self.exhausted:
            node = next(stack[-1], None)
            if node is None:
                stack.pop()
            else:
                yield node
                stack.append(children(node))
                self.exhausted = len(seen) > BUDGET + self.T0

    def greediest(self, node: Node, stop: float = 0.0) -> float:
        """The squared residual that OMP leaves if it goes on from this node, and takes the first of tied atoms."""
        while True:
            our_rounding = DOUBLE.noise(self.atoms.d) * node.size * node.conditioning
            if self.left(node)[0] <= max(our_rounding, stop):
                return node.energy
            child = self.extend(node, int(self.scores(node).argmax()))
            if child is None:
                return node.energy
            node = child

    def owed(self, node: Node) -> float:
        """The squared residual that a pursuit which ended at this node would have left without its allowances."""
        finished = self.greediest(node, stop=self.precision.granted)
        return finished if node.is_close else min(finished, self.greediest(self.root))

    def extend(self, node: Node, k: int) -> Node | None:
        """The fit with atom k added. None if the picks span it: its correlation is then zero, so OMP has stopped."""
        q = self.atoms.column(k)
        above = np.zeros(len(node.picks))
        for _ in range(2):  # the second pass of Gram-Schmidt restores orthogonality
            overlap = node.Q.T @ q
            q = q - node.Q @ overlap
            above = above + overlap
        distance = math.sqrt(q @ q)
        if distance <= DOUBLE.noise(self.atoms.d):
            return None
        q /= distance
        R_inverse = np.zeros((len(above) + 1, len(above) + 1))
        R_inverse[:-1, :-1] = node.R_inverse
        R_inverse[:-1, -1] = node.R_inverse @ above / -distance
        R_inverse[-1, -1] = 1 / distance
        Q = np.concatenate([node.Q, q[:, None]], axis=1)
        residual = node.residual - q * (q @ node.residual)
        code = R_inverse @ (Q.T @ self.z)
        return Node((*node.picks, k), Q, R_inverse, code, residual, self.atoms.correlate(residual))
