"""How many threads the fast form has. They are all BLAS's.

Threads of our own gain nothing: they take turns at Python's lock, and BLAS's keep spinning after each product.
"""

import os


def thread_count() -> int:
    """As many as OpenBLAS takes: the processors that this process may use, or fewer if the environment asks."""
    processors = processor_count()
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        asked = os.environ.get(name, "").partition(",")[0].strip()  # a list is for nested threads
        if asked.isdecimal() and int(asked) > 0:
            return min(int(asked), processors)
    return processors


def processor_count() -> int:
    if hasattr(os, "sched_getaffinity"):  # only some systems can confine a process to some of their processors
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
