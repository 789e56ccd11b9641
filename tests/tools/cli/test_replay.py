"""`--record` and `actuon replay`."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

CONTROL = """\
[control]
asynchronous = true
max_hold_ticks = 2
joint_kinds = "position"

[guards]
max_change = 0.05
"""


@pytest.fixture
def recording(tmp_path):
    return tmp_path / "arm.recording"


@pytest.fixture
def controlled(tmp_path):
    (tmp_path / "robot.toml").write_text(CONTROL)
    return "--settings", tmp_path / "robot.toml"


@pytest.fixture
def recorded(actuon, demo_bundle, recording):
    """The arguments that replay one synchronous episode."""
    actuon.call("rollout", demo_bundle, "--backend", "cpu", "--episodes", 1, "--record", recording)
    return "replay", demo_bundle, "--recording", recording


@contextlib.contextmanager
def busy_processors():
    command = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(command) for _ in range(min(2 * os.cpu_count(), 16))]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def test_a_rollout_replays_to_the_same_bits_on_any_threads(actuon, recorded):
    report = actuon.json(*recorded, "--threads", 3)
    assert (report["passed"], report["ticks"], report["chunks"]) == (True, 90, 9)
    assert (report["backend"], report["max_error"], report["difference"]) == ("cpu", 0, None)
    assert "the same bits" in actuon.call(*recorded).stdout


def test_noise_and_history_recorded_under_load_replay_to_the_same_bits(
    actuon, diffusion_bundle, recording, controlled
):
    flags = ("--backend", "cpu", "--threads", 2, "--fps", 100, "--episodes", 3, "--seed", 7)
    with busy_processors():
        flown = actuon.json("rollout", diffusion_bundle, *flags, *controlled, "--record", recording)
    report = actuon.json("replay", diffusion_bundle, "--recording", recording)
    assert (report["passed"], report["max_error"]) == (True, 0)
    assert report["recording"]["asynchronous"]
    assert report["ticks"] == flown["ticks"] - flown["skipped_ticks"]
    assert report["chunks"] >= 3
    assert (report["first"]["seed"], report["last"]["seed"]) == (7, 9)


def test_the_recording_of_a_killed_process_replays(
    actuon, program, diffusion_bundle, recording, controlled
):
    flags = ("--backend", "cpu", "--fps", "100", "--record", recording, "--record-chunks", "3")
    replay = ("replay", diffusion_bundle, "--recording", recording)
    with subprocess.Popen([program, "rollout", diffusion_bundle, *flags, *controlled]) as run:
        # The file may be read while it is in use.
        wrapped = False
        while not wrapped and run.poll() is None:
            time.sleep(0.2)
            result = subprocess.run([program, *replay, "--json"], capture_output=True, check=False)
            wrapped = b'"wrapped": true' in result.stdout
        run.kill()
    assert run.returncode < 0
    report = actuon.json(*replay)
    assert report["passed"]
    assert report["chunks"] >= 2


def test_another_backend_needs_a_tolerance_and_the_first_difference_is_named(actuon, recorded):
    elsewhere = (*recorded, "--backend", "reference")
    result = actuon.call(*elsewhere, status=1)
    assert "tick 0 of episode 0 (seed 0) differs" in result.stderr
    assert "another backend or device, so try --tolerance" in result.stderr
    assert actuon.json(*elsewhere, "--tolerance", 1e-9, status=1)["difference"]["error"] > 1e-9
    assert 0 < actuon.json(*elsewhere, "--tolerance", 2e-5)["max_error"] <= 2e-5


def test_a_recorded_run_has_a_tick_for_each_of_the_episode(actuon, demo_bundle, episode, recording):
    actuon.actions(demo_bundle, episode, "--record", recording)
    report = actuon.json("replay", demo_bundle, "--recording", recording)
    assert (report["passed"], report["ticks"], report["chunks"]) == (True, 25, 3)


def test_the_settings_place_a_recording_beside_themselves(actuon, demo_bundle, recording):
    settings = recording.with_name("robot.toml")
    settings.write_text(f'[recorder]\npath = "{recording.name}"\nchunks = 2')
    actuon.call("rollout", demo_bundle, "--episodes", 1, "--settings", settings)
    report = actuon.json("replay", demo_bundle, "--recording", recording)
    assert report["recording"]["wrapped"]
    assert 2 <= report["chunks"] < 9


def test_an_earlier_recording_is_kept_and_no_other_file_is_touched(
    actuon, demo_bundle, recorded, recording
):
    earlier = recording.read_bytes()
    result = actuon.call("rollout", demo_bundle, "--episodes", 1, "--record", recording)
    assert f"the earlier recording is now {recording}.1" in result.stderr
    assert Path(f"{recording}.1").read_bytes() == earlier

    recording.write_text("notes")
    assert "another kind of file" in actuon.refusal("rollout", demo_bundle, "--record", recording)
    assert recording.read_text() == "notes"


def test_what_is_not_this_bundles_recording_is_refused(
    actuon, demo_bundle, diffusion_bundle, recorded, recording
):
    message = actuon.refusal("replay", diffusion_bundle, "--recording", recording)
    for bundle in (demo_bundle, diffusion_bundle):
        assert actuon.json("inspect", bundle)["content_id"] in message

    whole = recording.read_bytes()
    flipped = bytearray(whole)
    flipped[20_000] ^= 1
    for content in (b"", whole[:1000], flipped, demo_bundle.read_bytes()):
        recording.write_bytes(content)
        assert str(recording) in actuon.refusal(*recorded)


def test_a_wrong_tolerance_is_a_wrong_call(actuon, recorded):
    for tolerance in ("-1", "nan", "inf", "small"):
        assert "--tolerance" in actuon.refusal(*recorded, f"--tolerance={tolerance}", status=2)
