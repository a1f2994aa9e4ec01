"""`run_apart`: `run` in a worker, where a crash or a hang costs only the step in which it happens."""

from sparseref.oracle.isolation.session import Progress, Session
from sparseref.oracle.isolation.worker import Job
from sparseref.oracle.verdict import Report


def run_apart(job: Job, timeout: float | None, progress: Progress) -> Report:
    """Does the job in a worker. If that dies or hangs in one step, a new one starts again on the steps still open."""
    session = Session(job, timeout, progress)
    report = session.report()
    if session.lost_step is None or job.case is not None:
        return report

    settled = {session.lost_step}
    if not job.options["keep_going"]:
        settled |= {verdict.step for verdict in report.failures}
    verdicts = [verdict for verdict in report.verdicts if verdict.step in settled]
    note = f"The later cases of {session.lost_step} were not tried, since a call of it did not return."

    chosen = job.options["steps"] or session.imported.steps
    still_open = [step for step in chosen if step not in settled]
    if not still_open:
        return job.judge.report(verdicts, [note, *session.imported.notes])
    rest = run_apart(job._replace(options={**job.options, "steps": still_open}), timeout, progress)
    return job.judge.report([*verdicts, *rest.verdicts], [note, *rest.notes])
