from functools import partial

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from sparseref import MaxResidualClassifier, fast, mrc
from sparseref.baselines.fddl import FDDLClassifier
from sparseref.baselines.residual import ResidualClassifier
from sparseref.baselines.src import SRCClassifier
from sparseref.experiments import (
    ablations,
    caltech,
    comparison,
    ladders,
    reproduce,
    shots,
    table1,
    table1_pixels,
    table1_protocol,
    table4,
)
from sparseref.experiments.comparison import DEGREE_4, Split, choose_and_test, grid, unit
from sparseref.experiments.record import Recorder, find, read_record
from sparseref.experiments.variations import OFFICIAL, load_variation
from sparseref.mrc import variants
from sparseref.solvers import fista
from tolerances import AGREEMENT, assert_close

# The readings of Figure 1, spelt out in the literal form.
SAMPLED = {
    "mrc_init": variants.printed_init, "mrc_transform": variants.printed_transform, "mrc_unused": variants.keep_unused,
}
PRINTED = {**SAMPLED, "mrc_atoms": variants.random_atoms}
UNIT_ROWS = {**SAMPLED, "mrc_transform": variants.unit_rows_transform}


def accuracies(record):
    return {(cell["row"], cell["column"]): cell["mean"]["accuracy"] for cell in record["cells"] if cell["runs"]}


@pytest.fixture(scope="module")
def digits():
    return load_variation("rot", None, 150, 60)


def split_of(digits):
    score = partial(table1_protocol.accuracy, digits.test_labels)
    return Split(DEGREE_4, digits.train, digits.train_labels, digits.test, score, 30)


def test_the_tables_mrc_predicts_what_the_estimator_does(digits):
    digits = digits._replace(test=np.resize(digits.test, (comparison.TEST_BLOCK + 7, 784)))  # more than one block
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
        (printed,) = ladders.table_2(m, 102, "averaged")["MRC, as printed"][1]
        assert printed.items() >= {"d": m, "atoms": m, "T0": T0, "iterations": 80}.items()
        (each,) = ladders.table_2(m, 102, "averaged")["MRC, d a class"][1]
        assert each.items() >= {"d": 102 * m, "atoms": m, "T0": T0}.items()
    assert table4.grids(3000)["MRC, paper's sizes"][1][0].items() >= {"d": 400, "atoms": 500, "T0": 10}.items()


@pytest.mark.parametrize(("grids", "sizes"), [
    (table1.grids("rot"), {20, 100, 500}), (table1_pixels.GRIDS, {20, 100, 500}), (table4.grids(240), {40, 120}),
], ids=["Table 1", "on pixels", "Table 4"])
def test_every_dictionary_is_offered_the_same_sizes(grids, sizes):
    offered = [{(settings["d"], settings["atoms"]) for settings in grids[column][1]}
               for column in ("K-SVD", "FDDL", "MRC", "MRC, validated") if column in grids]
    assert all(each == offered[0] for each in offered)
    assert {atoms for _, atoms in offered[0]} == sizes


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
    validation = [split(1, validated)]
    choose_and_test(recorder, "row", columns, lambda seed: validation, lambda seed: split(2, tested), seeds=[0, 1])
    assert (validated, tested) == ([0, 1, 2], [1, 1])
    assert accuracies(recorder.finish()) == {("row", "column"): 0}


def test_a_missing_peer_s_column_says_not_installed(monkeypatch):
    monkeypatch.setattr(comparison, "find_spec", lambda name: None)
    recorder = Recorder("toy", verbose=False)
    choose_and_test(recorder, "row", {"SVM": (comparison.svm, [])}, lambda seed: None, lambda seed: None)
    assert find(recorder.finish(), "row", "SVM")["skipped"] == "not installed"


def seen(folds):
    return [samples for fold in folds for samples in (fold.train, fold.test)]


def splits_of(module, monkeypatch, *arguments, **keywords):
    calls = []
    monkeypatch.setattr(module, "choose_and_test", lambda *given: calls.append(given))
    module.fill_row(Recorder("toy", folds=5), *arguments, seeds=[0, 1], **keywords)
    *_, validation, final, seeds = calls[0]
    return validation(0), [final(seed) for seed in seeds]


