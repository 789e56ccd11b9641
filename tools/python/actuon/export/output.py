"""Puts a file in place whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from actuon import Error


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Gives a temporary path beside `output`, which takes its place unless the block raises.

    The block syncs what it writes. An `output` that cannot be written is refused before it runs.
    """
    if output.exists() and not output.is_file():
        raise Error(f"{output}: expected a bundle's file name, found a folder or a device")
    temporary = output.with_name(f".{output.name}.{secrets.token_hex(4)}.partial")
    with _writing(output):
        temporary.touch(exist_ok=False)
    try:
        yield temporary
        with _writing(output):
            temporary.replace(output)
            _sync_folder(output.parent)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror}") from error


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
