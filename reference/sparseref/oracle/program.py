"""`replay`: judges a whole program. Our own loop supplies each step's inputs, and the program's dump its results."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sparseref import kernels, lcc, mrc
from sparseref.lcc import train as lcc_loop
from sparseref.mrc import train as mrc_loop
from sparseref.oracle import files
from sparseref.oracle.calls import outputs_of
from sparseref.oracle.case import Case
from sparseref.oracle.certificates.eigen import IDLE
from sparseref.oracle.certificates.tolerance import GROWTH, LIMIT, lengths, nonzero
from sparseref.oracle.contract import Values, read_inputs
from sparseref.oracle.dump import Dump
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import Condition, Report, Verdict, cause
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.checks import as_classes
from sparseref.plumbing.memory import require_memory

COPIES = 8  # of the kernel matrices, in the certificate of the A step


def replay(
    dump: str | Path | Mapping[str, Any], precision: str = "float64", tol: float | None = None,
    max_samples: int | None = None,
) -> Report:
    """Judges each call in a program's dump as `check` does, up to the first wrong one, and then its predictions.

    `dump` is a folder of .npy files, an .npz or .mat file, or a dict of arrays. The manual lists its names.
    """
    judge = Judge.named(precision, tol, max_samples)
    verdicts: list[Verdict] = []
    try:
        contents = Dump(dump if isinstance(dump, Mapping) else files.Variables.at(Path(dump)))
        is_lcc = any(name.startswith(("lcc_", "lambda_")) for name in contents.variables)
        note = (LCCReplay if is_lcc else MRCReplay)(contents, judge, verdicts).run()
        contents.require_all_read()
    except Stop:
        note = ("The replay ends at the first wrong result. If `sparseref check` passes that step, look at what the "
                "program gives it.")
    except (ValueError, TypeError, MemoryError) as error:
        verdicts.append(judge.refusal("the dump", Condition("not replayed to its end", doubt=cause(error))))
        note = 'The names and shapes of a dump are under "A whole program" in the manual.'
    return Report(tuple(verdicts), judge.precision.name, judge.precision.tol, (note,))


class Stop(Exception):
    """Nothing can be built on a wrong result."""


class Replay:
    """Answers the loop's calls from the dump, and judges each answer."""

    def __init__(self, dump: Dump, judge: Judge, verdicts: list[Verdict]) -> None:
        self.dump, self.judge, self.verdicts = dump, judge, verdicts
        self.iterations = dump.count("iterations", least=0)
        self.calls: Counter[str] = Counter()
        self.inputs: Values = {}   # each variable as a step was last given it
        self.earlier: Values = {}  # and the value that it had before

    def answer(self, step: str, **inputs: Any) -> Any:
        self.calls[step] += 1
        inputs, call = read_inputs(step, inputs), self.calls[step]
        returned = self.dump.results(step, call, inputs)
        for name in self.inputs.keys() & inputs.keys():
            if not np.array_equal(self.inputs[name], inputs[name]):
                self.earlier[name] = self.inputs[name]
        judge = replace(self.judge_of(inputs), seed=call, explains=False)
        verdict, reading = self.best_reading(judge, step, inputs, returned)
        self.inputs |= reading
        outputs = outputs_of(step, returned, inputs)
        if verdict.status == "wrong":
            mistake = self.stale(judge, step, inputs, returned)
            mistake = mistake or replace(judge, explains=True).verdict(step, reading, returned).mistake
            verdict = replace(verdict, mistake=mistake, example=Case(step, reading, outputs, f"{step}_call_{call}"))
        elif any(each.step == step and each.ok for each in self.verdicts):  # a fit may converge, once it has moved
            verdict = replace(verdict, conditions=tuple(c for c in verdict.conditions if c.doubt != IDLE))
        self.record(replace(verdict, case=f"call {call}"))
        return tuple(outputs.values()) if len(outputs) > 1 else outputs.popitem()[1]

    def stale(self, judge: Judge, step: str, inputs: Values, returned: Values) -> str:
        for name in inputs:
            old: Any = self.earlier.get(name, inputs[name])
            changed = old is not inputs[name] and np.shape(old) == np.shape(inputs[name])
            if changed and self.best_reading(judge, step, inputs | {name: old}, returned)[0].ok:
                return f"a stale {name}, since the result is right for the value that {name} had before"
        return ""

    def best_reading(self, judge: Judge, step: str, inputs: Values, returned: Values) -> tuple[Verdict, Values]:
        tried = []
        for reading in self.readings(step, inputs):
            tried.append((judge.verdict(step, reading, returned), reading))
            if tried[-1][0].status != "wrong":
                break
        return min(tried, key=lambda pair: pair[0].worst.severity)

    def readings(self, step: str, inputs: Values) -> list[Values]:
        """The inputs that a right program may have given the step."""
        return [inputs]

    def judge_of(self, inputs: Values) -> Judge:
        return self.judge

    def compare(self, name: str, promise: str, misses: Matrix, tolerance: float, unit: str = "sample") -> None:
        """Judges one of the loop's own lines, by its worst column."""
        worst = int(np.argmax(misses))
        where = f"{unit} {worst}"
        if misses[worst] > tolerance:
            where += f" ({np.count_nonzero(misses > tolerance)} of {len(misses)} miss)"
        self.record(self.judge.refusal(name, Condition(promise, float(misses[worst]), tolerance, where)))

    def record(self, verdict: Verdict) -> None:
        self.verdicts.append(verdict)
        if verdict.status == "wrong":
            raise Stop


