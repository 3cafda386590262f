"""An exactly-once Quix Streams app that copies a topic. It runs in the peers' own environment."""

import sys
import time

from quixstreams import Application


def main(address: str, source: str, target: str, events: int) -> float:
    """Seconds from its first message to its last, which leaves out its start and its last commit."""
    app = Application(
        address,
        consumer_group=target,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        loglevel="ERROR",
        on_message_processed=lambda _topic, _partition, offset: note(offset),
    )
    times = []

    def note(offset: int) -> None:
        if offset in (0, events - 1):
            times.append(time.perf_counter())
            if offset:
                app.stop()

    app.dataframe(app.topic(source)).to_topic(app.topic(target))
    app.run()
    return times[1] - times[0]


if __name__ == "__main__":
    address, source, target, events = sys.argv[1:]
    print(main(address, source, target, int(events)))
