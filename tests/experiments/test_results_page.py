"""The results page and the README say what the records do."""

import re

import pytest

from experiments.results_page import PAGE, RESNET, ROOT, SETS, bare, cell, line, record, refreshed, run, tables
from sparseref.experiments import Comparison
from sparseref.experiments.display import figure

TEXT = PAGE.read_text(encoding="utf-8")
VERSIONS = ["as printed", "from samples", "unit rows"]


def mean(*place, value="accuracy"):
    return cell(*place)["mean"][value]


def gains(name, *places, value="accuracy"):
    """For each seed, what the first cell has more than the second."""
    first, second = (cell(name, *place)["runs"] for place in places)
    return [a[value] - b[value] for a, b in zip(first, second, strict=True)]


def span(numbers):
    return str(round(min(numbers))), str(round(max(numbers)))


def test_the_page_has_each_table_as_the_records_give_it():
    assert [heading for heading in (line(next(table)) for table in tables()) if heading not in TEXT] == []
    assert refreshed(TEXT) == TEXT, "run `python -m experiments.results_page` in tests/"


def test_a_figure_that_drifts_is_put_back():
    drifted = TEXT.replace(f"| SVM | {bare('table1', 'rot', 'SVM')} |", "| SVM | 99.9 |")
    assert drifted != TEXT == refreshed(drifted)


def figures(page, heading):
    """The numbers under a heading, in order."""
    section = page.split(f"# {heading}\n")[1].split("\n#")[0]
    return re.findall(r"\d+(?:\.\d+)?", section)


def test_each_figure_of_the_readme_is_that_of_a_record():
    def versions(name):
        return [bare("table1-printed", name, version) for version in VERSIONS]

    def certified(method, value="bound"):
        return figure(100 * mean("lcc-bounds", "all of MNIST in 24 axes, bound", method, value=value))

    strong = Comparison(record(RESNET))
    expected = [
        *(f"{strong.accuracy(30, method):.1f}" for method in ["logistic regression", "SVM", "MRC", "supervised LCC"]),
        bare("table1", "back-rand", "MRC"), bare("table1-printed", "back-rand", "corrected"),
        *(bare("table1", "back-rand", method) for method in ["SVM", "K-SVD"]),
        *versions("rot"), bare("table1-pixels", "rot", "SVM"),
        *versions("rot-back-image"), *(bare("table1-pixels", "rot-back-image", method) for method in ["SVM", "FDDL"]),
        *(bare("ablations", f"α = {alpha}", "rot") for alpha in [1.111, 0, 1000]),
        *(bare("table2", "m = 30", method) for method in ["MRC, d a class", "SRC", "SVM"]),
        *(bare("lcc", "MNIST, 16 atoms", method) for method in ["supervised", "plain", "[x, y] atoms"]),
        certified("same-sample"), certified("same-sample", "test"), certified("stability"),
    ]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    quoted = figures(readme, "When to use them") + figures(readme, "What we found")
    assert [number for number in quoted if "." in number] == expected


def test_the_figures_outside_the_tables_are_those_of_the_records():
    def alpha(high, low, names):
        return span([mean("ablations", f"α = {high}", name) - mean("ablations", f"α = {low}", name) for name in names])

    def outliers(head):
        return f"{mean('lcc-bounds', 'power plant, 5% outliers', f'{head} head', value='error'):.0f}"

    saved = gains("lcc", *(("8x8 digits, defaults", method) for method in ("plain", "supervised")), value="error")
    harmonic = mean("departures", "Figure 1, linear kernel", "rot", value="harmonic share")
    strong = Comparison(record(RESNET))
    controls = ["MRC, few atoms, untrained", "K-SVD, few atoms"]
    trained = [strong.difference(30, "MRC, few atoms", control) for control in controls]
    expected = {
        "On equal terms": [f"{100 * harmonic:.0f}"],
        "What alpha does": [*alpha(1.111, 0, SETS), *alpha(10, 1.111, SETS[:2])],
        "Caltech-101 on strong features": [f"{abs(number):.1f}" for pair in trained for number in pair],
        "Supervised LCC": [f"{sum(saved) / len(saved):.1f}"],
        "Certificates and losses": [outliers(head) for head in ["squared, ridge", "absolute, ridge", "absolute, loss"]],
    }
    prose = re.sub(r"^\|.*\n", "", TEXT, flags=re.M)
    for heading, numbers in expected.items():
        assert set(numbers) <= set(figures(prose, heading)), heading
    assert min(saved) > 0


@pytest.mark.parametrize("name", SETS)
def test_what_the_page_says_of_each_set_of_digits_is_so(name):
    assert min(gains("ablations", ("α = 1.111", name), ("α = 0", name))) > 0
    smallest, middle, _ = run("table1-pixels", name, "SRC")["validation"]
    assert smallest < middle + 0.5
    assert mean("table1-pixels", name, "SRC") > mean("table1-pixels", name, "SVM") - 2
    for loop in [*VERSIONS[1:], "corrected"]:
        _, second, *later = (score["accuracy"] for score in run("table1-printed", name, loop)["by iteration"].values())
        assert max(later) < second + 1


def test_a_claim_that_fails_does_so_in_each_version():
    for name, rival in [("rot-back-image", "SVM"), ("rot-back-image", "FDDL"), ("back-rand", "FDDL")]:
        assert max(mean("table1-printed", name, version) for version in VERSIONS) < mean("table1-pixels", name, rival)
    for each in record("table2")["cells"]:
        if each["column"].startswith("MRC"):
            assert round(each["mean"]["accuracy"], 1) <= round(mean("table2", each["row"], "SRC"), 1)
