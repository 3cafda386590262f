from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from incdbscan import InputError, Stream
from incdbscan.stream import Settings
from incdbscan.stream.snapshot import MAGIC
from tests.stream.oracle import expected
from tests.stream.released import assert_episodes_carry_on, oracle_records, released, without_episodes
from tests.stream.streams import START, assert_same_records, feed, parsed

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
    stream = Stream.from_bytes(FORMAT_1.read_bytes(), SETTINGS)
    assert stream.stats.held == 6
    assert_same_records(*map(without_episodes, (feed(stream, EVENTS[SAVED_AFTER:]), records[len(before) :])))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "was not written by"),
        (lambda data: b"id,label,role\n" * 9, "was not written by"),
        (lambda data: data[:-1], "cut short or damaged"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "cut short or damaged"),
        (lambda data: MAGIC + b"\3" + data[len(MAGIC) + 1 :], "has format 3"),
    ],
)
def test_a_bad_snapshot_is_refused(damage, message):
    with pytest.raises(InputError, match=message):
        Stream.from_bytes(damage(FORMAT_1.read_bytes()), SETTINGS)


def test_other_settings_are_refused_by_name():
    with pytest.raises(InputError, match=r"`eps` 0\.8, not 2; `window` 30s, not unset"):
        Stream.from_bytes(FORMAT_1.read_bytes(), replace(SETTINGS, eps=2, window=None))


def test_what_is_emitted_may_change():
    assert Stream.from_bytes(FORMAT_1.read_bytes(), replace(SETTINGS, emit=("alerts",))).stats.keys == 1


@pytest.mark.parametrize("name", ["everything", "emptied keys", "held deletes", "counted ids"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_released_snapshot_opens_with_its_own_settings_and_goes_on(tmp_path, version, name):
    case = released(f"stream/snapshots-{version}")[name]
    (tmp_path / "saved").write_bytes(case["snapshot"])
    loaded, undisturbed = Stream.load(tmp_path / "saved"), Stream(**case["settings"] | {"idle": "never"})
    undisturbed.process(case["before"])
    assert replace(loaded.stats, alerts={}) == replace(undisturbed.stats, alerts={})
    assert loaded.clusters()["since"].null_count == (loaded.stats.clusters if version == 1 else 0)
    loaded.save(tmp_path / "saved")
    for stream in (loaded, Stream.load(tmp_path / "saved")):
        found, expected = parsed(stream.process(case["after"]), stream.finish()), oracle_records(case)
        if version == 1:
            assert_episodes_carry_on(found, case)
            found, expected = without_episodes(found), without_episodes(expected)
        assert_same_records(found, expected)
