"""A script that runs a program, and then ends every process that the program started.

    python keeper.py LIFELINE PROGRAM...

LIFELINE is an inherited socket whose other end the command holds. The system closes that end however the command ends,
even by SIGKILL, and the keeper then ends the program too. It has to be a process of its own, since a port that hangs in
C can keep all other threads of its process from running. It exits with the program's code, as a shell would report it.
"""

import ctypes
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

GLANCE = 0.02  # seconds between two looks at the processes
GRACE = 2.0  # seconds that a process has to clean up after SIGTERM, such as to remove a pool's shared memory
SIGNALLED = 128  # a shell reports the end by a signal as this plus the signal's number
PR_SET_CHILD_SUBREAPER = 36  # from Linux's prctl.h


def closes(lifeline: socket.socket) -> bool:
    """Waits for a moment, and tells whether the other end is closed. Nothing is ever sent on it."""
    readable, _, _ = select.select([lifeline], [], [], GLANCE)
    return bool(readable)


def keep_on_windows(arguments: list[str], lifeline: socket.socket) -> None:
    """A job holds every descendant of its members. Ending it ends the keeper too, with the code that it is given."""
    kernel = vars(ctypes)["windll"].kernel32
    kernel.CreateJobObjectW.restype = ctypes.c_void_p
    kernel.GetCurrentProcess.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
    program = subprocess.Popen(arguments, close_fds=False)
    try:
        while program.poll() is None and not closes(lifeline):
            pass
    finally:
        kernel.TerminateJobObject(job, ctypes.c_uint(program.returncode or 0))


def keep_on_posix(arguments: list[str], lifeline: socket.socket) -> None:
    """The descendants stay in the program's process group. Linux also hands us those that leave it, as orphans."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda number, frame: None)  # whoever ends the command must not end the keeper first
    program = subprocess.Popen(arguments, close_fds=False, start_new_session=True)
    while program.returncode is None and not closes(lifeline):
        collect_ended_children(program)
    end_all(program, signal.SIGTERM)
    end_all(program, signal.SIGKILL)
    code = program.returncode or 0
    sys.exit(code if code >= 0 else SIGNALLED - code)


def end_all(program: subprocess.Popen[bytes], number: signal.Signals) -> None:
    """Sends the signal once to the program's group and to each of our children, and gives them time to end."""
    deadline = time.monotonic() + GRACE
    told: set[int] = set()
    while time.monotonic() < deadline:
        collect_ended_children(program)
        targets = {-program.pid, *children()}  # a negative number stands for a group
        alive = {target for target in targets if send(0, target)}
        if not alive:
            return
        for target in alive - told:
            send(number, target)
        told |= alive
        time.sleep(GLANCE)


def send(number: int, target: int) -> bool:
    """Whether the target was there to receive the signal. The signal 0 does nothing else."""
    try:
        os.kill(target, number)
    except OSError:
        return False
    return True


def collect_ended_children(program: subprocess.Popen[bytes]) -> None:
    """A child that has ended counts as alive until its parent takes its exit code."""
    with suppress(ChildProcessError):  # there is no child
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if pid == program.pid:
                program.returncode = os.waitstatus_to_exitcode(status)


def children() -> list[int]:
    """Our child processes, where /proc lists them."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if b"\nPPid:\t%d\n" % os.getpid() in (folder / "status").read_bytes():
                found.append(int(folder.name))
    return found


def main() -> None:
    number, *arguments = sys.argv[1:]
    with socket.socket(fileno=int(number)) as lifeline:
        lifeline.set_inheritable(False)
        keep = keep_on_windows if sys.platform == "win32" else keep_on_posix
        keep(arguments, lifeline)


if __name__ == "__main__":
    main()
