"""One module from raw observation to a chunk in robot units, around LeRobot's own parts."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from actuon.export.original import Original


class ChunkWrapper(nn.Module):
    """Takes one tensor for each of the original's inputs, and returns [chunk length, joints].

    Each part is a child module, whose name provenance then shows.
    """

    def __init__(self, original: Original) -> None:
        super().__init__()
        self.inputs = original.inputs
        self.complete = original.recipe.complete
        self.decode = _Call(_decode_frame)
        self.preprocessor = _Call(original.preprocessor)
        self.policy = original.policy
        self.postprocessor = _Call(original.postprocessor)

    def forward(self, *observation: torch.Tensor) -> torch.Tensor:
        batch = {
            feature.name: (self.decode(tensor) if feature.is_image else tensor).unsqueeze(0)
            for feature, tensor in zip(self.inputs, observation, strict=True)
        }
        actions = self.policy.predict_action_chunk(self.complete(self.preprocessor(batch)))
        chunk: torch.Tensor = self.postprocessor(actions)[0]
        return chunk


class _Call(nn.Module):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, argument: Any) -> Any:
        return self.function(argument)


def _decode_frame(frame: torch.Tensor) -> torch.Tensor:
    """LeRobot does this before its preprocessor, and saves no record of it."""
    return (frame.to(torch.float32) / 255).permute(2, 0, 1)
