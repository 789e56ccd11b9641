"""Operators of common layers, each traced as the simpler ones that it stands for.

So a recurrent layer's products are in the trace, where the yardstick for 16 bits rounds them.
PyTorch's own decompositions serve wherever they end in operators that a bundle has.
"""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.nn import functional

from actuon.export.operators import OPERATORS, SHAPE_READERS
from actuon.export.operators.entry import aten
from actuon.export.products import SpellingOutProducts

Decompositions = dict[Any, Callable[..., Any]]


@functools.cache
def decompositions() -> Decompositions:
    """For `torch.export`. One that gives `NotImplemented` leaves its operator as it is."""
    theirs = torch.export.default_decompositions().materialize()
    kept = OPERATORS.keys() | SHAPE_READERS
    return {operator: rule for operator, rule in theirs.items() if operator not in kept} | _OURS


def decomposed(program: ExportedProgram, table: Decompositions) -> ExportedProgram:
    """For a program that mutates nothing."""
    # A rule may give its result other strides than the operator did.
    for node in program.graph.find_nodes(op="call_function", target=aten.view.default):
        node.target = aten.reshape.default
    program.graph_module.recompile()
    with warnings.catch_warnings():
        # PyTorch 2.11 warns of its own use of a deprecated class.
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        # It removes entries from the table that it is given.
        simpler: ExportedProgram = program.run_decompositions(dict(table))
    return simpler


def _leaky_relu(value: Tensor, negative_slope: float = 0.01) -> Tensor:
    return torch.where(value > 0, value, value * negative_slope)


def _hard_tanh(value: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    return value.clamp(min_val, max_val)


def _elu(value: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    if alpha == scale == input_scale == 1:
        return NotImplemented
    return torch.where(value > 0, value, functional.elu(value * input_scale) * alpha) * scale


def _softplus(value: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = value * beta
    # In this form no exponential overflows.
    smooth = (scaled.relu() + _log_of_one_plus((-scaled.abs()).exp())) / beta
    return torch.where(scaled > threshold, value, smooth)


def _log_of_one_plus(value: Tensor) -> Tensor:
    """The quotient makes up for what the sum rounds away."""
    total = value + 1
    return torch.where(total == 1, value, total.log() * (value / (total - 1)))


def _log_softmax(value: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    shifted = value - value.amax(dim, keepdim=True)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


def _vector_norm(
    value: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    if ord not in (1, 2, math.inf) or dtype not in (None, value.dtype):
        return NotImplemented
    axes = list(range(value.ndim)) if dim is None else dim
    if ord == 2:
        return value.square().sum(axes, keepdim).sqrt()
    return value.abs().sum(axes, keepdim) if ord == 1 else value.abs().amax(axes, keepdim)


def _attention(*args: Any, **kwargs: Any) -> Tensor:
    """Within `nn.MultiheadAttention`, where the tracer's modes do not reach."""
    with SpellingOutProducts():
        return functional.scaled_dot_product_attention(*args, **kwargs)


def _add_product(bias: Tensor, left: Tensor, right: Tensor, beta: Any = 1, alpha: Any = 1) -> Any:
    return left @ right + bias if beta == alpha == 1 else NotImplemented


def flipped(value: Tensor, dims: Sequence[int]) -> Tensor:
    for axis in dims:
        value = value.index_select(axis, torch.arange(value.size(axis) - 1, -1, -1))
    return value


def _padded_convolution(
    value: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sequence[int] = (1,),
    padding: str = "valid",
    dilation: Sequence[int] = (1,),
    groups: int = 1,
) -> Tensor:
    sizes = weight.shape[2:]
    if padding == "same":
        gaps = list(dilation) * (len(sizes) // len(dilation))
        totals = [gap * (size - 1) for gap, size in zip(gaps, sizes, strict=True)]
        sides = [side for total in reversed(totals) for side in (total // 2, total - total // 2)]
        value = functional.pad(value, sides)
    convolve = functional.conv1d if len(sizes) == 1 else functional.conv2d
    return convolve(value, weight, bias, stride, 0, dilation, groups)


def _max_pool_1d(
    value: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Tensor:
    window = [1, *kernel_size], [1, *(stride or kernel_size)], [0, *padding], [1, *dilation]
    return torch.max_pool2d(value.unsqueeze(-2), *window, ceil_mode).squeeze(-2)


def _average_pool(
    value: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    if ceil_mode:
        return NotImplemented
    size = (kernel_size[0], kernel_size[-1])
    planes = value.reshape(-1, 1, *value.shape[-2:])
    add_up = functools.partial(
        functional.conv2d, weight=torch.ones(1, 1, *size), stride=stride or size, padding=padding
    )
    count = math.prod(size) if count_include_pad else add_up(torch.ones(1, *planes.shape[1:]))
    means = add_up(planes) / (divisor_override or count)
    return means.reshape(*value.shape[:-2], *means.shape[-2:])


def _adaptive_average_pool(value: Tensor, output_size: Sequence[int]) -> Tensor:
    for axis, count in zip((-2, -1), output_size, strict=True):
        size = value.size(axis)
        bounds = [(size * at // count, -(-size * (at + 1) // count)) for at in range(count)]
        windows = [value.narrow(axis, start, stop - start) for start, stop in bounds]
        value = torch.stack([window.mean(axis) for window in windows], axis)
    return value


_OURS: Decompositions = {
    aten.leaky_relu.default: _leaky_relu,
    aten.hardtanh.default: _hard_tanh,
    aten.elu.default: _elu,
    aten.celu.default: lambda value, alpha=1: aten.elu(value, alpha, 1, 1 / alpha),
    aten.softplus.default: _softplus,
    aten.log1p.default: _log_of_one_plus,
    aten._softmax.default: lambda value, dim, _half_to_float: value.softmax(dim),
    aten._log_softmax.default: _log_softmax,
    aten.linalg_vector_norm.default: _vector_norm,
    aten.scaled_dot_product_attention.default: _attention,
    aten.logical_not.default: lambda value: value == 0,
    aten.addmm.default: _add_product,
    aten.add.Scalar: lambda value, other, alpha=1: value + other * alpha,
    aten.mul.Scalar: lambda value, other: value * other,
    aten.div.Scalar: lambda value, other: value / other,
    aten.squeeze.dims: lambda value, dim: value.reshape(_squeezed(value.shape, dim)),
    aten.flip.default: flipped,
    aten.conv1d.padding: _padded_convolution,
    aten.conv2d.padding: _padded_convolution,
    aten.max_pool1d.default: _max_pool_1d,
    aten.avg_pool2d.default: _average_pool,
    aten.adaptive_avg_pool2d.default: _adaptive_average_pool,
    aten._adaptive_avg_pool2d.default: _adaptive_average_pool,
}


def _squeezed(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    listed = {axis % max(len(shape), 1) for axis in axes}
    return [size for axis, size in enumerate(shape) if size != 1 or axis not in listed]
