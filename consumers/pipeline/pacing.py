"""Feeding a pipeline in portions whose records fit in memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from consumers.pipeline.events import Events
from consumers.pipeline.pipeline import Outcome, Pipeline

FIRST_PORTION = 8192
CHANGES_A_PORTION = 1 << 17
COORDINATES_A_PORTION = 1 << 22


def paced(
    pipeline: Pipeline, batches: Iterable[Events], now: np.datetime64 | None = None
) -> Iterator[Outcome]:
    """The outcomes of a whole replay, `finish` included.

    Where clusters keep merging and splitting, one event relabels thousands of points. So each portion's size
    follows from how many changes the one before made. A rejection's `row` counts within its portion.
    """
    largest = max(1, COORDINATES_A_PORTION // (len(pipeline.settings.features) * pipeline.settings.lags))
    size = min(FIRST_PORTION, largest)
    for events in batches:
        start = 0
        while start < len(events):
            portion = events.take(slice(start, start + size))
            outcome = pipeline.process(portion, now)
            yield outcome
            start += len(portion)
            fitting = CHANGES_A_PORTION * len(portion) // (len(outcome.records.points) + 1)
            size = max(1, min(2 * size, fitting, largest))
    yield pipeline.finish()
