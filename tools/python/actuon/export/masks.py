"""Operators that take a mask or counts, as slices and indices, for when those values are known.

Each takes first a function that gives a tensor's values, and raises if it does not know them.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

ArrayOf = Callable[[Tensor], NDArray[Any]]

# A slice often costs nothing, where an index costs a step and a table.
_MOST_SLICES = 8


def constant(values: NDArray[Any]) -> Tensor:
    """A new tensor of the trace."""
    dtype = getattr(torch, values.dtype.name)
    return torch.tensor(values.tolist(), dtype=dtype).reshape(values.shape)


def _get(array_of: ArrayOf, data: Tensor, index: Any) -> Tensor:
    if isinstance(index, list):
        return data[index]
    index = _with_known_bounds(array_of, index)
    if (found := _lone_mask(data, index)) is None:
        return data[_without_masks(array_of, index)]
    axis, mask = found
    return _picked(data.flatten(axis, axis + mask.ndim - 1), axis, array_of(mask))


def _set(array_of: ArrayOf, data: Tensor, index: Any, values: Any) -> None:
    if isinstance(index, list):
        data[index] = values
        return
    index = _with_known_bounds(array_of, index)
    if (found := _lone_mask(data, index)) is None:
        data[_without_masks(array_of, index)] = values
        return
    axis, mask = found
    if not isinstance(values, Tensor):
        # One value for every place needs no count, so the mask may depend on an input.
        sizes = (*mask.shape, *[1] * (data.ndim - axis - mask.ndim))
        data.copy_(torch.where(mask.reshape(sizes), values, data))
        return
    chosen, rows = array_of(mask), data.flatten(axis, axis + mask.ndim - 1)
    shape = (*rows.shape[:axis], int(chosen.sum()), *rows.shape[axis + 1 :])
    data.copy_(_replaced(rows, axis, chosen, values.expand(shape)).view(data.shape))


def _select(array_of: ArrayOf, data: Tensor, mask: Tensor) -> Tensor:
    shape = np.broadcast_shapes(tuple(data.shape), tuple(mask.shape))
    return _picked(data.expand(shape).flatten(), 0, np.broadcast_to(array_of(mask), shape))


def _scatter(array_of: ArrayOf, data: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    chosen, width = np.broadcast_to(array_of(mask), tuple(data.shape)), 1
    if chosen.ndim > 1 and (chosen == chosen[..., :1]).all():
        chosen, width = chosen[..., 0], data.shape[-1]
    count = int(chosen.sum())
    values = source.flatten()[: count * width].view(count, width)
    return _replaced(data.reshape(-1, width), 0, chosen, values).view(data.shape)


def _repeat(array_of: ArrayOf, data: Tensor, counts: Any = None, dim: int | None = None) -> Tensor:
    if counts is None:
        return constant(np.repeat(np.arange(len(data)), array_of(data)))
    if not isinstance(counts, Tensor):
        return data.repeat_interleave(counts, dim)
    data, dim = (data.flatten(), 0) if dim is None else (data, dim)
    return data.index_select(dim, constant(np.repeat(np.arange(data.size(dim)), array_of(counts))))


def _multiply_groups(
    array_of: ArrayOf,
    rows: Tensor,
    weights: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Each of a stack of matrices takes the rows up to its offset, as in a mixture of experts."""
    if offs is None or (rows.ndim, weights.ndim, bias, out_dtype) != (2, 3, None, None):
        return torch._grouped_mm(rows, weights, offs, bias, out_dtype)
    bounds = list(itertools.pairwise([0, *array_of(offs).tolist()]))
    products = [rows[start:stop] @ weights[group] for group, (start, stop) in enumerate(bounds)]
    # PyTorch leaves the rows of no group unset.
    return torch.cat([*products, rows.new_zeros(len(rows) - bounds[-1][1], weights.shape[-1])])


def _picked(rows: Tensor, axis: int, chosen: NDArray[np.bool_]) -> Tensor:
    runs = _runs(chosen) or [(0, 0)]
    if len(runs) > _MOST_SLICES:
        return rows.index_select(axis, constant(np.flatnonzero(chosen)))
    return torch.cat([_slice(rows, axis, start, stop) for start, stop in runs], axis)


def _replaced(rows: Tensor, axis: int, chosen: NDArray[np.bool_], values: Tensor) -> Tensor:
    runs = _runs(chosen)
    if len(runs) > _MOST_SLICES:
        places = np.arange(chosen.size)
        places[chosen.ravel()] = chosen.size + np.arange(chosen.sum())
        return torch.cat([rows, values], axis).index_select(axis, constant(places))
    parts, kept, taken = [], 0, 0
    for start, stop in runs:
        parts += [
            _slice(rows, axis, kept, start),
            _slice(values, axis, taken, taken + stop - start),
        ]
        kept, taken = stop, taken + stop - start
    return torch.cat([*parts, _slice(rows, axis, kept, chosen.size)], axis)


def _slice(rows: Tensor, axis: int, start: int, stop: int) -> Tensor:
    return rows[(*[slice(None)] * axis, slice(start, stop))]


def _runs(chosen: NDArray[np.bool_]) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(chosen.ravel(), prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _with_known_bounds(array_of: ArrayOf, index: Any) -> tuple[Any, ...]:
    def known(bound: Any) -> Any:
        return int(array_of(bound)) if isinstance(bound, Tensor) else bound

    return tuple(
        slice(*map(known, (each.start, each.stop, each.step))) if isinstance(each, slice) else each
        for each in (index if isinstance(index, tuple) else (index,))
    )


def _lone_mask(data: Tensor, index: tuple[Any, ...]) -> tuple[int, Tensor] | None:
    """The mask of an index that takes every other axis whole, and its first axis."""
    others = [(axis, each) for axis, each in enumerate(index) if not _is_whole(each)]
    if len(others) != 1 or not _is_mask(others[0][1]):
        return None
    axis, mask = others[0]
    return (axis, mask) if data.shape[axis : axis + mask.ndim] == mask.shape else None


def _without_masks(array_of: ArrayOf, index: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        part
        for each in index
        for part in (map(constant, array_of(each).nonzero()) if _is_mask(each) else [each])
    )


def _is_whole(entry: object) -> bool:
    return isinstance(entry, slice) and entry == slice(None)


def _is_mask(entry: object) -> bool:
    return isinstance(entry, Tensor) and entry.dtype is torch.bool and entry.ndim > 0


TABLE: dict[object, Callable[..., Any]] = {
    Tensor.__getitem__: _get,
    Tensor.__setitem__: _set,
    torch._grouped_mm: _multiply_groups,
    **dict.fromkeys((torch.masked_select, Tensor.masked_select), _select),
    **dict.fromkeys((torch.masked_scatter, Tensor.masked_scatter), _scatter),
    **dict.fromkeys((torch.repeat_interleave, Tensor.repeat_interleave), _repeat),
}
KEYWORDS = {"dim", "offs", "bias", "out_dtype"}
"""Those that the table's functions take under PyTorch's names."""
