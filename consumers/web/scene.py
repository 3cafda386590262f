"""What the viewer shows at one moment, whether it comes from a history or from a service's topics."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import structs

from consumers.web.resources import packed
from incdbscan.stream import EPISODE_KINDS

Record = dict[str, Any]

ALL_KEYS = ""
ADDED_FIELDS = ("number", "at", "place")  # what the viewer's alerts have beyond their records
MAX_KEYS = 1_000  # to choose from
MAX_MARKED_ALERTS = 100
MARKED_AMONG_POINTS = 20  # which show the rest of the noise
MAX_RECENT_ALERTS = 1_000
MAX_EPISODE_RECORDS = 1_000
MAX_MOMENTS = 200
MOMENT_BYTES = 100_000


class Axes(msgspec.Struct, frozen=True):
    """How a record finds its place. `names` are the values on x and y.

    map        a longitude and a latitude, in `degrees` each
    plane      two values
    series     time or steps, and one value
    projected  the record's `place`
    sizes      a cluster's start and size, for records that have no values
    """

    kind: Literal["map", "plane", "series", "projected", "sizes"]
    names: Sequence[str] = ()
    note: str = ""
    degrees: float = 1.0
    aspect: float | None = None  # how much longer a unit of y is drawn than one of x


class Room(NamedTuple):
    """The most that a scene may have."""

    clusters: int
    points: int

    @classmethod
    def within(cls, budget: int) -> "Room":
        """What might fit in so many bytes, packed."""
        return cls(min(budget // 300, LIVE_ROOM.clusters), budget // 12)


LIVE_ROOM = Room(clusters=10_000, points=6_000)


class Scene(msgspec.Struct):
    """Clusters and points come in order of importance, so the last may be left out."""

    axes: Axes
    time: str | None
    totals: dict[str, dict[str, int]]  # by key, with ALL_KEYS first; then by caption
    clusters: Sequence[Record | msgspec.Raw]
    alerts: list[Record]
    points: dict[str, list[Any]] = {}  # columns

    def packed(self, budget: int) -> bytes:
        """In at most `budget` bytes. Clusters and keys give way only where they would take over half."""
        if len(data := packed(self)) <= budget:
            return data
        lean = _fitted(
            structs.replace(self, points={})._with_fewer_clusters, budget // (2 if self.points else 1)
        )
        return packed(_fitted(structs.replace(lean, points=self.points)._with_fewer_points, budget))

    def _with_fewer_clusters(self, share: float) -> "Scene":
        totals = {ALL_KEYS: self.totals[ALL_KEYS]} | dict(_first(list(self.totals.items()), share))
        return structs.replace(
            self, totals=totals, clusters=_first(self.clusters, share), alerts=_first(self.alerts, share)
        )

    def _with_fewer_points(self, share: float) -> "Scene":
        return structs.replace(
            self, points={name: _first(cells, share) for name, cells in self.points.items()}
        )


def _fitted(thinned: Callable[[float], Scene], budget: int) -> Scene:
    share = 1.0
    while (size := len(packed(scene := thinned(share)))) > budget and share > 1e-6:
        share *= 0.9 * budget / size
    return scene


def _first(items: Sequence[Any], share: float) -> list[Any]:
    return list(items[: int(share * len(items))])


class AlertLog:
    """The latest alerts, and the records of episodes that come first by `rank`. Each gets a `number`."""

    def __init__(self, rank: Callable[[Record], float], moment_bytes: int = MOMENT_BYTES) -> None:
        self.recent: deque[Record] = deque(maxlen=MAX_RECENT_ALERTS)
        self.episodes: list[Record] = []
        self.moments: dict[int, bytes] = {}  # the scenes of pages, by number
        self.pages = 0
        self.moment_bytes, self._rank, self._count = moment_bytes, rank, 0

    def add(self, alerts: Iterable[Record]) -> list[Record]:
        """Returns the pages among them."""
        added = []
        for alert in alerts:
            self._count += 1
            self.recent.append(alert := alert | {"number": self._count})
            if alert["kind"] in EPISODE_KINDS:
                added.append(alert)
        self.episodes = self.episodes + added
        if len(self.episodes) > MAX_EPISODE_RECORDS:
            self.episodes = sorted(self.episodes, key=self._rank)[-MAX_EPISODE_RECORDS:]
        pages = [alert for alert in added if alert.get("page")]
        self.pages += len(pages)
        return pages

    def keep_moment(self, page: Record, scene: Scene) -> None:
        self.moments[page["number"]] = scene.packed(self.moment_bytes)
        if len(self.moments) > MAX_MOMENTS:
            del self.moments[next(iter(self.moments))]

    def latest(self, key: str) -> list[Record]:
        """Newest first."""
        return [alert for alert in reversed(self.recent) if key in (ALL_KEYS, alert.get("key"))]

    def listing(self) -> dict[str, Any]:
        return {"records": self.episodes, "pages": self.pages, "moments": list(self.moments)}


def cluster_name(key: str | None, label: int) -> str:
    """As in the keys of a service's table."""
    return str(label) if key is None else f"{key}/{label}"
