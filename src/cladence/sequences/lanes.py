"""A Numba number that holds 32 sites at once, so that code written for one site runs on vector registers.

Numba's own vectoriser cannot keep a sum over states in a register, nor take logarithms in bulk.
Lanes take +, -, * and / with each other and with plain numbers.
"""

import mmap
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
# As Any, since the first argument of an intrinsic is not its caller's to give.
_intrinsic: Callable[[Any], Any] = intrinsic


class Lanes(types.Type):
    pass


_lanes = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def zeros(*shape: int) -> np.ndarray:
    """An array with lanes as a further, last axis. Unlike NumPy's memory, a map starts on a cache line."""
    memory = mmap.mmap(-1, 4 * LANES * int(np.prod(shape)), access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, np.float32).reshape(*shape, LANES)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = [*arguments[1:3], context.get_constant(types.intp, 0)]
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, array, index), _FLOATS.as_pointer()
    )


@_intrinsic
def load(_: Any, array: Any, i: Any, j: Any) -> Any:
    """``array[i, j, :]``."""
    return _lanes(array, types.intp, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@_intrinsic
def store(_: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    """``array[i, j, :] = value``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, types.intp, _lanes), emit


def _unary(emit: Callable[[Any, Any], Any], returns: Any = _lanes) -> Any:
    def typed(_: Any, x: Any) -> Any:
        return returns(x), lambda context, builder, _, xs: emit(
            builder, _as_lanes(context, builder, xs[0], x)
        )

    return _intrinsic(typed)


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, x: Any, y: Any) -> Any:
        def both(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

        return _lanes(x, y), both

    return _intrinsic(typed)


def _total(builder: Any, x: Any) -> Any:
    for shift in 2 ** np.arange(LANES.bit_length() - 1):
        x = builder.fadd(x, builder.shuffle_vector(x, x, _INTEGERS((np.arange(LANES) ^ shift).tolist())))
    return builder.fpext(builder.extract_element(x, ir.IntType(32)(0)), ir.DoubleType())


def _log(builder: Any, x: Any) -> Any:
    """With x = m 2^e and m within a factor √2 of 1, log m is 2 artanh((m - 1) / (m + 1))."""
    bits, places = builder.bitcast(x, _INTEGERS), _INTEGERS(23)
    power = builder.ashr(builder.sub(bits, _INTEGERS(int(np.float32(0.5**0.5).view(np.int32)))), places)
    m = builder.bitcast(builder.sub(bits, builder.shl(power, places)), _FLOATS)
    z = builder.fdiv(builder.fsub(m, _FLOATS(1.0)), builder.fadd(m, _FLOATS(1.0)))
    series = _FLOATS(2 / 7)
    for term in 2 / 5, 2 / 3, 2.0:
        series = builder.fadd(builder.fmul(series, builder.fmul(z, z)), _FLOATS(term))
    whole = builder.fmul(builder.sitofp(power, _FLOATS), _FLOATS(float(np.log(2))))
    return builder.fadd(whole, builder.fmul(series, z))


filled = _unary(lambda _, x: x)
total = _unary(_total, types.float64)
log = _unary(_log)
larger = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))


def _define(instruction: str, *operators: Any) -> None:
    operation = _binary(getattr(ir.IRBuilder, instruction))
    for each in operators:
        overload(each)(lambda x, y: (lambda x, y: operation(x, y)) if _lanes in (x, y) else None)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
