"""Writes what belongs to a bundle, but is not to go to the robot."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from actuon import Error, _compiler
from actuon.export.chunks import Given
from actuon.export.destination import Destination
from actuon.export.intermediates import intermediates_file
from actuon.export.output import writing
from actuon.export.trace import Trace


def write_side_files(
    draft: Destination,
    compiled: _compiler.Compiled,
    trace: Trace,
    episode: Iterable[Given],
    dtype: str,
    report: Callable[[str], object],
) -> None:
    """Those that `draft` has a place for. Its bundle has been written."""
    try:
        if draft.provenance is not None:
            _write(draft.provenance, compiled.provenance_file(str(draft.bundle)))
        if draft.intermediates is not None:
            report("Recording PyTorch's intermediates")
            content = intermediates_file(draft.bundle, compiled, trace, episode, dtype)
            _write(draft.intermediates, content)
            steps = len({step for _, step in compiled.taps})
            report(f"  of {steps} steps in {len(compiled.steps)}")
    except _compiler.Error as error:
        raise Error(f"cannot write a side file: {error}") from error


def report_written(destination: Destination, report: Callable[[str], object]) -> None:
    """The bundle comes last."""
    for path in filter(None, reversed(destination)):
        report(f"Wrote {path}: {path.stat().st_size / 1e6:.2f} MB")


def _write(path: Path, content: bytes) -> None:
    with writing(path), path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
