"""A vector type for Numba, written as portable LLVM vector code.

Numba's own vectoriser has no exponential and may choose half-width registers. These vectors hold float32 or
float64 lanes, as the array that they were loaded from does. A scalar operand is spread over the lanes.
Loads and stores check no bounds: buffers are padded to a multiple of `PADDING` values.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from widemargin.arrays import Array


def _processor_features() -> str:
    if config.CPU_FEATURES is not None:
        return config.CPU_FEATURES
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every platform.
        return ""


# Two registers a vector, so that every operation has an independent twin to overlap with.
VECTOR_BYTES = 128 if "+avx512f" in _processor_features() else 64
PADDING = VECTOR_BYTES // 4
SQUARE = 4
DECAY_ROUNDINGS = 6
_INT32 = ir.IntType(32)


def padded(count: int, multiple: int = PADDING) -> int:
    return -(-count // multiple) * multiple


def aligned_empty(count: int, dtype: Any) -> Array:
    """A buffer that starts on a cache line: a vector that straddles two costs two loads."""
    size = count * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64
    return raw[start : start + size].view(dtype)


class VectorType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector({dtype} x {count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def _lanes(array: Any) -> int:
    return int(VECTOR_BYTES * 8 // array.dtype.bitwidth)


def _first_vector(operands: Any) -> Any:
    return next((one for one in operands if isinstance(one, VectorType) and one.dtype != types.boolean), None)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def _shuffle(builder: Any, value: Any, order: Any) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT32, len(order)), list(order)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector.dtype), _INT32(0))
    return _shuffle(builder, first, [0] * vector.count)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `emit(builder, *vectors)`, with scalar operands spread first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _first_vector(signature.args)
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, vector) for value, kind in pairs))

    return generate


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    bits = 32 if kind.element == ir.FloatType() else 64
    function = ir.FunctionType(kind, [kind] * len(args))
    name = f"llvm.{name}.v{kind.count}f{bits}"
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, function, name), args)


def _fma(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return _llvm(builder, "fmuladd", x, y, z)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _define_operator(symbol: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def result(x: Any, y: Any) -> Any:
        vector = _first_vector((x, y))
        return VectorType(types.boolean, vector.count) if compares and vector else vector

    type_callable(symbol)(lambda _: result)
    for operands in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(symbol, *operands)(_lanewise(emit))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
_define_operator(operator.gt, lambda builder, x, y: builder.fcmp_ordered(">", x, y), compares=True)


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z."""
    return _first_vector((x, y, z))(x, y, z), _lanewise(_fma)


@intrinsic
def larger(_: Any, x: Any, y: Any) -> Any:
    return _first_vector((x, y))(x, y), _lanewise(_larger)


