"""The page of a backtest: the ranking, one setting's timeline, and the winner's config."""

from pathlib import Path

from consumers.backtest.ranking import Ranking
from consumers.backtest.results import activity_table, amount, quality_table, share, swept, winner_table
from consumers.backtest.trial import BacktestInput, Trial
from consumers.web.backtest_timeline import timeline_blocks
from consumers.web.page import Block, Caution, Code, Facts, Section, TableBlock, write_page
from incdbscan.stream import Settings


def write_report(
    path: str | Path, ranking: Ranking, inputs: BacktestInput, source: str, config: str | None
) -> None:
    winner, shown = ranking.winner, ranking.trials[0]
    notes: list[Block] = [ranking.rule, *map(Caution, ranking.cautions)]
    timeline = timeline_blocks(shown.settings, inputs)
    if winner:
        sections = [
            _verdict(winner, ranking.by_incidents, notes),
            Section("The winner's timeline", timeline),
            Section("Ranking", _tables(ranking)),
        ]
    else:
        sections = [
            Section("Settings", [*notes, *_tables(ranking)]),
            Section(f"Timeline of {_name(shown.settings)}", timeline),
        ]
    if config:
        sections.append(Section("The winner's config", ["Save it, and pass it to --config.", Code(config)]))
    features = ", ".join(shown.settings.features)
    lead = f"{inputs.recording.count:,} events of {features}. Settings tried: {len(ranking.trials):,}."
    write_page(path, f"Backtest of {Path(source).name}", sections, lead)


def _verdict(winner: Trial, by_incidents: bool, notes: list[Block]) -> Section:
    assert winner.quality is not None
    later = winner.quality.later
    found, paging = later.own
    if by_incidents:
        figures = {
            "Incidents caught": f"{paging.caught:,} of {later.incidents:,}",
            "False pages": amount(paging.false_pages),
        }
    else:
        figures = {"Precision": share(found.precision), "Recall": share(found.recall)}
    figures |= {"F1": share(found.f1), "AUC": share(found.auc)}
    blocks = list(notes)
    if later.judged_share:
        blocks += [
            "On the later part, which had no say in the choice and so is the fairer guide:",
            Facts(figures),
        ]
    return Section(f"Winner: {_name(winner.settings)}", [*blocks, TableBlock(*winner_table(winner))])


def _tables(ranking: Ranking) -> list[Block]:
    highlight = 0 if ranking.winner else None
    blocks: list[Block] = []
    if ranking.trials[0].quality is not None:
        blocks += [
            "Over the whole history, unless a column says otherwise. An incident is caught by a page "
            "during it; a page at any other time is false. AP is average precision.",
            TableBlock(*quality_table(ranking), highlight),
        ]
    return [
        *blocks,
        "Clusters is the mean number alive, noise the share of events that arrived as noise, and churn the "
        "number of live points that an event relabels.",
        TableBlock(*activity_table(ranking), highlight),
    ]


def _name(settings: Settings) -> str:
    return ", ".join(f"{name.replace('_', '-')} {value}" for name, value in swept(settings).items())
