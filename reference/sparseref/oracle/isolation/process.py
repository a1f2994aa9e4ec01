"""Starts the worker as a plain `python`, under a keeper that ends all that it starts.

It is no child of `multiprocessing`, so the port finds that module untouched, and may choose its start method.
"""

import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from sparseref.oracle.isolation import keeper

START_WORKER = """
import sys
sys.path[:] = sys.argv[2:]
from sparseref.oracle.isolation.worker import main
main(int(sys.argv[1]))
"""


@contextmanager
def started_worker(silent: bool) -> Iterator[tuple[Connection, subprocess.Popen[bytes]]]:
    """The connection to a new worker, and its keeper. After the block, nothing that the worker started is left."""
    channel, workers_end = socket.socketpair()
    lifeline, keepers_end = socket.socketpair()
    with Connection(channel.detach()) as connection, lifeline:
        with workers_end, keepers_end:
            process = start_keeper(workers_end, keepers_end, silent)
        try:
            yield connection, process
        finally:
            lifeline.close()
            process.wait()


def start_keeper(channel: socket.socket, lifeline: socket.socket, silent: bool) -> subprocess.Popen[bytes]:
    channel.set_inheritable(True)
    lifeline.set_inheritable(True)
    # -u unbuffers the output of C as well as Python's, so that not even a crash loses a line.
    worker = [sys.executable, "-u", "-c", START_WORKER, str(channel.fileno()), *sys.path]
    # -I and -S leave the keeper with the standard library alone, so it starts at once.
    arguments = [sys.executable, "-I", "-S", keeper.__file__, str(lifeline.fileno()), *worker]
    streams = subprocess.DEVNULL if silent else None  # None gives it the command's own
    # In a session of its own, it outlives a signal to the command's whole process group.
    return subprocess.Popen(arguments, stdin=streams, stdout=streams, stderr=streams,
                            close_fds=False, start_new_session=True)


def ending(code: int) -> str:
    """What the keeper's exit code says about the worker's end, such as "SIGSEGV" or "exit code 1"."""
    names = {keeper.SIGNALLED + number: number.name for number in signal.Signals}
    if code in names:
        return names[code]
    is_windows_error = code > 0xFF  # known by its hexadecimal digits, as 0xc0000005 is for a bad address
    return f"exit code {code:#x}" if is_windows_error else f"exit code {code}"
