"""Everything that decides what the pipeline makes of a stream."""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import msgspec

import incdbscan
from consumers.errors import InputError
from consumers.pipeline.spans import Span, format_span, span_length

FittedScale = Literal["standard", "robust"]
Scale = tuple[float, ...] | FittedScale

FITTED_SCALES: tuple[FittedScale, ...] = ("standard", "robust")
RECORD_GROUPS = ("points", "clusters", "alerts")
SPHERE_METRICS = ("geo", "haversine")
WARM_UP_WITHOUT_WINDOW = 1000
MAX_LAGS = 10_000


@dataclass(frozen=True)
class Fields:
    """The parts of an event that a reader must deliver.

    With `timed` and no `time`, the times are the messages' own timestamps.
    """

    features: tuple[str, ...]
    id: str | None = None
    time: str | None = None
    key: str | None = None
    timed: bool = False


@dataclass(frozen=True)
class Settings:
    """Each field is the command-line option of the same name; `baseline` holds the file's contents."""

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
    scale_events: int = 10_000
    lags: int = 1
    emit: tuple[str, ...] = RECORD_GROUPS
    warm_up: Span | None = None
    episode_gap: Span = 100
    min_score: float = 0.0
    max_future: timedelta = timedelta(hours=1)
    baseline: bytes | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_model()
        self._check_features()
        self._check_output()

    @property
    def timed(self) -> bool:
        spans = (self.window, self.warm_up, self.episode_gap)
        return self.time is not None or any(isinstance(span, timedelta) for span in spans)

    @property
    def fields(self) -> Fields:
        return Fields(self.features, self.id, self.time, self.key, self.timed)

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

    def to_toml(self, **others: object) -> str:
        """A file for `--config`: options not at their defaults, and the `others` that are set."""
        options = {
            field.name: plain(value)
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) != field.default and field.name != "baseline"
        }
        options |= {name: value for name, value in others.items() if value is not None}
        return msgspec.toml.encode(options).decode()

    def identity(self) -> dict[str, Any]:
        """The settings that a saved state depends on, as JSON values."""
        names = [field.name for field in dataclasses.fields(self) if field.name not in ("emit", "max_future")]
        return {name: plain(getattr(self, name)) for name in names}

    def _check_model(self) -> None:
        _require(0 < self.eps < math.inf, f"--eps must be a positive number, not {self.eps}")
        _require(self.min_samples >= 1, f"--min-samples must be at least 1, not {self.min_samples}")
        _require(
            self.metric in incdbscan.METRICS,
            f"--metric must be one of {', '.join(incdbscan.METRICS)}, not {self.metric!r}",
        )
        if self.metric == "minkowski":
            _require(self.p is not None and self.p >= 1, "--metric minkowski needs --p, of at least 1")
        else:
            _require(self.p is None, "--p goes with --metric minkowski only")
        _require(self.window is None or span_length(self.window) > 0, "--window must be more than 0")

    def _check_features(self) -> None:
        width = len(self.features)
        _require(width > 0 and all(self.features), "--features needs names, such as --features x,y")
        _require(len(set(self.features)) == width, "--features names a field twice")
        _require(1 <= self.lags <= MAX_LAGS, f"--lags must be from 1 to {MAX_LAGS:,}, not {self.lags}")
        _require(self.scale_events >= 1, f"--scale-events must be at least 1, not {self.scale_events}")
        if self.metric in SPHERE_METRICS:
            _require(width == 2, f"--metric {self.metric} needs two --features: latitude, then longitude")
            _require(
                self.scale is None and self.lags == 1,
                f"--metric {self.metric} takes neither --scale nor --lags",
            )
        if isinstance(self.scale, tuple):
            _require(len(self.scale) == width, f"--scale needs a divisor for each of the {width} features")
            _require(all(0 < by < math.inf for by in self.scale), "--scale's divisors must be positive")
        else:
            _require(self.scale in (None, *FITTED_SCALES), "--scale must be standard, robust or divisors")

    def _check_output(self) -> None:
        unknown = ", ".join(repr(group) for group in self.emit if group not in RECORD_GROUPS)
        _require(not unknown, f"--emit takes {', '.join(RECORD_GROUPS)} or none, not {unknown}")
        _require(self.min_score >= 0, f"--min-score must be 0 or more, not {self.min_score}")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def plain(value: object) -> object:
    """A setting as a JSON or TOML value."""
    if isinstance(value, timedelta):
        return format_span(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()[:16]
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    return float(value) if isinstance(value, float) else value  # NumPy's floats are no JSON values
