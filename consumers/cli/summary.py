"""What a replay says when it ends."""

from collections import Counter
from collections.abc import Sequence

from consumers.cli.history import History
from consumers.errors import InputError
from consumers.pipeline import Outcome, Pipeline, Rejection, format_span

FAULTS = {
    "invalid": "unusable events",
    "future": "events dated in the future",
    "late": "late events",
    "unknown_id": "deletes of an id that is not live",
}
# Whether an event is late, or its id still live, depends on the window. That is no fault of the row.
BAD_ROWS = ("invalid", "future")


class Refusals:
    """Counts the events that the pipeline refuses. If `strict`, a bad row stops the run."""

    def __init__(self, past: History, strict: bool) -> None:
        self._past, self._strict = past, strict
        self._counts: Counter[str] = Counter()
        self._first: dict[str, Rejection] = {}

    def observe(self, outcome: Outcome) -> None:
        self.count(outcome.rejected)

    def count(self, rejected: Sequence[Rejection]) -> None:
        for rejection in rejected:
            if self._strict and rejection.kind in BAD_ROWS:
                raise InputError(f"{self._describe(rejection)}. --skip-bad-rows skips such rows")
            self._counts[rejection.kind] += 1
            self._first.setdefault(rejection.kind, rejection)

    def lines(self) -> list[str]:
        unread = [f"Skipped unreadable rows: {self._past.skipped:,}"] if self._past.skipped else []
        return unread + [
            f"Skipped {FAULTS[kind]}: {count:,}, first at {self._describe(self._first[kind])}"
            for kind, count in self._counts.items()
        ]

    def _describe(self, rejection: Rejection) -> str:
        return f"{self._past.place(rejection.position)}: {rejection.reason}"


def summary(pipeline: Pipeline, seconds: float) -> list[str]:
    stats, settings = pipeline.stats, pipeline.settings
    keys = f", under {_count(stats.keys, 'key')}" if settings.key else ""
    lines = [f"Events:   {stats.steps:,} in {seconds:.2f} s ({stats.steps / seconds:,.0f} a second){keys}"]
    if settings.baseline is None:
        live = f"{_count(stats.points, 'point')}, {_count(stats.clusters, 'cluster')}"
        changes = f"{_count(stats.split, 'split')}, {_count(stats.merged, 'merge')}"
        lines.append(f"Now:      {live}, {stats.noise / max(stats.points, 1):.1%} noise")
        lines.append(f"Clusters: {stats.born:,} born, {changes}, {stats.died:,} died")
    lines.append(f"Alerts:   {_alerts(pipeline)}")
    if isinstance(settings.scale, str) and (divisors := pipeline.divisors()):
        lines.append(f"Scale:    {','.join(f'{divisor:.6g}' for divisor in divisors)}")
    return lines


def _alerts(pipeline: Pipeline) -> str:
    alerts = pipeline.stats.alerts
    if not pipeline.stats.warm_steps:
        warm_up = pipeline.settings.warm_up_span
        unit = " events" if isinstance(warm_up, int) else ""
        return f"none, as the stream ended within the --warm-up of {format_span(warm_up)}{unit}"
    still_open = alerts["episode_opened"] - alerts["episode_closed"]
    return (
        f"{alerts['noise']:,} noise ({alerts['retracted']:,} retracted) and "
        f"{_count(alerts['new_cluster'], 'new cluster')}, in {_count(alerts['episode_opened'], 'episode')}"
    ) + (f" ({still_open:,} still open)" if still_open else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
