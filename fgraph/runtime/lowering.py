"""Teach numba the operations of `lanes.py`, as LLVM vector instructions. No algorithm lives here.

numba's own vectoriser works one loop at a time and passes each result through memory, which made belief
propagation three times slower than keeping a batch in registers. It does nothing for a loop as short as a pixel's
labels.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from . import lanes

LANES = lanes.LANES
_DOUBLE, _I32, _I64, _POINTER = ir.DoubleType(), ir.IntType(32), ir.IntType(64), ir.PointerType()
_HELD = ir.LiteralStructType([_POINTER])  # numba's variables cannot hold an untyped pointer by itself
_INT, _FLOAT = types.Integer, types.Number  # in a signature, each stands for any number of its kind


class _Vector(types.Type):
    """So many numbers, or truth values, in registers."""

    def __init__(self, number: Any, width: int) -> None:
        self.number, self.width = number, width
        super().__init__(f"vector({number}, {width})")


class _Rows(types.Type):
    """A bare pointer to rows of sixteen doubles."""


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.number).get_value_type(), kind.width))


@register_model(_Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Rows) -> None:
        super().__init__(manager, kind, _HELD)


_LANES, _ROWS = _Vector(types.float64, LANES), _Rows("rows")


def _define(function: Any, result: Any, *parameters: type) -> Callable[[Any], Any]:
    """Register `emit(builder, *arguments)` as the compiled form of one signature of a function.

    The `result` is a type, or a function from the arguments' types to one. An array arrives as a pointer to its
    data, an integer with 64 bits, and any other number as a vector of copies if there is a vector beside it.
    """

    def typer(*given: Any) -> Any:
        if not all(map(isinstance, given, parameters)):
            return None
        return result if isinstance(result, types.Type) else result(*given)

    def plain(
        context: Any, builder: ir.IRBuilder, value: Any, kind: Any, parameter: type, vector: _Vector | None
    ) -> Any:
        if parameter is types.Array:
            data = cgutils.create_struct_proxy(kind)(context, builder, value).data
            return _Array(builder.extract_value(_held(builder, data), 0), context.get_value_type(kind.dtype))
        if parameter is _Rows:
            return builder.extract_value(value, 0)
        if parameter is _FLOAT:
            number = context.cast(builder, value, kind, vector.number if vector else types.float64)
            return _copies(builder, number, vector.width) if vector else number
        if parameter is types.BaseTuple:
            return [context.cast(builder, builder.extract_value(value, i), kind[i], types.int64) for i in (0, 1)]
        if parameter is types.IntegerLiteral:
            return kind.literal_value
        return context.cast(builder, value, kind, types.int64) if parameter is _INT else value

    def register(emit: Any) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            kinds = *signature.args, signature.return_type
            vector = next((its for its in kinds if isinstance(its, _Vector) and its.number != types.boolean), None)
            arguments = [plain(context, builder, *each, vector) for each in zip(values, signature.args, parameters)]
            made = emit(builder, *arguments)
            if signature.return_type == _ROWS:
                return _held(builder, made)
            return context.get_dummy_value() if signature.return_type == types.none else made

        by_arity = [lambda: typer(), lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c)]
        type_callable(function)(lambda _: by_arity[len(parameters)])
        lower_builtin(function, *parameters)(lower)
        return emit

    return register


class _Array:
    """The data of a contiguous array."""

    def __init__(self, data: Any, element: Any) -> None:
        self.data, self.element = data, element

    def at(self, builder: ir.IRBuilder, i: Any, width: int = 1) -> Any:
        """Return the address of row i."""
        return builder.gep(self.data, [builder.mul(i, _I64(width))], source_etype=self.element)


def _held(builder: ir.IRBuilder, pointer: Any) -> Any:
    return builder.insert_value(ir.Constant(_HELD, ir.Undefined), pointer, 0)


def _constant(value: Any, like: Any) -> Any:
    return ir.Constant(like, [value] * like.count)


def _integers(like: Any, bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), like.count)


def _copies(builder: ir.IRBuilder, number: Any, width: int) -> Any:
    kind = ir.VectorType(number.type, width)
    first = builder.insert_element(_constant(0.0, kind), number, _I32(0))
    return builder.shuffle_vector(first, first, _constant(0, _integers(kind, 32)))


def _call(builder: ir.IRBuilder, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, signature, name), arguments)


def _intrinsic(builder: ir.IRBuilder, name: str, *arguments: Any) -> Any:
    kind = arguments[0].type
    return _call(builder, f"llvm.{name}.v{kind.count}f{64 if kind.element == _DOUBLE else 32}", kind, *arguments)


# Arithmetic


def _first_vector(*given: Any) -> Any:
    return next((kind for kind in given if isinstance(kind, _Vector) and kind.number != types.boolean), _LANES)


def _binary(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    for parameters in (_Vector, _Vector), (_Vector, _FLOAT), (_FLOAT, _Vector):
        _define(function, result, *parameters)(emit)


def _larger(builder: ir.IRBuilder, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: ir.IRBuilder, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _fold(builder: ir.IRBuilder, vector: Any, combine: Any, neutral: float) -> Any:
    """Fold a vector in half until one number is left."""
    while (count := vector.type.count) > 1:
        half, filler = 1 << (count - 1).bit_length() - 1, _constant(neutral, vector.type)
        halves = list(range(half)), [min(i, count) for i in range(half, 2 * half)]
        masks = [ir.Constant(ir.VectorType(_I32, half), places) for places in halves]
        vector = combine(builder, *(builder.shuffle_vector(vector, filler, mask) for mask in masks))
    return builder.extract_element(vector, _I32(0))


_MASK = _Vector(types.boolean, LANES)
for _function, _name in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _binary(_function, _first_vector, getattr(ir.IRBuilder, _name))
for _function, _name in {operator.gt: ">", operator.ge: ">=", operator.lt: "<", operator.eq: "=="}.items():
    _binary(_function, _MASK, lambda b, x, y, name=_name: b.fcmp_ordered(name, x, y))
_binary(lanes.maximum, _first_vector, _larger)
_binary(lanes.minimum, _first_vector, _smaller)
for _pair in (_Vector, _Vector), (_Vector, _FLOAT), (_FLOAT, _Vector), (_FLOAT, _FLOAT):
    _define(lanes.where, _first_vector, _Vector, *_pair)(ir.IRBuilder.select)

_define(operator.and_, _MASK, _Vector, _Vector)(ir.IRBuilder.and_)
_define(lanes.splat, _LANES, _FLOAT)(lambda b, copies: copies)
_define(lanes.lane_numbers, _LANES)(lambda b: ir.Constant(ir.VectorType(_DOUBLE, LANES), [*map(float, range(LANES))]))
_define(lanes.lane, lambda vector, _: vector.number, _Vector, _INT)(ir.IRBuilder.extract_element)
_define(lanes.sqrt, _first_vector, _Vector)(lambda b, x: _intrinsic(b, "sqrt", x))
_define(lanes.any_lane, types.boolean, _Vector)(lambda b, m: cgutils.is_not_null(b, b.bitcast(m, ir.IntType(LANES))))
_define(lanes.total, lambda vector: vector.number, _Vector)(lambda b, x: _fold(b, x, ir.IRBuilder.fadd, 0.0))
_define(lanes.smallest, lambda vector: vector.number, _Vector)(lambda b, x: _fold(b, x, _smaller, math.inf))


def _polynomial(builder: ir.IRBuilder, x: Any, coefficients: list[float]) -> Any:
    result = _constant(coefficients[-1], x.type)
    for coefficient in coefficients[-2::-1]:
        result = _intrinsic(builder, "fmuladd", result, x, _constant(coefficient, x.type))
    return result


@_define(lanes.exp, _first_vector, _Vector)
def _exp(builder: ir.IRBuilder, x: Any) -> Any:
    """exp(x) = 2^k exp(r), with r small enough for its Taylor series. Subnormal numbers are slow, so those are 0."""
    kind = x.type
    bits, mantissa, lowest, terms = (64, 52, -708.0, 13) if kind.element == _DOUBLE else (32, 23, -69.0, 7)
    whole, bias = _integers(kind, bits), 2 ** (bits - mantissa - 2) - 1
    in_range = builder.fcmp_ordered(">", x, _constant(lowest, kind))
    x = builder.select(in_range, x, _constant(0.0, kind))
    k = _intrinsic(builder, "rint", builder.fmul(x, _constant(1 / math.log(2), kind)))
    r = _intrinsic(builder, "fmuladd", k, _constant(-math.log(2), kind), x)
    exponent = builder.add(builder.sext(builder.fptosi(k, _integers(kind, 32)), whole), _constant(bias, whole))
    power = builder.bitcast(builder.shl(exponent, _constant(mantissa, whole)), kind)
    series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(terms)])
    return builder.select(in_range, builder.fmul(power, series), _constant(0.0, kind))


@_define(lanes.log, _first_vector, _Vector)
def _log(builder: ir.IRBuilder, x: Any) -> Any:
    """log(2^k m) = k log 2 + 2 artanh((m - 1) / (m + 1)), with m near 1. It needs doubles: 0, or above 1e-307."""
    kind, whole = x.type, _integers(x.type, 64)
    bits, root_half, one = builder.bitcast(x, whole), 0x3FE6A09E667F3BCD, _constant(1.0, kind)
    biased = builder.lshr(builder.add(bits, _constant((1023 << 52) - root_half, whole)), _constant(52, whole))
    k = builder.sub(biased, _constant(1023, whole))
    m = builder.bitcast(builder.sub(bits, builder.shl(k, _constant(52, whole))), kind)
    s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    artanh = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2 / n for n in range(1, 21, 2)]))
    powers = builder.sitofp(builder.trunc(k, _integers(kind, 32)), kind)
    result = _intrinsic(builder, "fmuladd", powers, _constant(math.log(2), kind), artanh)
    return builder.select(builder.fcmp_ordered(">", x, _constant(0.0, kind)), result, _constant(-math.inf, kind))


# Memory


@_define(
    lanes.load,
    lambda table, _, width: _Vector(table.dtype, width.literal_value),
    types.Array,
    _INT,
    types.IntegerLiteral,
)
def _load(builder: ir.IRBuilder, table: _Array, i: Any, width: int) -> Any:
    return builder.load(table.at(builder, i, width), align=4, typ=ir.VectorType(table.element, width))


@_define(lanes.store, types.none, types.Array, _INT, _Vector)
def _store(builder: ir.IRBuilder, table: _Array, i: Any, row: Any) -> None:
    width = row.type.count
    builder.store(builder.fptrunc(row, ir.VectorType(table.element, width)), table.at(builder, i, width), align=4)


def _cell(builder: ir.IRBuilder, rows: Any, pair: Any) -> Any:
    return _Array(_Array(rows, _DOUBLE).at(builder, pair[0], LANES), _DOUBLE).at(builder, pair[1])


_define(lanes.rows_of, _ROWS, types.Array)(lambda b, array: array.data)
_define(operator.getitem, _LANES, _Rows, _INT)(lambda b, rows, i: _load(b, _Array(rows, _DOUBLE), i, LANES))
_define(operator.setitem, types.none, _Rows, _INT, _Vector)(
    lambda b, rows, i, x: _store(b, _Array(rows, _DOUBLE), i, x)
)
_define(operator.getitem, types.float64, _Rows, types.BaseTuple)(
    lambda b, rows, at: b.load(_cell(b, rows, at), typ=_DOUBLE)
)
_define(operator.setitem, types.none, _Rows, types.BaseTuple, _FLOAT)(
    lambda b, rows, at, x: b.store(x, _cell(b, rows, at))
)
_define(operator.getitem, _ROWS, _Rows, types.SliceType)(
    lambda b, rows, part: _Array(rows, _DOUBLE).at(b, b.extract_value(part, 0), LANES)
)


@_define(lanes.gather, _LANES, _Rows, types.Array, _INT)
def _gather(builder: ir.IRBuilder, rows: Any, places: _Array, i: Any) -> Any:
    result = _constant(0.0, ir.VectorType(_DOUBLE, LANES))
    own = _Array(places.at(builder, i, LANES), places.element)
    for lane in range(LANES):
        place = builder.zext(builder.load(own.at(builder, _I64(lane)), typ=places.element), _I64)
        number = builder.load(_Array(rows, _DOUBLE).at(builder, place), typ=_DOUBLE)
        result = builder.insert_element(result, number, _I32(lane))
    return result


def _without_owners(context: Any, builder: ir.IRBuilder, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        for i, its in enumerate(kind):
            value = builder.insert_value(
                value, _without_owners(context, builder, its, builder.extract_value(value, i)), i
            )
    elif isinstance(kind, types.Array):
        array = cgutils.create_struct_proxy(kind)(context, builder, value)
        array.meminfo = ir.Constant(array.meminfo.type, None)  # as for an array that `numba.carray` makes
        return array._getvalue()
    return value


type_callable(lanes.borrowed)(lambda _: lambda arguments: arguments)
lower_builtin(lanes.borrowed, types.BaseTuple)(
    lambda context, builder, signature, values: _without_owners(context, builder, signature.args[0], values[0])
)


# Threads

for _atomic, _name in (lanes.fetch_add, "add"), (lanes.fetch_max, "max"):
    _define(_atomic, types.int64, types.Array, _INT, _INT)(
        lambda b, counters, i, n, name=_name: b.atomic_rmw(name, counters.at(b, i), n, "seq_cst")
    )
_define(lanes.peek, types.int64, types.Array, _INT)(
    lambda b, counters, i: b.load_atomic(counters.at(b, i), "acquire", 8, typ=_I64)
)
_define(lanes.give_way, types.none)(
    lambda b: _call(b, "SwitchToThread" if sys.platform == "win32" else "sched_yield", _I32)
)
