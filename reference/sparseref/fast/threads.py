"""How many threads the fast form has. They are all BLAS's.

Threads of our own gain nothing: they take turns at Python's lock, and BLAS's keep spinning after each product.
"""

import os


def thread_count() -> int:
    """As many as OpenBLAS takes: the processors that this process may use, or fewer if the environment asks."""
    processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        asked = os.environ.get(name, "").partition(",")[0].strip()
        if asked.isdecimal() and int(asked):
            return min(int(asked), processors)
    return processors
