"""The options of a control loop, and what it reports."""

import math
import numbers
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from actuon import _runtime
from actuon._arguments import check_bool, check_duration, check_integer, check_path, check_text
from actuon._error import Error
from actuon._signature import GUIDANCE_SCHEDULES

Freshness: TypeAlias = Literal["none", "fresh", "held"]
JointKind: TypeAlias = Literal["position", "velocity"]
GuidanceSchedule: TypeAlias = Literal["zeros", "ones", "linear", "exp"]
Bounds: TypeAlias = float | Sequence[float] | NDArray[np.floating] | None

FRESHNESS: tuple[Freshness, ...] = ("none", "fresh", "held")  # By actuon_freshness.
_JOINT_KINDS = {"position": 1, "velocity": 2}
_SWITCH = {None: 0, True: 1, False: 2}
_Value = TypeVar("_Value")


@dataclass(frozen=True, kw_only=True)
class Guards:
    """Limits on the actions that are emitted, in robot units: one for all joints, or for each."""

    minimum: Bounds = None
    maximum: Bounds = None
    max_change: Bounds = None
    """From one action to the next. A position's first is measured from the observed pose."""
    pose_input: str | None = None
    """The input that holds the pose. None is "observation.state"."""
    pose_indices: Sequence[int] | None = None
    """Where that input has each joint. None is by name if both have names, and else in order."""
    max_observation_age: float | None = None
    """In seconds. `Policy.step_at` then needs a capture time."""


@dataclass(frozen=True, kw_only=True)
class Control:
    """How a policy's actions reach the motors."""

    asynchronous: bool = False
    """Whether a worker computes each chunk while the last one plays."""
    lead_ticks: int | None = None
    """A chunk starts at least this long before the last one ends. None is half a chunk."""
    max_hold_ticks: int = 0
    """For how many ticks with no action the last one is held, with its velocities at 0."""
    fps: float | None = None
    """Ticks per second. None is the bundle's frame rate."""
    joint_kinds: JointKind | Sequence[JointKind] | None = None
    """Holding and `max_change` need them, and the bundle may not know."""
    guards: Guards | None = None
    real_time_chunking: bool | None = None
    """Whether the actions still to play guide each asynchronous chunk. None is: if they can."""
    guidance_schedule: GuidanceSchedule | None = None
    """This and the next two also serve `Policy.predict_chunk`. None is the bundle's."""
    guidance_horizon: int | None = None
    """Actions from this one on are free."""
    max_guidance_weight: float | None = None


@dataclass(frozen=True)
class Sample:
    """What a motor thread is to command."""

    action: NDArray[np.float32] | None
    """None means: do not move."""
    freshness: Freshness


@dataclass(frozen=True)
class Step(Sample):
    """What a tick is to command, and what happened in it."""

    started_chunk: bool
    handed_over: bool
    """Whether a new chunk took over."""
    clamped_joints: int
    remaining: int
    """How many of the coming ticks have an action."""


@dataclass(frozen=True)
class Counters:
    """Since the policy opened. They are those of the C API's `actuon_counters`."""

    actions: int
    chunks: int
    skipped_ticks: int
    refusals: int
    faults: int
    deadline_misses: int
    held_ticks: int
    limit_clamps: int
    change_clamps: int
    stale_observations: int
    max_hand_over_ticks: int
    chunk_p50_ns: int
    chunk_p90_ns: int
    chunk_p99_ns: int
    chunk_max_ns: int


def check_control(control: object) -> _runtime.Control | None:
    """Its form alone. Opening checks it against the bundle."""
    if control is None:
        return None
    if isinstance(control, str | os.PathLike):
        return _runtime.Control.read(check_path(control, "control"))
    if not isinstance(control, Control):
        raise Error(f"control: expected actuon.Control or a path, got {type(control).__name__}")
    guards = Guards() if control.guards is None else control.guards
    if not isinstance(guards, Guards):
        raise Error(f"guards: expected actuon.Guards, got {type(guards).__name__}")
    lead_ticks, pose_input, age = control.lead_ticks, guards.pose_input, guards.max_observation_age
    pose_indices, one_index = _per_joint("pose_indices", guards.pose_indices, _check_count)
    if one_index:
        raise Error(f"pose_indices: expected one for each joint, got {guards.pose_indices!r}")
    return _runtime.Control.make(
        check_bool("asynchronous", control.asynchronous),
        0 if lead_ticks is None else check_integer("lead_ticks", lead_ticks, minimum=1, bits=32),
        _check_count("max_hold_ticks", control.max_hold_ticks),
        0 if control.fps is None else _check_fps(control.fps),
        _per_joint("joint_kinds", control.joint_kinds, _check_kind),
        _per_joint("minimum", guards.minimum, _check_bound),
        _per_joint("maximum", guards.maximum, _check_bound),
        _per_joint("max_change", guards.max_change, _check_bound),
        "" if pose_input is None else check_text("pose_input", pose_input),
        pose_indices,
        0 if age is None else check_duration("max_observation_age", age),
        *_check_guidance(control),
    )


def check_time(name: str, time_ns: object) -> int | None:
    return None if time_ns is None else check_integer(name, time_ns, minimum=0, bits=63)


def _check_guidance(control: Control) -> tuple[int, int, int, float]:
    wanted, schedule = control.real_time_chunking, control.guidance_schedule
    horizon, weight = control.guidance_horizon, control.max_guidance_weight
    if not isinstance(schedule, str | None) or schedule not in GUIDANCE_SCHEDULES:
        expected = '"zeros", "ones", "linear" or "exp"'
        raise Error(f"guidance_schedule: expected {expected}, got {schedule!r}")
    return (
        _SWITCH[None if wanted is None else check_bool("real_time_chunking", wanted)],
        GUIDANCE_SCHEDULES.index(schedule),
        0 if horizon is None else check_integer("guidance_horizon", horizon, minimum=1, bits=32),
        0 if weight is None else _check_weight("max_guidance_weight", weight),
    )


def _check_weight(name: str, value: object) -> float:
    weight = _check_number(name, value)
    limits = np.finfo(np.float32)
    if not float(limits.tiny) <= weight <= float(limits.max):
        raise Error(f"{name}: expected a positive number that float32 can hold, got {weight}")
    return float(np.float32(weight))


def _per_joint(
    name: str, given: object, check: Callable[[str, object], _Value]
) -> tuple[list[_Value], bool]:
    """The values, and whether the one of them is for every joint."""
    if given is None:
        return [], False
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, str | bytes) or not isinstance(given, Sequence):
        return [check(name, given)], True
    if not given:
        raise Error(f"{name}: expected a value for each joint, got none")
    return [check(name, value) for value in given], False


def _check_count(name: str, value: object) -> int:
    return check_integer(name, value, minimum=0, bits=32)


def _check_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise Error(f"{name}: expected a number, got {value!r}")
    return float(value)


def _check_bound(name: str, value: object) -> float:
    bound = _check_number(name, value)
    if math.isfinite(bound) and abs(bound) > float(np.finfo(np.float32).max):
        raise Error(f"{name}: expected a number that float32 can hold, or inf, got {bound}")
    return float(np.float32(bound))


def _check_fps(value: object) -> float:
    fps = _check_number("fps", value)
    if not 0.001 <= fps <= 100_000:
        raise Error(f"fps: expected ticks per second, from 0.001 to 100000, got {fps}")
    return fps


def _check_kind(name: str, value: object) -> int:
    if not isinstance(value, str) or value not in _JOINT_KINDS:
        raise Error(f'{name}: expected "position" or "velocity", got {value!r}')
    return _JOINT_KINDS[value]
