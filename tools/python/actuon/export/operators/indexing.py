"""Operators that pick elements by an index or a mask.

A constant index that is out of range is refused. A computed one gives NaN.
"""

import math
from collections.abc import Sequence

import torch

from actuon._compiler import Builder, Error, Value
from actuon.export.operators.entry import Operand, Shape, Table, aten, constant, with_size

Index = Value | torch.Tensor


def _where(
    builder: Builder, shape: Shape, condition: Value, left: Operand, right: Operand
) -> Value:
    return builder.select(condition, left, right)


def _masked_fill(builder: Builder, shape: Shape, value: Value, mask: Value, fill: Operand) -> Value:
    if fill == -math.inf:
        # A sum is the form that attention takes its mask in. It does not hide a NaN.
        return builder.binary("add", value, builder.select(mask, fill, 0.0))
    return builder.select(mask, fill, value)


def _one_hot(builder: Builder, shape: Shape, index: Value, _classes: int) -> Value:
    column = builder.reshape(_or_nan(builder, index, shape[-1]), (*index.shape, 1))
    return builder.compare("equal", column, constant(builder, torch.arange(shape[-1])))


def _gather(
    builder: Builder, shape: Shape, data: Value, axis: int, index: Index, *_: object
) -> Value:
    # ATen takes a scalar for a tensor of one element.
    sizes = shape or (1,)
    data = builder.reshape(data, data.shape or (1,))
    indices = builder.reshape(_in_range(builder, index, data.shape[axis]), sizes)
    corner = _corner(builder, data, with_size(sizes, axis, data.shape[axis]))
    return builder.reshape(builder.gather(corner, axis, indices), shape)


def _take_along(
    builder: Builder, shape: Shape, data: Value, index: Index, axis: int | None
) -> Value:
    if axis is None:
        flat = builder.reshape(data, (math.prod(data.shape),))
        return _index(builder, shape, flat, [index])
    length = data.shape[axis]
    indices = builder.expand(builder.to_integer(_wrapped(builder, index, length)), shape)
    return builder.gather(builder.expand(data, with_size(shape, axis, length)), axis, indices)


def _index_select(builder: Builder, shape: Shape, data: Value, axis: int, index: Index) -> Value:
    axis %= len(data.shape)
    indices = _in_range(builder, index, data.shape[axis])
    return builder.reshape(_pick(builder, data, axis, axis + 1, indices), shape)


def _embedding(builder: Builder, shape: Shape, table: Value, index: Index, *_: object) -> Value:
    return _index_select(builder, shape, table, 0, index)


def _index(builder: Builder, shape: Shape, data: Value, indices: Sequence[Index | None]) -> Value:
    """`data[indices]`, in which `None` stands for a whole axis."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    axes = list(given)
    # The picked elements go where the indexed axes were, or first if those are not neighbours.
    first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    others = [axis for axis in range(len(data.shape)) if axis not in given]
    moved = builder.permute(data, others[:first] + axes + others[first:])

    flat = _wrapped(builder, given[axes[0]], data.shape[axes[0]])
    for axis in axes[1:]:
        length = data.shape[axis]
        # Past its end, this index would reach into the next row.
        index = _or_nan(builder, _wrapped(builder, given[axis], length), length)
        flat = builder.binary("add", builder.binary("multiply", flat, float(length)), index)
    picked = _pick(builder, moved, first, first + len(axes), builder.to_integer(flat))
    return builder.reshape(picked, shape)


def _pick(builder: Builder, data: Value, first: int, end: int, indices: Value) -> Value:
    """[outer, index, inner], where the index runs over the axes from `first` up to `end`."""
    sizes = data.shape
    outer, length, inner = map(math.prod, (sizes[:first], sizes[first:end], sizes[end:]))
    count = math.prod(indices.shape)
    spread = builder.expand(builder.reshape(indices, (1, count, 1)), (outer, count, inner))
    return builder.gather(builder.reshape(data, (outer, length, inner)), 1, spread)


def _scatter(
    builder: Builder, shape: Shape, data: Value, axis: int, index: Index, source: Operand
) -> Value:
    if math.prod(index.shape) == 0:
        return data
    # ATen takes a scalar for a tensor of one element.
    shape, sizes = shape or (1,), tuple(index.shape) or (1,)
    axis %= len(shape)
    indices = builder.reshape(_in_range(builder, index, shape[axis]), sizes)
    if isinstance(source, Value):
        updates = _corner(builder, builder.reshape(source, source.shape or (1,)), sizes)
    else:
        updates = builder.expand(constant(builder, source), sizes)
    target = builder.reshape(builder.to_float(data), shape)
    result = _scatter_into_corner(builder, target, axis, indices, builder.to_float(updates))
    return builder.reshape(result, data.shape)


def _index_put(
    builder: Builder,
    shape: Shape,
    data: Value,
    indices: Sequence[Index | None],
    values: Value,
    accumulate: bool,
) -> Value:
    """`data[..., index] = values`, along one axis."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if accumulate or len(given) != 1:
        found = "accumulation" if accumulate else f"indices on {len(given)} axes"
        raise Error(f"expected an assignment by an index on one axis, got {found}")
    ((axis, index),) = given.items()
    count = math.prod(index.shape)
    if count == 0:
        return data
    places = builder.to_integer(_wrapped(builder, index, shape[axis]))
    sizes = with_size(shape, axis, count)
    places = builder.reshape(places, with_size((1,) * len(shape), axis, count))
    updates = builder.expand(values, (*shape[:axis], *index.shape, *shape[axis + 1 :]))
    updates = builder.reshape(builder.to_float(updates), sizes)
    return builder.scatter(builder.to_float(data), axis, builder.expand(places, sizes), updates)


