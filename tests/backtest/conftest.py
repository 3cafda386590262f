import pytest

from tests.backtest.history import write_history


@pytest.fixture
def events(tmp_path):
    return write_history(tmp_path / "events.csv")
