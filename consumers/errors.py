"""The failures that the applications can explain in one sentence."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Wrong use or unusable input. The command line exits with status 2."""


class RunError(RuntimeError):
    """A failure that is not the input's fault. The command line exits with status 1."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}: in a clone of incdbscan, run pip install ".[{extra}]"'
        ) from error
