"""The module as PyTorch runs it. Whatever a bundle could not reproduce is refused here, by name."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.dropout import _DropoutNd
from torch.utils import _pytree as pytree

from actuon import Error
from actuon.export.modules import attributes
from actuon.export.modules.arguments import Arguments, type_name
from actuon.export.modules.options import Options

_CURE_FOR_TRAINING = "Call module.eval() before exporting"


class _Probe(NamedTuple):
    """Two calls of a new copy, on the example inputs."""

    module: nn.Module
    results: list[Tensor]
    changed: list[str]

    def agrees_with(self, other: "_Probe") -> bool:
        pairs = zip(self.results, other.results, strict=True)
        # In evaluation PyTorch takes faster paths, which round in other ways.
        return all(torch.allclose(*pair, rtol=1e-4, atol=1e-5, equal_nan=True) for pair in pairs)


class Eager:
    """Gives the answers that a bundle must match. It holds a copy, which is itself never run."""

    def __init__(self, target: object, example_inputs: object, options: Options) -> None:
        given, self._method = _module_and_method(target)
        _check_weights(given)
        self.name: str = getattr(given, "original_name", type(given).__name__)
        self._module = attributes.copy_of(given)
        in_training = [(name, part) for name, part in given.named_modules() if _is_training(part)]
        _check_layers(in_training)
        self._module.eval()
        method = getattr(self._module, self._method)
        self.arguments = Arguments(method, example_inputs, options.input_names, options.carried)
        self.inputs = self.arguments.inputs

        probe = self._probe(self.new_copy())
        if in_training:
            self._check_training(attributes.copy_of(given), probe)
        self.chunk_length, self.joints = probe.results[0].shape
        self.changed = probe.changed
        kept = [name for name in options.carried if name not in self.arguments.carried_names]
        self._check_changes(probe, kept)

        self.carried = {name: each.shape for name, each in self.arguments.carried.items()}
        """The shape of each tensor of the module's memory: the arguments', then the attributes'."""
        self.structures: dict[str, pytree.TreeSpec] = {}
        """Of each attribute that is carried."""
        for name in kept:
            self._carry_attribute(name, attributes.get(probe.module, name))

    def new_copy(self) -> nn.Module:
        return attributes.copy_of(self._module)

    def episode(self, module: nn.Module | None = None) -> Callable[[Sequence[Tensor]], Tensor]:
        """Gives a function from each observation in turn, as a bundle takes it, to its chunk."""
        module = self.new_copy() if module is None else module
        memory = [torch.zeros_like(example) for example in self.arguments.carried.values()]

        def predict(observation: Sequence[Tensor]) -> Tensor:
            copies = [tensor.clone() for tensor in observation]
            try:
                chunk, *memory[:] = self.call(module, copies, memory)
            except Error:
                raise
            except Exception as error:
                raise Error(self._failure(error)) from error
            for feature, tensor in zip(self.inputs, copies, strict=True):
                if tensor._version > 0:
                    raise Error(
                        f"input {feature.name}: expected the module only to read it, and it is "
                        "changed in place; change a clone of it"
                    )
            return chunk.clone()

        return predict

    def call(
        self, module: nn.Module, observation: Sequence[Tensor], memory: Sequence[Tensor]
    ) -> list[Tensor]:
        """The chunk, and the next values of the carried arguments."""
        pairs = zip(self.inputs, observation, strict=True)
        bound = self.arguments.build([each.for_module(tensor) for each, tensor in pairs], memory)
        method = module if self._method == "forward" else getattr(module, self._method)
        results = pytree.tree_leaves(method(*bound.args, **bound.kwargs))
        self._check_results(results)
        return [self._chunk_of(results[0]), *results[1:]]

    def _failure(self, error: Exception) -> str:
        shapes = ", ".join(f"{each.name} {list(each.example.shape)}" for each in self.inputs)
        cause = f"{type(error).__name__}: {error}"
        return f"{self.name}.{self._method} fails on {shapes}: {cause}{self.arguments.cure}"

    def _check_results(self, results: list[Any]) -> None:
        carried = self.arguments.carried
        if len(results) != 1 + len(carried) or not all(isinstance(r, Tensor) for r in results):
            expected = f"the action and then the next {list(carried)}" if carried else "one tensor"
            raise Error(
                f"result: expected {expected}, got [{', '.join(map(_describe, results))}]. Wrap "
                "the module in one that returns only the action, or name the arguments that hold "
                "its memory in carried=[...]"
            )
        if results[0].dtype is not torch.float32:
            raise Error(
                f"result: expected float32, got {_describe(results[0])}; return it .float()"
            )
        for (name, before), after in zip(carried.items(), results[1:], strict=True):
            if not (before.dtype is after.dtype is torch.float32 and before.shape == after.shape):
                raise Error(
                    f"carried {name}: expected float32 of one shape, but it is given as "
                    f"{_describe(before)} and returned as {_describe(after)}"
                )

    def _chunk_of(self, result: Tensor) -> Tensor:
        # A batch of actions would pass for a chunk, and be played one a tick.
        batch = result.shape[0] if result.ndim > 1 else 1
        shapes = [each.example.shape for each in self.inputs if not each.is_image]
        if batch > 1 and any(len(shape) > 1 and shape[0] == batch for shape in shapes):
            raise Error(
                f"example_inputs: expected a batch of 1, got one of {batch}; give example[:1]. If "
                "that axis is time, put a batch axis before it"
            )
        if result.numel() == 0 or any(size != 1 for size in result.shape[:-2]):
            raise Error(
                "result: expected [joints] or [steps, joints], with or without a batch of 1; got "
                f"{list(result.shape)}"
            )
        return result.reshape(-1, result.shape[-1] if result.ndim else 1)

    def _probe(self, module: nn.Module) -> _Probe:
        torch.default_generator.manual_seed(0)
        predict, results = self.episode(module), []
        example = [each.example_for_bundle() for each in self.inputs]
        changed = attributes.changed_by(
            module, lambda: results.extend([predict(example), predict(example)])
        )
        return _Probe(module, results, changed)

    def _check_training(self, as_given: nn.Module, evaluated: _Probe) -> None:
        """A new module is in training mode, and for most of them that makes no difference."""
        refusal = f"{self.name} is in training mode, in which it"
        try:
            probe = self._probe(as_given)
        except Error as error:
            raise Error(f"{refusal} fails ({error}). {_CURE_FOR_TRAINING}") from error
        if learnt := [name for name in probe.changed if name not in evaluated.changed]:
            raise Error(f"{refusal} changes {', '.join(learnt)}. {_CURE_FOR_TRAINING}")
        if not probe.agrees_with(evaluated):
            raise Error(f"{refusal} gives other actions. {_CURE_FOR_TRAINING}")

    def _check_changes(self, probe: _Probe, kept: list[str]) -> None:
        for name in kept:
            if name not in probe.changed:
                known = [*(each.name for each in self.inputs), *probe.changed]
                raise Error(
                    "carried: expected an argument, or an attribute that the module changes, which "
                    f"are {known}; got {name!r}"
                )
        is_read = partial(self._is_read, probe)
        if lost := [name for name in probe.changed if name not in kept and is_read(name)]:
            raise Error(
                f"{self.name} changes {', '.join(lost)}, which its next call reads. If that is its "
                f"memory, export with carried={[*kept, *lost]}; if it is a cache, call the module "
                "once before exporting"
            )

    def _is_read(self, probe: _Probe, name: str) -> bool:
        """A module may also keep a value only for others to look at, such as its last latent."""
        module = self.new_copy()
        try:
            attributes.put(module, name, attributes.Unreadable())
            return not self._probe(module).agrees_with(probe)
        except (TypeError, RuntimeError):
            return True

    def _carry_attribute(self, name: str, later: object) -> None:
        tensors, self.structures[name] = pytree.tree_flatten(later)
        if not all(isinstance(each, Tensor) and each.dtype is torch.float32 for each in tensors):
            got = ", ".join(map(_describe, tensors))
            raise Error(f"carried {name}: expected float32 tensors, got {got}")
        at_first = pytree.tree_leaves(attributes.get(self._module, name))
        if any(isinstance(each, Tensor) and each.any() for each in at_first):
            raise Error(
                f"carried {name}: expected zeros or None, as a bundle starts each episode from "
                "zeros; got other values. Reset the module before exporting"
            )
        for index, tensor in enumerate(tensors):
            self.carried[name if isinstance(later, Tensor) else f"{name}.{index}"] = tensor.shape


