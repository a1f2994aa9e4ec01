"""The harmful twists of programs.py, with their true causes. `python -m oracle.bugs`, run in tests/, scores the replay.

The programs are model-written, by the author of the replay.
"""

import re
from collections import Counter
from typing import NamedTuple

from oracle.programs import dump_of
from sparseref import oracle


class Bug(NamedTuple):
    paper: str
    twist: str
    where: str  # the first result that is wrong
    cause: str = ""  # a pattern that its true cause matches. There is none if no value of the dump can explain it.


COLUMN_MAJOR = "written in column-major order"
BUGS = [
    Bug("mrc", "another width in training", "mrc_init, call 1", r"gamma = 0\.00285"),
    Bug("mrc", "a half in the exponent", "mrc_init, call 1", r"gamma = 0\.01 "),
    Bug("mrc", "polynomial without coef0", "mrc_init, call 1", "zero in place of coef0"),
    Bug("mrc", "A dumped column-major", "mrc_init, call 1", "A itself read in column-major"),
    Bug("mrc", "stale Z", "mrc_code, call 2", "mrc_init_A in place of mrc_transform_A_1"),
    Bug("mrc", "stale D", "mrc_code, call 2", "mrc_dictionary_D_1 in place of mrc_transform_D_1"),
    Bug("mrc", "T0 - 1", "mrc_code, call 1", "T0 = 1 in place of 2"),
    Bug("mrc", "T0 + 1", "mrc_code, call 1", "T0 = 3 in place of 2"),
    Bug("mrc", "alpha = 1", "mrc_code, call 1", "alpha = 1[ ,]"),
    Bug("mrc", "atoms taken as blocks", "mrc_code, call 1", "atom_labels sorted"),
    Bug("mrc", "codes dumped column-major", "mrc_code, call 1", "X itself read in column-major"),
    Bug("mrc", "Z column-major", "mrc_code, call 1", f"Z {COLUMN_MAJOR}"),
    Bug("mrc", "stale codes", "mrc_dictionary, call 2", "mrc_code_X_1 in place of mrc_code_X_2"),
    Bug("mrc", "labels taken as sorted", "mrc_dictionary, call 1", "with labels sorted"),
    Bug("mrc", "no alpha in stage 2", "mrc_dictionary, call 1", "zero in place of alpha"),
    Bug("mrc", "rescaled for the coder alone", "mrc_dictionary, call 1", "start_D in place of"),
    Bug("mrc", "rescaled without the codes", "mrc_transform, call 1", "D scaled to columns of length 1"),
    Bug("mrc", "stage 3 gets the old atoms", "mrc_transform, call 1", "the D that the step before was given"),
    Bug("mrc", "stage 3 gets the first A", "mrc_transform, call 2", "mrc_init_A in place of mrc_transform_A_1"),
    Bug("mrc", "T0 - 1 at test", "mrc_residuals, call 1", "T0 = 1 in place of 2"),
    Bug("mrc", "another width at test time", "mrc_residuals, call 1", r"gamma = 0\.0204"),
    Bug("mrc", "gamma doubled at test time", "mrc_residuals, call 1", r"gamma = 0\.04 "),
    Bug("mrc", "polynomial of degree 3 at test time", "mrc_residuals, call 1", "degree = 3 in place of 2"),
    Bug("mrc", "new samples normalised", "mrc_residuals, call 1", "Y_new scaled to columns of length 1"),
    Bug("mrc", "the last but one A predicts", "mrc_residuals, call 1", "transform_A_1 in place of mrc_transform_A_2"),
    Bug("mrc", "the first A predicts", "mrc_residuals, call 1", "mrc_init_A in place of mrc_transform_A_2"),
    Bug("mrc", "the D of stage 2 predicts", "mrc_residuals, call 1", "dictionary_D_2 in place of mrc_transform_D_2"),
    Bug("mrc", "the last but one model predicts", "mrc_residuals, call 1", "A_1 in place of .* and mrc_transform_D_1"),
    Bug("mrc", "one-based predictions", "predictions", "counting from 1"),
    Bug("mrc", "swapped classes", "predictions", "0 read as class 1, 1 read as class 0"),
    Bug("mrc", "the largest residual wins", "predictions", "R negated"),
    Bug("lcc", "lambda_w and lambda_c swapped", "lcc_supervised_code, call 1", "lambda_c = 2 .the value of lambda_w"),
    Bug("lcc", "lambda_c halved", "lcc_supervised_code, call 1", r"lambda_c (= 0\.05 |halved)"),
    Bug("lcc", "lambda_w squared", "lcc_supervised_code, call 2", "lambda_w = 4 "),
    Bug("lcc", "the coder keeps the first B", "lcc_supervised_code, call 2", "start_B in place of lcc_basis_B_1"),
    Bug("lcc", "stale w", "lcc_supervised_code, call 2", "zero in place of w"),
    Bug("lcc", "stale codes", "lcc_basis, call 2", "code_S_1 in place of lcc_supervised_code_S_2"),
    Bug("lcc", "lambda_w in the basis step", "lcc_basis, call 1", "lambda_c = 2 .the value of lambda_w"),
    Bug("lcc", "no nu", "lcc_basis, call 1", "zero in place of nu"),
    Bug("lcc", "B dumped column-major", "lcc_basis, call 1", "B itself read in column-major"),
    Bug("lcc", "stale B", "lcc_code, call 1", "lcc_basis_B_1 in place of lcc_basis_B_2"),
    Bug("lcc", "the head sees the training codes", "ridge, call 1", "lcc_supervised_code_S_2 in place of lcc_code_S_1"),
    Bug("lcc", "nu for lambda_r", "ridge, call 1", "the value of nu"),
    Bug("lcc", "lambda_r times n", "ridge, call 1", r"lambda_r (= 4\.8 |times n)"),
    Bug("lcc", "another lambda_c at test time", "lcc_code, call 2", r"lambda_c = 0\.12 "),
    Bug("lcc", "the first B at test time", "lcc_code, call 2", "start_B in place of lcc_basis_B_2"),
    Bug("lcc", "B normalised at test time", "lcc_code, call 2", "B scaled to columns of length 1"),
    Bug("lcc", "the loop's w predicts", "predictions", "lcc_basis_w_2 in place of ridge_w"),
    Bug("lcc", "no intercept", "predictions", "zero in place of b"),
    Bug("lcc", "intercept subtracted", "predictions", "b negated"),
    # These compute something else, or from values that they do not dump.
    Bug("mrc", "distances not squared", "mrc_init, call 1"),
    Bug("mrc", "kernel centred", "mrc_init, call 1"),
    Bug("mrc", "a ridge on the kernel", "mrc_init, call 1"),
    Bug("mrc", "Z centred", "mrc_code, call 1"),
    Bug("mrc", "codes not cleared", "mrc_code, call 2"),
    Bug("mrc", "stage 2 skips the last sample", "mrc_dictionary, call 1"),
    Bug("mrc", "stage 2 goes half the way", "mrc_dictionary, call 1"),
    Bug("mrc", "used atoms redrawn", "mrc_unused"),
    Bug("mrc", "new samples centred", "mrc_residuals, call 1"),
    Bug("mrc", "classes in reverse", "mrc_residuals, call 1"),
    Bug("mrc", "predictions shifted by one sample", "predictions"),
    Bug("lcc", "codes clipped at a half", "lcc_supervised_code, call 1"),
    Bug("lcc", "the head's targets are 0 and 1", "ridge, call 1"),
    Bug("lcc", "new samples centred", "lcc_code, call 2"),
    Bug("lcc", "swapped classes", "predictions"),
    Bug("lcc", "predictions squashed", "predictions"),
]


def place_of(verdict):
    return f"{verdict.step}, {verdict.case}" if verdict.case else verdict.step


def outcome(bug, report):
    if not report.failures:
        return "missed"
    named = report.failures[0].mistake
    if not named:
        return "caught, and no cause named"
    return "true cause named" if bug.cause and re.search(bug.cause, named) else "another cause named"


def score(precision, seed):
    """Prints each bug whose outcome is not the best possible, and then the counts."""
    counts = Counter()
    for bug in BUGS:
        report = oracle.replay(dump_of(bug.paper, bug.twist, precision=precision, seed=seed), precision)
        found = outcome(bug, report)
        counts[found] += 1
        if found != ("true cause named" if bug.cause else "caught, and no cause named"):
            print(f"  {bug.paper}, {bug.twist}: {found}", *(each.mistake for each in report.failures), sep=". ")
    print(f"{precision}, digits drawn with seed {seed}: {dict(counts)}")


if __name__ == "__main__":
    score("float64", seed=3)
    score("float32", seed=4)
