"""The saved rename map holds, and `rename_map` adds to it."""

import json

import pytest
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors

import actuon
from actuon.export import export_policy, processors
from actuon.export.standard_cases import make_observation
from tests.tools.python.export.checkpoint_edits import (
    distance_from_old,
    edit_statistics,
    loaded,
    old_checkpoint,
    refusal_of,
)
from tests.tools.python.export.helpers import (
    ENVIRONMENT,
    LIMIT,
    PREPROCESSOR,
    STATE,
    TINY,
    LeRobot,
    editing_json,
)

FRONT, WRIST = "observation.images.front", "observation.images.wrist_left"
A, B, C = "observation.a", "observation.b", "observation.c"


def save_map(checkpoint, rename_map):
    with editing_json(checkpoint / PREPROCESSOR) as pipeline:
        pipeline["steps"][0]["config"]["rename_map"] = rename_map


def test_with_two_cameras_swapped_by_name_the_actions_follow(tmp_path, output):
    swap = {FRONT: WRIST, WRIST: FRONT}
    export_policy(old_checkpoint("diffusion", tmp_path), output, rename_map=swap)
    assert distance_from_old(output, "diffusion", swap) <= LIMIT
    assert distance_from_old(output, "diffusion") > 10 * LIMIT


def test_a_bundle_takes_the_names_of_both_maps(checkpoint, tiny_checkpoint, output):
    save_map(checkpoint, {A: STATE, B: ENVIRONMENT})
    export_policy(checkpoint, output, rename_map={C: B})
    lerobot, seen = LeRobot(tiny_checkpoint), make_observation(TINY, 1)
    with actuon.Policy(output, backend="cpu") as policy:
        chunk = policy.predict_chunk({A: seen[STATE], C: seen[ENVIRONMENT]})
    assert lerobot.distance(chunk, lerobot.predict_chunk(seen)) <= LIMIT


SWAP = {STATE: ENVIRONMENT, ENVIRONMENT: STATE}


@pytest.mark.parametrize(
    ("saved", "given", "expected"),
    [
        ({A: STATE}, {}, (A, ENVIRONMENT)),
        ({A: STATE}, {B: ENVIRONMENT}, (A, B)),
        ({A: STATE}, {B: A}, (B, ENVIRONMENT)),
        ({A: STATE}, {B: STATE}, (B, ENVIRONMENT)),
        ({A: STATE}, {STATE: STATE}, (STATE, ENVIRONMENT)),
        ({A: STATE, B: ENVIRONMENT}, {A: B, B: A}, (B, A)),
        ({A: STATE, B: STATE}, {B: STATE}, (B, ENVIRONMENT)),
        ({STATE: A}, {B: STATE}, (B, ENVIRONMENT)),
        ({A: STATE, B: "observation.unused"}, {B: ENVIRONMENT}, (A, B)),
        (SWAP, SWAP, (ENVIRONMENT, STATE)),
        (None, {A: STATE}, (A, ENVIRONMENT)),
    ],
    ids=[
        "saved alone",
        "another feature",
        "a saved name",
        "a feature that the saved map feeds",
        "back to the policy's name",
        "saved names swapped",
        "one of two saved sources",
        "a feature that the saved map takes away",
        "a name that the saved map wastes",
        "the saved map again",
        "no rename step",
    ],
)
def test_each_feature_gets_the_values_of_its_source(
    checkpoint, tiny_checkpoint, saved, given, expected
):
    if saved is None:
        with editing_json(checkpoint / PREPROCESSOR) as pipeline:
            del pipeline["steps"][0]
    else:
        save_map(checkpoint, saved)
    _, preprocessor, _, _ = loaded(checkpoint, given)
    assert tuple(processors.robot_name(preprocessor, x) for x in (STATE, ENVIRONMENT)) == expected

    values = torch.rand(1, 3), torch.rand(1, 4)
    config = PreTrainedConfig.from_pretrained(tiny_checkpoint)
    plain, _ = make_pre_post_processors(config, str(tiny_checkpoint))
    wanted = plain(dict(zip((STATE, ENVIRONMENT), values, strict=True)))
    batch = preprocessor(dict(zip(expected, values, strict=True)))
    assert all(torch.equal(batch[name], wanted[name]) for name in (STATE, ENVIRONMENT))


def test_a_source_that_replaces_a_saved_one_is_reported(checkpoint):
    save_map(checkpoint, {A: STATE})
    assert f"{B} feeds {STATE}, in place of {A}" in loaded(checkpoint, {B: STATE})[-1]


@pytest.mark.parametrize(
    ("saved", "given", "expected"),
    [
        ({A: STATE}, {B: C}, f"one of {A}, {ENVIRONMENT}, {STATE}; got {C}"),
        ({}, {A: "action"}, "got action"),
        ({}, {STATE: A}, "The robot's name comes first"),
        ({}, {A: STATE, B: STATE}, f"one feature to become {STATE}, got {A} and {B}"),
        ({A: STATE}, {B: A, C: STATE}, f"one feature to become {STATE}, got {B} and {C}"),
        ({}, {STATE: ENVIRONMENT}, f"expected a source for {STATE}, got none"),
        ({A: STATE}, {A: ENVIRONMENT}, f"expected a source for {STATE}, got none, as {A} now"),
        ({}, {"joints": STATE}, "starts with 'observation.'"),
        ({}, {A: None}, f"rename_map: expected a name for a name, got '{A}': None"),
        ({}, {0: STATE}, "rename_map: expected a name for a name, got 0"),
        ({}, [A, STATE], "rename_map: expected a mapping"),
        ({A: [STATE]}, {}, "the saved rename map: expected a name for a name"),
    ],
)
def test_a_faulty_map_is_refused(checkpoint, saved, given, expected):
    save_map(checkpoint, saved)
    assert expected in refusal_of(checkpoint, rename_map=given)


def test_statistics_under_the_name_before_the_rename_stay_unused_as_in_training(checkpoint, output):
    def rename(tensors):
        for name in [name for name in tensors if name.startswith(STATE)]:
            tensors[name.replace(STATE, A)] = tensors.pop(name)

    save_map(checkpoint, {A: STATE})
    edit_statistics(checkpoint, rename)
    message = refusal_of(checkpoint)
    assert f"got them only under {A}" in message
    assert "train_config.json" in message

    (checkpoint / "train_config.json").write_text(json.dumps({"rename_map": {A: STATE}}))
    lines, lerobot, seen = [], LeRobot(checkpoint), make_observation(TINY, 1)
    export_policy(checkpoint, output, rename_map={B: A}, progress=lines.append)
    assert any(f"Warning: {STATE} stays unscaled, as it was in training" in x for x in lines)
    state = seen.pop(STATE)
    with actuon.Policy(output, backend="cpu") as policy:
        chunk = policy.predict_chunk(seen | {B: state})
    assert lerobot.distance(chunk, lerobot.predict_chunk(seen | {A: state})) <= LIMIT
