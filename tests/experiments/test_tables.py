from functools import partial

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from sparseref import MaxResidualClassifier, fast, mrc
from sparseref.experiments import (
    caltech,
    comparison,
    reproduce,
    table1,
    table1_pixels,
    table1_printed,
    table1_protocol,
    table4,
)
from sparseref.experiments.comparison import DEGREE_4, Split, compare, grid, unit
from sparseref.experiments.record import Recorder, find, read_record
from sparseref.experiments.variations import load_variation
from tolerances import AGREEMENT, assert_close


def accuracies(record):
    return {(cell["row"], cell["column"]): cell["mean"]["accuracy"] for cell in record["cells"] if cell["runs"]}


@pytest.fixture(scope="module")
def digits():
    return load_variation("rot", None, 150, 60)


def split_of(digits):
    score = partial(table1_protocol.accuracy, digits.test_labels)
    return Split(DEGREE_4, digits.train, digits.train_labels, digits.test, score, 30)


def test_the_tables_mrc_predicts_what_the_estimator_does(digits, monkeypatch):
    monkeypatch.setattr(comparison, "TEST_BLOCK", 25)
    model = MaxResidualClassifier(20, 5, 3, "poly", gamma=1.0, coef0=0.0, max_iter=3, random_state=4)
    expected = model.fit(unit(digits.train), digits.train_labels).predict(unit(digits.test))
    assert np.array_equal(comparison.mrc(split_of(digits), 4, "plain", 20, 5, 3, 3), expected)


def test_the_kernels_and_sizes_are_the_paper_s():
    x, train = np.array([[3.0, 4, 0]]), np.array([[1.0, 0, 0], [0, 2, 0]])
    assert_close(DEGREE_4["plain"](x, train), [[0.6**4, 0.8**4]])
    correlations = np.corrcoef([2.5, 3, 0], [[0.5, -1, 0], [-0.5, 1, 0]])[:1, 1:]  # less the training mean
    assert_close(DEGREE_4["centred"](x, train), ((1 + correlations) / 2) ** 4)
    assert table1_protocol.PAPERS_SIZES == {"d": 200, "atoms": 500, "T0": 15, "iterations": 80}
    assert (table1_protocol.N_TRAIN, table1_protocol.N_TEST) == (12_000, 50_000)
    for m, T0 in zip([5, 10, 15, 20, 25, 30], [3, 4, 5, 7, 8, 9], strict=True):
        (printed,) = caltech.grids(m)["MRC, as printed"][1]
        assert printed.items() >= {"d": m, "atoms": m, "T0": T0, "iterations": 80}.items()
    assert table4.grids(3000)["MRC, paper's sizes"][1][0].items() >= {"d": 400, "atoms": 500, "T0": 10}.items()


@pytest.mark.parametrize("grids", [table1.grids("rot"), table1_pixels.GRIDS], ids=["on equal terms", "on pixels"])
def test_every_dictionary_of_table_1_is_offered_the_same_sizes(grids):
    offered = [{(settings["d"], settings["atoms"]) for settings in grids[column][1]}
               for column in ("K-SVD", "FDDL", "MRC") if column in grids]
    assert all(sizes == offered[0] for sizes in offered)
    assert {atoms for _, atoms in offered[0]} == {20, 100, 500}


def test_the_printed_run_is_the_literal_figure_1(digits):
    sizes = {"d": 8, "atoms": 4, "T0": 2, "iterations": 2}
    result = table1_printed.followed(split_of(digits), digits, mrc.as_printed(fast), 3, **sizes)
    K, K_new = ((unit(X) @ unit(digits.train).T) ** 4 for X in (digits.train, digits.test))
    model = mrc.fit(K, digits.train_labels, *sizes.values(), seed=3, steps=mrc.as_printed())
    assert_close(result["accuracy"], 100 * np.mean(mrc.predict(model, K_new.T) == digits.test_labels))
    assert result["living"][-1] == model.X.any(axis=1).sum()
    assert result["by iteration"][2]["accuracy"] == result["accuracy"]


