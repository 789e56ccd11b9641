"""Copies a module, and finds what a call changes in it."""

import copy
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from actuon.export.errors import explained

_BOOKKEEPING = frozenset(vars(nn.Module()))
_ABSENT = object()


def copy_of(module: nn.Module) -> nn.Module:
    """On the CPU."""
    with explained("export works on a copy of the module, and copy.deepcopy fails"), _Detaching():
        return copy.deepcopy(module).cpu()


class _Detaching(TorchFunctionMode):
    """PyTorch refuses to copy a result of training, such as the last hidden state."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is Tensor.__deepcopy__:
            return args[0].detach().to("cpu", copy=True)
        return func(*args, **(kwargs or {}))


def attributes_of(module: nn.Module) -> dict[str, Any]:
    """The parameters, buffers and plain attributes of all its parts, by their dotted names."""
    return {
        f"{prefix}.{name}".lstrip("."): getattr(part, name)
        for prefix, part in module.named_modules()
        for name in _names_in(part)
    }


def get(module: nn.Module, name: str) -> Any:
    return getattr(*_place(module, name), None)


def put(module: nn.Module, name: str, value: object) -> None:
    setattr(*_place(module, name), value)


@contextmanager
def restoring(module: nn.Module, names: Iterable[str]) -> Iterator[None]:
    """Afterwards these attributes are the objects that they were."""
    former = {name: getattr(*_place(module, name), _ABSENT) for name in names}
    try:
        yield
    finally:
        for name, value in former.items():
            if value is not _ABSENT:
                put(module, name, value)
            elif hasattr(*_place(module, name)):
                delattr(*_place(module, name))


def changed_by(module: nn.Module, call: Callable[[], object]) -> list[str]:
    """The names of the attributes that the call sets or changes in place."""
    # While these are held, no new object can get the id of an old one.
    held: dict[int, object] = {}
    before = {name: _fingerprint(value, held, ()) for name, value in attributes_of(module).items()}
    call()
    after = {name: _fingerprint(value, held, ()) for name, value in attributes_of(module).items()}
    return [name for name, value in after.items() if before.get(name, _ABSENT) != value]


class Unreadable:
    """Stands in for an attribute, to show whether a call reads it before setting it."""

    def __bool__(self) -> bool:
        raise TypeError

    def __eq__(self, other: object) -> bool:
        raise TypeError


def _place(module: nn.Module, name: str) -> tuple[Any, str]:
    *path, last = name.split(".")
    for part in path:
        module = getattr(module, part)
    return module, last


def _names_in(part: nn.Module) -> list[str]:
    if isinstance(part, torch.jit.ScriptModule):
        kind = torch._C.ConcreteModuleType.from_jit_type(part._c._type())
        names = kind.get_attributes()  # type: ignore[attr-defined]
    else:
        names = [*part._parameters, *part._buffers, *vars(part)]
    return [name for name in names if name not in _BOOKKEEPING]


def _fingerprint(value: Any, held: dict[int, object], within: tuple[int, ...]) -> object:
    """Writing what was there already counts as a change, since other inputs would make it one."""
    held[id(value)] = value
    if isinstance(value, Tensor):
        data = value.detach().to_dense().contiguous().flatten().view(torch.uint8).numpy()
        return id(value), value._version, zlib.crc32(data)
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, int | float | str | np.generic):
        return repr(value)
    if id(value) in within or isinstance(value, ModuleType) or callable(value):
        return None
    if isinstance(value, Mapping):
        parts = list(value.items())
    elif isinstance(value, list | tuple | set | deque):
        parts = list(value)
    else:
        parts = list(getattr(value, "__dict__", {}).items())
    return type(value), [_fingerprint(part, held, (*within, id(value))) for part in parts]
