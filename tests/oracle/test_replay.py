"""Whole programs, whose steps are all right: the replay must find what goes wrong between them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from oracle import programs
from oracle.bugs import BUGS, place_of
from oracle.programs import data, dump_of
from sparseref import cli, fast, oracle

HERE = Path(__file__).parent


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(("paper", "twists"), [
    ("mrc", []),
    ("mrc", ["atoms not rescaled", "unused atoms redrawn"]),
    ("mrc", ["rescaled with the codes", "another start of A"]),
    ("mrc", ["as printed", "atoms not rescaled"]),
    ("mrc", ["polynomial", "kernel dumped"]),
    ("mrc", ["rounding for unused atoms"]),
    ("lcc", []),
    ("lcc", ["another start of w", "unused atoms redrawn"]),
], ids=str)
def test_harmless_differences_pass_and_every_call_is_judged(paper, twists, precision):
    dump = dump_of(paper, *twists, precision=precision)
    report = oracle.replay(dump, precision)
    assert report.ok, report
    calls = [verdict for verdict in report.verdicts if verdict.case.startswith("call")]
    assert len(calls) == (7 if paper == "lcc" or "start_A" in dump else 8)
    assert report.verdicts[-1].step == "predictions"


# One bug for each kind of substitution, and for each place without one. `python -m oracle.bugs` runs them all.
TRIED = [
    "another width in training", "polynomial without coef0", "A dumped column-major", "stale Z", "T0 - 1",
    "stale codes", "labels taken as sorted", "rescaled for the coder alone", "rescaled without the codes",
    "stage 3 gets the old atoms", "another width at test time", "the last but one A predicts",
    "the last but one model predicts", "one-based predictions", "swapped classes", "the largest residual wins",
    "stale w", "stale B", "nu for lambda_r", "another lambda_c at test time", "the loop's w predicts", "no intercept",
    "kernel centred", "stage 2 skips the last sample", "used atoms redrawn", "the head's targets are 0 and 1",
]


@pytest.mark.parametrize("bug", [bug for bug in BUGS if bug.twist in TRIED], ids=lambda bug: bug.twist)
def test_a_bug_is_found_where_it_first_shows_with_its_true_cause_or_none(bug):
    """In float32, whose tolerances are the wider."""
    report = oracle.replay(dump_of(bug.paper, bug.twist, precision="float32"), "float32")
    (failure,) = report.failures
    assert place_of(failure) == bug.where
    if bug.cause:
        assert re.search(bug.cause, failure.mistake), failure
    else:
        assert not failure.mistake and "not dumped" in str(report)


def test_inputs_that_would_let_any_result_pass_explain_nothing():
    """With codes of zeros, every A that keeps the constraint is as good as any other."""
    (failure,) = oracle.replay(dump_of("mrc", "stage 3 gets the first A")).failures
    assert "mrc_init_A" in failure.mistake and "zero" not in failure.mistake


@pytest.mark.parametrize(("paper", "name", "words"), [
    ("mrc", "gamma", "gamma = 0.01235 in place of 0.02"),
    ("lcc", "lambda_c", "lambda_c = 0.01235 in place of 0.02"),  # the lasso has a coarse and a fine condition
])
def test_a_setting_is_found_to_the_digits_that_float64_needs(paper, name, words):
    dump = dump_of(paper, iterations=1, **{name: 0.0123456789})
    assert words in oracle.replay(dump | {name: 0.02}).failures[0].mistake


def test_a_setting_is_found_where_the_miss_dips_only_close_to_it():
    """With a narrow kernel, a gamma far too small misses by less than one that is nearly right."""
    dump = dump_of("mrc", "gamma doubled at test time", gamma=0.05, iterations=1, precision="float32")
    assert "gamma = 0.1 in place of 0.05" in oracle.replay(dump, "float32").failures[0].mistake


def test_no_cause_is_named_for_one_wrong_prediction():
    dump = dump_of("mrc")
    dump["predictions"][0] = dump["mrc_residuals_R"][:, 0].argmax()
    (failure,) = oracle.replay(dump).failures
    assert failure.step == "predictions" and not failure.mistake


def test_a_tolerance_loosens_its_own_step_alone():
    dump = dump_of("lcc", iterations=1)
    dump["ridge_b"] *= 1 + 1e-6
    dump["predictions"] = dump["ridge_w"].T @ dump["lcc_code_S_2"] + dump["ridge_b"][:, None]
    assert oracle.replay(dump, tol={"ridge": 1e-4}).ok
    assert [failure.step for failure in oracle.replay(dump, tol={"lcc_code": 1e-4}).failures] == ["ridge"]


def test_a_tolerance_reaches_a_step_that_takes_Z():
    dump = dump_of("mrc", iterations=1)
    dump["mrc_residuals_R"] *= 1 + 1e-6
    (verdict,) = (each for each in oracle.replay(dump, tol={"mrc_residuals": 1e-4}).verdicts if each.tol)
    assert verdict.step == "mrc_residuals" and verdict.ok and verdict.worst.miss > 1e-8


def test_the_program_s_own_kernel_values_are_compared_and_trusted_only_for_lack_of_samples():
    dump = dump_of("mrc", "another width at test time", "kernel dumped")
    assert oracle.replay(dump).failures[0].step == "K_new"
    report = oracle.replay({name: dump[name] for name in dump.keys() - {"Y", "Y_new", "gamma"}})
    assert report.ok and "a mistake in them cannot be seen" in str(report)


def test_the_rounding_of_a_kernel_that_has_passed_is_not_held_against_the_steps():
    Y, labels, Y_new = data()
    dump = programs.mrc(Y + 1000, labels, Y_new + 1000, "kernel dumped")  # whose distances lose 8 digits
    assert oracle.replay(dump, tol=1e-7).verdicts[0].worst.miss > 1e-10
    assert max(verdict.worst.miss for verdict in oracle.replay(dump, tol=1e-7).verdicts[2:]) < 1e-12


def test_a_dump_whose_kernel_matrix_would_not_fit_is_refused_at_once():
    report = oracle.replay(dump_of("mrc") | {"Y": np.zeros((1, 10**6)), "Y_new": np.zeros((1, 8))})
    assert report.status == "unjudged" and "fewer samples" in str(report)


def test_alpha_is_that_of_the_dump():
    assert oracle.replay(dump_of("mrc", alpha=0.25)).ok
    assert oracle.replay(dump_of("mrc", "no alpha in stage 2", alpha=0.25)).failures[0].mistake.count("alpha") == 1


def test_any_of_the_tied_classes_may_be_predicted():
    Y, labels, Y_new = data()
    dump = programs.mrc(Y, labels, Y_new + 1000 * (np.arange(8) == 0), "ties go to the last class")
    assert dump["predictions"][0] == 2 and not dump["mrc_residuals_R"][:, 0].any() and oracle.replay(dump).ok


def test_a_fit_that_has_converged_passes():
    Y, labels, Y_new = data()
    dump = programs.mrc(Y, labels, Y_new, dtype=np.float32, d=2, n_atoms=1, T0=1, iterations=30)
    assert oracle.replay(dump, "float32").ok
    restart = {"start_A": dump["mrc_transform_A_29"], "start_D": dump["mrc_transform_D_29"], "iterations": 1}
    last = {name.removesuffix("_30"): dump[name] for name in dump if not re.search(r"init|_[12]?[0-9]$", name)}
    report = oracle.replay(last | restart, "float32")  # alone, the last A step shows nothing
    assert [verdict.step for verdict in report.unjudged] == ["mrc_transform"] and not report.failures


@pytest.mark.parametrize("paper", ["mrc", "lcc"])
def test_a_dump_that_lacks_any_one_variable_is_not_right(paper):
    dump = dump_of(paper, iterations=1)
    for name in dump.keys() - {"nu"}:  # which is 0 if it is absent
        report = oracle.replay({key: dump[key] for key in dump if key != name})
        assert report.status == "unjudged" and f"lacks {name}" in str(report), name


@pytest.mark.parametrize(("change", "words"), [
    (lambda dump: {"iterations": 1}, "no place for mrc_code_X_2"),
    (lambda dump: {"iterations": 10**12}, "lacks mrc_code_X_3"),
    (lambda dump: {"mrc_code_X_0": dump["mrc_code_X_1"]}, "count from 1"),
    (lambda dump: {"mrc_code_X_001": dump["mrc_code_X_1"]}, "two names"),
    (lambda dump: {"mrc_code_1": dump["mrc_code_X_1"]}, "no place for mrc_code_1"),
    (lambda dump: {"alhpa": 2}, "no place for alhpa"),
    (lambda dump: {"start_A": dump["mrc_init_A"]}, "did not read mrc_init_A"),
    (lambda dump: {"labels": dump["labels"] + 1, "atom_labels": dump["atom_labels"] + 1}, "count from 0"),
    (lambda dump: {"Y_new": dump["Y_new"].T}, "samples are columns"),
    (lambda dump: {"predictions": dump["predictions"][:-1]}, "must have shape (8)"),
    (lambda dump: {"gamma": "0,02"}, "gamma"),
    (lambda dump: {"T0": 2.5}, "T0 must be an integer"),
])
def test_a_faulty_dump_is_not_judged_and_the_cause_is_named(change, words):
    dump = dump_of("mrc")
    report = oracle.replay(dump | change(dump))
    assert report.status == "unjudged" and words in str(report)


@pytest.mark.parametrize("paper", ["mrc", "lcc"])
def test_a_dump_is_read_as_other_languages_write_it(paper, tmp_path):
    dump = dump_of(paper, iterations=1)
    codes = next(name for name in dump if "code" in name)
    np.savez(tmp_path / "dump.npz", **dump)
    scipy.io.savemat(tmp_path / "dump.mat", dump | {codes: scipy.sparse.csc_array(dump[codes])})
    (folder := tmp_path / "dump").mkdir()
    scipy.sparse.save_npz(folder / codes, scipy.sparse.csr_array(dump[codes]))
    (folder / "log.txt").write_text("done")
    for name in dump.keys() - {codes}:
        np.save(folder / name, np.asfortranarray(np.atleast_2d(dump[name]), float))
    for path in (tmp_path / "dump.npz", tmp_path / "dump.mat", folder, shutil.make_archive(folder, "zip", folder)):
        assert oracle.replay(path).ok
    whole = (folder / "predictions.npy").read_bytes()
    for damaged in (whole[:-1], whole + whole[-8:]):
        (folder / "predictions.npy").write_bytes(damaged)
        report = oracle.replay(folder)
        assert report.status == "unjudged" and "predictions.npy" in str(report)


def test_the_hidden_folders_in_a_dump_are_skipped(tmp_path):
    dump = dump_of("lcc", iterations=1)
    (tmp_path / ".ipynb_checkpoints").mkdir()
    for name, value in dump.items():
        np.save(tmp_path / name, value)
        np.save(tmp_path / ".ipynb_checkpoints" / name, 2 * value)
    assert oracle.replay(tmp_path).ok


def as_struct(path, dump):
    scipy.io.savemat(path, {"run": dump}, appendmat=False)


def as_dict(path, dump):
    with path.open("wb") as file:
        np.save(file, dump)


def as_csv(path, dump):
    path.mkdir()
    for name, value in dump.items():
        np.savetxt(path / f"{name}.csv", np.atleast_1d(value), delimiter=",")


def as_cut_mat(path, dump):
    scipy.io.savemat(path, dump, appendmat=False)
    path.write_bytes(path.read_bytes()[:1000])


@pytest.mark.parametrize(("write", "words"), [
    (as_struct, "run is a MATLAB struct with the fields X, Y"),
    (as_dict, "pickled Python objects"),
    (as_csv, "X.csv"),
    (as_cut_mat, "damaged or truncated"),
    (lambda path, dump: path.mkdir(), "is empty"),
    (lambda path, dump: path.write_text("iterations = 1"), "but text"),
])
def test_what_is_no_dump_is_described(tmp_path, write, words):
    write(tmp_path / "dump", dump_of("lcc", iterations=1))
    report = oracle.replay(tmp_path / "dump")
    assert report.status == "unjudged" and words in str(report) and "lacks" not in str(report)


def test_the_command_replays_and_saves_the_failing_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code, twists in enumerate([[], ["stale Z"]]):
        np.savez("dump", **dump_of("mrc", *twists, precision="float32"))
        assert cli.main(["replay", "dump.npz", "--precision", "float32", "--json", "out.json", "--save", "."]) == code
        assert json.loads(Path("out.json").read_text())["ok"] == (code == 0)
    case = oracle.Case.load("mrc_code_call_2.npz")
    assert case.check("float32").status == "wrong" and case.run(fast).ok


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_function_in_c_writes_what_numpy_reads(tmp_path):
    function = (HERE / "dump.c").read_text()
    main = 'int main(void) { double X[] = {1, 2, 3, 4, 5, 6}; dump("mrc_code_X", 2, X, 2, 3); }'
    (tmp_path / "main.c").write_text(function + main)
    (tmp_path / "dump").mkdir()
    subprocess.run(["cc", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "dump/mrc_code_X_2.npy"), [[1, 2, 3], [4, 5, 6]])
