"""The C++ arm of tools/examples/arm, reached through ctypes."""

import ctypes
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Action = NDArray[np.float32]
Observation = dict[str, NDArray[Any]]


class _Description(ctypes.Structure):
    _fields_ = (
        ("image_feature", ctypes.c_char_p),
        ("state_feature", ctypes.c_char_p),
        ("action_feature", ctypes.c_char_p),
        ("image_height", ctypes.c_int),
        ("image_width", ctypes.c_int),
        ("image_channels", ctypes.c_int),
        ("joint_count", ctypes.c_int),
        ("episode_ticks", ctypes.c_int),
    )


def _load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path.resolve()))
    pointer = ctypes.c_void_p
    prototypes: tuple[tuple[Any, Any, list[Any]], ...] = (
        (library.arm_describe, None, [pointer]),
        (library.arm_create, pointer, []),
        (library.arm_destroy, None, [pointer]),
        (library.arm_reset, None, [pointer, ctypes.c_uint64]),
        (library.arm_observe, None, [pointer, pointer]),
        (library.arm_apply, None, [pointer, pointer]),
        (library.arm_expert_action, None, [pointer, pointer]),
        (library.arm_distance_to_target, ctypes.c_float, [pointer]),
        (library.arm_succeeded, ctypes.c_bool, [pointer]),
    )
    for function, result, arguments in prototypes:
        function.restype = result
        function.argtypes = arguments
    return library


class Arm:
    """`actuon::examples::Arm`, whose header states the contract of each method."""

    def __init__(self, library: Path) -> None:
        self._library = _load(library)
        self._handle = self._library.arm_create()
        weakref.finalize(self, self._library.arm_destroy, self._handle)

        description = _Description()
        self._library.arm_describe(ctypes.byref(description))
        self.image_feature: str = description.image_feature.decode()
        self.state_feature: str = description.state_feature.decode()
        self.action_feature: str = description.action_feature.decode()
        self.image_shape: tuple[int, int, int] = (
            description.image_height,
            description.image_width,
            description.image_channels,
        )
        self.joint_count: int = description.joint_count
        self.episode_ticks: int = description.episode_ticks

        layout = [("image", np.uint8, self.image_shape), ("state", np.float32, (self.joint_count,))]
        self._observation = np.zeros((), np.dtype(layout, align=True))
        self._action = np.zeros(self.joint_count, np.float32)
        self._action_address = self._action.ctypes.data

    def reset(self, seed: int) -> None:
        self._library.arm_reset(self._handle, seed)

    def observe(self) -> Observation:
        self._library.arm_observe(self._handle, self._observation.ctypes.data)
        return {
            self.image_feature: self._observation["image"].copy(),
            self.state_feature: self._observation["state"].copy(),
        }

    def apply(self, action: Action) -> None:
        self._action[:] = action
        self._library.arm_apply(self._handle, self._action_address)

    def expert_action(self) -> Action:
        self._library.arm_expert_action(self._handle, self._action_address)
        return self._action.copy()

    def distance_to_target(self) -> float:
        return float(self._library.arm_distance_to_target(self._handle))

    def succeeded(self) -> bool:
        return bool(self._library.arm_succeeded(self._handle))
