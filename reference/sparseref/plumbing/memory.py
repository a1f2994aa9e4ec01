"""Refuse at once a job that would only swap or be killed."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

WORKSPACE = 2**22  # floats that the fast steps may hold in their blocks, whatever the size of the job
ABSURD = 10**24    # floats; a larger count is shown as this one, since it may not even fit a float


class Need(NamedTuple):
    """One term of a job's memory: what it is for, how many floats it takes, and how the user can lower it."""

    purpose: str
    floats: float
    way_out: str


def require_room(job: str, needs: list[Need]) -> None:
    """Raise a MemoryError that names the largest term, unless all the terms fit."""
    largest = max(needs, key=lambda need: need.floats)
    total = WORKSPACE + sum(min(need.floats, ABSURD) for need in needs)
    require_memory(total, job, f"the largest part is {largest.purpose}, so {largest.way_out}")


def require_memory(n_floats: float, what: str, way_out: str) -> None:
    needed = 8 * min(n_floats, ABSURD)
    limit = memory_limit()
    if needed > limit:
        raise MemoryError(f"{what} needs {needed / 1e9:,.1f} GB, and {limit / 1e9:,.1f} GB are to be had: {way_out}")


def memory_limit() -> float:
    """The bytes that the machine, the process's control groups and `ulimit` allow; infinity if none can be read."""
    limits = [*machine_limits(), *group_limits(Path("/")), *process_limits()]
    return min((limit for limit in limits if limit > 0), default=float("inf"))  # a system that does not know says −1


def machine_limits() -> Iterator[int]:
    with suppress(AttributeError, OSError, ValueError):  # Windows has no sysconf
        yield max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE")


def group_limits(root: Path) -> Iterator[int]:
    """The limits of Linux's control groups, which containers and Slurm set. Each group above ours binds us too."""
    mount = root / "sys/fs/cgroup"
    for group in own_groups(root):
        for level in (group, *group.parents):
            version_2 = mount / level / "memory.max"
            version_1 = mount / "memory" / level / "memory.limit_in_bytes"
            for file in (version_2, version_1):
                with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                    yield int(file.read_text())


def own_groups(root: Path) -> Iterator[PurePosixPath]:
    """The groups that govern this process's memory, relative to the topmost one."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers == "" or "memory" in controllers.split(","):  # version 2 names no controller
                yield PurePosixPath(group.lstrip("/"))


def process_limits() -> Iterator[int]:
    """The limits that `ulimit -d` and `ulimit -v` set. What the process has mapped already counts toward the second."""
    with suppress(ImportError):  # Windows has no such module
        import resource

        yield resource.getrlimit(resource.RLIMIT_DATA)[0]
        address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
        if address_space > 0:
            yield max(1, address_space - address_space_in_use())


def address_space_in_use() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    return 0
