"""The generated cases, against the bugs of fast code."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports, scaled
from sparseref import fast, oracle, steps
from sparseref.oracle import exchange, runner
from sparseref.oracle.contract import STEPS
from sparseref.oracle.suite import generated
from sparseref.oracle.suite.hard import Hard

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge


def port(pair, buggy):
    return SimpleNamespace(**{pair.step: pair.make(pair.step, buggy)})


def named(bug):
    return next(pair for pair in scaled.PAIRS if pair.bug == bug)


@pytest.mark.usefixtures("undiagnosed")
@pytest.mark.parametrize("pair", scaled.PAIRS, ids=str)
def test_a_generated_case_catches_each_bug_even_in_float32_and_passes_its_right_twin(pair):
    case = pair.case()
    assert case.run(port(pair, True), "float32").status == "wrong" and case.run(port(pair, False)).ok


@pytest.mark.parametrize("step", STEPS)
def test_the_small_generated_cases_pass_the_literal_steps_and_a_float32_port(step):
    single = SimpleNamespace(**{step: ports.rounded(getattr(ports, step))})
    for case in (recipe.case() for recipe in generated.recipes(step) if recipe.twist in ("strided", "empty_class")):
        assert case.run(steps) and case.run(single, "float32")


def test_a_failure_is_shrunk_to_where_it_begins_and_can_be_saved_and_run_again(tmp_path):
    pair = named("the last batch of 4096 is lost")
    assert oracle.run(port(pair, True), quick=True).ok
    (failure,) = oracle.run(port(pair, True)).failures
    assert "N=4097" in failure.reason and "only the last samples are wrong, 1 of 4097" in failure.mistake
    failure.example.save(tmp_path / "case.npz")
    case = oracle.Case.load(tmp_path / "case.npz")
    assert case.check().status == case.run(port(pair, True)).status == "wrong" and case.run(port(pair, False)).ok


@pytest.mark.parametrize(
    "bug", ["Fortran order is read as row-major", "strides are ignored", "atoms are cached by address"]
)
@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_saved_case_keeps_its_layout_and_its_earlier_call(bug, suffix, tmp_path):
    pair = named(bug)
    pair.case().run(port(pair, True)).example.save(tmp_path / f"case{suffix}")
    case = oracle.Case.load(tmp_path / f"case{suffix}")
    assert case.run(port(pair, True)).status == "wrong" and case.run(port(pair, False)).ok


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_case_without_a_layout_is_row_major_as_drawn_and_as_loaded(suffix, tmp_path):
    for case in (generated.recipes("mrc_transform")[0].case(), Hard("omp", "coherent").case()):
        case.save(tmp_path / f"case{suffix}")
        for each in (case, oracle.Case.load(tmp_path / f"case{suffix}")):
            assert all(value.flags.c_contiguous for value in each.inputs.values() if np.ndim(value))


def test_the_report_says_what_it_covered_and_own_sizes_reach_further():
    backend = SimpleNamespace(ridge=scaled.truncated("ridge", True, "S", 1, lambda size: 2**14))
    lines = []
    report = oracle.run(backend, search=0, progress=lines.append)
    assert report.ok and "m=263 n=8209 q=263" in str(report)
    assert [str(line).split()[-1] for line in lines] == [case.name for case in oracle.cases(backend)]
    quick = oracle.run(backend, quick=True)
    assert "Quick" in str(quick) and len(quick.verdicts) == len(oracle.vectors(backend))
    assert oracle.run(backend, quick=True, sizes={"n": 20_000}).status == "wrong"


@pytest.mark.parametrize(
    ("sizes", "words"), [({"n": 5}, "no size 'n'"), ({"N": 0}, "positive"), ({"C": 9, "K": 3}, "C <= K")]
)
def test_an_impossible_size_is_named(sizes, words):
    with pytest.raises(ValueError, match=words):
        oracle.run(SimpleNamespace(mrc_code=fast.mrc_code), sizes=sizes)


def test_a_size_beyond_the_memory_is_not_a_pass(monkeypatch):
    monkeypatch.setattr(runner, "memory_limit", lambda: 8e9)
    report = oracle.run(SimpleNamespace(mrc_init=fast.mrc_init), quick=True, sizes={"N": 70_000})
    assert report.status == "unjudged" and "GB of memory" in str(report)


def test_generated_cases_never_change_since_users_keep_answers_to_them():
    digest = hashlib.sha256(" ".join(recipe.name for step in STEPS for recipe in generated.recipes(step)).encode())
    for step in STEPS:
        for value in generated.recipes(step)[0].case().inputs.values():
            digest.update(f"{np.abs(value).sum():.6e}".encode())
    assert digest.hexdigest()[:16] == "3905966279835edf"


@pytest.mark.parametrize("format", ["npz", "mat"])
def test_another_program_can_answer_the_generated_cases(format, tmp_path, monkeypatch):
    monkeypatch.setattr(generated, "SIZES", {step: sizes[:1] for step, sizes in generated.SIZES.items()})
    monkeypatch.setattr(exchange, "vectors", list)
    monkeypatch.setattr(exchange, "hard_recipes", lambda steps: [])
    oracle.export(tmp_path, format, generated=True)
    assert not oracle.grade(tmp_path).verdicts
    paths = sorted(tmp_path.glob("mrc_dictionary_d19*"))
    for factor, status in [(2, "wrong"), (1, "right")]:
        for path in paths:
            case = oracle.Case.load(path)
            oracle.Case(case.step, case.inputs, {"D": factor * ports.mrc_dictionary(**case.inputs)}).save(path)
        assert oracle.grade(tmp_path).status == status
    paths[0].unlink()
    assert len(paths) == 2 and oracle.grade(tmp_path).status == "unjudged"
