"""Fixtures that releases wrote. Never write one again: a new format gets a new file.

Each case has `settings`, the events `before` the state was stored, and those `after`.
"""

import gzip
from collections import Counter
from datetime import datetime
from pathlib import Path

import msgspec

from incdbscan.stream import make_settings
from tests.stream.oracle import expected


def released(name):
    return msgspec.msgpack.decode(
        gzip.decompress((Path(__file__).parents[1] / f"{name}.msgpack.gz").read_bytes())
    )


def oracle_records(case, finish=True):
    """Those that follow the stored state."""
    settings = make_settings(case["settings"])
    before, after = (list(map(_for_oracle, case[part])) for part in ("before", "after"))
    return expected(before + after, settings, finish)[0][len(expected(before, settings, finish=False)[0]) :]


def _for_oracle(row):
    event = {"x": [row["x"], row["y"]], "delete": "op" in row, "key": row.get("k")}
    event["time"] = row.get("t") and datetime.fromisoformat(row["t"])
    return event | ({"id": row["id"]} if "id" in row else {})


def without_episodes(records):
    """Format 1 had another rule for them, so its state goes on with other pages than a new stream's."""
    return [
        record | {"episode": None} for record in records if not record.get("kind", "").startswith("episode_")
    ]


def former_episodes(case):
    """For each key, how many episodes the stored events opened by format 1's rule, and if one is open."""
    settings, last_alert, opened, clocks = make_settings(case["settings"]), {}, Counter(), {}
    gap = settings.episode_gap
    for record in expected(list(map(_for_oracle, case["before"])), settings, finish=False)[0]:
        key = record.get("key")
        now = record["step"] if isinstance(gap, int) else datetime.fromisoformat(record["time"])
        clocks[key] = now = max(now, clocks.get(key, now))
        if record.get("kind") in ("noise", "new_cluster"):
            opened[key] += key not in last_alert or now - last_alert[key] > gap
            last_alert[key] = now
    return {key: (count, clocks[key] - last_alert[key] <= gap) for key, count in opened.items()}


def assert_episodes_carry_on(records, case):
    for key, (count, is_open) in former_episodes(case).items():
        own = [
            each for each in records if each.get("key") == key and each.get("kind", "").startswith("episode_")
        ]
        if own:
            assert (own[0]["episode"], own[0]["kind"] == "episode_opened") == (count - is_open, not is_open)
