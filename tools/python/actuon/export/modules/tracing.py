"""Traces a module as a function of the bundle's inputs and carried tensors."""

import traceback
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from actuon import Error
from actuon.export.modules import attributes
from actuon.export.modules.eager import Eager
from actuon.export.operators.composites import decompositions
from actuon.export.trace import Trace, capture

_PLUMBING = (Path(torch.__file__).parent, Path(__file__).parents[1])


class _Function(nn.Module):
    def __init__(self, eager: Eager) -> None:
        super().__init__()
        self._eager = eager
        module = eager.new_copy()
        self._held = (module,)
        # torch.export refuses TorchScript as a child, but follows its operators when it is called.
        if not any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            self.module = module

    def forward(self, *tensors: Tensor) -> Tensor | tuple[Tensor, ...]:
        eager, (module,) = self._eager, self._held
        count = len(eager.inputs)
        # The module may write to its memory in place.
        memory = (tensor.clone() for tensor in tensors[count:])
        arguments = [next(memory) for _ in eager.arguments.carried]
        with attributes.restoring(module, eager.changed):
            for name, structure in eager.structures.items():
                leaves = [next(memory) for _ in range(structure.num_leaves)]
                attributes.put(module, name, pytree.tree_unflatten(leaves, structure))
            results = eager.call(module, tensors[:count], arguments)
            for name in eager.structures:
                results += pytree.tree_leaves(attributes.get(module, name))
        shapes = [tensor.shape for tensor in results[1:]]
        if shapes != list(eager.carried.values()):
            raise Error(
                f"carried: expected {list(eager.carried)} to keep their shapes at each call"
            )
        return tuple(results) if eager.carried else results[0]


def trace_of(eager: Eager) -> Trace:
    examples = [each.example_for_bundle() for each in eager.inputs]
    try:
        with warnings.catch_warnings():
            # PyTorch's recurrent layers set off this warning of its own.
            warnings.filterwarnings("ignore", ".*_flat_weights.*assigned during export")
            return capture(_Function(eager), examples, eager.carried, decompositions())
    except Error as error:
        cause = error.__cause__
        if cause is None or "data-dependent" not in str(cause):
            raise
        raise Error(
            f"{eager.name} has control flow that depends on the data{_where(cause)}. A bundle runs "
            "the same steps at every tick: compute both branches, and choose with torch.where"
        ) from cause


def _where(error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not any(map(Path(frame.filename).is_relative_to, _PLUMBING)):
            return f", at {frame.filename}:{frame.lineno}: `{frame.line}`"
    return ""
