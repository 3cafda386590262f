"""Compiles kernels from their annotations, and caches the result.

Numba would optimise every helper on its own, and again inside each caller. Here an entry and all the
kernels that it reaches form one LLVM module, which is optimised once.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numba
from numba.core import compiler, compiler_machinery, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock

from incdbscan.engine.jit.memory import define, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_lowered: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()  # by module, then by kernel
_entries: list["Entry[Any]"] = []


class _Pipeline(compiler.CompilerBase):
    """Only the passes that kernels need: they use no arrays, closures or changes of type."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler_machinery.PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


def _signature(function: Callable[..., Any]) -> Any:
    declared = inspect.signature(function)
    parameters = (numba_type(parameter.annotation) for parameter in declared.parameters.values())
    return numba_type(declared.return_annotation)(*parameters)


def _define_kernel(function: Function, always_inline: bool) -> Function:
    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        library = context.active_code_library
        lowered = _lowered.setdefault(library, {})
        if function not in lowered:
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.nrt, flags.error_model, flags.forceinline = False, "numpy", always_inline
            types = signature.args, signature.return_type
            pipeline = _Pipeline(context.typing_context, context, library, *types, flags, {})
            lowered[function] = pipeline.compile_extra(function).fndesc
        return context.call_internal(builder, lowered[function], signature, arguments)

    define(function, _signature(function), lower_call)
    return function


def kernel(function: Function) -> Function:
    """A compiled function, callable from other kernels only. It never allocates."""
    return _define_kernel(function, always_inline=False)


def inline(function: Function) -> Function:
    """A kernel that is copied into its callers, for the innermost loops."""
    return _define_kernel(function, always_inline=True)


@functools.cache
def _source_digest() -> tuple[str, bool]:
    """Numba looks only at an entry's own file, and would run stale code after a helper changed."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return digest.hexdigest(), bool(numba.config.BOUNDSCHECK)


@functools.cache
def _announce() -> None:
    logging.getLogger("incdbscan").warning("Compiling the incdbscan engine: once, for up to half a minute.")


class Entry(Generic[Result]):
    """A kernel that Python calls, without the GIL. Pass a struct's address, and flat arrays for tables."""

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._compiled: Callable[..., Result] | None = None

    def load(self) -> Callable[..., Result]:
        """Compile it, or fetch it from the cache, unless that has been done."""
        if self._compiled is None:
            jit = numba.njit(_nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
            dispatcher = jit(self._function)
            with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles
                dispatcher.enable_caching()
                dispatcher._cache._cache_file._source_stamp = _source_digest()
            with global_compiler_lock, numba.core.event.install_listener("numba:compile", _Announcer()):
                self._compiled = self._compiled or dispatcher.compile(_signature(self._function))
        return self._compiled

    def __call__(self, *arguments: Any) -> Result:
        return (self._compiled or self.load())(*arguments)


def entry(function: Callable[..., Result]) -> Entry[Result]:
    _entries.append(compiled := Entry(function))
    return compiled


class _Announcer(numba.core.event.Listener):
    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("incdbscan."):
            _announce()

    def on_end(self, event: Any) -> None:
        pass


def compile_entries() -> None:
    """Compile every entry defined so far, or load it from the cache."""
    for compiled in _entries:
        compiled.load()
