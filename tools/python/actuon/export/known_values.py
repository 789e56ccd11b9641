"""Gives traced code the values of the tensors that no input changes.

A trace has only shapes, so `x[mask]`, `nonzero`, `tolist` and a branch on a tensor would all fail.
Where the tensor follows from the weights and shapes alone, its part of the graph is run instead.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from actuon import Error
from actuon.export import masks
from actuon.export.markers import BEGIN, DRAW, ENTER, ROW
from actuon.export.operators import SHAPE_READERS
from actuon.export.packed import widened
from actuon.export.sources import above_the_tracer, calling_place

# These hand a tensor's values to Python.
_READERS = {
    Tensor.item,
    Tensor.tolist,
    Tensor.is_nonzero,
    Tensor.__bool__,
    Tensor.__int__,
    Tensor.__index__,
    Tensor.__float__,
    Tensor.__contains__,
    Tensor.equal,
    torch.equal,
}
# The shapes of their results follow from the values of all their arguments.
_FINDERS = {
    getattr(owner, name)
    for owner in (torch, Tensor)
    for name in ("nonzero", "argwhere", "unique", "unique_consecutive", "bincount")
}
# These take an integer scalar for a size or a place, wherever it is but as the tensor that they
# work on.
_SIZED_MAKERS = {torch.arange, torch.full, torch.zeros, torch.ones, torch.empty, torch.linspace}
_SIZED_METHODS = {functional.pad, torch.split, torch.reshape, torch.narrow} | {
    getattr(Tensor, name) for name in ("view", "reshape", "expand", "repeat", "split", "narrow")
}
_LIKE_ANOTHER = {
    getattr(torch.ops.aten, name).default
    for name in ("expand_as", "view_as", "reshape_as", "type_as")
}
_INTEGERS = (torch.int32, torch.int64)


@contextmanager
def knowing_values(module: nn.Module) -> Iterator[None]:
    """For the traces of `module` within, with the weights that it has now."""
    mode, by_elements = _KnowingValues(module), FakeTensor.tolist

    def tolist(tensor: FakeTensor) -> Any:
        """No mode sees this call, but only several for each element."""
        try:
            return mode.array_of(tensor).tolist()
        except _UnknownError:
            return by_elements(tensor)

    try:
        with above_the_tracer(module, mode), mock.patch.object(FakeTensor, "tolist", tolist):
            yield
    except GuardOnDataDependentSymNode as error:
        if mode.last_unknown is None:
            raise
        raise Error(
            f"torch.export cannot trace {mode.last_unknown}: expected a value that the shapes and "
            "weights decide, got one that depends on an input"
        ) from error


class _KnowingValues(TorchFunctionMode):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.last_unknown: str | None = None
        """The last call that needed a value, and had to go on without."""
        self._module, self._weights = module, _named_tensors(module)
        self._replay: _Replay | None = None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        try:
            return self._call(func, args, kwargs)
        except _UnknownError:
            self.last_unknown = f"{func.__name__}, used at {calling_place()}"
        return func(*args, **kwargs)

    def _call(self, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if func in _READERS or func in _FINDERS or (func is torch.where and len(args) == 1):
            args, kwargs = _map_tensors(self._value_of, (args, kwargs))
            with _untraced():
                result = _map_tensors(Tensor.numpy, func(*args, **kwargs))
            return result if func in _READERS else tree_map_only(np.ndarray, masks.constant, result)
        if func in _SIZED_MAKERS or (func is torch.tensor and args and isinstance(args[0], list)):
            args = _map_tensors(self._as_size, args)
        elif func in _SIZED_METHODS:
            args = (*args[:1], *_map_tensors(self._as_size, args[1:]))
        elif func in masks.TABLE and kwargs.keys() <= masks.KEYWORDS:
            return masks.TABLE[func](self.array_of, *args, **kwargs)
        return func(*args, **kwargs)

    def _as_size(self, tensor: Tensor) -> Any:
        is_size = tensor.ndim == 0 and tensor.dtype in _INTEGERS
        return int(self.array_of(tensor)) if is_size else tensor

    def array_of(self, tensor: Tensor) -> Any:
        value = self._value_of(tensor)
        with _untraced():
            return value.numpy()

    def _value_of(self, tensor: Tensor) -> Tensor:
        mode = get_proxy_mode()
        if mode is None:
            raise _UnknownError
        if self._replay is None:
            traced = _named_tensors(self._module)
            nodes = {name: _node_of(each, mode.tracer) for name, each in traced.items()}
            weights = {node: self._weights[name] for name, node in nodes.items() if node}
            self._replay = _Replay(mode.tracer, weights)
        node = _node_of(tensor, mode.tracer)
        with _untraced():
            value = tensor if node is None else self._replay.value_of(node)
        if isinstance(value, FakeTensor):
            raise _UnknownError
        return value


class _UnknownError(Exception):
    """An input, a draw or a loop's iteration may change the value."""


