"""The graph builder and compiler. Internal: the exporter is its only caller.

Shapes and axes are PyTorch's, of rank 0 to 6; an axis may be negative. Tensors have no layout:
the compiler chooses that. But for `weight`, arrays are copied, and may have any strides.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Unary: TypeAlias = Literal[
    "negate", "abs", "exp", "log", "sqrt", "tanh", "sigmoid", "relu", "gelu", "gelu_tanh", "silu",
    "mish", "elu", "floor", "sin", "cos",
]  # fmt: skip
_Reduction: TypeAlias = Literal["sum", "mean", "variance", "max", "min", "argmax", "argmin"]
_Binary: TypeAlias = Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"]
_Array: TypeAlias = NDArray[np.float32] | NDArray[np.int32] | NDArray[np.uint8]

class Error(Exception):
    """A refusal. The message names the thing, what was expected and what came."""

class Value:
    """A tensor of the builder that made it."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...

class Builder:
    def __init__(self) -> None: ...
    def set_source(
        self,
        name: str,
        operator: str,
        module: str = "",
        file: str = "",
        line: int = 0,
        *,
        fate: Literal["step", "folded", "dead"] = "step",
        removed_by: str = "",
        operands: Sequence[int] = (),
        result: str = "",
    ) -> int:
        """Starts a source node, to which the following calls belong. Needed before the first.

        `fate` and `removed_by` are for one that is to add no step. `operands` are sources.
        """

    def tap(self, number: int, value: Value) -> None:
        """Asks where `value` will be in the program; `Compiled.taps` has the answer."""

    def resume_source(self, source: int) -> None:
        """Goes back to one, by the number that `set_source` gave."""

    def input(
        self,
        name: str,
        kind: Literal["vector", "image"],
        shape: Sequence[int],
        format: Literal["none", "rgb8", "bgr8", "gray8", "yuyv", "nv12"] = "none",
        history: int = 1,
        names: Sequence[str] = (),
    ) -> Value:
        """The signature's next input: float32, or for an image uint8 [height, width, channels].

        The value is the camera's own bytes: "yuyv" is [height, width, 2], and "nv12" is
        [height * 3 / 2, width, 1], the rows of Y and then those of interleaved U and V. With a
        history, it has the ticks as one more axis, its first. `names` is empty, or has a distinct
        one for each element of a vector with one axis.
        """

    def draws(self, draws: Sequence[tuple[str, Sequence[int], int]]) -> list[Value]:
        """Once, after the inputs: each draw's distribution, shape and bound, in LeRobot's order."""

    def carried(self, name: str, shape: Sequence[int], resident: bool = False) -> Value:
        """After the inputs: a float32 tensor as the last chunk left it, or zeros after a reset.

        A `resident` one stays on the backend, and is no input of the program.
        """

    def carry(self, name: str, value: Value) -> None:
        """Leaves a value in that tensor for the next chunk."""

    def hints(self, count: int) -> Value:
        """Once: float32 [count], which holds a test call's hints, and zeros at any other time."""

    def begin_loop(self, initial: Sequence[Value]) -> list[Value]:
        """Begins the chunk's one loop, and gives its variables as a run finds them."""

    def end_loop(self, following: Sequence[Value], done: Value, most_runs: int) -> list[Value]:
        """The variables after the first run in which `done` is not 0, or after `most_runs`.

        There may be more runs, which must keep `done` set, and keep each variable read afterwards.
        """

    def fail_if(self, failed: Value, reason: str) -> None:
        """Unless the one truth value is 0, the runtime gives this reason in place of the chunk."""

    def prompt(self, length: int, *, every_chunk: bool = False) -> tuple[Value, Value]:
        """Once, after the inputs: int32 tokens [length], and a float32 mask that is 0 on padding.

        `every_chunk` is for a prompt that holds the state. Without it, what depends on the prompt
        alone is computed only when the task changes.
        """

    def guidance(self, chunk_length: int, joints: int) -> tuple[Value, Value, Value]:
        """Once, after the inputs: what real-time chunking reads.

        Those are the previous actions [chunk_length, joints] in robot units, their weights
        [chunk_length], and the greatest guidance weight [1].
        """

    def constant(self, array: _Array) -> Value: ...
    def weight(self, array: NDArray[Any], scales: NDArray[np.float32] | None = None) -> Value:
        """A float32 constant that refers to a row-major array, which must not change afterwards.

        The array is float32, float16, uint16 with the bits of bfloat16, or int8 with one of
        `scales` for each place along its first axis.
        """

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        """Also squeezes, unsqueezes and flattens. Every size is given: there is no -1."""

    def permute(self, value: Value, axes: Sequence[int]) -> Value: ...
    def slice(self, value: Value, axis: int, start: int, stop: int, step: int = 1) -> Value:
        """Needs 0 <= start < stop <= size and step >= 1."""

    def expand(self, value: Value, shape: Sequence[int]) -> Value:
        """Broadcasts as NumPy does."""

    def concatenate(self, values: Sequence[Value], axis: int) -> Value: ...
    def to_float(self, value: Value) -> Value: ...
    def to_integer(self, value: Value) -> Value:
        """As int32, rounded toward zero."""

    def unary(self, opcode: _Unary, value: Value) -> Value: ...
    def binary(self, opcode: _Binary, left: Value | float, right: Value | float) -> Value:
        """Broadcasts. The result is float32, also where an operand is uint8 or int32."""

    def compare(
        self, opcode: Literal["less", "equal"], left: Value | float, right: Value | float
    ) -> Value:
        """Broadcasts. The result is float32: 1, 0, or NaN where an operand is NaN."""

    def select(self, condition: Value, left: Value | float, right: Value | float) -> Value:
        """As float32, `left` where the condition is not 0, and else `right`. Broadcasts."""

    def matmul(self, left: Value, right: Value) -> Value:
        """[..., rows, depth] @ [..., depth, columns]; the leading axes broadcast."""

    def linear(self, value: Value, weight: Value, bias: Value | None = None) -> Value:
        """[..., depth] with weight [columns, depth] and bias [columns]."""

    def convolution(
        self,
        value: Value,
        weight: Value,
        bias: Value | None,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        groups: int = 1,
    ) -> Value:
        """[batch, channels, 1 to 3 spatial axes]. Each list has one entry per spatial axis."""

    def max_pool(
        self,
        value: Value,
        size: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        ceil_mode: bool = False,
    ) -> Value:
        """Axes and lists as for `convolution`."""

    def norm(
        self,
        kind: Literal["layer", "rms"],
        value: Value,
        axes: int,
        scale: Value | None,
        shift: Value | None,
        epsilon: float,
    ) -> Value:
        """Over the last `axes` axes, whose shape `scale` and `shift` have."""

    def group_norm(
        self, value: Value, groups: int, scale: Value | None, shift: Value | None, epsilon: float
    ) -> Value:
        """[batch, channels, any other axes], with a scale and shift of [channels]."""

    def softmax(self, value: Value, axis: int) -> Value: ...
    def attention(
        self, query: Value, key: Value, value: Value, mask: Value | None, scale: float
    ) -> Value:
        """[batch, heads, tokens, depth] each. The mask is added to the scores, and broadcasts."""

    def reduce(self, kind: _Reduction, value: Value, axis: int) -> Value:
        """Leaves `axis` with a size of 1. The variance is biased, and places are int32."""

    def top_k(self, value: Value, axis: int, count: int) -> Value:
        """The int32 places of the largest elements along `axis`, the largest first."""

    def gather(self, data: Value, axis: int, indices: Value) -> Value:
        """The int32 indices have the data's shape, but for `axis`."""

    def scatter(self, data: Value, axis: int, indices: Value, updates: Value) -> Value:
        """The int32 indices and the updates have one shape: the data's, but for `axis`."""

    def resize(
        self, value: Value, rows: tuple[Value, Value], columns: tuple[Value, Value]
    ) -> Value:
        """[batch, channels, height, width].

        An axis has int32 starts [outputs] and weights [outputs, taps]. Its output `i` is the sum
        over `j` of `weights[i, j] * input[starts[i] + j]`.
        """

    def compile(self, chunk: Value, dtype: str = "fp32", weights: str = "float") -> Compiled:
        """Compiles the method "chunk", whose result is float32 [chunk length, joints].

        `dtype` is "fp32", "fp16" or "bf16": the type of the factors of every matmul, convolution
        and attention. A constant that overflows it is refused.

        `weights` is "float" or "int8", which stores as bytes each matrix of a matmul or gather
        whose rows are whole numbers from -127 to 127 times a scale. It quantises nothing.

        The builder is used up: any later call is refused.
        """

