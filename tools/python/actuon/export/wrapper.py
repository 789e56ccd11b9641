"""One module from raw observation to a chunk in robot units, around LeRobot's own parts."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from actuon.export.cameras import Camera
from actuon.export.guidance import GUIDANCE, Guidance
from actuon.export.operators.composites import decompositions
from actuon.export.original import Original
from actuon.export.processors import TEXT_STEPS, name_of
from actuon.export.recipes import policy_types
from actuon.export.samples import Observation
from actuon.export.side_inputs import SideInputs
from actuon.export.trace import Trace, capture


class ChunkWrapper(nn.Module):
    """Takes one tensor for each of the original's inputs, and returns [chunk length, joints].

    With a history, the ticks are each tensor's first axis. The original's side inputs follow the
    features. If the recipe carries tensors, they come last, and their next values follow the chunk.

    Each part is a child module, whose name provenance then shows.
    """

    def __init__(self, original: Original) -> None:
        super().__init__()
        self.inputs = original.inputs
        self.recipe = original.recipe
        self.decode = _Call(Camera.decode)
        self.prompting = original.prompting
        self.side = _side_inputs_of(original)
        steps = [step for step in original.preprocessor.steps if name_of(step) not in TEXT_STEPS]
        self.preprocessor = _Call(dataclasses.replace(original.preprocessor, steps=steps))
        self.guidance = _Call(original.to_model_units)
        self.policy = original.policy
        self.postprocessor = _Call(original.postprocess)

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, ...]:
        given = iter(tensors)
        batch: dict[str, Any] = {}
        for feature, tensor in zip(self.inputs, given, strict=False):
            ticks = tensor if self.recipe.history() > 1 else tensor.unsqueeze(0)
            batch[feature.name] = self.decode(feature.camera, ticks) if feature.camera else ticks
        batch = self.recipe.complete(self.recipe.preprocess(self.preprocessor, batch))
        with ExitStack() as stack:
            if self.prompting is not None:
                batch |= stack.enter_context(self.prompting.tracing(given))
            if self.side.has_guidance:
                batch[GUIDANCE] = Guidance(self.guidance(next(given)), next(given), next(given))
            names = list(self.recipe.carried())
            carried = dict(zip(names, given, strict=True))
            normalised = self.recipe.predict(self.policy, batch, carried)
        chunk = self.recipe.postprocess(self.postprocessor, normalised)[0]
        return (chunk, *(carried[name] for name in names)) if names else chunk


def trace_of(original: Original) -> Trace:
    sample, wrapper = original.sample(0), ChunkWrapper(original)
    examples = [*window_of([sample], original.recipe.history()), *original.side_inputs(sample)]
    # A plug-in may have any layer that a plain module may. Ours are spared the second trace.
    simpler = None if original.recipe.config.type in policy_types() else decompositions()
    trace = capture(wrapper, examples, original.recipe.carried(), simpler)
    resident = original.recipe.carries_on_backend
    return dataclasses.replace(trace, side=wrapper.side, carries_on_backend=resident)


def window_of(episode: Sequence[Observation], history: int) -> list[torch.Tensor]:
    """The wrapper's inputs at the last tick of an episode."""
    ticks = ([episode[0]] * history + list(episode))[-history:]
    stacks = [torch.stack([torch.from_numpy(tick[name]) for tick in ticks]) for name in ticks[0]]
    return [stack if history > 1 else stack[0] for stack in stacks]


def _side_inputs_of(original: Original) -> SideInputs:
    prompting = original.prompting
    return SideInputs(
        has_prompt=prompting is not None and bool(prompting.section),
        prompt_holds_state=prompting is not None and prompting.holds_state,
        has_guidance=original.recipe.guidance() is not None,
    )


class _Call(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *arguments: Any) -> Any:
        return self.function(*arguments)
