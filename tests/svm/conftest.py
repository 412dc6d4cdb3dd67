import pytest

from svmqp.core import driver
from svmqp.errors import BrokenSolverError


@pytest.fixture(autouse=True)
def no_fallback_hides_a_broken_statement(monkeypatch):
    """Under "auto" the polish would go on alone, and give the right answer."""
    make, broken = driver._Run.make, []

    def watched(run, attempt):
        answer = make(run, attempt)
        broken.extend(e for e in run.errors.values() if isinstance(e, BrokenSolverError))
        return answer

    monkeypatch.setattr(driver._Run, "make", watched)
    yield
    assert broken == []
