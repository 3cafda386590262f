"""Connecting with kafka-python: checking the user's options, and explaining a failure."""

import logging

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from consumers.errors import RunError
from consumers.kafka import port
from incdbscan import InputError

# librdkafka's names for logging in work here too, so that one config file serves both clients.
ALIASES = {
    "sasl_username": "sasl_plain_username",
    "sasl_password": "sasl_plain_password",
    "ssl_ca_location": "ssl_cafile",
    "ssl_certificate_location": "ssl_certfile",
    "ssl_key_location": "ssl_keyfile",
    "ssl_key_password": "ssl_password",
}
SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
KNOWN_OPTIONS = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG


def checked_option(name: str, value: object) -> tuple[str, object]:
    """A variable's text becomes the type of the option's default."""
    name = ALIASES.get(name, name)
    if name not in KNOWN_OPTIONS:
        raise InputError(f"kafka-python has no option {name}")
    if name == "security_protocol":  # the library would take any other word for PLAINTEXT
        value = str(value).upper()
        if value not in SECURITY_PROTOCOLS:
            raise InputError(f"the Kafka option {name} must be one of {', '.join(SECURITY_PROTOCOLS)}")
    kind = type(KNOWN_OPTIONS[name])
    if kind not in (bool, int, float):
        return name, value
    try:
        return name, msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the Kafka option {name}: {error}") from error


def upgrade_advice(refusal: str) -> str:
    """What to add to confluent-kafka's refusal of an option, if it is one of kafka-python's."""
    name = refusal.partition('"')[2].partition('"')[0].replace(".", "_")
    if name not in KNOWN_OPTIONS:
        return ""
    renamed = "".join(f"rename it to {new}, or " for new, old in ALIASES.items() if old == name)
    return f". {name} is kafka-python's, which is no longer the default: {renamed}pass --client kafka-python"


class BootstrapLog(logging.Handler):
    """The library raises a bare timeout whatever went wrong, and tells the reasons only to its log."""

    source = logging.getLogger("kafka.net.manager")

    def __enter__(self) -> "BootstrapLog":
        self._reasons: list[Exception] = []
        self.source.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.source.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, Exception) and not isinstance(argument, errors.KafkaTimeoutError):
                self._reasons.append(argument)

    def failure(self, servers: str, logs_in: bool) -> RunError:
        for reason in self._reasons:
            if isinstance(reason, errors.BrokerResponseError) and reason.errno in port.BAD_LOGIN:
                return port.failure(reason.errno, str(reason))
        last = str(self._reasons[-1]) if self._reasons else "no answer"
        # A broker hangs up as it refuses a login, and the library often drops those last words.
        if logs_in and "socket disconnected" in last:
            return port.KafkaError(
                f"Kafka at {servers} hung up during the login; {port.LOGIN_ADVICE}, and TLS"
            )
        return port.unreachable(servers, last)
