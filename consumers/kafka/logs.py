"""The service's log: one JSON object a line, on standard error."""

import logging
from datetime import UTC, datetime

import msgspec

STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Whatever was passed as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in STANDARD_ATTRIBUTES},
        }
        return msgspec.json.encode(line, enc_hook=str).decode()


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    levels = {"consumers": level.upper()}
    if level == "debug":
        levels["kafka"] = "WARNING"  # at DEBUG, kafka-python logs the SASL password
    for name, threshold in levels.items():
        logging.getLogger(name).setLevel(threshold)
        logging.getLogger(name).addHandler(handler)
