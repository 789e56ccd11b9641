"""Bundles of each released format version open whole. The files are never exported again."""

import shutil
from pathlib import Path

import pytest

from tests.tools.cli.format_features import all_features, features_of_bundle, features_of_recording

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

# These are stripped, so only their content ids and their answers are held to.
SMALL_BUNDLES = {
    # Built by hand: choices, reductions, functions, every distribution with supplied draws and with
    # a seed, a carried tensor, and grey and BGR frames. The answers are PyTorch's.
    "version-1/choices.actuon": "9041d22a8450019b5b953d1edfb94fc5",
    # A plain module in float16.
    "version-1/float16.actuon": "d8d8840bfdd223084942f157e3b1dc9d",
    # An action is the state plus the token, the mask and the pull of guidance, as transformers and
    # LeRobot give them. Each has another schedule. The first normalises only Latin letters.
    "version-1/clip.actuon": "9b161ac91852b64ac5f33362546f44cd",
    "version-1/digits.actuon": "39712ed758bef341f060fad50b178f7d",
    "version-1/fixed-task.actuon": "6c43f8c50a4d208f5c7d80c5e44f181b",
    # Random weights: Qwen2's splitter, a task's edits and rewrites, and bins that are added tokens.
    "version-1/cleaned.actuon": "585937d3ad71e41a686257585963c21c",
    # A T5Tokenizer of a few pieces. An action is the state plus its token and mask.
    "version-1/unigram.actuon": "91d6a613fac49d262d06800538d394c2",
    # Multiples of a sum that stays on the backend. The first chunk plays two of three actions.
    "version-1/short-first-chunk.actuon": "f848243fe5fc1a822d06800538d394c2",
    # An action is 7 from the reset's method, the sum of the episode's states, and its first state.
    "version-1/triggers.actuon": "4b20e0ab9b40eb112d06800538d394c2",
}

# The ticks, chunks and faults that replay compares. Each has its bundle's name.
RECORDINGS = {
    # Resets, a prediction, guards, and an action that is not finite.
    "version-1/choices.recording": (6, 5, 1),
    # Asynchronous, guarded and wrapped.
    "version-1/diffusion.recording": (17, 5, 0),
    # New tasks and guidance.
    "version-1/smolvla.recording": (8, 3, 0),
}

HOW_TO_ADD = """
Write a small bundle with test cases, or a recording, that uses these. Put it in
tests/tools/cli/released/version-1, and list it in SMALL_BUNDLES or RECORDINGS here. Leave the other
files as they are. format_features.py must be told which field holds a new enumeration.
See "Frozen files" in docs/development.md."""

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


@pytest.fixture(params=["cpu", "reference", "cuda"])
def on_each_backend(request):
    actuon = request.getfixturevalue("actuon_on_vgpu" if request.param == "cuda" else "actuon")
    return lambda *arguments: actuon.json(*arguments, "--backend", request.param)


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


@pytest.mark.parametrize("name", BUNDLES)
def test_it_still_gives_pytorchs_answers(on_each_backend, name):
    report = on_each_backend("verify", RELEASED / name)
    assert (report["passed"], report["cases"]) == (True, BUNDLES[name]["cases"])


@pytest.mark.parametrize("name", SMALL_BUNDLES)
def test_a_small_one_still_gives_its_answers(on_each_backend, name):
    assert on_each_backend("inspect", RELEASED / name)["content_id"] == SMALL_BUNDLES[name]
    report = on_each_backend("verify", RELEASED / name)
    assert report["passed"]
    assert report["cases"] > 0


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_still_replays(on_each_backend, name):
    options = ("--recording", RELEASED / name, "--tolerance", "2e-5")
    report = on_each_backend("replay", (RELEASED / name).with_suffix(".actuon"), *options)
    assert report["passed"]
    assert (report["ticks"], report["chunks"], report["reproduced_faults"]) == RECORDINGS[name]


def test_every_file_is_listed():
    files = [*RELEASED.rglob("*.actuon"), *RELEASED.rglob("*.recording")]
    assert set(files) == {RELEASED / name for name in BUNDLES | SMALL_BUNDLES | RECORDINGS}


def test_between_them_they_use_all_that_the_formats_can_hold(build_folder, tmp_path):
    # Where the system has no flatc, the build makes one.
    flatc = shutil.which("flatc") or next(filter(Path.is_file, build_folder.rglob("flatc")))
    used = set().union(
        *(features_of_bundle(RELEASED / name, flatc, tmp_path) for name in BUNDLES | SMALL_BUNDLES),
        *(features_of_recording(RELEASED / name) for name in RECORDINGS),
    )
    assert {"TopK", "Matmul.paired", "Matmul::Slot::kScales", "Trigger::Tick"} <= all_features()
    if unused := sorted(all_features() - used):
        pytest.fail(f"No frozen file uses {', '.join(unused)}.{HOW_TO_ADD}", pytrace=False)
