"""The drawn cases, and what a report says of a failure. `python -m oracle.measure drawn` tries the right ports."""

import hashlib
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import conjunctions, ports
from oracle.problems import another_blas
from sparseref import fast, oracle
from sparseref.oracle.contract import STEPS, dimensions, read_inputs
from sparseref.oracle.judge import Judge
from sparseref.oracle.shrink import shrunk
from sparseref.oracle.suite import search, traits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge
RELEASED = "182178153cd2c777"  # the digest of the default search
QUIET = replace(Judge.named("float64", None, search.JUDGED_SAMPLES), explains=False)


@cache
def default_search(step):
    return [search.drawn(step, 0, index) for index in range(search.DEFAULT_SEARCH)]


def small_cases(step, most_floats):
    return [recipe for recipe in default_search(step) if recipe.floats() <= most_floats]


def digest():
    """Of every size and trait of the default search, and of every bit of its smaller cases."""
    found = hashlib.sha256()
    for step in STEPS:
        found.update(" ".join(recipe.summary() for recipe in default_search(step)).encode())
        for recipe in small_cases(step, 2000):
            for value in search.as_file(recipe).case().inputs.values():
                found.update(np.asarray(value, dtype="<f8").tobytes())
    return found.hexdigest()[:16]


def test_drawn_cases_never_change_since_users_keep_answers_to_them():
    assert digest() == RELEASED


def test_another_BLAS_with_more_threads_draws_the_same_bits():
    other = another_blas()
    command = [sys.executable, "-c", "from oracle.test_search import digest; print(digest())"]
    printed = subprocess.run(command, cwd=Path(__file__).parents[1], env=other, check=True, capture_output=True)
    assert printed.stdout.decode().strip() == RELEASED


@pytest.mark.parametrize("step", STEPS)
def test_drawn_cases_keep_the_contract_and_right_steps_pass_them_in_both_precisions(step):
    double = SimpleNamespace(**{step: getattr(fast, step, getattr(ports, step))})
    single = SimpleNamespace(**{step: ports.rounded(getattr(ports, step))})
    statuses = Counter()
    for recipe in small_cases(step, 600)[:12]:
        case = recipe.case()
        assert dimensions(step, read_inputs(step, case.inputs)).items() <= recipe.sizes.items()
        statuses.update([case.run(double).status, case.run(single, "float32").status])
    assert statuses["wrong"] == 0 and statuses["right"] > 2 * statuses["unjudged"]


def test_the_default_search_has_every_kind_of_value_and_its_traits_are_independent():
    recipes = [search.drawn("mrc_code", 0, index) for index in range(1000)]
    assert {recipe.traits.get("values") for recipe in recipes[:search.DEFAULT_SEARCH]} == {None, *traits.VALUES}
    present = [[f"order of {name}" in recipe.traits for recipe in recipes] for name in ("labels", "atom_labels")]
    assert abs(np.corrcoef(present)[0, 1]) < 4 / np.sqrt(len(recipes))  # four standard errors


def test_a_drawn_case_is_built_again_from_its_name_and_another_seed_draws_another():
    recipe = search.for_files("lcc_basis", 5, seed=7)[4]
    assert recipe.name == "lcc_basis_drawn_7_4"
    assert np.array_equal(search.named(recipe.name).case().inputs["S"], recipe.case().inputs["S"])
    assert search.named("lcc_basis_drawn_8_4").summary() != recipe.summary()
    for name in ("lcc_basis_drawn_07_4", "lcc_drawn_7_4", f"lcc_basis_drawn_{2**32}_4", "lcc_basis_drawn_7"):
        assert search.named(name) is None


@pytest.mark.parametrize("bug", conjunctions.BUGS, ids=str)
def test_the_default_search_catches_each_bug_and_says_what_it_needs(bug):
    port = bug.port()

    def attempt(recipe):
        return recipe.case().tried(port, QUIET)

    tried = ((recipe, attempt(recipe)) for recipe in default_search(bug.step))
    recipe, failure = next((recipe, verdict) for recipe, verdict in tried if verdict.status == "wrong")
    smallest = shrunk(recipe, failure, attempt)
    (needs,) = smallest.needs
    assert all(words in needs for words in bug.needs), smallest
    assert smallest.example.run(bug.port()).status == "wrong" and smallest.example.run(fast).ok


def test_run_searches_by_default_and_can_go_on_after_a_failure():
    port = SimpleNamespace(ridge=conjunctions.tail_twice("ridge", 128), omp=None)
    assert oracle.run(port, search=0, steps=["ridge"]).ok
    (failure,) = oracle.run(port, steps=["ridge"]).failures
    assert "n is a multiple of 128" in failure.reason and failure.example.inputs["S"].shape == (1, 128)
    always = SimpleNamespace(ridge=lambda S, Y, lambda_r: None)
    assert len(oracle.run(always, quick=True, search=5).failures) == len(oracle.vectors(always))
    assert len(oracle.run(always, quick=True, search=5, keep_going=True).failures) == len(oracle.vectors(always)) + 5


def test_an_undecidable_draw_is_replaced_by_the_next():
    port = SimpleNamespace(mrc_transform=fast.mrc_transform)
    decidable = [recipe.name for recipe in default_search("mrc_transform")[:20] if recipe.case().run(port).ok]
    assert len(decidable) < 20
    report = oracle.run(port, quick=True, search=len(decidable))
    assert report.ok and [verdict.case for verdict in report.verdicts if "drawn" in verdict.case] == decidable


@pytest.mark.parametrize(("options", "words"), [
    ({"search": -1}, "search is"),
    ({"search": 2.5}, "search is"),
    ({"search": True}, "search is"),
    ({"seed": 2**32}, "seed must"),
    ({"seed": None}, "seed must"),
    ({"steps": ["OMP"]}, "unknown step"),
    ({"steps": ["omp"]}, "lacks the step omp"),
])
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        oracle.run(SimpleNamespace(ridge=fast.ridge), **options)


def test_a_failure_that_needs_an_earlier_case_says_so_and_fails_again_when_saved(tmp_path):
    def new_port():
        return SimpleNamespace(ridge=conjunctions.forgetting("ridge", key="S", forgotten="lambda_r"))

    failure = oracle.run(new_port()).failures[0]
    assert "depends on an earlier call" in failure.reason and not failure.mistake
    for path in (tmp_path / "case.npz", tmp_path / "case.mat"):
        failure.example.save(path)
        case = oracle.Case.load(path)
        again = case.run(new_port())
        assert again.status == "wrong" and "earlier calls" in again.reason and case.run(fast).ok
        assert replace(case, history=()).run(new_port()).ok


def test_a_failure_that_never_comes_again_is_still_one_and_blames_no_data():
    calls = count()

    def ridge(**inputs):
        w, b = fast.ridge(**inputs)
        return w, b + (next(calls) == 2)

    (failure,) = oracle.run(SimpleNamespace(ridge=ridge), quick=True).failures
    assert "from one call to the next" in failure.reason and not failure.mistake
