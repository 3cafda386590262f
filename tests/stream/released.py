"""Fixtures that releases wrote. Never write one again: a new format gets a new file.

Each case has `settings`, the events `before` the state was stored, and those `after`.
"""

import gzip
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
