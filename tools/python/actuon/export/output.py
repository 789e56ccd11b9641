"""Puts a file or a folder in place whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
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
    temporary = _beside(output, "partial")
    with writing(output):
        temporary.touch(exist_ok=False)
    try:
        yield temporary
        with writing(output):
            temporary.replace(output)
            _sync(output.parent)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing_folder(folder: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """Gives an empty folder beside `folder`, which takes its place unless the block raises.

    `check` raises if a folder that is there may not be deleted. It is called before the block, and
    again after it, since the block may take long.
    """
    with writing(folder):
        # A link stays, and its target is replaced.
        target = Path(os.path.realpath(folder))
        _check_replaceable(folder, target, check)
        temporary = _beside(target, "partial")
        temporary.mkdir()
    try:
        yield temporary
        with writing(folder):
            for path in (*temporary.iterdir(), temporary):
                _sync(path)
            _check_replaceable(folder, target, check)
            _swap_in(temporary, target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _check_replaceable(folder: Path, target: Path, check: Callable[[Path], None]) -> None:
    if not os.path.lexists(target):
        return
    if not target.is_dir():
        raise Error(f"{folder}: expected a folder's name, found a file")
    check(folder)
    if target.is_mount() or target.samefile("."):
        found = "a mount point" if target.is_mount() else "the working directory"
        raise Error(
            f"{folder}: expected a folder that can be replaced, found {found}; name one in it"
        )


def _swap_in(new: Path, target: Path) -> None:
    old = _beside(target, "old")
    try:
        if target.exists():
            target.rename(old)
        new.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise
    _sync(target.parent)
    shutil.rmtree(old, ignore_errors=True)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.{suffix}")


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Turns the system's refusals into errors that name `output`."""
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror}") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
