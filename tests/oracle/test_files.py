"""Exported vectors, and answers to them as other programs write them."""

import io
import json
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from oracle.make_vectors import fingerprint
from sparseref import fast, oracle
from sparseref.oracle.suite import generated
from sparseref.oracle.suite.hard import hard_recipes

HERE = Path(__file__).parent
FORMATS = ["npz", "mat", "npy"]
VECTORS = {case.name: case for case in oracle.vectors()}
RIDGE = [case for case in VECTORS.values() if case.step == "ridge"]
HARD = [each.case() for each in hard_recipes({"ridge": None})]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The stored and hard cases of one step, since those of all steps take long to write."""
    root = tmp_path_factory.mktemp("exported")
    for format in FORMATS:
        oracle.export(root / format, format, steps=["ridge"])
    return root


def npz(**values):
    buffer = io.BytesIO()
    np.savez(buffer, **values)
    return buffer.getvalue()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def mat(format="5", **values):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, values, format=format)
    return buffer.getvalue()


def verdict_in(folder, name, **options):
    return next(verdict for verdict in oracle.grade(folder, **options).verdicts if verdict.case == name)


@pytest.mark.parametrize("format", FORMATS)
def test_every_exported_case_loads_as_it_was(exported, format):
    manifest = json.loads((exported / format / "manifest.json").read_text())
    originals = {case.name: case for case in RIDGE + HARD}
    assert manifest["schema"] == 1 and [entry["name"] for entry in manifest["vectors"]] == list(originals)
    for entry in manifest["vectors"]:
        case = oracle.Case.load(exported / format / entry["file"])
        original = originals[entry["name"]]
        assert (case.step, case.name, original.catches) == (entry["step"], entry["name"], entry["catches"])
        np.testing.assert_equal([case.inputs, case.outputs], [original.inputs, original.outputs])


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_every_stored_vector_is_saved_whole_and_suits_other_languages(tmp_path, suffix):
    path = tmp_path / f"case.{suffix}"
    for original in VECTORS.values():
        original.save(path)
        case = oracle.Case.load(path)
        np.testing.assert_equal([case.inputs, case.outputs], [original.inputs, original.outputs])
        if suffix == "mat":
            variables = scipy.io.loadmat(path)
            assert all(variables[name].dtype == float for name in case.inputs)
        else:
            with np.load(path) as arrays:
                assert all(arrays[name].flags.c_contiguous for name in arrays)


def test_an_npz_file_can_be_walked_by_the_plain_sizes_in_its_local_headers(exported):
    """As small readers in C++ walk it. With ZIP64, each size would be 2³² − 1."""
    path = exported / "npz" / f"{RIDGE[0].name}.npz"
    content = path.read_bytes()
    names = []
    while content.startswith(b"PK\3\4"):
        size, _, name_length, extra_length = struct.unpack_from("<IIHH", content, 18)
        names.append(content[30:30 + name_length].decode())
        content = content[30 + name_length + extra_length + size:]
    assert len(names) > 3 and names == zipfile.ZipFile(path).namelist()


def test_the_npy_format_holds_only_vectors_and_matrices_of_numbers(exported):
    arrays = [np.load(path) for path in (exported / "npy").glob("*/*")]
    assert arrays and all(array.dtype.str in ("<f8", "<i8") and array.ndim in (1, 2) for array in arrays)
    assert all(array.flags.c_contiguous for array in arrays)


def test_the_vectors_themselves_are_not_answers(exported):
    assert not oracle.grade(exported).verdicts


@pytest.mark.parametrize("place", ["answers", "vectors"])
def test_npy_answers_are_graded_also_among_the_inputs_of_their_names(tmp_path, place):
    oracle.export(tmp_path / "vectors", "npy", steps=["mrc_dictionary"])
    cases = oracle.vectors(SimpleNamespace(mrc_dictionary=abs))
    for factor, status in (1, "right"), (2, "wrong"):
        for case in cases:
            (tmp_path / place / case.name).mkdir(parents=True, exist_ok=True)
            np.save(tmp_path / place / case.name / "D.npy", factor * case.outputs["D"])
        assert oracle.grade(tmp_path / place).status == status


@pytest.mark.parametrize(("format", "name", "content"), [
    ("npz", "manifest.json", b'{"name": "my app"}'),
    ("npz", f"{RIDGE[-1].name}.npz", npz(w=np.ones(3))),
    ("mat", f"{RIDGE[-1].name}.mat", b"notes"),
    ("npy", f"{RIDGE[-1].name}/w.npy", npy(np.ones(3))),
], ids=["a manifest", "an answer", "another file", "an answer in a folder"])
def test_export_replaces_no_file_of_another_s(tmp_path, format, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileExistsError, match=name.partition("/")[0]):
        oracle.export(tmp_path, format, steps=["ridge"])
    assert [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()] == [content]


def test_export_replaces_its_own_files_and_completes_them(exported):
    lost = exported / "npy" / RIDGE[0].name / "S.npy"
    lost.unlink()
    oracle.export(exported / "npy", "npy", steps=["ridge"])
    np.testing.assert_array_equal(np.load(lost), RIDGE[0].inputs["S"])


@pytest.mark.parametrize("options", [{"format": "csv"}, {"steps": ["rigde"]}, {"steps": "ridge"}, {"search": -1}])
def test_a_bad_option_is_refused_before_anything_is_written(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        oracle.export(tmp_path / "vectors", **options)
    assert not (tmp_path / "vectors").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_drawn_cases_are_graded_and_a_port_that_stops_early_is_not_right(tmp_path, format):
    oracle.export(tmp_path / "vectors", format, search=4, seed=7, steps=["ridge"])
    assert not oracle.grade(tmp_path / "vectors").verdicts
    cases = [oracle.Case.load(path) for path in sorted(tmp_path.glob("vectors/ridge_drawn_7_*"))]
    answers = tmp_path / "answers"
    answers.mkdir()
    for shift, status in (1e6, "wrong"), (0, "right"):
        for case in cases:
            w, b = fast.ridge(**case.inputs)
            np.savez(answers / case.name, w=w, b=b + shift)
        assert oracle.grade(answers).status == status
    (answers / "ridge_drawn_7_3_of_4.npz").unlink()
    assert [verdict.case for verdict in oracle.grade(answers).unjudged] == ["ridge_drawn_7_3_of_4"]


def test_a_search_of_any_length_is_graded_at_once(tmp_path):
    (tmp_path / "ridge_drawn_0_0_of_999999999.npz").write_bytes(npz(w=X, b=X))
    assert [verdict.case for verdict in oracle.grade(tmp_path).unjudged] == ["ridge_drawn_0_1_of_999999999"]


def test_the_first_release_s_files_still_open():
    for suffix in ("npz", "mat"):
        case = oracle.Case.load(HERE / f"fixtures/v1-vector.{suffix}")
        assert fingerprint(case) == fingerprint(VECTORS["mrc_residuals_tie"])
    report = oracle.grade(HERE / "fixtures/v1-answers.zip")  # ridge by Octave, and mrc_init in .npz
    judged = [verdict for verdict in report.verdicts if "no file" not in verdict.reason]  # later vectors have none
    assert len(judged) == 30 and all(judged)


@pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")
def test_the_octave_port_of_the_manual_passes_and_a_slip_in_it_is_named(exported, tmp_path):
    program = (HERE / "port.m").read_text()
    assert program in (HERE.parent.parent / "reference/oracle.md").read_text(encoding="utf-8")
    shutil.copytree(exported / "mat", tmp_path / "vectors")
    slip = program.replace("answers", "slips").replace("sqrt(lambda_r)", "lambda_r").replace("_*", "_digits*")
    (tmp_path / "port.m").write_text(program + slip + "save('text.mat', 'w', 'b');\n")
    subprocess.run(["octave", "--no-gui", "--norc", "port.m"], cwd=tmp_path, check=True, capture_output=True)
    report = oracle.grade(tmp_path / "answers")
    assert report.ok and len(report.verdicts) == len(RIDGE) + len(HARD)
    assert any("lambda_r for sqrt" in verdict.mistake for verdict in oracle.grade(tmp_path / "slips").failures)
    with pytest.raises(ValueError, match=r"text\.mat.*-v7"):
        oracle.Case.load(tmp_path / "text.mat")


LAYOUTS = {
    "npz": ("{}.npz", npz),
    "mat": ("{}.mat", mat),
    "version 4": ("{}.mat", lambda **values: mat("4", **values)),
    "deeper": ("run 2/out/{}.npz", npz),
    "upper case": ("{}.MAT", mat),
    "the other extension": ("{}.mat", npz),
    "squeezed": ("{}.npz", lambda w, b: npz(w=w.squeeze(), b=b.squeeze())),
    "columns": ("{}.mat", lambda w, b: mat(w=w, b=b[:, None])),
    "sparse": ("{}.mat", lambda w, b: mat(w=scipy.sparse.csc_array(w), b=b)),
    "a whole workspace": ("{}.mat", lambda w, b: mat(w=w, b=b, file={"name": "x"}, step="ridge", output_w=0 * w)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_answers_are_read_from_a_folder_or_an_archive_as_people_have_them(tmp_path, layout):
    pattern, write = LAYOUTS[layout]
    contents = {pattern.format(case.name): write(**case.outputs) for case in RIDGE}
    contents |= {".DS_Store": b"\0", "notes.txt": b"", f"__MACOSX/._{RIDGE[0].name}.mat": b"\0\5"}
    with zipfile.ZipFile(tmp_path / "answers.ZIP", "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
        archive.extractall(tmp_path / "answers")
    for source in ("answers", "answers.ZIP"):
        report = oracle.grade(tmp_path / source)
        assert report.ok and len(report.verdicts) == len(RIDGE), report


def test_a_missing_answer_is_not_a_pass_and_the_worse_of_two_counts(tmp_path):
    for case in RIDGE[1:]:
        (tmp_path / f"{case.name}.npz").write_bytes(npz(**case.outputs))
    report = oracle.grade(tmp_path)
    assert report.status == "unjudged" and [verdict.case for verdict in report.unjudged] == [RIDGE[0].name]
    (tmp_path / f"{RIDGE[1].name}.mat").write_bytes(mat(**RIDGE[1].outputs | {"b": RIDGE[1].outputs["b"] + 1}))
    assert [verdict.case for verdict in oracle.grade(tmp_path).failures] == [RIDGE[1].name]


def test_answers_that_disagree_are_named_and_hidden_ones_are_skipped(tmp_path):
    (tmp_path / ".old").mkdir()
    for case in RIDGE:
        (tmp_path / f"{case.name}.npz").write_bytes(npz(**case.outputs))
    stale = npz(w=RIDGE[0].outputs["w"], b=RIDGE[0].outputs["b"] + 1)
    (tmp_path / ".old" / f"{RIDGE[0].name}.npz").write_bytes(stale)
    assert oracle.grade(tmp_path).ok
    assert oracle.grade(tmp_path / ".old").status == "wrong"  # a folder that is asked for by name is read
    (tmp_path / ".old").rename(tmp_path / "old")
    report = oracle.grade(tmp_path)
    assert report.status == "wrong"
    assert all(str(folder / f"{RIDGE[0].name}.npz") in str(report) for folder in (tmp_path, tmp_path / "old"))


def test_an_archive_s_index_is_read_once_however_many_files_it_holds(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "answers.zip", "w") as archive:
        for number in range(20):
            archive.writestr(f"mine {number}.npz", npz(**MINE, X=X))
    opened = []
    open_archive = zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda file: opened.append(file) or open_archive(file))
    assert len(oracle.grade(tmp_path / "answers.zip").verdicts) == 20
    assert opened.count(tmp_path / "answers.zip") == 1


def test_a_folder_without_arrays_is_described(tmp_path):
    (tmp_path / "results.csv").write_text("1,2")
    report = oracle.grade(tmp_path)
    assert report.status == "unjudged" and "results.csv" in str(report)


def test_hard_cases_are_answered_all_or_none_but_for_those_that_float32_cannot_decide(tmp_path):
    for case in RIDGE:
        (tmp_path / f"{case.name}.npz").write_bytes(npz(**case.outputs))
    report = oracle.grade(tmp_path)
    assert report.ok and "No hard case was answered for ridge" in str(report)
    for case in HARD:
        if case.float32:
            w, b = fast.ridge(**case.inputs)
            (tmp_path / f"{case.name}.npz").write_bytes(npz(w=w, b=b))
    too_fine = [case.name for case in HARD if not case.float32]
    assert too_fine and [verdict.case for verdict in oracle.grade(tmp_path).unjudged] == too_fine
    report = oracle.grade(tmp_path, "float32")
    assert report.ok and "No hard case" not in str(report)


def test_a_tolerance_loosens_its_own_step_alone(tmp_path):
    (tmp_path / "mine.npz").write_bytes(npz(**MINE, X=X * (1 + 1e-6)))
    assert oracle.grade(tmp_path, tol={"omp": 1e-4}).ok
    assert oracle.grade(tmp_path, tol={"ridge": 1e-4}).status == "wrong"


def test_a_transposed_answer_is_wrong_and_not_reshaped(tmp_path):
    (tmp_path / "omp_digits.mat").write_bytes(mat(X=VECTORS["omp_digits"].outputs["X"].T))
    assert "transposed" in verdict_in(tmp_path, "omp_digits").mistake


def npz_that_promises(shape):
    member, buffer = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("X.npy", member.getvalue() + bytes(16))
    return buffer.getvalue()


X = np.array([[0.0], [2.0]])
SHAPE, HUGE = np.int32([2, 1]).tobytes(), np.int32([10**6, 10**6]).tobytes()
UNREADABLE = {
    "empty": (b"", "it is empty"),
    "text": (b"0\r\n2\r\n", "not an .npz, .npy or .mat"),
    "cut npz": (npz(X=X)[:-30], "truncated"),
    "cut mat": (mat(X=X)[:-5], "truncated"),
    "npz header too large": (npz_that_promises((10**4, 10**4)), "truncated"),
    "npz header beyond any memory": (npz_that_promises((10**8, 10**8)), "truncated"),
    "mat header too large": (mat(X=X).replace(SHAPE, HUGE), "truncated"),
    "version 4 header too large": (mat("4", X=X).replace(SHAPE, HUGE), "truncated"),
    "pickle": (npz(X=np.array([{}])), "plain arrays"),
    "version 7.3": (b"MATLAB 7.3 MAT-file", "save('-v7'"),
    "a struct": (mat(answer={"X": X}), "struct with the fields X"),
    "newer": (npz(X=X, schema=2), "upgrade"),
    "another name": (npz(codes=X), "must hold X, but holds only codes"),
    "the vector's name for it": (npz(output_X=X), "must hold X, but holds only output_X"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_answer_is_not_judged_and_names_the_file_and_the_cause(tmp_path, kind):
    content, words = UNREADABLE[kind]
    (tmp_path / "omp_long_atom.mat").write_bytes(content)
    verdict = verdict_in(tmp_path, "omp_long_atom")
    assert verdict.status == "unjudged" and "omp_long_atom.mat" in verdict.reason and words in verdict.reason
    with pytest.raises(ValueError, match=r"omp_long_atom\.mat"):
        oracle.Case.load(tmp_path / "omp_long_atom.mat")


def test_a_case_with_sparse_codes_saves_without_pickle(tmp_path):
    oracle.Case("omp", VECTORS["omp_long_atom"].inputs, {"X": scipy.sparse.csc_array(X)}).save(tmp_path / "case.npz")
    assert oracle.Case.load(tmp_path / "case.npz").check().ok


def test_only_the_results_in_an_answer_are_read(tmp_path):
    (tmp_path / "omp_long_atom.npz").write_bytes(npz(X=X, meta={"gpu": "x"}))
    with zipfile.ZipFile(tmp_path / "omp_long_atom.npz", "a") as archive:
        archive.writestr("unused.npy", zipfile.ZipFile(io.BytesIO(npz_that_promises((10**8, 10**8)))).read("X.npy"))
    assert verdict_in(tmp_path, "omp_long_atom").ok


def test_a_real_file_of_matlab_7_3_gets_the_advice_to_save_with_v7(tmp_path):
    header = b"MATLAB 7.0 MAT-file, Platform: GLNX86, HDF5 schema 0.05 .".ljust(124) + b"\0\2IM"
    (tmp_path / "omp_long_atom.mat").write_bytes(header.ljust(512, b"\0") + b"\x89HDF\r\n\x1a\n")
    assert "save('-v7'" in verdict_in(tmp_path, "omp_long_atom").reason


@pytest.mark.parametrize("write", [npz, mat])
@pytest.mark.parametrize("result", ["X", "output_X"])
@pytest.mark.parametrize("step", ["omp", b"omp", np.frombuffer(b"omp", np.uint8)], ids=["text", "bytes", "array"])
def test_a_whole_case_of_the_user_s_own_is_graded(tmp_path, write, result, step):
    inputs = {"step": step, "D": np.diag([10.0, 1]), "Z": [[1.0], [2]], "T0": 1}
    (tmp_path / "mine.mat").write_bytes(write(**inputs, **{result: X}))
    (tmp_path / "notes.npz").write_bytes(npz(x=X))
    report = oracle.grade(tmp_path)
    assert report.ok and len(report.verdicts) == 1 and "notes.npz" in str(report)
    (tmp_path / "other.npz").write_bytes(write(**inputs, **{result: np.array([[0.1], [0]])}))
    assert "other.npz: WRONG" in str(oracle.grade(tmp_path))


@pytest.mark.parametrize(("change", "words"), [
    ({"step": "OMP"}, "its step is 'OMP'"), ({"Z": np.ones((3, 1))}, "samples are columns"), ({}, "must hold output_X"),
])
def test_a_faulty_whole_case_is_not_a_pass_and_names_the_cause(tmp_path, change, words):
    (tmp_path / "mine.npz").write_bytes(npz(**{"step": "omp", "D": np.eye(2), "Z": X, "T0": 1} | change))
    report = oracle.grade(tmp_path)
    assert report.status == "unjudged" and words in str(report)


OCTAVE_TEXT = b"# Created by Octave 8.4.0\n# name: step\n# type: string\n# elements: 1\n# length: 3\nomp\n"
MINE = {"step": "omp", "D": np.diag([10.0, 1]), "Z": [[1.0], [2]], "T0": 1}
WRONG = {"X": np.array([[0.1], [0]])}


@pytest.mark.parametrize(("name", "content", "status", "words"), [
    ("other.mat", OCTAVE_TEXT, "unjudged", "-v7"),
    ("other", OCTAVE_TEXT, "unjudged", "-v7"),
    ("other.h5", b"\x89HDF\r\n\x1a\n", "unjudged", "-v7"),
    ("other.npz", npz(**MINE, **WRONG)[:-30], "unjudged", "truncated"),
    ("others.zip", b"PK", "unjudged", "truncated"),
    ("other.npz", npz(D=MINE["D"], Z=MINE["Z"], T0=1, **WRONG), "unjudged", "holds `step` as text"),
    ("omp_long_atom (1).npz", npz(**WRONG), "unjudged", "named after its case"),
    ("omp_long_atom.csv", b"0.1\n0\n", "unjudged", "they are missing"),
    ("other.dat", mat(**MINE, **WRONG), "wrong", "other.dat"),
    ("other.bin", npz(**MINE, **WRONG), "wrong", "other.bin"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_folder_is_never_right_while_a_case_in_it_went_unread(tmp_path, name, content, status, words):
    (tmp_path / "mine.npz").write_bytes(npz(**MINE, X=X))
    (tmp_path / name).write_bytes(content)
    report = oracle.grade(tmp_path)
    assert report.status == status and words in str(report)


def test_a_broken_link_is_not_passed_over_and_a_link_back_ends(tmp_path):
    (tmp_path / "mine.npz").write_bytes(npz(**MINE, X=X))
    (tmp_path / "again").symlink_to(tmp_path)
    assert len(oracle.grade(tmp_path).verdicts) == 1
    (tmp_path / "other.npz").symlink_to(tmp_path / "gone")
    assert oracle.grade(tmp_path).status == "unjudged"


def matlab_string(name):
    """The element that MATLAB writes for an object: class 17, three names, and a reference to the object's data."""
    def element(kind, data):
        return np.uint32([kind, len(data)]).tobytes() + data + bytes(-len(data) % 8)

    names = b"".join(element(1, each) for each in (name, b"MCOS", b"string"))
    reference = mat(x=np.uint32([[0xDD000000], [2], [1], [1], [1], [1]]))[128:]
    return element(14, element(6, np.uint32([17, 0]).tobytes()) + names + reference)


