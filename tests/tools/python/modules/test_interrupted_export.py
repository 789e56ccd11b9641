"""A real export that is killed, or that meets a full disk, leaves the old bundle whole."""

import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch import nn

import actuon

# The new bundle's weights alone take 64 KiB.
WIDTH, BYTES_WRITTEN = 128, 20_000

# The kernel stops the write at the limit and signals that, before the export can clean up.
KILLED_IN_MID_WRITE = f"""
import os, resource, signal, sys
import actuon, torch

def limit_the_write(line):
    if line.startswith("Compiling"):
        sys.dont_write_bytecode = True
        signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        resource.setrlimit(resource.RLIMIT_FSIZE, ({BYTES_WRITTEN}, {BYTES_WRITTEN}))

module = torch.nn.Linear({WIDTH}, {WIDTH})
actuon.export(module, torch.zeros(1, {WIDTH}), sys.argv[1], progress=limit_the_write)
"""


@pytest.fixture
def output(tmp_path: Path, demo_bundle: Path) -> Path:
    """An old bundle, alone in its folder."""
    path = tmp_path / "policy.actuon"
    path.write_bytes(demo_bundle.read_bytes())
    return path


def export(output: Path, **options) -> None:
    actuon.export(nn.Linear(WIDTH, WIDTH), torch.zeros(1, WIDTH), output, **options)


def partial_files(output: Path) -> list[Path]:
    return list(output.parent.glob(".*.partial"))


@contextmanager
def files_limited_to(size: int) -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_killed_export_leaves_the_old_bundle_and_the_next_one_clears_up(output, demo_bundle):
    child = subprocess.run(
        [sys.executable, "-c", KILLED_IN_MID_WRITE, output], capture_output=True, timeout=600
    )
    assert child.returncode == -signal.SIGKILL, child.stderr
    assert output.read_bytes() == demo_bundle.read_bytes()
    (partial,) = partial_files(output)
    assert partial.stat().st_size == BYTES_WRITTEN
    with pytest.raises(actuon.Error, match="bundle"):
        actuon.Policy(partial, "cpu")

    export(output)
    assert list(output.parent.iterdir()) == [output]
    assert output.read_bytes() != demo_bundle.read_bytes()
    assert actuon.Policy(output, "cpu").verify().cases > 0


def test_a_full_disk_is_named_and_leaves_only_the_old_bundle(output, demo_bundle):
    def fill_the_disk(line: str) -> None:
        if line.startswith("Compiling"):
            (partial,) = partial_files(output)
            partial.unlink()
            partial.symlink_to("/dev/full")

    with pytest.raises(actuon.Error, match="cannot write.*No space left on device"):
        export(output, progress=fill_the_disk)
    assert list(output.parent.iterdir()) == [output]
    assert output.read_bytes() == demo_bundle.read_bytes()


def test_room_that_ends_anywhere_in_the_bundle_leaves_only_the_old_one(output, demo_bundle):
    export(output)
    size = output.stat().st_size
    output.write_bytes(demo_bundle.read_bytes())
    for room in (100, BYTES_WRITTEN, size - 1):
        with (
            pytest.raises(actuon.Error, match="cannot write.*File too large"),
            files_limited_to(room),
        ):
            export(output)
        assert list(output.parent.iterdir()) == [output]
        assert output.read_bytes() == demo_bundle.read_bytes()


def test_a_copy_that_runs_out_of_room_leaves_only_the_old_bundle(output, diffusion_bundle):
    old = output.read_bytes()
    with pytest.raises(actuon.Error, match="File too large"), files_limited_to(BYTES_WRITTEN):
        actuon.export.Bundle(diffusion_bundle).save(output)
    assert (list(output.parent.iterdir()), output.read_bytes()) == ([output], old)