def test_five_folds_hold_out_each_sample_once_and_choose_by_the_mean():
    parts = comparison.folds(12, 5)
    assert sorted(np.concatenate([held for _, held in parts])) == list(range(12))
    assert all(sorted([*train, *held]) == list(range(12)) for train, held in parts)
    scores = [[9, 5], [0, 5], [0, 5], [0, 5], [9, 5]]
    splits = [Split({}, None, None, None, lambda i, fold=fold: {"accuracy": fold[i]}, 0) for fold in scores]
    assert comparison.choose(lambda split, seed, i: i, grid("i", (0,), (1,)), splits) == ({"i": 1}, [3.6, 5])


@pytest.mark.parametrize("kernel", DEGREE_4.values())
def test_a_kernel_learns_nothing_from_held_out_samples(digits, kernel):
    assert_close(kernel(digits.train[:2], digits.train), kernel(digits.train, digits.train)[:2])


def test_settings_are_chosen_on_validation_data_and_the_test_set_is_scored_once_a_seed():
    def constant(split, seed, answer):
        return answer

    def split(truth, calls):
        def score(answer):
            calls.append(answer)
            return {"accuracy": 1 * (answer == truth)}

        return Split({}, None, None, None, score, 0)

    validated, tested, recorder = [], [], Recorder("toy", verbose=False)
    columns = {"column": (constant, grid("answer", (0,), (1,), (2,)))}
    compare(recorder, "row", columns, [split(1, validated)], lambda seed: split(2, tested), seeds=[0, 1])
    assert (validated, tested) == ([0, 1, 2], [1, 1])
    assert accuracies(recorder.finish()) == {("row", "column"): 0}


def test_a_missing_peer_s_column_says_not_installed(monkeypatch):
    monkeypatch.setattr(comparison, "find_spec", lambda name: None)
    recorder = Recorder("toy", verbose=False)
    compare(recorder, "row", {"SVM": (comparison.svm, [])}, None, lambda seed: None)
    assert find(recorder.finish(), "row", "SVM")["skipped"] == "not installed"


def seen(folds):
    return [samples for fold in folds for samples in (fold.train, fold.test)]


def splits_of(module, monkeypatch, *arguments):
    calls = []
    monkeypatch.setattr(module, "compare", lambda *given: calls.append(given))
    module.fill_row(Recorder("toy", folds=5), *arguments, seeds=[0, 1])
    *_, validation, final, seeds = calls[0]
    return validation, [final(seed) for seed in seeds]


def test_no_caltech_test_image_is_trained_or_tuned_on(monkeypatch):
    labels = np.repeat([0, 1, 2], [11, 25, 70])
    pool, test = caltech.hold_out(labels, ["a", "b", "c"], 10)
    assert np.bincount(labels[test]).tolist() == [1, 15, 20]
    used = np.concatenate([pool, test])
    validation, finals = splits_of(caltech, monkeypatch, np.zeros((len(used), len(pool))), labels[used], 10)
    assert len(validation) == 5 and not any(set(fold.train) & set(fold.test) for fold in validation)
    for final in finals:
        assert np.bincount(final.labels).tolist() == [10, 10, 10]
        assert not set(used[final.test]) & set(used[np.concatenate([final.train, *seen(validation)])])
    with pytest.raises(ValueError, match="class a has 11 images"):
        caltech.hold_out(labels, ["a", "b", "c"], 11)


def test_no_test_shape_is_trained_or_tuned_on(monkeypatch):
    bags = np.broadcast_to(np.arange(40.0)[:, None, None], (40, 4, 1))  # each histogram holds its shape's number
    validation, finals = splits_of(table4, monkeypatch, bags, np.arange(40) % 2, 2)
    assert len(validation) == 5 and not any(np.intersect1d(fold.train, fold.test).size for fold in validation)
    for final in finals:
        assert len(np.unique(final.train)) == 6
        assert not np.intersect1d(final.test, np.vstack([final.train, *seen(validation)])).size


