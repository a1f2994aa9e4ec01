"""Tries a port in a process of its own, the worker, so that a crash or a hang still ends in a report.

    run.py                    `run_apart`, which goes on with a new worker when one is lost
    session.py, worker.py     the command's side and the worker's side of their conversation
    process.py, keeper.py     how a worker starts, and how it ends with all that the port started
    loading.py, by_path.py    how the port is imported
"""