def test_no_caltech_test_image_is_trained_or_tuned_on(monkeypatch):
    labels = np.repeat([0, 1, 2], [11, 25, 70])
    pool, test = shots.hold_out(labels, ["a", "b", "c"], 10)
    assert np.bincount(labels[test]).tolist() == [1, 15, 20]
    used = np.concatenate([pool, test])
    samples = shots.Samples.of_kernel("averaged", np.zeros((len(used), len(pool))), labels[used])
    grids = ladders.table_2(10, 3, "averaged")
    validation, finals = splits_of(shots, monkeypatch, samples, 10, grids, n_folds=5, score=shots.mean_per_class)
    assert len(validation) == 5 and not any(set(fold.train) & set(fold.test) for fold in validation)
    for final in finals:
        assert np.bincount(final.labels).tolist() == [10, 10, 10]
        assert not set(used[final.test]) & set(used[np.concatenate([final.train, *seen(validation)])])
    with pytest.raises(ValueError, match="class 'a' has 11 samples"):
        shots.hold_out(labels, ["a", "b", "c"], 11)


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


@pytest.fixture
def quick(rot, tmp_path, monkeypatch):
    """Runs an experiment on the rotated digits alone. Gives its cells, each by the name that is not "rot"."""
    monkeypatch.setattr(table1_protocol, "load_variation", lambda name, *sizes: rot)
    for name in ("rot-back-image", "back-rand"):
        monkeypatch.delitem(OFFICIAL, name)

    def run(name):
        record = reproduce.run(name, quick=True, out=tmp_path)
        assert read_record(tmp_path / f"{name}.quick.json") == record
        return {cell["column" if cell["row"] == "rot" else "row"]: cell for cell in record["cells"] if cell["runs"]}

    return run


@pytest.fixture(scope="module")
def rot():
    return load_variation("rot", None, 300, 100)


def kernel_matrices(train, test, degree=4):
    Y, Y_test = (X.T / np.linalg.norm(X, axis=1) for X in (train, test))
    return (Y.T @ Y) ** degree, (Y.T @ Y_test) ** degree


def literal(digits, d, atoms, T0, iterations, steps=(), alpha=None, degree=4):
    """The test accuracy of a model that the literal form trained, and that model."""
    K, K_test = kernel_matrices(digits.train, digits.test, degree)
    model = mrc.fit(K, digits.train_labels, d, atoms, T0, iterations, alpha=alpha, steps=mrc.Steps(**dict(steps)))
    return 100 * np.mean(mrc.predict(model, K_test, steps=fast) == digits.test_labels), model


def test_each_reading_of_figure_1_is_the_literal_one(quick, rot):
    cells = quick("table1-printed")
    readings = {"as printed": PRINTED, "from samples": SAMPLED, "unit rows": UNIT_ROWS, "corrected": {}}
    assert cells.keys() == readings.keys()
    for name, steps in readings.items():
        (run,), sizes = cells[name]["runs"], cells[name]["settings"]
        accuracy, model = literal(rot, **sizes, steps=steps)
        assert_close([run["accuracy"], run["by iteration"][str(sizes["iterations"])]["accuracy"]], 2 * [accuracy])
        assert run["living"][-1] == model.X.any(axis=1).sum()


def test_each_departure_is_the_literal_one(quick, rot):
    cells = quick("departures")
    changes = {
        "Figure 1, constrained A": {"steps": {"mrc_atoms": variants.random_atoms, "mrc_unused": variants.keep_unused}},
        "Figure 1, redrawing": {"steps": {name: step for name, step in PRINTED.items() if name != "mrc_unused"}},
        "Figure 1, linear kernel": {"steps": PRINTED, "degree": 1},
    }
    for name, change in changes.items():
        assert_close(cells[name]["mean"]["accuracy"], literal(rot, **cells[name]["settings"], **change)[0])


def assert_scores_as(cell, model, digits, train, test):
    assert_close(cell["mean"]["accuracy"], 100 * model.fit(train, digits.train_labels).score(test, digits.test_labels))


