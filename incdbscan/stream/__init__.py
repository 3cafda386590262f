"""Events in, records out. Nothing here knows of files or Kafka, so a replay and the service agree.

`fields` reads rows as `events`. In `processing` they pass `validation`, and the `stepper` runs the `kernels`:
admission, the scale buffer, lags, and the engine's steps with their alerts. `records` presents the result.
"""

from incdbscan.stream.columns import NOT_TEXT, Wanted, column_finder, dicts_to_table, is_array, is_text
from incdbscan.stream.config import COMMAND_OPTIONS, make_settings, parse_settings, read_config
from incdbscan.stream.contents import Content, column_contents
from incdbscan.stream.debezium import OPERATION, WRAPPERS, envelope_names, row_names
from incdbscan.stream.events import Events, Refusal, Rows, Times
from incdbscan.stream.fields import EventReader
from incdbscan.stream.geojson import PROPERTIES, property_names
from incdbscan.stream.inference import AmbiguousTimeError, infer_formats
from incdbscan.stream.kept import AS_JSON, column_as_json
from incdbscan.stream.names import NameIndex, folded, parts_of, shown
from incdbscan.stream.numbers import read_numbers
from incdbscan.stream.positions import position_names
from incdbscan.stream.processing import Situation
from incdbscan.stream.records import Records
from incdbscan.stream.settings import FITTED_SCALES, PAGE_REASONS, Fields, Settings
from incdbscan.stream.shapes import ALERT_KINDS, EPISODE_KINDS, PAGE_KINDS, RECORD_KINDS
from incdbscan.stream.spans import format_span, parse_duration
from incdbscan.stream.stats import Stats
from incdbscan.stream.stream import Stream, saved_settings
from incdbscan.stream.times import read_times
from incdbscan.stream.validation import validate

__all__ = [
    "ALERT_KINDS",
    "AS_JSON",
    "COMMAND_OPTIONS",
    "EPISODE_KINDS",
    "FITTED_SCALES",
    "NOT_TEXT",
    "OPERATION",
    "PAGE_KINDS",
    "PAGE_REASONS",
    "PROPERTIES",
    "RECORD_KINDS",
    "WRAPPERS",
    "AmbiguousTimeError",
    "Content",
    "EventReader",
    "Events",
    "Fields",
    "NameIndex",
    "Records",
    "Refusal",
    "Rows",
    "Settings",
    "Situation",
    "Stats",
    "Stream",
    "Times",
    "Wanted",
    "column_as_json",
    "column_contents",
    "column_finder",
    "dicts_to_table",
    "envelope_names",
    "folded",
    "format_span",
    "infer_formats",
    "is_array",
    "is_text",
    "make_settings",
    "parse_duration",
    "parse_settings",
    "parts_of",
    "position_names",
    "property_names",
    "read_config",
    "read_numbers",
    "read_times",
    "row_names",
    "saved_settings",
    "shown",
    "validate",
]