class MRCReplay(Replay):
    NAMES = "Y Y_new gamma degree coef0 K K_new labels atom_labels d T0 alpha iterations start_A start_D predictions"

    def run(self) -> str:
        dump, n = self.dump, self.iterations
        start = "printed_init" if dump.has("printed_init_A") else "mrc_init"
        transform = "printed_transform" if dump.has("printed_transform_A") else "mrc_transform"
        dump.require_only(self.NAMES, {start: 1, "mrc_code": n, "mrc_dictionary": n, transform: n, "mrc_unused": n,
                                       "mrc_residuals": 1})
        K, K_new, kernel = self.kernel_matrices()
        labels, atom_labels = self.classes(len(K))
        d, T0 = dump.count("d"), dump.count("T0")
        alpha = {"alpha": dump.number("alpha")} if dump.has("alpha") else {}
        self.D = dump.array("start_D", d, len(atom_labels))  # the atoms as the program last left them
        own_A = dump.has("start_A")
        steps = mrc.Steps(
            mrc_init=(lambda K, d: dump.array("start_A", len(K), d)) if own_A else partial(self.answer, start),
            mrc_atoms=lambda **inputs: self.D,
            mrc_code=lambda D, **inputs: self.answer("mrc_code", D=self.D, **inputs, **alpha),
            mrc_dictionary=lambda D, **inputs: self.answer("mrc_dictionary", D=self.inputs["D"], **inputs, **alpha),
            mrc_transform=partial(self.answer, transform),
            mrc_unused=self.unused,
            mrc_residuals=partial(self.answer, "mrc_residuals"),
        )
        for state in islice(mrc_loop.train(steps, K, labels, d, atom_labels, T0, np.random.default_rng(0)), n + 1):
            self.factors = state.A, K
        self.factors = state.A, K_new
        Z, R = mrc_loop.class_residuals(steps, mrc.Model(state.A, None, state.D, None, atom_labels, T0), K_new)

        predicted = dump.array("predictions", R.shape[1]) == np.arange(len(R))[:, None]
        excess = np.where(predicted, R, np.inf).min(axis=0) - R.min(axis=0)
        self.compare("predictions", "each is a class 0..C-1 with the least residual, equation (6)",
                     excess / nonzero(lengths(Z) ** 2), self.judge.precision.noise(d))
        return (f"Replayed {n} iterations of MRC from the program's start{' of A and D' if own_A else ''}, and "
                f"{R.shape[1]} predictions, on {kernel}.")

    def kernel_matrices(self) -> tuple[Matrix, Matrix, str]:
        """From the samples, if we have them: the program's own kernel values may be the mistake."""
        dump = self.dump
        if dump.has("K") and not dump.has("Y"):
            K = dump.array("K", "N", "N")
            return K, dump.array("K_new", len(K), "M"), "K and K_new as given: a mistake in them cannot be seen"
        Y = dump.array("Y", "features", "N")
        Y_new, N = dump.array("Y_new", len(Y), "M"), Y.shape[1]
        require_memory(COPIES * N * (N + Y_new.shape[1]), "the replay", "run the program on fewer samples")
        is_polynomial = dump.has("degree") or dump.has("coef0")
        kernel: Any = kernels.polynomial if is_polynomial else kernels.rbf
        settings = {"gamma": dump.number("gamma")}
        if is_polynomial:
            settings |= {"degree": dump.count("degree"), "coef0": dump.number("coef0")}
        matrices = {"K": kernel(Y, Y, **settings), "K_new": kernel(Y, Y_new, **settings)}
        words = f"the {kernel.__name__} kernel with {', '.join(f'{key}={value:g}' for key, value in settings.items())}"
        for name in filter(dump.has, matrices):  # once they have passed, the steps are judged on the program's own
            ours, matrices[name] = matrices[name], dump.array(name, *matrices[name].shape)
            misses = lengths(matrices[name] - ours) / nonzero(lengths(ours))
            self.compare(name, f"it is {words}", misses, self.judge.precision.allow(self.judge.precision.solved))
        return matrices["K"], matrices["K_new"], words

    def classes(self, N: int) -> tuple[Labels, Labels]:
        labels = as_classes("labels", self.dump.take("labels"), N, "samples")
        given = self.dump.array("atom_labels", "K")
        atom_labels = as_classes("atom_labels", given, len(given), "atoms")
        if len(np.unique(atom_labels)) <= max(atom_labels.max(), labels.max(), 1):
            raise ValueError("classes count from 0, there are at least two, and atom_labels must hold each")
        return labels, atom_labels

    def readings(self, step: str, inputs: Values) -> list[Values]:
        """A program may give its atoms unit length before the coding, or with their codes before the A step, or not.

        A pseudo-inverse leaves rounding in the place of an unused atom, and a coder may take that for zero.
        """
        if step.endswith("_init") or step == "mrc_dictionary":
            return [inputs]
        D, sizes = inputs["D"], lengths(inputs["D"])
        units, real = nonzero(sizes), sizes > self.judge.precision.solved * sizes.max()
        if step.endswith("_transform"):
            return [inputs, inputs | {"D": D / units, "X": inputs["X"] * units[:, None]}]
        atoms = [D / units, D] if step == "mrc_code" else [D]
        if D[:, ~real].any():
            atoms += [each * real for each in atoms]
        return [inputs | {"D": each} for each in atoms]

    def judge_of(self, inputs: Values) -> Judge:
        """The program formed Z = AᵀK itself, and what it lost to cancellation there is no mistake of the next step."""
        if "Z" not in inputs:
            return self.judge
        (A, K), precision = self.factors, self.judge.precision
        lost = GROWTH * precision.eps * np.max(lengths(np.abs(A).T @ np.abs(K)) / nonzero(lengths(inputs["Z"])))
        if lost > LIMIT:
            raise ValueError(f"rounding in Z = A'K could hide a mistake in {precision.name}; lower d")
        return replace(self.judge, precision=replace(precision, floor=precision.floor + lost))

    def unused(self, D: Matrix, X: Matrix, **others: Any) -> Matrix:
        """The program may do as it likes with an atom that no code uses, and with the length of any."""
        call = self.calls["mrc_code"]
        self.D = self.dump.array("mrc_unused_D", *D.shape, call=call) if self.dump.has("mrc_unused_D", call) else D
        if self.D is not D:
            old, new = (M / nonzero(lengths(M)) for M in (D, self.D))
            misses = np.minimum(lengths(new - old), lengths(new + old)) * X.any(axis=1)
            self.compare("mrc_unused", f"after iteration {call}, each atom in use keeps its direction", misses,
                         self.judge.precision.noise(len(D)), "atom")
        return self.D


