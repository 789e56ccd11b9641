"""Any of PyTorch's 2-D interpolations as tap tables, which are read off PyTorch's own results."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from actuon import _compiler
from actuon._compiler import Builder, Value
from actuon.export import pillow
from actuon.export.operators.entry import Shape, aten

_HEIGHT, _WIDTH = 0, 1

# For values from 0 to 1. Far above the rounding of a sum of taps, and far below a wrong tap.
_MOST_DIFFERENCE = 1e-5
_LARGEST_UNIT = 1 << 22


def resize(
    interpolate: Callable[..., torch.Tensor],
    builder: Builder,
    shape: tuple[int, ...],
    value: Value,
    size: Sequence[int] | None,
    *options: Any,
) -> Value:
    """The options are `align_corners`, where the operator has it, and the scale factors."""
    sizes = value.shape[2:]
    rows, columns = _matrices(interpolate, sizes, torch.float32, size, *options)

    # PyTorch picks among kernels by size and channel count, and they do not all agree.
    probe = torch.rand(value.shape, generator=torch.Generator().manual_seed(0))
    expected = interpolate(probe, size, *options)
    difference = float((rows @ probe @ columns.T - expected).abs().max())
    if not difference <= _MOST_DIFFERENCE:
        raise _compiler.Error(
            f"expected resizing {list(sizes)} to {list(shape[2:])} to treat each axis on its own; "
            f"PyTorch's result is {difference:.1e} from that"
        )
    return builder.resize(value, _taps_of(builder, rows), _taps_of(builder, columns))


def resize_bytes(
    interpolate: Callable[..., torch.Tensor],
    builder: Builder,
    shape: tuple[int, ...],
    value: Value,
    size: Sequence[int] | None,
    *options: Any,
) -> Value:
    """As PyTorch on a CPU: in fixed point, the width first, and rounded after each axis."""
    matrices = _matrices(interpolate, value.shape[2:], torch.float64, size, *options)
    tables = [_in_fixed_point(matrix, _unit_for_16_bits(matrix)) for matrix in matrices]
    return _resize_in_fixed_point(
        builder, shape, value, tables, lambda probe: interpolate(probe, size, *options)
    )


def resize_as_pillow(builder: Builder, shape: Shape, value: Value, size: Sequence[int]) -> Value:
    """The same filter, with finer weights."""
    bicubic = aten._upsample_bicubic2d_aa.vec
    matrices = _matrices(bicubic, value.shape[2:], torch.float64, size, False, None)
    tables = [_in_fixed_point(matrix, _LARGEST_UNIT) for matrix in matrices]
    return _resize_in_fixed_point(
        builder, shape, value, tables, lambda probe: pillow.RESIZE(probe, size)
    )


def average_pool(builder: Builder, shape: Shape, value: Value, size: Sequence[int]) -> Value:
    """To any size, which is also how PyTorch resizes by area."""

    def pool(planes: torch.Tensor, size: Sequence[int], _factors: None) -> Any:
        return aten.adaptive_avg_pool2d(planes, size)

    planes = builder.reshape(value, (1,) * (4 - len(shape)) + value.shape)
    return builder.reshape(
        resize(pool, builder, (1,) * (4 - len(shape)) + shape, planes, size, None), shape
    )


def _resize_in_fixed_point(
    builder: Builder,
    shape: Shape,
    value: Value,
    tables: Sequence[tuple[torch.Tensor, int]],
    original: Callable[[torch.Tensor], torch.Tensor],
) -> Value:
    sizes = value.shape[2:]
    generator = torch.Generator().manual_seed(0)
    probe = torch.randint(256, value.shape, dtype=torch.uint8, generator=generator)
    ours, value = probe.double(), builder.to_float(value)
    for axis in (_WIDTH, _HEIGHT):
        if shape[2 + axis] != sizes[axis]:
            weights, unit = tables[axis]
            sums = weights @ ours if axis == _HEIGHT else ours @ weights.T
            ours = (sums / unit + 0.5).floor().clamp(0, 255)
            value = _rounded_sums(builder, value, axis, weights, unit)
    if not ours.equal(original(probe).double()):
        raise _compiler.Error(
            f"expected resizing bytes from {list(sizes)} to {list(shape[2:])} to use whole "
            "weights on each axis in turn; the library's result differs"
        )
    return value


def _unit_for_16_bits(matrix: torch.Tensor) -> int:
    unit = 1
    while unit < _LARGEST_UNIT and int(0.5 + 2 * unit * float(matrix.max())) < 1 << 15:
        unit *= 2
    return unit


def _in_fixed_point(matrix: torch.Tensor, unit: int) -> tuple[torch.Tensor, int]:
    """Whole weights, and the one that stands for 1."""
    return (matrix * unit + 0.5 * matrix.sign()).trunc(), unit


def _rounded_sums(
    builder: Builder, value: Value, axis: int, weights: torch.Tensor, unit: int
) -> Value:
    """Exact, since every partial sum is a whole number that float32 holds."""

    def summed(part: torch.Tensor, offset: float) -> Value:
        taps = [_taps_of(builder, torch.eye(length)) for length in value.shape[2:]]
        taps[axis] = _taps_of(builder, part.float())
        return builder.binary("add", builder.resize(value, taps[_HEIGHT], taps[_WIDTH]), offset)

    def shifted(sums: Value, divisor: int) -> Value:
        return builder.unary("floor", builder.binary("multiply", sums, 1 / divisor))

    if 255 * float(weights.clamp(min=0).sum(1).max()) + unit / 2 <= 1 << 24:
        result = shifted(summed(weights, unit / 2), unit)
    else:
        carry = shifted(summed(weights % 256, 0.0), 256)
        high = summed((weights / 256).floor(), unit / 512)
        result = shifted(builder.binary("add", high, carry), unit // 256)
    return builder.binary("minimum", builder.binary("maximum", result, 0.0), 255.0)


def _matrices(
    interpolate: Callable[..., torch.Tensor],
    sizes: Sequence[int],
    dtype: torch.dtype,
    size: Sequence[int] | None,
    *options: Any,
) -> list[torch.Tensor]:
    """For each axis, [outputs, inputs]: an identity that is resized along it alone."""
    *flags, factors = options
    matrices = []
    for axis, length in enumerate(sizes):
        identity = torch.eye(length, dtype=dtype)[None, None]
        resized = interpolate(
            identity, _along(axis, size, length), *flags, _along(axis, factors, 1.0)
        )[0, 0]
        matrices.append(resized if axis == _HEIGHT else resized.T)
    return matrices


def _along(axis: int, pair: Sequence[float] | None, neutral: float) -> list[float] | None:
    if pair is None:
        return None
    return [pair[axis] if other == axis else neutral for other in (_HEIGHT, _WIDTH)]


def _taps_of(builder: Builder, matrix: torch.Tensor) -> tuple[Value, Value]:
    """The narrowest band that holds every weight: where each row's starts, and its weights."""
    length = matrix.shape[1]
    used = (matrix != 0).to(torch.uint8)
    first = used.argmax(dim=1)
    end = length - used.flip(1).argmax(dim=1)
    taps = int((end - first).max())
    starts = first.clamp(max=length - taps)
    weights = matrix.gather(1, starts[:, None] + torch.arange(taps))
    return builder.constant(starts.to(torch.int32).numpy()), builder.constant(weights.numpy())
