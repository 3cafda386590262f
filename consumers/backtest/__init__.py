"""Replays history under many settings, and scores the alerts that each would have raised."""
