"""A page in one line, for a person."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

MAX_TEXT_LENGTH = 120  # of each piece of an event's text
MAX_FIELDS = 4
BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")  # also those that turn text around


def page_message(page: Mapping[str, Any], window: str) -> str:
    if page["reason"] == "silence":
        return f"Silence: no event has come for {window}"
    subject = f" in {_short(page['key'])}" if "key" in page else ""
    fields = [
        f"{_short(name)}: {_short(value)}"
        for name, value in page.get("fields", {}).items()
        if value is not None
    ]
    head = {"outlier": "Outlier", "surge": "Surge", "new_cluster": "New cluster"}[page["reason"]]
    head = head if page["kind"] == "episode_opened" else f"{head} again"
    return "; ".join([f"{head}{subject}: {_finding(page)}", *fields[:MAX_FIELDS], f"id {_short(page['id'])}"])


def _finding(page: Mapping[str, Any]) -> str:
    values = list((page.get("values") or {}).items())
    place = (
        ", ".join(f"{_short(name)} {value:.6g}" for name, value in values)
        if len(values) <= MAX_FIELDS
        else ""
    )
    place = place and f", at {place}"
    if page["reason"] == "surge":
        return f"many recent events in cluster {page['label']}{place}"
    if page["reason"] == "new_cluster":
        return f"cluster {page['label']} has {page['score']:,.0f} points{place}"
    score = "" if page["score"] is None else f", score {page['score']:,.1f}"
    if not values or not page["why"]:  # one of many values would tell little
        return f"unlike the other events{place}{score}"
    return ", ".join(map(_difference, page["why"])) + score


def _difference(why: Mapping[str, Any]) -> str:
    when = f" at lag {why['lag']}" if why.get("lag") else ""
    return f"{_short(why['feature'])}{when} is {why['value']:.6g} (expected {why['expected']:.6g})"


def _short(value: object) -> str:
    text = BREAKS.sub(" ", value if isinstance(value, str) else msgspec.json.encode(value).decode()).strip()
    return text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"
