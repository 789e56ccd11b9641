"""`actuon report` as a command, and the data in its page. test_report_page.py opens the page."""

import json
import re
import shutil

import pytest


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


def test_the_page_has_every_step_with_its_time(actuon, demo_bundle, page):
    result = actuon.json("report", demo_bundle, "--backend", "cpu", "--output", page)
    inspected = actuon.json("inspect", demo_bundle, "--backend", "cpu", "--steps")
    assert (result["output"], result["passed"]) == (str(page), True)
    assert result["content_id"] == inspected["content_id"]
    assert result["p50_ms"] > 0
    data = data_of(page)
    for step, listed in zip(data["steps"], inspected["steps"], strict=True):
        assert (step["operator"], step["flops"]) == (listed["operator"], listed["flops"])
        assert step["us"] > 0
    assert data["memory"]["host"] == inspected["memory"]["host"]
    assert str(demo_bundle.parent) not in page.read_text()


def test_a_fused_convolution_is_charged_to_the_convolution(actuon, demo_bundle, page):
    actuon.call("report", demo_bundle, "--iterations", 0, "--output", page)
    data = data_of(page)
    convolutions = [step for step in data["steps"] if step["operator"] == "convolution"]
    assert any(len({data["nodes"][n]["module"] for n in s["nodes"]}) > 1 for s in convolutions)
    for step in convolutions:
        chief = data["nodes"][step["chiefNode"]]
        assert "conv" in chief["operation"]
        assert step["module"] == chief["module"]


def test_the_largest_error_is_the_one_that_verify_gives(actuon, diffusion_bundle, page):
    flags = ("--backend", "cpu")
    actuon.call("report", diffusion_bundle, *flags, "--iterations", 1, "--output", page)
    verified = actuon.json("verify", diffusion_bundle, *flags)
    calls = [call for case in data_of(page)["cases"] for call in case["calls"]]
    assert len(calls) == verified["calls"]
    assert max(max(call["errors"]) for call in calls) == verified["max_error"]
    for call in calls:
        assert call["actual"] == pytest.approx(call["expected"], abs=1e-3)


def placed_blocks(data):
    """The first step, last step, offset and size of all that is in a policy's block."""
    users = {}
    for number, step in enumerate(data["steps"]):
        for buffer in [*step["reads"], step["writes"]]:
            users.setdefault(buffer, []).append(number)
    memory = data["memory"]
    blocks = [(s["step"], s["step"], s["offset"], s["bytes"]) for s in memory["scratch"]]
    for number, buffer in enumerate(memory["buffers"]):
        if buffer["kind"] != "weight":
            steps = users[number] if buffer["kind"] == "activation" else [0, len(data["steps"])]
            blocks.append((steps[0], steps[-1], buffer["offset"], buffer["bytes"]))
    return blocks


def test_nothing_in_the_cpus_memory_plan_overlaps(actuon, demo_bundle, page):
    actuon.call("report", demo_bundle, "--backend", "cpu", "--iterations", 0, "--output", page)
    data = data_of(page)
    blocks = placed_blocks(data)
    assert data["memory"]["scratch"]
    for step in range(len(data["steps"])):
        end = 0
        for offset, size in sorted(block[2:] for block in blocks if block[0] <= step <= block[1]):
            assert offset >= end
            end = offset + size
        assert end <= data["memory"]["blockBytes"]


def planned_device_bytes(memory):
    weights = [buffer["bytes"] for buffer in memory["buffers"] if buffer["kind"] == "weight"]
    return sum(-(-size // 256) * 256 for size in [*weights, memory["blockBytes"]])


def test_a_gpus_plan_and_floors_need_no_gpu(actuon_on_vgpu, demo_bundle, page):
    actuon_on_vgpu.environment = {"CUDA_VISIBLE_DEVICES": ""}
    flags = ("--backend", "cuda", "--device", "orin-nano")
    result = actuon_on_vgpu.json("report", demo_bundle, *flags, "--iterations", 0, "--output", page)
    inspected = actuon_on_vgpu.json("inspect", demo_bundle, *flags, "--steps")
    data = data_of(page)
    assert result["passed"] is None
    assert planned_device_bytes(data["memory"]) == inspected["memory"]["device"]
    assert [s["floorUs"] for s in data["steps"]] == [s["floor_us"] for s in inspected["steps"]]


def test_wrong_actions_are_a_finding(actuon, traced, page):
    assert actuon.json("report", traced / "wrong.actuon", "--output", page)["passed"] is False
    text = actuon.call("report", traced / "wrong.actuon", "--output", page).stdout
    assert "expected 8, got 12" in text


def test_a_fault_fails_the_command_and_still_leaves_the_page(actuon, traced, page):
    result = actuon.call("report", traced / "overflowing.actuon", "--output", page, status=1)
    assert "gave inf for joint 1" in result.stderr
    assert "gave inf for joint 1" in data_of(page)["run"]["testFault"]


def test_a_stripped_bundle_takes_its_side_file(actuon, traced, page, tmp_path):
    bundle = shutil.copy(traced / "stripped.actuon", tmp_path)
    actuon.call("report", bundle, "--output", page)
    assert data_of(page)["nodes"] == []
    side_file = traced / "stripped.actuon.provenance"
    actuon.call("report", bundle, "--provenance", side_file, "--output", page)
    assert len(data_of(page)["nodes"]) == 6


@pytest.mark.parametrize(("command", "flag"), [("report", "--output"), ("bench", "--trace")])
def test_no_input_or_older_result_is_lost(actuon, traced, tmp_path, command, flag):
    bundle = tmp_path / "stripped.actuon"
    side_file, older = tmp_path / "stripped.actuon.provenance", tmp_path / "older"
    for path in [bundle, side_file]:
        shutil.copy(traced / path.name, path)
    older.write_text("kept")
    for path in [bundle, side_file]:
        assert f"{flag} would replace {path}" in actuon.refusal(command, bundle, flag, path)
        assert path.read_bytes() == (traced / path.name).read_bytes()
    assert "No such file" in actuon.refusal(command, bundle, flag, tmp_path / "absent/result")
    assert "expected a regular file" in actuon.refusal(command, bundle, flag, tmp_path)
    assert "absent.actuon" in actuon.refusal(command, tmp_path / "absent.actuon", flag, older)
    assert older.read_text() == "kept"
