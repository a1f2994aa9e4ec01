import pytest

from sparseref.fast.threads import thread_count


@pytest.mark.parametrize(("openblas", "omp", "expected"), [
    ("", "", 4), ("", "auto", 4), ("", "0", 4), ("", "-1", 4), ("", " 2 ", 2), ("", "3,1", 3), ("", "64", 4),
    ("1", "3", 1), ("auto", "3", 3),
])
def test_threads_are_counted_whatever_the_environment_says(monkeypatch, openblas, omp, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", openblas)
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    assert thread_count() == expected
