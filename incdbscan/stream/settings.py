"""Everything that decides what a stream makes of its events."""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal

import tomlkit

from incdbscan.engine.inputs import LARGEST_MIN_SAMPLES, longitude_first
from incdbscan.engine.metrics import METRICS, SPHERE_METRICS, Metric
from incdbscan.errors import InputError
from incdbscan.stream.columns import Wanted
from incdbscan.stream.debezium import DELETED, OPERATION
from incdbscan.stream.names import parts_of
from incdbscan.stream.numbers import DECIMALS
from incdbscan.stream.positions import position_names
from incdbscan.stream.spans import Span, format_span, span_length
from incdbscan.stream.times import check_time_format

FittedScale = Literal["standard", "robust"]
Scale = tuple[float, ...] | FittedScale

FITTED_SCALES: tuple[FittedScale, ...] = ("standard", "robust")
USUAL_RECORDS = ("points", "clusters", "alerts")
RECORD_GROUPS = (*USUAL_RECORDS, "summaries", "pages")
PAGE_REASONS = ("outlier", "surge", "new_cluster", "silence")  # in the kernels' order
BUDGET_WITHOUT_TIMES = 2000
SUMMARIES_A_WINDOW = 60
SUMMARY_EVENTS_WITHOUT_WINDOW = 1000
WARM_UP_WITHOUT_WINDOW = 1000
MAX_LAGS = 10_000
USUAL_SCALE_EVENTS = 10_000
MAX_SCALE_EVENTS = 100_000_000
# A saved state goes on with any other settings. These recluster its points, and so must be asked for.
RECLUSTERING_SETTINGS = ("eps", "min_samples", "window")
FIXED_SETTINGS = ("features", "metric", "p", "id", "time", "key", "scale", "lags", "baseline")


@dataclass(frozen=True)
class Fields:
    """The parts of an event, and how they are written. With `timed` and no `time`, timestamps stand in."""

    features: tuple[str, ...] = ()
    id: str | None = None
    time: str | None = None
    key: str | None = None
    timed: bool = False
    time_format: str | None = None
    decimal: tuple[str, ...] = ()  # one for all features, or one for each
    extra: tuple[str, ...] = ()  # further fields, to be read as text
    debezium: bool | None = None  # whether `d` and `__deleted` mark deletes outside an envelope
    keep: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()  # numbers that stand for no value
    geo: bool = False  # whether the features are a position in degrees

    def __post_init__(self) -> None:
        fitting = set(self.decimal) <= set(DECIMALS) and len(self.decimal) in (0, 1, len(self.features))
        _require(fitting, "`decimal` takes point or comma, once or for each of the `features`")
        if self.time_format is not None:
            check_time_format(self.time_format)

    @property
    def decimals(self) -> tuple[str | None, ...]:
        return self.decimal if len(self.decimal) > 1 else (self.decimal or (None,)) * len(self.features)

    @cached_property
    def position(self) -> str | None:
        """The one feature that holds a latitude and a longitude."""
        return self.features[0] if self.geo and len(self.features) == 1 else None

    @cached_property
    def required(self) -> tuple[str, ...]:
        named = (*self.features, self.time, self.id, self.key, *self.extra)
        return tuple(dict.fromkeys(name for name in named if name is not None))

    @cached_property
    def heeds_flat_deletes(self) -> bool:
        """Whether they delete, or are refused as ambiguous. With no id, nothing could be deleted."""
        return self.id is not None if self.debezium is None else self.debezium

    @cached_property
    def wanted(self) -> Wanted:
        verbatim = {name for name in (self.id, self.key, *self.extra) if name is not None}
        marks = [OPERATION, DELETED] if self.heeds_flat_deletes else [OPERATION]
        arrays = {name for name in self.features if name != self.position}
        parts = [*parts_of(self.time or ""), *(position_names(self.position) if self.position else ())]
        return Wanted(
            tuple(dict.fromkeys([*self.required, *parts, *marks, *self.keep])), verbatim, arrays, self.keep
        )