class LCCReplay(Replay):
    NAMES = "X X_new Y lambda_w lambda_c lambda_r nu iterations start_B start_w predictions"

    def run(self) -> str:
        dump, n = self.dump, self.iterations
        dump.require_only(self.NAMES, {"lcc_supervised_code": n, "lcc_basis": n, "lcc_code": 2, "ridge": 1})
        X = dump.array("X", "d", "n")
        Y, B = dump.array("Y", "q", X.shape[1]), dump.array("start_B", len(X), "m")
        lambda_w, lambda_c, lambda_r = map(dump.number, ("lambda_w", "lambda_c", "lambda_r"))
        nu = dump.number("nu") if dump.has("nu") else 0
        answered = {step: partial(self.answer, step) for step in ("lcc_basis", "lcc_code", "ridge")}
        steps = lcc.Steps(lcc_supervised_code=self.supervised_code, **answered)
        for state in islice(lcc_loop.train(steps, X, Y, B, lambda_w, lambda_c, nu), n):
            B = state.B
        w, b = steps.ridge(S=steps.lcc_code(X=X, B=B, lambda_c=lambda_c), Y=Y, lambda_r=lambda_r)
        Phi, F = lcc_loop.outputs(steps, lcc.Model(B, w, b, lambda_c), dump.array("X_new", len(X), "M"))

        terms = np.abs(w).T @ np.abs(Phi) + np.abs(b)[:, None]
        misses = np.abs(dump.array("predictions", *F.shape) - F) / nonzero(terms)
        self.compare("predictions", "each is w'phi(x) + b", misses.max(axis=0), self.judge.precision.noise(len(w)))
        return f"Replayed {n} iterations of LCC from the program's start, its head, and {F.shape[1]} predictions."

    def supervised_code(self, w: Matrix, **inputs: Any) -> Any:
        """Our loop starts from w = 0, and a program may start from any."""
        if not self.calls and self.dump.has("start_w"):
            w = self.dump.array("start_w", *w.shape)
        return self.answer("lcc_supervised_code", w=w, **inputs)
