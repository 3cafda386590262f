"""Which fields each kind of record has. docs/records.md and records.schema.json describe them."""

from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa

from incdbscan.engine.changes import EVENT_KINDS
from incdbscan.engine.kernels.containers import NONE
from incdbscan.stream.kernels.state import NO_TIME
from incdbscan.stream.messages import page_message
from incdbscan.stream.record_fields import (
    PLACES,
    Bounds,
    Example,
    Field,
    Flag,
    Id,
    Kept,
    Key,
    Layout,
    Number,
    Outline,
    RecordLog,
    Row,
    Time,
    Vector,
    Why,
    Word,
)
from incdbscan.stream.settings import PAGE_REASONS
from incdbscan.stream.texts import TEXT

Shape = dict[str, Field]

ROLES = ("absent", "noise", "border", "core")  # by incdbscan.Role
CAUSES = ("insert", "delete", "expire", "neighbour")
PAGE_KINDS = ("episode_opened", "episode_escalated")
EPISODE_KINDS = ("episode_closed", *PAGE_KINDS)
ALERT_KINDS = (*EPISODE_KINDS, "noise", "new_cluster", "retracted")
RECORD_KINDS = ("point", *EVENT_KINDS, *ALERT_KINDS, "summary")  # in the kernels' order
RECORD_TYPES = ("point", *["cluster"] * len(EVENT_KINDS), *["alert"] * len(ALERT_KINDS), "summary")
GROUPS = {
    "points": ("point",),
    "clusters": EVENT_KINDS,
    "alerts": ALERT_KINDS,
    "summaries": ("summary",),
    "pages": EPISODE_KINDS,
}

HEAD = ("type", "key", "step", "time")
OWN_FIELDS = {
    "point": "id label role old_label old_role cause fields",
    **dict.fromkeys(EVENT_KINDS, "kind label other size centroid"),
    "episode_closed": "kind episode alerts score first_step last_step first_time last_time pages absorbed",
    **dict.fromkeys(PAGE_KINDS, "kind episode page reason score id label values fields why message"),
    "noise": "kind id score episode values fields why",
    "new_cluster": "kind label size episode centroid fields",
    "retracted": "kind id label episode values fields",
    "summary": "label size cores centroid bounds since recent example outline",
}


class Message(Field):
    def type(self, layout: Layout) -> pa.DataType:
        return TEXT

    def value(self, log: RecordLog, row: int, record: Row) -> Any:
        shape = shapes(log.layout)[record[PLACES["kind"]]]
        page = {name: field.value(log, row, record) for name, field in shape.items() if name != "message"}
        return page_message(page, log.layout.window)


@lru_cache(maxsize=64)
def fields(layout: Layout) -> Shape:
    """All that records can have, in the order of a table's columns."""
    every: Shape = {
        "type": Word("kind", RECORD_TYPES),
        "key": Key(),
        "step": Number("steps.number"),
        "time": Time("steps.time"),
        "kind": Word("kind", RECORD_KINDS),
        "id": Id(),
        "label": Number("label"),
        "role": Word("role", ROLES),
        "old_label": Number("old_label"),
        "old_role": Word("old_role", ROLES),
        "cause": Word("cause", CAUSES),
        "other": Number("other", none=NONE),
        "size": Number("size"),
        "episode": Number("details.episode.number", none=NONE),
        "alerts": Number("details.episode.alerts"),
        "score": Number("score", pa.float64()),
        **{name: Number(f"details.episode.{name}") for name in ("first_step", "last_step")},
        **{name: Time(f"details.episode.{name}") for name in ("first_time", "last_time")},
        "idle": Flag(),
        "pages": Number("details.episode.pages"),
        "absorbed": Number("details.absorbed", pa.bool_()),
        "page": Flag(),
        "reason": Word("details.reason", PAGE_REASONS),
        "message": Message(),
        "values": Vector(),
        "fields": Kept(),
        "why": Why(),
        "centroid": Vector(),
        "bounds": Bounds(),
        **{name: Number(f"details.{name}") for name in ("cores", "recent")},
        "since": (Time if layout.timed else Number)("details.since", none=NO_TIME),
        "example": Example(),
        "outline": Outline(),
    }
    used = {
        "key": layout.keyed,
        "idle": layout.idles,
        "fields": layout.keep,
        "outline": len(layout.shown) == 2,
    }
    used |= dict.fromkeys(("time", "first_time", "last_time"), layout.timed)
    used |= dict.fromkeys(("values", "centroid", "bounds"), layout.shown)
    return {name: field for name, field in every.items() if used.get(name, True)}


@lru_cache(maxsize=64)
def shapes(layout: Layout) -> list[Shape]:
    """By kind; and then the same again, as they are when an idle key is emptied."""
    usable, found = fields(layout), []
    for more in ((), ("idle",)):
        for kind in RECORD_KINDS:
            shape = {
                name: usable[name] for name in (*HEAD, *OWN_FIELDS[kind].split(), *more) if name in usable
            }
            found.append(shape | {"label": Number("label", none=NONE)} if kind in PAGE_KINDS else shape)
    return found


class DictReader(NamedTuple):
    """Makes one kind's dicts: first every field from its cell at once, and then those that need more."""

    pick: Callable[[Row], tuple[Any, ...]]
    names: tuple[str, ...]
    converted: list[tuple[str, Callable[[RecordLog, int, Row], Any]]]


@lru_cache(maxsize=64)
def dict_readers(layout: Layout) -> list[DictReader]:
    return [
        DictReader(
            itemgetter(*(field.plain_place or 0 for field in shape.values())),
            tuple(shape),
            [(name, field.value) for name, field in shape.items() if field.plain_place is None],
        )
        for shape in shapes(layout)
    ]
