"""A port runs under the command as it does under `python`, and whatever it does, the command ends cleanly."""

import ctypes
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from unittest import mock

import pytest

from sparseref import cli, oracle
from sparseref.oracle.isolation import keeper, process
from sparseref.oracle.isolation.loading import import_port

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the ports use signals and the C library")

STUCK = 120  # seconds after which a test fails, and does not wait on. No test that passes waits for it.
NO_CORE = "import ctypes, os, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
HANG_IN_C = f"ctypes.PyDLL(None).sleep({2 * STUCK})"  # PyDLL keeps the GIL
# A job in the background inherits a SIGINT that is ignored.
COMMAND = [sys.executable, "-c",
           "import runpy, signal; signal.signal(2, signal.default_int_handler); runpy.run_module('sparseref')"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def imports_are_undone(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def verdicts_by_step():
    by_step = {}
    for verdict in json.loads(Path("report.json").read_text())["verdicts"]:
        by_step.setdefault(verdict["step"], []).append(verdict)
    return by_step


def stored_names(step):
    return [case.name for case in oracle.vectors() if case.step == step]


@pytest.mark.parametrize(("port", "others", "name"), [
    ("my_port.py", [], "my_port"),
    ("my_port", [], "my_port"),
    ("deep/2nd try-out.py", [], "2nd try-out"),
    ("my_package/__init__.py", [], "my_package"),
    ("src/my_package/inner/port.py", ["src/my_package/__init__.py", "src/my_package/inner/__init__.py"],
     "my_package.inner.port"),
])
def test_a_port_is_imported_under_its_own_name(imports_are_undone, port, others, name):
    write({port.removesuffix(".py") + ".py": "import sys\narguments = sys.argv[1:]"} | dict.fromkeys(others, ""))
    module = import_port(port)
    assert module.__name__ == name and sys.modules[name] is module and module.arguments == []


@pytest.mark.parametrize(("port", "others"), [
    ("my_port.v2.py", ["my_port.py"]),
    ("my_port.PY", []),
    ("signal.py", []),
    ("__main__.py", []),
    ("json/port.py", ["json/__init__.py"]),
    ("my_port.py", ["my_port.so"]),
    ("my_port.py", ["my_port/__init__.py"]),
])
def test_a_file_that_import_would_not_find_is_loaded_and_displaces_nothing(folder, imports_are_undone, port, others):
    write({port: "def omp(): return __file__"} | dict.fromkeys(others, "raise ValueError('the wrong file')"))
    before = dict(sys.modules)
    module = import_port(port)
    assert all(sys.modules[name] is other for name, other in before.items())
    pickled = pickle.dumps(module.omp)
    del sys.modules[module.__name__]  # as in a new process
    assert Path(pickle.loads(pickled)()) == folder / port


def test_a_file_in_a_package_finds_its_neighbours_and_they_hide_no_library(imports_are_undone, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    port = "from . import my_neighbour as relative\nimport my_neighbour, colorsys"
    write({"my_package/__init__.py": "", "my_package/port.py": port, "my_package/my_neighbour.py": "value = 7",
           "my_package/colorsys.py": ""})
    module = import_port("my_package/port.py")
    assert module.relative.value == module.my_neighbour.value == 7 and hasattr(module.colorsys, "rgb_to_hls")


def test_a_file_that_is_imported_already_is_not_run_again(imports_are_undone):
    assert import_port(oracle.__file__) is oracle


@pytest.mark.parametrize(("port", "words"), [
    ("missing.py", "no such file"),
    ("no_such_module", "no_such_module"),
    ("broken.py", "SyntaxError"),
    ("quits.py", "SystemExit"),
    ("answers", "--outputs"),
    ("port.m", "--outputs"),
])
def test_what_cannot_be_imported_is_named_with_its_cause(imports_are_undone, port, words):
    write({"broken.py": "def omp(:", "quits.py": "raise SystemExit(0)", "port.m": "", "answers/X.npy": ""})
    with pytest.raises(ImportError, match=words):
        import_port(port)


POOLS = """
import ctypes, multiprocessing
from concurrent.futures import ProcessPoolExecutor
from sparseref import steps

pools = []  # which are never shut down
if multiprocessing.current_process().name == "MainProcess":
    multiprocessing.set_start_method("spawn")
    pools = [ProcessPoolExecutor(1, multiprocessing.get_context("fork")), ProcessPoolExecutor(1)]

def work(inputs):
    return steps.ridge(**inputs)

def ridge(**inputs):
    ctypes.CDLL(None).puts(b"from C")
    return [pool.submit(work, inputs).result() for pool in pools][-1]
"""


@pytest.mark.parametrize("port", ["port.py", "port.v2.py"])
def test_pools_the_start_method_and_output_from_c_work_and_the_pipe_closes(port):
    write({port: POOLS})
    result = subprocess.run([*COMMAND, "check", port, "--quick"], capture_output=True, text=True, timeout=STUCK)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("from C\n") == len(stored_names("ridge"))
    assert len(result.stderr.splitlines()) <= 3


def test_a_cache_that_names_the_port_s_module_is_good_for_a_plain_python_afterwards():
    """numba's cache is such a pickle. It imports the module by that name when it is read."""
    write({"port.py": "import pathlib, pickle\ndef work(): return 7\n"
                      "pathlib.Path('cache').write_bytes(pickle.dumps(work))"})
    assert cli.main(["check", "port.py"]) == 2  # it has no step
    read = "import pathlib, pickle; raise SystemExit(pickle.loads(pathlib.Path('cache').read_bytes())())"
    assert subprocess.run([sys.executable, "-c", read]).returncode == 7


def test_a_crash_or_a_hang_names_its_case_and_the_other_steps_are_judged(capfd):
    third = [case for case in oracle.vectors() if case.step == "ridge"][2]
    write({"port.py": NO_CORE + f"""
from sparseref import steps
from sparseref.steps import mrc_init
def omp(**inputs):
    {HANG_IN_C}
def lcc_basis(**inputs):
    os.kill(os.getpid(), 9)
def ridge(**inputs):
    if inputs["S"].shape != {third.inputs["S"].shape}:
        return steps.ridge(**inputs)
    ctypes.CDLL(None).puts(b"last words")
    os.abort()
"""})
    hang = ["--step", "omp", "--timeout", "0.1"]  # alone, so that no other step must be quick
    assert cli.main(["check", "port.py", *hang, "--json", "report.json", "--save", "hung"]) == 2
    (verdict,) = verdicts_by_step()["omp"]
    assert verdict["case"] == stored_names("omp")[0] and "--timeout" in verdict["reason"]
    assert oracle.Case.load(f"hung/{verdict['case']}.npz").step == "omp"

    crashes = ["--step", "mrc_init", "--step", "lcc_basis", "--step", "ridge"]
    assert cli.main(["check", "port.py", *crashes, "--quick", "--json", "report.json", "--save", "failed"]) == 1
    by_step = verdicts_by_step()
    assert {step: [verdict["status"] for verdict in by_step[step]] for step in by_step} == {
        "mrc_init": ["right"] * len(stored_names("mrc_init")),
        "lcc_basis": ["unjudged"],
        "ridge": ["right", "right", "wrong"],
    }
    assert "memory" in by_step["lcc_basis"][-1]["reason"] and "SIGABRT" in by_step["ridge"][-1]["reason"]
    assert [path.stem for path in Path("failed").iterdir()] == [by_step["ridge"][-1]["case"]]
    assert by_step["ridge"][-1]["case"] == stored_names("ridge")[2]
    assert capfd.readouterr().out.count("last words\n") == 1


def test_a_failure_that_needs_an_earlier_call_says_so_and_its_saved_case_fails_again(capsys):
    write({"port.py": """
from sparseref import steps
left_over = []
def ridge(S, Y, lambda_r):
    weight = left_over.pop() if left_over else lambda_r
    if S.shape[1] == 1:
        left_over.append(lambda_r)
    return steps.ridge(S, Y, weight)
"""})
    assert cli.main(["check", "port.py", "--quick", "--save", "failed"]) == 1
    assert "depends on an earlier call" in capsys.readouterr().out
    (path,) = Path("failed").iterdir()
    assert cli.main(["check", "port.py", "--case", str(path)]) == 1


def test_a_crash_is_reported_where_poll_raises_on_a_closed_pipe_as_on_windows(monkeypatch, capsys):
    def poll(connection, seconds):
        with socket.socket(fileno=os.dup(connection.fileno())) as channel:
            if not channel.recv(1, socket.MSG_PEEK):
                raise BrokenPipeError
        return True

    monkeypatch.setattr(Connection, "poll", poll)
    write({"port.py": "import os\ndef ridge(**inputs):\n    os._exit(0)"})
    next(case for case in oracle.vectors() if case.step == "ridge").save("case.npz")
    assert cli.main(["check", "port.py", "--case", "case.npz"]) == 1
    assert "exit code 0" in capsys.readouterr().out


def test_on_windows_the_keeper_joins_a_job_and_ends_it_with_the_program_s_code(monkeypatch):
    windll = mock.Mock(**{"kernel32.CreateJobObjectW.return_value": 7, "kernel32.GetCurrentProcess.return_value": 9})
    monkeypatch.setattr(ctypes, "windll", windll, raising=False)
    lifeline, other_end = socket.socketpair()
    with lifeline, other_end:
        keeper.keep_on_windows([sys.executable, "-S", "-c", "raise SystemExit(3)"], lifeline)
    last_calls = windll.kernel32.mock_calls[-2:]
    calls = [(name, [argument.value for argument in arguments]) for name, arguments, _ in last_calls]
    assert calls == [("AssignProcessToJobObject", [7, 9]), ("TerminateJobObject", [7, 3])]
    assert process.ending(0xC0000005) == "exit code 0xc0000005"


# Each descendant inherits the standard output, so that pipe closes only when the last of them has ended.
CHILDREN = f"""
import ctypes, subprocess, sys
def omp(**inputs):
    for leaves_the_group in False, sys.platform == "linux":
        subprocess.Popen(["sh", "-c", "sleep {2 * STUCK}; true"], start_new_session=leaves_the_group)
    print("started")
    {HANG_IN_C}
"""


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", -15), ("SIGKILL", -9)])
def test_a_signal_to_the_command_ends_all_that_it_started(name, code):
    write({"port.py": CHILDREN})
    command = subprocess.Popen([*COMMAND, "check", "port.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                               start_new_session=True)
    assert command.stdout.readline() == b"started\n"
    os.killpg(command.pid, signal.Signals[name])  # as a terminal or `timeout` sends it
    printed, errors = command.communicate(timeout=STUCK)
    assert command.returncode == code and printed == b"" and b"Traceback" not in errors


def test_the_keeper_ends_what_a_finished_program_left_and_what_ignores_sigterm():
    program = ["sh", "-c", f"trap '' TERM; sleep {2 * STUCK} & exit 3"]
    lifeline, keepers_end = socket.socketpair()
    with lifeline, keepers_end:
        number = keepers_end.fileno()
        result = subprocess.run([sys.executable, "-I", keeper.__file__, str(number), *program], pass_fds=[number],
                                capture_output=True, timeout=STUCK)
    assert (result.returncode, result.stderr) == (3, b"")


def test_a_closed_pipe_ends_the_command_in_silence():
    write({"port.py": "from sparseref.steps import ridge"})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run([*COMMAND, "check", "port.py", "--quick"], stdout=closed, stderr=subprocess.PIPE,
                                text=True, timeout=STUCK)
    assert result.returncode == 141 and all(line.startswith("case ") for line in result.stderr.splitlines())


def test_a_keyboard_interrupt_inside_a_port_stops_the_command(capsys):
    write({"port.py": "def omp(D, Z, T0):\n    raise KeyboardInterrupt"})
    assert cli.main(["check", "port.py", "--quick"]) == 130
    assert capsys.readouterr().out == ""
