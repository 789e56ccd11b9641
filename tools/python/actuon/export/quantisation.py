"""int8 weights: which they are, their values, and what they cost in accuracy."""

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, fx, nn

from actuon import Error
from actuon.export.packed import LOOKUPS, PARTS, Packed
from actuon.export.parameters import identity, replace_weights, weights_of
from actuon.export.trace import Trace

aten = torch.ops.aten

_PLACE_OF_WEIGHT = {aten.linear.default: 1, aten.embedding.default: 0}
_KEEP_ROWS = {*LOOKUPS, *PARTS, operator.getitem, aten.detach.default}
_LARGEST_NUMBER = 127
# Seven bits of a number and sixteen of a scale fit in a float32, so their product is exact.
_UNUSED_SCALE_BITS = 8
_LEAST_SCALE = 2.0**-100
_BLOCK_ELEMENTS = 1 << 19


class Quantisation:
    """Quantises, in the policy and in its trace, each matrix that a bundle would read at run time.

    A layer that no input reaches is computed at export, and stays exact.
    """

    def __init__(self, policy: nn.Module, trace: Trace) -> None:
        self._policy = policy
        held = weights_of(policy)
        chosen = {identity(trace.weights[node]) for node in _matrices_read(trace)} & held.keys()
        self._packed = {key: quantised(held[key]) for key in chosen}
        self.count = sum(weight.numel() for weight in self._packed.values())
        self.trace = dataclasses.replace(
            trace,
            weights={
                node: self._packed.get(identity(weight), weight)
                for node, weight in trace.weights.items()
            },
        )
        self._restore = replace_weights(policy, self._packed)

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Within, the policy has its original weights."""
        self._restore()
        try:
            yield
        finally:
            self._restore = replace_weights(self._policy, self._packed)


@dataclasses.dataclass(frozen=True)
class Unquantised:
    """LeRobot's chunks with the original weights, and how far from them others may be.

    Each method raises for chunks that are further.
    """

    chunks: NDArray[np.float32]
    spreads: Sequence[float]
    max_error: float

    def describe(self, chunks: NDArray[np.float32]) -> str:
        largest, rms = self._errors(chunks)
        return f"largest error {largest:.1e}, RMS {rms:.1e}, limit {self.max_error:g}"

    def metadata(self, chunks: NDArray[np.float32]) -> dict[str, str]:
        largest, rms = self._errors(chunks)
        return {
            "weights": "int8",
            "int8_max_error": f"{largest:.3e}",
            "int8_rms_error": f"{rms:.3e}",
        }

    def _errors(self, chunks: NDArray[np.float32]) -> tuple[float, float]:
        """The largest and the RMS, in normalised units."""
        errors = (chunks - self.chunks) / np.array(self.spreads)
        largest, rms = float(np.abs(errors).max()), float(np.sqrt(np.mean(errors**2)))
        if not largest <= self.max_error:
            raise Error(
                f"int8 weights move an action by {largest:.2e} in normalised units (RMS "
                f"{rms:.2e}); expected at most {self.max_error:g}. Export without them, or accept "
                "that with --max-error"
            )
        return largest, rms


def quantised(matrix: Tensor) -> Packed:
    """Each row as whole numbers from -127 to 127, times a scale. Doing it again changes nothing."""
    source = matrix.elements if isinstance(matrix, Packed) and matrix.scales is None else matrix
    numbers = torch.empty(matrix.shape, dtype=torch.int8)
    scales = torch.empty(len(matrix), 1)
    count = max(1, _BLOCK_ELEMENTS // matrix.size(1))
    blocks = (torch.split(tensor.detach(), count) for tensor in (source, numbers, scales))
    for rows, row_numbers, row_scales in zip(*blocks, strict=True):
        values = rows.to(torch.float32)
        exact = (values.abs().amax(1, keepdim=True) / _LARGEST_NUMBER).clamp(min=_LEAST_SCALE)
        bits = exact.view(torch.int32) + (1 << _UNUSED_SCALE_BITS - 1)
        row_scales.copy_((bits & -(1 << _UNUSED_SCALE_BITS)).view(torch.float32))
        row_numbers.copy_((values / row_scales).round_())
    return Packed(numbers, scales)


def _matrices_read(trace: Trace) -> Iterator[fx.Node]:
    varying = trace.varying()
    for node in trace.calls:
        if node in varying and node.target in _PLACE_OF_WEIGHT:
            source = node.args[_PLACE_OF_WEIGHT[node.target]]
            assert isinstance(source, fx.Node)
            # Attention keeps its three projections in one matrix.
            while source.target in _KEEP_ROWS and source not in varying:
                source = source.all_input_nodes[0]
            if source in trace.weights and trace.weights[source].ndim == 2:
                yield source
