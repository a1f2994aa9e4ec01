import pytest

from sparseref.oracle.certificates import diagnosis


@pytest.fixture
def undiagnosed(monkeypatch):
    """Naming the mistake takes most of a failure's time, and never changes a status."""
    monkeypatch.setattr(diagnosis, "diagnose", lambda failure, verdict: verdict)
