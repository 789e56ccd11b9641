"""The operators that slide a window: convolution, pool and resize."""

import math

import numpy as np

from tests.oracle import schema, tosa
from tests.oracle.lowering.choices import bounded
from tests.oracle.lowering.functions import epilogue


def fitted(step, image, size):
    """The image and its padding, less what no window reaches: TOSA's last must end at the edge."""
    padding = []
    for axis in range(3):
        before, after = step["pad_before"][axis], step["pad_after"][axis]
        length, span = image.shape[axis + 1], (size[axis] - 1) * step["dilation"][axis] + 1
        unused = (before + length + after - span) % step["stride"][axis]
        image = image.slice(axis + 1, 0, length - max(unused - after, 0))
        padding += [before, max(after - unused, 0)]
    return image, padding


def convolution(step, image, weight, *rest):
    image, padding = fitted(step, image, weight.shape[1:4])
    filters, channels = weight.shape[0] // step["groups"], weight.shape[4]
    shape = (*step["views"][-1]["shape"][:4], filters)
    attributes = (padding, step["stride"], step["dilation"], False, tosa.FP32)
    bias_and_zero_points = [tosa.zero(tosa.FP32)] * 3
    groups = []
    for group in range(step["groups"]):
        operands = (
            image.slice(4, group * channels, channels),
            weight.slice(0, group * filters, filters),
        )
        groups.append(
            tosa.Tensor("CONV3D", shape, tosa.FP32, (*operands, *bias_and_zero_points), attributes)
        )
    return epilogue(step, tosa.concatenate(groups, 4), *rest)


def max_pool_by_axis(step, image):
    for axis in range(1, 4):
        size, stride, dilation, before = (
            step[name][axis - 1] for name in ("size", "stride", "dilation", "pad_before")
        )
        starts = np.arange(step["views"][-1]["shape"][axis]) * stride - before
        taps = tosa.constant(starts[:, None] + np.arange(size) * dilation, tosa.INT32)
        inside, taps = bounded(taps, image.shape[axis] - 1)
        rows = image.reshape(math.prod(image.shape[:axis]), image.shape[axis], -1)
        windows = tosa.select(inside.reshape(-1, size, 1), rows.take(1, taps), -math.inf)
        image = windows.max(2).reshape(*tosa.replaced(image.shape, axis, len(starts)))
    return image


def max_pool(step, image):
    size = step["size"]
    fitting, padding = fitted(step, image, size)
    # MAX_POOL2D has no depth or dilation, and no window of padding alone.
    is_flat = image.shape[1] == 1 and padding[:2] == [0, 0]
    if not is_flat or step["dilation"] != [1, 1, 1] or np.any(padding >= np.repeat(size, 2)):
        return max_pool_by_axis(step, image)
    batch, _, *rest = step["views"][-1]["shape"]
    planes = fitting.reshape(batch, *fitting.shape[2:])
    attributes = (size[1:], step["stride"][1:], padding[2:], tosa.PROPAGATE)
    pooled = tosa.Tensor("MAX_POOL2D", (batch, *rest), tosa.FP32, (planes,), attributes)
    return pooled.reshape(batch, 1, *rest)


POOLS = {"max": max_pool}


def pool(step, image):
    return POOLS[schema.POOL_KINDS[step["kind"]]](step, image)


def filtered(image, axis, starts, weights):
    outputs, taps = weights.shape
    inside, starts = bounded(starts.reshape(-1, 1), image.shape[axis] - taps)
    rows = image.reshape(math.prod(image.shape[:axis]), image.shape[axis], -1)
    windows = rows.take(1, starts + tosa.constant(np.arange(taps), tosa.INT32))
    sums = (windows * weights.reshape(outputs, taps, 1)).sum(2)
    sums = tosa.select(inside.reshape(-1, 1, 1), sums, math.nan)
    return sums.reshape(*tosa.replaced(image.shape, axis, outputs))


def resize(step, image, row_starts, row_weights, column_starts, column_weights):
    # RESIZE takes no table of weights.
    narrowed = filtered(image, 2, column_starts, column_weights)
    return filtered(narrowed, 1, row_starts, row_weights)
