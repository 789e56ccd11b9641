"""The Jetsons' builds on emulated processors, which show nothing of their speed."""

import json

import pytest

from actuon.export import export_policy
from actuon.export.standard_cases import CASES, make_checkpoint
from tests.cmake.sdk import run

KERNELS = {"max": "CPU, NEON and BF16 kernels", "cortex-a76": "CPU, NEON kernels"}
on_both_processors = pytest.mark.parametrize("cpu", list(KERNELS))


@pytest.fixture(scope="module")
def bfloat16_bundle(orin, tmp_path_factory):
    """Exported here, on x86, with PyTorch's answers."""
    folder = tmp_path_factory.mktemp("bfloat16")
    make_checkpoint(CASES["reduced"], folder / "checkpoint")
    export_policy(folder / "checkpoint", folder / "act.actuon", dtype="bf16")
    return folder / "act.actuon"


# `max` adds only the BF16 kernels, and the next test runs each of their paths.
@pytest.mark.parametrize("cpu", [pytest.param("max", marks=pytest.mark.full), "cortex-a76"])
def test_conformance(orin, cpu):
    report = run(*orin.qemu(cpu), orin.folder / "bin/actuon-conformance", "--backend", "cpu").stdout
    assert f"cases passed on cpu ({KERNELS[cpu]})" in report


def test_each_path_of_both_sets_of_kernels(orin):
    # Conformance has run the standard cases.
    command = [orin.folder / "bin/cpu_test", "--test-case-exclude=the standard cases*"]
    assert "skipped: " not in run(*orin.qemu("max"), *command).stdout


def test_the_demo(board, demo_bundle):
    report = board.json(board.qemu(), "rollout", demo_bundle, "--episodes", 2, "--threads", 2)
    assert (report["backend"], report["successes"]) == ("cpu", 2)


def test_the_demo_through_cuda_on_the_virtual_gpu(board, demo_bundle):
    launcher = board.qemu_with_gpu()
    assert board.json(launcher, "verify", demo_bundle, "--backend", "cuda")["passed"]
    report = board.json(launcher, "rollout", demo_bundle, "--backend", "cuda", "--episodes", 1)
    assert report["successes"] == 1
    assert board.preset.removeprefix("jetson-") in report["device"].lower()


@on_both_processors
def test_a_recording_from_x86_replays_within_the_tolerance(orin, repository, cpu):
    released = repository / "tests/tools/cli/released/version-1"
    run(
        *orin.qemu(cpu),
        orin.program,
        "replay",
        released / "diffusion.actuon",
        "--backend",
        "cpu",
        "--recording",
        released / "diffusion.recording",
        "--tolerance",
        "1e-4",
    )


@on_both_processors
def test_a_bfloat16_bundle_takes_the_instructions_only_where_they_are(
    orin, bfloat16_bundle, tmp_path, cpu
):
    # qemu names the function of each piece of code as it first runs.
    log = tmp_path / "translated.txt"
    verify = [orin.program, "verify", bfloat16_bundle, "--backend", "cpu", "--json"]
    report = json.loads(run(*orin.qemu(cpu, "-d", "in_asm", "-D", log), *verify).stdout)
    assert (report["passed"], report["device"]) == (True, KERNELS[cpu])
    functions = {line for line in log.read_text().splitlines() if line.startswith("IN: ")}
    ran = {
        kernel
        for kernel in ("multiply_squares", "multiply_row", "multiply_tile")
        if any(kernel in function for function in functions)
    }
    assert ran == {"multiply_tile"} | (
        {"multiply_squares", "multiply_row"} if cpu == "max" else set()
    )


def test_an_image_is_reproducible_and_verifies_on_its_board(
    orin, repository, demo_bundle, tmp_path
):
    images = [tmp_path / "first.tar", tmp_path / "second.tar"]
    for image in images:
        run(repository / "dev", "image", orin.preset, "--bundle", demo_bundle, "--output", image)
    assert images[0].read_bytes() == images[1].read_bytes()
    run("tar", "-xf", images[0], "-C", tmp_path, "--strip-components=1")
    unit = (tmp_path / "actuon.service").read_text().replace("/opt/actuon/current", str(tmp_path))
    check = unit.partition("ExecStartPre=")[2].splitlines()[0]
    assert "cuda (Virtual Orin" in run(*orin.qemu_with_gpu(), *check.split()).stdout
