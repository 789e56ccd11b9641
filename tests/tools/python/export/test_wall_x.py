"""Wall-X gives LeRobot's actions, from raw frames and text."""

import contextlib
import json
import shutil
import subprocess

import numpy as np
import pytest
import torch
from lerobot.policies.factory import get_policy_class
from safetensors.torch import load_file

import actuon
from actuon.export import export_policy
from actuon.export.original import Original
from actuon.export.parameters import without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import CASES, make_checkpoint
from actuon.export.standard_cases.wall_x import experts
from tests.tools.python.export import qwen_policies
from tests.tools.python.export.qwen_policies import assert_same_chunk, changed
from tests.tools.python.export.text_policies import SPARE

REDUCED = CASES["wall_x-reduced"]
BASE = f"{REDUCED.backbone_name}/config.json"
VARIANTS = {
    "a narrow expert, a spare one, a missing camera": (
        changed(
            REDUCED,
            cameras={"face_view": (28, 256), "spare": (20, 90), "left_wrist_view": (20, 130)},
            text=experts((256, 24), (192, 16), (256, 8)),
        ),
        {"without_cameras": [SPARE]},
    ),
    "no experts, no padded joints": (
        changed(
            REDUCED, text={"mlp_moe": False}, settings={"max_state_dim": 6, "max_action_dim": 6}
        ),
        {},
    ),
    "a camera and a chunk of the usual sizes": (
        changed(REDUCED, cameras={"top": (480, 640)}, settings={"chunk_size": 32}),
        {},
    ),
    "a fixed task that others refuse": (REDUCED, {"task": "go to <point>7, 30</point>..."}),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return qwen_policies.exported(REDUCED, tmp_path_factory.mktemp("wall_x"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    make_checkpoint(REDUCED, folder)
    return folder


@contextlib.contextmanager
def editing(path):
    contents = json.loads(path.read_text())
    yield contents
    path.write_text(json.dumps(contents))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_it_gives_lerobots_actions_across_new_tasks_and_a_reset(plain, backend):
    qwen_policies.assert_gives_lerobots_actions(plain, backend)


def test_it_does_so_on_the_virtual_gpu(plain, vgpu_environment, tmp_path):
    qwen_policies.assert_gives_them_on_cuda(plain, vgpu_environment, tmp_path)


def test_the_tasks_have_three_lengths_and_each_input_moves_the_actions(plain):
    qwen_policies.assert_tasks_are_unpadded_and_untraced(plain)
    qwen_policies.assert_everything_matters(plain)


def test_the_prompt_runs_once_a_chunk_and_each_expert_on_its_own_tokens(plain, program):
    call = [program, "inspect", plain.bundle, "--steps", "--json", "--backend", "cpu"]
    steps = json.loads(subprocess.check_output(call))["steps"]

    def rows_of(module):
        products = [step for step in steps if step["operator"] == "matmul"]
        found = [step for step in products if f"policy.model.{module}" in step["modules"]]
        return [step["output"]["shape"][1] for step in found]

    whole = plain.lerobot.prompt_length("1" * 48, plain.seen[0])
    assert rows_of("model.layers.0.moe.experts.0.down_proj") == [whole - 4]
    assert rows_of("model.layers.0.moe.experts.1.down_proj") == [4] * 10
    # Of the last layer, the actions read only the prompt's keys and values.
    assert rows_of("model.layers.1.moe.experts.0.down_proj") == []
    assert not any(step["operator"] == "softmax" for step in steps)


@pytest.mark.parametrize("task", ["", ".", "7" * 48, "fold it.", "wait... fold it. "])
def test_a_task_of_any_length_ends_with_the_stops_that_lerobot_gives_it(plain, task):
    assert_same_chunk(plain.lerobot, plain.bundle, task, plain.seen[0])


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("fold it...", "reword it"),
        ("go to <point>7, 30</point>", "reword it"),
        ("fold <|placeholder|>", "reword it"),
        ("fold <|action|>", "special token"),
        ("fold <|propri|>", "special token"),
        ("7" * 49, "expected a prompt of at most"),
    ],
)
def test_a_task_that_lerobot_would_read_otherwise_is_refused(plain, task, message):
    policy = actuon.Policy(plain.bundle, backend="cpu")
    with policy, pytest.raises(actuon.Error, match=message):
        policy.reset(task=task)


def test_a_nan_in_the_state_is_refused_and_not_taken_for_an_absent_joint(plain):
    seen = plain.seen[0] | {"observation.state": np.full(6, np.nan, np.float32)}
    with actuon.Policy(plain.bundle, backend="cpu") as policy:
        policy.reset(task="fold it")
        with pytest.raises(actuon.Error, match="observation.state"):
            policy.predict_chunk(seen)


def test_what_lerobot_itself_saves_is_loaded_with_a_base_in_the_published_layout(plain, tmp_path):
    folder = shutil.copytree(plain.checkpoint.with_name("lerobot"), tmp_path / "trained")
    with editing(folder / BASE) as base:
        base |= base.pop("text_config") | {"model_type": "qwen2_5_vl", "vocab_size": 1024}
    with contextlib.chdir(folder):
        trained = get_policy_class("wall_x").from_pretrained(folder, strict=True)
    (folder / "model.safetensors").unlink()
    trained.save_pretrained(folder)
    types = {each.dtype for each in load_file(folder / "model.safetensors").values()}
    assert types == {torch.bfloat16, torch.float32}

    ours = Original(folder, task="fold it").policy
    theirs = dict(trained.named_parameters()) | dict(trained.named_buffers())
    loaded = dict(ours.named_parameters()) | dict(ours.named_buffers())
    assert loaded.keys() == theirs.keys()
    for name, tensor in loaded.items():
        assert tensor.equal(theirs[name].float()), name


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"prediction_mode": "fast"}, "prediction_mode: .*'diffusion', got 'fast'"),
        ("config.json", {"max_action_dim": 9}, "max_action_dim: expected 8, as in dof_config"),
        ("config.json", {"max_state_dim": 9}, "max_state_dim: expected 7, as in agent_pos_config"),
        ("config.json", {"chunk_size": 700}, "chunk_size: .* 700 .* to 768 tokens"),
        (BASE, {"agent_pos_config": None}, "agent_pos_config of stand-in-qwen: .*got none"),
        (BASE, {"use_lora": True}, "use_lora of stand-in-qwen: expected false"),
        (BASE, {"num_experts": 1}, "num_experts of stand-in-qwen: expected at least 2, got 1"),
        (BASE, {"layer_types": ["sliding_attention"] * 2}, "use_sliding_window of stand-in-qwen"),
    ],
)
def test_a_setting_that_cannot_be_served_is_refused(saved, tmp_path, file, changes, message):
    folder = shutil.copytree(saved, tmp_path / "checkpoint")
    with editing(folder / file) as config:
        text = config.get("text_config", {})
        (text if changes.keys() <= text.keys() else config).update(changes)
    with pytest.raises(actuon.Error, match=message):
        Original(folder)


