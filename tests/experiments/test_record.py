import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sparseref.experiments import record as record_module
from sparseref.experiments import reproduce
from sparseref.experiments.display import WIDTH, Table, figure
from sparseref.experiments.record import Recorder, find, read_record, table


def experiment(out, calls, stop_at=None, quick=False, size=3, step=1):
    def measure(seed):
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        calls.append(seed)
        return {"error": np.float64(2 * seed), "curve": np.arange(2), "chosen": {"d": np.int64(4)}}

    recorder = Recorder("toy", out, quick, verbose=False)
    recorder.begin(size=size, shape=(2, 2))
    recorder.cell("first", "a", measure, seeds=[1, 2, 3], settings={"step": step})
    recorder.skip("first", "b", "not installed")
    recorder.cell("second", "a", measure, seeds=[7])
    return recorder.finish()


def test_a_record_holds_settings_seeds_versions_time_mean_and_spread(tmp_path):
    returned = experiment(tmp_path, [])
    record = read_record(tmp_path / "toy.json")
    assert record == returned
    assert record["settings"] == {"size": 3, "shape": [2, 2]}
    assert record["versions"]["numpy"] == np.__version__
    cell = find(record, "first", "a")
    assert [run["seed"] for run in cell["runs"]] == [1, 2, 3]
    assert (cell["mean"]["error"], cell["std"]["error"]) == (4, 2)  # of 2, 4, 6
    assert cell["mean"].keys() == {"error", "seconds"}
    assert [path.name for path in tmp_path.iterdir()] == ["toy.json"]
    assert str(tmp_path) not in (tmp_path / "toy.json").read_text()


def test_the_table_shows_the_first_number_of_each_cell():
    assert table(experiment(None, [])).splitlines() == [
        "|        | a         | b             |",
        "| ------ | --------- | ------------- |",
        "| first  | 4.0 ± 2.0 | not installed |",
        "| second | 14.0      |               |",
    ]
    assert table(experiment(None, []), transpose=True).rows[2] == ["b", "not installed", ""]


@pytest.mark.parametrize(("mean", "spread", "text"), [
    (42.214, 1.0, "42.2 ± 1.0"), (3.735, 1.3, "3.7 ± 1.3"), (42.2, 4.8, "42 ± 5"), (55.47, 0.031, "55.5 ± 0.0"),
    (0.0531, 0.008, "0.053 ± 0.008"), (90.04, None, "90.0"), (1234.5, 70, "1234 ± 70"), (-1.26, 0, "-1.26 ± 0.00"),
    (0, None, "0"), (2.14e-14, 1.2e-15, "2.1e-14 ± 1e-15"), (np.nan, np.nan, "nan ± nan"),
])
def test_a_figure_has_only_the_digits_that_it_earns(mean, spread, text):
    assert figure(mean, spread) == text


def test_a_wide_table_prints_in_parts_and_is_drawn_whole():
    wide = Table.of([["", *(f"method {i}" for i in range(20))], ["row", *(f"{i}.5 ± 1.0" for i in range(20))]])
    assert max(map(len, wide.splitlines())) <= WIDTH
    assert all(f" {i}.5 ± 1.0 " in wide for i in range(20))
    assert wide.count("| row ") == 3
    assert len(wide._repr_markdown_().splitlines()) == 3
    assert " ±" not in wide._repr_markdown_()


@pytest.mark.parametrize("stops", [[1], [3], [1, 2, 3]])
def test_an_interrupted_run_resumes_without_measuring_anything_twice(tmp_path, stops):
    calls = []
    for stop_at in stops:
        with pytest.raises(KeyboardInterrupt):
            experiment(tmp_path, calls, stop_at)
    assert table(experiment(tmp_path, calls)) == table(experiment(None, []))
    assert calls == [1, 2, 3, 7]


def test_a_cell_is_measured_again_when_its_settings_change(tmp_path):
    calls = []
    with pytest.raises(KeyboardInterrupt):
        experiment(tmp_path, calls, stop_at=3)
    assert len(experiment(tmp_path, calls, step=2)["cells"]) == 3
    assert calls == [1, 2, 3, 1, 2, 3, 7]


def test_a_finished_run_is_measured_again(tmp_path):
    calls = []
    experiment(tmp_path, calls)
    experiment(tmp_path, calls)
    assert calls == 2 * [1, 2, 3, 7]


def test_quick_and_interrupted_runs_leave_the_full_record_alone(tmp_path):
    experiment(tmp_path, [])
    before = (tmp_path / "toy.json").read_bytes()
    experiment(tmp_path, [], quick=True, size=1)
    with pytest.raises(KeyboardInterrupt):
        experiment(tmp_path, [], stop_at=2, size=2)
    assert (tmp_path / "toy.json").read_bytes() == before
    assert read_record(tmp_path / "toy.quick.json")["quick"]


