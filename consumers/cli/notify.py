"""`incdbscan notify`: pages, from a topic to people."""

from datetime import timedelta
from typing import Any

import click

from consumers.cli.command import command
from consumers.cli.connection import connection_from, connection_options
from consumers.cli.signals import on_first_signal
from consumers.cli.values import DURATION


@command
@click.option("--topic", required=True, metavar="TOPIC", help="The service's --alerts, or else its --output.")
@click.option(
    "--group", required=True, metavar="NAME", help="Remembers what was sent. Not the service's own."
)
@click.option(
    "--to",
    required=True,
    multiple=True,
    metavar="URL",
    help="A webhook, or an Apprise URL such as slack://, pagerduty:// or mailto://. May be repeated.",
)
@click.option("--digest-every", type=DURATION, default="1m", help="In a storm, send one message this often.")
@click.option("--stop-at-end", is_flag=True, help="Exit once the pages that are there now have been sent.")
@connection_options
def notify(
    topic: str, group: str, to: tuple[str, ...], digest_every: timedelta, stop_at_end: bool, **arguments: Any
) -> None:
    """Send the committed pages in a topic, each at least once.

    A URL often holds a secret, so prefer the variable INCDBSCAN_TO to the flag.

    \b
    Example:
      incdbscan notify --topic alerts --group on-call --to https://example.com/hook
    """
    from consumers.kafka.logs import start_logging
    from consumers.notify.outbox import Outbox
    from consumers.notify.receiver import Receiver
    from consumers.notify.relay import Relay

    outboxes = [
        Outbox(Receiver(url, number), digest_every.total_seconds()) for number, url in enumerate(to, 1)
    ]
    relay = Relay(connection_from(arguments), topic, group, outboxes, stop_at_end)
    start_logging("info")
    on_first_signal(relay.stop)
    relay.run()
