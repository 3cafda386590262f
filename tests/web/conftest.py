import numpy as np
import pandas as pd
import pytest

from benchmarks.shapes import shape
from tests.browser import MARKUP


@pytest.fixture(autouse=True)
def moons(tmp_path, monkeypatch):
    """in.csv: two moons off the coast of Portugal, an event a minute. Row 450 is far out at sea."""
    monkeypatch.chdir(tmp_path)
    X, groups = shape("moons", 2, seed=1, count=600)
    X[450] = -9, 1
    frame = pd.DataFrame({MARKUP: X[:, 0], "y": X[:, 1], "moon": groups})
    frame["lat"], frame["lon"] = 39 + X[:, 1], -10 + X[:, 0]
    frame["at"] = pd.date_range("2024-01-01", periods=len(frame), freq="min")
    frame["name"] = [f"{MARKUP} {row}" for row in frame.index]
    frame["site"] = np.where(groups, MARKUP, "plain")
    frame.to_csv("in.csv", index=False)
    return frame
