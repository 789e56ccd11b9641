"""`bench --trace`. Nothing here depends on how fast the machine is."""

import json
import time
from decimal import Decimal

import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


def read(path):
    """With exact times."""
    return json.loads(path.read_text(), parse_float=Decimal)


def slices(trace, category):
    return [event for event in trace["traceEvents"] if event.get("cat") == category]


def track_names(trace):
    events = trace["traceEvents"]
    return {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}


def check_nesting(trace, steps_per_chunk):
    chunks, steps = slices(trace, "chunk"), slices(trace, "step")
    assert len(steps) == len(chunks) * steps_per_chunk
    now = 0
    for number, chunk in enumerate(chunks):
        assert (chunk["ph"], chunk["args"]["chunk"]) == ("X", number)
        assert chunk["ts"] >= now
        now = chunk["ts"]
        for step in steps[number * steps_per_chunk :][:steps_per_chunk]:
            assert step["ts"] >= now
            assert step["dur"] > 0
            now = step["ts"] + step["dur"]
        assert now <= chunk["ts"] + chunk["dur"]
        now = chunk["ts"] + chunk["dur"]


def test_steps_lie_within_their_chunks_at_the_times_of_the_clock(actuon, demo_bundle, path):
    before_ns = time.monotonic_ns()
    flags = ("--backend", "cpu", "--iterations", 4, "--trace", path)
    report = actuon.json("bench", demo_bundle, *flags)
    after_ns = time.monotonic_ns()
    assert (report["trace"], report["traced_chunks"]) == (str(path), 4)
    assert "profile" not in report
    trace = read(path)
    check_nesting(trace, actuon.json("inspect", demo_bundle)["steps_per_chunk"])
    last = slices(trace, "chunk")[3]
    origin_ns = trace["otherData"]["monotonic_origin_ns"]
    assert before_ns < origin_ns < origin_ns + 1000 * (last["ts"] + last["dur"]) < after_ns
    assert track_names(trace) == {1: report["device"]}
    assert len({step["dur"] for step in slices(trace, "step") if step["args"]["step"] == 5}) > 1


@pytest.mark.parametrize("bundle", ["small.actuon", "stripped.actuon"])
def test_a_step_has_its_module_and_line(actuon, traced, path, bundle):
    actuon.call("bench", traced / bundle, "--backend", "cpu", "--iterations", 1, "--trace", path)
    steps = slices(read(path), "step")
    assert [(step["name"], step["args"]["module"], step["args"]["source"]) for step in steps] == [
        ("pointwise net.head", "net.head", "net.py:11"),
        ("pointwise net.tail.0", "net.tail.0", "block.py:5"),
        ("pointwise net.tail.1", "net.tail.1", "block.py:5"),
    ]


def test_without_provenance_a_step_has_only_its_operator(actuon, traced, path):
    actuon.call("bench", traced / "bare.actuon", "--backend", "cpu", "--trace", path)
    step = slices(read(path), "step")[0]
    assert step["name"] == "pointwise"
    assert not {"module", "source"} & set(step["args"])


def test_any_name_leaves_valid_json(actuon, traced, path):
    actuon.call("bench", traced / "hostile.actuon", "--backend", "cpu", "--trace", path)
    modules = [step["args"]["module"] for step in slices(read(path), "step")]
    assert modules[0].endswith("\"'&amp;\\@DATA@")
    assert modules[1] == "bad\ufffd\ufffd byte\u2028"


def test_a_long_program_has_fewer_chunks_traced(actuon, traced, path):
    flags = ("--backend", "cpu", "--iterations", 20, "--trace", path)
    assert actuon.json("bench", traced / "long.actuon", *flags)["traced_chunks"] == 9
    assert len(slices(json.loads(path.read_text()), "step")) == 90_000


def test_a_gpus_steps_have_a_track_under_its_name(actuon_on_vgpu, tiny, path):
    flags = ("--backend", "cuda", "--iterations", 2, "--profile", "--trace", path)
    profile = actuon_on_vgpu.json("bench", tiny / "layers.actuon", *flags)["profile"]["steps"]
    trace = read(path)
    check_nesting(trace, len(profile))
    assert track_names(trace) == {1: "host", 2: "Virtual H100 (sm_90)"}
    for step, profiled in zip(slices(trace, "step"), 2 * profile, strict=True):
        assert (step["tid"], step["args"]["served_by"]) == (2, profiled["served_by"])
        assert float(step["dur"]) == pytest.approx(profiled["time_us"], abs=0.002)


def test_the_reference_backend_cannot_be_traced(actuon, tiny, path):
    flags = ("--backend", "reference", "--trace", path)
    message = actuon.refusal("bench", tiny / "right.actuon", *flags)
    assert "expected the cuda or cpu backend, got reference" in message
    assert not path.exists()
