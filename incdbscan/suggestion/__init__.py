"""Choosing `eps` and `min_samples` from the data.

`survey` measures windows with the engine, `curves` reads the measurements, `method` decides, and `wording`
explains the decision.
"""

from incdbscan.suggestion.method import suggest, suggest_for_windows
from incdbscan.suggestion.results import Evidence, Suggestion, Trial

__all__ = ["Evidence", "Suggestion", "Trial", "suggest", "suggest_for_windows"]