def dictionary_learners(chosen):
    ksvd, fddl = chosen["K-SVD"], chosen["FDDL"]
    return {
        "K-SVD": ResidualClassifier(n_atoms=ksvd["atoms"], n_nonzero=ksvd["T0"], max_iter=2, method="ksvd"),
        "FDDL": FDDLClassifier(n_atoms=fddl["atoms"], l1_penalty=fddl["l1"], max_iter=2),
    }


def test_the_baselines_on_pixels_score_as_they_do_when_called_with_the_chosen_settings(quick, rot):
    SVC = pytest.importorskip("sklearn.svm").SVC
    cells = quick("table1-pixels")
    chosen = {name: cell["runs"][0]["chosen"] for name, cell in cells.items()}
    for name, model in {"SRC": SRCClassifier(l1_penalty=chosen["SRC"]["l1"]), **dictionary_learners(chosen)}.items():
        assert_scores_as(cells[name], model, rot, unit(rot.train), unit(rot.test))
    gamma = float(chosen["SVM"]["kernel"].removeprefix("RBF")) / cdist(rot.train, rot.train, "sqeuclidean").mean()
    assert_scores_as(cells["SVM"], SVC(C=10, gamma=gamma), rot, rot.train, rot.test)


def test_on_equal_terms_the_linear_methods_see_the_principal_coordinates_of_mrc_s_kernel(quick, rot):
    cells = quick("table1")
    chosen = {name: cell["runs"][0].get("chosen") for name, cell in cells.items()}
    K, K_test = kernel_matrices(rot.train, rot.test)
    lam, V = np.linalg.eigh(K)
    for name, model in {"SRC": SRCClassifier(chosen["SRC"]["T0"]), **dictionary_learners(chosen)}.items():
        A = (V / np.sqrt(lam))[:, -chosen[name]["d"]:]
        assert_scores_as(cells[name], model, rot, unit(K @ A), unit(K_test.T @ A))
    assert chosen["MRC"].pop("kernel") == "plain"
    for name, degree in [("MRC", 4), ("MRC, linear", 1)]:
        assert_close(cells[name]["mean"]["accuracy"], literal(rot, **chosen["MRC"], degree=degree)[0])


def test_an_ablation_changes_what_it_names(tmp_path, monkeypatch):
    monkeypatch.setattr(fista, "RUNS", [20])  # which penalty is chosen matters here, and not how exact its codes are
    monkeypatch.setattr(fista, "GAP", 1)
    penalties = [0.001, 0.15, 0.1]
    monkeypatch.setitem(ablations.VARIANTS, "ℓ1 codes", {"l1_penalty": penalties})
    record = reproduce.run("ablations", quick=True, out=tmp_path)
    broken = {cell["row"] for cell in record["cells"] if cell["mean"]["constraint error"] > AGREEMENT}
    assert broken == {"printed A step", "printed A step, random start"}
    digits = load_variation("rot", None, 400, 200)
    X, y = unit(digits.train[200:]), digits.train_labels[200:]  # the digits that no seed trains on
    models = (MaxResidualClassifier(20, 4, 3, "poly", gamma=1, coef0=0, max_iter=2, l1_penalty=l1) for l1 in penalties)
    scores = [model.fit(X[:100], y[:100]).score(X[100:], y[100:]) for model in models]
    assert find(record, "ℓ1 codes", "rot")["runs"][0]["chosen"] == {"l1_penalty": penalties[np.argmax(scores)]}
    digits = digits._replace(train=digits.train[:200], train_labels=digits.train_labels[:200])
    changes = {
        "MRC": {}, "α = 1.111": {}, "α = 0": {"alpha": 0}, "α = 100": {"alpha": 100}, "linear kernel": {"degree": 1},
        "fixed A": {"steps": {"mrc_transform": variants.fixed_transform}},
    }
    for row, change in changes.items():
        assert_close(accuracies(record)[row, "rot"], literal(digits, *ablations.QUICK.values(), **change)[0])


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
    for reading in ("as printed", "from samples", "unit rows", "paper's sizes"):
        del scores["m = 5", f"MRC, {reading}"]  # three atoms in five dimensions explain anything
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
