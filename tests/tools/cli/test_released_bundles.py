"""Bundles of each released format version open whole. The files are never exported again."""

from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")

BUNDLES = {
    # The demo: a camera, a trained ResNet and a queue of actions.
    "version-1/arm.actuon": {
        "content_id": "372c031a8c83f61080c3d36a3654916c",
        "playback": "queue",
        "actions_per_chunk": 10,
        "cases": 2,
    },
    # Random weights: an environment state, pre-norm, GELU and temporal ensembling.
    "version-1/ensemble.actuon": {
        "content_id": "e3c4d7fb48843e33f7078972bb7f5d2e",
        "playback": "ensemble",
        "actions_per_chunk": 1,
        "cases": 2,
    },
    # The demo's diffusion policy: a history, draws, group norms and an inlined loop.
    "version-1/diffusion.actuon": {
        "content_id": "86c183ee61d6750c25d1c46f46f7bc15",
        "playback": "queue",
        "actions_per_chunk": 7,
        "cases": 2,
    },
    # Random weights: a byte-level tokenizer, the prompt's method, guidance and paired columns.
    "version-1/smolvla.actuon": {
        "content_id": "f78db8fa475e905f04adb8d1fa670918",
        "reads_text": True,
        "steps_per_task": 43,
        "cases": 2,
    },
    # Random weights: the state in the prompt, bfloat16 and int8 weights.
    "version-1/pi05.actuon": {
        "content_id": "bfa130bb303c99a51bdaf9819cde2d6f",
        "reads_text": True,
        "steps_per_task": 0,
        "cases": 2,
    },
    # Steered random weights: a repeated method, checks, and hints in bfloat16.
    "version-1/pi0_fast.actuon": {
        "content_id": "ef98b2d8b533924fda0bd292430af590",
        "reads_text": True,
        "cases": 2,
    },
    # Random weights: NV12 and YUYV frames, an added resize, and a dataset's names.
    "version-1/cameras.actuon": {
        "content_id": "d39bd4bfe0e7056ccc7213a699b1717b",
        "robot_type": "simulated_arm",
        "frame_rate": 10,
        "cases": 2,
    },
    # Random weights: a plain module.
    "version-1/module.actuon": {
        "content_id": "bcf98b06d33f825ffd70d47bc3486c5c",
        "frame_rate": 50,
        "cases": 2,
    },
    # Random weights: stripped, with side files of its provenance and of PyTorch's intermediates.
    "version-1/stripped.actuon": {"content_id": "426a0717d77dfbf35fb521c61b6ef232", "cases": 2},
}

# By policy type: its joints, and the module that makes its actions.
HEADS = {
    "act": (3, "policy.model.action_head"),
    "diffusion": (3, "unet.final_conv"),
    "smolvla": (5, "policy.model.action_out_proj"),
    "pi05": (5, "policy.model.action_out_proj"),
    "pi0_fast": (5, "postprocessor"),
    "module": (3, "2"),
}


@pytest.mark.parametrize("name", BUNDLES)
def test_its_signature_and_provenance_are_read(actuon, name):
    description = actuon.json("inspect", RELEASED / name, "--steps")
    assert {key: description[key] for key in BUNDLES[name]} == BUNDLES[name]
    lerobot_version = None if description["policy"] == "module" else "0.6.1"
    assert description["metadata"].get("lerobot_version") == lerobot_version
    joints, head = HEADS[description["policy"]]
    assert [joint["spread"] > 0 for joint in description["joints"]] == [True] * joints
    assert any(head in module for step in description["steps"][-4:] for module in step["modules"])


def test_pixel_formats_and_the_names_of_elements_are_read(actuon):
    inputs = actuon.json("inspect", RELEASED / "version-1/cameras.actuon")["inputs"]
    assert [(each["format"], each["width"], each["height"], each["names"]) for each in inputs] == [
        (None, None, None, ["pan.pos", "lift.pos", "elbow.pos"]),
        ("nv12", 48, 28, None),
        ("yuyv", 24, 16, None),
    ]


def test_a_repetition_and_the_reasons_of_checks_are_read(actuon):
    description = actuon.json("inspect", RELEASED / "version-1/pi0_fast.actuon")
    assert [(each["method"], each["most_runs"]) for each in description["repeated"]] == [
        ("loop", 35)
    ]
    assert description["checks"][2] == "the model's tokens hold no coefficient"


def test_a_lookup_is_not_charged_for_its_whole_vocabulary(actuon):
    steps = actuon.json("inspect", RELEASED / "version-1/pi0_fast.actuon", "--steps")["steps"]
    lookups = [step for step in steps if step["inputs"][0]["shape"] == [1, 1024, 24]]
    # A row of bfloat16 is read and written, by one index.
    assert lookups[-1]["bytes"] == 2 * 24 * 2 + 4


@pytest.mark.parametrize("backend", ["cpu", "reference", "cuda"])
@pytest.mark.parametrize("name", BUNDLES)
def test_it_still_gives_pytorchs_answers(request, name, backend):
    actuon = request.getfixturevalue("actuon_on_vgpu" if backend == "cuda" else "actuon")
    report = actuon.json("verify", RELEASED / name, "--backend", backend)
    assert (report["passed"], report["cases"]) == (True, BUNDLES[name]["cases"])


def test_a_recording_with_new_tasks_and_guidance_still_replays(actuon):
    bundle = RELEASED / "version-1/smolvla.actuon"
    options = ("--recording", bundle.with_suffix(".recording"), "--tolerance", "2e-5")
    report = actuon.json("replay", bundle, *options, "--backend", "cpu")
    assert (report["passed"], report["ticks"], report["chunks"]) == (True, 8, 3)
