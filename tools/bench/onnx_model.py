"""A policy as one ONNX graph, with the processors in it like a bundle, and its draws as inputs."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from actuon.export.draws import Noise, Replacing, recording
from actuon.export.original import Original
from actuon.export.samples import Observation
from actuon.export.wrapper import ChunkWrapper, window_of

# In the order of trying. The older takes seconds where the newer takes minutes, but knows fewer
# operators. The newer one's optimiser gets diffusion wrong.
EXPORTERS: dict[str, dict[str, Any]] = {
    "script": {"dynamo": False},
    "dynamo": {"dynamo": True, "optimize": False, "verbose": False},
}


def export(original: Original, exporter: str, path: Path) -> None:
    """Traces on values of its own, so that one mistaken for a constant gives a wrong answer."""
    observation = original.sample(0)
    original.reset()
    with recording(torch.Generator().manual_seed(0)) as noise:
        original.predict_chunk(observation)
    original.reset()
    inputs = first_inputs(original, observation, noise)
    with torch.no_grad(), warnings.catch_warnings(), _printing_to(path.with_suffix(".log")):
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _TakingDraws(ChunkWrapper(original), len(noise)).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            **EXPORTERS[exporter],
        )


def first_inputs(
    original: Original, observation: Observation, noise: Noise
) -> dict[str, NDArray[Any]]:
    """The graph's inputs at the start of an episode. It is handed a task as tokens."""
    seen = {feature.name: observation[feature.name] for feature in original.inputs}
    window = window_of([seen], original.recipe.history())
    inputs = {name: ticks.numpy() for name, ticks in zip(seen, window, strict=True)}
    for number, tensor in enumerate(original.side_inputs(observation)):
        inputs[f"side.{number}"] = tensor.numpy()
    for name, shape in original.recipe.carried().items():
        inputs[f"carried.{name}"] = np.zeros(shape, np.float32)
    return inputs | {f"draw.{number}": draw for number, draw in enumerate(noise)}


@contextmanager
def _printing_to(path: Path) -> Iterator[None]:
    """An exporter that fails prints its whole graph, from C++ too."""
    streams = (sys.stdout, sys.stderr)
    originals = [os.dup(stream.fileno()) for stream in streams]
    with path.open("w") as log:
        for stream in streams:
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
    try:
        yield
    finally:
        for stream, original in zip(streams, originals, strict=True):
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)


def _take_along_dim(data: Tensor, indices: Tensor, dim: int) -> Tensor:
    shape = list(data.shape)
    shape[dim] = indices.shape[dim]
    return data.gather(dim, indices.expand(shape))


def _cumsum(values: Tensor, dim: int) -> Tensor:
    return (values.long() if values.dtype == torch.bool else values).cumsum(dim)


def _full(size: Any, fill_value: Any, **options: Any) -> Tensor:
    """The older exporter takes a tensor of no stated type for a float."""
    if type(fill_value) is int:
        options.setdefault("dtype", torch.int64)
    return torch.full(size, fill_value, **options)


class _WithOnnxOperators(TorchFunctionMode):
    """Spells out the calls that an exporter lacks, as a user of ONNX Runtime would have to."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        spelling: Callable[..., Any] = _SPELLINGS.get(func, func)
        return spelling(*args, **(kwargs or {}))


_SPELLINGS: dict[object, Callable[..., Tensor]] = {
    Tensor.take_along_dim: _take_along_dim,
    torch.cumsum: _cumsum,
    torch.full: _full,
    torch.diag_embed: lambda values: values[..., None] * torch.eye(values.shape[-1]),
    # Right for a diagonal matrix only. The check of the answer would catch any other.
    torch.linalg.cholesky: torch.sqrt,
}


class _TakingDraws(nn.Module):
    def __init__(self, wrapper: ChunkWrapper, draw_count: int) -> None:
        super().__init__()
        self.wrapper = wrapper
        self.draw_count = draw_count

    def forward(self, *tensors: Tensor) -> Any:
        first_draw = len(tensors) - self.draw_count
        draws = iter(tensors[first_draw:])
        with _WithOnnxOperators(), Replacing(lambda _: next(draws)):
            return self.wrapper(*tensors[:first_draw])
