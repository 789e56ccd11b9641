"""Finds the folder of the checkpoint that a user names."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import huggingface_hub

from actuon import Error
from actuon.export.errors import explained

_CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(
    checkpoint: str | os.PathLike[str], revision: str | None, report: Callable[[str], object]
) -> Path:
    """The checkpoint's folder. A string like "owner/name" that is no local path is downloaded."""
    folder = Path(checkpoint)
    if not folder.exists() and isinstance(checkpoint, str) and _HUB_ID.fullmatch(checkpoint):
        with explained(f"{checkpoint} is no folder, and the Hugging Face Hub did not give it"):
            files = [_CONFIG, _WEIGHTS, "policy_*"]
            folder = Path(huggingface_hub.snapshot_download(checkpoint, allow_patterns=files))
    if not folder.is_dir():
        found = "a file" if folder.exists() else "nothing"
        raise Error(f"{folder}: expected a checkpoint's folder, found {found}")
    if not (folder / _CONFIG).is_file():
        inner = folder / "pretrained_model"
        hint = f"; try {inner}" if (inner / _CONFIG).is_file() else ""
        raise Error(f"{folder}: expected a LeRobot checkpoint, found no {_CONFIG}{hint}")
    return folder
