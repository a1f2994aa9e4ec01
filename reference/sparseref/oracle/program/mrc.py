"""Replays the Max Residual Classifier: the kernel, Figure 1's loop, and the predictions."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sparseref import kernels, mrc
from sparseref.mrc import train as loop
from sparseref.oracle.certificates.tolerance import GROWTH, LIMIT, lengths, nonzero
from sparseref.oracle.contract import WITH_ALPHA, Values, alpha_of
from sparseref.oracle.judge import Judge
from sparseref.oracle.program.failure import ALL, Samples
from sparseref.oracle.program.replayer import Replayer
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.plumbing.checks import as_classes
from sparseref.plumbing.memory import require_memory

NAMES = (
    "Y", "Y_new", "gamma", "degree", "coef0", "K", "K_new", "labels", "atom_labels", "d", "T0", "alpha", "iterations",
    "start_A", "start_D", "predictions",
)
COPIES = 8  # of the kernel matrices, in the certificate of the A step


class MRCReplay(Replayer):
    A: Matrix  # the program's latest
    D: Matrix  # the atoms as the program last left them
    matrices: dict[str, Matrix]  # K and K_new
    origins: dict[str, Values]  # for each of the two, what it is computed from: the samples and settings, or itself

    def run(self) -> str:
        """Returns a sentence on what was replayed."""
        dump = self.dump
        start = "printed_init" if dump.has("printed_init_A") else "mrc_init"
        transform = "printed_transform" if dump.has("printed_transform_A") else "mrc_transform"
        each_iteration = dict.fromkeys(["mrc_code", "mrc_dictionary", transform, "mrc_unused"], self.iterations)
        dump.require_only(NAMES, {start: 1, **each_iteration, "mrc_residuals": 1})
        kernel = self.read_kernel()
        K = self.matrices["K"]
        labels, atom_labels = self.read_classes(len(K))
        d = dump.count("d")
        T0 = dump.count("T0")
        answer_with_alpha = partial(self.answer, alpha=dump.number("alpha") if dump.has("alpha") else None)
        self.D = dump.array("start_D", d, len(atom_labels))
        has_own_A = dump.has("start_A")

        steps = mrc.Steps(
            mrc_init=(lambda K, d: dump.array("start_A", len(K), d)) if has_own_A else partial(self.answer, start),
            mrc_atoms=lambda **inputs: self.D,
            mrc_code=lambda D, **others: answer_with_alpha("mrc_code", D=self.D, **others),
            mrc_dictionary=lambda D, **others: answer_with_alpha("mrc_dictionary", D=self.last_inputs["D"], **others),
            mrc_transform=partial(self.answer, transform),
            mrc_unused=self.unused,
            mrc_residuals=partial(self.answer, "mrc_residuals"),
        )
        states = loop.train(steps, K, labels, d, atom_labels, T0, np.random.default_rng(0))
        for state in islice(states, self.iterations + 1):  # the first is the start
            self.A = state.A
        model = mrc.Model(state.A, None, state.D, None, atom_labels, T0)
        Z, R = loop.class_residuals(steps, model, self.matrices["K_new"])

        M = R.shape[1]
        self.compare("predictions", "each is a class 0..C-1 with the least residual, equation (6)",
                     partial(prediction_misses, Z), {"R": R}, {"predictions": dump.array("predictions", M)},
                     self.judge.precision.noise(d), classes=R.argmin(axis=0))
        start_words = "start of A and D" if has_own_A else "start"
        return (f"Replayed {self.iterations} iterations of MRC from the program's {start_words}, and {M} predictions, "
                f"on {kernel}.")

    def read_kernel(self) -> str:
        """Returns its description. We start from the samples if we can: the program's own values may be the mistake."""
        dump = self.dump
        if dump.has("K") and not dump.has("Y"):
            K = dump.array("K", "N", "N")
            self.matrices = {"K": K, "K_new": dump.array("K_new", len(K), "M")}
            self.origins = {name: {name: matrix} for name, matrix in self.matrices.items()}
            return "K and K_new as given: a mistake in them cannot be seen"

        Y = dump.array("Y", "features", "N")
        Y_new = dump.array("Y_new", len(Y), "M")
        N = Y.shape[1]
        require_memory(COPIES * N * (N + Y_new.shape[1]), "the replay", "run the program on fewer samples")
        settings: Values = {"gamma": dump.number("gamma")}
        if dump.has("degree") or dump.has("coef0"):
            settings |= {"degree": dump.count("degree"), "coef0": dump.number("coef0")}
        kind = "polynomial" if "degree" in settings else "rbf"
        words = f"the {kind} kernel with {', '.join(f'{name}={value:g}' for name, value in settings.items())}"
        self.origins = {"K": {"Y": Y, **settings}, "K_new": {"Y": Y, "Y_new": Y_new, **settings}}
        self.matrices = {}
        for name, origin in self.origins.items():
            if not dump.has(name):
                self.matrices[name] = kernel_values(origin, ALL)
                continue
            own = {name: dump.array(name, N, origin.get("Y_new", Y).shape[1])}
            precision = self.judge.precision_of(name)
            self.compare(name, f"it is {words}", partial(kernel_misses, name), origin, own,
                         precision.allow(precision.solved))
            self.matrices |= own  # it has passed, and its rounding must not be held against the steps
            self.origins[name] = own
        return words

    def read_classes(self, N: int) -> tuple[Labels, Labels]:
        labels = as_classes("labels", self.dump.take("labels", None, (N,)), N, "samples")
        given = self.dump.array("atom_labels", "K")
        atom_labels = as_classes("atom_labels", given, len(given), "atoms")
        C = max(atom_labels.max(), labels.max(), 1) + 1
        if len(np.unique(atom_labels)) < C:
            raise ValueError("classes count from 0, there are at least two, and atom_labels must hold each")
        return labels, atom_labels

    def unused(self, D: Matrix, X: Matrix, **others: Any) -> Matrix:
        """The program may do as it likes with an atom that no code uses, and with the length of any."""
        call = self.calls["mrc_code"]
        self.D = D
        if self.dump.has("mrc_unused_D", call):
            self.D = self.dump.array("mrc_unused_D", *D.shape, call=call)
            self.compare("mrc_unused", f"after iteration {call}, each atom in use keeps its direction",
                         partial(turns, X.any(axis=1)),
                         {"D": D}, {"mrc_unused_D": self.D}, self.judge.precision.noise(len(D)), "atom")
        return self.D

    def forms(self, step: str, inputs: Values) -> list[Values]:
        """A program may give its atoms unit length before the coding, or with their codes before the A step, or not."""
        if step.endswith("_init") or step == "mrc_dictionary":
            return [inputs]
        D = inputs["D"]
        sizes = lengths(D)
        units = nonzero(sizes)
        if step.endswith("_transform"):
            return [inputs, inputs | {"D": D / units, "X": inputs["X"] * units[:, None]}]
        dictionaries = [D / units, D] if step == "mrc_code" else [D]
        # A pseudo-inverse leaves rounding in the place of an unused atom, and a coder may take that for zero.
        is_real = sizes > self.judge.precision.solved * sizes.max()
        if D[:, ~is_real].any():
            dictionaries += [each * is_real for each in dictionaries]
        return [inputs | {"D": each} for each in dictionaries]

    def judge_for(self, step: str, inputs: Values) -> Judge:
        """The program formed Z = AᵀK itself, and what it lost to cancellation there is no mistake of the next step."""
        if "Z" not in inputs:
            return self.judge
        precision = self.judge.precision
        terms = np.abs(self.A).T @ np.abs(self.matrices[kernel_name(step)])
        lost = GROWTH * precision.eps * np.max(lengths(terms) / nonzero(lengths(inputs["Z"])))
        if lost > LIMIT:
            raise ValueError(f"rounding in Z = A'K could hide a mistake in {precision.name}; lower d")
        return replace(self.judge, precision=replace(precision, floor=precision.floor + lost))

    def sources(self, step: str, inputs: Values) -> tuple[Values, dict[str, str]]:
        """Z comes from A and a kernel matrix, and that from its samples and settings. A's shape tells d."""
        kernel = kernel_name(step)
        sources: Values = {"A": self.A} if "Z" in inputs else {}
        feeds = dict.fromkeys(sources, "Z")
        sources |= {name: value for name, value in inputs.items() if name not in ("K", "d")}
        if step in WITH_ALPHA:
            sources["alpha"] = alpha_of(inputs)
        origin = self.origins[kernel]
        feeds |= {name: kernel for name in origin if name != kernel}
        return sources | origin, feeds

    def derived(self, step: str, changed: Values, samples: Samples) -> Values:
        kernel = kernel_name(step)
        origin = self.origins[kernel]
        if kernel in changed:
            K = changed[kernel][:, samples]
        elif changed.keys() & origin.keys():
            K = kernel_values({name: changed.get(name, origin[name]) for name in origin}, samples)
        else:
            K = self.matrices[kernel][:, samples]
        if step.endswith(("_init", "_transform")):
            return {"K": K}
        alpha = {"alpha": changed["alpha"]} if "alpha" in changed else {}  # an input only if the dump has it
        if "Z" in changed:
            return alpha
        return {"Z": changed.get("A", self.A).T @ K, **alpha}


