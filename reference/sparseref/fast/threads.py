"""Threads of our own, for the work that BLAS does not share out."""

import os


def thread_count() -> int:
    """As many as BLAS takes: the processors that this process may use, or OMP_NUM_THREADS if that is fewer."""
    processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(asked), processors) if asked.isdecimal() and int(asked) else processors
