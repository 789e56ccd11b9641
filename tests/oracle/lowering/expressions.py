"""The pointwise operator."""

import math
import operator

from tests.oracle import schema, tosa
from tests.oracle.lowering import functions


def is_exact(x):
    return (x >= -schema.LARGEST_EXACT_INTEGER) & (x <= schema.LARGEST_EXACT_INTEGER)


def as_float(x):
    if x.type == tosa.FP32:
        return x
    return tosa.select(is_exact(x), x.cast(tosa.FP32), math.nan)


def as_integer(x):
    # CAST rounds to nearest, and is undefined for NaN.
    inside = tosa.select(is_exact(x), x, 0)
    whole = tosa.select(inside < 0, tosa.elementwise("CEIL", inside), functions.floor(inside))
    return tosa.select(is_exact(x), whole.cast(tosa.INT32), schema.NOT_AN_INTEGER)


def of_an_angle(function):
    return lambda x: tosa.select(is_exact(x), function(x), math.nan)


def as_truth(comparison):
    def compare(left, right):
        truth = tosa.select(comparison(left, right), tosa.constant(1, tosa.FP32), 0)
        return tosa.select(left.is_nan() | right.is_nan(), math.nan, truth)

    return compare


def select(left, right, condition):
    return tosa.select(condition.is_nan(), math.nan, tosa.select(condition.equals(0), right, left))


OF_ONE = {name: function for name, function in functions.ACTIVATIONS.items() if name != "none"}
OF_ONE |= {
    "negate": operator.neg,
    "abs": functions.absolute,
    "exp": functions.exp,
    "log": functions.log,
    "sqrt": functions.sqrt,
    "floor": functions.floor,
    "sin": of_an_angle(functions.sin),
    "cos": of_an_angle(functions.cos),
}
OF_TWO = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "maximum": tosa.Tensor.maximum,
    "minimum": tosa.Tensor.minimum,
    "less": as_truth(operator.lt),
    "equal": as_truth(tosa.Tensor.equals),
}
OPCODES = {"input", "constant", "select", *OF_ONE, *OF_TWO}


def execute(instruction, inputs, results):
    number, left, right, condition, constant = instruction
    match opcode := schema.OPCODES[number]:
        case "input":
            return as_float(inputs[left])
        case "constant":
            return tosa.constant(constant, tosa.FP32)
        case "select":
            return select(results[left], results[right], results[condition])
        case _ if opcode in OF_TWO:
            return tosa.rounded(OF_TWO[opcode](results[left], results[right]))
    return tosa.rounded(OF_ONE[opcode](results[left]))


def pointwise(step, *inputs):
    results = []
    for instruction in step["code"]:
        results.append(execute(instruction, inputs, results))
    output = step["views"][-1]
    result = results[-1].expand(*output["shape"])
    return as_integer(result) if output["type"] == "int32" else result
