"""A schema registry with Confluent's API."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal
from urllib.parse import unquote

from consumers.errors import RunError, import_extra
from consumers.formats.records import MAX_REASON_LENGTH, Schema
from consumers.kafka.background import spawn
from incdbscan import InputError

DEADLINE_SECONDS = 10.0
MAX_SCHEMAS = 1000  # kept ready for use
NO_SUCH_SCHEMA = 40403
RESERVED_OPTIONS = {"url", "timeout", "max_retries"}
URL = re.compile(r"(https?://)(?:(.*)@)?([^@]+)", re.DOTALL)
TLS_REFUSAL = re.compile(r"\[SSL: (\w*(?:CERTIFICATE|UNKNOWN_CA|WRONG_VERSION|HANDSHAKE_FAILURE)\w*)")


class RegistryAwayError(RunError):
    """The registry gave no answer for now. The same call may be made again."""


class UnusableSchemaError(Exception):
    """No message with this schema id can be read."""


class Registry:
    """Threads may share it. `options` are the client's own, named with underscores, and may hold secrets."""

    def __init__(self, url: str, options: Mapping[str, Any] | None = None) -> None:
        self._http = import_extra("httpx2", "registry")
        self._api = import_extra("confluent_kafka.schema_registry", "registry")
        self._formats = {
            "AVRO": import_extra("consumers.formats.avro", "registry").AvroSchema,
            "PROTOBUF": import_extra("consumers.formats.protobuf", "registry").ProtobufSchema,
        }
        self.url, login = _without_login(url)
        self._client = self._connect(login | dict(options or {}))
        # An unknown id raises, so it is not kept: it takes no memory, and it may be registered later.
        self._cached = functools.lru_cache(MAX_SCHEMAS)(self._load)

    def __repr__(self) -> str:
        return f"Registry({self.url!r})"

    def schema(self, number: int) -> Schema | Literal["JSON"]:
        found = self._cached(number)
        if isinstance(found, UnusableSchemaError):
            raise UnusableSchemaError(*found.args)
        return found

    def _connect(self, options: dict[str, Any]) -> Any:
        if reserved := sorted(RESERVED_OPTIONS & options.keys()):
            raise InputError(f"the registry option {reserved[0]} is set by incdbscan itself; remove it")
        options |= {"url": self.url, "timeout": DEADLINE_SECONDS / len(self.url.split(",")), "max_retries": 0}
        try:
            return self._api.SchemaRegistryClient({name.replace("_", "."): options[name] for name in options})
        except (ValueError, TypeError, AttributeError, OSError) as error:
            raise InputError(f"the options of the schema registry cannot be used: {error}") from None

    def _load(self, number: int) -> Schema | Literal["JSON"] | UnusableSchemaError:
        found = self._ask(lambda: self._client.get_schema(number, fmt="serialized"), f"schema {number}")
        kind = found.schema_type or "AVRO"
        if kind == "JSON":
            return "JSON"
        references = self._references(found, set())
        try:
            schema: Schema = self._formats[kind](found.schema_str, references)
        except (RunError, OSError, MemoryError):
            raise
        except Exception as error:  # each parser has errors of its own
            return UnusableSchemaError(
                f"its schema, {number}, cannot be used: {str(error)[:MAX_REASON_LENGTH]}"
            )
        return schema

    def _references(self, schema: Any, seen: set[str]) -> list[tuple[str, str]]:
        """The names and texts of the schemas that this one uses, each after those that it uses."""
        texts = []
        for each in schema.references or ():
            if each.name not in seen:
                seen.add(each.name)
                found = self._ask(
                    functools.partial(self._referenced, each), f"the subject {each.subject!r}", False
                )
                texts += [*self._references(found, seen), (each.name, found.schema_str)]
        return texts

    def _referenced(self, reference: Any) -> Any:
        return self._client.get_version(reference.subject, reference.version, True, "serialized").schema

    def _ask(self, request: Callable[[], Any], subject: str, by_id: bool = True) -> Any:
        """The client's errors are not passed on, since they may quote a secret."""
        try:
            # The client's timeout is for each read, and does not cover DNS or fetching an OAuth token.
            schema = spawn(request).result(DEADLINE_SECONDS)
        except Exception as error:
            if by_id and getattr(error, "error_code", None) == NO_SUCH_SCHEMA:
                raise UnusableSchemaError(f"the schema registry has no {subject}") from None
            raise self._failure(error, subject) from None
        if not isinstance(schema.schema_str, str):
            raise self._failure(ValueError(), subject)
        return schema

    def _failure(self, error: BaseException, subject: str) -> RunError:
        registry, login = f"the schema registry at {self.url}", type(error).__name__ == "OAuthTokenError"
        error = (error.__context__ or error) if login else error
        status = getattr(error, "http_status_code", 0) or getattr(
            getattr(error, "response", 0), "status_code", 0
        )
        if refusal := TLS_REFUSAL.search(str(error)):
            return RunError(f"TLS with {registry} failed ({refusal[1]}); check the URL and the ssl options")
        lost = (TimeoutError, self._http.TimeoutException, self._http.NetworkError, self._http.ProxyError)
        if (
            isinstance(error, (*lost, self._http.RemoteProtocolError))
            or status >= 500
            or status in (408, 429)
        ):
            return RegistryAwayError(
                f"{registry} is away ({f'HTTP {status}' if status else type(error).__name__})"
            )
        if login or status in (401, 403):
            return RunError(f"{registry} refused the login; check [registry] and INCDBSCAN_REGISTRY_*")
        answer = f"HTTP {status}" if status else "no schema"
        return RunError(f"{registry} answered a request for {subject} with {answer}; is that its whole URL?")


def _without_login(urls: str) -> tuple[str, dict[str, str]]:
    """One URL, or several with commas between them; and the user and password in them, as an option."""
    parts = [URL.fullmatch(url.strip()) for url in re.split(r",(?=\s*https?://)", urls)]
    if len(matches := list(filter(None, parts))) < len(parts):
        raise InputError("--schema-registry must be a URL that starts with http:// or https://")
    user = next((each[2] for each in matches if each[2]), None)
    login = {"basic_auth_user_info": unquote(user)} if user else {}
    return ",".join(each[1] + each[3] for each in matches), login
