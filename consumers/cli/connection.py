"""The options that say how to reach Kafka."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click

from consumers.cli.command import config_table
from consumers.kafka.connection import CLIENTS, DEFAULT_SERVERS, Connection

VARIABLE_PREFIX = "INCDBSCAN_KAFKA_"


def connection_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add `--bootstrap-servers` and `--client`, for `connection_from`."""
    servers = click.option(
        "--bootstrap-servers",
        default=DEFAULT_SERVERS,
        metavar="HOST:PORT,...",
        help="The Kafka brokers. TLS, SASL and other client options go in the config's [kafka] table, "
        f"or in {VARIABLE_PREFIX}* variables.",
    )
    client = click.option(
        "--client", type=click.Choice(CLIENTS), default=CLIENTS[0], help="confluent is faster, and an extra."
    )
    return servers(client(function))


def connection_from(arguments: dict[str, Any]) -> Connection:
    """Takes its options out of a command's `arguments`."""
    options = dict(_flattened(config_table("kafka")))
    for name, value in os.environ.items():
        if name.startswith(VARIABLE_PREFIX):
            options[name.removeprefix(VARIABLE_PREFIX).lower()] = value
    return Connection(arguments.pop("bootstrap_servers"), arguments.pop("client"), options)


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Kafka's docs write `sasl.password`, which TOML reads as a table unless it is quoted."""
    for key, value in table.items():
        name = prefix + key.replace(".", "_")
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}_")
        else:
            yield name, value
