"""A numba type for 16 doubles that stay in vector registers, with arithmetic and ``2^x``.

LLVM will not by itself keep a tile of sums in registers or vectorise a search for a maximum. These
values are plain LLVM vectors, which it splits to suit any processor. ``+ - * /`` work on them, and
wherever one is expected a number stands for 16 copies of itself.

numba's disk cache does not notice edits to this file: delete ``__pycache__`` after one.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_FUSE = ("contract",)  # a product and a sum may become one instruction; nothing is reordered

# 2^r on [-1/2, 1/2] to within rounding: 1 + r times the Chebyshev interpolant of (2^r - 1) / r.
_EXP2 = (
    1.0,
    0.6931471805599453,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with each number repeated in every lane."""
    return [
        value
        if kind == _lanes
        else _repeat(builder, context.cast(builder, value, kind, types.float64))
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _repeat(builder: Any, number: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(_DOUBLES(None), number, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))


def _define_operator(function: Any, instruction: str) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            return _lanes(*arguments) if _lanes in arguments else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _vectors(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=_FUSE)

    for pair in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *pair)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _DOUBLES.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """``array.flat[start : start + 16]`` of a C-contiguous array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_DOUBLES)

    return _lanes(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """``array.flat[start : start + 16] = value``. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _lanes), generate


@intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Begin to fetch the cache line of ``array.flat[start]``, which is about to be written."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, option = _address(context, builder, signature, values), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, option(1), option(3), option(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """``number`` in every lane."""
    return _lanes(number), lambda *arguments: _vectors(*arguments)[0]


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    """The sum of the lanes, in pairs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, index = values[0], ir.IntType(32)
        while (half := x.type.count // 2) > 0:
            masks = (ir.VectorType(index, half)(list(range(k, k + half))) for k in (0, half))
            x = builder.fadd(*(builder.shuffle_vector(x, x, mask) for mask in masks))
        return builder.extract_element(x, index(0))

    return types.float64(_lanes), generate


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then if a < b else otherwise``, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, then, otherwise = _vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanes(a, b, then, otherwise), generate


@intrinsic
def exp2(typing: Any, x: Any, z: Any) -> Any:
    """``(2^x, 2^z)`` for powers under 1023, to within rounding; 0 where it would be subnormal.

    Horner's rule stays a loop over both, because unrolled it is scheduled one register at a time,
    and each multiplication then waits for the last.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Adding 1.5 * 2^52 rounds x to an integer k, and leaves 2^k's exponent in the low bits.
        floor, shift = _DOUBLES([-1023.0] * LANES), _DOUBLES([1.5 * 2**52 + 1023] * LANES)
        values = [builder.select(builder.fcmp_ordered(">", floor, x), floor, x) for x in values]
        shifted = [builder.fadd(x, shift) for x in values]
        rests = [
            builder.fsub(x, builder.fsub(k, shift)) for x, k in zip(values, shifted, strict=True)
        ]
        results = []
        for k, series in zip(shifted, _horner(builder, _EXP2, rests), strict=True):
            power = builder.shl(builder.bitcast(k, _INTEGERS), _INTEGERS([52] * LANES))
            results.append(builder.fmul(series, builder.bitcast(power, _DOUBLES)))
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(_lanes, 2)(_lanes, _lanes), generate


def _horner(builder: Any, coefficients: tuple[float, ...], points: list[Any]) -> list[Any]:
    """The polynomial at each of the points, lowest coefficient first."""
    index = ir.IntType(64)
    table = ir.ArrayType(ir.DoubleType(), len(coefficients))(list(coefficients))
    table = cgutils.global_constant(builder, "coefficients", table)
    entry, loop, end = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    k, totals = builder.phi(index), [builder.phi(_DOUBLES) for _ in points]
    term = builder.load(builder.gep(table, [index(0), k]))
    term = _repeat(builder, term)
    results = []
    for total, point in zip(totals, points, strict=True):
        results.append(builder.fadd(builder.fmul(total, point, flags=_FUSE), term, flags=_FUSE))
        total.add_incoming(_DOUBLES([coefficients[-1]] * LANES), entry)
        total.add_incoming(results[-1], loop)
    k.add_incoming(index(len(coefficients) - 2), entry)
    k.add_incoming(builder.sub(k, index(1)), loop)
    branch = builder.cbranch(builder.icmp_signed(">", k, index(0)), loop, end)
    hint = builder.module.add_metadata(["llvm.loop.unroll.disable"])
    name = ir.MDValue(builder.module, [], name=str(len(builder.module.metadata)))
    name.operands = (name, hint)  # LLVM wants a loop's metadata to name itself
    branch.set_metadata("llvm.loop", name)
    builder.position_at_end(end)
    return results