class Prompt:
    """Verifies a text section and runs it, as core/text/prompt.h says. A task is UTF-8."""

    def __init__(self, section: bytes) -> None: ...
    def check_task(self, task: bytes) -> None: ...
    def build(self, task: bytes, state: Sequence[float]) -> tuple[list[int], list[float]]: ...

class Source:
    """A node of the traced graph."""

    name: str
    operator: str
    module: str
    file: str
    line: int
    fate: Literal["step", "folded", "dead"]
    removed_by: str
    operands: list[int]
    result: str

class Recorded:
    """PyTorch's value at a tap. Sample `i` is element `i * spacing`, counted row-major."""

    def __init__(
        self,
        tap: int,
        source: int,
        iteration: int,
        spacing: int,
        samples: NDArray[np.float32],
        allowance: float,
    ) -> None: ...
    """The pass that folded it or found it dead; empty if it is in a step."""

class Step:
    operator: str
    method: Literal["prompt", "chunk", "loop", "finish"]
    """The steps of "prompt" come first, and run only when the task changes."""
    input_shapes: list[tuple[int, ...] | None]
    input_layouts: list[tuple[str, int, tuple[int, ...]] | None]
    """Each operand's dtype, and its offset and strides in elements."""
    output_shape: tuple[int, ...]
    output_dtype: str
    sources: list[int]
    """Indices of `Compiled.sources`."""
    passes: list[str]

