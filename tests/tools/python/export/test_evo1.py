"""What is Evo-1's own. test_text_policies.py compares its actions with LeRobot's."""

import dataclasses
import shutil

import numpy as np
import pytest
import torch
from lerobot.configs import RTCAttentionSchedule
from lerobot.configs.types import NormalizationMode
from lerobot.policies.evo1.internvl3_embedder import _batched_resize_01
from lerobot.policies.rtc.configuration_rtc import RTCConfig

import actuon
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint
from tests.tools.python.export.helpers import (
    LIMIT,
    POSTPROCESSOR,
    PREPROCESSOR,
    STATE,
    editing_json,
    editing_tensors,
)
from tests.tools.python.export.text_policies import TASKS, Exported, variant

REDUCED = CASES["evo1-reduced"]
TOP = "observation.images.top"
BY_DEVIATION = dict.fromkeys(("STATE", "ACTION"), NormalizationMode.MEAN_STD)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evo1")
    make_checkpoint(REDUCED, folder)
    return folder


@pytest.fixture
def checkpoint(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "checkpoint")


@pytest.fixture(scope="module")
def libero(tmp_path_factory):
    """As for LIBERO: the action is cropped, and its gripper is open or shut."""
    chosen = variant(
        "evo1",
        {"joints": 8, "cameras": {"top": (48, 24)}},
        postprocess_action_dim=7,
        binarize_gripper=True,
        gripper_threshold=-20.0,
        empty_cameras=1,
        num_categories=40,
        default_embodiment_id=2,
        return_cls_only=True,
    )
    return Exported(chosen, tmp_path_factory.mktemp("libero"))


def test_a_pooled_token_an_empty_camera_and_a_binarised_gripper_are_lerobots(libero):
    with actuon.Policy(libero.bundle, backend="cpu") as policy:
        assert libero.lerobot.distance(libero.play(policy), libero.actions) <= LIMIT
    assert {action[6] for action in libero.actions} == {-1, 1}


def test_a_binarised_gripper_has_its_two_values_as_its_range_and_rules_out_guidance(libero):
    with actuon.Policy(libero.bundle, backend="cpu") as policy:
        assert (policy.joints[6].minimum, policy.joints[6].maximum) == (-1, 1)
        assert policy.real_time_chunking is None


def test_the_other_embodiments_weights_are_left_out(libero):
    weights = libero.lerobot.policy.model.action_head.parameters()
    of_all = sum(weight.nbytes for weight in weights if weight.ndim == 3)
    assert libero.bundle.stat().st_size < of_all / 2


def test_a_task_may_fill_lerobots_length_and_no_more_and_may_not_stand_for_an_image(libero):
    embedder = libero.lerobot.policy.model.embedder
    (empty,) = embedder._build_multimodal_prompts([[1, 1, 1]], [""])
    longest = "1" * (embedder.max_text_length - len(embedder.tokenizer(empty)["input_ids"]))
    seen, noise = libero.ticks[0]
    with actuon.Policy(libero.bundle, backend="cpu") as policy:
        for task in (longest, "", " <img>\n"):
            policy.reset(task=task)
            expected = libero.lerobot.first_chunk(seen, task, noise)
            assert libero.lerobot.distance(policy.predict_chunk(seen, noise)[:3], expected) <= LIMIT
        with pytest.raises(actuon.Error, match="at most 22 tokens, got 23"):
            policy.set_task(longest + "1")
        with pytest.raises(actuon.Error, match="special token"):
            policy.set_task("lift the <IMG_CONTEXT>")
    with pytest.raises(actuon.Error, match="expected no <IMG_CONTEXT>"):
        Original(libero.checkpoint, task="lift the <IMG_CONTEXT>")


@pytest.mark.full
@pytest.mark.parametrize(
    "settings",
    [
        {"chunk_size": 1, "n_action_steps": 1, "max_views": 2, "max_state_dim": 5},
        {
            "normalization_mapping": BY_DEVIATION,
            "training_stage": "stage2",
            "vlm_num_layers": None,
            "num_categories": 3,
            "rtc_config": RTCConfig(True, RTCAttentionSchedule.EXP, 4.0, 4),
        },
    ],
)
def test_other_settings_give_lerobots_actions(settings, tmp_path):
    case = Exported(variant("evo1", **settings), tmp_path)
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert case.lerobot.distance(case.play(policy), case.actions) <= LIMIT


