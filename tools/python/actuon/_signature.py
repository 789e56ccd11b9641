"""What a bundle takes and gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from actuon._runtime import DrawFields, FeatureFields, GuidanceFields, JointFields

# Indexed by the enumerations of actuon.h.
_DTYPES = ("float32", "float16", "bfloat16", "uint8", "int32")
_PIXEL_FORMATS = (None, "rgb8", "bgr8", "gray8", "yuyv", "nv12")
_JOINT_KINDS = (None, "position", "velocity")
_DISTRIBUTIONS = ("uniform", "normal", "exponential", "integer")
GUIDANCE_SCHEDULES = (None, "zeros", "ones", "linear", "exp")


@dataclass(frozen=True)
class Feature:
    """An input or an output."""

    name: str
    shape: tuple[int, ...]
    """An image's is (height, width, channels), but NV12's is (height * 3 // 2, width, 1)."""
    dtype: str
    pixel_format: str | None
    """One of "rgb8", "bgr8", "gray8", "yuyv" and "nv12", or None if this is not an image."""
    names: tuple[str, ...] | None = None
    """Of each element of a vector input, in order, or None if the bundle does not know."""


@dataclass(frozen=True)
class Joint:
    """One element of an action. None means that the bundle does not know."""

    name: str | None
    unit: str | None
    kind: str | None
    """Either "position" or "velocity"."""
    minimum: float | None
    """Over the training data, in robot units, as is `maximum`."""
    maximum: float | None
    spread: float | None
    """Robot units per normalised unit."""


@dataclass(frozen=True)
class Draw:
    """One of the random arrays of a chunk."""

    distribution: str
    """One of "uniform", "normal", "exponential" and "integer"."""
    shape: tuple[int, ...]
    bound: int | None
    """Integers run from 0 to one below it. None for the other distributions."""


@dataclass(frozen=True)
class RealTimeChunking:
    """How the previous chunk guides a new one, as in LeRobot's `RTCConfig`."""

    schedule: str
    """One of "zeros", "ones", "linear" and "exp"."""
    horizon: int
    """Actions from this one on are free."""
    max_weight: float


def read_guidance(fields: GuidanceFields) -> RealTimeChunking | None:
    code, horizon, max_weight = fields
    schedule = GUIDANCE_SCHEDULES[code]
    return None if schedule is None else RealTimeChunking(schedule, horizon, max_weight)


def read_draw(fields: DrawFields) -> Draw:
    distribution, shape, bound = fields
    return Draw(_DISTRIBUTIONS[distribution], tuple(shape), bound or None)


def read_features(
    fields: Iterable[FeatureFields], element_names: Iterable[Sequence[str]] = ()
) -> Mapping[str, Feature]:
    features = {
        name: Feature(
            name, tuple(shape), _DTYPES[dtype], _PIXEL_FORMATS[pixel_format], tuple(names) or None
        )
        for (name, shape, dtype, pixel_format), names in zip(
            fields, itertools.chain(element_names, itertools.repeat(())), strict=False
        )
    }
    return MappingProxyType(features)


def read_joint(fields: JointFields) -> Joint:
    name, unit, kind, *numbers = fields
    minimum, maximum, spread = (None if math.isnan(number) else number for number in numbers)
    return Joint(name or None, unit or None, _JOINT_KINDS[kind], minimum, maximum, spread)
