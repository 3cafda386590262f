"""Events in, records out. Pure: it knows neither files nor Kafka, and reads no clock."""

from consumers.pipeline.events import Events, Rejection
from consumers.pipeline.settings import Fields, Settings
from consumers.pipeline.spans import Span, format_span, parse_span

__all__ = ["Events", "Fields", "Rejection", "Settings", "Span", "format_span", "parse_span"]
