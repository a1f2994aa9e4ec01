"""Recognises known mistakes. A wrong output matches one if it is a right answer to the mistaken problem."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sparseref.oracle.certificates.greedy import Atoms, Node
from sparseref.oracle.certificates.tolerance import SINGLE, length, lengths, nonzero
from sparseref.oracle.contract import WITH_ALPHA, Values, alpha_of
from sparseref.plumbing.arrays import Matrix, Vector

ONE_BASED = "one-based labels (classes are 0..C-1, with C = max(atom_labels) + 1)"
TRANSPOSED = "a transposed result (samples and atoms are columns)"
EXPANDED = "distances computed as |x|^2 - 2 x'b + |b|^2, which loses small ones far from the origin"
PRINTED = {"mrc_init": "printed_init", "mrc_transform": "printed_transform"}
CONSTRAINED = {printed: ours for ours, printed in PRINTED.items()}
PURSUITS = ("omp", "mrc_code", "mrc_residuals")


@dataclass(frozen=True)
class Misreading:
    """What a mistake changes: some inputs, some outputs, or options of the certificate."""

    mistake: str
    inputs: Values = field(default_factory=dict)
    outputs: Values = field(default_factory=dict)
    options: Values = field(default_factory=dict)
    step: str = ""  # another step, whose promise the output may keep


def raw(atoms: Atoms, node: Node) -> Vector:
    return np.asarray(np.abs(node.correlations) * atoms.lengths / atoms.lengths.max())


def unexpanded(atoms: Atoms, node: Node) -> Vector:
    return np.asarray(np.abs(node.correlations) * np.hypot(1, atoms.gamma))


def signed(atoms: Atoms, node: Node) -> Vector:
    return node.correlations


def order_recursive(atoms: Atoms, node: Node) -> Vector:
    outside = 1 - sum(atoms.correlate(q) ** 2 for q in node.Q.T)
    return np.asarray(np.abs(node.correlations) / np.sqrt(np.maximum(outside, SINGLE.eps)))


def misreadings(step: str, inputs: Values, outputs: Values) -> Iterator[Misreading]:
    yield Misreading(TRANSPOSED, outputs={k: v.T for k, v in outputs.items()})
    if len(outputs) > 1:
        for name in outputs:
            yield Misreading(TRANSPOSED, outputs={name: outputs[name].T})
    if step in PURSUITS:
        yield from of_pursuit(step, inputs, outputs)
    if step == "mrc_code" and outputs["X"].shape == (inputs["D"].shape[1], inputs["Z"].shape[1]):
        for lam in implied_penalty(inputs, outputs["X"]):
            yield Misreading(f"l1 codes with lam near {lam:.2g}. To have them judged, call the function l1_code",
                             {"lam": lam}, step="l1_code")
    if step in PRINTED:
        yield Misreading(f"Figure 1 as printed, whose plain eigenvectors have A'A = I where (11) needs A'KA = I. "
                         f"To have it judged as printed, call the function {PRINTED[step]}", step=PRINTED[step])
    if step in CONSTRAINED:
        ours = CONSTRAINED[step]
        yield Misreading(f"the step with A'KA = I. To have it judged so, call the function {ours}", step=ours)
    if step in WITH_ALPHA:
        yield from of_alpha(step, inputs)
    if step == "mrc_dictionary":
        yield Misreading("every class sees the old D, not those already updated", options={"in_turn": False})
    if "atom_labels" in inputs:
        yield from of_labels(inputs, outputs)
    if step in ("lcc_code", "lcc_supervised_code"):
        yield Misreading("the unsquared distance, as the abstract prints the feature map", options={"power": 1})
        yield Misreading("a plain lasso, without the distances", options={"power": 0})
        yield Misreading(EXPANDED, options={"expanded": True})
    if step == "lcc_supervised_code":
        yield Misreading("distances that include the label rows", options={"with_labels": True})
        yield Misreading("lambda_w for sqrt(lambda_w) on the label rows", {"lambda_w": inputs["lambda_w"] ** 2})
    for name in ("lambda_c", "lambda_w", "lambda_r", "nu", "lam"):
        if name in inputs:
            for factor, words in ((0.5, "halved"), (2, "doubled"), (0, "ignored")):
                yield Misreading(f"{name} {words}", {name: factor * inputs[name]})
    if step == "ridge":
        n = inputs["S"].shape[1]
        yield Misreading("lambda_r times n: the loss is a sum, not a mean", {"lambda_r": n * inputs["lambda_r"]})
        yield Misreading("lambda_r for sqrt(lambda_r) on the stacked rows", {"lambda_r": inputs["lambda_r"] ** 2})


def of_pursuit(step: str, inputs: Values, outputs: Values) -> Iterator[Misreading]:
    yield Misreading("raw correlations, not divided by the atoms' lengths", options={"rule": raw})
    yield Misreading("signed correlations, without the absolute value", options={"rule": signed})
    yield Misreading("order-recursive pursuit, not classical OMP", options={"rule": order_recursive})
    yield Misreading("one atom more than T0", {"T0": inputs["T0"] + 1})
    yield Misreading("one atom fewer than T0", {"T0": max(inputs["T0"] - 1, 0)})
    if step == "mrc_code":
        yield Misreading("correlations divided by lengths in D, not in (27)", options={"rule": unexpanded})
    if step == "mrc_residuals":
        yield Misreading("the length of the residual, not its square", outputs={"R": outputs["R"] ** 2})
    else:
        yield Misreading("codes for unit atoms, not scaled back", {"D": inputs["D"] / nonzero(lengths(inputs["D"]))})


def implied_penalty(inputs: Values, X: Matrix) -> Iterator[float]:
    """The lam for which the largest code would be an l1 code, since its slopes on its support are then lam."""
    j = np.argmax(np.abs(X).sum(axis=0))
    support = np.flatnonzero(X[:, j])
    if not len(support):
        return
    z = inputs["Z"][:, j]
    x = X[support, j]
    D = inputs["D"][:, support]
    classes = inputs["atom_labels"][support]
    penalised = (classes[:, None] == classes) & (classes != inputs["labels"][j])
    gram = D.T @ D * (1 + alpha_of(inputs) * penalised)
    slopes = 2 * (D.T @ z - gram @ x)
    lam = np.median(slopes * np.sign(x))
    rounding = SINGLE.stop * length(z) * lengths(D).max()
    if lam > rounding:
        yield float(lam)


def of_alpha(step: str, inputs: Values) -> Iterator[Misreading]:
    alpha = alpha_of(inputs)
    if "alpha" in inputs:
        yield Misreading("the given alpha is ignored", {"alpha": alpha_of({"atom_labels": inputs["atom_labels"]})})
    yield Misreading("alpha for sqrt(alpha) in (28)" if "code" in step else "alpha squared in (23)",
                     {"alpha": alpha**2})
    yield Misreading("one square root too many on alpha", {"alpha": math.sqrt(alpha)})
    yield Misreading("alpha = 1, as an integer division of C by C - 1 gives", {"alpha": 1.0})
    yield Misreading("alpha upside down: it is C / (C - 1)", {"alpha": 1 / (alpha or 1)})
    yield Misreading("no penalty on the wrong classes", {"alpha": 0.0})


def of_labels(inputs: Values, outputs: Values) -> Iterator[Misreading]:
    atom_labels = inputs["atom_labels"]
    C = int(atom_labels.max()) + 1
    for shift in (1, -1):
        shifted: Values = {name: inputs[name] + shift for name in ("labels", "atom_labels") if name in inputs}
        if min(labels.min() for labels in shifted.values()) >= 0:
            yield Misreading(ONE_BASED, shifted)
        if "labels" in inputs:
            yield Misreading(ONE_BASED, {"labels": shifted["labels"]})
            yield Misreading(ONE_BASED, {"labels": shifted["labels"] % C})
        elif C > 1:
            yield Misreading(ONE_BASED, {"atom_labels": shifted["atom_labels"] % C})
    if "R" in outputs and outputs["R"].ndim == 2 and C > 1:  # a loop over 1..C never meets class 0
        later = atom_labels > 0
        yield Misreading(ONE_BASED, {"D": inputs["D"][:, later], "atom_labels": atom_labels[later] - 1},
                         {"R": outputs["R"][:C - 1]})


def signature(step: str, inputs: Values, outputs: Values) -> str:
    """A mistake that shows on the face of a well-formed output."""
    for name in outputs:
        if name in inputs and np.array_equal(outputs[name], inputs[name]):
            return f"{name} is returned unchanged"
    if step == "mrc_code":
        first = inputs["labels"] == 0
        if first.any() and not outputs["X"][:, first].any() and outputs["X"].any():
            return ONE_BASED
    if step == "mrc_dictionary":
        D = outputs["D"]
        used = inputs["X"].any(axis=1)
        first = inputs["atom_labels"] == 0
        skipped = not D[:, first].any() or np.allclose(D[:, first], inputs["D"][:, first], rtol=SINGLE.eps, atol=0)
        if used[first].any() and skipped and D.any():
            return ONE_BASED
        if np.abs(lengths(D[:, used]) - 1).max(initial=0) < SINGLE.solved:
            return "atoms rescaled to unit length, which (22) does not do"
    if step == "ridge" and not outputs["b"].any():
        return "no intercept"
    return ""
