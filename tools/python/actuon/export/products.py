"""Traces two kinds of product as what they stand for."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class SpellingOutProducts(TorchFunctionMode):
    """Fused attention becomes its two matmuls, so that the yardstick for 16 bits rounds both.

    An outer product becomes a multiplication, which nothing rounds. Rotary embeddings take their
    angles from one, and bfloat16 cannot even hold a position past 256.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.scaled_dot_product_attention:
            return _attention(*args, **kwargs)
        if func in (torch.matmul, Tensor.matmul, Tensor.__matmul__) and _is_outer_product(args):
            return args[0] * args[1]
        return func(*args, **kwargs)


def splitting_baddbmm() -> AbstractContextManager[object]:
    """For `nn.MultiheadAttention` with a mask, within which the tracer's modes do not reach."""
    return mock.patch.object(torch, "baddbmm", lambda mask, left, right: left.bmm(right) + mask)


def _is_outer_product(factors: tuple[Tensor, ...]) -> bool:
    return len(factors) == 2 and min(each.ndim for each in factors) > 1 and factors[0].size(-1) == 1


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """A query that may attend to nothing gives NaN, where PyTorch makes up zeros."""
    if enable_gqa:
        copies = query.size(-3) // key.size(-3)
        key, value = (_with_copies_of_each_head(each, copies) for each in (key, value))
    scores = query @ key.transpose(-2, -1) * (query.size(-1) ** -0.5 if scale is None else scale)
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if attn_mask is not None:
        is_truth = attn_mask.dtype is torch.bool
        scores = scores + (torch.where(attn_mask, 0.0, -math.inf) if is_truth else attn_mask)
    weights = scores.softmax(-1)
    return (functional.dropout(weights, dropout_p) if dropout_p else weights) @ value


def _with_copies_of_each_head(heads: Tensor, copies: int) -> Tensor:
    spread = heads.unsqueeze(-3).expand(*heads.shape[:-2], copies, *heads.shape[-2:])
    return spread.flatten(-4, -3)
