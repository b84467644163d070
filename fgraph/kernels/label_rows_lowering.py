"""Teach numba the operations of `label_rows.py`, as LLVM vector instructions. No algorithm lives here.

numba's own vectoriser does nothing for a loop as short as a pixel's labels.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any


@functools.cache
def teach_numba(load: Any, store: Any, smallest: Any, total: Any, decay: Any) -> None:
    from llvmlite import ir
    from numba import types
    from numba.extending import models, register_model

    class RowType(types.Type):
        def __init__(self, number: Any, width: int) -> None:
            self.number, self.width = number, width
            super().__init__(f"row({number}, {width})")

    @register_model(RowType)
    class RowModel(models.PrimitiveModel):
        def __init__(self, manager: Any, kind: RowType) -> None:
            number = manager.lookup(kind.number).get_value_type()
            super().__init__(manager, kind, ir.VectorType(number, kind.width))

    def loaded(table: Any, i: Any, width: Any) -> Any:
        return RowType(table.dtype, width.literal_value)

    @_define(load, loaded, types.Array, types.Integer, types.IntegerLiteral)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = signature.return_type.width
        return builder.load(_address(context, builder, signature, arguments, width), align=4)

    @_define(store, lambda *_: types.none, types.Array, types.Integer, RowType)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _address(context, builder, signature, arguments, signature.args[2].width)
        builder.store(builder.fptrunc(arguments[2], place.type.pointee), place, align=4)
        return context.get_dummy_value()

    for function, name in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
        for second in RowType, types.Float:
            _define(function, lambda row, _: row, RowType, second)(functools.partial(_arithmetic, name))
    _define(decay, lambda row: row, RowType)(lambda _, b, __, rows: _decay(b, *rows))
    _define(total, lambda row: row.number, RowType)(lambda _, b, __, rows: _reduce(b, rows[0], b.fadd, 0.0))
    _define(smallest, lambda row: row.number, RowType)(
        lambda _, b, __, rows: _reduce(b, rows[0], functools.partial(_minimum, b), math.inf)
    )


def _define(function: Any, result: Callable[..., Any], *parameters: Any) -> Any:
    """Register one signature of a function, and return the decorator for the code that it compiles to."""
    from numba.core.typing.templates import AbstractTemplate, infer_global
    from numba.extending import lower_builtin

    @infer_global(function)
    class Typing(AbstractTemplate):
        prefer_literal = True

        def generic(self, given: Any, _: Any) -> Any:
            fits = len(given) == len(parameters) and all(map(isinstance, given, parameters))
            return result(*given)(*given) if fits else None

    return lower_builtin(function, *parameters)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    from llvmlite import ir
    from numba import types

    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    i = context.cast(builder, arguments[1], signature.args[1], types.int64)
    first = builder.gep(data, [builder.mul(i, i.type(width))])
    return builder.bitcast(first, ir.VectorType(data.type.pointee, width).as_pointer())


def _integers(values: Any) -> Any:
    from llvmlite import ir

    return ir.VectorType(ir.IntType(32), len(values))(list(values))


def _arithmetic(name: str, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row, other = arguments
    if other.type != row.type:  # a number stands for a row of copies of it
        number = context.cast(builder, other, signature.args[1], signature.args[0].number)
        zeros = _integers([0] * row.type.count)
        other = builder.shuffle_vector(builder.insert_element(row, number, zeros.type.element(0)), row, zeros)
    return getattr(builder, name)(row, other)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _reduce(builder: Any, row: Any, combine: Any, neutral: float) -> Any:
    """Fold a row in half until one number is left."""
    count = row.type.count
    while count > 1:
        half, filler = 1 << (count - 1).bit_length() - 1, row.type([neutral] * count)
        halves = range(half), [min(i, count) for i in range(half, 2 * half)]
        row, count = combine(*(builder.shuffle_vector(row, filler, _integers(h)) for h in halves)), half
    return builder.extract_element(row, _integers([0]).type.element(0))


def _decay(builder: Any, x: Any) -> Any:
    """exp(-x) = 2^-k exp(r), with r small enough for its Taylor series."""
    count = x.type.count

    def constant(value: float) -> Any:
        return x.type([value] * count)

    safe = _minimum(builder, x, constant(69.0))  # smaller results would soon be subnormal, which is slow
    rounded = builder.fadd(builder.fmul(safe, constant(1 / math.log(2))), constant(0.5))
    k = builder.fptosi(rounded, _integers([0] * count).type)
    r = builder.fsub(builder.fmul(builder.sitofp(k, x.type), constant(math.log(2))), safe)
    series = constant(1 / math.factorial(6))
    for n in range(5, -1, -1):
        series = builder.fadd(builder.fmul(series, r), constant(1 / math.factorial(n)))
    bits = builder.shl(builder.sub(_integers([127] * count), k), _integers([23] * count))
    result = builder.fmul(builder.bitcast(bits, x.type), series)
    return builder.select(builder.fcmp_ordered("<", x, constant(69.0)), result, constant(0.0))