@dataclass(frozen=True)
class Settings:
    """Checked values. Each has the name of its keyword and option; `baseline` holds the file's content."""

    features: tuple[str, ...]
    eps: float
    min_samples: int = 5
    metric: str = "euclidean"
    p: float | None = None
    window: Span | None = None
    id: str | None = None
    time: str | None = None
    key: str | None = None
    scale: Scale | None = None
    scale_events: int | None = None
    lags: int = 1
    keep: tuple[str, ...] = ()
    emit: tuple[str, ...] = USUAL_RECORDS
    warm_up: Span | None = None
    episode_gap: Span = 100
    min_score: float = 0.0
    page_on: tuple[str, ...] = ("outlier", "silence")
    page_floor: float | str | None = None  # a score, or a share such as "1.5%"
    page_budget: Span | None = None
    summary_every: Span | None = None
    min_size: int = 0
    min_age: Span = 0
    max_future: timedelta = timedelta(hours=1)
    idle: Span | Literal["never"] | None = None
    time_format: str | None = None
    decimal: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()
    debezium: bool | None = None
    baseline: bytes | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_model()
        self._check_features()
        self._check_output()
        self._check_paging()

    @cached_property
    def timed(self) -> bool:
        spans = (
            self.window,
            self.warm_up,
            self.episode_gap,
            self.idle,
            self.page_budget,
            self.summary_every,
            self.min_age,
        )
        return self.time is not None or any(isinstance(span, timedelta) for span in spans)

    @cached_property
    def fields(self) -> Fields:
        named = self.features, self.id, self.time, self.key, self.timed, self.time_format, self.decimal
        return Fields(
            *named, debezium=self.debezium, missing=self.missing, geo=self.metric == "geo", keep=self.keep
        )

    @property
    def on_sphere(self) -> bool:
        return self.metric in SPHERE_METRICS

    @property
    def warm_up_span(self) -> Span:
        """How long a clustering raises no alert. A baseline is warm from the start."""
        if self.warm_up is not None:
            return self.warm_up
        if self.baseline is not None:
            return 0
        if isinstance(self.window, int):
            return self.window + self.lags - 1
        return self.window or WARM_UP_WITHOUT_WINDOW

    @property
    def idle_span(self) -> Span | None:
        """How long a key may be silent before it is emptied."""
        if self.idle is None:
            return self.window if self.key is not None and isinstance(self.window, timedelta) else None
        return None if self.idle == "never" else self.idle

    @property
    def floor(self) -> tuple[float, bool]:
        """The least that may page as an outlier, and whether that is a share of the range."""
        if isinstance(self.page_floor, str):
            return float(self.page_floor.removesuffix("%")) / 100, True
        return max(self.min_score, 1.0) if self.page_floor is None else self.page_floor, False

    @property
    def budget_span(self) -> Span:
        return self.page_budget or (timedelta(days=1) if self.timed else BUDGET_WITHOUT_TIMES)

    @property
    def summary_span(self) -> Span:
        if self.summary_every or self.window is None:
            return self.summary_every or SUMMARY_EVENTS_WITHOUT_WINDOW
        return self.window // SUMMARIES_A_WINDOW or (1 if isinstance(self.window, int) else self.window)

    def to_toml(self, **others: object) -> str:
        """A config file: options not at their defaults, and the `others` that are set."""
        options = {
            field.name: plain(value)
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) != field.default and field.name != "baseline"
        }
        options |= {name: value for name, value in others.items() if value is not None}
        return tomlkit.dumps(options)

    def plain(self) -> dict[str, Any]:
        return {field.name: plain(getattr(self, field.name)) for field in dataclasses.fields(self)}

    def value_names(self, widths: tuple[int, ...] | None) -> list[str]:
        """A name for each value of an event. An array's elements are `name.0`, `name.1` and so on."""
        if self.fields.position is not None:
            return [f"{self.fields.position}.lat", f"{self.fields.position}.lon"]
        pairs = zip(self.features, widths or (1,) * len(self.features), strict=True)
        return [f"{name}.{at}" if width > 1 else name for name, width in pairs for at in range(width)]

    def _check_model(self) -> None:
        _require(0 < self.eps < math.inf, f"`eps` must be a positive number, not {self.eps}")
        _require_count("min_samples", self.min_samples, LARGEST_MIN_SAMPLES)
        _require(
            self.metric in METRICS,
            f"`metric` must be one of {', '.join(METRICS)}, not {self.metric!r}",
        )
        if self.metric == "minkowski":
            _require(self.p is not None and self.p >= 1, "`metric` minkowski needs `p`, of at least 1")
        else:
            _require(self.p is None, "`p` goes with `metric` minkowski only")
        _require(self.window is None or span_length(self.window) > 0, "`window` must be more than 0")
        _require(self.idle_span is None or span_length(self.idle_span) > 0, "`idle` must be more than 0")
        try:
            Metric(self.metric, self.eps, self.p)
        except ValueError as error:
            raise InputError(str(error)) from None

    def _check_features(self) -> None:
        width = len(self.fields.features)
        _require(width > 0 and all(self.features), "`features` needs names, such as x,y")
        _require(len(set(self.features)) == width, "`features` names a field twice")
        _require_count("lags", self.lags, MAX_LAGS)
        if self.scale_events is not None:
            _require_count("scale_events", self.scale_events, MAX_SCALE_EVENTS)
        if self.on_sphere:
            _require(
                width == 2 or self.fields.position is not None,
                f"`metric` {self.metric} needs two `features`: latitude, then longitude",
            )
            _require(
                self.scale is None and self.lags == 1,
                f"`metric` {self.metric} takes neither `scale` nor `lags`",
            )
            _require(
                not longitude_first(self.features),
                f"`metric` {self.metric} takes latitude first: `features` {','.join(self.features[::-1])}",
            )
        if isinstance(self.scale, tuple):
            _require(len(self.scale) == width, f"`scale` needs a divisor for each of the {width} features")
            _require(all(0 < by < math.inf for by in self.scale), "the divisors of `scale` must be positive")
        else:
            _require(self.scale in (None, *FITTED_SCALES), "`scale` must be standard, robust or divisors")

    def _check_output(self) -> None:
        unknown = ", ".join(repr(group) for group in self.emit if group not in RECORD_GROUPS)
        _require(not unknown, f"`emit` takes {', '.join(RECORD_GROUPS)} or none, not {unknown}")
        _require(self.min_score >= 0, f"`min_score` must be 0 or more, not {self.min_score}")
        _require(all(self.keep) and len(set(self.keep)) == len(self.keep), "`keep` needs names, each once")
        _require(
            0 <= self.min_size <= LARGEST_MIN_SAMPLES,
            f"`min_size` must be a count of points, not {self.min_size}",
        )
        for name, span in {"summary_every": self.summary_every, "page_budget": self.page_budget}.items():
            _require(span is None or span_length(span) > 0, f"`{name}` must be more than 0")

    def _check_paging(self) -> None:
        unknown = ", ".join(repr(reason) for reason in self.page_on if reason not in PAGE_REASONS)
        _require(not unknown, f"`page_on` takes {', '.join(PAGE_REASONS)} or none, not {unknown}")
        _require(
            self.baseline is None or {"surge", "new_cluster"}.isdisjoint(self.page_on),
            "events join no cluster of a `baseline`, so `page_on` can be neither surge nor new_cluster",
        )
        _require(self.floor[0] > 0, f"`page_floor` must be more than 0, not {self.page_floor}")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def _require_count(name: str, count: int, largest: int) -> None:
    _require(1 <= count <= largest, f"`{name}` must be from 1 to {largest:,}, not {count}")


def plain(value: object) -> object:
    """A setting as a JSON or TOML value."""
    if isinstance(value, timedelta):
        return format_span(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()[:16]
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    return float(value) if isinstance(value, float) else value  # NumPy's floats are no JSON values