def kernel_name(step: str) -> str:
    return "K_new" if step == "mrc_residuals" else "K"


def kernel_values(origin: Values, samples: Samples) -> Matrix:
    """Some columns of K, or of K_new if there are new samples."""
    Y = origin["Y"]
    columns = origin["Y_new" if "Y_new" in origin else "Y"][:, samples]
    if "degree" in origin:
        return kernels.polynomial(Y, columns, origin["degree"], origin["gamma"], origin["coef0"])
    return kernels.rbf(Y, columns, origin["gamma"])


def kernel_misses(name: str, values: Values, samples: Samples) -> Vector:
    ours = kernel_values(values, samples)
    return lengths(values[name][:, samples] - ours) / nonzero(lengths(ours))


def turns(is_used: Any, values: Values, atoms: Samples) -> Vector:
    """How far each atom in use has left its line."""
    old = values["D"] / nonzero(lengths(values["D"]))
    new = values["mrc_unused_D"] / nonzero(lengths(values["mrc_unused_D"]))
    distances = np.minimum(lengths(new - old), lengths(new + old))
    return np.asarray(distances * is_used)[atoms]


def prediction_misses(Z: Matrix, values: Values, samples: Samples) -> Vector:
    """The excess of the predicted class's residual over the least, relative to the sample's squared length."""
    R = values["R"][:, samples]
    is_predicted = values["predictions"][samples] == np.arange(len(R))[:, None]
    excess = np.where(is_predicted, R, np.inf).min(axis=0) - R.min(axis=0)
    return np.asarray(excess / nonzero(lengths(Z[:, samples]) ** 2))
