"""The tables of notebooks/results/README.md, made from the records and rounded as the notebooks round them.

After a new record, run `python -m experiments.results_page` in tests/. It rewrites each table, which it knows by its
heading line.
"""

import re
from functools import cache
from pathlib import Path

from sparseref.experiments import Comparison
from sparseref.experiments.display import figure
from sparseref.experiments.record import entry, find, read_record
from sparseref.experiments.table1_protocol import PAPER, margin

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "notebooks/results/README.md"
SETS = list(PAPER)
TWO_SETS = ["rot", "back-rand"]
RESNET = "compare-caltech101-resnet18"
CALTECH = {"SRC": (48.8, 70.7), "K-SVD": (49.8, 73.2), "D-KSVD": (49.6, 73.0), "LC-KSVD": (54.0, 73.6),
           "MRC, as printed": (54.5, 77.5)}  # the paper's Table 2
SHREC = {"SVM": 93.7, "SRC": 90.2, "K-SVD": 94.9, "FDDL": 96.3, "MRC, paper's sizes": 98.8}  # its Table 4


@cache
def record(name):
    return read_record(PAGE.parent / f"{name}.json")


def cell(name, row, column):
    return find(record(name), row, column)


def names(name, key):
    """A record's rows, or its columns."""
    return list(dict.fromkeys(each[key] for each in record(name)["cells"]))


def run(*place):
    return cell(*place)["runs"][0]


def shown(*place):
    return entry(cell(*place))


def bare(*place):
    """An entry's digits without its spread."""
    return shown(*place).split(" ± ")[0]


def signed(*numbers):
    return figure(*numbers).replace("-", "−") if numbers[0] < 0 else f"+{figure(*numbers)}"


def beside(ours, papers):
    return ours if papers is None else f"{ours} ({papers})"


def as_the_paper_ran_it():
    yield "method", "test digits", *SETS
    for method in names("table1-pixels", "column"):
        entries = (beside(shown("table1-pixels", name, method), PAPER[name][method]) for name in SETS)
        yield method, f"{run('table1-pixels', 'rot', method)['tested']:,}", *entries
    for loop in names("table1-printed", "column"):
        papers = {name: PAPER[name]["MRC"] for name in SETS if loop == "as printed"}
        entries = (beside(shown("table1-printed", name, loop), papers.get(name)) for name in SETS)
        yield f"MRC, {loop}", f"{run('table1-printed', 'rot', loop)['tested']:,}", *entries


def lead_over(method, name):
    return signed(*margin(run("table1", name, "MRC"), run("table1", name, method)))


def on_equal_terms():
    yield "method", *SETS
    for method in names("table1", "column"):
        yield method, *(shown("table1", name, method) for name in SETS)
    yield "MRC's d, K_c, T0", *("{d}, {atoms}, {T0}".format(**run("table1", name, "MRC")["chosen"]) for name in SETS)
    for method in ("SVM", "FDDL"):
        yield f"MRC − {method}", *(lead_over(method, name) for name in SETS)


def departures():
    def fifth(loop):
        return (figure(run("table1-printed", name, loop)["by iteration"]["5"]["accuracy"]) for name in TWO_SETS)

    yield "loop", *TWO_SETS
    for loop in names("table1-printed", "column"):
        yield loop, *fifth(loop)
    for row in names("departures", "row"):
        yield row, *(shown("departures", row, name) for name in TWO_SETS)


def alphas():
    yield "α", *SETS
    for alpha in ("0", "1.111", "10", "1000"):
        yield alpha, *(bare("ablations", f"α = {alpha}", name) for name in SETS)


def options():
    yield "change", *TWO_SETS
    for row in ("MRC", "fixed A", "ℓ1 codes", "collaborative test codes"):
        yield "none" if row == "MRC" else row, *(bare("ablations", row, name) for name in TWO_SETS)


def caltech():
    yield "m", "5", "30"
    for method in names("table2", "column"):
        ours = [bare("table2", f"m = {m}", method) for m in (5, 30)]
        yield method, *map(beside, ours, CALTECH.get(method, 2 * [None]))


def strong_features():
    result = Comparison(record(RESNET))
    yield from ([text.replace("(-", "(−") for text in row] for row in result.table().rows)


def shapes():
    yield "method", "shapes right"
    for each in record("table4")["cells"]:
        yield each["column"], beside(entry(each), SHREC.get(each["column"]))


def lcc_errors():
    methods = ["supervised", "plain", "[x, y] atoms"]
    ridges = ["linear ridge", "kernel ridge"]
    yield "data", *methods, *ridges
    for name in record("lcc")["settings"]["samples"]:
        errors = (shown("lcc", f"{name}, 16 atoms", method) for method in methods)
        yield name, *errors, *(bare("lcc", name, ridge) for ridge in ridges)


def certificates():
    methods = ["stability", "same-sample", "split-sample", "rademacher", "hold-out"]
    yield "data", "best constant", *methods
    for row in names("lcc-bounds", "row"):
        if row.endswith(", bound"):
            means = {each["column"]: each["mean"] for each in record("lcc-bounds")["cells"] if each["row"] == row}
            entries = dict.fromkeys(methods, "")
            for method, mean in means.items():
                bold = "**" * (mean["bound"] < mean["constant"])
                entries[method] = f"{bold}{figure(mean['bound'])}{bold} ({figure(mean['test'])})"
            yield row.removesuffix(", bound"), figure(means["same-sample"]["constant"]), *entries.values()


def speed(row, column, threads=1):
    cells = record("speed" if threads == 1 else "two-threads/speed")["cells"]
    return next((entry(each) for each in cells if (each["row"], each["column"]) == (row, column)), "")


def coders():
    yield "time of", "/ SPAMS", "/ SPAMS, two threads", "two threads / one", "/ slower peer", "judging / making"
    for row in names("speed", "row"):
        if judging := speed(row, "judging / making"):
            peer = speed(row, "time / scikit-learn") or speed(row, "time / mlpack")
            spams = (speed(row, "time / SPAMS", threads) for threads in (1, 2))
            yield row, *spams, speed(row, "time / one thread", 2), peer, judging


def fits():
    yield "work", "ratio", "one thread", "two threads"
    for each in record("speed")["cells"]:
        place = each["row"], each["column"]
        if place[1] == "time / plain OMP" or not speed(place[0], "judging / making"):
            yield *place, speed(*place), speed(*place, 2)


def tables():
    return [
        as_the_paper_ran_it(), on_equal_terms(), departures(), alphas(), options(), caltech(), strong_features(),
        shapes(), lcc_errors(), certificates(), coders(), fits(),
    ]


def line(cells):
    return f"| {' | '.join(cells)} |\n"


def refreshed(page):
    for table in tables():
        heading = next(table)
        for old in re.findall(rf"^{re.escape(line(heading))}(?:\|.*\n)*", page, flags=re.M):
            page = page.replace(old, "".join(map(line, [heading, len(heading) * ["---"], *table])))
    return re.sub(r"\(([\w-]+)\.json\), \d+ minutes", with_minutes, page)


def with_minutes(link):
    return f"({link[1]}.json), {record(link[1])['seconds'] / 60:.0f} minutes"


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
