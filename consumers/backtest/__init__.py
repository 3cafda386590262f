"""Replays history under many settings, and scores the alerts that each would have raised."""

CLUSTERING_SETTINGS = ("eps", "min_samples", "window", "scale", "lags")
SWEPT = (*CLUSTERING_SETTINGS, "min_score", "page_on", "page_floor", "page_budget", "episode_gap")
