import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sparseref.experiments import record as record_module
from sparseref.experiments import reproduce
from sparseref.experiments.display import WIDTH, Table, figure
from sparseref.experiments.lcc import Data
from sparseref.experiments.record import Recorder, digest, find, read_record, table
from sparseref.experiments.variations import Digits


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


def test_a_run_has_its_own_processor_time_and_the_record_their_sum(monkeypatch):
    clock = iter([0, 1, 10, 12, 20, 26, 30, 41])
    monkeypatch.setattr(record_module, "time", SimpleNamespace(process_time=clock.__next__, strftime=str))
    record = experiment(None, [])
    assert [run["seconds"] for run in find(record, "first", "a")["runs"]] == [1, 2, 6]
    assert record["seconds"] == 20


def test_the_table_shows_the_first_number_of_each_cell():
    assert table(experiment(None, [])).splitlines() == [
        "|        | a         | b             |",
        "| ------ | --------- | ------------- |",
        "| first  | 4.0 ± 2.0 | not installed |",
        "| second | 14.0      |               |",
    ]
    assert table(experiment(None, []), transpose=True).rows[2] == ["b", "not installed", ""]


def test_a_record_of_the_first_release_opens_whole():
    record = read_record(Path(__file__).with_name("format-1.json"))
    assert table(record) == table(experiment(None, []))
    assert find(record, "second", "a")["runs"][0] | {"seconds": 0} == {
        "error": 14, "curve": [0, 1], "chosen": {"d": 4}, "seed": 7, "seconds": 0,
    }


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


@pytest.mark.parametrize("quick", [False, True])
def test_a_fuller_record_or_an_unrelated_file_is_kept_under_another_name(tmp_path, capsys, quick):
    stem = "toy.quick" if quick else "toy"
    (tmp_path / f"{stem}.json").write_text("notes")
    fuller, recorder = experiment(tmp_path, [], quick=quick), Recorder("toy", tmp_path, quick)
    recorder.begin()
    assert recorder.finish() == read_record(tmp_path / f"{stem}.json") != fuller
    assert (tmp_path / f"{stem}.old-1.json").read_text() == "notes"
    assert read_record(tmp_path / f"{stem}.old-2.json") == fuller
    assert f"kept as {tmp_path / stem}.old-2.json" in capsys.readouterr().err


def test_a_digest_follows_each_value_and_its_place_but_not_the_layout():
    X = np.arange(6.0).reshape(2, 3)
    assert digest([X, b"ab", b"c"], ["text"]) == digest([np.asfortranarray(X), b"ab", b"c"], ["text"])
    others = [[X, b"ab", b"c"], [X, b"a", b"bc"], [X[::-1], b"ab", b"c"], [X + 1e-15, b"ab", b"c"]]
    assert len({digest(parts, [text]) for parts in others for text in ("text", "test")}) == 8


DIGITS = [np.zeros((4, 784)), np.arange(4), np.zeros((2, 784)), np.arange(2)]
READERS = {  # an experiment, its reader, and what that gives where one value is v
    "table1": ("table1_protocol.load_variation", lambda v: Digits(DIGITS[0] + v, *DIGITS[1:], "here")),
    "ablations": ("ablations.load_variation", lambda v: Digits(*DIGITS[:3], DIGITS[3] + v, "here")),
    "table2": ("caltech.read_images", lambda v: ([("a.jpg", b"%d" % v)] * 12, np.arange(12) % 2, ["a", "b"])),
    "table4": ("table4.read_shapes", lambda v: (
        [("a.off", b"3 1\n0 0 0\n1 0 0\n0 %d 0\n3 0 1 2" % (v + 1))] * 10, np.zeros(10, int), ["a"])),
    "lcc": ("lcc.data_sets", lambda v: {"a": Data(np.eye(2), np.array([v, 2]), None)}),
}


@pytest.mark.parametrize("name", READERS)
def test_a_run_resumes_on_its_own_data_but_not_on_other_data_of_the_same_size(tmp_path, monkeypatch, name):
    begin, (reader, read) = Recorder.begin, READERS[name]

    def interrupted(recorder, **settings):
        begin(recorder, **settings)
        recorder.save()
        raise InterruptedError

    monkeypatch.setattr(Recorder, "begin", interrupted)
    for value, error, message in [(0, InterruptedError, None)] * 2 + [(1, ValueError, r"other data.*\(data was")]:
        monkeypatch.setattr(f"sparseref.experiments.{reader}", lambda *_, value=value: read(value))
        with pytest.raises(error, match=message):
            reproduce.run(name, quick=True, out=tmp_path)


def test_an_unfinished_run_with_other_settings_is_neither_mixed_in_nor_lost(tmp_path):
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


@pytest.mark.parametrize("resumed", [False, True])
def test_of_two_runs_at_once_one_stops_and_the_other_loses_nothing(tmp_path, resumed):
    first, second = (Recorder("toy", tmp_path, verbose=False) for _ in range(2))
    first.begin()
    if resumed:
        first.cell("a", "a", lambda seed: {"error": 1})
    second.begin()
    first.cell("a", "b", lambda seed: {"error": 2})
    with pytest.raises(OSError, match="Another run"):
        second.cell("a", "b", lambda seed: {"error": 3})
    assert read_record(tmp_path / "toy.partial.json")["cells"][-1]["runs"][0]["error"] == 2
    assert first.finish() == read_record(tmp_path / "toy.json")


def test_reproduce_prints_the_table_and_records_the_folds(tmp_path, monkeypatch, capsys):
    def run(recorder, data):
        recorder.begin()
        recorder.cell("codes", "a", lambda seed: {"error": seed}, seeds=[0, 1])

    monkeypatch.setattr(reproduce, "import_module", lambda name: SimpleNamespace(run=run))
    assert reproduce.run("table1", out=tmp_path, folds=5)["settings"] == {"folds": 5}
    assert "| codes | 0.5" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["table1.json"]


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
