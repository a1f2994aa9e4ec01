"""Whole programs, whose steps are all right: the replay must find what goes wrong between them."""

import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from oracle import programs
from sparseref import cli, fast, oracle
from sparseref.experiments.digits import load_digits

HERE = Path(__file__).parent


@cache
def data():
    images, digits = load_digits()
    rows = np.random.default_rng(0).permutation(np.flatnonzero(digits < 3))[:32]
    return images[rows[:24]].T / 255, digits[rows[:24]].astype(int), images[rows[24:]].T / 255


def dump_of(paper, *twists, precision="float64", **settings):
    Y, labels, Y_new = data()
    targets = labels if paper == "mrc" else np.where(labels == np.arange(3)[:, None], 1.0, -1.0)
    return getattr(programs, paper)(Y, targets, Y_new, *twists, dtype=np.dtype(precision).type, **settings)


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


@pytest.mark.parametrize(("paper", "twist", "where", "words"), [
    ("mrc", "stale Z", "mrc_code, call 2", "a stale Z"),
    ("mrc", "stale D", "mrc_code, call 2", "a stale D"),
    ("mrc", "stale codes", "mrc_dictionary, call 2", "a stale X"),
    ("mrc", "T0 - 1", "mrc_code, call 1", "fewer than T0"),
    ("mrc", "T0 - 1 at test", "mrc_residuals, call 1", "fewer than T0"),
    ("mrc", "rescaled for the coder alone", "mrc_dictionary, call 1", ""),
    ("mrc", "rescaled without the codes", "mrc_transform, call 1", ""),
    ("mrc", "used atoms redrawn", "mrc_unused", "keeps its direction"),
    ("mrc", "another width at test time", "mrc_residuals, call 1", ""),
    ("mrc", "swapped classes", "predictions", "least residual"),
    ("mrc", "one-based predictions", "predictions", "0..C-1"),
    ("lcc", "stale codes", "lcc_basis, call 2", "a stale S"),
    ("lcc", "stale w", "lcc_supervised_code, call 2", "a stale w"),
    ("lcc", "stale B", "lcc_code, call 1", "a stale B"),
    ("lcc", "the head sees the training codes", "ridge, call 1", "a stale S"),
    ("lcc", "another lambda_c at test time", "lcc_code, call 2", ""),
    ("lcc", "the loop's w predicts", "predictions", ""),
    ("lcc", "no intercept", "predictions", ""),
    ("lcc", "swapped classes", "predictions", ""),
])
def test_a_bug_between_right_steps_is_found_where_it_first_shows(paper, twist, where, words):
    """In float32, whose tolerances are the wider."""
    (failure,) = oracle.replay(dump_of(paper, twist, precision="float32"), "float32").failures
    assert failure.reason.startswith(f"{where}: WRONG") and words in failure.reason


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
    assert oracle.replay(dump_of("mrc", "the paper's alpha", alpha=0.25)).failures[0].step == "mrc_code"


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
