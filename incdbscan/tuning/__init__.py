"""Choosing settings from the data.

For arrays, `survey` measures windows with the engine, `curves` reads the measurements, `method` decides, and
`explanations` says why. For a `history` of events, `features` picks and scales them, `windows` cuts real
windows, and `alerts` counts the alerts to expect.
"""

from incdbscan.tuning.explanations import counted, distance_text, share_text
from incdbscan.tuning.features import draft_settings
from incdbscan.tuning.history import Tuning, tune
from incdbscan.tuning.method import suggest
from incdbscan.tuning.results import Evidence, Suggestion
from incdbscan.tuning.survey import sample

__all__ = [
    "Evidence",
    "Suggestion",
    "Tuning",
    "counted",
    "distance_text",
    "draft_settings",
    "sample",
    "share_text",
    "suggest",
    "tune",
]
