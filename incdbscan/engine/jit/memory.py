"""Structs and tables: memory that Python owns and that kernels reach through one pointer.

A tuple of NumPy arrays is copied at every call, and Numba cannot tell that two arrays are distinct.
Here a call passes a pointer, and each access tells LLVM its field, so values stay in registers.
"""

import ctypes
import difflib
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args, get_origin

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import NativeValue, models, register_model, unbox

Item = TypeVar("Item")
Class = TypeVar("Class", bound=type)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Narrow integers are only a way of storing: kernels always compute with int64.
Int8 = Annotated[int, ctypes.c_int8]
UInt8 = Annotated[int, ctypes.c_uint8]
Int16 = Annotated[int, ctypes.c_int16]
Int32 = Annotated[int, ctypes.c_int32]
Float32 = ctypes.c_float  # only `load_singles` reads it
Struct = ctypes.Structure

BYTE, INT, DOUBLE = ir.IntType(8), ir.IntType(64), ir.DoubleType()
ADDRESS = BYTE.as_pointer()
ONE = INT(1)


class Table(Generic[Item]):
    """A flat run of numbers or structs. Only kernels index it; Python sees its `Span`."""

    if TYPE_CHECKING:
        address: int
        length: int

        def __getitem__(self, index: int) -> Item: ...
        def __setitem__(self, index: int, value: Item) -> None: ...
        def __len__(self) -> int: ...


class CallbackError(Exception):
    """Python failed to answer a kernel. The cause is with whoever was asked."""


class Span(Struct):
    """Where a table lies."""

    _fields_ = (("address", ctypes.c_int64), ("length", ctypes.c_int64))


