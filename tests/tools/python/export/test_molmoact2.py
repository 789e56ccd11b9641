"""What is MolmoAct2's own. test_text_policies.py compares its actions with LeRobot's."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from lerobot.policies.molmoact2.processor_molmoact2 import _normalize_question_text

import actuon
from actuon.export import export_policy
from actuon.export.draws import recording
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from actuon.export.standard_cases.molmoact2 import MolmoAct2Case
from tests.tools.python.export.helpers import LIMIT, STATE, editing_json
from tests.tools.python.export.text.strings import seeded_strings
from tests.tools.python.export.text_policies import TASKS, Exported, Variant

REDUCED = CASES["molmoact2-reduced"]
SIGNS, OFFSETS = [1.0, -1.0, 1.0], [0.0, 30.0, 12.0]

FRAGMENTS = [
    *"\"'`\u201c\u201d\u2018\u2019[](){}.,!?;:\u2026-_",
    *["  ", " ", " ", "\t", "\n", "\u00a0", "\x1c", "Cup", "é", "É", "a"],
    *["Task", "task:", "GOAL -", "instruction", "Language_", "language ", "the task is to"],
    "Your\ttask  is to ",
]


class UnscaledGripper(MolmoAct2Case):
    def make_processors(self, config):
        """As LeRobot saves them for a dataset whose last joint is a gripper from -1 to 1."""
        pipelines = super().make_processors(config)
        for step in (step for each in pipelines for step in each.steps if hasattr(step, "stats")):
            for name in (STATE, "action"):
                step.stats[name]["mask"] = torch.tensor([1.0, 1, 1, 1, 0])
                step.stats[name]["min"][4], step.stats[name]["max"][4] = -1, 1
            step.to()
        return pipelines


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("molmoact2")
    make_checkpoint(REDUCED, folder)
    return folder


@pytest.fixture(scope="module")
def original(saved):
    return Original(saved)


@pytest.fixture
def checkpoint(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "checkpoint")


def tokens_of(original, task, observation):
    original.prompting._prompt.check_task(task)
    tokens, mask = original.prompting.inputs_for(task, observation)
    return tokens[mask == 1].tolist()


def test_a_task_is_cleaned_as_lerobot_cleans_it_or_else_refused(original):
    generator, seen = random.Random(0), original.sample(0)
    tasks = ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 9))) for _ in range(4000)]
    tasks += [text[:8] for text in seeded_strings(1000, seed=5)]
    prompt, taken = original.recipe.own_prompt(original.policy), 0
    (first,) = prompt.state.tokenize("a", seen[STATE][None])
    template = prompt.tokenizer.decode(first[len(prompt.start) :])
    for task in tasks:
        try:
            tokens = tokens_of(original, task, seen)
        except actuon.Error:
            continue
        text = template.replace("is to a.", f"is to {_normalize_question_text(task)}.")
        assert tokens == prompt.tokenizer(text)["input_ids"], ascii(task)
        taken += 1
    assert taken > len(tasks) / 2


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("... and stop", "reword its start"),
        ('Task: "."', "reword its start"),
        ("goal:", "expected some text"),
        ("\u03a3", "U\\+03A3"),
        ("lift <im_patch>", "special token"),
        ("<action_start>", "special token"),
        ("1" * 60, "expected a prompt of at most"),
    ],
)
def test_a_task_that_the_bundle_cannot_follow_is_refused(original, task, cause):
    with pytest.raises(actuon.Error, match=cause):
        tokens_of(original, task, original.sample(0))


def test_the_prompt_is_the_one_that_lerobot_packs_at_every_length_and_state(original):
    start, lengths = original.recipe.own_prompt(original.policy).start, set()
    tasks = (*TASKS, original.prompting.sample_tasks[0])
    for level, task in zip((-500, 3, 20, 500), tasks, strict=True):
        original.task = task
        seen = original.sample(0) | {STATE: np.full(5, level, np.float32)}
        packed = original._prepare(seen)["input_ids"][0].tolist()
        assert [*start, *tokens_of(original, original.task, seen)] == packed
        lengths.add(len(packed))
    assert len(lengths) == 4


@pytest.mark.full
def test_another_joint_frame_and_an_unscaled_gripper_are_lerobots(tmp_path, monkeypatch):
    def with_a_gripper(case, seed):
        observation = make_observation(case, seed)
        observation[STATE][4] = np.sin(seed)
        return observation

    monkeypatch.setattr("tests.tools.python.export.text_policies.make_observation", with_a_gripper)
    settings = REDUCED.settings | {"joint_signs": SIGNS, "joint_offsets": OFFSETS}
    robot = UnscaledGripper(**vars(REDUCED) | {"cameras": {"top": (31, 44)}, "settings": settings})
    case = Exported(Variant(robot, {}), tmp_path)
    lerobot, (first, second, *_) = case.lerobot, case.seen
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert lerobot.distance(case.play(policy), case.actions) <= LIMIT
        earlier, expected, noise = lerobot.guided_chunk(first, second, 1, 2)
        guided = policy.predict_chunk(second, noise, previous=earlier[1:], delay=2)
        assert lerobot.distance(guided, expected) <= LIMIT

        trained = lerobot.postprocessor.steps[1].stats["action"]
        mirrored = (30 - trained["max"][1], 30 - trained["min"][1])
        assert (policy.joints[1].minimum, policy.joints[1].maximum) == pytest.approx(mirrored)
        assert (policy.joints[4].minimum, policy.joints[4].maximum) == (-1, 1)


@pytest.mark.full
def test_eager_attention_other_norms_and_an_uncleaned_task_are_lerobots(tmp_path):
    sizes = {part: {**each, "attn_implementation": "eager"} for part, each in REDUCED.sizes.items()}
    sizes["text_config"] |= {"qk_norm_type": "olmo", "norm_after": True}
    settings = REDUCED.settings | {"normalize_language": False, "num_inference_steps": None}
    case = Exported(Variant(replace(REDUCED, settings=settings, sizes=sizes), {}), tmp_path)
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert case.lerobot.distance(case.play(policy), case.actions) <= LIMIT


@pytest.mark.full
def test_a_checkpoint_with_its_own_lora_layers_gives_lerobots_actions(tmp_path):
    lora = {"enable_lora_vlm": True, "lora_rank": 2, "action_mode": "continuous"}
    case = replace(REDUCED, settings=REDUCED.settings | lora)
    make_checkpoint(case, tmp_path / "checkpoint")
    export_policy(tmp_path / "checkpoint", tmp_path / "policy.actuon")
    original = Original(tmp_path / "checkpoint")
    original.task, seen = TASKS[1], original.sample(7)
    with recording() as noise:
        expected = original.predict_chunk(seen)
    with actuon.Policy(tmp_path / "policy.actuon", backend="cpu") as policy:
        policy.reset(task=TASKS[1])
        errors = (policy.predict_chunk(seen, noise) - expected) / [
            j.spread for j in original.joints
        ]
    assert np.abs(errors).max() <= LIMIT


def test_a_norm_tag_sets_the_chunk_as_in_lerobot(checkpoint):
    tags = {"metadata_by_tag": {"arm": {"action_horizon": 7, "n_action_steps": 4}}}
    (checkpoint / REDUCED.backbone_name / "norm_stats.json").write_text(json.dumps(tags))
    with editing_json(checkpoint / "config.json") as config:
        config["norm_tag"] = "arm"
    original = Original(checkpoint)
    assert original.recipe.playback().actions_per_chunk == 4
    assert original.predict_chunk(original.sample(0)).shape == (4, 5)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", {"inference_action_mode": "discrete"}, "choose 'continuous'"),
        ("config.json", {"mask_action_dim_padding": False}, "mask_action_dim_padding: expected"),
        ("config.json", {"image_keys": ["observation.images.top"]}, "expected the image_keys"),
        (f"{REDUCED.backbone_name}/processor_config.json", {"image_processor": {}}, "crop_mode"),
    ],
)
def test_a_setting_that_a_bundle_cannot_follow_is_refused(checkpoint, file, change, cause):
    with editing_json(checkpoint / file) as content:
        content.update(change)
    with pytest.raises(actuon.Error, match=cause):
        Original(checkpoint)
