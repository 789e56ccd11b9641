"""The C API, for `actuon.Policy` alone. Integer codes are the enumerations of actuon.h."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

# Name, shape, dtype and pixel format.
FeatureFields: TypeAlias = tuple[str, list[int], int, int]
# Name, unit, kind, minimum, maximum and spread.
JointFields: TypeAlias = tuple[str, str, int, float, float, float]
# Distribution, shape and bound.
DrawFields: TypeAlias = tuple[int, list[int], int]
# Schedule, horizon and greatest weight; zeros if there is no real-time chunking.
GuidanceFields: TypeAlias = tuple[int, int, float]

class Description(TypedDict):
    policy_type: str
    content_id: str
    robot_type: str
    device: str
    frame_rate: float
    chunk_length: int
    actions_per_chunk: int
    inputs: list[FeatureFields]
    element_names: list[list[str]]  # For each input; empty if it has none.
    outputs: list[FeatureFields]
    joints: list[JointFields]
    history: int
    draws: list[DrawFields]
    metadata: dict[str, str]
    served_by: list[str]
    plan_id: str
    plan_fallback: str
    library_fallback: str
    reads_text: bool
    fixed_task: str | None
    max_task_bytes: int
    prompt_tokens: int
    guidance: GuidanceFields

def version() -> str: ...
def probe(backend: str, /) -> None:
    """Raises the reason why the backend cannot run on this machine, if there is one."""

class CudaOptions:
    """`plan` is a path, or empty."""

    def __init__(
        self,
        tf32: bool,
        libraries: bool,
        overlap: bool,
        workspace_bytes: int | None,
        plan: bytes,
        ignore_stale_plan: bool,
        /,
    ) -> None: ...

class Control:
    """Beside each list of values: whether its one value is for every joint. Zero is a default."""

    @staticmethod
    def make(
        asynchronous: bool,
        lead_ticks: int,
        max_hold_ticks: int,
        fps: float,
        joint_kinds: tuple[list[int], bool],
        minimum: tuple[list[float], bool],
        maximum: tuple[list[float], bool],
        max_change: tuple[list[float], bool],
        pose_input: str,
        pose_indices: list[int],
        max_observation_age_ns: int,
        real_time_chunking: int,
        guidance_schedule: int,
        guidance_horizon: int,
        max_guidance_weight: float,
        /,
    ) -> Control: ...
    @staticmethod
    def read(path: bytes, /) -> Control: ...
    def in_order(self, joints: Sequence[str], inputs: Mapping[str, Sequence[str]], /) -> Control:
        """The same values, read in these orders of the joints (unless empty) and of the pose."""

class Session:
    """A model, one policy and its tick.

    `inputs` and their pixel `formats` follow the signature's order. An input without pixels is
    contiguous float32. An image is uint8 HWC, and only its rows may be padded.
    """

    def __init__(
        self,
        path: bytes,
        backend: str,
        threads: int,
        timeout_ns: int,
        cuda: CudaOptions,
        control: Control | None,
        /,
    ) -> None: ...
    def describe(self) -> Description: ...
    def record(self, path: bytes, chunks: int, /) -> bytes:
        """Called at most once. The new name of an earlier recording at `path`, or empty."""

    def reset(self, seed: int, task: str | None, /) -> None: ...
    def set_task(self, task: str, /) -> None: ...
    def step(
        self,
        inputs: Sequence[NDArray[Any]],
        formats: Sequence[int],
        noise: Sequence[NDArray[np.float32]],
        action: NDArray[np.float32],
        /,
    ) -> None: ...
    def step_at(
        self,
        tick: int,
        now_ns: int | None,
        capture_time_ns: int,
        inputs: Sequence[NDArray[Any]],
        formats: Sequence[int],
        noise: Sequence[NDArray[np.float32]],
        action: NDArray[np.float32],
        /,
    ) -> tuple[int, bool, bool, int, int]:
        """The freshness, and then the fields that `Step` adds."""

    def sample(self, now_ns: int | None, action: NDArray[np.float32], /) -> int:
        """The freshness."""

    def counters(self) -> list[int]:
        """In the order of `actuon_counters`."""

    def predict_chunk(
        self,
        inputs: Sequence[NDArray[Any]],
        formats: Sequence[int],
        noise: Sequence[NDArray[np.float32]],
        previous: NDArray[np.float32] | None,
        delay: int,
        chunk: NDArray[np.float32],
        /,
    ) -> None: ...
    def verify(self, closing: bool, /) -> tuple[int, int, float, float]:
        """Cases, calls, the largest error and the tolerance."""

    def close(self) -> None: ...
