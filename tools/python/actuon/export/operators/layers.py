"""Products, convolutions, pools, norms and resizing."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from actuon._compiler import Builder, Error, Value
from actuon.export import pillow
from actuon.export.operators.entry import Shape, Table, aten, constant
from actuon.export.operators.resizing import average_pool, resize, resize_as_pillow, resize_bytes


def _matmul(builder: Builder, shape: Shape, left: Value, right: Value) -> Value:
    if len(left.shape) == 1:
        left = builder.reshape(left, (1, *left.shape))
    if len(right.shape) == 1:
        right = builder.reshape(right, (*right.shape, 1))
    return builder.reshape(builder.matmul(left, right), shape)


def _linear(
    builder: Builder, shape: Shape, value: Value, weight: Value, bias: Value | None
) -> Value:
    return builder.linear(value, weight, bias)


def _convolution(
    builder: Builder,
    shape: Shape,
    value: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[int],
    padding: Sequence[int] | str,
    dilation: Sequence[int],
    groups: int,
) -> Value:
    if isinstance(padding, str):
        if padding != "valid":
            raise Error(f"expected padding in numbers, or 'valid'; got {padding!r}")
        padding = [0]
    window = [_per_axis(sizes, len(weight.shape) - 2) for sizes in (stride, padding, dilation)]
    return builder.convolution(value, weight, bias, window[0], window[1], window[2], groups)


def _convolution_3d(
    builder: Builder,
    shape: Shape,
    value: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Value:
    """A window that is the whole input, as in a patch embedding, makes it a linear layer."""
    if value.shape[1:] != weight.shape[1:] or any(padding):
        return _convolution(builder, shape, value, weight, bias, stride, padding, dilation, groups)
    depth = math.prod(weight.shape[1:])
    rows, filters = (builder.reshape(each, (each.shape[0], depth)) for each in (value, weight))
    return builder.reshape(builder.linear(rows, filters, bias), shape)


def _transposed_convolution(
    builder: Builder,
    shape: Shape,
    value: Value,
    weight: Value,
    bias: Value | None,
    strides: Sequence[int],
    padding: Sequence[int],
    extra: Sequence[int],
    groups: int,
    dilation: Sequence[int],
) -> Value:
    """Outputs that lie a stride apart use the same taps of the weight.

    So an ordinary convolution with `stride` times the filters gives them all, and wastes no product
    on the zeros between inputs.
    """
    if len(shape) != 3 or groups != 1 or dilation[0] != 1:
        raise Error(
            f"expected a batch, 1 group and a dilation of 1, got {list(value.shape)}, "
            f"{groups} groups and a dilation of {dilation[0]}"
        )
    batch, filters, length = shape
    stride = strides[0]
    taps = -(-(weight.shape[2] + max(extra[0] - padding[0], 0)) // stride)
    if bias is not None:
        bias = builder.concatenate([bias] * stride, 0)
    phases = builder.convolution(
        value, _weight_by_phase(builder, weight, stride, taps), bias, [1], [taps - 1], [1]
    )
    rows = phases.shape[2]
    apart = builder.permute(builder.reshape(phases, (batch, stride, filters, rows)), (0, 2, 3, 1))
    interleaved = builder.reshape(apart, (batch, filters, rows * stride))
    return builder.slice(interleaved, 2, padding[0], padding[0] + length)


def _weight_by_phase(builder: Builder, weight: Value, stride: int, taps: int) -> Value:
    """[channels, filters, size] as [stride * filters, channels, taps], with the taps reversed."""
    channels, filters, size = weight.shape
    if size < taps * stride:
        zeros = constant(builder, torch.zeros(channels, filters, taps * stride - size))
        weight = builder.concatenate([weight, zeros], 2)
    split = builder.permute(
        builder.reshape(weight, (channels, filters, taps, stride)), (3, 1, 0, 2)
    )
    reverse = [builder.slice(split, 3, tap, tap + 1) for tap in reversed(range(taps))]
    return builder.reshape(builder.concatenate(reverse, 3), (stride * filters, channels, taps))


def _max_pool(
    builder: Builder,
    shape: Shape,
    value: Value,
    size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> Value:
    window = [_per_axis(sizes, 2) for sizes in (size, stride or size, padding, dilation)]
    return builder.max_pool(value, window[0], window[1], window[2], window[3], ceil_mode)


def _per_axis(sizes: Sequence[int], axes: int) -> list[int]:
    """ATen lets one number stand for every spatial axis."""
    return list(sizes) * axes if len(sizes) == 1 else list(sizes)


def _layer_norm(
    builder: Builder,
    shape: Shape,
    value: Value,
    normalised_shape: Sequence[int],
    scale: Value | None,
    shift: Value | None,
    epsilon: float,
    *_: object,
) -> Value:
    return builder.norm("layer", value, len(normalised_shape), scale, shift, epsilon)


def _group_norm(
    builder: Builder,
    shape: Shape,
    value: Value,
    groups: int,
    scale: Value | None,
    shift: Value | None,
    epsilon: float,
    *_: object,
) -> Value:
    return builder.group_norm(value, groups, scale, shift, epsilon)


def _batch_norm(
    builder: Builder,
    shape: Shape,
    value: Value,
    scale: Value | None,
    shift: Value | None,
    mean: Value,
    variance: Value,
    training: bool,
    _momentum: float,
    epsilon: float,
    *_: object,
) -> Value:
    if training:
        raise Error("expected running statistics, got a norm that takes those of its batch")
    deviation = builder.unary("sqrt", builder.binary("add", variance, epsilon))
    factor = builder.binary("divide", 1.0 if scale is None else scale, deviation)
    scaled_mean = builder.binary("multiply", mean, factor)
    offset = builder.binary("subtract", 0.0 if shift is None else shift, scaled_mean)
    channels = (shape[1], *[1] * (len(shape) - 2))
    scaled = builder.binary("multiply", value, builder.reshape(factor, channels))
    return builder.binary("add", scaled, builder.reshape(offset, channels))


def _functional_batch_norm(
    builder: Builder,
    shape: Shape,
    value: Value,
    scale: Value | None,
    shift: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    epsilon: float,
) -> list[Value]:
    """Its other results are empty."""
    return [
        _batch_norm(builder, shape, value, scale, shift, mean, variance, False, momentum, epsilon)
    ]


def _softmax(builder: Builder, shape: Shape, value: Value, axis: int, *_: object) -> Value:
    return builder.softmax(value, axis)


def _diagonal_matrix(
    builder: Builder, shape: Shape, value: Value, offset: int, first: int, second: int
) -> Value:
    rank = len(shape)
    if offset != 0 or {first % rank, second % rank} != {rank - 2, rank - 1}:
        raise Error(
            f"expected the main diagonal of the last two axes, got diagonal {offset} of axes "
            f"{first} and {second}"
        )
    column = builder.reshape(value, (*value.shape, 1))
    return builder.select(constant(builder, torch.eye(shape[-1])), column, 0.0)


def _cholesky(builder: Builder, shape: Shape, diagonal_matrix: Value, _upper: bool) -> Value:
    """`build_call` refuses any other matrix."""
    return builder.unary("sqrt", diagonal_matrix)


_INTERPOLATIONS = (
    aten.upsample_nearest2d.vec,
    aten._upsample_nearest_exact2d.vec,
    aten.upsample_bilinear2d.vec,
    aten._upsample_bilinear2d_aa.vec,
    aten.upsample_bicubic2d.vec,
    aten._upsample_bicubic2d_aa.vec,
)

OF_BYTES: Table = {pillow.RESIZE: resize_as_pillow} | {
    interpolation: partial(resize_bytes, interpolation)
    for interpolation in (aten._upsample_bilinear2d_aa.vec, aten._upsample_bicubic2d_aa.vec)
}

PRODUCTS: Table = {
    aten.mm.default: _matmul,
    aten.bmm.default: _matmul,
    aten.matmul.default: _matmul,
    aten.linear.default: _linear,
    aten.conv1d.default: _convolution,
    aten.conv2d.default: _convolution,
    aten.conv2d.padding: _convolution,
    aten.conv3d.default: _convolution_3d,
    aten.conv_transpose1d.default: _transposed_convolution,
}

TABLE: Table = PRODUCTS | {
    aten.max_pool2d.default: _max_pool,
    aten.adaptive_avg_pool2d.default: average_pool,
    pillow.RESIZE: resize_as_pillow,
    aten.layer_norm.default: _layer_norm,
    aten.group_norm.default: _group_norm,
    aten.batch_norm.default: _batch_norm,
    aten._native_batch_norm_legit_no_training.default: _functional_batch_norm,
    aten.softmax.int: _softmax,
    aten.diag_embed.default: _diagonal_matrix,
    aten.linalg_cholesky.default: _cholesky,
    **{interpolation: partial(resize, interpolation) for interpolation in _INTERPOLATIONS},
}
