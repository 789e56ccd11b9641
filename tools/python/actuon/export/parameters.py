"""Builds a module without its weights, and puts other tensors in their places."""

import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from actuon.export.packed import Packed, widened

Replacements = Mapping[Hashable, Tensor]
"""By the `identity` of what each replaces."""


@contextmanager
def without_weights() -> Iterator[None]:
    """Within, each new parameter has only a shape. Buffers are real: no checkpoint has them all."""
    thread = threading.get_ident()
    hollow: Any = WeakIdKeyDictionary()

    def hollowed(module: nn.Module, name: str, parameter: nn.Parameter) -> nn.Parameter:
        if parameter.is_meta or threading.get_ident() != thread:
            return parameter
        empty = torch.empty_like(parameter, device="meta")
        shared: nn.Parameter = hollow.setdefault(
            parameter, nn.Parameter(empty, parameter.requires_grad)
        )
        return shared

    # PyTorch takes the result of the hook, though its annotation says that there is none.
    hook: Any = hollowed
    with register_module_parameter_registration_hook(hook), _StayingHollow():
        yield


class _StayingHollow(TorchFunctionMode):
    """A constructor may move its modules to their device, or run one for its result's shape."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is Tensor.to and args[0].is_meta:
            _, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            return args[0].to(dtype or args[0].dtype)
        tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, Tensor)]
        # Writing a weight's values into a real tensor is left to fail.
        writes = func.__name__ == "__setitem__" or re.search("[^_]_$", func.__name__)
        if not writes and any(tensor.is_meta for tensor in tensors):
            args = tuple(map(_hollow, args))
            kwargs = {name: _hollow(value) for name, value in kwargs.items()}
        return func(*args, **kwargs)


def _hollow(value: Any) -> Any:
    return value.to("meta") if isinstance(value, Tensor) else value


def identity(tensor: Tensor) -> Hashable:
    """Equal for the names of one weight."""
    if isinstance(tensor, Packed) or tensor.is_meta or tensor.numel() == 0:
        return id(tensor)
    return tensor.data_ptr(), tensor.shape, tensor.stride()


def weights_of(module: nn.Module) -> dict[Hashable, Tensor]:
    """Its parameters and buffers, by their identity."""
    return {identity(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}


def replace_weights(module: nn.Module, replacements: Replacements) -> Callable[[], None]:
    """Gives a function that puts the former weights back."""
    former: list[tuple[dict[str, Any], str, Tensor]] = []
    parameters = {
        key: new if isinstance(new, Packed) else nn.Parameter(new, requires_grad=False)
        for key, new in replacements.items()
    }
    for part in module.modules():
        places: tuple[Any, ...] = ((part._parameters, parameters), (part._buffers, replacements))
        for held, choices in places:
            for name, old in held.items():
                if old is not None and (new := choices.get(identity(old))) is not None:
                    former.append((held, name, old))
                    held[name] = new

    def restore() -> None:
        for held, name, old in former:
            held[name] = old

    return restore


def copy_weights(module: nn.Module) -> None:
    """Gives the module ordinary weights in memory of its own."""
    weights = weights_of(module)
    replace_weights(module, {key: widened(old).detach().clone() for key, old in weights.items()})


@contextmanager
def traceable(module: nn.Module) -> Iterator[Replacements]:
    """Within, an ordinary tensor stands in for each packed weight. Gives what they stand for.

    A trace reads only their shapes, so the system never backs them with memory.
    """
    packed = {key: each for key, each in weights_of(module).items() if isinstance(each, Packed)}
    stand_ins = {key: torch.empty(weight.shape) for key, weight in packed.items()}
    restore = replace_weights(module, stand_ins)
    try:
        yield {identity(stand_ins[key]): weight for key, weight in packed.items()}
    finally:
        restore()
