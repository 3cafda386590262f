"""The options that say how to reach Kafka, and a schema registry."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from consumers.cli.command import config_table
from consumers.kafka.connection import CLIENTS, DEFAULT_SERVERS, Connection

if TYPE_CHECKING:
    from consumers.kafka.registry import Registry


def connection_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add `--bootstrap-servers` and `--client`, for `connection_from`."""
    servers = click.option(
        "--bootstrap-servers",
        default=DEFAULT_SERVERS,
        metavar="HOST:PORT,...",
        help="The Kafka brokers. TLS, SASL and other client options go in the config's [kafka] table, "
        "or in INCDBSCAN_KAFKA_* variables.",
    )
    client = click.option(
        "--client", type=click.Choice(CLIENTS), default=CLIENTS[0], help="The library that speaks to Kafka."
    )
    return servers(client(function))


def connection_from(arguments: dict[str, Any]) -> Connection:
    """Takes its options out of a command's `arguments`."""
    return Connection(arguments.pop("bootstrap_servers"), arguments.pop("client"), _client_options("kafka"))


def registry_option(function: Callable[..., None]) -> Callable[..., None]:
    """Add `--schema-registry`, for `registry_from`."""
    return click.option(
        "--schema-registry",
        metavar="URL",
        help="For Avro, Protobuf and JSON Schema messages. Credentials and TLS go in the config's [registry] "
        "table, or in INCDBSCAN_REGISTRY_* variables.",
    )(function)


def registry_from(arguments: dict[str, Any]) -> "Registry | None":
    """Takes its option out of a command's `arguments`."""
    if not (url := arguments.pop("schema_registry")):
        return None
    from consumers.kafka.registry import Registry

    return Registry(url, _client_options("registry"))


def _client_options(table: str) -> dict[str, Any]:
    """A table of the config, and the variables that override it."""
    options, prefix = dict(_flattened(config_table(table))), f"INCDBSCAN_{table.upper()}_"
    for name, value in os.environ.items():
        if name.startswith(prefix):
            options[name.removeprefix(prefix).lower()] = value
    return options


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Kafka's docs write `sasl.password`, which TOML reads as a table unless it is quoted."""
    for key, value in table.items():
        name = prefix + key.replace(".", "_")
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}_")
        else:
            yield name, value
