"""Turns LeRobot's batch of tensors back into what each robot or environment sent."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from actuon import Error, Feature, Policy

Observation = dict[str, NDArray[Any]]

# In levels of 255. Dividing and multiplying in float32 is off by 2e-5 at most.
_ROUNDING = 1e-3


def check_formats(inputs: Mapping[str, Feature]) -> None:
    for name, feature in inputs.items():
        if feature.pixel_format not in (None, "rgb8", "bgr8"):
            raise Error(
                f"{name}: expected a bundle for LeRobot's RGB frames, got one for "
                f"{feature.pixel_format}; export it with no format in --camera"
            )


def check_present(inputs: Mapping[str, Feature], given: Iterable[str]) -> None:
    names = [name for name in given if name.startswith("observation.")]
    if missing := [name for name in inputs if name not in names]:
        raise Error(
            f"observation: missing {', '.join(missing)}; the bundle takes {', '.join(inputs)}, and "
            f"got {', '.join(names) or 'nothing'}. If only the name differs, pass "
            f'--rename_map=\'{{"ITS_NAME": "{missing[0]}"}}\''
        )


def check_frame_size(feature: Feature, height: int, width: int) -> None:
    if (height, width) != feature.shape[:2]:
        raise Error(
            f"{feature.name}: expected frames of {feature.shape[1]}x{feature.shape[0]}, got "
            f"{width}x{height}; change the camera's size, or export with "
            f"--camera {feature.name}={width}x{height}"
        )


def observations_of(batch: Mapping[str, Any], inputs: Mapping[str, Feature]) -> list[Observation]:
    """One for each environment. All are checked, so that none is stepped if another is refused."""
    check_present(inputs, batch)
    arrays = {}
    for name, feature in inputs.items():
        tensor = batch[name]
        if not isinstance(tensor, torch.Tensor):
            raise Error(f"{name}: expected a torch.Tensor, got {type(tensor).__name__}")
        convert = _frames if feature.pixel_format else _vectors
        arrays[name] = convert(tensor.detach().cpu(), feature)
    sizes = {len(array) for array in arrays.values()}
    if len(sizes) != 1 or sizes == {0}:
        found = ", ".join(f"{len(array)} of {name}" for name, array in arrays.items())
        raise Error(f"observation: expected one batch size, above 0, got {found}")
    return [{name: array[index] for name, array in arrays.items()} for index in range(*sizes)]


def tasks_of(given: object, count: int, bundle: Policy, default: str | None) -> list[str | None]:
    """One for each environment: None where the bundle has no task to be told."""
    if not bundle.reads_text:
        # LeRobot gives every policy a task, if only as a recording's label.
        return [None] * count
    tasks = [given or ""] * count if isinstance(given, str | None) else given
    if not isinstance(tasks, list | tuple) or len(tasks) != count:
        raise Error(
            f"task: expected a text, or one for each of {count} observations, got {given!r}"
        )
    # LeRobot's empty task means that nobody gave one.
    chosen = [task or default for task in tasks]
    if None in chosen and bundle.fixed_task is None:
        raise Error(
            f"task: expected one, as this {bundle.policy_type} reads text, got none; pass --task "
            "to lerobot-rollout, or --policy.task for a simulator that has none"
        )
    for task in chosen:
        if task is not None and bundle.fixed_task not in (None, task):
            raise Error(
                f"task: expected {bundle.fixed_task!r}, which the bundle is fixed to, got "
                f"{task!r}; export without --task to take any"
            )
    return chosen


def _frames(tensor: torch.Tensor, feature: Feature) -> NDArray[np.uint8]:
    if tensor.ndim != 4 or tensor.shape[1] != 3:
        raise Error(
            f"{feature.name}: expected shape (batch, 3, height, width), got {tuple(tensor.shape)}"
        )
    check_frame_size(feature, tensor.shape[2], tensor.shape[3])
    planes = tensor.numpy() if tensor.dtype == torch.uint8 else _levels(tensor, feature.name)
    order = (2, 1, 0) if feature.pixel_format == "bgr8" else (0, 1, 2)
    return np.stack([planes[:, channel] for channel in order], axis=-1)


def _levels(tensor: torch.Tensor, name: str) -> NDArray[np.uint8]:
    """The bytes that LeRobot divided by 255."""
    if tensor.dtype != torch.float32:
        raise Error(f"{name}: expected float32 or uint8, got {tensor.dtype}")
    # In NumPy, since PyTorch's threads would then spin while the bundle's compute.
    values = tensor.numpy()
    scaled = values * np.float32(255)
    levels = np.rint(scaled).clip(0, 255)
    if not np.abs(scaled - levels).max(initial=0) <= _ROUNDING:
        raise Error(
            f"{name}: expected a camera's bytes divided by 255, got other values, from "
            f"{values.min():g} to {values.max():g}; the bundle resizes and normalises, so no "
            "processor may do that before it"
        )
    return np.asarray(levels, np.uint8)


def _vectors(tensor: torch.Tensor, feature: Feature) -> NDArray[np.float32]:
    """Their length is checked with their order."""
    if tensor.ndim != 1 + len(feature.shape):
        expected = ", ".join(map(str, feature.shape))
        raise Error(
            f"{feature.name}: expected shape (batch, {expected}), got {tuple(tensor.shape)}"
        )
    if not tensor.is_floating_point():
        raise Error(f"{feature.name}: expected floats, got {tensor.dtype}")
    vectors = tensor.float().numpy()
    if not np.isfinite(vectors).all():
        raise Error(f"{feature.name}: expected finite numbers, got {vectors.tolist()}")
    return vectors