def test_classes_weigh_equally_and_the_majority_decides():
    assert caltech.mean_per_class(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0])) == {"accuracy": 50}
    votes = np.array([1, 1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1])
    assert table4.vote(np.array([1, 1, 0, 1]), votes) == {"accuracy": 75, "histograms": 75}


@pytest.mark.parametrize("name", sorted(reproduce.EXPERIMENTS.keys() - {"lcc", "lcc-bounds", "speed"}))
def test_without_its_data_an_experiment_says_where_to_get_it(name, tmp_path):
    for data in (None, tmp_path):
        with pytest.raises(FileNotFoundError, match="https://"):
            reproduce.run(name, data, out=tmp_path)


@pytest.mark.parametrize("name", ["table1", "table1-printed", "table1-pixels", "departures"])
def test_table_1_runs_on_the_bundled_digits_and_every_method_beats_chance(name, tmp_path):
    record = reproduce.run(name, quick=True, out=tmp_path)
    assert read_record(tmp_path / f"{name}.quick.json") == record
    assert min(value for (row, _), value in accuracies(record).items() if row != "rot-back-image") > 20


def test_of_the_ablations_only_the_printed_step_breaks_the_constraint(tmp_path):
    cells = reproduce.run("ablations", quick=True, out=tmp_path)["cells"]
    broken = {cell["row"] for cell in cells if cell["mean"]["constraint error"] > AGREEMENT}
    assert broken == {"printed A step", "printed A step, random start"}
    assert len({cell["mean"]["constraint error"] for cell in cells}) > len(cells) / 2  # the variants do differ


@pytest.mark.parametrize(("name", "folder"), [("table2", "101_ObjectCategories"), ("table3", "256_ObjectCategories")])
def test_the_caltech_tables_tell_stripes_apart_by_their_direction(name, folder, tmp_path):
    Image, rng = pytest.importorskip("PIL.Image"), np.random.default_rng(0)
    down, right = np.mgrid[:40, :50]
    for label, ramp in {"001.across": down, "002.upright": right, "003.slanted": down + right}.items():
        (tmp_path / folder / label).mkdir(parents=True)
        (tmp_path / folder / label / "RENAME2").touch()
        for i in range(7):
            pixels = 120 + 80 * np.sin(ramp + rng.uniform(0, 6)) + rng.uniform(0, 30, ramp.shape)
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / folder / label / f"{label[:3]}_{i:04}.jpg")
    scores = accuracies(reproduce.run(name, tmp_path, quick=True, out=tmp_path))
    for column in ("MRC, as printed", "MRC, paper's sizes"):  # three atoms in five dimensions explain anything
        del scores["m = 5", column]
    assert set(scores.values()) == {100}


def test_table_4_tells_balls_from_rods_in_the_published_layout(tmp_path):
    rng = np.random.default_rng(0)
    for i in range(22):
        points = rng.normal(size=(60, 3))
        points *= [1 + 7 * (i % 2), 1, 1] / np.linalg.norm(points, axis=1, keepdims=True)
        faces = ConvexHull(points).simplices
        lines = ["OFF", f"60 {len(faces)} 0", *(f"{x} {y} {z}" for x, y, z in points)]
        (tmp_path / f"T{i}.off").write_text("\n".join(lines + [f"3 {a} {b} {c}" for a, b, c in faces]))
    listed = ["PSB 1", "2 22", "", "ball 0 11", *range(0, 22, 2), "", "rod 0 11", *range(1, 22, 2)]
    (tmp_path / "test.cla").write_text("\n".join(map(str, listed)))
    assert set(accuracies(reproduce.run("table4", tmp_path, quick=True, out=tmp_path)).values()) == {100}
