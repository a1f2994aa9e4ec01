"""The results page and the README say what the records do."""

import re

import pytest

from experiments.results_page import PAGE, ROOT, SETS, bare, cell, line, record, refreshed, run, tables
from sparseref.experiments.display import figure

TEXT = PAGE.read_text(encoding="utf-8")
READINGS = ["as printed", "from samples", "unit rows"]


def mean(*place, value="accuracy"):
    return cell(*place)["mean"][value]


def gains(name, *places, value="accuracy"):
    """For each seed, what the first cell has more than the second."""
    first, second = (cell(name, *place)["runs"] for place in places)
    return [a[value] - b[value] for a, b in zip(first, second, strict=True)]


def span(numbers):
    return f"{round(min(numbers))} to {round(max(numbers))}"


def test_the_page_has_each_table_as_the_records_give_it():
    assert [heading for heading in (line(next(table)) for table in tables()) if heading not in TEXT] == []
    assert refreshed(TEXT) == TEXT, "run `python -m experiments.results_page` in tests/"


def test_a_figure_that_drifts_is_put_back():
    drifted = TEXT.replace(f"| SVM | {bare('table1', 'rot', 'SVM')} |", "| SVM | 99.9 |")
    assert drifted != TEXT == refreshed(drifted)


def test_the_readme_quotes_the_records():
    def readings(name):
        return "{}, {} or {}".format(*(bare("table1-printed", name, reading) for reading in READINGS))

    certified = mean("lcc-bounds", "all of MNIST in 24 axes, bound", "same-sample", value="bound")
    assert re.findall(r"\| ([^|]*\d\.\d[^|]*) \|$", (ROOT / "README.md").read_text(encoding="utf-8"), flags=re.M) == [
        f"{readings('rot')}, against {bare('table1-pixels', 'rot', 'SVM')}",
        f"{readings('rot-back-image')}, against FDDL's {bare('table1-pixels', 'rot-back-image', 'FDDL')}",
        f"{bare('ablations', 'α = 1.111', 'rot')}, against {bare('ablations', 'α = 0', 'rot')} without",
        f"{bare('table2', 'm = 30', 'MRC, d a class')}, against SRC's {bare('table2', 'm = 30', 'SRC')}",
        "error {}, against {}".format(*(bare("lcc", "MNIST, 16 atoms", method) for method in ("supervised", "plain"))),
        f"at most {figure(100 * certified)} on MNIST",
    ]


def test_the_prose_quotes_the_records():
    def alpha(high, low, names):
        return span([mean("ablations", f"α = {high}", name) - mean("ablations", f"α = {low}", name) for name in names])

    def outliers(head):
        return f"{mean('lcc-bounds', 'power plant, 5% outliers', f'{head} head', value='error'):.0f}%"

    saved = gains("lcc", *(("8x8 digits, defaults", method) for method in ("plain", "supervised")), value="error")
    quotes = [
        f"gains {alpha(1.111, 0, SETS)} points over 0",
        f"α = 10 gains {alpha(10, 1.111, SETS[:2])} more",
        f"have {mean('departures', 'Figure 1, linear kernel', 'rot', value='harmonic share'):.0%} of their energy",
        f"supervision saves {sum(saved) / len(saved):.1f} points",
        f"error is {outliers('squared, ridge')} of a deviation",
        f"it is {outliers('absolute, ridge')} under a ridge head, and {outliers('absolute, loss')} under its own",
    ]
    assert [quote for quote in quotes if quote not in " ".join(TEXT.split())] == []
    assert min(saved) > 0


@pytest.mark.parametrize("name", SETS)
def test_what_the_page_says_of_each_set_of_digits_is_so(name):
    assert min(gains("ablations", ("α = 1.111", name), ("α = 0", name))) > 0
    smallest, middle, _ = run("table1-pixels", name, "SRC")["validation"]
    assert smallest < middle + 0.5
    assert mean("table1-pixels", name, "SRC") > mean("table1-pixels", name, "SVM") - 2
    for loop in [*READINGS[1:], "corrected"]:
        _, second, *later = (score["accuracy"] for score in run("table1-printed", name, loop)["by iteration"].values())
        assert max(later) < second + 1


def test_a_claim_that_fails_does_so_under_each_reading():
    for name, rival in [("rot-back-image", "SVM"), ("rot-back-image", "FDDL"), ("back-rand", "FDDL")]:
        assert max(mean("table1-printed", name, reading) for reading in READINGS) < mean("table1-pixels", name, rival)
    for each in record("table2")["cells"]:
        if each["column"].startswith("MRC"):
            assert round(each["mean"]["accuracy"], 1) <= round(mean("table2", each["row"], "SRC"), 1)
