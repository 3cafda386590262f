"""The errors that name a fault in what the caller gave."""


class InputError(ValueError):
    """Wrong settings or unusable input. The message puts the names of settings in backticks."""


class StateError(InputError):
    """Saved state cannot be opened: it is something else, cut short, damaged, or of a newer format."""
