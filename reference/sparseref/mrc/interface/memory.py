"""The memory that a fit of MRC takes at its peak, beside K itself. The factors are measured, and rounded up."""

from sparseref.mrc.interface.steps import Steps
from sparseref.plumbing.backend import Adapted, function_of
from sparseref.plumbing.memory import Need

__all__: list[str] = []

USE_FAST = "use the fast steps, or fewer samples"


def fit_needs(steps: Steps, N: int, d: int, atom_counts: list[int], T0: int) -> list[Need]:
    """For N samples, d latent dimensions, and these numbers of atoms for the classes."""
    C = len(atom_counts)
    K = sum(atom_counts)
    in_loop = ["mrc_init", "mrc_code", "mrc_dictionary", "mrc_transform"]
    functions = {name: function_of(getattr(steps, name)) for name in in_loop}
    literal = {name for name in in_loop if functions[name] in Steps.literal.values()}
    users = {name for name in in_loop if isinstance(functions[name], Adapted)}
    given_K = {"mrc_init", "mrc_transform"}

    needs = [
        Need("the latent samples", 30 * N * (d + 10), "use fewer samples or latent dimensions"),
        Need("the atoms and their inner products", 3 * K**2 + 8 * K * d, "lower n_atoms"),
        Need("the codes", 8 * N * min(T0, K), "use fewer samples or non-zeros"),
    ]
    if literal & given_K:
        needs.append(Need("the N x N matrices of the literal start and stage 3", 11 * N**2, USE_FAST))
    elif users & given_K:
        needs.append(Need("the N x N copies of K for the backend's own steps", 2 * N**2, USE_FAST))
    if literal or users:
        needs.append(Need("the codes as dense matrices", 5 * K * N, f"lower n_atoms, {USE_FAST}"))
    if "mrc_code" in literal:
        height = (C + 1) * d
        needs.append(Need("the expanded matrices (26) and (27)", 4 * height * (K + N), f"lower n_atoms, {USE_FAST}"))
    return needs
