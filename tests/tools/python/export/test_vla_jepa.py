"""VLA-JEPA gives LeRobot's actions, from raw frames and text."""

import pytest
import torch
from transformers import VJEPA2Config

import actuon
from actuon.export.original import Original
from actuon.export.standard_cases import CASES, make_checkpoint
from tests.tools.python.export import qwen_policies
from tests.tools.python.export.helpers import editing_json, editing_tensors
from tests.tools.python.export.qwen_policies import changed
from tests.tools.python.export.text_policies import FIXED_TASK

REDUCED = CASES["vla_jepa-reduced"]
VARIANTS = {
    "a gripper, no state, no resize, an embedding that grows": (
        changed(
            REDUCED,
            joints=7,
            has_state=False,
            settings={"resize_images_to": None},
            text={"vocab_size": len(REDUCED.tokenizer())},
        ),
        {},
    ),
    "fixed task": (REDUCED, {"task": FIXED_TASK}),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return qwen_policies.exported(REDUCED, tmp_path_factory.mktemp("vla_jepa"))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_it_gives_lerobots_actions_across_new_tasks_and_a_reset(plain, backend):
    qwen_policies.assert_gives_lerobots_actions(plain, backend)


def test_it_does_so_on_the_virtual_gpu(plain, vgpu_environment, tmp_path):
    qwen_policies.assert_gives_them_on_cuda(plain, vgpu_environment, tmp_path)


def test_the_tasks_have_three_lengths_and_each_input_moves_the_actions(plain):
    qwen_policies.assert_tasks_are_unpadded_and_untraced(plain)
    qwen_policies.assert_everything_matters(plain)


@pytest.mark.full
@pytest.mark.parametrize("name", VARIANTS)
def test_other_settings_give_lerobots_actions(name, tmp_path):
    case, options = VARIANTS[name]
    exported = qwen_policies.exported(case, tmp_path, **options)
    qwen_policies.assert_gives_lerobots_actions(exported, "cpu")
    with actuon.Policy(exported.bundle, backend="cpu") as policy:
        last = policy.joints[-1]
    assert ((last.minimum, last.maximum) == (-1, 1)) == (case.joints == 7)


@pytest.mark.full
def test_a_16_bit_bundle_is_within_its_rounding(tmp_path):
    qwen_policies.assert_within_rounding(qwen_policies.exported(REDUCED, tmp_path, dtype="bf16"))


@pytest.mark.parametrize("token", ["<|embodied_action|>", "<|image_pad|>"])
def test_a_task_with_a_token_that_would_move_the_others_is_refused(plain, token):
    refusal = pytest.raises(actuon.Error, match="special token")
    with actuon.Policy(plain.bundle, backend="cpu") as policy, refusal:
        policy.set_task(f"fold {token}")


def test_a_world_model_is_left_out_but_its_encoder_decides_the_prompt(tmp_path):
    make_checkpoint(REDUCED, tmp_path)
    with editing_json(tmp_path / "config.json") as config:
        config |= {"enable_world_model": True, "jepa_encoder_name": "encoder"}
    VJEPA2Config(tubelet_size=1).save_pretrained(tmp_path / "encoder")
    with editing_tensors(tmp_path / "model.safetensors") as weights:
        weights["model.video_encoder.weight"] = torch.ones(3)
        weights["model.video_predictor.weight"] = torch.ones(3)
    model = Original(tmp_path, task=FIXED_TASK).policy.model
    assert model.video_encoder is None
    assert model.replace_prompt.endswith("<|action_2|>")


def test_a_template_that_holds_the_task_twice_needs_a_fixed_one(tmp_path):
    template = "{instruction} {actions} {instruction} {e_actions}"
    make_checkpoint(changed(REDUCED, settings={"prompt_template": template}), tmp_path)
    with pytest.raises(actuon.Error, match=r"hold the task once.*--task"):
        Original(tmp_path)
    assert Original(tmp_path, task=FIXED_TASK).task == FIXED_TASK
