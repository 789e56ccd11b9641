"""Turns a LeRobot checkpoint into a bundle. Needs the extra `actuon[export]`."""

import os
from collections.abc import Callable, Sequence

from actuon import Error

__all__ = ["export_policy"]

_DTYPES = ("fp32", "fp16", "bf16")


def export_policy(
    checkpoint: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    task: str | None = None,
    dtype: str = "fp32",
    progress: Callable[[str], object] | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    without_cameras: Sequence[str] = (),
) -> None:
    """Exports a policy with its saved processors, and checks the bundle against LeRobot.

    Args:
        checkpoint: A folder that LeRobot saved, or a string that is a Hugging Face Hub id.
        output: The bundle. It appears whole or not at all; on failure an older file stays.
        task: For a policy that reads text, the one task that the bundle is to take. With none, it
            takes any at run time. A policy that reads no text refuses it.
        dtype: The type of the weights and inputs of matmul, convolution and attention: "fp32",
            "fp16" or "bf16". Sums are always float32.
        progress: Called with a line of text at each stage.
        tokenizer: A folder with the tokenizer, in place of the one that the checkpoint names.
        without_cameras: The checkpoint's cameras that the robot does not have.

    Raises:
        actuon.Error: The checkpoint is faulty, it overflows "fp16", or the bundle could not
            reproduce it.
    """
    if dtype not in _DTYPES:
        raise Error(f"dtype: expected 'fp32', 'fp16' or 'bf16', got {dtype!r}")
    if isinstance(without_cameras, str):
        raise Error(f"without_cameras: expected a list of names, got {without_cameras!r}")
    report = progress or (lambda line: None)

    # These imports take seconds, which `actuon-export --help` should not pay.
    report("Importing PyTorch and LeRobot")
    try:
        from actuon.export import stages
    except ModuleNotFoundError as error:
        raise Error(f"export needs {error.name}: pip install 'actuon[export]'") from error
    stages.run(checkpoint, output, task, dtype, report, tokenizer, without_cameras)
