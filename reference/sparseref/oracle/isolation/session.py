"""The life of one worker, as the command sees it."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from sparseref.oracle.case import Source
from sparseref.oracle.certificates.diagnosis import corroborated
from sparseref.oracle.isolation.process import ending, started_worker
from sparseref.oracle.isolation.worker import Calling, Imported, Job
from sparseref.oracle.runner import Trial
from sparseref.oracle.verdict import Condition, Report, Verdict

Progress = Callable[[str], object]

TIMEOUT = 300.0  # seconds for one call: enough to compile a kernel, or for plain Python on the largest default case
EXIT_SECONDS = 5.0  # for a worker to exit when it is done. A port's idle thread or child can hold it up for ever.


class Hung(Exception):
    """The worker's next message did not come in time."""


class Session:
    """Gives a job to a new worker, and follows it.

    `timeout` is the most seconds for one call, or None for no limit. If `silent`, the port's output is discarded.
    """

    def __init__(self, job: Job, timeout: float | None, progress: Progress, silent: bool = False) -> None:
        self.job = job
        self.timeout = timeout
        self.progress = progress
        self.silent = silent
        self.imported = Imported(steps=[], notes=[])
        self.history: list[Source] = []  # the cases that the worker has begun
        self.verdicts: list[Verdict] = []
        self.lost_step: str | None = None  # the step in which the worker died or hung

    def report(self) -> Report:
        """The worker's report. If it dies or hangs: its verdicts so far, and one on its last case."""
        # An import may compile the port, so a short timeout does not apply to it.
        import_seconds = None if self.timeout is None else max(self.timeout, TIMEOUT)
        try:
            with started_worker(self.silent) as (connection, keeper):
                outcome = self.follow(connection, import_seconds)
                with suppress(subprocess.TimeoutExpired):
                    keeper.wait(EXIT_SECONDS)
        except Hung as hung:
            return self.cut_short(Condition(str(hung), doubt="if the port is only slow, raise --timeout"))
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome is not None:
            return outcome
        how = ending(keeper.returncode)
        death = f"the port's process ended with {how}"
        if how == "SIGKILL":
            doubt = "the system stops a process so when memory runs out; check the step at smaller sizes"
            return self.cut_short(Condition(death, doubt=doubt), out_of_memory=True)
        return self.cut_short(Condition(death))

    def follow(self, connection: Connection, patience: float | None) -> Report | BaseException | None:
        """Takes the worker's messages up to its report or its error. None means that it died."""
        send(connection, self.job)
        while True:
            message = receive(connection, patience)
            if isinstance(message, Imported):
                self.imported = message
            if isinstance(message, Trial):
                self.begin(message)
            send(connection, "go on")
            if message is None or isinstance(message, Report | BaseException):
                return message
            is_in_port = isinstance(message, Calling) and message.begins
            patience = self.timeout if is_in_port else None  # the oracle's own work takes as long as it takes

    def begin(self, trial: Trial) -> None:
        self.history.append(trial.source)
        self.verdicts += trial.verdicts
        self.progress(str(trial._replace(verdicts=self.verdicts)))

    def cut_short(self, condition: Condition, out_of_memory: bool = False) -> Report:
        if not self.history:
            raise ImportError(f"cannot import the backend {self.job.port}: {condition}")
        source = self.history[-1]
        self.lost_step = source.step
        example = None if out_of_memory else replace(source.case(), outputs={})
        last = replace(self.job.judge.refusal(source.step, condition), case=source.name, example=example)
        return self.job.judge.report(corroborated([*self.verdicts, last]))


def send(connection: Connection, message: object) -> None:
    with suppress(OSError):  # the worker has died, as `receive` will find
        connection.send(message)


def receive(connection: Connection, seconds: float | None) -> object:
    """The next message, or None if the worker has died. On Windows even `poll` may raise then."""
    try:
        if connection.poll(seconds):
            return connection.recv()
    except (EOFError, OSError):
        return None
    raise Hung(f"the port had not returned after {seconds:g} s")
