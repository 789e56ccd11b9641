"""The GPU kit: assembling it, and running it as a server would."""

import json
import shutil
import subprocess
import sys

import pytest

STAGES = ["conformance", "demo-verify", "demo-bench", "arm-fill", "arm-verify", "arm-bench"]


@pytest.fixture(scope="module")
def assemble(repository, build_folder):
    def call(output, *bundles):
        command = [sys.executable, repository / "tools/kit/assemble.py"]
        command += ["--build", build_folder, "--output", output]
        command += [word for bundle in bundles for word in ("--bundle", bundle)]
        return subprocess.run(command, capture_output=True, text=True)

    return call


@pytest.fixture(scope="module")
def assembled(assemble, demo_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("assembled") / "kit"
    result = assemble(folder, demo_bundle)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def kit(assembled, tmp_path):
    return shutil.copytree(assembled, tmp_path / "a moved kit")


def run_kit(kit, **environment):
    """Returns the finished process and its results. It must leave no temporary file."""
    output, scratch = kit.parent / "the results", kit.parent / "scratch"
    scratch.mkdir()
    settings = {"PATH": "/usr/bin:/bin", "TMPDIR": str(scratch), "ACTUON_KIT_ITERATIONS": "1"}
    process = subprocess.run(
        [kit / "run.sh", output], env=settings | environment, capture_output=True, text=True
    )
    assert not list(scratch.iterdir())
    return process, json.loads((output / "results.json").read_text())


def statuses(results):
    return {name: stage["exit_status"] for name, stage in results["stages"].items()}


def stand_in(kit, program, script):
    (kit / "bin" / program).write_text(f"#!/bin/sh\n{script}\n")


def test_every_stage_passes_on_the_virtual_gpu(kit, vgpu_environment):
    process, results = run_kit(kit, LD_LIBRARY_PATH=vgpu_environment["LD_LIBRARY_PATH"])
    assert process.returncode == 0, process.stdout
    assert results["passed"] is True
    assert results["device"].startswith("Virtual H100")
    assert statuses(results) == dict.fromkeys(STAGES, 0)
    reports = {name: stage["result"] for name, stage in results["stages"].items()}
    assert reports["conformance"]["passed"] == len(reports["conformance"]["cases"]) > 0
    assert reports["arm-verify"]["backend"] == "cuda"
    assert reports["arm-verify"]["cases"] == 3
    assert reports["arm-bench"]["iterations"] == 1


def test_without_a_device_every_cuda_stage_fails(kit, vgpu_environment):
    process, results = run_kit(
        kit, LD_LIBRARY_PATH=vgpu_environment["LD_LIBRARY_PATH"], ACTUON_VGPU_DEVICE="none"
    )
    assert process.returncode == 1
    assert (results["passed"], results["device"]) == (False, None)
    assert statuses(results) == dict.fromkeys(STAGES, 1) | {"arm-fill": 0}
    assert "the cuda backend cannot run" in process.stdout


@pytest.mark.parametrize(
    ("script", "status", "report"),
    [
        ("""echo '{"failed": 2}'; exit 1""", 1, {"failed": 2}),
        ("""printf '{"cut'; kill -KILL $$""", 137, None),
    ],
    ids=["fails", "crashes"],
)
def test_one_bad_stage_fails_the_run_and_hides_no_other(kit, script, status, report):
    stand_in(kit, "actuon-conformance", f"echo the cause >&2; {script}")
    stand_in(kit, "actuon", """echo '{"memory": {"device": 7}, "device": "Stand-in"}'""")
    process, results = run_kit(kit)
    assert process.returncode == 1
    assert (results["passed"], results["device"]) == (False, "Stand-in")
    assert statuses(results) == dict.fromkeys(STAGES, 0) | {"conformance": status}
    assert results["stages"]["conformance"]["result"] == report
    assert "the cause" in (kit.parent / "the results/conformance.log").read_text()


def test_a_stage_that_hangs_is_stopped(kit):
    stand_in(kit, "actuon-conformance", "exec tail -f /dev/null")
    for program in ("actuon", "actuon-kit"):
        stand_in(kit, program, "echo {}")
    process, results = run_kit(kit, ACTUON_KIT_STAGE_LIMIT_S="1")
    assert process.returncode == 1
    assert results["stages"]["conformance"] == {"exit_status": 124, "result": None}
    assert "demo-bench" in results["stages"]


def test_a_damaged_skeleton_fails_the_run_and_is_not_timed(kit):
    for program in ("actuon", "actuon-conformance"):
        stand_in(kit, program, "echo {}")
    skeleton = kit / "skeletons/arm.skeleton"
    skeleton.write_bytes(skeleton.read_bytes()[:-1])
    process, results = run_kit(kit)
    assert process.returncode == 1
    assert statuses(results) == dict.fromkeys(STAGES[:3], 0) | {"arm-fill": 1}


def test_a_skeleton_is_a_small_part_of_its_bundle(assembled, demo_bundle):
    assert (assembled / "skeletons/arm.skeleton").stat().st_size < demo_bundle.stat().st_size / 2


def test_a_folder_of_other_files_is_not_replaced(assemble, demo_bundle, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = assemble(tmp_path, demo_bundle)
    assert result.returncode == 1
    assert "expected a new folder or an older kit" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_failed_assembly_leaves_the_older_kit(assemble, kit, tmp_path):
    result = assemble(kit, tmp_path / "missing.actuon")
    assert result.returncode == 1
    assert "missing.actuon" in result.stderr
    assert (kit / "skeletons/arm.skeleton").exists()
