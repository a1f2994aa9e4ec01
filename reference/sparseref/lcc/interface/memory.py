"""The memory that a fit of LCC takes at its peak. The factors are measured, and rounded up."""

from sparseref.lcc.alternation import lcc_supervised_code
from sparseref.lcc.interface.steps import Steps
from sparseref.plumbing.backend import function_of
from sparseref.plumbing.memory import Need

__all__: list[str] = []

# The fast lasso solves a batch of samples together.
BATCH = 512              # samples in it: enough to spread Python's overhead, few enough to stay in the cache
INVERSE_ENTRIES = 2**25  # a batch is smaller if the inverses of its supports could hold more numbers than this


def fit_needs(steps: Steps, n: int, d: int, m: int, q: int, squared: bool) -> list[Need]:
    """For n samples of d features, m atoms and q targets. `squared` says whether the loss is the squared one."""
    longest_code = min(d + q + 1, m)
    inverses = min(INVERSE_ENTRIES, min(n, BATCH) * (1 + longest_code) ** 2)
    needs = [
        Need("the copies of the samples", 5 * (n + m + 2) * d, "use fewer samples or features"),
        Need("the codes", 8 * (n + m) * m, "use fewer atoms or samples"),
        Need("the lasso's systems", 3 * inverses, "use fewer atoms"),
        Need("the predictions", (8 if squared else 24) * n * q, "use fewer samples, targets or classes"),
    ]
    if function_of(steps.lcc_supervised_code) is lcc_supervised_code:
        needs.append(Need("the matrix D of the literal coding step", (d + q + 1) ** 2, "use the fast steps"))
    return needs
