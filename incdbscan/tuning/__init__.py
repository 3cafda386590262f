"""Choosing settings from the data.

For arrays, `survey` measures windows with the engine, `scoring` rates the measurements, `method` decides, and
`explanations` says why. For a `history`, `features` picks columns, `spreads` scales them, `windows` cuts real
windows, and `alerts` counts the alerts to expect.
"""

from incdbscan.tuning.explanations import counted, distance_text, share_text
from incdbscan.tuning.features import Draft, draft_settings
from incdbscan.tuning.history import Tuning, tune
from incdbscan.tuning.method import suggest
from incdbscan.tuning.results import Evidence, Suggestion
from incdbscan.tuning.survey import WIDE, sample

__all__ = [
    "WIDE",
    "Draft",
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
