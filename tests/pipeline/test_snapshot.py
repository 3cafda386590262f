from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from consumers.errors import InputError
from consumers.pipeline import Pipeline, Settings
from consumers.pipeline.snapshot import MAGIC
from tests.pipeline.oracle import expected
from tests.pipeline.streams import START, assert_same_records, feed

# The state after EVENTS[:SAVED_AFTER]: a window, lags, suspects, an open episode, divisors and held events.
FORMAT_1 = Path(__file__).with_name("snapshot-1.bin")
SETTINGS = Settings(
    ("x",),
    0.8,
    3,
    window=timedelta(seconds=30),
    id="id",
    time="t",
    key="k",
    scale="standard",
    scale_events=8,
    lags=2,
    warm_up=4,
    episode_gap=3,
)
EVENTS = [
    {
        "x": [30 if 37 <= n < 46 else n**1.5 % 7],
        "id": f"p{n % 50}",
        "key": "b" if n % 7 == 0 else "a",
        "time": START + timedelta(seconds=n),
    }
    for n in range(120)
]
SAVED_AFTER = 40


def test_format_1_opens_and_goes_on_as_if_never_stopped():
    before, _ = expected(EVENTS[:SAVED_AFTER], SETTINGS, finish=False)
    records, _ = expected(EVENTS, SETTINGS)
    pipeline = Pipeline.restore(FORMAT_1.read_bytes(), SETTINGS)
    assert pipeline.stats.held == 6
    assert_same_records(feed(pipeline, EVENTS[SAVED_AFTER:]), records[len(before) :])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "was not written by"),
        (lambda data: b"id,label,role\n" * 9, "was not written by"),
        (lambda data: data[:-1], "cut short or damaged"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "cut short or damaged"),
        (lambda data: MAGIC + b"\2" + data[len(MAGIC) + 1 :], "has format 2"),
    ],
)
def test_a_bad_snapshot_is_refused(damage, message):
    with pytest.raises(InputError, match=message):
        Pipeline.restore(damage(FORMAT_1.read_bytes()), SETTINGS)


def test_other_settings_are_refused_by_name():
    with pytest.raises(InputError, match=r"--eps 0\.8, not 2; --window 30s, not unset"):
        Pipeline.restore(FORMAT_1.read_bytes(), replace(SETTINGS, eps=2, window=None))


def test_what_is_emitted_may_change():
    assert Pipeline.restore(FORMAT_1.read_bytes(), replace(SETTINGS, emit=("alerts",))).stats.keys == 1
