"""Puts a file or a folder in place whole, or not at all."""

import ctypes
import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from actuon import Error

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Gives a temporary path beside `output`, which takes its place unless the block raises.

    The block syncs what it writes. An `output` that cannot be written is refused before it runs.
    """
    if output.exists() and not output.is_file():
        raise Error(f"{output}: expected a bundle's file name, found a folder or a device")
    with _temporary_beside(output, output) as temporary:
        with writing(output):
            temporary.touch(exist_ok=False)
        yield temporary
        with writing(output):
            temporary.replace(output)
            _sync(output.parent)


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
    with _temporary_beside(target, folder) as temporary:
        with writing(folder):
            temporary.mkdir()
        yield temporary
        with writing(folder):
            for path in (*temporary.iterdir(), temporary):
                _sync(path)
            _check_replaceable(folder, target, check)
            _swap_in(temporary, target)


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
    """Leaves the folder that was there, if any, under the name of the new one."""
    if not target.exists():
        new.rename(target)
    elif not _exchange(new, target):
        old = target.rename(new.with_suffix(".old"))
        new.rename(target)
        old.rename(new)
    _sync(target.parent)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two names in one step, unless the system cannot: NFS, for one."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = (_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return rename is not None and rename(*arguments) == 0


@contextmanager
def _temporary_beside(target: Path, shown: Path) -> Iterator[Path]:
    """Gives `.NAME.TOKEN.partial`, and clears up after the block and after writers that died.

    A writer holds `.NAME.TOKEN.lock` while it lives. That is a file of its own because on SMB a
    lock would refuse the writes.
    """
    with writing(shown):
        _clear_abandoned(target)
        lock, descriptor = _new_lock(target)
    try:
        yield lock.with_suffix(".partial")
    finally:
        with suppress(OSError):
            _clear(lock, target)
        os.close(descriptor)


def _new_lock(target: Path) -> tuple[Path, int]:
    while True:
        lock = target.with_name(f".{target.name}.{secrets.token_hex(4)}.lock")
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        # Where there are no locks, no other writer can take this one either.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        # Until it was locked, it looked abandoned.
        if lock.exists():
            return lock, descriptor
        os.close(descriptor)


def _clear_abandoned(target: Path) -> None:
    """Does what it can: leftovers that it may not remove are no reason to refuse an export."""
    ours = re.compile(rf"\.{re.escape(target.name)}\.[0-9a-f]{{8}}\.(lock|partial)")
    for path in list(target.parent.glob(".*")):
        if ours.fullmatch(path.name):
            lock = path.with_suffix(".lock")
            with suppress(OSError):
                descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _clear(lock, target)
                finally:
                    os.close(descriptor)


def _clear(lock: Path, target: Path) -> None:
    """Removes a writer's files. A folder that it had only moved aside goes back."""
    old = lock.with_suffix(".old")
    if old.is_dir() and not target.exists():
        old.rename(target)
    for path in (old, lock.with_suffix(".partial"), lock):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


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
