"""The arguments of a drawn case, from its sizes and its traits. A trait that is absent leaves plain Gaussian data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState

from sparseref.oracle.contract import STEPS, Values
from sparseref.oracle.suite import exact
from sparseref.oracle.suite.traits import (
    CODES,
    FITS,
    KERNELS,
    LENGTHS,
    ORDERS,
    SAMPLES,
    SHARES,
    TARGETS,
    VALUES,
    gaussian,
    lifted,
    linear,
    some_atoms,
    sparse_codes,
)
from sparseref.plumbing.arrays import Labels, Matrix

PLAIN_WEIGHTS = {"lambda_c": 0.05, "lambda_w": 0.7, "lambda_r": 0.2, "nu": 0.15, "lam": 0.25}
WEAKEST = 1e-4  # the least that a kernel's d-th eigenvalue is beside its first: ten times float32's rank cutoff


@dataclass(frozen=True)
class Builder:
    step: str
    sizes: Mapping[str, int]
    traits: Mapping[str, Any]
    rng: RandomState

    def arguments(self) -> Values:
        names = STEPS[self.step][0]
        if "K" in names:
            values = self.eigen_step()
        elif "Z" in names:
            values = self.latent_step()
        else:
            values = self.lcc_step()
        if "labels" in names:
            values["labels"] = self.labels("labels", self.sizes["N"])
        if "atom_labels" in names:
            values["atom_labels"] = self.labels("atom_labels", self.sizes["K"])
        if "own codes" in self.traits:
            values["X"] = values["X"] * (values["atom_labels"][:, None] == values["labels"])
        if "fit" in self.traits:
            values |= self.explained(values)
        arguments = {name: values[name] for name in names}
        if "alpha" in self.traits:
            arguments["alpha"] = self.traits["alpha"]
        return arguments

    def explained(self, values: Values) -> Values:
        """Samples and targets that are what their codes say, plus noise, as late in a fit."""
        noise = FITS[self.traits["fit"]]
        if self.step == "mrc_dictionary":
            return {"Z": exact.rough_product(values["D"], values["X"]) + noise * values["Z"]}
        codes = values["S"] / self.traits.get("code scale", 1.0)
        found = {"Y": exact.rough_product(values["w"].T, codes) + noise * values["Y"]}
        if "X" in values:
            found["X"] = exact.rough_product(values["B"], codes) + noise * values["X"]
        return found

    def latent_step(self) -> Values:
        """The coders of MRC and its dictionary step. The units of Z and of D are independent."""
        D, Z = self.atoms_and_samples("D", "Z", self.sizes["K"], self.sizes["N"])
        sample_unit = self.traits.get("scale", 1.0)
        atom_unit = self.traits.get("atom scale", 1.0)
        values: Values = {"Z": sample_unit * Z, "D": atom_unit * D, "T0": self.sizes.get("T0", 3)}
        if self.step == "mrc_dictionary":
            values["X"] = sample_unit / atom_unit * self.codes("X", self.sizes["K"], self.sizes["N"])
        if self.step == "l1_code":
            values["lam"] = self.weight("lam") * exact.typical_length(values["Z"]) * exact.typical_length(values["D"])
        return values

    def lcc_step(self) -> Values:
        """Each penalty follows the units of what it weighs, so that a scale leaves the conditioning as it was."""
        m = self.sizes["m"]
        n = self.sizes["n"]
        data_unit = self.traits.get("scale", 1.0)
        target_unit = self.traits.get("target scale", 1.0)
        code_unit = self.traits.get("code scale", 1.0)
        values: Values = {"lambda_c": self.weight("lambda_c") * code_unit}
        if "d" in self.sizes:
            B, X = self.atoms_and_samples("B", "X", m, n)
            values |= {"B": data_unit * B, "X": data_unit * X}
        if "q" in self.sizes:
            targets = TARGETS.get(self.traits.get("targets", ""), gaussian)(self.rng, self.sizes["q"], m + n)
            values["w"] = target_unit * self.flawed("w", targets[:, :m].T)
            values["Y"] = target_unit * self.flawed("Y", targets[:, m:])
            ratio = data_unit / target_unit
            values["lambda_w"] = self.weight("lambda_w") * ratio * ratio
        if "S" in STEPS[self.step][0]:
            values["S"] = code_unit * self.codes("S", m, n)
            values["nu"] = self.weight("nu") * code_unit * code_unit
            values["lambda_r"] = self.weight("lambda_r") * code_unit * code_unit
        return values

    def eigen_step(self) -> Values:
        N = self.sizes["N"]
        d = self.sizes["d"]
        Y = self.points(d, N)
        K = KERNELS.get(self.traits.get("kernel", ""), linear)(Y) * self.traits.get("scale", 1.0)
        directions = Y[-d:].T + 0.1 * gaussian(self.rng, d, N).T * exact.typical_length(Y[-d:])
        K = strong_along(K, directions)
        if "A" not in STEPS[self.step][0]:
            return {"K": K, "d": d}
        A = exact.feasible(K, directions)
        Z = exact.rough_product(A.T, K)
        D = self.flawed("D", self.sized(gaussian(self.rng, d, self.sizes["K"])))
        X = self.codes("X", self.sizes["K"], N) * exact.typical_length(Z) / 2
        if "codes" not in self.traits:  # they fit the samples in part
            X = (X != 0) * exact.rough_product(D.T, Z) / exact.lengths(D)[:, None] / exact.lengths(D)[:, None]
        atom_unit = self.traits.get("atom scale", 1.0)
        return {"K": K, "A": A, "D": atom_unit * D, "X": X / atom_unit}

    def points(self, d: int, N: int) -> Matrix:
        """The samples behind a kernel. Gaussian features are added to the others, so that its rank exceeds d."""
        features = 1 + self.rng.randint(d + 8)
        Y = VALUES.get(self.traits.get("values", ""), gaussian)(self.rng, features, N)
        added = gaussian(self.rng, d + 1, N) * exact.typical_length(Y) / 2
        return self.flawed("K", np.vstack([Y, added]))

    def atoms_and_samples(self, atoms_name: str, samples_name: str, K: int, N: int) -> tuple[Matrix, Matrix]:
        data = VALUES.get(self.traits.get("values", ""), gaussian)(self.rng, self.sizes["d"], K + N)
        atoms = self.flawed(atoms_name, self.sized(data[:, :K]))
        samples = data[:, K:]
        if "lengths" in self.traits:
            samples = samples / exact.typical_length(samples)
        if "samples" in self.traits:
            samples = SAMPLES[self.traits["samples"]](self.rng, atoms, samples)
        elif "values" not in self.traits:  # so that every atom is needed, and losing one shows
            samples = 0.6 * samples + some_atoms(self.rng, atoms, samples)
        return atoms, self.flawed(samples_name, samples)

    def sized(self, atoms: Matrix) -> Matrix:
        if "lengths" not in self.traits:
            return atoms
        return atoms / exact.lengths(atoms) * LENGTHS[self.traits["lengths"]](self.rng, atoms.shape[1])

    def codes(self, name: str, K: int, N: int) -> Matrix:
        return self.flawed(name, CODES.get(self.traits.get("codes", ""), sparse_codes)(self.rng, K, N))

    def flawed(self, name: str, M: Matrix) -> Matrix:
        defect = self.traits.get(f"defect of {name}")
        return defect.applied(self.rng, M) if defect else M

    def weight(self, name: str) -> float:
        return float(self.traits.get(name, PLAIN_WEIGHTS[name]))

    def labels(self, name: str, n: int) -> Labels:
        C = self.sizes["C"]
        if f"shares of {name}" in self.traits:
            labels = SHARES[self.traits[f"shares of {name}"]](self.rng, C, n)
        else:
            labels = C - 1 - np.arange(n) % C
        if name == "atom_labels":  # the highest of them says what C is
            labels = np.where(labels == labels.max(), C - 1, labels)
        labels = self.rng.permutation(labels)
        if f"order of {name}" in self.traits:
            labels = ORDERS[self.traits[f"order of {name}"]](self.rng, labels)
        return labels.astype(np.intp)


def strong_along(K: Matrix, directions: Matrix) -> Matrix:
    """K, or K plus a diagonal if it is weak along some of these directions. Weak kernels are the hard cases' job."""
    basis = np.linalg.qr(directions)[0]
    weakest = np.linalg.eigvalsh(basis.T @ K @ basis)[0]
    if weakest > WEAKEST * np.linalg.norm(K):  # only this answer is used, and no figure that LAPACK has rounded
        return K
    trace = float(exact.column_sums(K.diagonal()))
    return lifted(K, 10 * WEAKEST * (trace or 1.0))