def stored_as(annotation: Any) -> Any:
    """The C type that holds a value of this annotation."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    if get_origin(annotation) is Table:
        return Span
    return {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}.get(annotation, annotation)


def struct(cls: Class) -> Class:
    """Lay out a `Struct` from its annotations."""
    cls._fields_ = [(name, stored_as(hint)) for name, hint in cls.__annotations__.items()]  # type: ignore[attr-defined]
    return cls


class StructType(types.Type):
    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(cls.__name__)


class TableType(types.Type):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Table[{stored_as(item).__name__}]")


def numba_type(annotation: Any) -> Any:
    """The type that a value of this annotation has inside a kernel."""
    if get_origin(annotation) is Annotated:
        return types.int64
    if get_origin(annotation) is Table:
        return TableType(get_args(annotation)[0])
    plain = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}
    return plain.get(annotation) or getattr(annotation, "numba_type", None) or StructType(annotation)


def represent(numba_class: type, representation: Any) -> None:
    """Tell Numba which LLVM type carries the values of one of our types."""
    register_model(numba_class)(lambda manager, typ: models.PrimitiveModel(manager, typ, representation))


SPAN = ir.LiteralStructType([ADDRESS, INT])
represent(StructType, ADDRESS)
represent(TableType, SPAN)


def primitive(result: Any, *parameters: Any) -> Decorator:
    """Make `generate(builder, *arguments)`, which emits LLVM instructions, callable from kernels."""

    def decorate(generate: Callable[..., Any]) -> Callable[..., Any]:
        signature = numba_type(result)(*map(numba_type, parameters))
        define(generate, signature, lambda _, builder, __, arguments: generate(builder, *arguments))
        return generate

    return decorate


def declare(function: Any, resolve: Callable[..., Any], prefer_literal: bool = False) -> None:
    """`resolve(template, arguments, keywords)` gives the signature of a call to `function`."""
    members = {"key": function, "generic": resolve, "prefer_literal": prefer_literal}
    infer_global(function, types.Function(type(function.__name__, (AbstractTemplate,), members)))


def define(function: Any, signature: Any, lower: Callable[..., Any]) -> None:
    """Give `function` one signature in kernels, to which its arguments are converted."""

    def resolve(template: Any, arguments: Any, keywords: Any) -> Any:
        return template.context.resolve_overload(function, [signature], arguments, keywords)

    def lower_call(context: Any, *call: Any) -> Any:
        value = lower(context, *call)
        return context.get_dummy_value() if signature.return_type == types.none else value

    declare(function, resolve)
    lower_builtin(function, *signature.args)(lower_call)


def tag(builder: Any, access: Any, field: str) -> Any:
    """Promise LLVM that accesses with different `field`s never overlap."""
    metadata = builder.module.add_metadata
    kind = metadata([field, metadata(["incdbscan"]), INT(0)])
    access.set_metadata("tbaa", metadata([kind, kind, INT(0)]))
    return access


def _pointer(builder: Any, address: Any, annotation: Any) -> Any:
    stored = stored_as(annotation)
    kind = {Span: SPAN, ctypes.c_double: DOUBLE}.get(stored) or ir.IntType(8 * ctypes.sizeof(stored))
    return builder.bitcast(address, kind.as_pointer())


def _read(builder: Any, address: Any, annotation: Any, field: str) -> Any:
    typ = numba_type(annotation)
    if isinstance(typ, StructType):
        return address
    value = tag(builder, builder.load(_pointer(builder, address, annotation)), field)
    if typ == types.int64:
        return (builder.zext if annotation == UInt8 else builder.sext)(value, INT)
    return builder.trunc(value, ir.IntType(1)) if typ == types.boolean else value


def _write(builder: Any, address: Any, annotation: Any, field: str, value: Any) -> None:
    if isinstance(numba_type(annotation), StructType):
        cgutils.raw_memcpy(builder, address, value, INT(ctypes.sizeof(annotation)), 1)
        return
    pointer = _pointer(builder, address, annotation)
    if isinstance(value.type, ir.IntType):
        value = (builder.zext if annotation is bool else builder.trunc)(value, pointer.type.pointee)
    tag(builder, builder.store(value, pointer), field)


def _field(builder: Any, typ: StructType, address: Any, name: str) -> tuple[Any, Any, str]:
    at = builder.gep(address, [INT(getattr(typ.cls, name).offset)], inbounds=True)
    return at, typ.cls.__annotations__[name], f"{typ.name}.{name}"


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, typ: StructType, name: str) -> Any:
        fields = typ.cls.__annotations__
        if name not in fields:
            nearest = difflib.get_close_matches(name, fields, n=1, cutoff=0)[0]
            raise TypingError(f"{typ} has no field {name!r}; did you mean {nearest!r}?")
        return numba_type(fields[name])


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, typ: StructType, address: Any, name: str) -> Any:
    return _read(builder, *_field(builder, typ, address, name))


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    at, annotation, field = _field(builder, signature.args[0], arguments[0], name)
    value = context.cast(builder, arguments[1], signature.args[1], numba_type(annotation))
    _write(builder, at, annotation, field, value)


def _raise_if(builder: Any, condition: Any, error: type[Exception]) -> None:
    with cgutils.if_unlikely(builder, condition):
        cpu_target.target_context.call_conv.return_user_exc(builder, error, (f"in {builder.function.name}",))


def item_address(builder: Any, item: Any, table: Any, index: Any, count: Any = ONE) -> Any:
    """Where `count` items from `index` on lie. Under NUMBA_BOUNDSCHECK=1 they must be in the table."""
    if numba.config.BOUNDSCHECK:
        past_end = builder.icmp_signed(">", builder.add(index, count), builder.extract_value(table, 1))
        _raise_if(builder, builder.or_(past_end, builder.icmp_signed("<", index, INT(0))), IndexError)
    offset = builder.mul(index, INT(ctypes.sizeof(stored_as(item))))
    return builder.gep(builder.extract_value(table, 0), [offset])


def _on_tables(signature_for: Callable[[Any], Any], function: Any = None) -> Decorator:
    """Like `primitive`, for tables of any item: `generate(builder, table_type, *arguments)`."""

    def resolve(template: Any, arguments: Any, keywords: Any) -> Any:
        return signature_for(arguments[0]) if isinstance(arguments[0], TableType) else None

    def decorate(generate: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return generate(builder, signature.args[0], *arguments) or context.get_dummy_value()

        declare(function or generate, resolve)
        lower_builtin(function or generate, TableType, types.VarArg(types.Any))(lower)
        return generate

    return decorate


@_on_tables(types.int64, len)
def _length(builder: Any, typ: TableType, table: Any) -> Any:
    return builder.extract_value(table, 1)


@_on_tables(lambda table: numba_type(table.item)(table, types.int64), operator.getitem)
def _get_item(builder: Any, typ: TableType, table: Any, index: Any) -> Any:
    return _read(builder, item_address(builder, typ.item, table, index), typ.item, typ.name)


@_on_tables(lambda table: types.none(table, types.int64, numba_type(table.item)), operator.setitem)
def _set_item(builder: Any, typ: TableType, table: Any, index: Any, value: Any) -> None:
    _write(builder, item_address(builder, typ.item, table, index), typ.item, typ.name, value)


def _span(builder: Any, address: Any, length: Any) -> Any:
    return builder.insert_value(builder.insert_value(SPAN(ir.Undefined), address, 0), length, 1)


@_on_tables(lambda table: table(table, types.int64))
def tail(builder: Any, typ: TableType, table: Any, start: Any) -> Any:
    """`tail(table, start)`: the table from `start` on."""
    length = builder.sub(builder.extract_value(table, 1), start)
    return _span(builder, item_address(builder, typ.item, table, start, count=INT(0)), length)


@_on_tables(lambda table: table(table, types.int64, types.int64))
def part(builder: Any, typ: TableType, table: Any, start: Any, stop: Any) -> Any:
    """`part(table, start, stop)`: a slice of the table."""
    length = builder.sub(stop, start)
    return _span(builder, item_address(builder, typ.item, table, start, length), length)


@_on_tables(lambda table: types.none(table, types.int64))
def prefetch(builder: Any, typ: TableType, table: Any, index: Any) -> None:
    """`prefetch(table, index)`: start to bring an item into the processor's cache."""
    option = ir.IntType(32)
    hint = ir.FunctionType(ir.VoidType(), [ADDRESS, option, option, option])
    function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
    for_reading, keep, data = option(0), option(3), option(1)
    builder.call(function, [item_address(builder, typ.item, table, index), for_reading, keep, data])


