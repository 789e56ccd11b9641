"""The calls that ./dev answers without building anything."""

import subprocess

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "expected a command"),
        (["deploy"], "unknown command: deploy"),
        (["cross"], "expected jetson-orin or jetson-thor, got ''"),
        (["image", "--bundle"], "expected jetson-orin, jetson-thor or host, got '--bundle'"),
        (["fuzz", "--target", "png"], "--target: expected one of bundle episode"),
        (["fuzz", "--minutes", "0"], "--minutes: expected a whole number from 1, got '0'"),
        (["vgpu"], "vgpu needs a command"),
        (["lint", "--fix"], "lint takes no arguments, got: --fix"),
        (["test", "--fast"], "test takes only --full, got: --fast"),
        (["test", "--full", "-x"], "test takes only --full, got: --full -x"),
    ],
)
def test_a_wrong_call_is_named_from_any_folder(repository, tmp_path, arguments, message):
    command = [repository / "dev", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr
    assert "usage:" in result.stderr
