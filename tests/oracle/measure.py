"""The oracle's figures in notebooks/results/README.md. In tests/, run `python -m oracle.measure NAME`."""

import sys
import warnings
from collections import Counter
from dataclasses import replace
from itertools import groupby, product
from types import SimpleNamespace

from oracle import fresh, scaled
from oracle.conjunctions import BUGS
from oracle.problems import problem, verdict_on
from oracle.right import RIGHT
from oracle.shortcuts import SHORTCUTS, hard_case
from oracle.wrong import WRONG
from sparseref import fast, oracle, steps
from sparseref.oracle import adapters
from sparseref.oracle.contract import STEPS
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps
from sparseref.oracle.suite import generated, search
from sparseref.oracle.suite.hard import hard_recipes


def tally(cases, ports):
    """Prints each call of a right port that does not pass, and the counts after each step."""
    counts = Counter()
    for step, group in groupby(cases, lambda case: case.step):
        for case in group:
            for (name, precision), port in ports.items():
                if step in port and (case.float32 or precision == "float64"):
                    verdict = verdict_on(case, port[step], precision)
                    counts[precision, verdict.status] += 1
                    if not verdict:
                        print(name, verdict, flush=True)
        print("after", step, dict(counts), flush=True)


def right(seeds=30):
    """Every right port, and the fast steps, on seeded cases."""
    cases = (oracle.Case(step, problem(step, seed), name=f"seed {seed}") for step in STEPS for seed in range(seeds))
    tally(cases, RIGHT | {("fast", "float64"): judged_steps(fast)})


def sized():
    """Every right port on the generated cases."""
    tally((recipe.case() for step in STEPS for recipe in generated.recipes(step)), RIGHT)


def hard():
    """Every right port, and the literal steps, on the hard cases."""
    cases = (each.case() for each in hard_recipes(dict.fromkeys(STEPS)))
    tally(cases, RIGHT | {("literal", "float64"): judged_steps(steps)})


def drawn(start=0, stop=search.DEFAULT_SEARCH, largest=300, *names):
    """Right steps on the drawn cases from `start` to `stop` whose sizes are at most `largest`.

    `names` chooses among "fast", "literal" and the right ports, which are the default.
    An undecidable case, which a run replaces, counts apart.
    """
    ports = RIGHT | {(name, "float64"): {port.step: port.make()} for name, port in fresh.RIGHT.items()}
    ours = {("fast", "float64"): judged_steps(fast), ("literal", "float64"): judged_steps(steps)}
    chosen = {key: port for key, port in (ports | ours).items() if key[0] in names} if names else ports
    counts = {key: Counter() for key in chosen}
    for index, step in product(range(start, stop), STEPS):
        recipe = search.drawn(step, 0, index)
        if max(recipe.sizes.values()) > largest:
            continue
        case = recipe.case()
        for (name, precision), port in chosen.items():
            if step in port:
                judge = replace(Judge.named(precision, None, search.JUDGED_SAMPLES), explains=False)
                verdict = case.tried_on(port, judge)
                counts[name, precision][verdict.status] += 1
                if verdict.status == "wrong":
                    print(name, recipe.summary(), verdict, sep=" | ", flush=True)
    for key, count in counts.items():
        print(*key, dict(count))


def first_failure(step, function):
    """The place in the default search of the first case that catches a wrong port, or None."""
    judge = replace(Judge.named("float64", None, search.JUDGED_SAMPLES), explains=False)
    for index in range(search.DEFAULT_SEARCH):
        if search.drawn(step, 0, index).without("alpha").case().tried_on({step: function}, judge).status == "wrong":
            return index
    return None


def searched(*kinds):
    """How many wrong ports of each kind the drawn cases catch, without any other case."""
    ports = {
        "mathematics": [(each, each.function) for each in WRONG],
        "shortcuts": [(each, each.wrong) for each in SHORTCUTS],
        "scaled": [(each, each.make(each.step, True)) for each in scaled.PAIRS],
        "conjunctions": [(each, each.make(each.step)) for each in BUGS],
    }
    for kind in kinds or ports:
        places = []
        for port, function in ports[kind]:
            place = first_failure(port.step, function)
            if place is None:
                print("passes:", port, flush=True)
            else:
                places.append(place)
        print(kind, len(places), "of", len(ports[kind]), "at the places", sorted(places), flush=True)


def blind(kind):
    """The default run on each "harmful" or "right" port of the set whose author never saw the oracle."""
    counts = Counter()
    for name, port in {"harmful": fresh.HARMFUL, "right": fresh.RIGHT}[kind].items():
        report = oracle.run(SimpleNamespace(**{port.step: port.make()}))
        counts[report.status] += 1
        first_cases = [verdict.case for verdict in report.failures[:1]]
        print(report.status, name, *first_cases, flush=True)
    print(dict(counts))


def missed():
    """How many of the bugs of fast code, and of the shortcuts, the stored vectors alone let pass."""
    for ports in ([(pair.step, pair.make(pair.step, True)) for pair in scaled.PAIRS],
                  [(each.step, each.wrong) for each in SHORTCUTS]):
        print(sum(oracle.run(SimpleNamespace(**dict([port])), quick=True).ok for port in ports), "of", len(ports))


def causes():
    """What is named for each wrong port. Where the oracle knows no name for its mistake, any name is listed."""
    counts = Counter()
    reports = [(wrong, oracle.run(SimpleNamespace(**{wrong.step: wrong.function}), quick=True)) for wrong in WRONG]
    found = [(wrong, wrong.named, report.failures) for wrong, report in reports]
    found += [(each, "", [verdict_on(hard_case(each.step, each.shown_by), each.wrong)]) for each in SHORTCUTS]
    for port, expected, failures in found:
        named = {verdict.mistake for verdict in failures} - {""}
        is_right = bool(expected) and all(expected in name for name in named)
        counts["known" if expected else "unknown", "silent" if not named else "right" if is_right else "listed"] += 1
        if (named or expected) and not (named and is_right):
            print(port, named)
    print(dict(counts))


def peers(seeds=100):
    """Each peer on the vectors, and on plain random cases in ordinary units."""
    for name in ("SKLEARN", "SPAMS", "MLPACK"):
        backend = getattr(adapters, name)
        for step in vars(backend):
            verdicts = [case.run(backend) for case in oracle.vectors() if case.step == step]
            cases = [oracle.Case(step, problem(step, seed, "plain", 1.0)) for seed in range(seeds)]
            print(name, step, "vectors", dict(Counter(verdict.status for verdict in verdicts)),
                  "random", dict(Counter(case.run(backend).status for case in cases)))
            print(*(verdict for verdict in verdicts if not verdict), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    jobs = {job.__name__: job for job in (right, sized, hard, drawn, searched, blind, missed, causes, peers)}
    jobs[sys.argv[1]](*(int(word) if word.isdigit() else word for word in sys.argv[2:]))