def test_an_answer_beside_a_matlab_object_is_graded(tmp_path):
    content = mat(X=X)
    (tmp_path / "omp_long_atom.mat").write_bytes(content[:128] + matlab_string(b"note") + content[128:])
    assert verdict_in(tmp_path, "omp_long_atom").ok


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "write"), [
    ("omp_long_atom.npy", np.save),
    ("omp_long_atom/X.npy", np.save),
    ("omp_long_atom.npz", np.savez),
    ("omp_long_atom.npz", lambda path, X: scipy.sparse.save_npz(path, scipy.sparse.csr_array(X))),
    ("omp_long_atom.mat", lambda path, X: path.write_bytes(mat(X=scipy.sparse.csc_array(X)))),
], ids=["npy", "a folder", "savez", "save_npz", "sparse mat"])
def test_a_lone_array_is_an_answer_whether_dense_or_sparse(tmp_path, name, write):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for codes, status in (X, "right"), (2 * X, "wrong"):
        write(tmp_path / name, codes)
        assert verdict_in(tmp_path, "omp_long_atom").status == status


def test_a_sparse_answer_of_a_huge_shape_is_wrong_before_it_is_made_dense(tmp_path):
    scipy.sparse.save_npz(tmp_path / "omp_long_atom.npz", scipy.sparse.coo_array((10**9, 10**9)))
    verdict = verdict_in(tmp_path, "omp_long_atom")
    assert verdict.status == "wrong" and "must have shape (2, 1)" in verdict.reason


@pytest.mark.parametrize("write", [npz, mat])
def test_a_case_that_was_exported_under_another_blas_is_not_taken_for_an_answer(tmp_path, write):
    case = generated.recipes("mrc_transform")[0].case()  # its results have the names of two of its arguments
    inputs = case.inputs | {key: case.inputs[key] + 1e-11 * np.abs(case.inputs[key]).max() for key in "AD"}
    (tmp_path / f"{case.name}.mat").write_bytes(write(step=case.step, **inputs))
    assert not oracle.grade(tmp_path).verdicts
    (tmp_path / f"{case.name}.mat").write_bytes(write(A=inputs["A"], D=inputs["D"]))  # a port that does nothing
    assert oracle.grade(tmp_path).status == "wrong"


def test_a_case_saved_into_a_missing_folder_names_the_user_s_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.case\.npz"):
        RIDGE[0].save(tmp_path / "nowhere" / "case.npz")
