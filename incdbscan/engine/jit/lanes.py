"""Eight float64 values worked on at once. A set of lanes is an integer with one bit for each.

The arithmetic is plain IEEE, with nothing fused or reordered, so it equals the same steps in NumPy.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from incdbscan.engine.jit.memory import (
    DOUBLE,
    INT,
    Float32,
    Int16,
    Int32,
    Table,
    TableType,
    define,
    item_address,
    primitive,
    represent,
    tag,
)

LANES = 8
SHORT_LANES = 2 * LANES  # of int16
VECTOR = ir.VectorType(DOUBLE, LANES)
INT32 = ir.IntType(32)
SINGLES = ir.VectorType(ir.FloatType(), LANES)
COUNTS = ir.VectorType(INT32, LANES)
SHORTS = ir.VectorType(ir.IntType(16), SHORT_LANES)
FLAGS = ir.VectorType(ir.IntType(1), LANES)


class LanesType(types.Type):
    pass


class Lanes:
    """The type of such values in a kernel."""

    numba_type = LanesType("Lanes")

    if TYPE_CHECKING:

        def __add__(self, other: "Lanes") -> "Lanes": ...
        def __sub__(self, other: "Lanes") -> "Lanes": ...
        def __mul__(self, other: "Lanes") -> "Lanes": ...


represent(LanesType, VECTOR)


def _define_arithmetic(function: Any, instruction: str) -> None:
    signature = Lanes.numba_type(Lanes.numba_type, Lanes.numba_type)
    define(function, signature, lambda _, builder, __, operands: getattr(builder, instruction)(*operands))


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _repeat(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, COUNTS(None))


def _as_set(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), INT)


def _load(builder: Any, item: Any, vector: Any, table: Any, start: Any) -> Any:
    address = item_address(builder, item, table, start, INT(vector.count))
    pointer = builder.bitcast(address, vector.as_pointer())
    return tag(builder, builder.load(pointer, align=2), TableType(item).name)


def _choose(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)


def _reduce(builder: Any, combine: Callable[[Any, Any], Any], values: Any) -> Any:
    for distance in (4, 2, 1):
        partners = builder.shuffle_vector(values, values, COUNTS([at ^ distance for at in range(LANES)]))
        values = combine(values, partners)
    return builder.extract_element(values, INT32(0))


@primitive(Lanes, Table[float], int)
def load(builder: Any, table: Any, start: Any) -> Any:
    return _load(builder, float, VECTOR, table, start)


@primitive(Lanes, Table[Float32], int)
def load_singles(builder: Any, table: Any, start: Any) -> Any:
    return builder.fpext(_load(builder, Float32, SINGLES, table, start), VECTOR)


@primitive(Lanes, float)
def spread(builder: Any, value: Any) -> Any:
    """The same value in every lane."""
    return _repeat(builder, value, VECTOR)


@primitive(float, Lanes, int)
def lane(builder: Any, values: Any, index: Any) -> Any:
    return builder.extract_element(values, index)


@primitive(Lanes, Lanes, int, float)
def with_lane(builder: Any, values: Any, index: Any, value: Any) -> Any:
    return builder.insert_element(values, value, index)


@primitive(Lanes, Lanes, Lanes)
def maximum(builder: Any, left: Any, right: Any) -> Any:
    return _choose(builder, ">", left, right)


@primitive(Lanes, Lanes, Lanes)
def minimum(builder: Any, left: Any, right: Any) -> Any:
    return _choose(builder, "<", left, right)


@primitive(float, Lanes)
def largest(builder: Any, values: Any) -> Any:
    return _reduce(builder, partial(_choose, builder, ">"), values)


@primitive(float, Lanes)
def smallest(builder: Any, values: Any) -> Any:
    return _reduce(builder, partial(_choose, builder, "<"), values)


@primitive(float, Lanes)
def added_up(builder: Any, values: Any) -> Any:
    return _reduce(builder, builder.fadd, values)


@primitive(Lanes, Lanes, float)
def power(builder: Any, values: Any, exponent: Any) -> Any:
    return _call(builder, f"llvm.pow.v{LANES}f64", VECTOR, values, _repeat(builder, exponent, VECTOR))


@primitive(int, Lanes, Lanes)
def at_most(builder: Any, values: Any, limits: Any) -> Any:
    """The lanes whose value is at most their limit."""
    return _as_set(builder, builder.fcmp_ordered("<=", values, limits))


@primitive(int, Table[Int32], int, int)
def below(builder: Any, table: Any, start: Any, limit: Any) -> Any:
    """The lanes of the integers from `start` on that are less than `limit`."""
    limits = _repeat(builder, builder.trunc(limit, INT32), COUNTS)
    return _as_set(builder, builder.icmp_signed("<", _load(builder, Int32, COUNTS, table, start), limits))


@primitive(None, Table[Int32], int, int, int, int)
def add_to_lanes(builder: Any, table: Any, start: Any, lanes: Any, amount: Any, bound: Any) -> None:
    """Add `amount` to some lanes of the integers from `start` on, keeping them within 0 and `bound`."""
    old = _load(builder, Int32, COUNTS, table, start)
    chosen = builder.bitcast(builder.trunc(lanes, ir.IntType(LANES)), FLAGS)
    amounts, bounds = (_repeat(builder, builder.trunc(value, INT32), COUNTS) for value in (amount, bound))
    new = builder.add(old, builder.select(chosen, amounts, COUNTS(None)))
    new = _call(builder, f"llvm.smin.v{LANES}i32", COUNTS, new, bounds)
    new = _call(builder, f"llvm.smax.v{LANES}i32", COUNTS, new, COUNTS(None))
    tag(builder, builder.store(new, old.operands[0], align=4), TableType(Int32).name)


@primitive(int, Table[Int16], Table[Int16])
def wrapped_squared_distance(builder: Any, left: Any, right: Any) -> Any:
    """Over all of `right`, in whole blocks of SHORT_LANES. Differences wrap at 16 bits, the sum at 32."""
    sums = cgutils.alloca_once_value(builder, COUNTS(None))
    with cgutils.for_range_slice(builder, INT(0), builder.extract_value(right, 1), INT(SHORT_LANES)) as (
        at,
        _,
    ):
        differences = builder.sub(*(_load(builder, Int16, SHORTS, table, at) for table in (left, right)))
        widened = builder.sext(differences, ir.VectorType(INT32, SHORT_LANES))
        squares = builder.mul(widened, widened)
        halves = (COUNTS(list(range(first, SHORT_LANES, 2))) for first in (0, 1))
        pairs = builder.add(*(builder.shuffle_vector(squares, squares, half) for half in halves))
        builder.store(builder.add(builder.load(sums), pairs), sums)
    return builder.zext(_reduce(builder, builder.add, builder.load(sums)), INT)


@primitive(int, int)
def block_of(builder: Any, index: Any) -> Any:
    """`index // LANES`, without Python's care for negative numbers."""
    return builder.udiv(index, INT(LANES))


@primitive(int, int)
def lane_of(builder: Any, index: Any) -> Any:
    return builder.urem(index, INT(LANES))


@primitive(int, int)
def first_lane(builder: Any, lanes: Any) -> Any:
    """The lowest lane of a set that is not empty."""
    return builder.cttz(lanes, ir.IntType(1)(1))


@primitive(int, int)
def count_lanes(builder: Any, lanes: Any) -> Any:
    return builder.ctpop(lanes)
