"""Refuse at once a job that would only swap or be killed."""

import mmap
import os
from contextlib import suppress
from pathlib import Path

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
WORKSPACE = 2**22  # floats that the fast steps may hold in their blocks, whatever the size of the job


def memory_limit() -> float:
    """The bytes that the machine, its container and `ulimit` allow. A system that does not know answers −1."""
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE"))
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(ImportError):  # Windows has no such module
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_DATA)[0])
        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            limits.append(max(1, address_space - address_space_in_use()))
    return min(limit for limit in limits if limit > 0)


def address_space_in_use() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    return 0


def require_memory(n_floats: float, what: str, way_out: str) -> None:
    needed, limit = 8 * min(n_floats, 10**24), memory_limit()  # an absurd integer may not even fit a float
    if needed > limit:
        raise MemoryError(f"{what} needs {needed / 1e9:,.1f} GB, and {limit / 1e9:,.1f} GB are to be had: {way_out}")
