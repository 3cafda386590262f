"""Keeps compiled code on disk.

Numba's own cache watches only an entry point's file, so it would run stale code after a helper changed. It
also ignores a folder that it cannot write to, such as that of a read-only image.
"""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

from incdbscan.files import replace_file

ENGINE = Path(__file__).parents[1]
PACKAGE_CACHE = ENGINE / "__pycache__"

for private_name in ("_reduce", "_rebuild"):
    if not hasattr(CompileResult, private_name):
        raise ImportError(
            f"incdbscan needs CompileResult.{private_name}, which Numba {numba.__version__} does not have; "
            "install a Numba version from incdbscan's requirements"
        )


def fetch_or_compile(function: Callable[..., Any], compile_it: Callable[[], Any]) -> Any:
    """A `CompileResult` from the first folder that has it. A new one goes to the first that takes it."""
    stem = f"{function.__module__}.{function.__name__}-{_platform_digest()}"
    name = f"{stem}-{_source_digest(Path(inspect.getfile(function)).parent)}.compiled"
    for folder in _folders():
        with contextlib.suppress(OSError):
            return CompileResult._rebuild(
                cpu_target.target_context, *pickle.loads((folder / name).read_bytes())
            )
    result = compile_it()
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if folder == PACKAGE_CACHE:  # the other folders may serve other installations too
                for stale in folder.glob(f"{stem}-*"):
                    stale.unlink()
            replace_file(folder / name, pickle.dumps(result._reduce()))
            break
    return result


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "incdbscan")]
    return [PACKAGE_CACHE, Path(user_cache_dir("incdbscan", appauthor=False))]


@functools.cache
def _platform_digest() -> str:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    processor = cpu_target.target_context.codegen().magic_tuple()
    return hashlib.sha256(repr((versions, processor, numba.config.BOUNDSCHECK)).encode()).hexdigest()[:16]


@functools.cache
def _source_digest(folder: Path) -> str:
    """An entry point may use the kernels in its own folder, and those of the engine."""
    sources = [
        path for each in (ENGINE / "jit", ENGINE / "kernels", folder) for path in sorted(each.glob("*.py"))
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
