"""Operators that only move elements."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch

from actuon._compiler import Builder, Error, Value
from actuon.export.operators.entry import Shape, Table, aten, constant, with_size
from actuon.export.operators.many_axes import MOST_AXES, permuted, stored_shape

# Each part of a concatenation may cost a step.
_MOST_STRIDED_PARTS = 4


def same(builder: Builder, shape: Shape, value: Value, *_: object) -> Value:
    return value


def _reshape(builder: Builder, shape: Shape, value: Value, *_: object) -> Value:
    return builder.reshape(value, stored_shape(shape))


def _expand(builder: Builder, shape: Shape, value: Value, *_: object) -> Value:
    return builder.expand(value, shape)


def _permute(builder: Builder, shape: Shape, value: Value, axes: Sequence[int]) -> Value:
    if len(shape) > MOST_AXES:
        return permuted(builder, shape, value, [axis % len(shape) for axis in axes])
    return builder.permute(value, axes)


def _repeat(builder: Builder, shape: Shape, value: Value, counts: Sequence[int]) -> Value:
    value = builder.reshape(value, (1,) * (len(shape) - len(value.shape)) + value.shape)
    for axis, count in enumerate(counts):
        value = _with_copies(builder, value, axis, math.prod(value.shape[axis:]), count)
    return value


def _repeat_each(
    builder: Builder, shape: Shape, value: Value, count: int, axis: int | None, *_: object
) -> Value:
    if axis is None:
        value, axis = builder.reshape(value, (math.prod(value.shape),)), 0
    axis %= len(shape)
    return _with_copies(builder, value, axis, math.prod(value.shape[axis + 1 :]), count)


def _with_copies(builder: Builder, value: Value, axis: int, run: int, count: int) -> Value:
    """Lengthens an axis, with `count` copies of each `run` of elements."""
    if count == 1:
        return value
    runs = math.prod(value.shape) // run
    copies = builder.expand(builder.reshape(value, (runs, 1, run)), (runs, count, run))
    return builder.reshape(copies, with_size(value.shape, axis, value.shape[axis] * count))


def _reverse_axes(builder: Builder, shape: Shape, value: Value) -> Value:
    return builder.permute(value, range(len(shape))[::-1])


def _transpose(builder: Builder, shape: Shape, value: Value, first: int, second: int) -> Value:
    axes = list(range(len(shape)))
    axes[first], axes[second] = axes[second], axes[first]
    return builder.permute(value, axes)


def _slice(
    builder: Builder,
    shape: Shape,
    value: Value,
    axis: int,
    start: int | None,
    stop: int | None,
    step: int,
) -> Value:
    return builder.slice(value, axis, *slice(start, stop, step).indices(value.shape[axis]))


def _select(builder: Builder, shape: Shape, value: Value, axis: int, index: int) -> Value:
    start = index % value.shape[axis]
    return builder.reshape(builder.slice(value, axis, start, start + 1), shape)


def _unbind(builder: Builder, shape: Shape, value: Value, axis: int) -> list[Value]:
    return [_select(builder, shape, value, axis, index) for index in range(value.shape[axis])]


def _split_evenly(
    builder: Builder, shape: Shape, value: Value, _length_or_count: int, axis: int
) -> list[Value]:
    """Each part but the last is as long as the first, whose shape is `shape`."""
    size, length = value.shape[axis], shape[axis]
    starts = range(0, size, length)
    return [builder.slice(value, axis, start, min(start + length, size)) for start in starts]


def _split(
    builder: Builder, shape: Shape, value: Value, lengths: Sequence[int], axis: int
) -> list[Value]:
    bounds = pairwise(accumulate(lengths, initial=0))
    return [builder.slice(value, axis, start, stop) for start, stop in bounds]


def _concatenate(
    builder: Builder, shape: Shape, values: Sequence[Value | torch.Tensor], axis: int
) -> Value:
    parts = [value for value in values if isinstance(value, Value)]
    if len({part.dtype for part in parts}) > 1:
        parts = [builder.to_float(part) for part in parts]
    return builder.concatenate(parts, axis)


def _stack(builder: Builder, shape: Shape, values: Sequence[Value], axis: int) -> Value:
    part = with_size(shape, axis, 1)
    return _concatenate(builder, shape, [builder.reshape(value, part) for value in values], axis)


def _pad(
    builder: Builder,
    shape: Shape,
    value: Value,
    sizes: Sequence[int],
    mode: str,
    fill: float | None,
) -> Value:
    """`sizes` has what goes before and after each axis, from the last axis back."""
    if mode != "constant" or min(sizes) < 0:
        raise Error(f"expected constant padding that crops nothing, got {mode} {list(sizes)}")
    filler = constant(builder, fill or 0)
    for back, sides in enumerate(zip(sizes[::2], sizes[1::2], strict=True), start=1):
        before, after = (
            [builder.expand(filler, with_size(value.shape, -back, size))] if size else []
            for size in sides
        )
        value = _concatenate(builder, shape, [*before, value, *after], -back)
    return value


def _replace_slice(
    builder: Builder,
    shape: Shape,
    value: Value,
    source: Value | torch.Tensor,
    axis: int,
    start: int | None,
    stop: int | None,
    step: int,
) -> Value:
    """What `value[start:stop:step] = source` becomes."""
    places = range(shape[axis])[start:stop:step]
    if not isinstance(source, Value):
        return value
    if step > 1 and len(places) > _MOST_STRIDED_PARTS:
        origins = torch.arange(shape[axis])
        origins[start:stop:step] = shape[axis] + torch.arange(len(places))
        line = constant(builder, origins.view(with_size((1,) * len(shape), axis, -1)), torch.int32)
        both = _concatenate(builder, shape, [value, source], axis)
        return builder.gather(both, axis % len(shape), builder.expand(line, shape))
    run = len(places) if step == 1 else 1
    parts, kept = [], 0
    for taken in range(0, len(places), run):
        if places[taken] > kept:
            parts.append(builder.slice(value, axis, kept, places[taken]))
        parts.append(builder.slice(source, axis, taken, taken + run))
        kept = places[taken] + run
    if kept < shape[axis]:
        parts.append(builder.slice(value, axis, kept, shape[axis]))
    return _concatenate(builder, shape, parts, axis)


def _replace_selected(
    builder: Builder, shape: Shape, value: Value, source: Value, axis: int, index: int
) -> Value:
    start = index % shape[axis]
    part = builder.reshape(source, with_size(shape, axis, 1))
    return _replace_slice(builder, shape, value, part, axis, start, start + 1, 1)


TABLE: Table = {
    aten.alias.default: same,
    aten.clone.default: same,
    aten.contiguous.default: same,
    aten.detach.default: same,
    aten.reshape.default: _reshape,
    aten.flatten.using_ints: _reshape,
    aten.unflatten.int: _reshape,
    aten.view.default: _reshape,
    aten._unsafe_view.default: _reshape,
    aten.squeeze.default: _reshape,
    aten.squeeze.dim: _reshape,
    aten.unsqueeze.default: _reshape,
    aten.expand.default: _expand,
    aten.expand_as.default: _expand,
    aten.repeat.default: _repeat,
    aten.repeat_interleave.self_int: _repeat_each,
    aten.permute.default: _permute,
    aten.numpy_T.default: _reverse_axes,
    aten.t.default: _reverse_axes,
    aten.transpose.int: _transpose,
    aten.slice.Tensor: _slice,
    aten.select.int: _select,
    aten.unbind.int: _unbind,
    aten.chunk.default: _split_evenly,
    aten.split.Tensor: _split_evenly,
    aten.split_with_sizes.default: _split,
    aten.cat.default: _concatenate,
    aten.stack.default: _stack,
    aten.pad.default: _pad,
    aten.slice_scatter.default: _replace_slice,
    aten.select_scatter.default: _replace_selected,
}

REARRANGEMENTS = {each for each, entry in TABLE.items() if entry in (same, _reshape, _permute)}
"""These alone take and give tensors of more axes than a bundle's have."""
