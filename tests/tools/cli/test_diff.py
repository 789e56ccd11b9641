"""`actuon diff`. The GPU here is the virtual one."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

RELEASED = Path(__file__).with_name("released") / "version-1"
STRIPPED = RELEASED / "stripped.actuon"
VALUES = RELEASED / "stripped.intermediates"
ON_CPU = ("--backend", "cpu")


@pytest.fixture
def with_wrong_norm(actuon, build_folder):
    actuon.program = build_folder / "bin/actuon_wrong_kernel"
    return actuon


def norms_of(actuon, bundle):
    steps = actuon.json("inspect", bundle, "--steps", *ON_CPU)["steps"]
    return [number for number, step in enumerate(steps) if step["operator"] == "norm"]


def test_the_cpu_agrees_with_the_reference_in_every_step(actuon, demo_bundle):
    report = actuon.json("diff", demo_bundle, *ON_CPU)
    assert (report["passed"], report["against"], report["divergences"]) == (True, "reference", [])
    assert report["compared_steps"] == report["steps"] > 30
    assert 0 < report["closest"]["error"] < report["closest"]["limit"]


@pytest.mark.parametrize("flags", [(), ("--intermediates", VALUES)])
def test_a_wrong_kernel_is_named_with_its_line(with_wrong_norm, flags):
    result = with_wrong_norm.call("diff", STRIPPED, *ON_CPU, *flags, status=1)
    step = f"step {norms_of(with_wrong_norm, STRIPPED)[0]} (norm)"
    place = "lerobot/policies/act/modeling_act.py:564"
    assert result.stderr.endswith(f"first in {step} at {place}\n")
    assert f"{place}: x = self.norm1(x)\n" in result.stdout
    assert "aten.layer_norm.default in policy.model.encoder.layers.0.norm1\n" in result.stdout


def test_no_step_is_blamed_for_the_error_of_one_before_it(with_wrong_norm):
    report = with_wrong_norm.json("diff", STRIPPED, *ON_CPU, status=1)
    found = [each["step"]["number"] for each in report["divergences"]]
    assert found == norms_of(with_wrong_norm, STRIPPED)
    first = report["divergences"][0]
    assert first["error"] == pytest.approx(abs(first["actual"] - first["expected"]))
    assert all(index < size for index, size in zip(first["element"], first["shape"], strict=True))


def test_a_wide_tolerance_passes_the_steps_but_not_the_test_cases(with_wrong_norm):
    result = with_wrong_norm.call("diff", STRIPPED, *ON_CPU, "--tolerance", 10, status=1)
    assert "agree in every step, but: test case" in result.stderr


@pytest.mark.parametrize("name", ["pi05", "smolvla"])
def test_the_gpu_agrees_with_the_cpu_in_every_step_of_every_method(actuon_on_vgpu, name):
    report = actuon_on_vgpu.json("diff", RELEASED / f"{name}.actuon")
    assert (report["backend"], report["against"], report["passed"]) == ("cuda", "cpu", True)
    assert report["compared_steps"] == report["steps"]
    assert report["closest"]["step"]["served_by"]


def test_the_gpu_agrees_with_pytorch(actuon_on_vgpu):
    report = actuon_on_vgpu.json("diff", STRIPPED, "--intermediates", VALUES)
    assert (report["backend"], report["against"], report["passed"]) == ("cuda", "pytorch", True)


def test_the_gpu_and_a_wrong_kernel_part_at_that_kernel(with_wrong_norm, vgpu_environment):
    with_wrong_norm.environment = vgpu_environment
    report = with_wrong_norm.json("diff", STRIPPED, "--backend", "cuda", status=1)
    assert {each["step"]["operator"] for each in report["divergences"]} == {"norm"}


def test_it_plays_an_episode(actuon, demo_bundle, episode, tmp_path):
    save_file(episode, tmp_path / "episode")
    report = actuon.json("diff", demo_bundle, *ON_CPU, "--episode", tmp_path / "episode")
    assert (report["passed"], report["chunks"]) == (True, 3)

    episode["observation.state"][10] = np.nan
    save_file(episode, tmp_path / "episode")
    result = actuon.call("diff", demo_bundle, *ON_CPU, "--episode", tmp_path / "episode", status=1)
    assert "tick 10" in result.stderr


def test_it_plays_a_flight_recording(with_wrong_norm, program):
    arguments = ("diff", RELEASED / "smolvla.actuon", *ON_CPU)
    arguments += ("--recording", RELEASED / "smolvla.recording")
    report = with_wrong_norm.json(*arguments, status=1)
    assert {each["step"]["operator"] for each in report["divergences"]} == {"norm"}
    with_wrong_norm.program = program
    report = with_wrong_norm.json(*arguments)
    assert (report["passed"], report["chunks"]) == (True, 3)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (("--against", "cpu"), 1, "a backend other than cpu"),
        (("--against", "auto"), 2, "expected cuda, cpu or reference"),
        (("--against", "reference", "--intermediates", VALUES), 2, "excludes"),
        (("--tolerance", "-1"), 2, "0 or more"),
        (("--task", "pick"), 2, "requires --episode"),
        (("--episode", "missing"), 1, "missing: cannot open"),
        (("--recording", RELEASED / "smolvla.recording"), 1, "smolvla.recording: "),
        (("--intermediates", VALUES), 1, "expected the intermediates of the bundle 372c"),
    ],
)
def test_a_wrong_call_is_refused(actuon, flags, status, cause):
    assert cause in actuon.refusal("diff", RELEASED / "arm.actuon", *ON_CPU, *flags, status=status)
