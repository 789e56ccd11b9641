"""Tensors of more axes than a bundle's have, as when a frame is cut into patches. They lie flat."""

import math
from collections.abc import Sequence

from actuon._compiler import Builder, Value
from actuon.export.operators.entry import Shape

MOST_AXES = 6


def stored_shape(shape: Shape) -> Shape:
    return shape if len(shape) <= MOST_AXES else (math.prod(shape),)


def permuted(builder: Builder, shape: Shape, value: Value, axes: Sequence[int]) -> Value:
    """Each copy puts in place as many of the first axes as it can. Neighbours move as one."""
    sizes = dict(zip(axes, shape, strict=True))
    wanted = [axis for axis in axes if sizes[axis] > 1]
    order = sorted(wanted)
    while order != wanted:
        for placed in range(len(wanted), 0, -1):
            following = wanted[:placed] + [axis for axis in order if axis not in wanted[:placed]]
            blocks = _blocks(order, following)
            if len(blocks) <= MOST_AXES:
                break
        before = sorted(blocks, key=lambda block: order.index(block[0]))
        merged = [math.prod(sizes[axis] for axis in block) for block in before]
        value = builder.permute(builder.reshape(value, merged), list(map(before.index, blocks)))
        order = following
    return builder.reshape(value, stored_shape(shape))


def _blocks(order: list[int], following: list[int]) -> list[list[int]]:
    """`following`, cut wherever it parts from `order`."""
    blocks: list[list[int]] = []
    for axis in following:
        if blocks and order.index(axis) == order.index(blocks[-1][-1]) + 1:
            blocks[-1].append(axis)
        else:
            blocks.append([axis])
    return blocks