@primitive(int, float)
def bits_of(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, INT)


@primitive(float, int)
def float_from(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, DOUBLE)


@primitive(float, int, int, int)
def call_back(builder: Any, address: Any, request: Any, subject: Any) -> Any:
    """Call the C function `double f(int64 request, int64 subject)` at `address`. NaN means that it failed."""
    function = builder.inttoptr(address, ir.FunctionType(DOUBLE, [INT, INT]).as_pointer())
    answer = builder.call(function, [request, subject])
    _raise_if(builder, builder.fcmp_unordered("uno", answer, answer), CallbackError)
    return answer


@unbox(StructType)
def _struct_from_address(typ: StructType, address: Any, unboxer: Any) -> Any:
    return NativeValue(unboxer.pyapi.long_as_voidptr(address))


@unbox(TableType)
def _table_from_array(typ: TableType, array: Any, unboxer: Any) -> Any:
    """An entry takes a table as a flat, contiguous NumPy array."""
    builder, size = unboxer.builder, ctypes.sizeof(stored_as(typ.item))
    array_type = types.Array(types.CharSeq(size), 1, "C")  # Numba checks only the size of an item
    native = unboxer.unbox(array_type, array)
    fields = unboxer.context.make_array(array_type)(unboxer.context, builder, native.value)
    has_gaps = builder.icmp_signed("!=", builder.extract_value(fields.strides, 0), INT(size))
    has_gaps = builder.and_(has_gaps, builder.icmp_signed(">", fields.nitems, ONE))
    with cgutils.if_unlikely(builder, has_gaps):
        unboxer.pyapi.err_set_string("PyExc_TypeError", f"a {typ} needs a flat, contiguous array")
    table = _span(builder, builder.bitcast(fields.data, ADDRESS), fields.nitems)
    return NativeValue(table, is_error=builder.or_(native.is_error, has_gaps))
