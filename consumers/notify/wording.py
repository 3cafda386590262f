"""What a person reads: one page, or a digest of many."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from incdbscan.tuning import counted

MAX_MESSAGE_LENGTH = 1000


class Page(msgspec.Struct):
    page: bool
    reason: Literal["outlier", "surge", "new_cluster", "silence"]
    message: str
    episode: int
    step: int
    score: float | None = None
    time: datetime | None = None

    def __post_init__(self) -> None:
        self.message = self.message[:MAX_MESSAGE_LENGTH]


class Notice(NamedTuple):
    title: str  # it has none of an event's text
    body: str


def pages_in(values: Iterable[bytes | None]) -> Iterator[Page]:
    """Other records, and messages that are no records, are passed over."""
    for value in values:
        if value and b'"page"' in value:
            with suppress(msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
                if (page := msgspec.json.decode(value, type=Page)).page:
                    yield page


def single(page: Page) -> Notice:
    moment = f"{page.time:%Y-%m-%d %H:%M:%S} UTC, " if page.time else ""
    return Notice(
        f"incdbscan: {_words(page.reason)}",
        f"{page.message}\n{moment}episode {page.episode}, step {page.step}",
    )


def digest(listed: Sequence[Page], reasons: Counter[str]) -> Notice:
    lines = [", ".join(f"{_words(reason)}: {count:,}" for reason, count in reasons.most_common())]
    lines += [f"{page.time:%H:%M} {page.message}" if page.time else page.message for page in listed]
    lines += [f"and {reasons.total() - len(listed):,} more, with lower scores"] * (
        reasons.total() > len(listed)
    )
    return Notice(f"incdbscan: a digest of {counted(reasons.total(), 'page')}", "\n".join(lines))


def _words(reason: str) -> str:
    return reason.replace("_", " ")
