"""Choosing `eps` and `min_samples` from the data.

`survey` measures windows with the engine, `curves` reads the measurements, `method` decides, and `explanations`
explains the decision.
"""

from incdbscan.tuning.method import suggest, suggest_for_windows
from incdbscan.tuning.results import Evidence, Suggestion, Trial

__all__ = ["Evidence", "Suggestion", "Trial", "suggest", "suggest_for_windows"]
