"""EO-1 gives LeRobot's actions, from raw frames and text."""

import pytest

from actuon.export.standard_cases import CASES
from tests.tools.python.export import qwen_policies
from tests.tools.python.export.qwen_policies import changed
from tests.tools.python.export.text_policies import FIXED_TASK

REDUCED = CASES["eo1-reduced"]
VARIANTS = {
    "PyTorch's resize, one camera, one step": (
        changed(
            REDUCED,
            cameras={"top": (30, 44)},
            settings={"use_fast_processor": True, "num_denoise_steps": 1, "action_act": "silu"},
        ),
        {},
    ),
    "fixed task": (REDUCED, {"task": FIXED_TASK}),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return qwen_policies.exported(REDUCED, tmp_path_factory.mktemp("eo1"))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_it_gives_lerobots_actions_across_new_tasks_and_a_reset(plain, backend):
    assert plain.lerobot.preprocessor.steps[-2]._processor.image_processor.backend == "pil"
    qwen_policies.assert_gives_lerobots_actions(plain, backend)


def test_it_does_so_on_the_virtual_gpu(plain, vgpu_environment, tmp_path):
    qwen_policies.assert_gives_them_on_cuda(plain, vgpu_environment, tmp_path)


def test_the_tasks_have_three_lengths_and_each_input_moves_the_actions(plain):
    qwen_policies.assert_tasks_are_unpadded_and_untraced(plain)
    qwen_policies.assert_everything_matters(plain)


@pytest.mark.parametrize("task", ["", "7" * 48], ids=["all padding", "no padding"])
def test_the_shortest_and_the_longest_task_give_lerobots_chunk(plain, task):
    qwen_policies.assert_same_chunk(plain.lerobot, plain.bundle, task, plain.seen[0])


@pytest.mark.full
@pytest.mark.parametrize("name", VARIANTS)
def test_other_settings_give_lerobots_actions(name, tmp_path):
    case, options = VARIANTS[name]
    exported = qwen_policies.exported(case, tmp_path, **options)
    qwen_policies.assert_gives_lerobots_actions(exported, "cpu")


@pytest.mark.full
def test_a_16_bit_bundle_is_within_its_rounding(tmp_path):
    qwen_policies.assert_within_rounding(qwen_policies.exported(REDUCED, tmp_path, dtype="bf16"))