def _module_and_method(target: Any) -> tuple[nn.Module, str]:
    if isinstance(target, nn.Module):
        return target, "forward"
    if isinstance(target, torch._C.ScriptMethod):
        return torch.jit._recursive.wrap_cpp_module(target.owner), target.name  # type: ignore[no-untyped-call]
    if isinstance(getattr(target, "__self__", None), nn.Module):
        return target.__self__, target.__name__
    cure = "; export_policy takes a checkpoint" if isinstance(target, str) else ""
    raise Error(
        f"module: expected a torch.nn.Module or a method of one, got {type(target).__name__}{cure}"
    )


def _check_weights(module: nn.Module) -> None:
    for name, weight in (*module.named_parameters(), *module.named_buffers()):
        if nn.parameter.is_lazy(weight) or weight.is_meta:
            raise Error(f"{name}: expected a weight, got one without values; load the weights")
        if weight.is_floating_point() and weight.dtype is not torch.float32:
            raise Error(
                f"{name}: expected float32, got {type_name(weight)}. Call module.float(); dtype= "
                "gives a bundle 16 bits"
            )
        # A buffer may hold infinity, as a mask or a limit.
        is_broken = weight.isnan() if not isinstance(weight, nn.Parameter) else ~weight.isfinite()
        if is_broken.any():
            raise Error(f"{name}: expected finite weights, got NaN or infinity")


def _is_training(part: nn.Module) -> bool:
    # Freezing a TorchScript module removes the flag.
    return getattr(part, "training", False)


def _check_layers(in_training: Sequence[tuple[str, nn.Module]]) -> None:
    """A rare dropout may not show in two calls."""
    for name, part in in_training:
        if (
            (isinstance(part, _DropoutNd) and part.p > 0)
            or (isinstance(part, _NormBase) and part.track_running_stats)
            or (isinstance(part, nn.RNNBase | nn.MultiheadAttention) and part.dropout > 0)
        ):
            layer = f"{name or 'the module'} ({type(part).__name__})"
            raise Error(f"{layer} is in training mode. {_CURE_FOR_TRAINING}")


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{type_name(value)} {list(value.shape)}"
    return type(value).__name__
