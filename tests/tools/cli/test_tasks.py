"""The program on a bundle that reads text and has real-time chunking."""

import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.tools.python.instructed import LENGTH, prompt, unguided_chunk, write

EPISODE = {"observation.state": np.zeros((6, 2), np.float32)}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write(tmp_path_factory.mktemp("instructed") / "bundle.actuon")


def test_run_follows_the_task_and_its_recording_replays(actuon, bundle, tmp_path):
    recording = tmp_path / "run.recording"
    actions = actuon.actions(bundle, EPISODE, "--task", "b\u00e9", "--record", recording)
    np.testing.assert_array_equal(actions, np.tile(unguided_chunk("b\u00e9")[:3], (2, 1)))
    assert actuon.json("replay", bundle, "--recording", recording)["chunks"] == 2


def test_run_needs_a_task_unless_it_is_fixed(actuon, bundle, tmp_path):
    source, output = tmp_path / "episode.safetensors", tmp_path / "refused.safetensors"
    save_file(EPISODE, source)
    assert "expected --task" in actuon.refusal(
        "run", bundle, "--episode", source, "--output", output
    )
    fixed = write(tmp_path / "fixed.actuon", fixed_task="ba")
    np.testing.assert_array_equal(actuon.actions(fixed, EPISODE)[:3], unguided_chunk("ba")[:3])
    assert actuon.json("inspect", fixed)["fixed_task"] == "ba"


def test_a_policy_that_reads_no_text_refuses_a_task(actuon, demo_bundle):
    assert "reads no text" in actuon.refusal("rollout", demo_bundle, "--task", "wave")


def test_bench_falls_back_on_a_test_cases_task(actuon, bundle):
    call = ("bench", bundle, "--backend", "cpu", "--iterations", 2)
    report = actuon.json(*call, "--profile")
    inspected = actuon.json("inspect", bundle, "--backend", "cpu")
    assert report["memory"] == inspected["memory"]
    assert len(report["profile"]["steps"]) == inspected["steps_per_chunk"]
    assert f"at most {LENGTH} tokens" in actuon.refusal(*call, "--task", "a" * (LENGTH + 1))


def test_inspect_describes_the_prompt_and_guidance(actuon, bundle, demo_bundle):
    report = actuon.json("inspect", bundle, "--steps")
    assert (report["reads_text"], report["fixed_task"]) == (True, None)
    assert report["prompt"] == {
        "tokens": LENGTH,
        "vocabulary": prompt().vocabulary_size,
        "max_task_bytes": 1024,
        "state": None,
    }
    assert report["real_time_chunking"] == {"schedule": "zeros", "horizon": 5, "max_weight": 4}
    assert report["steps_per_task"] > 0
    assert report["steps_per_chunk"] + report["steps_per_task"] == len(report["steps"])
    assert f"up to {LENGTH} tokens" in actuon.call("inspect", bundle).stdout

    plain = actuon.json("inspect", demo_bundle)
    assert (plain["reads_text"], plain["prompt"], plain["steps_per_task"]) == (False, None, 0)


def test_a_self_test_ignores_the_settings_of_guidance(actuon, bundle, tmp_path):
    settings = tmp_path / "robot.toml"
    settings.write_text('[control]\nasynchronous = true\nguidance_schedule = "exp"\n')
    assert actuon.json("verify", bundle, "--settings", settings)["passed"]


def test_a_filled_skeleton_has_test_cases_with_a_task(actuon, bundle, build_folder, tmp_path):
    skeleton, filled = tmp_path / "skeleton", tmp_path / "filled.actuon"
    for call in (["strip", bundle, skeleton], ["fill", skeleton, filled]):
        subprocess.run([build_folder / "bin/actuon-kit", *call], check=True)
    assert actuon.json("verify", filled)["passed"]
    assert actuon.json("inspect", filled)["metadata"] == {}


def test_cuda_follows_tasks_and_guidance_and_tunes(actuon_on_vgpu, bundle, tmp_path):
    plan = tmp_path / "plan.toml"
    actuon_on_vgpu.call("tune", bundle, "--output", plan, "--iterations", 1)
    assert actuon_on_vgpu.json("verify", bundle, "--backend", "cuda", "--plan", plan)["passed"]
    recording = tmp_path / "run.recording"
    flags = ("--backend", "cuda", "--task", "ca", "--record", recording)
    actions = actuon_on_vgpu.actions(bundle, EPISODE, *flags)
    assert actuon_on_vgpu.json("replay", bundle, "--recording", recording)["backend"] == "cuda"
    np.testing.assert_array_equal(actions, np.tile(unguided_chunk("ca")[:3], (2, 1)))
