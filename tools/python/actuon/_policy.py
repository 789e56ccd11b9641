"""A bundle, opened and stepped from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from actuon import _runtime
from actuon._arguments import (
    check_duration,
    check_integer,
    check_noise,
    check_observation,
    check_path,
    check_previous,
    check_text,
)
from actuon._control import FRESHNESS, Control, Counters, Sample, Step, check_control, check_time
from actuon._cuda import CudaOptions, check_cuda
from actuon._error import Error
from actuon._order import Order, check_declared
from actuon._signature import (
    Draw,
    Feature,
    Joint,
    RealTimeChunking,
    read_draw,
    read_features,
    read_guidance,
    read_joint,
)

Observation: TypeAlias = Mapping[str, NDArray[Any] | Mapping[str, float]]

_BACKENDS = ("auto", "cuda", "cpu", "reference")


@dataclass(frozen=True)
class Report:
    """How closely a bundle's test cases matched PyTorch's answers, in normalised action units."""

    cases: int
    calls: int
    max_error: float
    tolerance: float
    """Of the case that came closest to its own."""


class Policy:
    """One episode at a time of the policy in a bundle.

    Every failure raises `actuon.Error`, and a refused argument changes nothing. Calls release the
    GIL; those of several threads take turns, but `sample` and `counters` never wait for a step. A
    policy cannot be used in a forked child.

    Args:
        path: The bundle.
        backend: "cuda", "cpu", "reference", or "auto" for CUDA where it can run and otherwise the
            CPU. A backend that is named never falls back.
        threads: For the CPU backend, the caller's included. The actions do not depend on it.
        timeout: The limit, in seconds, of each wait for the device or a thread.
        cuda: A plan, and the other options of the CUDA backend.
        control: The mode and the guards, or a settings file whose [control] and [guards] hold them.
        record: A file for a flight recording, which `actuon replay` reads.
        record_chunks: How many of the last chunks it holds.
        joint_names: The bundle's joints in the robot's order. Actions, `joints`, the values of
            `control`, and each vector input whose elements have these names are then in it.
        input_names: For any vector input, its elements' names in the robot's order. With
            `joint_names`, an input that has other names needs this, unless it comes as a mapping.
            None says that one with no names comes in the order of training.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        backend: str = "auto",
        threads: int = 1,
        *,
        timeout: float = 10.0,
        cuda: CudaOptions | None = None,
        control: Control | str | os.PathLike[str] | None = None,
        record: str | os.PathLike[str] | None = None,
        record_chunks: int = 100,
        joint_names: Sequence[str] | None = None,
        input_names: Mapping[str, Sequence[str] | None] | None = None,
    ) -> None:
        file = check_path(path)
        threads = check_integer("threads", threads, minimum=1, bits=32)
        timeout_ns = check_duration("timeout", timeout)
        cuda_options = check_cuda(cuda)
        declared = check_declared(joint_names, input_names)
        control_options = check_control(control)
        if control_options is not None:
            named = {name: names for name, names in declared.inputs.items() if names is not None}
            control_options = control_options.in_order(declared.joints or (), named)
        recording = None if record is None else check_path(record, "record")
        record_chunks = check_integer("record_chunks", record_chunks, minimum=1, bits=32)
        self._backend, self._backend_reason = _choose_backend(backend)
        self._session = _runtime.Session(
            file, self._backend, threads, timeout_ns, cuda_options, control_options
        )
        self._description = self._session.describe()
        inputs = read_features(self._description["inputs"], self._description["element_names"])
        try:
            self._order = Order(declared, [*map(read_joint, self._description["joints"])], inputs)
            self._kept_as = self._session.record(recording, record_chunks) if recording else b""
        except Error:
            self.close()
            raise

        self._outputs = read_features(self._description["outputs"])
        self._draws = tuple(map(read_draw, self._description["draws"]))
        self._formats = [pixel_format for _, _, _, pixel_format in self._description["inputs"]]

    def reset(self, seed: int = 0, task: str | None = None) -> None:
        """Starts an episode, with draws from `seed`. With no `task`, the last one stands."""
        seed = check_integer("seed", seed, minimum=0, bits=64)
        self._session.reset(seed, None if task is None else check_text("task", task))

    def set_task(self, task: str) -> None:
        """Sets the task of the chunks that start from now on. The planned actions stand.

        A task that could be too long in any state is refused, and so is any that a policy cannot
        follow because it reads no text or has another `fixed_task`.
        """
        self._session.set_task(check_text("task", task))

    def step(
        self,
        observation: Observation,
        noise: Sequence[NDArray[Any]] | None = None,
    ) -> NDArray[np.float32]:
        """One tick, like LeRobot's `select_action`. Returns [joints], in robot units.

        Args:
            observation: Each of `inputs` by name: uint8 HWC images and float32 vectors. A vector
                whose elements have names may be a mapping from those to numbers.
            noise: The arrays that LeRobot would draw during this call, in place of our own:
                those of `draws` on a tick that computes a chunk, and otherwise none.
        """
        inputs = self._inputs_of(observation)
        action = np.empty(len(self.joints), np.float32)
        self._session.step(inputs, self._formats, check_noise(noise, self._draws), action)
        return self._order.actions_from_bundle(action)

    def step_at(
        self,
        tick: int,
        observation: Observation,
        noise: Sequence[NDArray[Any]] | None = None,
        *,
        now_ns: int | None = None,
        capture_time_ns: int | None = None,
    ) -> Step:
        """`step` for a loop in real time, which may skip ticks and may get no action.

        Args:
            tick: It must rise within an episode. The actions of skipped ticks are dropped.
            observation: As for `step`.
            noise: As for `step`. In asynchronous mode any tick takes it, and uses it if it starts
                a chunk.
            now_ns: The caller's time, which must not fall. None is `time.monotonic_ns()`.
            capture_time_ns: Of the oldest part of the observation, on the same clock.
        """
        tick = check_integer("tick", tick, minimum=0, bits=63)
        inputs = self._inputs_of(observation)
        action = np.empty(len(self.joints), np.float32)
        freshness, started, handed_over, clamped, remaining = self._session.step_at(
            tick,
            check_time("now_ns", now_ns),
            check_time("capture_time_ns", capture_time_ns) or 0,
            inputs,
            self._formats,
            check_noise(noise, self._draws),
            action,
        )
        emitted = self._order.actions_from_bundle(action) if freshness else None
        return Step(emitted, FRESHNESS[freshness], started, handed_over, clamped, remaining)

    def sample(self, now_ns: int | None = None) -> Sample:
        """For a faster thread: the action at this time, between those of the last two steps."""
        action = np.empty(len(self.joints), np.float32)
        freshness = self._session.sample(check_time("now_ns", now_ns), action)
        emitted = self._order.actions_from_bundle(action) if freshness else None
        return Sample(emitted, FRESHNESS[freshness])

    def counters(self) -> Counters:
        """Misses, clamps and the latency of chunks, since the policy opened."""
        return Counters(*self._session.counters())

    def predict_chunk(
        self,
        observation: Observation,
        noise: Sequence[NDArray[Any]] | None = None,
        previous: NDArray[np.float32] | None = None,
        delay: int = 0,
    ) -> NDArray[np.float32]:
        """A whole chunk, [steps, joints] in robot units. The actions planned for `step` stand.

        Args:
            observation: As for `step`.
            noise: As for `step`.
            previous: For real-time chunking, the last chunk's unplayed actions in robot units,
                from this chunk's first tick on.
            delay: For real-time chunking, the ticks until this chunk takes over.
        """
        inputs = self._inputs_of(observation)
        previous = check_previous(previous, len(self.joints))
        previous = None if previous is None else self._order.actions_to_bundle(previous)
        delay = check_integer("delay", delay, minimum=0, bits=64)
        chunk = np.empty((self.chunk_length, len(self.joints)), np.float32)
        draws = check_noise(noise, self._draws)
        self._session.predict_chunk(inputs, self._formats, draws, previous, delay, chunk)
        return self._order.actions_from_bundle(chunk)

    def _inputs_of(self, observation: Observation) -> list[NDArray[Any]]:
        arrays = check_observation(observation, self.inputs)
        return self._order.inputs_to_bundle(observation, arrays)

    def verify(self, *, close: bool = False) -> Report:
        """Replays the bundle's test cases on this backend, and raises if one fails.

        It opens the file a second time, so the episode is left alone, and a second model's memory
        is needed until it returns. A file that has since been replaced is refused.

        Args:
            close: Closes this policy first, so that only one model is ever in memory.
        """
        return Report(*self._session.verify(bool(close)))

    def close(self) -> None:
        """Frees the memory, threads and device. The properties stay readable."""
        self._session.close()

    def __enter__(self) -> Policy:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<actuon.Policy {self.policy_type} {self.content_id} on {self.backend}>"

    @property
    def backend(self) -> str:
        """The backend in use, which is never "auto"."""
        return self._backend

    @property
    def backend_reason(self) -> str:
        """Why `backend` was chosen."""
        return self._backend_reason

    @property
    def device(self) -> str:
        """What the backend runs on."""
        return self._description["device"]

    @property
    def served_by(self) -> tuple[str | None, ...]:
        """What computes each step of the program: None on a backend that has only one way."""
        return tuple(name or None for name in self._description["served_by"])

    @property
    def library_fallback(self) -> str | None:
        """Why a library that the fixed rules asked does not compute a step, if that happened."""
        return self._description["library_fallback"] or None

    @property
    def plan_id(self) -> str | None:
        """16 hex digits that follow the plan in use, or None if there is none."""
        return self._description["plan_id"] or None

    @property
    def plan_fallback(self) -> str | None:
        """What is stale about a plan that was ignored, if one was."""
        return self._description["plan_fallback"] or None

    @property
    def earlier_recording(self) -> Path | None:
        """Where the recording that was at `record` has been moved, if there was one."""
        return Path(os.fsdecode(self._kept_as)) if self._kept_as else None

    @property
    def policy_type(self) -> str:
        """LeRobot's name for the policy."""
        return self._description["policy_type"]

    @property
    def content_id(self) -> str:
        """32 hex digits that follow the program, signature and weights."""
        return self._description["content_id"]

    @property
    def robot_type(self) -> str | None:
        """None if the bundle does not know."""
        return self._description["robot_type"] or None

    @property
    def frame_rate(self) -> float | None:
        """Ticks per second, or None if the bundle does not know."""
        return self._description["frame_rate"] or None

    @property
    def inputs(self) -> Mapping[str, Feature]:
        """What an observation holds."""
        return self._order.inputs

    @property
    def outputs(self) -> Mapping[str, Feature]:
        """The first is "action", the chunk."""
        return self._outputs

    @property
    def joints(self) -> tuple[Joint, ...]:
        """The elements of an action, in order."""
        return self._order.joints

    @property
    def history(self) -> int:
        """Ticks of observation that a chunk reads, the present one included."""
        return self._description["history"]

    @property
    def draws(self) -> tuple[Draw, ...]:
        """The random arrays of one chunk, in LeRobot's order: what `noise` holds."""
        return self._draws

    @property
    def reads_text(self) -> bool:
        """Whether it follows a task. Unless that is fixed, it computes nothing until it has one."""
        return self._description["reads_text"]

    @property
    def fixed_task(self) -> str | None:
        """The one task that it takes, if it was exported with one."""
        return self._description["fixed_task"]

    @property
    def max_task_bytes(self) -> int:
        """No task that is longer in UTF-8 is taken."""
        return self._description["max_task_bytes"]

    @property
    def prompt_tokens(self) -> int:
        """The most that a task and the rest of its prompt may make; 0 if it makes no prompt."""
        return self._description["prompt_tokens"]

    @property
    def real_time_chunking(self) -> RealTimeChunking | None:
        """The settings in force, or None if the policy takes no guidance."""
        return read_guidance(self._description["guidance"])

    @property
    def chunk_length(self) -> int:
        """Actions that `predict_chunk` gives."""
        return self._description["chunk_length"]

    @property
    def actions_per_chunk(self) -> int:
        """Calls of `step` from one run of the model to the next."""
        return self._description["actions_per_chunk"]

    @property
    def metadata(self) -> Mapping[str, str]:
        """The notes that were stored at export."""
        return MappingProxyType(self._description["metadata"])


def _choose_backend(requested: str) -> tuple[str, str]:
    """The backend's name, and the reason for it."""
    if requested not in _BACKENDS:
        raise Error(f"backend: expected one of {', '.join(_BACKENDS)}, got {requested!r}")
    if requested != "auto":
        return requested, "requested"
    try:
        _runtime.probe("cuda")
    except Error as error:
        return "cpu", f"CUDA is unavailable: {error}"
    return "cuda", "a CUDA device is available"
