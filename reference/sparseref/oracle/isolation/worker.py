"""The process that holds the port. It tells the command what it is about to do, in case that is the last it does."""

import faulthandler
import os
import socket
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from sparseref.oracle.case import Case
from sparseref.oracle.isolation.loading import import_port
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps, left_out
from sparseref.oracle.runner import Trial, run
from sparseref.oracle.verdict import Report


class Job(NamedTuple):
    """The command's order: `run` with these options, or only this case."""

    port: str
    judge: Judge
    options: Mapping[str, Any]
    case: Case | None = None


class Imported(NamedTuple):
    """The port is imported. It has these steps, and the notes say what it lacks."""

    steps: list[str]
    notes: list[str]


class Calling(NamedTuple):
    """A call of the port is about to begin, or it has ended."""

    begins: bool


class Worker:
    """Sends Imported, then a Trial for each case and a Calling around each call, and at last a Report or an error."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.verdicts_sent = 0

    def tell(self, message: object) -> None:
        """Waits until the command has the message, so that no crash can lose it."""
        try:
            self.connection.send(message)
            self.connection.recv()
        except (OSError, EOFError):  # the command is gone, and the keeper ends the rest
            os._exit(1)

    def announce(self, trial: Trial) -> None:
        """Sends the trial with only the verdicts that are new."""
        self.tell(trial._replace(verdicts=trial.verdicts[self.verdicts_sent :]))
        self.verdicts_sent = len(trial.verdicts)

    @contextmanager
    def around_call(self) -> Iterator[None]:
        self.tell(Calling(begins=True))
        try:
            yield
        finally:
            self.tell(Calling(begins=False))

    def report(self, job: Job) -> Report:
        backend = import_port(job.port)
        self.tell(Imported(list(judged_steps(backend)), list(left_out(backend))))
        judge = job.judge
        if job.case is not None:
            self.announce(Trial(job.case, 1, []))
            return judge.report([job.case.tried(backend, judge, self.around_call)])
        return run(
            backend, judge.precision.name, judge.tol, **job.options,
            repeat=False,  # the command repeats a failure in a new process, which no cache outlives
            progress=self.announce, around_call=self.around_call,
        )


def main(channel_number: int) -> None:
    """Returns when the job is done, so that Python ends as usual: it shuts pools down, and runs `atexit`."""
    channel = socket.socket(fileno=channel_number)
    channel.set_inheritable(False)
    worker = Worker(Connection(channel.detach()))
    with suppress(RuntimeError):  # there is no standard error
        faulthandler.enable()  # before the import, so that a runtime which the port loads can take the signals over
    try:
        worker.tell(worker.report(worker.connection.recv()))
    except (Exception, KeyboardInterrupt) as error:
        worker.tell(error)
    except BaseException:  # such as a panic in Rust: a crash, which must not wait for the port's threads
        traceback.print_exc()
        os._exit(1)
