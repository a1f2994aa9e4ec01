"""The steps that MaxResidualClassifier's arguments select."""

from functools import partial
from typing import Any

from sparseref import fast, mrc
from sparseref.arrays import Labels, Matrix, dense
from sparseref.backend import Step
from sparseref.estimators.backends import resolve
from sparseref.mrc import variants
from sparseref.solvers.fista import fista


def selected(backend: Any, init: str, transform_step: str, l1_penalty: float | None, test_codes: str) -> mrc.Steps:
    names = {name: name for name in ("mrc_init", "mrc_code", "mrc_dictionary", "mrc_transform", "mrc_residuals")}
    if transform_step == "printed":
        names.update(mrc_init="printed_init", mrc_transform="printed_transform")
    if l1_penalty is not None:
        names.update(mrc_code="l1_code")
    if test_codes == "collaborative":
        names.update(mrc_residuals="omp")
    found = resolve(backend, list(names.values()))
    steps = {role: getattr(found, name) for role, name in names.items()}

    if l1_penalty is not None:
        steps["mrc_code"] = partial(found.l1_code, lam=l1_penalty)
        steps["mrc_residuals"] = partial(variants.l1_residuals, lam=l1_penalty)
    if test_codes == "collaborative":
        steps["mrc_residuals"] = partial(collaborative, found.omp, l1_penalty)
    if transform_step == "fixed":
        steps["mrc_transform"] = variants.fixed_transform
    if init == "random":
        steps["mrc_atoms"] = variants.random_atoms
    return mrc.Steps(**steps, mrc_coefficients=lambda K, A, D: A[:, :0])  # B is large, and no prediction needs it


def collaborative(omp: Step, lam: float | None, Z: Matrix, D: Matrix, atom_labels: Labels, T0: int) -> Matrix:
    def code(D: Matrix, Z: Matrix) -> Any:
        return fista(D, Z, lam) if lam else dense(omp(D=D, Z=Z, T0=T0))

    return variants.collaborative_residuals(Z, D, atom_labels, T0, code=code)


def drawing_from(rows: Labels, steps: mrc.Steps) -> mrc.Steps:
    """The same steps, with atoms drawn from these samples alone."""

    def confined(step: Step, Z: Matrix, labels: Labels, **arguments: Any) -> Any:
        return step(Z=Z[:, rows], labels=labels[rows], **arguments)

    return steps._replace(mrc_atoms=partial(confined, steps.mrc_atoms), mrc_unused=partial(confined, steps.mrc_unused))


def need_dense_kernel(steps: mrc.Steps) -> bool:
    ours = {fast.mrc_init, fast.mrc_transform, fast.printed_init, fast.printed_transform, variants.fixed_transform}
    return not {steps.mrc_init, steps.mrc_transform} <= ours
