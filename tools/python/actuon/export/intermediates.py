"""Records PyTorch's values within one chunk, for `actuon diff --intermediates`."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from actuon._compiler import Compiled, Recorded
from actuon.export.accuracy import SIXTEEN_BIT_TYPES
from actuon.export.chunks import Chunk, Given, chunks_of
from actuon.export.loops import Call
from actuon.export.near_ties import other_choices
from actuon.export.trace import Amend, Trace

_MOST_SAMPLES_OF_A_VALUE = 1 << 14
_MOST_SAMPLES = 1 << 24

# A value may be off by this share of its largest element, or by so many times what rounding does to
# it in PyTorch, whichever is more. A program rounds at other places, and draws other errors.
_LEAST_SHARE = {"fp32": 1e-4, "fp16": 2.0**-9, "bf16": 2.0**-6}
_ALLOWANCE_PER_ROUNDING = 10


class _Sampled(NamedTuple):
    spacing: int
    samples: Tensor
    size: float
    """Of its largest finite element."""


class Intermediates(NamedTuple):
    file: bytes
    steps: int
    """Those that have a value to compare."""


def record_intermediates(
    bundle: Path, compiled: Compiled, trace: Trace, episode: Iterable[Given], dtype: str
) -> Intermediates:
    """Of the episode's second chunk, which has a memory and is guided. `compiled` was tapped.

    A memory on the backend cannot be given to a program, so with one it is the first chunk.
    """
    *_, chunk = itertools.islice(chunks_of(trace, episode), 1 if trace.carries_on_backend else 2)
    taps = dict(compiled.taps)
    sample = partial(_sample, trace, chunk, taps)
    in_float32 = partial(trace.evaluate_rounded, dtype=torch.float32)
    values = sample(in_float32)
    element = SIXTEEN_BIT_TYPES.get(dtype, torch.float32)
    rounded = partial(trace.evaluate_rounded, dtype=element)
    others = [sample(trace.evaluate_in_float64 if element is torch.float32 else rounded)]
    others += [sample(in_float32, choose) for choose in other_choices(trace, chunk, element)]
    # The calls follow the inputs, which may have the same names.
    sources = {source.name: number for number, source in enumerate(compiled.sources)}
    iterations: Counter[fx.Node] = Counter()
    recorded = {}
    for position, (node, *_) in enumerate(trace.instructions):
        if position in taps:
            spacing, samples, size = values[position]
            share = _LEAST_SHARE[dtype] if node.meta["val"].is_floating_point() else 0
            rounding = max(_largest(samples - other[position].samples) for other in others)
            allowance = max(share * size, _ALLOWANCE_PER_ROUNDING * rounding)
            # Otherwise no mistake could show, as where rounding reorders a top-k.
            if allowance <= size:
                place = (position, sources[node.name], iterations[node])
                recorded[position] = Recorded(*place, spacing, samples.numpy(), allowance)
        iterations[node] += 1
    inputs = chunk.input_buffers(trace)
    file = compiled.intermediates_file(str(bundle), inputs, list(recorded.values()))
    return Intermediates(file, len({taps[position] for position in recorded}))


def _sample(
    trace: Trace,
    chunk: Chunk,
    taps: Collection[int],
    evaluate: Callable[..., Tensor],
    choose: Amend | None = None,
) -> dict[int, _Sampled]:
    most = min(_MOST_SAMPLES_OF_A_VALUE, _MOST_SAMPLES // max(len(taps), 1))
    calls = deque(pair for pair in enumerate(trace.instructions) if isinstance(pair[1], Call))
    sampled = {}

    def look(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        if choose is not None:
            choose(node, values)
        # The further runs of a loop that stops early are no instructions.
        if calls and calls[0][1].node is node and (position := calls.popleft()[0]) in taps:
            elements = values[node].flatten().float()
            spacing = _spacing(len(elements), most)
            sampled[position] = _Sampled(spacing, elements[::spacing].clone(), _largest(elements))

    evaluate(chunk.inputs, noise=chunk.noise, carried=dict(chunk.carried), amend=look)
    return sampled


def _spacing(count: int, most: int) -> int:
    """It shares no factor with any axis, so that the samples do not keep to a few columns."""
    return next(each for each in itertools.count(-(-count // most)) if math.gcd(each, count) == 1)


def _largest(values: Tensor) -> float:
    return float(values.nan_to_num(0, 0, 0).abs().max())
