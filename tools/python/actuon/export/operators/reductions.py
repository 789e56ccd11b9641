"""Sums, statistics and extremes along axes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from actuon._compiler import Builder, Value
from actuon.export.operators.entry import Shape, Table, aten, constant

Axes = Sequence[int] | int | None


def _reduce(
    kind: Any, builder: Builder, shape: Shape, value: Value, axes: Axes = None, *_: object
) -> Value:
    """No axes, or an empty list of them, means all."""
    rank = len(value.shape)
    listed = [axes] if isinstance(axes, int) else axes
    reduced = sorted(axis % rank for axis in listed) if listed and rank else list(range(rank))
    first = reduced[0] if reduced else 0
    before = list(range(first))
    after = [axis for axis in range(first, rank) if axis not in reduced]
    sizes = [math.prod(value.shape[axis] for axis in group) for group in (before, reduced, after)]
    lines = builder.permute(builder.to_float(value), before + reduced + after)
    return builder.reshape(builder.reduce(kind, builder.reshape(lines, sizes), 1), shape)


def _reduce_all(kind: Any, builder: Builder, shape: Shape, value: Value, *_: object) -> Value:
    return _reduce(kind, builder, shape, value)


def _extreme(
    kind: str, builder: Builder, shape: Shape, value: Value, axis: int, *_: object
) -> list[Value]:
    return [_reduce(each, builder, shape, value, axis) for each in (kind, f"arg{kind}")]


def _variance(
    builder: Builder, shape: Shape, value: Value, axes: Axes, correction: float | None, *_: object
) -> Value:
    """The `unbiased` flag of the older overloads is a correction of 1 or 0."""
    count = math.prod(value.shape) // math.prod(shape)
    freedom = count - (1 if correction is None else correction)
    biased = _reduce("variance", builder, shape, value, axes)
    return builder.binary("multiply", biased, count / freedom if freedom > 0 else math.inf)


def _deviation(builder: Builder, shape: Shape, *arguments: Any) -> Value:
    return builder.unary("sqrt", _variance(builder, shape, *arguments))


def _running_sum(builder: Builder, shape: Shape, value: Value, axis: int, *_: object) -> Value:
    """A masked sum, which suits short lines. A product with a triangle would run in 16 bits."""
    sizes = shape or (1,)
    axis %= len(sizes)
    outer, length, inner = math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])
    triangle = constant(builder, torch.ones(length, length).tril()[..., None])
    terms = builder.select(triangle, builder.reshape(value, (outer, 1, length, inner)), 0.0)
    return builder.reshape(builder.reduce("sum", terms, 2), shape)


def _top_k(
    builder: Builder, shape: Shape, value: Value, count: int, axis: int, largest: bool, _sort: bool
) -> list[Value]:
    scores = builder.to_float(value) if largest else builder.unary("negate", value)
    places = builder.top_k(scores, axis, count)
    return [builder.gather(value, axis, places), places]


TABLE: Table = {
    aten.sum.default: partial(_reduce_all, "sum"),
    aten.mean.default: partial(_reduce_all, "mean"),
    aten.max.default: partial(_reduce_all, "max"),
    aten.min.default: partial(_reduce_all, "min"),
    aten.sum.dim_IntList: partial(_reduce, "sum"),
    aten.mean.dim: partial(_reduce, "mean"),
    aten.amax.default: partial(_reduce, "max"),
    aten.amin.default: partial(_reduce, "min"),
    aten.argmax.default: partial(_reduce, "argmax"),
    aten.argmin.default: partial(_reduce, "argmin"),
    aten.max.dim: partial(_extreme, "max"),
    aten.min.dim: partial(_extreme, "min"),
    aten.var.dim: _variance,
    aten.var.correction: _variance,
    aten.std.dim: _deviation,
    aten.std.correction: _deviation,
    aten.cumsum.default: _running_sum,
    aten.topk.default: _top_k,
}
