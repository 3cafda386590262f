"""Finds settings for a history of events: `features` picks and scales them, `windows` cuts real windows
for `incdbscan.suggest`, `alerts` counts the alerts to expect, and `compare` runs other methods."""
