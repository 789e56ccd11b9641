"""`export_module`, which checks its arguments before it imports PyTorch."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from actuon._arguments import check_integer, check_path, check_text
from actuon._error import Error
from actuon.export.destination import Destination
from actuon.export.modules.bundle import Bundle, temporary_path
from actuon.export.modules.options import Options
from actuon.export.policy import DTYPES
from actuon.export.requirements import require_torch

__all__ = ["Bundle", "export_module"]


def export_module(
    module: Callable[..., Any],
    example_inputs: object,
    output: str | os.PathLike[str] | None = None,
    *,
    input_names: Sequence[str] | None = None,
    carried: Sequence[str] = (),
    joint_names: Sequence[str] | None = None,
    frame_rate: float | None = None,
    robot_type: str | None = None,
    actions_per_chunk: int | None = None,
    dtype: str = "fp32",
    progress: Callable[[str], object] | None = None,
    strip: bool = False,
    intermediates: str | os.PathLike[str] | None = None,
) -> Bundle:
    """Bundles a plain PyTorch module, and checks the bundle against it. It needs only PyTorch.

    Args:
        module: A `torch.nn.Module`, a TorchScript one, or a method of either. It returns an action,
            [joints], or a chunk, [steps, joints], with or without a batch of 1. Export works on a
            copy, and leaves it as it was.
        example_inputs: A tensor, a tuple of arguments, or a dict of them by name. Tensors are
            float32, or uint8 frames. The bundle takes them without their batch of 1, and frames
            as [height, width, channels].
        output: The bundle's file. It appears whole or not at all; on failure an older file stays.
            With none, it is a temporary file that lasts as long as this process.
        input_names: The bundle's names for the inputs, in place of those of the arguments.
        carried: The module's memory, which starts each episode as zeros: buffers or attributes that
            it changes, or arguments whose next values it returns after the action.
        joint_names: One for each element of an action.
        frame_rate: Ticks per second.
        robot_type: The robot's name, which firmware may insist on.
        actions_per_chunk: How many of a chunk's actions are played. The default is all.
        dtype: The type of the weights and inputs of matmul, convolution and attention: "fp32",
            "fp16" or "bf16". Sums are always float32.
        progress: Called with a line of text at each stage.
        strip: Leaves the provenance, with the text of the traced functions, out of the bundle. It
            goes in a side file, whose name is that of `output` and then ".provenance".
        intermediates: A file for PyTorch's values within a chunk, for `actuon diff`. With it, a
            bundle that fails its check is kept, under the name of `output` and then ".rejected".

    Returns:
        The bundle, which `actuon.Policy` opens and which can be saved.

    Raises:
        actuon.Error: No bundle can do what the module does, or this one failed its check.
    """
    if dtype not in DTYPES:
        raise Error(f"dtype: expected 'fp32', 'fp16' or 'bf16', got {dtype!r}")
    if actions_per_chunk is not None:
        actions_per_chunk = check_integer(
            "actions_per_chunk", actions_per_chunk, minimum=1, bits=32
        )
    options = Options(
        input_names=None if input_names is None else _check_names("input_names", input_names),
        carried=_check_names("carried", carried),
        joint_names=None if joint_names is None else _check_names("joint_names", joint_names),
        frame_rate=None if frame_rate is None else _check_frame_rate(frame_rate),
        robot_type=None if robot_type is None else check_text("robot_type", robot_type),
        actions_per_chunk=actions_per_chunk,
        dtype=dtype,
    )
    if strip and output is None:
        raise Error("strip: expected an output, beside which the provenance is to go; got none")
    path = temporary_path() if output is None else Path(os.fsdecode(check_path(output, "output")))
    destination = Destination.of(path, strip, intermediates)

    require_torch()
    from actuon.export.modules import stages

    stages.run(module, example_inputs, destination, options, progress or (lambda line: None))
    return Bundle(path)


def _check_names(argument: str, names: object) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Sequence):
        raise Error(f"{argument}: expected a list of names, got {names!r}")
    checked = [check_text(argument, name) for name in names]
    if "" in checked or len(set(checked)) < len(checked):
        raise Error(f"{argument}: expected names that differ and are not empty, got {checked}")
    return checked


def _check_frame_rate(rate: object) -> float:
    is_number = isinstance(rate, numbers.Real) and not isinstance(rate, bool)
    if not (is_number and 0 < (value := float(rate)) < math.inf):  # type: ignore[arg-type]
        raise Error(f"frame_rate: expected a positive number of ticks per second, got {rate!r}")
    return value