class Joint:
    """An empty string or a NaN means "unknown". `spread` is robot units per normalised unit."""

    def __init__(
        self,
        name: str = "",
        unit: str = "",
        kind: Literal["unknown", "position", "velocity"] = "unknown",
        minimum: float = ...,
        maximum: float = ...,
        spread: float = 1.0,
    ) -> None: ...

class TestCall:
    def __init__(
        self,
        kind: Literal["step", "predict_chunk"],
        inputs: Sequence[int],
        expected: NDArray[np.float32],
        draws: Sequence[float] = (),
        task: str | None = None,
        previous: Sequence[float] = (),
        delay: int = 0,
        hints: Sequence[float] = (),
    ) -> None:
        """`inputs` has an index of the blobs for each input, and `draws` every drawn value.

        A `task` holds until another call has one. `previous` has the actions that guide
        a chunk, one after another.
        """

class GuidanceSettings:
    """The defaults of real-time chunking, as in LeRobot's `RTCConfig`."""

    def __init__(
        self,
        schedule: Literal["zeros", "ones", "linear", "exp"] = "linear",
        horizon: int = 10,
        max_weight: float = 10.0,
    ) -> None: ...

class TestCase:
    def __init__(
        self, name: str, tolerance: float, calls: Sequence[TestCall], seed: int = 0
    ) -> None: ...

class Compiled:
    @property
    def steps(self) -> list[Step]: ...
    @property
    def sources(self) -> list[Source]: ...
    @property
    def constant_bytes(self) -> dict[str, int]:
        """The size of the constants of each type that there is, such as "bfloat16"."""

    @property
    def taps(self) -> list[tuple[int, int]]:
        """The number of each tap that the passes kept, and the step that computes its value."""

    def add_excerpt(self, file: str, first_line: int, text: str) -> None:
        """Adds lines of a file that sources name. Each ends in a newline."""

    def provenance_file(self, bundle: str) -> bytes:
        """The side file of the stripped bundle at that path."""

    def intermediates_file(
        self, bundle: str, inputs: Sequence[bytes], recorded: Sequence[Recorded]
    ) -> bytes:
        """Likewise, with the bytes of every input buffer, in the order of their adding."""

    def check_overflow(
        self, observations: Sequence[Sequence[bytes]], threads: int, timeout: float
    ) -> None:
        """Runs each observation on the CPU, and refuses the first step that overflows float16.

        An observation has the bytes of every input buffer, in the order of their adding.
        """

    def write(
        self,
        path: str,
        *,
        policy: str,
        joints: Sequence[Joint],
        actions_per_chunk: int,
        actions_in_first_chunk: int = 0,
        playback: Literal["queue", "ensemble"] = "queue",
        ensemble_coefficient: float = 0.0,
        robot_type: str = "",
        frame_rate: float = 0.0,
        metadata: Sequence[tuple[str, str]] = (),
        blobs: Sequence[bytes] = (),
        cases: Sequence[TestCase] = (),
        text: bytes = b"",
        fixed_task: str | None = None,
        guidance: GuidanceSettings | None = None,
        strip: bool = False,
    ) -> None:
        """Writes and syncs `path` itself, as often as wanted. Opening the bundle verifies it.

        `text` is the section that makes the prompt. With `fixed_task`, no other task is taken.
        `strip` leaves the provenance out.
        """