def test_an_unfinished_run_on_other_data_is_neither_mixed_in_nor_lost(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        experiment(tmp_path, [], stop_at=2)
    with pytest.raises(ValueError, match="other data or settings"):
        experiment(tmp_path, [], size=4)
    assert len(read_record(tmp_path / "toy.partial.json")["cells"][0]["runs"]) == 2


@pytest.fixture
def partial(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        experiment(tmp_path, [], stop_at=2)
    return tmp_path / "toy.partial.json"


def test_an_unfinished_run_has_a_table(partial):
    assert "3.0 ± 1.4" in table(read_record(partial))  # of 2 and 4


@pytest.mark.parametrize(("damage", "message"), [
    (lambda record: record["versions"].update(sparseref="0.0.9"), "another version .sparseref was 0.0.9"),
    (lambda record: record["versions"].update(numpy="1.0"), "another version .numpy was 1.0"),
    (lambda record: record["versions"].pop("source"), "another version .source was not stated"),
    (lambda record: record["cells"][0].pop("runs"), 'a cell has no valid "runs"'),
    (lambda record: record["cells"][0]["runs"][1].pop("seed"), 'a run has no valid "seed"'),
    (lambda record: record["cells"].append(None), "a cell has no valid"),
    (lambda record: record.update(cells=None), 'no valid "cells"'),
])
def test_a_damaged_run_or_another_version_s_is_neither_resumed_nor_lost(partial, damage, message):
    record = read_record(partial)
    damage(record)
    partial.write_text(json.dumps(record))
    with pytest.raises(ValueError, match=f"toy.partial.json.*{message}"):
        experiment(partial.parent, [])
    assert json.loads(partial.read_text()) == record


def test_changed_code_is_another_version_and_moved_code_is_not(tmp_path, monkeypatch):
    here = record_module.versions()
    copy = shutil.copytree(Path(record_module.__file__).parents[1], tmp_path / "sparseref")
    monkeypatch.setattr(record_module, "__file__", str(copy / "experiments/record.py"))
    assert record_module.versions() == here
    (copy / "mrc/train.py").write_text("")
    assert record_module.versions()["source"] != here["source"]


def as_table1(monkeypatch, measure):
    def run(recorder, data):
        recorder.begin()
        recorder.cell("ℓ1 codes", "λ", measure, seeds=[0, 1])

    monkeypatch.setattr(reproduce, "import_module", lambda name: SimpleNamespace(run=run))


def test_a_second_run_at_once_is_refused_and_the_first_finishes(tmp_path, monkeypatch):
    def measure(seed):
        command = [sys.executable, "-m", "sparseref", "reproduce", "table1", "--out", tmp_path]
        second = subprocess.run(command, capture_output=True, text=True)
        assert second.returncode == 2
        assert "Another run" in second.stderr
        return {"error": seed}

    as_table1(monkeypatch, measure)
    assert reproduce.run("table1", out=tmp_path)["cells"][0]["mean"]["error"] == 0.5
    assert [path.name for path in tmp_path.iterdir()] == ["table1.json"]


def test_a_killed_run_does_not_block_the_next(tmp_path, monkeypatch):
    script = "with reproduce.only_run(pathlib.Path('.table1.lock')): os._exit(0)"
    imports = "import os, pathlib; from sparseref.experiments import reproduce"
    subprocess.run([sys.executable, "-c", f"{imports}\n{script}"], cwd=tmp_path, check=True)
    assert (tmp_path / ".table1.lock").exists()
    as_table1(monkeypatch, lambda seed: {"error": seed})
    assert reproduce.run("table1", out=tmp_path, folds=5)["settings"] == {"folds": 5}


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-8"])
def test_the_table_prints_on_any_console(tmp_path, monkeypatch, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    as_table1(monkeypatch, lambda seed: {"error": seed})
    reproduce.run("table1", out=tmp_path)
    assert b"| l1 codes | 0.5 " in console.buffer.getvalue()


@pytest.mark.parametrize(("text", "message"), [
    ('{"format": 1, "ce', "not the record"), ("[]", "not the record"),
    (json.dumps({"format": 2, "settings": {}, "cells": []}), "has format 2"),
])
def test_a_truncated_foreign_or_newer_record_is_refused(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=f"bad.json.* {message}"):
        read_record(tmp_path / "bad.json")


def test_a_wrong_name_or_folder_gets_an_error_that_says_so(tmp_path):
    with pytest.raises(ValueError, match="Choose from table1"):
        reproduce.run("table9", out=tmp_path)
    with pytest.raises(ValueError, match="cannot be 3"):
        reproduce.run("table1", out=tmp_path, folds=3)
    with pytest.raises(ValueError, match="Only table1"):
        reproduce.run("speed", out=tmp_path, folds=5)
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        reproduce.run("table1", data=tmp_path / "nowhere", out=tmp_path)
