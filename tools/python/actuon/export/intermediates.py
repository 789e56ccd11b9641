"""Records PyTorch's values within one chunk, for `actuon diff --intermediates`."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from actuon._compiler import Compiled, Recorded
from actuon.export.accuracy import SIXTEEN_BIT_TYPES
from actuon.export.chunks import Chunk, Given, chunks_of
from actuon.export.loops import Call
from actuon.export.trace import Trace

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


def intermediates_file(
    bundle: Path, compiled: Compiled, trace: Trace, episode: Iterable[Given], dtype: str
) -> bytes:
    """Of the episode's second chunk, which has a memory and is guided. `compiled` was tapped."""
    *_, chunk = itertools.islice(chunks_of(trace, episode), 2)
    taps = {number for number, _ in compiled.taps}
    sample = partial(_sample, trace, chunk, taps)
    values = sample(partial(trace.evaluate_rounded, dtype=torch.float32))
    others = sample(
        partial(trace.evaluate_rounded, dtype=SIXTEEN_BIT_TYPES[dtype])
        if dtype in SIXTEEN_BIT_TYPES
        else trace.evaluate_in_float64
    )
    # The calls follow the inputs, which may have the same names.
    sources = {source.name: number for number, source in enumerate(compiled.sources)}
    iterations: Counter[fx.Node] = Counter()
    recorded = []
    for position, (node, *_) in enumerate(trace.instructions):
        if position in taps:
            spacing, samples, size = values[position]
            rounding = _largest(samples - others[position].samples)
            allowance = max(_LEAST_SHARE[dtype] * size, _ALLOWANCE_PER_ROUNDING * rounding)
            place = (position, sources[node.name], iterations[node])
            recorded.append(Recorded(*place, spacing, samples.numpy(), allowance))
        iterations[node] += 1
    return compiled.intermediates_file(str(bundle), chunk.input_buffers(trace), recorded)


def _sample(
    trace: Trace, chunk: Chunk, taps: set[int], evaluate: Callable[..., Tensor]
) -> dict[int, _Sampled]:
    most = min(_MOST_SAMPLES_OF_A_VALUE, _MOST_SAMPLES // max(len(taps), 1))
    calls = (place for place, each in enumerate(trace.instructions) if isinstance(each, Call))
    sampled = {}

    def look(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        if (position := next(calls)) in taps:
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
