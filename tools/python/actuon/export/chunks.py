"""What one chunk is computed from, as a trace takes it and as a program does."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from actuon.export.hints import hint_count
from actuon.export.trace import Trace

_KEY_OF_SUPPLIED_DRAWS = np.array([0, 0, 0, 0, 1], np.int32)

Given = tuple[Sequence[Tensor], Sequence[Tensor]]
"""A trace's inputs, and its draws."""


class Chunk(NamedTuple):
    inputs: Sequence[Tensor]
    noise: Sequence[Tensor]
    carried: dict[str, Tensor]

    def input_buffers(self, trace: Trace) -> list[bytes]:
        """The bytes of each of the program's, in their order."""
        features = len(self.inputs) - trace.side.tensor_count()
        carried = () if trace.carries_on_backend else self.carried.values()
        tensors = (*self.inputs[:features], *carried, *self.inputs[features:])
        buffers = [tensor.numpy().tobytes() for tensor in tensors]
        if self.noise:
            draws = b"".join(draw.float().numpy().tobytes() for draw in self.noise)
            buffers += [_KEY_OF_SUPPLIED_DRAWS.tobytes(), draws]
        if count := hint_count(trace):
            buffers.append(np.zeros(count, np.float32).tobytes())
        return buffers


def chunks_of(trace: Trace, episode: Iterable[Given]) -> Iterator[Chunk]:
    """Each with what the trace carries to it from the one before."""
    carried = {name: torch.zeros(before.meta["val"].shape) for name, before, _ in trace.carried}
    last = None
    for inputs, noise in episode:
        if last is not None and carried:
            trace.evaluate_rounded(last.inputs, torch.float32, last.noise, carried)
        last = Chunk(inputs, noise, dict(carried))
        yield last
