"""Sources of nearby groups that live in Python, and the choice among all sources."""
