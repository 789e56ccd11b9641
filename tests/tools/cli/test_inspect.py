"""`actuon inspect`."""

import re


def test_the_signature_and_cost_of_a_known_bundle(actuon, tiny):
    report = actuon.json("inspect", tiny / "right.actuon", "--backend", "cpu", "--steps")
    assert re.fullmatch("[0-9a-f]{32}", report.pop("content_id"))
    memory = report.pop("memory")
    assert memory["host"] > 0
    assert (memory["pinned"], memory["device"]) == (0, 0)
    unknown = dict.fromkeys(["name", "kind", "unit", "minimum", "maximum"])
    matrix = {"dtype": "float32", "shape": [2, 2]}
    # Two floats and four pixels are read, and four sums are written.
    flops, moved = 4, 8 + 4 + 16
    assert report == {
        "reads_text": False,
        "fixed_task": None,
        "prompt": None,
        "real_time_chunking": None,
        "repeated": [],
        "checks": [],
        "steps_per_task": 0,
        "flops_per_task": 0,
        "policy": "tiny",
        "robot_type": "gantry",
        "frame_rate": 50,
        "inputs": [
            {
                "name": "observation.images.wrist",
                "kind": "image",
                "dtype": "uint8",
                "shape": [2, 4, 3],
                "format": "bgr8",
                "width": 4,
                "height": 2,
                "names": None,
                "history": 1,
            },
            {
                "name": "observation.state",
                "kind": "vector",
                "dtype": "float32",
                "shape": [2],
                "format": None,
                "width": None,
                "height": None,
                "names": None,
                "history": 1,
            },
        ],
        "draws": [],
        "carried": [],
        "outputs": [{"name": "action", **matrix}],
        "joints": [
            {
                "name": "elbow",
                "kind": "position",
                "unit": "rad",
                "minimum": -1.5,
                "maximum": 2.5,
                "spread": 2,
            },
            {**unknown, "spread": 1},
        ],
        "metadata": {"site": "bench 3"},
        "playback": "queue",
        "actions_per_chunk": 2,
        "cases": 1,
        "weight_bytes": 0,
        "steps_per_chunk": 1,
        "flops_per_chunk": flops,
        "bytes_per_chunk": moved,
        "backend": "cpu",
        "threads": 1,
        "removed_sources": [],
        "steps": [
            {
                "method": "chunk",
                "most_runs": 1,
                "operator": "pointwise",
                "inputs": [matrix, {**matrix, "dtype": "uint8"}],
                "output": matrix,
                "flops": flops,
                "bytes": moved,
                "modules": [],
                "sources": [],
                "passes": [],
                "served_by": None,
            }
        ],
    }


def test_the_text_says_what_is_unknown(actuon, tiny):
    text = actuon.call("inspect", tiny / "right.actuon").stdout
    assert "observation.images.wrist: uint8 [2, 4, 3], bgr8\n" in text
    assert "elbow, position, rad, trained from -1.5 to 2.5\n" in text
    assert "name unknown, kind unknown, unit unknown, range unknown\n" in text
    assert "pointwise" not in text


def test_the_steps_add_up_to_the_chunk_and_name_their_modules(actuon, demo_bundle):
    report = actuon.json("inspect", demo_bundle, "--steps")
    steps = report["steps"]
    assert report["policy"] == "act"
    assert len(steps) == report["steps_per_chunk"]
    assert sum(step["flops"] for step in steps) == report["flops_per_chunk"]
    assert sum(step["bytes"] for step in steps) == report["bytes_per_chunk"]
    convolution = next(step for step in steps if step["operator"] == "convolution")
    assert any("backbone" in module for module in convolution["modules"])

    text = actuon.call("inspect", demo_bundle, "--steps").stdout
    assert text.count(" -> ") == len(steps)
    assert ", ".join(convolution["modules"]) in text


def test_it_agrees_with_the_opened_model(actuon, demo_bundle):
    flags = [demo_bundle, "--backend", "cpu", "--threads", 2]
    report = actuon.json("inspect", *flags)
    assert "steps" not in report
    assert report["memory"] == actuon.json("bench", *flags, "--iterations", 1)["memory"]
    assert report["content_id"] == actuon.json("verify", *flags)["content_id"]
