"""Arithmetic on each element, and conversions."""

import math
from functools import partial
from typing import Any

import torch

from actuon._compiler import Builder, Error, Value
from actuon.export.operators.entry import Operand, Shape, Table, aten, constant
from actuon.export.operators.views import same

_LARGEST = torch.finfo(torch.float32).max

# Abramowitz and Stegun 4.4.46: from 0 to 1, the arccosine is within 2e-8 of this polynomial times
# the root of `1 - x`. The highest power comes first.
_ARCCOSINE = (
    -0.0012624911, 0.0066700901, -0.0170881256, 0.0308918810,
    -0.0501743046, 0.0889789874, -0.2145988016, 1.5707963050,
)  # fmt: skip


def _copy(builder: Builder, shape: Shape, _target: Value, source: Value, *_: object) -> Value:
    return builder.expand(source, shape)


def _convert(builder: Builder, shape: Shape, value: Value, *options: object) -> Value:
    """Computed bytes are floats. PyTorch leaves open what becomes of a value that fits no byte."""
    if torch.uint8 in options and value.dtype != "uint8":
        return builder.unary("floor", _clamp(builder, shape, value, 0, 255))
    return value


def _sign(builder: Builder, shape: Shape, value: Value) -> Value:
    above, below = builder.compare("less", 0.0, value), builder.compare("less", value, 0.0)
    return builder.binary("subtract", above, below)


def _round(builder: Builder, shape: Shape, value: Value) -> Value:
    """A half goes to the even neighbour."""
    below = builder.unary("floor", value)
    fraction, half = (
        builder.binary("subtract", value, below),
        builder.binary("multiply", below, 0.5),
    )
    is_odd = builder.compare("less", builder.unary("floor", half), half)
    is_tie, is_nearer = (
        builder.compare("equal", fraction, 0.5),
        builder.compare("less", 0.5, fraction),
    )
    return builder.binary("add", below, builder.select(is_tie, is_odd, is_nearer))


def _unary(opcode: Any, builder: Builder, shape: Shape, value: Value) -> Value:
    return builder.unary(opcode, value)


def _gelu(builder: Builder, shape: Shape, value: Value, approximation: str) -> Value:
    return builder.unary("gelu_tanh" if approximation == "tanh" else "gelu", value)


def _elu(builder: Builder, shape: Shape, value: Value, *factors: float) -> Value:
    if any(factor != 1 for factor in factors):
        raise Error(f"expected an alpha and scales of 1, got {list(factors)}")
    return builder.unary("elu", value)


def _binary(
    opcode: Any, builder: Builder, shape: Shape, left: Value, right: Operand, alpha: float = 1
) -> Value:
    if alpha != 1 and isinstance(right, Value):
        right = builder.binary("multiply", right, alpha)
    elif not isinstance(right, Value):
        right = float(right * alpha)
    return builder.binary(opcode, left, right)


def _subtract_from(
    builder: Builder, shape: Shape, right: Value, left: float, alpha: float
) -> Value:
    scaled = right if alpha == 1 else builder.binary("multiply", right, alpha)
    return builder.binary("subtract", float(left), scaled)


def _power(builder: Builder, shape: Shape, value: Value, exponent: float) -> Value:
    if exponent == 0:
        return builder.expand(constant(builder, 1), shape)
    if exponent < 0:
        return builder.binary("divide", 1.0, _power(builder, shape, value, -exponent))
    if exponent == 1:
        return value
    if exponent == 0.5:
        return builder.unary("sqrt", value)
    if exponent % 1 != 0:
        logarithm = builder.unary("log", value)
        return builder.unary("exp", builder.binary("multiply", logarithm, exponent))
    root = _power(builder, shape, value, exponent // 2)
    square = builder.binary("multiply", root, root)
    return builder.binary("multiply", square, value) if exponent % 2 else square


def _arcsine(builder: Builder, shape: Shape, value: Value) -> Value:
    size = builder.unary("abs", value)
    series = constant(builder, _ARCCOSINE[0])
    for coefficient in _ARCCOSINE[1:]:
        series = builder.binary("add", builder.binary("multiply", series, size), coefficient)
    root = builder.unary("sqrt", builder.binary("subtract", 1.0, size))
    angle = builder.binary("subtract", math.pi / 2, builder.binary("multiply", series, root))
    is_negative = builder.compare("less", value, 0.0)
    return builder.select(is_negative, builder.unary("negate", angle), angle)


def _clamp(
    builder: Builder, shape: Shape, value: Value, low: Operand | None, high: Operand | None = None
) -> Value:
    if low is not None:
        value = _binary("maximum", builder, shape, value, low)
    if high is not None:
        value = _binary("minimum", builder, shape, value, high)
    return value


def _replace_infinities(
    builder: Builder,
    shape: Shape,
    value: Value,
    _for_nan: float | None,
    for_positive: float | None,
    for_negative: float | None,
) -> Value:
    """Unlike `nan_to_num`, this keeps a NaN, so that no action is made up from a broken input."""
    if for_positive is not None or for_negative is not None:
        raise Error(
            f"expected the default stand-ins for infinity, got {for_positive} and {for_negative}"
        )
    return _clamp(builder, shape, value, -_LARGEST, _LARGEST)


CONVERSIONS: Table = dict.fromkeys(
    (aten.to.dtype, aten.to.device, aten.to.dtype_layout, aten._to_copy.default), _convert
)

TABLE: Table = CONVERSIONS | {
    aten.type_as.default: same,
    aten.copy.default: _copy,
    aten.neg.default: partial(_unary, "negate"),
    aten.abs.default: partial(_unary, "abs"),
    aten.floor.default: partial(_unary, "floor"),
    aten.round.default: _round,
    aten.sign.default: _sign,
    aten.exp.default: partial(_unary, "exp"),
    aten.log.default: partial(_unary, "log"),
    aten.sqrt.default: partial(_unary, "sqrt"),
    aten.sin.default: partial(_unary, "sin"),
    aten.cos.default: partial(_unary, "cos"),
    aten.arcsin.default: _arcsine,
    aten.tanh.default: partial(_unary, "tanh"),
    aten.sigmoid.default: partial(_unary, "sigmoid"),
    aten.relu.default: partial(_unary, "relu"),
    aten.silu.default: partial(_unary, "silu"),
    aten.mish.default: partial(_unary, "mish"),
    aten.gelu.default: _gelu,
    aten.elu.default: _elu,
    aten.add.Tensor: partial(_binary, "add"),
    aten.sub.Tensor: partial(_binary, "subtract"),
    aten.rsub.Scalar: _subtract_from,
    aten.mul.Tensor: partial(_binary, "multiply"),
    aten.div.Tensor: partial(_binary, "divide"),
    aten.maximum.default: partial(_binary, "maximum"),
    aten.minimum.default: partial(_binary, "minimum"),
    aten.pow.Tensor_Scalar: _power,
    aten.square.default: partial(_power, exponent=2),
    aten.reciprocal.default: partial(_power, exponent=-1),
    aten.rsqrt.default: partial(_power, exponent=-0.5),
    aten.clamp.default: _clamp,
    aten.clamp.Tensor: _clamp,
    aten.nan_to_num.default: _replace_infinities,
}