def test_the_tasks_have_three_lengths_that_export_did_not_trace(saved):
    original = Original(saved)
    prompt = original.recipe.own_prompt(original.policy)
    assert len({len(prompt.tokenize(task)) for task in (*TASKS, original.task)}) == 4


def test_after_fine_tuning_the_state_has_the_size_of_its_unpadded_statistics(checkpoint):
    with editing_json(checkpoint / "config.json") as config:
        config["input_features"][STATE]["shape"] = [8]
    assert Original(checkpoint).inputs[0].shape == (5,)


def test_statistics_that_training_saved_unpadded_give_the_same_actions(saved, checkpoint):
    for path in checkpoint.glob("*normalizer_processor.safetensors"):
        with editing_tensors(path) as tensors:
            tensors.update({name: each[:5] for name, each in tensors.items() if each.ndim == 1})
    chunks = []
    for original in map(Original, (saved, checkpoint)):
        torch.manual_seed(0)
        chunks.append(original.predict_chunk(original.sample(0)))
    assert np.array_equal(*chunks)


def test_a_last_joint_from_minus_one_to_one_is_not_taken_for_padding(checkpoint):
    (path,) = checkpoint.glob("*_normalizer_processor.safetensors")
    with editing_tensors(path) as tensors:
        for name in [name for name in tensors if name.startswith(STATE)]:
            if not name.endswith(("min", "max")):
                del tensors[name]
        tensors[f"{STATE}.min"][4], tensors[f"{STATE}.max"][4] = -1, 1
    assert Original(checkpoint).inputs[0].shape == (5,)


@pytest.mark.parametrize(
    "camera", ["48x48", "320x240:nv12", "90x40:rgb,fit=pad", "90x40:rgb,fit=crop"]
)
def test_test_frames_keep_lerobots_levels_however_their_sums_are_rounded(saved, camera):
    original = Original(saved, cameras={TOP: camera})
    planned = next(each.camera for each in original.inputs if each.name == TOP)
    unchanged = dataclasses.replace(planned, rounded=None)

    def moved_levels(sender):
        count = 0
        for seed in range(12):
            picture = np.random.default_rng(seed).integers(0, 256, (30, 44, 3), np.uint8)
            frames = planned.decode(torch.from_numpy(sender.frame_of(picture))[None])
            levels = (_batched_resize_01(frames, 24) * 255).round()
            sums = planned.rounded((frames * 255).round())
            for error in (-1.5e-4, 1.5e-4):
                count += int(((sums + error).clamp(0, 255).round() != levels).sum())
        return count

    assert moved_levels(planned) == 0 < moved_levels(unchanged)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"embodiment_id_field": STATE}, "one embodiment's weights"),
        ({"postprocess_action_dim": 9}, "expected 1 to 8, which is max_action_dim; got 9"),
        ({"binarize_gripper": True}, "gripper_index: expected 0 to 4, got 6"),
        ({"max_text_length": 50}, "more than the 50 tokens of 3 views; got 50"),
        ({"num_inference_timesteps": 0}, "num_inference_timesteps: expected at least 1"),
        ({"max_views": 1}, "at most 1 camera"),
    ],
)
def test_a_setting_that_a_bundle_cannot_follow_is_refused(checkpoint, settings, cause):
    with editing_json(checkpoint / "config.json") as config:
        config.update(settings)
    with pytest.raises(actuon.Error, match=cause):
        Original(checkpoint)


def test_a_tokenizer_of_another_model_is_refused(checkpoint):
    with editing_json(checkpoint / REDUCED.backbone_name / "config.json") as config:
        config["image_token_id"] = 7
    with pytest.raises(actuon.Error, match="expected <IMG_CONTEXT> to be token 7"):
        Original(checkpoint)


@pytest.mark.parametrize("file", [PREPROCESSOR, POSTPROCESSOR])
def test_its_steps_are_refused_in_the_wrong_pipeline(checkpoint, file):
    other = "evo1_action_processor" if file == PREPROCESSOR else "evo1_pad_state_processor"
    with editing_json(checkpoint / file) as pipeline:
        pipeline["steps"].append({"registry_name": other, "config": {}})
    with pytest.raises(actuon.Error, match=f"{other} .* is not supported"):
        Original(checkpoint)
