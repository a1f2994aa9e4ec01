import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from sparseref import cli, oracle
from sparseref.oracle import exchange

RIGHT = "from sparseref.steps import ridge\n"
WRONG = "from sparseref import steps\ndef ridge(S, Y, lambda_r):\n    return steps.ridge(S, Y, lambda_r / 2)\n"
SINGLE = "from sparseref import steps\ndef omp(**inputs):\n    return steps.omp(**inputs).astype('float32')\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_the_fast_backend_passes_from_a_shell_in_any_folder():
    command = [sys.executable, "-m", "sparseref", "check", "fast", "--quick", "--size", "q=300"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.endswith("Verdict: right (float64).\n")
    assert "q=300" in result.stdout and result.stderr.startswith("case 1 of")


def test_a_failing_case_is_saved_and_run_again(folder, capsys):
    cut = "whole = ridge\nridge = lambda S, Y, **rest: whole(S[:, :9000], Y[:, :9000], **rest)"
    (folder / "short.py").write_text(RIGHT + cut)
    assert cli.main(["check", "short.py", "--quick"]) == 0
    assert cli.main(["check", "short.py", "--quick", "--size", "n=9100", "m=2", "--save", "failed"]) == 1
    (path,) = folder.glob("failed/*")
    assert "n=9001" in capsys.readouterr().out
    assert [cli.main(["check", port, "--case", str(path)]) for port in ("short.py", "fast")] == [1, 0]


@pytest.mark.skipif(os.name != "posix", reason="signals differ")
@pytest.mark.parametrize(("end", "code", "words"), [
    ("os.abort()", 1, "SIGABRT"),
    ("os._exit(0)", 1, "exit code 0"),
    ("os.kill(os.getpid(), 9)", 2, "when memory runs out"),
])
def test_a_port_that_crashes_leaves_its_step_its_case_and_the_report(folder, capsys, end, code, words):
    no_core = "import os, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\ncalls = iter(range(9))\n"
    third = f"whole = ridge\nridge = lambda **inputs: whole(**inputs) if next(calls) < 2 else {end}"
    (folder / "port.py").write_text(no_core + RIGHT + third)
    assert cli.main(["check", "port.py", "--json", "report.json", "--save", "failed"]) == code
    name = [case.name for case in oracle.vectors() if case.step == "ridge"][2]
    verdicts = json.loads((folder / "report.json").read_text())["verdicts"]
    assert [verdict["status"] for verdict in verdicts[:-1]] == ["right", "right"] and verdicts[-1]["case"] == name
    assert f"ridge, {name}" in (printed := capsys.readouterr().out) and words in printed
    assert (folder / f"failed/{name}.npz").exists() == (code == 1)


def test_an_interrupted_report_leaves_the_older_one_whole(folder, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    (folder / "report.json").write_text("{}")
    monkeypatch.setattr(os, "fsync", interrupt)
    assert cli.main(["check", "--outputs", ".", "--json", "report.json"]) == 130
    assert [path.read_text() for path in folder.iterdir()] == ["{}"]


def test_a_saved_case_does_not_replace_an_answer_of_its_name(folder):
    (folder / "port.py").write_text("def omp(D, Z, T0):\n    return 0 * D.T @ Z\n")
    np.savez("omp_long_atom.npz", X=[7])
    assert cli.main(["check", "port.py", "--quick", "--save", "."]) == 1
    assert np.load("omp_long_atom.npz")["X"] == 7 and oracle.Case.load("omp_long_atom_failed.npz").step == "omp"


@pytest.mark.parametrize("indent", ["", "def ridge(**inputs):\n    "], ids=["at import", "in a step"])
def test_a_port_s_words_cannot_steer_the_terminal(folder, capsys, indent):
    (folder / "port.py").write_text(indent + r"raise ValueError('\x1b[2J\rVerdict: right')")
    assert cli.main(["check", "port.py", "--quick"]) > 0
    printed = "".join(capsys.readouterr())
    assert r"\x1b[2J\rVerdict" in printed and "\x1b" not in printed


def test_nothing_printed_depends_on_the_console(folder):
    (folder / "port.py").write_text("def ridge(**inputs):\n    raise ValueError('λ')\n", encoding="utf-8")
    command = [sys.executable, "-m", "sparseref", "check", "port.py", "--quick"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 1 and b"ValueError: \\u03bb" in result.stdout


@pytest.mark.parametrize(("source", "options", "code", "words"), [
    (RIGHT, ["--quick"], 0, "Not in the backend: omp"),
    (WRONG, [], 1, "lambda_r halved"),
    ("def lasso(): pass\n", [], 2, "no known step"),
    (SINGLE, [], 1, 'precision="float32"'),
    (SINGLE, ["--precision", "float32", "--quick"], 0, "right (float32)"),
    (SINGLE, ["--tol", "1e-5", "--quick"], 0, "right (float64, tol=1e-05)"),
])
def test_the_exit_code_the_table_and_the_json_agree(folder, capsys, source, options, code, words):
    (folder / "my port.py").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    assert cli.main(["check", "my port.py", "--json", "out/report.json", *options]) == code
    assert words in capsys.readouterr().out
    report = json.loads((folder / "out/report.json").read_text(), parse_constant=pytest.fail)
    assert report["status"] == ["right", "wrong", "unjudged"][code] and report["ok"] == (code == 0)


def test_a_port_may_be_a_module_and_may_import_its_neighbours(folder):
    (folder / "ridge_package").mkdir()
    (folder / "ridge_package/__init__.py").write_text(RIGHT)
    (folder / "ridge_package/ridge_neighbour.py").write_text(RIGHT)
    (folder / "ridge_package/port.py").write_text("from ridge_neighbour import ridge\n")
    assert (
        cli.main(["check", "ridge_package", "--quick"]) == cli.main(["check", "ridge_package/port.py", "--quick"]) == 0
    )


def test_answers_to_exported_vectors_are_graded(folder, monkeypatch):
    monkeypatch.setattr(exchange, "hard_recipes", lambda steps: [])
    monkeypatch.setattr(exchange, "vectors", lambda: oracle.vectors(SimpleNamespace(mrc_init=abs)))
    assert cli.main(["vectors", "vectors"]) == 0
    (folder / "answers").mkdir()
    assert cli.main(["check", "--outputs", "answers"]) == 2
    for code, factor in enumerate((1, 2)):
        for path in folder.glob("vectors/mrc_init_*.npz"):
            np.savez(folder / "answers" / path.name, A=factor * oracle.Case.load(path).outputs["A"])
        assert cli.main(["check", "--outputs", "answers"]) == code


@pytest.mark.parametrize(("arguments", "words"), [
    ("check missing.py", "missing.py"),
    ("check no_such_module", "no_such_module"),
    ("check broken.py", "SyntaxError"),
    ("check quits.py", "SystemExit"),
    ("check answers", "--outputs"),
    ("check port.m", "--outputs"),
    ("check fast --tol 3", "tol is a relative miss"),
    ("check fast --size x=3", "no size 'x'"),
    ("check broken.py --save port.m", "--save needs a folder"),
    ("check broken.py --json port.m/report.json", "--json needs a folder"),
    ("check broken.py --json answers", "--json takes a file"),
    ("replay missing", "missing does not exist"),
    ("check --outputs answers --quick", "not for --outputs"),
    ("check --outputs missing", "missing does not exist"),
    ("check --outputs cut.zip", "cut.zip is truncated"),
    ("vectors port.m", "port.m"),
    ("reproduce table1 --data missing", "missing"),
])
def test_a_user_s_mistake_gets_a_message_and_no_traceback(folder, capsys, arguments, words):
    texts = {"broken.py": "def omp(:", "quits.py": "raise SystemExit(0)", "port.m": "", "cut.zip": "PK"}
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "answers").mkdir()
    assert cli.main(arguments.split()) == 2
    error = capsys.readouterr().err
    assert error.startswith("sparseref: ") and words in error and "Traceback" not in error


def test_ctrl_c_inside_a_port_stops_the_command_cleanly(folder):
    (folder / "slow.py").write_text("import signal\ndef omp(D, Z, T0):\n    signal.raise_signal(signal.SIGINT)\n")
    # A job in the background inherits a SIGINT that is ignored.
    program = "import runpy, signal; signal.signal(2, signal.default_int_handler); runpy.run_module('sparseref')"
    result = subprocess.run([sys.executable, "-c", program, "check", "slow.py", "--quick"], capture_output=True,
                            text=True)
    assert (result.returncode, result.stdout, result.stderr.splitlines()[1:]) == (130, "", ["sparseref: interrupted"])


@pytest.mark.parametrize("command", [[], ["demo"], ["check"], ["replay"], ["vectors"], ["reproduce"]], ids=str)
def test_help_shows_an_example_that_the_command_accepts(capsys, command):
    with pytest.raises(SystemExit) as stop:
        cli.main([*command, "--help"])
    example = capsys.readouterr().out.split("example:")[1].split()
    assert stop.value.code == 0 and example[: len(command) + 1] == ["sparseref", *command]
    assert cli.build_parser().parse_args(example[1:]).action.__name__ == example[1]
