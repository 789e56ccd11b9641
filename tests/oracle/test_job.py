"""The oracle as a job: it names a wrong version, and it and the other jobs hide no result."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.oracle import release


def test_another_release_of_tosa_tools_is_named(repository, tmp_path):
    package = tmp_path / "tosa_tools-1999.1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: tosa-tools\nVersion: 1999.1.0\n")
    ending = subprocess.run(
        [sys.executable, "-m", "pytest", "tests/oracle/test_policies.py"],
        cwd=repository,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert ending.returncode != 0
    assert f"mismatch: expected tosa-tools {release.PINNED}, found 1999.1.0" in ending.stdout


@pytest.mark.parametrize("failing", ["lint", "test", "oracle", "none"])
def test_ci_runs_every_job_whichever_fails(repository, tmp_path, failing):
    shutil.copytree(repository / ".ci", tmp_path / ".ci")
    (tmp_path / "dev").write_text(f'#!/bin/sh\necho "$1"\n[ "$1" != {failing} ]\n')
    (tmp_path / "dev").chmod(0o755)
    ending = subprocess.run(["bash", tmp_path / ".ci/run"], capture_output=True, text=True)
    assert {"lint", "test", "oracle"} <= set(ending.stdout.split())
    assert (ending.returncode == 0) == (failing == "none")
