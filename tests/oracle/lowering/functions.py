"""Functions of one value, and the epilogue that applies them."""

import math
from functools import partial

from tests.oracle import schema, tosa

absolute, cos, erf, exp, floor, log, rsqrt, sigmoid, sin, tanh = (
    partial(tosa.elementwise, name)
    for name in ("ABS", "COS", "ERF", "EXP", "FLOOR", "LOG", "RSQRT", "SIGMOID", "SIN", "TANH")
)


def precise(number):
    """A constant with 48 good bits, since a graph holds none wider than float32."""
    high = tosa.constant(number, tosa.FP32)
    return high + (number - float(high.values))


def sqrt(x):
    # POW is undefined for negative numbers, infinities and NaN.
    return tosa.elementwise("RECIPROCAL", rsqrt(x))


def gelu(x):
    return 0.5 * x * (1 + erf(x * precise(math.sqrt(0.5))))


def gelu_tanh(x):
    return (
        0.5 * x * (1 + tanh(precise(math.sqrt(2 / math.pi)) * (x + precise(0.044715) * x * x * x)))
    )


def elu(x):
    # This is exp(x) - 1, without its cancellation near 0.
    return tosa.select(x > 0, x, tanh(0.5 * x) * (exp(x) + 1))


ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: x.maximum(0),
    "gelu": gelu,
    "gelu_tanh": gelu_tanh,
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * tanh(log(1 + exp(x))),
    "elu": elu,
    "tanh": tanh,
    "sigmoid": sigmoid,
}


def epilogue(step, x, bias, gate, residual):
    first, last = (ACTIVATIONS[schema.ACTIVATIONS[number]] for number in step["activations"])
    x = first(x if bias is None else x + bias)
    x = x if gate is None else x * gate
    return last(x if residual is None else x + residual)
