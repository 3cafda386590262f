"""Compiles kernels from their annotations.

Numba would optimise every helper on its own, and again inside each caller. Here an entry point and all the
kernels that it reaches form one LLVM module, which is optimised once. The `shared` kernels, which are most
of the engine, form one more module that all entry points call.
"""

import functools
import inspect
import logging
from collections.abc import Callable
from types import FunctionType
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import llvmlite.binding
import numpy as np
from numba.core import cgutils, compiler, compiler_machinery, errors, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from incdbscan.engine.jit.cache import fetch_or_compile
from incdbscan.engine.jit.debugging import ConstantRaises, kernel_print
from incdbscan.engine.jit.memory import INT, Table, define, item_address, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_lowered: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()  # by module, then by kernel
_shared: dict[str, Callable[..., Any]] = {}  # by symbol
_shared_modules: WeakSet[Any] = WeakSet()
_entry_points: list["EntryPoint[Any]"] = []


class KernelError(BaseException):
    """A kernel does not compile. It is no `Exception`, which Numba would wrap again for every caller."""


class _Pipeline(compiler.CompilerBase):
    """Only the passes that kernels need: they use no arrays, closures or changes of type."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler_machinery.PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            ConstantRaises,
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
    annotations = [declared.return_annotation, *(each.annotation for each in declared.parameters.values())]
    if declared.empty in annotations:
        raise TypeError(f"the kernel {function.__name__} must annotate every parameter and its result")
    result, *parameters = map(numba_type, annotations)
    return result(*parameters)


def _compile(function: Any, module: Any, **options: bool) -> Any:
    flags, signature = compiler.Flags(), _signature(function)
    for name, value in {"nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, **options}.items():
        setattr(flags, name, value)
    contexts = cpu_target.typing_context, cpu_target.target_context
    pipeline = _Pipeline(*contexts, module, signature.args, signature.return_type, flags, {})
    try:
        return pipeline.compile_extra(
            FunctionType(function.__code__, function.__globals__ | {"print": kernel_print})
        )
    except errors.NumbaError as error:
        cause = str(error).partition("\n")[2] if str(error).startswith("Failed in") else str(error)
        raise KernelError(f"the kernel {function.__name__} does not compile: {cause}") from None


def _new_module(name: str) -> Any:
    """It is optimised only as a whole, and drops each kernel that all its callers have inlined."""
    module = cpu_target.target_context.codegen().create_library(name)
    optimise = module._optimize_final_module

    def hide_kernels_and_optimise() -> None:
        for descriptor in _lowered.get(module, {}).values():
            module._final_module.get_function(descriptor.llvm_func_name).linkage = "internal"
        optimise()

    module._optimize_final_module = hide_kernels_and_optimise
    module._optimize_functions = lambda _: None
    module.enable_object_caching()
    return module


def _lower(context: Any, function: Callable[..., Any], always_inline: bool = False) -> Any:
    """Add a kernel to the module that is being compiled, once, and return its descriptor."""
    module = context.active_code_library
    lowered = _lowered.setdefault(module, {})
    if function not in lowered:
        options = {"no_compile": True, "no_cpython_wrapper": True, "forceinline": always_inline}
        lowered[function] = _compile(function, module, **options).fndesc
    return lowered[function]


def _define_kernel(function: Function, always_inline: bool = False, symbol: str | None = None) -> Function:
    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if symbol is None or context.active_code_library in _shared_modules:
            return context.call_internal(
                builder, _lower(context, function, always_inline), signature, arguments
            )
        convention, types = context.call_conv, (signature.return_type, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, convention.get_function_type(*types), symbol)
        status, result = convention.call_function(builder, callee, *types, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    define(function, _signature(function), lower_call)
    return function


def kernel(function: Function) -> Function:
    """A compiled function, callable from other kernels only. It never allocates."""
    return _define_kernel(function)


def inline(function: Function) -> Function:
    """A kernel that is copied into its callers, for the innermost loops."""
    return _define_kernel(function, always_inline=True)


def shared(function: Function) -> Function:
    """A kernel of the engine that is too large to compile again for each entry point that calls it."""
    symbol = f"{function.__module__}.{function.__name__}"
    _shared[symbol] = function
    return _define_kernel(function, symbol=symbol)


def _store_shared_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    _shared_modules.add(context.active_code_library)
    for index, symbol in enumerate(sorted(_shared)):
        function = context.declare_function(builder.module, _lower(context, _shared[symbol]))
        slot = builder.bitcast(item_address(builder, int, arguments[0], INT(index)), INT.as_pointer())
        builder.store(builder.ptrtoint(function, INT), slot)


def _shared_kernels(addresses: Table[int]) -> None:
    """The entry point of the shared module. It tells where the kernels are, in the order of their symbols."""
    _store_shared_addresses(addresses)  # type: ignore[call-arg]


define(_store_shared_addresses, _signature(_shared_kernels), _store_shared_addresses)


@functools.cache
def _link_shared_kernels() -> None:
    import incdbscan.engine.kernels.entries  # noqa: F401  # which defines them all

    addresses = np.zeros(len(_shared), np.int64)
    _load(_shared_kernels)(addresses)
    for symbol, address in zip(sorted(_shared), addresses.tolist(), strict=True):
        llvmlite.binding.add_symbol(symbol, address)


@functools.cache
def _load(function: Callable[..., Result]) -> Callable[..., Result]:
    def compile_it() -> Any:
        _announce()
        cpu_target.target_context.refresh()  # which takes longer than all loading from the cache
        return _compile(function, _new_module(function.__name__), release_gil=True)

    result = fetch_or_compile(function, compile_it)
    _loaded.append(result)
    return result.entry_point


_loaded: list[Any] = []  # compiled code is freed with its result


@functools.cache
def _announce() -> None:
    logging.getLogger("incdbscan").warning("Compiling the incdbscan engine: once, for up to half a minute.")


class EntryPoint(Generic[Result]):
    """A kernel that Python calls, without the GIL. Pass a struct's address, and flat arrays for tables."""

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._compiled: Callable[..., Result] | None = None

    def load(self) -> Callable[..., Result]:
        """Compile it, or fetch it from the cache, unless that has been done."""
        if self._compiled is None:
            with global_compiler_lock:
                _link_shared_kernels()
                self._compiled = _load(self._function)
        return self._compiled

    def __call__(self, *arguments: Any) -> Result:
        return (self._compiled or self.load())(*arguments)


def entry(function: Callable[..., Result]) -> EntryPoint[Result]:
    _entry_points.append(compiled := EntryPoint(function))
    return compiled


def compile_entries() -> None:
    """Compile every entry point defined so far, or load it from the cache."""
    for compiled in _entry_points:
        compiled.load()