# How much of the way to other values an argument goes between two calls. The other changes are to a part of it.
MIXTURES = {"wholly": 1.0, "slightly": 1e-3, "by a millionth": 1e-6}
CHANGES = (*MIXTURES, "in one column", "in one entry", "in the order of its columns")


def earlier_call(builder: Builder, inputs: Values, argument: str, how: str) -> Values:
    """The arguments of a call that comes before `inputs`, and differs from it in this way."""
    if argument == "no argument":
        return inputs
    if argument == "every argument":
        return builder.arguments()
    earlier = inputs | {argument: changed(builder, argument, inputs[argument], how)}
    if "A" in earlier and argument in ("K", "A"):
        earlier["A"] = exact.feasible(earlier["K"], earlier["A"])
    return earlier


def changed(builder: Builder, name: str, value: Any, how: str) -> Any:
    rng = builder.rng
    if name in ("T0", "d"):
        may_grow = name == "T0" or value + 2 < builder.sizes["N"] // 2
        return value + 1 if may_grow and rng.randint(2) else max(value - 1, 1)
    if np.ndim(value) == 0:
        return value + MIXTURES.get(how, 1.0) * (3 * value or 1.0)
    if np.ndim(value) == 1:
        return rng.permutation(value) if how == "wholly" else value[exchange(rng, len(value))]
    if how in MIXTURES:
        return (1 - MIXTURES[how]) * value + MIXTURES[how] * builder.arguments()[name]
    if how == "in the order of its columns":
        order = exchange(rng, value.shape[1])
        return value[np.ix_(order, order)] if name == "K" else value[:, order]
    return bumped(rng, name, value, whole_column=how == "in one column")


def exchange(rng: RandomState, n: int) -> Labels:
    """The order in which two of n things have changed places."""
    order = np.arange(n)
    two = rng.permutation(n)[:2]
    order[two] = order[two[::-1]]
    return order


def bumped(rng: RandomState, name: str, M: Matrix, whole_column: bool) -> Matrix:
    """With one column or one entry changed. A kernel stays positive semidefinite."""
    M = M.copy()
    row = rng.randint(M.shape[0])
    column = rng.randint(M.shape[1])
    size = exact.typical_length(M) / math.sqrt(len(M))
    if name == "K" and whole_column:
        M[column] *= 2
        M[:, column] *= 2
    elif name == "K":
        M[column, column] += size
    elif whole_column:
        M[:, [column]] += exact.typical_length(M) * gaussian(rng, len(M), 1)
    else:
        M[row, column] += size
    return M
