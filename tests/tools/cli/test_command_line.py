"""Help, exit statuses, damaged bundles and the choice of backend."""

import re
import subprocess
from pathlib import Path

import pytest
from safetensors.numpy import save_file

COMMANDS = ["inspect", "verify", "run", "bench", "rollout"]


def test_the_version_is_printed(actuon):
    assert re.fullmatch(r"actuon \d+\.\d+\.\d+\n", actuon.call("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "subcommand is required"),
        ("benchmark p.actuon", "benchmark"),
        ("inspect", "bundle is required"),
        ("inspect p.actuon q.actuon", "q.actuon"),
        ("verify p.actuon --steps", "--steps"),
        ("verify p.actuon --backend gpu", 'expected auto, cuda, cpu or reference, got "gpu"'),
        ("verify p.actuon --threads 0", "from 1 to 256"),
        ("verify p.actuon --threads 257", "from 1 to 256"),
        ("verify p.actuon --threads 1.5", 'got "1.5"'),
        ("bench p.actuon --iterations 0", "--iterations"),
        ("rollout p.actuon --episodes 0", "--episodes"),
        ("rollout p.actuon --seed=-1", 'got "-1"'),
        ("rollout p.actuon --seed 18446744073709551616", "--seed"),
        ("run p.actuon --episode in", "--output is required"),
        ("run p.actuon --output out", "--episode is required"),
    ],
)
def test_a_wrong_call_exits_with_2(actuon, arguments, cause):
    assert cause in actuon.refusal(*arguments.split(), status=2)


def test_a_leading_zero_does_not_mean_octal(actuon, tiny):
    assert actuon.json("bench", tiny / "right.actuon", "--iterations", "010")["iterations"] == 10


def test_a_result_that_cannot_be_written_is_a_failure(program, tiny):
    with Path("/dev/full").open("w") as full:
        command = [program, "inspect", tiny / "right.actuon"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert result.returncode == 1
    assert b"cannot write the result" in result.stderr


def flip(data, place):
    altered = bytearray(data)
    altered[place] ^= 1
    return altered


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        pytest.param(None, "No such file", id="absent"),
        pytest.param(lambda data: b"", "truncated", id="empty"),
        pytest.param(lambda data: data[: len(data) // 2], "truncated", id="halved"),
        pytest.param(lambda data: data[:-1], "truncated", id="one byte short"),
        pytest.param(lambda data: flip(data, 0), "not an Actuon bundle", id="magic"),
        pytest.param(lambda data: flip(data, 2000), "checksum", id="header"),
        pytest.param(lambda data: flip(data, 4200), "checksum", id="program"),
        pytest.param(lambda data: flip(data, 600_000), "checksum", id="weights"),
    ],
)
def test_a_damaged_bundle_is_refused(
    actuon, demo_bundle, episode, tmp_path, command, damage, cause
):
    bundle, source, output = tmp_path / "p.actuon", tmp_path / "in", tmp_path / "out"
    if damage:
        bundle.write_bytes(damage(demo_bundle.read_bytes()))
    save_file(episode, source)
    flags = ["--episode", source, "--output", output] if command == "run" else []
    assert cause in actuon.refusal(command, bundle, "--backend", "cpu", *flags)
    assert not output.exists()


@pytest.mark.parametrize("command", ["verify", "bench", "rollout"])
def test_cuda_does_not_fall_back(actuon_without_gpu, demo_bundle, command):
    message = actuon_without_gpu.refusal(command, demo_bundle, "--backend", "cuda")
    assert "cuda" in message.lower()


def test_auto_explains_why_it_chose_the_cpu(actuon_without_gpu, demo_bundle):
    result = actuon_without_gpu.call("verify", demo_bundle)
    assert re.fullmatch(r"actuon: chose cpu, because cuda is unavailable: .+\n", result.stderr)
    assert re.search(r"^backend +cpu ", result.stdout, re.MULTILINE)


def test_a_named_backend_needs_no_explanation(actuon, demo_bundle):
    assert actuon.call("verify", demo_bundle, "--backend", "cpu").stderr == ""