@intrinsic
def magnitude(_: Any, x: Any) -> Any:
    return x(x), _lanewise(lambda builder, x: _llvm(builder, "fabs", x))


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    return _first_vector((x, y))(mask, x, y), _lanewise(ir.IRBuilder.select)


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane of a vector of the same type as `like`."""
    return like(like, value), _lanewise(lambda builder, like, value: value)


def _define_reduction(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            low, high = (_shuffle(builder, value, range(start, start + half)) for start in (0, half))
            value = emit(builder, low, high)
        return builder.extract_element(value, _INT32(0))

    return intrinsic(lambda _, x: (x.dtype(x), generate))


lane_sum = _define_reduction(ir.IRBuilder.fadd)
lane_max = _define_reduction(_larger)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = context.get_value_type(signature.return_type).as_pointer()
    return builder.load(builder.bitcast(_address(context, builder, signature, args), pointer), align=2)


def _define_load(count: Callable[[Any], int]) -> Any:
    return intrinsic(lambda _, array, index: (VectorType(array.dtype, count(array))(array, index), _load))


load = _define_load(_lanes)
# Twice the registers in float64, whose long exponential needs more work to overlap with.
load_padded = _define_load(lambda _: PADDING)
# For loops that have one accumulator, and need it to fill eight registers.
WIDE = 4
load_wide = _define_load(lambda array: WIDE * _lanes(array))


@intrinsic
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """As many lanes as the tuple `like` has items, which is known at compile time."""
    return VectorType(array.dtype, len(like))(array, index, like), _load


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for a value's cache line ahead of time. The index may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        name = "llvm.prefetch.p0"
        function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), args[2].type.as_pointer())
        builder.store(args[2], address, align=2)

    return types.void(array, index, vector), generate


@intrinsic
def transpose_square(_: Any, source: Any, starts: Any, target: Any, first: Any) -> Any:
    """Copy `SQUARE` values from each of the `starts` to that many rows of a strip, which begin at `first`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.VectorType(context.get_value_type(source.dtype), SQUARE).as_pointer()
        inputs, outputs = (
            context.make_array(signature.args[n])(context, builder, args[n]).data for n in (0, 2)
        )
        places = [builder.extract_value(args[1], number) for number in range(SQUARE)]
        lines = [
            builder.load(builder.bitcast(builder.gep(inputs, [one]), pointer), align=4) for one in places
        ]
        masks = [ir.Constant(ir.VectorType(_INT32, SQUARE), order) for order in ([0, 4, 1, 5], [2, 6, 3, 7])]
        for _ in range(2):
            lines = [builder.shuffle_vector(lines[n], lines[n + 2], mask) for n in (0, 1) for mask in masks]
        for number, line in enumerate(lines):
            place = builder.add(args[3], args[3].type(number * _lanes(target)))
            builder.store(line, builder.bitcast(builder.gep(outputs, [place]), pointer), align=4)

    return types.void(source, starts, target, first), generate


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` without the test for a negative index."""
    return array.dtype(array, index), lambda *call: call[1].load(_address(*call))


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's values one vector holds, as a constant."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _lanes(array))


def _exp2_coefficients(degree: int) -> list[float]:
    """A near-minimax polynomial for 2**r on [-1/2, 1/2] that is exactly 1 at 0, lowest power first."""
    taylor = np.array([math.log(2) ** power / math.factorial(power) for power in range(1, 20)])
    # Folding only the small tail into the lower powers keeps the leading coefficients correctly rounded.
    tail = np.polynomial.Polynomial(np.where(np.arange(len(taylor)) < degree, 0, taylor))
    folded = tail.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).truncate(degree)
    return [1.0, *(taylor[:degree] + folded.convert(kind=np.polynomial.Polynomial).coef).tolist()]


@intrinsic
def decay(_: Any, x: Any, rate: Any) -> Any:
    """2**(-rate * x) within `DECAY_ROUNDINGS`, where neither is negative.

    Subnormals are slow, so a tiny result is 2**-60, or 0 in float64.
    """
    fraction_bits, degree, most_halvings = (23, 5, 60.0) if x.dtype == types.float32 else (52, 11, 900.0)

    def emit(builder: Any, value: Any, rate: Any) -> Any:
        def constant(number: float, kind: Any = value.type) -> Any:
            return ir.Constant(kind, [number] * x.count)

        slope, limit = builder.fneg(rate), builder.fdiv(constant(most_halvings), rate)
        in_range = builder.fcmp_ordered("<", value, limit)
        if x.dtype == types.float32:
            value = builder.select(in_range, value, limit)
        # Adding this pushes the fraction out, and leaves the nearest whole number in the lowest bits.
        rounder = constant(1.5 * 2**fraction_bits)
        whole = _fma(builder, value, slope, rounder)
        rest = _fma(builder, value, slope, builder.fsub(rounder, whole))
        *lower, power = (constant(float(np.dtype(x.dtype.name).type(c))) for c in _exp2_coefficients(degree))
        for coefficient in reversed(lower):
            power = _fma(builder, power, rest, coefficient)
        bits = ir.VectorType(ir.IntType(x.dtype.bitwidth), x.count)
        exponent = builder.shl(builder.bitcast(whole, bits), constant(fraction_bits, bits))
        result = builder.bitcast(builder.add(builder.bitcast(power, bits), exponent), value.type)
        return result if x.dtype == types.float32 else builder.select(in_range, result, constant(0.0))

    return x(x, rate), _lanewise(emit)
