"""Records which module and line of Python each traced node came from."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch import fx, nn
from torch.overrides import TorchFunctionMode

# A line within these says how an operator was reached, not what it is for.
_PLUMBING = ("torch", "einops")
_TRACING_AIDS = (__name__, "actuon.export.known_values", "actuon.export.masks")
# torch.export adds it before the node that it is about.
_CHECK_BEFORE_CONVERSION = torch.ops.aten._assert_tensor_metadata.default


@dataclass(frozen=True)
class Source:
    module: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.module or 'the top module'} at {self.file}:{self.line}"


class Function(NamedTuple):
    path: str
    """On this machine."""
    first_line: int
    last_line: int


@contextmanager
def recording_sources(module: nn.Module) -> Iterator[None]:
    """Tags each node that `module` adds to a trace with the line that called for it.

    PyTorch's own stack traces keep only functions named `forward`, and so miss the processors.
    """
    with above_the_tracer(module, _SourceRecorder(module)), fx.traceback.preserve_node_meta():
        yield


@contextmanager
def above_the_tracer(module: nn.Module, mode: TorchFunctionMode) -> Iterator[None]:
    """Enters `mode` within each call of `module`, so that it sees calls before the tracer's do."""
    entered = ExitStack()

    def start(*_: object) -> None:
        entered.enter_context(mode)

    with (
        module.register_forward_pre_hook(start),
        module.register_forward_hook(lambda *_: entered.close(), prepend=True, always_call=True),
    ):
        yield


class _SourceRecorder(TorchFunctionMode):
    def __init__(self, root: nn.Module) -> None:
        super().__init__()
        # The tracer may hand out a stand-in for a module, which shares its attributes.
        self._paths = {id(vars(module)): path for path, module in root.named_modules()}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        with fx.traceback.annotate(_calling_line(self._paths)):
            return func(*args, **(kwargs or {}))


def source_of(node: fx.Node) -> Source:
    while node.target is _CHECK_BEFORE_CONVERSION and "custom" not in node.meta:
        node = node.next
    modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    tags = node.meta.get("custom", {})
    called, owner = modules[-1] if modules else "", tags.get("module", "")
    # PyTorch knows only of modules that are called, and LeRobot uses many through other methods.
    is_within = not called or owner.startswith(f"{called}.")
    return Source(owner if is_within else called, tags.get("file", ""), tags.get("line", 0))


def function_of(node: fx.Node) -> Function | None:
    """The one that holds the node's line."""
    tags = node.meta.get("custom", {})
    return Function(*tags["function"]) if "function" in tags else None


def portable_path(file: str, module_name: str) -> str:
    """`file` from its top package down, so that a bundle says nothing of the exporting machine."""
    path = PurePath(file)
    depth = module_name.count(".") + (2 if path.name == "__init__.py" else 1)
    return "/".join(path.parts[-depth:])


def calling_place() -> str:
    """The line that is calling for an operator."""
    tags = _calling_line({})
    return f"{tags.get('file')}:{tags.get('line')}"


def _calling_line(paths: Mapping[int, str]) -> dict[str, Any]:
    frame = inspect.currentframe()
    while frame is not None:
        module_name = frame.f_globals.get("__name__", "")
        passes_on = module_name in _TRACING_AIDS or frame.f_code.co_name == "__torch_function__"
        if not passes_on and module_name.partition(".")[0] not in _PLUMBING:
            return {
                "file": portable_path(frame.f_code.co_filename, module_name),
                "line": frame.f_lineno,
                "function": _extent(frame.f_code.co_filename, frame.f_code),
                "module": _owner(frame, paths),
            }
        frame = frame.f_back
    return {}


@lru_cache(maxsize=1024)
def _extent(path: str, code: CodeType) -> tuple[str, int, int]:
    """Equal code may be in two files, so the path is an argument."""
    lines = [line for _, _, line in code.co_lines() if line is not None]
    return path, code.co_firstlineno, max(lines, default=code.co_firstlineno)


def _owner(frame: FrameType | None, paths: Mapping[int, str]) -> str:
    """The innermost module of which a method is running, or that a recipe is working on."""
    while frame is not None:
        for name in frame.f_code.co_varnames[:2]:
            owner = frame.f_locals.get(name) if name in ("self", "policy") else None
            if isinstance(owner, nn.Module) and id(vars(owner)) in paths:
                return paths[id(vars(owner))]
        frame = frame.f_back
    return ""
