"""`incdbscan run`: the live service."""

import gc
from contextlib import nullcontext
from typing import Any

import click

from consumers.cli.command import command
from consumers.cli.connection import connection_from, connection_options, registry_from, registry_option
from consumers.cli.options import settings_options
from consumers.cli.signals import on_first_signal
from consumers.cli.values import DURATION, MOMENT
from consumers.kafka.job import Job

COLLECT_AFTER_OBJECTS = 100_000  # a batch is many short-lived objects with no cycles


@command
@click.option("--input", required=True, metavar="TOPIC", help="The topic of events.")
@click.option("--output", required=True, metavar="TOPIC", help="The topic for records.")
@click.option("--group", required=True, metavar="NAME", help="The workers of one group share the work.")
@settings_options
@click.option("--alerts", metavar="TOPIC", help="A topic of their own for alerts.  [default: OUTPUT]")
@click.option("--table", metavar="TOPIC", help="Keep each live cluster's summary in this compacted topic.")
@click.option("--dead-letters", metavar="TOPIC", help="For bad events.  [default: OUTPUT.dead-letters]")
@click.option("--state-topic", metavar="TOPIC", help="For journal and snapshots.  [default: GROUP.state]")
@click.option("--from", "since", type=MOMENT, help="With no state yet, skip messages stamped earlier.")
@click.option("--stop-at-end", is_flag=True, help="Exit at the input's end, as it stood at the start.")
@click.option(
    "--reconfigure",
    is_flag=True,
    help="Cluster the live points again, if --eps, --min-samples or --window changed.",
)
@click.option(
    "--rebuild", is_flag=True, help="Start afresh, with a new --output, if the state cannot be used."
)
@click.option(
    "--replication-factor",
    type=click.IntRange(1, 100),
    metavar="N",
    help="Copies of the service's topics.  [default: 3, or all brokers]",
)
@click.option("--merge-wait", type=DURATION, default="1s", help="How long to wait for a quiet partition.")
@click.option(
    "--snapshot-events",
    type=click.IntRange(1),
    default=Job.snapshot_events,
    metavar="N",
    help="Fewest events between two snapshots.",
)
@connection_options
@registry_option
@click.option(
    "--metrics-port", type=click.IntRange(1, 65535), metavar="PORT", help="Serve /metrics, /live and /ready."
)
@click.option("--metrics-host", default="127.0.0.1", metavar="ADDRESS", help="The address to serve them on.")
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning"]),
    default="info",
    help="debug adds each transaction.",
)
def run(metrics_host: str, metrics_port: int | None, log_level: str, **arguments: Any) -> None:
    """Run the live Kafka service.

    Each event of the input topic is a step, and its records reach the output topic exactly once for readers
    that set isolation.level=read_committed. State is kept in Kafka: a worker needs no disk.
    """
    from consumers.kafka.endpoints import serving
    from consumers.kafka.logs import start_logging
    from consumers.kafka.monitoring import Metrics
    from consumers.kafka.worker import Worker

    connection = connection_from(arguments)
    registry = registry_from(arguments)
    job = _job(**arguments, registry=registry)
    start_logging(log_level)
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    metrics = Metrics()
    worker = Worker(connection, job, metrics)
    on_first_signal(worker.stop)
    checks = {"/live": worker.why_not_live, "/ready": worker.why_not_ready}
    with serving(metrics_host, metrics_port, metrics.registry, checks) if metrics_port else nullcontext():
        worker.run()


def _job(alerts: str | None, dead_letters: str | None, state_topic: str | None, **given: Any) -> Job:
    return Job(
        **given,
        alerts=alerts or given["output"],
        dead_letters=dead_letters or f"{given['output']}.dead-letters",
        state=state_topic or f"{given['group']}.state",
    )
