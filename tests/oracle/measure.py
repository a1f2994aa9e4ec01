"""The oracle's figures in notebooks/results/README.md. In tests/, run `python -m oracle.measure NAME`."""

import sys
import warnings
from collections import Counter
from types import SimpleNamespace

from oracle import scaled
from oracle.problems import problem, random_case, verdict_on
from oracle.right import RIGHT
from oracle.wrong import WRONG
from sparseref import fast, oracle
from sparseref.oracle import adapters
from sparseref.oracle.contract import STEPS
from sparseref.oracle.suite import generated


def right(seeds=30):
    """Every right port, and the fast steps, on seeded cases."""
    counts = Counter()
    for step in STEPS:
        for seed in range(seeds):
            case = oracle.Case(step, problem(step, seed))
            for (name, precision), port in (RIGHT | {("fast", "float64"): vars(fast)}).items():
                if step in port:
                    verdict = verdict_on(case, port[step], precision)
                    counts.update([(step, precision, verdict.status), ("all", precision, verdict.status)])
                    if verdict.status == "wrong":
                        print(name, seed, verdict)
    for key in sorted(counts):
        print(*key, counts[key])


def sized():
    """Every right port on the generated cases."""
    counts = Counter()
    for step in STEPS:
        for case in (recipe.case() for recipe in generated.recipes(step)):
            for (name, precision), port in RIGHT.items():
                if step in port:
                    verdict = verdict_on(case, port[step], precision)
                    counts[precision, verdict.status] += 1
                    if not verdict:
                        print(name, verdict, flush=True)
        print(step, dict(counts), flush=True)


def missed():
    """How many of the fast ports' bugs the stored vectors alone let pass."""
    backends = (SimpleNamespace(**{pair.step: pair.make(pair.step, True)}) for pair in scaled.PAIRS)
    print(sum(oracle.run(backend, quick=True).ok for backend in backends), "of", len(scaled.PAIRS))


def wrong(seeds=20):
    """How often a random case shows each mistake, and how often the verdict names it."""
    totals = Counter()
    for port in WRONG:
        verdicts = [verdict_on(random_case(port, seed), port.function) for seed in range(seeds)]
        caught = [verdict for verdict in verdicts if verdict.status == "wrong"]
        totals.update(ports=1, calls=seeds, caught=len(caught))
        if port.named:
            totals.update(known=len(caught), named=sum(port.named in verdict.mistake for verdict in caught))
        if len(caught) < seeds / 2:
            print(port, len(caught), "of", seeds)
    print(dict(totals))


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
    {job.__name__: job for job in (right, sized, missed, wrong, peers)}[sys.argv[1]](*map(int, sys.argv[2:]))
