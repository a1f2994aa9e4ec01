import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

from sparseref import cli, oracle, steps
from sparseref.cli import output
from sparseref.oracle.contract import STEPS

RIGHT = "from sparseref.steps import ridge\n"
WRONG = "from sparseref import steps\ndef ridge(S, Y, lambda_r):\n    return steps.ridge(S, Y, lambda_r / 2)\n"
SINGLE = "from sparseref import steps\ndef omp(**inputs):\n    return steps.omp(**inputs).astype('float32')\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_fast_backend_passes_from_a_shell_in_any_folder():
    command = [sys.executable, "-m", "sparseref", "check", "fast", "--quick", "--size", "q=300"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.endswith("Verdict: right (float64).\n")
    assert "q=300" in result.stdout and result.stderr.startswith("case 1 of")


def test_a_failure_at_your_own_sizes_is_saved_and_fails_again_by_the_printed_command(folder, capsys):
    short = "whole = ridge\nridge = lambda S, Y, **rest: whole(S[:, :9000], Y[:, :9000], **rest)"
    (folder / "my port.py").write_text(RIGHT + short)
    settings = ["--precision", "float32", "--tol", "ridge=1.234567891e-7", "--tol", "omp=0"]
    sizes = ["--size", "n=9100", "m=2"]
    assert cli.main(["check", "my port.py", "--quick", *sizes, *settings, "--save", "it's", "--json", "1.json"]) == 1
    typed = shlex.split(capsys.readouterr().out.split("To run it alone: sparseref")[1])
    assert cli.main([*typed, "--json", "2.json"]) == 1
    first, second = (json.loads((folder / name).read_text()) for name in ("1.json", "2.json"))
    assert second["precision"] == "float32" and second["tol"] == {"ridge": 1.234567891e-7, "omp": 0}
    assert second["verdicts"][0]["conditions"] == first["verdicts"][-1]["conditions"]
    (path,) = folder.glob("it's/*")
    assert oracle.Case.load(path).run("fast").ok


def test_a_saved_case_replaces_an_earlier_one_but_not_an_answer_of_its_name(folder):
    case = oracle.vectors()[0]
    np.savez(case.name, X=[7])
    assert output.saved(case, folder) == output.saved(case, folder) == folder / f"{case.name}_failed.npz"
    assert np.load(f"{case.name}.npz")["X"] == 7


@pytest.mark.parametrize(("flags", "tol"), [
    ("", None),
    ("--tol 1e-4", 1e-4),
    ("--tol ridge=1e-4 --tol omp=1e-5", {"ridge": 1e-4, "omp": 1e-5}),
    ("--tol 1e-6 --tol ridge=1e-4", dict.fromkeys(STEPS, 1e-6) | {"ridge": 1e-4}),
    ("--tol ridge=1e-4 --tol 1e-6", dict.fromkeys(STEPS, 1e-6) | {"ridge": 1e-4}),
])
@pytest.mark.parametrize("command", ["check fast", "check --outputs answers", "replay dump"])
def test_a_step_s_own_tol_counts_before_the_one_for_all(command, flags, tol):
    assert cli.build_parser().parse_args(f"{command} {flags}".split()).tol == tol


@pytest.mark.parametrize("flag", ["--tol ridge", "--tol ridge=", "--timeout -1", "--timeout nan", "--timeout 1e30",
                                  "--search -1", "--seed 1.5", "--step rigde", "--size N"])
def test_a_value_that_makes_no_sense_is_refused_with_its_flag(capsys, flag):
    with pytest.raises(SystemExit) as stop:
        cli.main(["check", "fast", *flag.split()])
    assert stop.value.code == 2 and f"argument {flag.split()[0]}" in capsys.readouterr().err


def test_an_interrupted_report_leaves_the_older_one_whole(folder, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    (folder / "report.json").write_text("{}")
    monkeypatch.setattr(os, "fsync", interrupt)
    assert cli.main(["check", "--outputs", ".", "--json", "report.json"]) == 130
    assert [path.read_text() for path in folder.iterdir()] == ["{}"]


@pytest.mark.parametrize("start", ["", "def ridge(**inputs):\n    "], ids=["at import", "in a step"])
def test_a_port_s_words_neither_steer_the_terminal_nor_depend_on_it(folder, start):
    (folder / "port.py").write_text(start + r"raise ValueError('λ\x1b[2J\rVerdict: right')", encoding="utf-8")
    command = [sys.executable, "-m", "sparseref", "check", "port.py", "--quick"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    printed = result.stdout + result.stderr
    assert result.returncode > 0 and rb"\u03bb\x1b[2J\rVerdict" in printed and b"\x1b" not in printed


@pytest.mark.parametrize(("source", "options", "code", "words"), [
    (SINGLE, ["--quick", "--tol", "1e-5"], 0, "right (float64, tol=1e-05)"),
    (WRONG, ["--quick"], 1, "lambda_r halved"),
    ("def lasso(): pass\n", [], 2, "no known step"),
])
def test_the_exit_code_the_table_and_the_json_agree(folder, capsys, source, options, code, words):
    (folder / "my port.py").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    assert cli.main(["check", "my port.py", "--json", "out/report.json", *options]) == code
    assert words in capsys.readouterr().out
    report = json.loads((folder / "out/report.json").read_text(), parse_constant=pytest.fail)
    assert report["status"] == ["right", "wrong", "unjudged"][code] and report["ok"] == (code == 0)


def test_answers_to_exported_and_drawn_cases_are_graded(folder):
    assert cli.main(["vectors", "vectors", "--format", "npy", "--step", "ridge", "--search", "2", "--seed", "7"]) == 0
    names = [entry["name"] for entry in json.loads((folder / "vectors/manifest.json").read_text())["vectors"]]
    assert all(name.startswith("ridge_") for name in names) and sum("_drawn_7_" in name for name in names) == 2
    (folder / "answers").mkdir()
    assert cli.main(["check", "--outputs", "answers"]) == 2
    for code, factor in enumerate((1, 2)):
        for name in names:
            S, Y, lambda_r = (np.load(f"vectors/{name}/{key}.npy") for key in ("S", "Y", "lambda_r"))
            w, b = steps.ridge(S, Y, lambda_r.item())
            np.savez(folder / "answers" / name, w=factor * w, b=b)
        assert cli.main(["check", "--outputs", "answers"]) == code


def test_the_flags_choose_the_step_and_the_drawn_cases_and_go_on_after_a_failure(folder):
    (folder / "port.py").write_text(WRONG + "from sparseref.steps import omp\n")
    flags = "--quick --step ridge --search 3 --seed 7 --keep-going --json report.json"
    assert cli.main(["check", "port.py", *flags.split()]) == 1
    verdicts = json.loads((folder / "report.json").read_text())["verdicts"]
    assert {verdict["step"] for verdict in verdicts} == {"ridge"}
    assert sum("_drawn_7_" in verdict["case"] for verdict in verdicts) == 3


def test_compare_runs_the_chosen_methods_and_writes_its_record(folder, capsys):
    labels = np.repeat(["cat", "dog"], 12)
    features = np.random.default_rng(0).normal(size=(24, 3)) + 50 * (labels == "cat")[:, None]
    np.savez("pets.npz", features=features, labels=labels)
    flags = ["--shots", "2", "3", "--methods", "nearest class mean", "--draws", "2", "--folds", "1", "--out", "here"]
    assert cli.main(["compare", "pets.npz", *flags]) == 0
    table = capsys.readouterr().out
    assert "nearest class mean" in table and "SRC" not in table and table.count("100.0") == 2
    assert (folder / "here/compare-pets.json").is_file()


@pytest.mark.parametrize(("arguments", "words"), [
    ("check broken.py", "SyntaxError"),
    ("check fast --tol 3", "tol is a relative miss"),
    ("check fast --tol rigde=0.1", "'rigde'"),
    ("check fast --size x=3", "no size 'x'"),
    ("check broken.py --save port.m", "--save needs a folder"),
    ("check broken.py --json port.m/report.json", "--json needs a folder"),
    ("check broken.py --json answers", "--json takes a file"),
    ("replay missing", "missing does not exist"),
    ("check --outputs answers --quick", "not for --outputs"),
    ("check --outputs missing", "missing does not exist"),
    ("check --outputs cut.zip", "cut.zip is damaged or truncated"),
    ("compare missing.npz", "missing.npz"),
    ("compare cut.zip", "cut.zip is not an .npz file"),
    ("vectors port.m", "port.m"),
    ("reproduce table1 --data missing", "missing"),
])
def test_a_user_s_mistake_gets_a_message_and_no_traceback(folder, capsys, arguments, words):
    texts = {"broken.py": "def omp(:", "port.m": "", "cut.zip": "PK"}
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "answers").mkdir()
    assert cli.main(arguments.split()) == 2
    error = capsys.readouterr().err
    assert error.startswith("sparseref: ") and words in error and "Traceback" not in error


@pytest.mark.parametrize("command", [[], ["demo"], ["check"], ["replay"], ["vectors"], ["compare"], ["reproduce"]],
                         ids=str)
def test_help_shows_an_example_that_the_command_accepts(capsys, command):
    with pytest.raises(SystemExit) as stop:
        cli.main([*command, "--help"])
    example = capsys.readouterr().out.split("example:")[1].split()
    assert stop.value.code == 0 and example[: len(command) + 1] == ["sparseref", *command]
    assert cli.build_parser().parse_args(example[1:]).action.__name__ == example[1]
