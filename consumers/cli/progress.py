"""Reading ahead of the engine, with a progress bar."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

from consumers.cli.history import History
from incdbscan.stream import Events


def progress(past: History, bar: bool = True) -> Generator[Events, None, None]:
    """The batches, each read on a second thread while the one before is in use.

    The bar shows only on a terminal. Close this iterator before the history, so that no read is under way.
    """
    batches = past.batches
    meter = tqdm(unit=" events", unit_scale=True, leave=False, disable=None if bar else True, delay=0.5)
    with ThreadPoolExecutor(1, "read") as reader, meter:
        events = next(batches, None)  # On this thread, so that Ctrl-C can stop the sort of a large file.
        meter.total = past.reader.rows
        while events is not None:
            following = reader.submit(next, batches, None)
            yield events
            meter.update(len(events))
            events = following.result()
