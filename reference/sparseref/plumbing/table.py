"""The one table of steps. reference/README.md says what each step promises."""

from typing import NamedTuple

__all__: list[str] = []

Shapes = dict[str, str]  # for each name, one letter for each dimension: "dK" is a d x K matrix, and "" a number


class Entry(NamedTuple):
    paper: str
    arguments: Shapes
    results: Shapes
    judged: bool = True  # whether the oracle has a certificate for it
    replaces: str = ""   # for a variant, the step in whose place a caller may put it


INIT = {"K": "NN", "d": ""}
DRAW = {"Z": "dN", "labels": "N", "atom_labels": "K", "rng": ""}
CODE = {"Z": "dN", "labels": "N", "D": "dK", "atom_labels": "K", "T0": ""}
DICTIONARY = {"Z": "dN", "labels": "N", "D": "dK", "atom_labels": "K", "X": "KN"}
TRANSFORM = {"K": "NN", "labels": "N", "A": "Nd", "D": "dK", "atom_labels": "K", "X": "KN"}
SUPERVISED_CODE = {"X": "dn", "Y": "qn", "B": "dm", "w": "mq", "lambda_w": "", "lambda_c": ""}
BASIS = {"X": "dn", "Y": "qn", "S": "mn", "B": "dm", "lambda_c": "", "nu": ""}

STEPS = {
    "omp": Entry("mrc", {"D": "dK", "Z": "dN", "T0": ""}, {"X": "KN"}),
    "mrc_init": Entry("mrc", INIT, {"A": "Nd"}),
    "mrc_atoms": Entry("mrc", DRAW, {"D": "dK"}, judged=False),
    "mrc_code": Entry("mrc", CODE, {"X": "KN"}),
    "mrc_dictionary": Entry("mrc", DICTIONARY, {"D": "dK"}),
    "mrc_transform": Entry("mrc", TRANSFORM, {"A": "Nd", "D": "dK"}),
    "mrc_unused": Entry("mrc", DICTIONARY | {"rng": ""}, {"D": "dK"}, judged=False),
    "mrc_coefficients": Entry("mrc", {"K": "NN", "A": "Nd", "D": "dK"}, {"B": "NK"}, judged=False),
    "mrc_residuals": Entry("mrc", {"Z": "dN", "D": "dK", "atom_labels": "K", "T0": ""}, {"R": "CN"}),
    "lcc_atoms": Entry("lcc", {"X": "dn", "m": "", "rng": ""}, {"B": "dm"}, judged=False),
    "lcc_code": Entry("lcc", {"X": "dn", "B": "dm", "lambda_c": ""}, {"S": "mn"}),
    "lcc_supervised_code": Entry("lcc", SUPERVISED_CODE, {"S": "mn"}),
    "lcc_basis": Entry("lcc", BASIS, {"B": "dm", "w": "mq"}),
    "ridge": Entry("lcc", {"S": "mn", "Y": "qn", "lambda_r": ""}, {"w": "mq", "b": "q"}),
    "printed_init": Entry("mrc", INIT, {"A": "Nd"}, replaces="mrc_init"),
    "printed_transform": Entry("mrc", TRANSFORM, {"A": "Nd", "D": "dK"}, replaces="mrc_transform"),
    "unit_rows_transform": Entry("mrc", TRANSFORM, {"A": "Nd", "D": "dK"}, judged=False, replaces="mrc_transform"),
    "l1_code": Entry("mrc", CODE | {"lam": ""}, {"X": "KN"}, replaces="mrc_code"),
}
