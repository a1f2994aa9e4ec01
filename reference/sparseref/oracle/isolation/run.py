"""`run_apart`: `run` in a worker, where a crash or a hang costs only the step in which it happens."""

from sparseref.oracle.case import Case
from sparseref.oracle.isolation.session import Progress, Session
from sparseref.oracle.isolation.worker import Job
from sparseref.oracle.repeat import repeatable
from sparseref.oracle.verdict import Report, Verdict


def run_apart(job: Job, timeout: float | None, progress: Progress) -> Report:
    """Does the job in a worker. If that dies or hangs in one step, a new one starts again on the steps still open."""
    session = Session(job, timeout, progress)
    report = session.report()
    if job.case is not None:
        return report
    if session.lost_step is None:
        return confirmed(report, session)

    settled = {session.lost_step}
    if not job.options["keep_going"]:
        settled |= {verdict.step for verdict in report.failures}
    verdicts = [verdict for verdict in report.verdicts if verdict.step in settled]
    verdicts = list(confirmed(job.judge.report(verdicts), session).verdicts)
    note = f"The later cases of {session.lost_step} were not tried, since a call of it did not return."

    chosen = job.options["steps"] or session.imported.steps
    still_open = [step for step in chosen if step not in settled]
    if not still_open:
        return job.judge.report(verdicts, [note, *session.imported.notes])
    rest = run_apart(job._replace(options={**job.options, "steps": still_open}), timeout, progress)
    return job.judge.report([*verdicts, *rest.verdicts], [note, *rest.notes])


def confirmed(report: Report, session: Session) -> Report:
    """Tries the failures again in new workers, to see if they need an earlier call, and to shrink a crash.

    Those workers are silent, or else a port's last words would be printed dozens of times.
    """
    def in_new_worker(case: Case) -> Verdict:
        session.progress(f"examining a failure: {case.name}")
        job = session.job._replace(case=case)
        (verdict,) = Session(job, session.timeout, progress=lambda line: None, silent=True).report().verdicts
        return verdict

    return repeatable(report, session.history, in_new_worker)
