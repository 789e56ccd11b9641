"""Float32 weights that are kept in 16 or 8 bits, and widened only while an operator reads them."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from actuon._compiler import Builder, Value

aten = torch.ops.aten

LOOKUPS = {aten.embedding.default, aten.index_select.default, aten.index.Tensor}
"""These may read only a few rows of their first argument."""
PARTS = {aten.slice.Tensor, aten.split.Tensor, aten.split_with_sizes.default, aten.chunk.default}
_REORDERINGS = {aten.t.default, aten.numpy_T.default, aten.transpose.int, aten.permute.default}


class Packed(Tensor):
    """To PyTorch, a float32 tensor. Its values are `elements`, times `scales` if there are any.

    Modules that cast their input to their weight's type therefore compute in float32.
    """

    elements: Tensor
    scales: Tensor | None
    """Of the same rank, and broadcast."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, elements: Tensor, scales: Tensor | None = None) -> "Packed":
        self = Tensor._make_wrapper_subclass(cls, elements.shape, dtype=torch.float32)
        self.elements, self.scales = elements, scales
        return self

    def __repr__(self, *, tensor_contents: object = None) -> str:  # type: ignore[override]
        return f"Packed({self.elements.dtype}, {list(self.shape)})"

    def widened(self) -> Tensor:
        values = self.elements.to(torch.float32)
        return values if self.scales is None else values.mul_(self.scales)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: torch._ops.OpOverload,
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        for place, argument in enumerate(func._schema.arguments):
            given = args[place] if place < len(args) else kwargs.get(argument.name)
            if isinstance(given, Packed) and argument.alias_info and argument.alias_info.is_write:
                raise TypeError(f"{func} would change a weight, which a policy must not do")
        # PyTorch refuses an inference tensor as the view of an ordinary one.
        with torch.inference_mode(False), torch.no_grad():
            if func in LOOKUPS and (rows := moved(func, args, kwargs)) is not None:
                return widened(rows)
            args, kwargs = fx.node.map_aggregate((args, kwargs), widened)
        return func(*args, **kwargs)


def widened(value: Any) -> Any:
    return value.widened() if isinstance(value, Packed) else value


def moved(
    operator: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Packed | list[Packed] | None:
    """The result of an operator that only moves a packed weight's elements, still packed."""
    if not args or not isinstance(weight := args[0], Packed):
        return None
    scales = weight.scales
    has_rows = scales is None or len(scales) == len(weight)
    if operator not in _REORDERINGS and not (has_rows and _takes_rows(operator, args, kwargs)):
        return None
    elements = operator(weight.elements, *args[1:], **kwargs)
    factors: Any = None if scales is None else operator(scales, *args[1:], **kwargs)
    if isinstance(elements, Tensor):
        return Packed(elements, factors)
    return list(map(Packed, elements, factors or [None] * len(elements)))


def constant_of(builder: Builder, tensor: Tensor) -> Value:
    """A float32 constant that refers to the tensor's memory, where its layout allows."""
    elements, scales = (
        (tensor.elements, tensor.scales) if isinstance(tensor, Packed) else (tensor, None)
    )
    if elements.ndim == 2 and not elements.is_contiguous() and elements.T.is_contiguous():
        transposed: Any = moved(aten.t.default, [tensor], {})
        stored = tensor.T if transposed is None else transposed
        return builder.permute(constant_of(builder, stored), (1, 0))
    if elements.is_contiguous():
        if elements.dtype in (torch.float32, torch.float16):
            return builder.weight(elements.numpy())
        if elements.dtype is torch.bfloat16:
            return builder.weight(elements.view(torch.uint16).numpy())
        if scales is not None and scales.shape == (len(elements), 1):
            return builder.weight(elements.numpy(), scales.flatten().contiguous().numpy())
    # PyTorch too converts an integer or boolean constant where it meets a float.
    return builder.constant(widened(tensor).to(torch.float32).numpy())


def _takes_rows(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    if operator is aten.embedding.default:
        return True
    if operator is aten.index.Tensor:
        return len(args[1]) == 1 and args[1][0].dtype is not torch.bool
    if operator in PARTS or operator is aten.index_select.default:
        names = [argument.name for argument in operator._schema.arguments]
        return bool((dict(zip(names, args, strict=False)) | kwargs).get("dim", 0) == 0)
    return False