def _scatter_into_corner(
    builder: Builder, data: Value, axis: int, indices: Value, updates: Value
) -> Value:
    """ATen lets the indices be smaller than the data along any axis."""
    for other, (size, covered) in enumerate(zip(data.shape, indices.shape, strict=True)):
        if other != axis and covered < size:
            corner = builder.slice(data, other, 0, covered)
            scattered = _scatter_into_corner(builder, corner, axis, indices, updates)
            return builder.concatenate(
                [scattered, builder.slice(data, other, covered, size)], other
            )
    return builder.scatter(data, axis, indices, updates)


def _corner(builder: Builder, value: Value, shape: Shape) -> Value:
    for axis, size in enumerate(shape):
        value = builder.slice(value, axis, 0, size)
    return value


def _in_range(builder: Builder, index: Index, length: int) -> Value:
    if isinstance(index, Value):
        return index
    _check_constant(index, 0, length)
    return constant(builder, index, torch.int32)


def _wrapped(builder: Builder, index: Index, length: int) -> Value:
    """Counts a negative index from the end."""
    if isinstance(index, torch.Tensor):
        _check_constant(index, -length, length)
        return constant(builder, index % length, torch.int32)
    if index.dtype != "int32":
        raise Error("expected integers as indices, got a mask")
    from_end = builder.binary("add", index, float(length))
    return builder.select(builder.compare("less", index, 0.0), from_end, index)


def _or_nan(builder: Builder, index: Value, length: int) -> Value:
    """The index as a float, which is NaN where it is out of range."""
    below_end = builder.select(builder.compare("less", index, float(length)), index, math.nan)
    return builder.select(builder.compare("less", index, 0.0), math.nan, below_end)


def _check_constant(index: torch.Tensor, first: int, end: int) -> None:
    if index.dtype in (torch.bool, torch.uint8):
        raise Error("expected integers as indices, got a mask")
    low, high = int(index.min()), int(index.max())
    if low < first or high >= end:
        raise Error(f"expected indices from {first} to {end - 1}, got {low} to {high}")


TABLE: Table = {
    aten.where.self: _where,
    aten.where.Scalar: _where,
    aten.where.ScalarSelf: _where,
    aten.where.ScalarOther: _where,
    aten.masked_fill.Scalar: _masked_fill,
    aten.one_hot.default: _one_hot,
    aten.gather.default: _gather,
    aten.take_along_dim.default: _take_along,
    aten.index_select.default: _index_select,
    aten.embedding.default: _embedding,
    aten.index.Tensor: _index,
    aten.index_put.default: _index_put,
    aten.scatter.src: _scatter,
    aten.scatter.value: _scatter,
}
