"""Our operators as TOSA graphs.

A lowering takes a step's record and its operands, with None for an absent one. Floats come and go
as float32 and the other types as int32: views.py converts them. What depends on shapes
and attributes alone, such as a window's taps, is worked out here, and all else by the graph.
"""

from tests.oracle.lowering import choices, expressions, products, random, rows, windows

LOWERINGS = {
    "attention": products.attention,
    "convolution": windows.convolution,
    "copy": lambda step, source: source,
    "gather": choices.gather,
    "group_norm": rows.group_norm,
    "matmul": products.matmul,
    "norm": rows.norm,
    "pointwise": expressions.pointwise,
    "pool": windows.pool,
    "random": random.random,
    "reduce": rows.reduce,
    "resize": windows.resize,
    "scatter": choices.scatter,
    "softmax": rows.softmax,
    "top_k": choices.top_k,
}

# For an operator that no TOSA graph can express, the reason. Its test is skipped with it.
INEXPRESSIBLE: dict[str, str] = {}


def lower(step, operands):
    return LOWERINGS[step["operator"]](step, *operands)