class _Replay:
    """Runs the part of a growing graph on which a node's present value depends."""

    def __init__(self, tracer: Any, weights: dict[fx.Node, Tensor]) -> None:
        self._tracer, self._weights = tracer, weights
        self._last: fx.Node | None = None
        self._writers: dict[int, list[fx.Node]] = defaultdict(list)
        """The calls that change each storage in place, through whichever view."""

    def value_of(self, node: fx.Node) -> Tensor:
        self._note_new_writers()
        values: dict[fx.Node, Any] = {}
        for each in sorted(self._needed_for(node)):
            values[each] = self._run(each, values)
        value: Tensor = values[node]
        return value

    def _note_new_writers(self) -> None:
        nodes = self._tracer.graph.nodes
        for node in reversed(nodes):
            if node is self._last:
                break
            if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable:
                for storage in _storages_of(node):
                    self._writers[storage].append(node)
        self._last = next(iter(reversed(nodes)))

    def _needed_for(self, wanted: fx.Node) -> set[fx.Node]:
        needed, pending = set(), [(wanted, self._last)]
        while pending:
            node, reader = pending.pop()
            for storage in _storages_of(node):
                writers = [each for each in self._writers[storage] if each not in needed]
                pending += [(each, each.prev) for each in writers if reader and each <= reader]
            if node in needed:
                continue
            if _varies(node) and node not in self._weights:
                raise _UnknownError
            needed.add(node)
            pending += [(operand, node.prev) for operand in _operands_read(node)]
        return needed

    def _run(self, node: fx.Node, values: dict[fx.Node, Any]) -> Any:
        if node.op != "call_function":
            is_weight = node in self._weights
            held = (
                self._weights[node] if is_weight else getattr(self._tracer.root, str(node.target))
            )
            if isinstance(held, FakeTensor):
                raise _UnknownError
            is_written = any(self._writers[storage] for storage in _storages_of(node))
            return widened(held).detach().clone() if is_written else widened(held).detach()

        def value_or_shape(operand: fx.Node) -> Any:
            if operand in values:
                return values[operand]
            return torch.empty(operand.meta["val"].shape, dtype=operand.meta["val"].dtype)

        args, kwargs = fx.node.map_arg((node.args, node.kwargs), value_or_shape)
        assert callable(node.target)
        return node.target(*args, **kwargs)


def _operands_read(node: fx.Node) -> list[fx.Node]:
    """Of the others, only the shape and type matter."""
    if node.target in SHAPE_READERS:
        return []
    return node.all_input_nodes[: 1 if node.target in _LIKE_ANOTHER else None]


def _varies(node: fx.Node) -> bool:
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_random or node.op == "placeholder" or node.target in (BEGIN, DRAW, ENTER, ROW)


def _storages_of(node: fx.Node) -> list[int]:
    examples = tree_leaves(node.meta.get("val"))
    return [each.untyped_storage()._cdata for each in examples if isinstance(each, Tensor)]


def _node_of(tensor: Tensor, tracer: Any) -> fx.Node | None:
    slot: Any = get_proxy_slot(tensor, tracer, None)
    return None if slot is None else slot.proxy.node


def _named_tensors(module: nn.Module) -> dict[str, Tensor]:
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }


def _map_tensors(function: Callable[[Tensor], Any], values: Any) -> Any:
    return tree_map_only(Tensor, function, values)


@contextmanager
def _untraced() -> Iterator[None]:
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield
