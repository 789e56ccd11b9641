"""The GPU kit: assembling it, and running it as a server would."""

import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from actuon.export.recipes import policy_types

KERNEL_STAGES = ["machine", "tensor-cores", "demo-verify", "demo-bench"]
KERNEL_STAGES += ["arm-fill", "arm-verify", "arm-bench"]
KERNEL_STAGES += ["conformance", "conformance-cublaslt", "conformance-cudnn"]
PROGRAMS = ["actuon", "actuon-conformance", "actuon-kit", "actuon-probe", "actuon-qualify"]
ONE_CASE = "matmul/epilogue after a long sum"
SANITIZERS = ["memcheck", "racecheck", "synccheck"]


def run_kit(kit, *parts, **environment):
    """Returns the finished process and its results. It must leave no temporary file."""
    output, scratch = kit.parent / "the results", kit.parent / "scratch"
    scratch.mkdir()
    settings = {
        "PATH": f"{kit}/tools:/usr/bin:/bin",
        "TMPDIR": str(scratch),
        "CUDA_HOME": str(scratch),
        "ACTUON_KIT_ITERATIONS": "1",
        "ACTUON_KIT_PYTHON": "no-python",
    }
    command = [kit / "run.sh", *(word for part in parts for word in ("--part", part)), output]
    process = subprocess.run(command, env=settings | environment, capture_output=True, text=True)
    assert not list(scratch.iterdir())
    return process, json.loads((output / "results.json").read_text())


def statuses(results):
    return {name: stage["exit_status"] for name, stage in results["stages"].items()}


def write_script(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def stand_in(kit, program, script):
    (kit / "bin" / f"{program}.pieces").unlink(missing_ok=True)
    write_script(kit / "bin" / program, script)


def provide_fallback(kit):
    shutil.copy(kit / "skeletons/arm.skeleton", kit / "skeletons/standard-act.skeleton")


@pytest.fixture
def hollow_kit(kit):
    """Every program passes at once, and tuning writes a plan."""
    script = """
        for word; do [ "${last-}" != --output ] || : >"$word"; last=$word; done
        echo '{"digest": "0a"}'"""
    for program in PROGRAMS:
        stand_in(kit, program, script)
    return kit


@pytest.fixture
def virtual_gpu(vgpu_environment):
    path = vgpu_environment["LD_LIBRARY_PATH"]
    return {"LD_LIBRARY_PATH": path, "ACTUON_KIT_STAGE_LIMIT_S": "3600"}


def test_the_kernels_part_passes_on_the_virtual_gpu(kit, assembled, virtual_gpu):
    # Other tests run the whole suite. This case suits cuBLASLt, and not cuDNN.
    program = assembled / "bin/actuon-conformance"
    stand_in(kit, "actuon-conformance", f'exec "{program}" "$@" --filter "{ONE_CASE}"')
    process, results = run_kit(kit, "kernels", **virtual_gpu)
    assert process.returncode == 0, process.stdout
    assert results["passed"] is True
    assert results["device"].startswith("Virtual H100")
    assert statuses(results) == dict.fromkeys(KERNEL_STAGES, 0)
    reports = {name: stage["result"] for name, stage in results["stages"].items()}
    assert reports["machine"]["driver_version"] >= 12020
    assert reports["conformance"]["passed"] == len(reports["conformance"]["cases"]) > 0
    assert list(results["skipped"]) == ["cudnn", "summary"]
    assert reports["arm-verify"]["backend"] == "cuda"
    assert reports["arm-verify"]["cases"] == 3
    assert reports["arm-bench"]["iterations"] == 1
    instructions = reports["tensor-cores"]["instructions"]
    assert len(instructions) == 12
    assert all(each["wrong"] == 0 < each["wrong_with_planted_layout"] for each in instructions)
    assert {each["sums_round"] for each in instructions[:6]} == {"to nearest"}


def test_without_export_a_skeleton_is_tuned_timed_and_summarised(kit, build_folder, virtual_gpu):
    subprocess.run([build_folder / "bin/actuon_tiny_bundles", kit], check=True)
    provide_fallback(kit)
    # Tuning the demo policy is too slow on the virtual GPU.
    stand_in(kit, "actuon-kit", f'cp "{kit}/layers.actuon" "$3"')
    process, results = run_kit(kit, "fp32", **virtual_gpu, ACTUON_KIT_PYTHON=sys.executable)
    assert process.returncode == 0, process.stdout
    assert list(results["skipped"]) == ["python", "fp32-export", "fp32-pytorch"]
    assert "--no-python" in results["skipped"]["python"]
    reports = {name: stage["result"] for name, stage in results["stages"].items()}
    assert reports["fp32-rules-time"]["plan_id"] is None
    assert reports["fp32-plan-time"]["plan_id"] is not None
    assert reports["fp32-plan-heap"]["our_calls"] == 0
    assert reports["fp32-plan-heap"]["driver_calls_per_chunk"] > 0
    assert reports["fp32-plan-repeat"]["digest"] == reports["fp32-plan-repeat-again"]["digest"]
    assert "profile" in reports["fp32-plan-profile"]
    assert (kit.parent / "the results/fp32-tune.plan.toml").exists()
    summary = (kit.parent / "the results/summary.md").read_text()
    for text in (
        "is the virtual GPU",
        "| act, fp32 | Actuon, tuned |",
        "**Skipped** `fp32-pytorch`",
    ):
        assert text in summary


def test_bits_that_differ_from_another_process_fail(
    build_folder, demo_bundle, vgpu_environment, tmp_path
):
    settings = tmp_path / "settings.toml"
    settings.touch()
    command = [build_folder / "bin/actuon-qualify", "repeat", demo_bundle, settings, "1", "0a"]
    process = subprocess.run(command, env=vgpu_environment, capture_output=True, text=True)
    assert process.returncode == 1
    assert "expected the other process's digest 0a" in process.stderr


def test_without_a_device_every_cuda_stage_fails(kit, virtual_gpu):
    process, results = run_kit(kit, **virtual_gpu, ACTUON_VGPU_DEVICE="none")
    assert process.returncode == 1
    assert (results["passed"], results["device"]) == (False, None)
    assert statuses(results) == dict.fromkeys(KERNEL_STAGES, 1) | {"arm-fill": 0}
    assert "the cuda backend cannot run" in (kit.parent / "the results/conformance.log").read_text()


def test_a_bare_server_runs_what_it_can_and_names_the_rest(hollow_kit):
    process, results = run_kit(hollow_kit)
    assert (process.returncode, results["passed"]) == (0, True)
    assert statuses(results) == dict.fromkeys(KERNEL_STAGES, 0)
    assert results["skipped"].keys() >= {"python", "fp32", "bf16", "fp16", "summary", *SANITIZERS}
    assert results["skipped"]["python"] == "no-python was not found"
    assert "not a full qualification" in process.stdout
    assert "--part vla" in process.stdout


def test_the_policies_that_read_text_are_exported_in_bfloat16_and_timed(hollow_kit):
    write_script(
        hollow_kit / "tools/exporter", """mkdir -p "$5"; echo "{\\"dtype\\": \\"$4\\"}" """
    )
    script = f"""
        case $1 in
          */unpack.py) mkdir "$2" && cp "{hollow_kit}/tools/python" "$2/run" ;;
          */export_case.py) exec exporter "$@" ;;
        esac"""
    write_script(hollow_kit / "tools/python", script)
    process, results = run_kit(hollow_kit, "vla", ACTUON_KIT_PYTHON="python")
    assert process.returncode == 0, process.stdout
    for policy in ("smolvla", "multi_task_dit", "pi0", "pi05", "xvla"):
        assert results["stages"][f"{policy}-export"]["result"] == {"dtype": "bf16"}
        for stage in ("rules-verify", "rules-time", "pytorch", "plan-time"):
            assert statuses(results)[f"{policy}-{stage}"] == 0
    assert "conformance" not in results["stages"]


def test_every_policy_type_is_in_a_part_and_in_the_summary(hollow_kit, repository):
    usage = subprocess.run([hollow_kit / "run.sh", "--help"], capture_output=True, text=True).stdout
    small = re.search(r"small\) .* qualify_policies (.*) ;;", (hollow_kit / "parts.sh").read_text())
    summary = (repository / "tools/kit/python/summarise.py").read_text()
    for policy in set(policy_types()) - {"act"}:
        assert policy in re.findall(r"\w+", usage + small[1])
        assert f'"{policy}"' in summary


@pytest.mark.parametrize(
    ("script", "status", "report"),
    [
        ("""echo a remark; echo '{"failed": 2}'; exit 1""", 1, {"failed": 2}),
        ("""printf '{"cut'; kill -KILL $$""", 137, None),
    ],
    ids=["fails", "crashes"],
)
def test_one_bad_stage_fails_the_run_and_hides_no_other(hollow_kit, script, status, report):
    stand_in(hollow_kit, "actuon-probe", f"echo the cause >&2; {script}")
    stand_in(hollow_kit, "actuon", """echo '{"memory": {"device": 7}, "device": "Stand-in"}'""")
    process, results = run_kit(hollow_kit)
    assert process.returncode == 1
    assert (results["passed"], results["device"]) == (False, "Stand-in")
    assert statuses(results) == dict.fromkeys(KERNEL_STAGES, 0) | {"tensor-cores": status}
    assert results["stages"]["tensor-cores"]["result"] == report
    assert "the cause" in (hollow_kit.parent / "the results/tensor-cores.log").read_text()


def test_a_stage_that_hangs_is_stopped(hollow_kit):
    stand_in(hollow_kit, "actuon-probe", "exec tail -f /dev/null")
    process, results = run_kit(hollow_kit, ACTUON_KIT_STAGE_LIMIT_S="1")
    assert process.returncode == 1
    assert statuses(results)["tensor-cores"] == 124
    assert "demo-bench" in results["stages"]


@pytest.mark.parametrize(("limit", "spent"), [("", 320), ("100", 110)])
def test_a_part_that_runs_out_of_time_fails_the_run(hollow_kit, limit, spent):
    clock = hollow_kit / "clock"
    clock.write_text("0")
    write_script(hollow_kit / "tools/date", f'cat "{clock}"')
    stand_in(hollow_kit, "actuon-probe", f'echo {spent} >"{clock}"')
    provide_fallback(hollow_kit)
    process, results = run_kit(hollow_kit, "kernels", "fp32", ACTUON_KIT_PART_LIMIT_S=limit)
    assert (process.returncode, results["passed"]) == (1, False)
    assert "ran out of time" in results["skipped"]["conformance"]
    assert statuses(results)["fp32-plan-time"] == 0


def test_a_run_that_is_ended_keeps_its_earlier_results(hollow_kit):
    # The stage's parent is `timeout`, and that one's is run.sh.
    stand_in(hollow_kit, "actuon-conformance", "kill $(cut -d ' ' -f 4 /proc/$PPID/stat)")
    process, results = run_kit(hollow_kit)
    assert (process.returncode, results["passed"], results["finished"]) == (130, False, False)
    assert statuses(results) == dict.fromkeys(KERNEL_STAGES[:-3], 0)


@pytest.mark.parametrize("setting", ["overlap", "libraries"])
def test_a_setting_that_gives_wrong_answers_is_left_off_afterwards(hollow_kit, setting):
    provide_fallback(hollow_kit)
    script = (hollow_kit / "bin/actuon").read_text()
    stand_in(hollow_kit, "actuon", f'! grep -q "{setting} = true" "$4" || exit 1\n{script}')
    process, results = run_kit(hollow_kit, "fp32")
    assert process.returncode == 1
    assert statuses(results)["fp32-rules-verify"] == 1
    assert statuses(results)[f"fp32-no-{setting}-profile"] == 0
    assert statuses(results)["fp32-plan-verify"] == 0


def test_a_sanitizer_that_refuses_the_device_is_a_skip(hollow_kit):
    script = "echo '========= Error: Device not supported. See \"Supported Devices\"'; exit 1"
    write_script(hollow_kit / "tools/compute-sanitizer", script)
    process, results = run_kit(hollow_kit, "sanitizer")
    assert process.returncode == 0
    assert all("Device not supported" in results["skipped"][tool] for tool in SANITIZERS)


def test_what_a_sanitizer_finds_fails_its_stage(kit, build_folder, virtual_gpu):
    program = build_folder / "bin/actuon-conformance"
    stand_in(kit, "actuon-conformance", f'exec "{program}" "$@" --filter "{ONE_CASE}"')
    script = """
        tool=$1
        while [ "${1#--}" != "$1" ]; do shift; done
        "$@" && [ "$tool" != --tool=racecheck ] || { echo '========= Race reported'; exit 99; }"""
    write_script(kit / "tools/compute-sanitizer", script)
    _, results = run_kit(kit, "sanitizer", **virtual_gpu)
    assert statuses(results) == {"machine": 0, "memcheck": 0, "racecheck": 1, "synccheck": 0}
    assert results["stages"]["memcheck"]["result"]["passed"] > 0
    assert "Race reported" in (kit.parent / "the results/racecheck.log").read_text()


def test_a_damaged_skeleton_fails_the_run_and_is_not_timed(hollow_kit, assembled):
    shutil.copy(assembled / "bin/actuon-kit", hollow_kit / "bin")
    skeleton = hollow_kit / "skeletons/arm.skeleton"
    skeleton.write_bytes(skeleton.read_bytes()[:-1])
    process, results = run_kit(hollow_kit)
    assert process.returncode == 1
    assert statuses(results)["arm-fill"] == 1
    assert results["skipped"].keys() >= {"arm-verify", "arm-bench"}


@pytest.mark.parametrize("words", [["--part"], ["--part", "fp64"], ["--fast"], ["one", "two"]])
def test_a_wrong_call_runs_nothing(assembled, tmp_path, words):
    process = subprocess.run([assembled / "run.sh", *words], cwd=tmp_path, capture_output=True)
    assert process.returncode == 2
    assert not list(tmp_path.iterdir())


def test_the_programs_share_one_copy_of_the_kernels(assembled, build_folder):
    kernels = b"".join(map(Path.read_bytes, build_folder.glob("backends/cuda/*.fatbin")))
    pieces = [gzip.decompress(path.read_bytes()) for path in assembled.glob("bin/pieces/*")]
    assert len(kernels) < sum(map(len, pieces)) < 2 * len(kernels)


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
