"""Events in, records out. Pure: it knows neither files nor Kafka, and reads no clock.

A batch passes `screening` (bad events), `holding` (until a scale is fitted) and `stepper`, which drives
the `windows` or a `baseline` and raises the `alerts`. `records` encodes the result.
"""

from consumers.pipeline.columns import ALERT_KINDS, CAUSES, Alerts, ClusterChanges, PointChanges, Steps
from consumers.pipeline.events import Events, Rejection
from consumers.pipeline.pacing import paced
from consumers.pipeline.pipeline import Outcome, Pipeline, View, preload
from consumers.pipeline.records import Records, record_schema
from consumers.pipeline.settings import Fields, Settings
from consumers.pipeline.spans import Span, format_span, parse_span
from consumers.pipeline.stats import Stats

__all__ = [
    "ALERT_KINDS",
    "CAUSES",
    "Alerts",
    "ClusterChanges",
    "Events",
    "Fields",
    "Outcome",
    "Pipeline",
    "PointChanges",
    "Records",
    "Rejection",
    "Settings",
    "Span",
    "Stats",
    "Steps",
    "View",
    "format_span",
    "paced",
    "parse_span",
    "preload",
    "record_schema",
]
