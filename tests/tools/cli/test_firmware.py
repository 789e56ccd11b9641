"""The firmware example, checked against the `actuon` program."""

import subprocess

import numpy as np


def run_firmware(build_folder, bundle):
    command = [build_folder / "bin/actuon_firmware", bundle]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_firmware_gives_the_programs_actions(actuon, build_folder, demo_bundle):
    result = run_firmware(build_folder, demo_bundle)
    assert result.returncode == 0, result.stderr
    targets = np.loadtxt(result.stdout.splitlines(), dtype=np.float32)
    episode = {
        "observation.images.top": np.full((30, 64, 64, 3), 128, np.uint8),
        "observation.state": np.vstack([np.zeros(3, np.float32), targets[:-1]]),
    }
    expected = actuon.actions(demo_bundle, episode, "--backend", "cpu")
    np.testing.assert_array_equal(targets, expected, strict=True)


def test_the_firmware_does_not_move_for_another_robots_bundle(build_folder, tiny):
    result = run_firmware(build_folder, tiny / "right.actuon")
    assert (result.returncode, result.stdout) == (1, "")
    assert "joints" in result.stderr
