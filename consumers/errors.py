"""The failures that the applications can explain in one sentence."""

import importlib
import re
from types import ModuleType

from incdbscan import InputError


class RunError(RuntimeError):
    """A failure that is not the input's fault. The command line exits with status 1."""


def with_flags(message: object) -> str:
    """A message of the library, with each setting named by its flag: `min_samples` becomes --min-samples."""
    from incdbscan.stream import Settings

    setting = f"`({'|'.join(Settings.__annotations__)}|reconfigure)`"
    return re.sub(setting, lambda found: "--" + found[1].replace("_", "-"), str(message))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}: in a clone of incdbscan, run pip install ".[{extra}]"'
        ) from error