def test_a_tokenizer_without_the_policys_tokens_is_refused(saved, tmp_path):
    CASES["eo1-reduced"].save_backbone(tmp_path)
    with pytest.raises(actuon.Error, match=r"expected the added token <\|action\|>"):
        Original(saved, tokenizer=tmp_path / REDUCED.backbone_name)


@pytest.mark.full
@pytest.mark.parametrize("name", VARIANTS)
def test_other_settings_give_lerobots_actions(name, tmp_path):
    case, options = VARIANTS[name]
    exported = qwen_policies.exported(case, tmp_path, **options)
    qwen_policies.assert_gives_lerobots_actions(exported, "cpu")


@pytest.mark.full
def test_without_its_task_step_no_stop_is_added_or_taken(plain, tmp_path):
    folder = shutil.copytree(plain.checkpoint, tmp_path / "checkpoint")
    with editing(folder / "policy_preprocessor.json") as saved:
        saved["steps"] = [each for each in saved["steps"] if "wall_x" not in each["registry_name"]]
    with editing(folder / "config.json") as config:
        config["vision_attn_implementation"] = "varlen"
    export_policy(folder, tmp_path / "policy.actuon")
    with editing(folder / "config.json") as config:
        config["vision_attn_implementation"] = "auto"
    lerobot = qwen_policies.QwenLeRobot(folder, tmp_path / "lerobot")
    for task in ("fold it", "fold it.", "fold it..."):
        assert_same_chunk(lerobot, tmp_path / "policy.actuon", task, plain.seen[0])


@pytest.mark.full
def test_a_16_bit_bundle_is_within_its_rounding(tmp_path):
    qwen_policies.assert_within_rounding(qwen_policies.exported(REDUCED, tmp_path, dtype="bf16"))


@pytest.mark.full
def test_the_standard_case_has_the_published_count_of_weights(tmp_path):
    case = CASES["wall_x"]
    case.save_backbone(tmp_path)
    with without_weights():
        policy = find_recipe("wall_x")(case.make_config(), Pretrained(tmp_path)).make_policy()
    assert round(sum(each.numel() for each in policy.parameters()) / 1e9, 2) == 4.22
