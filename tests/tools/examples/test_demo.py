"""The demo's training script, run as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import actuon

DEMO = Path(__file__).resolve().parents[3] / "tools/examples/demo"


def run_script(*arguments):
    command = [sys.executable, DEMO / "train.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("policy", "bundle"), [("act", "arm.actuon"), ("diffusion", "arm-diffusion.actuon")]
)
def test_the_committed_bundle_is_small_and_does_the_task(policy, bundle):
    assert (DEMO / bundle).stat().st_size < 2_000_000
    result = run_script("--policy", policy, "--stages", "evaluate-bundle")
    assert result.returncode == 0, result.stderr
    assert "of 100 episodes succeeded" in result.stdout


def test_an_undertrained_policy_is_saved_but_not_exported(tmp_path):
    checkpoint, bundle = tmp_path / "checkpoint", tmp_path / "arm.actuon"
    result = run_script("--steps", "2", "--checkpoint", checkpoint, "--bundle", bundle)
    assert result.returncode == 1
    assert "expected at least 90 successes" in result.stderr
    assert not bundle.exists()

    config = json.loads((checkpoint / "config.json").read_text())
    assert list(config["input_features"]) == ["observation.state", "observation.images.top"]


@pytest.mark.full
def test_the_diffusion_policy_trains_and_exports(tmp_path):
    checkpoint, bundle = tmp_path / "checkpoint", tmp_path / "arm.actuon"
    stages = ("--policy", "diffusion", "--stages", "train", "export", "--steps", "2")
    result = run_script(*stages, "--checkpoint", checkpoint, "--bundle", bundle)
    assert result.returncode == 0, result.stderr
    with actuon.Policy(bundle, "cpu") as policy:
        assert (policy.policy_type, policy.history, len(policy.draws)) == ("diffusion", 2, 10)
