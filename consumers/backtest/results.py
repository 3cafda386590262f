"""A ranking as tables: one of numbers for a file, and small ones of text for people."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from consumers.backtest import CLUSTERING_SETTINGS, SWEPT
from consumers.backtest.quality import Quality, Score
from consumers.backtest.ranking import Ranking
from consumers.backtest.trial import Trial
from consumers.text_table import TextTable
from incdbscan.stream import Settings, format_span

DELAY_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


def result_table(ranking: Ranking) -> pa.Table:
    """A row for each setting."""
    rows = [
        {"rank": rank if ranking.winner else None}
        | swept(trial.settings)
        | trial.activity._asdict()
        | _quality_columns(trial)
        | swept(trial.settings, SWEPT)
        for rank, trial in enumerate(ranking.trials, 1)
    ]
    return pa.Table.from_pylist(rows)


def summary(ranking: Ranking, config: str | None) -> str:
    parts = [str(activity_table(ranking))]
    if ranking.trials[0].quality is not None:
        parts.append(str(quality_table(ranking)))
    parts.append("\n".join([ranking.rule, *ranking.cautions]))
    if ranking.winner and config:
        parts += [str(winner_table(ranking.winner)), f"The winner's config:\n{config.rstrip()}"]
    return "\n\n".join(parts)


def swept(settings: Settings, names: Sequence[str] = CLUSTERING_SETTINGS) -> dict[str, Any]:
    """Options that a sweep varies, spelt as on the command line."""
    spelt = settings.plain() | {
        "window": "all" if settings.window is None else format_span(settings.window),
        "episode_gap": format_span(settings.episode_gap),
        "page_budget": format_span(settings.budget_span),
        "page_floor": str(settings.page_floor or settings.floor[0]).removesuffix(".0"),
    }
    return {name: _joined(spelt[name]) for name in names}


def _joined(value: Any) -> Any:
    return (
        ",".join(map(str, value)) or "none" if isinstance(value, list) else "none" if value is None else value
    )


def activity_table(ranking: Ranking) -> TextTable:
    timed = ranking.trials[0].timed
    rows = []
    for cells, trial in zip(_setting_cells(ranking.trials), ranking.trials, strict=True):
        activity = trial.activity
        cells |= {
            "alerts": f"{activity.alerts:,}",
            "episodes": f"{activity.episodes:,}",
            "pages": f"{activity.pages:,}",
        }
        if timed:
            cells["alerts/day"] = amount(activity.alerts_per_day)
            cells["pages/day"] = amount(activity.pages_per_day)
        cells |= {"clusters": f"{activity.clusters:,.1f}", "noise": f"{activity.noise_share:.1%}"}
        rows.append(cells | {"churn": share(activity.churn), "events/s": amount(activity.events_per_second)})
    return _text_table(rows)


def quality_table(ranking: Ranking) -> TextTable:
    """Each setting on the whole of history, with the two figures that can rank it on the earlier part."""
    rows = []
    for cells, trial in zip(_setting_cells(ranking.trials), ranking.trials, strict=True):
        assert trial.quality is not None
        whole, earlier, _ = trial.quality
        if ranking.by_incidents:
            cells["earlier caught"] = _caught(earlier.own, earlier)
            cells["earlier false"] = amount(earlier.own.paging.false_pages)
        else:
            cells["earlier F1"] = share(earlier.own.detection.f1)
        rows.append(cells | _score_cells(whole.own, whole, trial.timed))
    return _text_table(rows)


def winner_table(winner: Trial) -> TextTable:
    """The winner on each part, and the baselines on the part that had no say in picking it."""
    assert winner.quality is not None
    _, earlier, later = winner.quality
    scores = {
        "winner, earlier part": (earlier.own, earlier),
        "winner, later part": (later.own, later),
        "always alerting, later": (later.always, later),
        "random alerting, later": (later.random, later),
    }
    return _text_table([{"": name} | _score_cells(*scored, winner.timed) for name, scored in scores.items()])


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


def _quality_columns(trial: Trial) -> dict[str, float | None]:
    columns: dict[str, float | None] = {}
    for prefix, quality in zip(("", "earlier_", "later_"), trial.quality or (), strict=False):
        paging = quality.own.paging
        part = quality.own.detection._asdict() | {
            "incidents": quality.incidents,
            "caught": paging.caught,
            "delay_seconds" if trial.timed else "delay_events": paging.delay,
            "false_episodes": paging.false_pages,
            "always_f1": quality.always.detection.f1,
            "random_f1": quality.random.detection.f1,
            "random_caught": quality.random.paging.caught,
        }
        columns |= {prefix + name: value for name, value in part.items()}
    return columns or dict.fromkeys(("precision", "recall", "f1", "auc"))


def _setting_cells(trials: Sequence[Trial]) -> list[dict[str, str]]:
    """`eps`, and the other options in which the settings differ."""
    options = [swept(trial.settings, SWEPT) | {"eps": f"{trial.settings.eps:.12g}"} for trial in trials]
    names = [name for name in options[0] if name == "eps" or len({each[name] for each in options}) > 1]
    return [{name.replace("_", "-"): str(each[name]) for name in names} for each in options]


def _score_cells(score: Score, quality: Quality, timed: bool) -> dict[str, str]:
    cells = dict(zip(("precision", "recall", "F1", "AUC", "AP"), map(share, score.detection), strict=True))
    return cells | {
        "caught": _caught(score, quality),
        "delay": _delay(score.paging.delay, timed),
        "false pages": amount(score.paging.false_pages),
    }


def _caught(score: Score, quality: Quality) -> str:
    return f"{amount(score.paging.caught)}/{quality.incidents:,}"


def _delay(delay: float | None, timed: bool) -> str:
    if delay is None or not timed:
        return amount(delay)
    unit, seconds = next((pair for pair in DELAY_UNITS if delay >= pair[1]), DELAY_UNITS[-1])
    return f"{amount(round(delay / seconds, 1))} {unit}"


def _text_table(rows: Sequence[dict[str, str]]) -> TextTable:
    return TextTable(list(rows[0]), [list(row.values()) for row in rows])
