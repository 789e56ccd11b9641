"""The example inputs, as the module's arguments and as the bundle's inputs."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from actuon import Error

_CONSTANTS = (type(None), bool, int, float, str)


class Input(NamedTuple):
    name: str
    shape: tuple[int, ...]
    """As the bundle takes it."""
    example: Tensor
    """As the module takes it."""
    channels_first: bool = False

    @property
    def is_image(self) -> bool:
        return self.example.dtype is torch.uint8

    def for_module(self, tensor: Tensor) -> Tensor:
        if self.channels_first:
            tensor = tensor.permute(2, 0, 1).contiguous()
        return tensor.reshape(self.example.shape)

    def example_for_bundle(self) -> Tensor:
        if self.channels_first:
            return self.example.reshape(self.example.shape[-3:]).permute(1, 2, 0).contiguous()
        return self.example.reshape(self.shape)


class Arguments:
    """Each tensor is an input, or else carried. Any other value is fixed at export."""

    def __init__(
        self,
        method: Callable[..., Any],
        example_inputs: object,
        input_names: Sequence[str] | None,
        carried: Collection[str],
    ) -> None:
        self._signature = _signature_of(method)
        given = dict(_bind(self._signature, example_inputs).arguments)
        self.cure = ""
        """For a failure of the module."""
        if isinstance(example_inputs, Mapping) and example_inputs.keys().isdisjoint(given):
            self.cure = (
                f". Its arguments are {list(self._signature.parameters)}, so it was given "
                f"{list(example_inputs)} as one dict; to rename inputs, set input_names"
            )
        leaves, self._structure = pytree.tree_flatten_with_path(given)
        self._leaves = [leaf for _, leaf in leaves]
        self.inputs: list[Input] = []
        self.carried: dict[str, Tensor] = {}
        """An example of each."""
        self.carried_names: set[str] = set()
        """Those of the caller's names that stand for arguments."""
        self._input_places: list[int] = []
        self._carried_places: list[int] = []
        for place, (path, leaf) in enumerate(leaves):
            if isinstance(leaf, _CONSTANTS):
                continue
            keys = [str(_key_of(entry)) for entry in path]
            name = ".".join(keys[1:] if isinstance(given[keys[0]], Mapping) else keys)
            tensor = _tensor_of(name, leaf)
            if names := {name, keys[0]}.intersection(carried):
                self.carried_names |= names
                self.carried[name] = tensor
                self._carried_places.append(place)
            else:
                self.inputs.append(_describe(name, tensor))
                self._input_places.append(place)
        self._name_inputs(input_names)

    def build(self, inputs: Sequence[Tensor], carried: Sequence[Tensor]) -> inspect.BoundArguments:
        """`inputs` have the module's shapes."""
        leaves = list(self._leaves)
        places = self._input_places + self._carried_places
        for place, tensor in zip(places, [*inputs, *carried], strict=True):
            leaves[place] = tensor
        arguments = pytree.tree_unflatten(leaves, self._structure)
        return inspect.BoundArguments(self._signature, arguments)

    def _name_inputs(self, new_names: Sequence[str] | None) -> None:
        names = [each.name for each in self.inputs]
        if not names:
            raise Error("example_inputs: expected at least one tensor that is not carried")
        if new_names is None and len(set(names)) < len(names):
            raise Error(f"example_inputs: expected names that differ, got {names}; set input_names")
        if new_names is not None and len(new_names) != len(names):
            raise Error(f"input_names: expected one for each of {names}, got {list(new_names)}")
        renamed = zip(self.inputs, new_names or names, strict=True)
        self.inputs = [each._replace(name=name) for each, name in renamed]


def type_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _signature_of(method: Any) -> inspect.Signature:
    if not isinstance(method, torch._C.ScriptMethod):
        return inspect.signature(method)
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [
        inspect.Parameter(
            # Tracing gives names such as "input.1".
            each.name.replace(".", "_"),
            kind,
            default=each.default_value if each.has_default_value() else required,
        )
        for each in method.schema.arguments[1:]
    ]
    return inspect.Signature(parameters)


def _bind(signature: inspect.Signature, examples: object) -> inspect.BoundArguments:
    """A dict that is not the arguments by name may be the first argument."""
    names = list(signature.parameters)
    try:
        if isinstance(examples, tuple | list):
            return signature.bind(*examples)
        if not isinstance(examples, Mapping):
            return signature.bind(examples)
        try:
            return signature.bind(**examples)
        except TypeError:
            if not set(examples).isdisjoint(names[1:]):
                raise
            return signature.bind(dict(examples))
    except TypeError as error:
        got = f"; got {list(examples)}" if isinstance(examples, Mapping) else ""
        raise Error(f"example_inputs: expected the arguments {names}{got}: {error}") from error


def _key_of(entry: Any) -> object:
    return next(getattr(entry, field) for field in ("key", "idx", "name") if hasattr(entry, field))


def _tensor_of(name: str, value: object) -> Tensor:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        value = torch.from_numpy(value.copy())
    if not isinstance(value, Tensor):
        raise Error(f"input {name}: expected a tensor, got {type(value).__name__}")
    if value.dtype not in (torch.float32, torch.uint8):
        raise Error(
            f"input {name}: expected float32, or a uint8 frame; got {type_name(value)}. Give it as "
            "float32, and convert it in the module if need be"
        )
    if value.numel() == 0 or not value.isfinite().all():
        raise Error(f"input {name}: expected finite numbers, got none, NaN or infinity")
    return value.detach().to("cpu", copy=True).contiguous()


def _describe(name: str, example: Tensor) -> Input:
    shape = tuple(example.shape)
    if len(shape) > 1 and shape[0] == 1:
        shape = shape[1:]
    if example.dtype is torch.float32:
        return Input(name, shape or (1,), example)
    if len(shape) == 3 and shape[2] == 3:
        return Input(name, shape, example)
    if len(shape) == 3 and shape[0] == 3:
        return Input(name, (*shape[1:], shape[0]), example, channels_first=True)
    raise Error(
        f"input {name}: expected uint8 to be one RGB frame, with its channels first or last; got "
        f"{list(example.shape)}. Give anything else as float32"
    )
