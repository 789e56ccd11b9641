"""What `export_module` returns."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from actuon._arguments import check_path
from actuon._error import Error
from actuon.export.output import replacing


@dataclass(frozen=True)
class Bundle:
    """A bundle that has passed its check. It serves as a path: `actuon.Policy(bundle)` opens it."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def save(self, output: str | os.PathLike[str]) -> Bundle:
        """Gives a copy at `output`, which appears whole or not at all."""
        path = Path(os.fsdecode(check_path(output, "output")))
        with replacing(path) as temporary:
            try:
                shutil.copyfile(self.path, temporary)
                with temporary.open("rb") as file:
                    os.fsync(file.fileno())
            except OSError as error:
                raise Error(f"cannot copy {self.path} to {path}: {error.strerror}") from error
        return Bundle(path)


def temporary_path() -> Path:
    """It outlasts its `Bundle`, since an open policy reads the file again to verify it."""
    folder, owner = tempfile.mkdtemp(prefix="actuon-"), os.getpid()

    @atexit.register
    def remove() -> None:
        # A forked child inherits this handler.
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder, "module.actuon")
