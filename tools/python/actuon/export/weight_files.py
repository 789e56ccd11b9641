"""The tensors that a checkpoint's files hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file

from actuon import Error
from actuon.export.errors import explained

_WEIGHTS = "model.safetensors"


def saved_tensors(folder: Path) -> dict[str, torch.Tensor]:
    """They stay in maps of the files."""
    with explained(f"cannot read {folder / _WEIGHTS}"):
        return load_file(folder / _WEIGHTS)


@contextmanager
def unchanged(folder: Path) -> Iterator[None]:
    """Raises at the end if the weights' file has changed, since a map of it would have too."""
    path = (folder / _WEIGHTS).resolve()
    before = _version_of(path)
    try:
        yield
    finally:
        if _version_of(path) != before:
            raise Error(f"{path} changed during the export; export again when it is complete")


def _version_of(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
