"""GR00T gives LeRobot's actions, from raw frames and text."""

import dataclasses
import json

import numpy as np
import pytest
from lerobot.policies.groot.processor_groot import GrootN17ActionDecodeStep
from lerobot.policies.groot.utils import prepare_n1_7_language_batch

import actuon
from actuon.export.original import Original
from actuon.export.parameters import without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipes.groot import Groot, _formalising
from actuon.export.standard_cases import CASES, make_checkpoint
from actuon.export.standard_cases.case import _statistics
from actuon.export.standard_cases.groot import GrootCase
from actuon.export.standard_cases.vocabularies import qwen2
from actuon.export.text import PromptForm, compile_prompt
from tests.tools.python.export import qwen_policies
from tests.tools.python.export.helpers import (
    POSTPROCESSOR,
    PREPROCESSOR,
    STATE,
    editing_json,
    editing_tensors,
)
from tests.tools.python.export.qwen_policies import changed
from tests.tools.python.export.text.strings import seeded_strings
from tests.tools.python.export.text_policies import FIXED_TASK

REDUCED = CASES["groot-reduced"]
GROUPS = {"pose": range(9), "gripper": range(9, 10), "arm": range(10, 12)}


@dataclasses.dataclass(frozen=True)
class Grouped(GrootCase):
    """With NVIDIA's own statistics: a relative pose, an absolute gripper, and relative joints."""

    def make_processors(self, config):
        preprocessor, postprocessor = super().make_processors(config)
        whole = {"state": _statistics(self, STATE), "action": _statistics(self, "action")}
        growth = np.linspace(0.5, 1, 5)[:, None]
        reach = (whole["action"]["max"] - whole["action"]["min"]) / 2
        whole["relative_action"] = {"min": -growth * reach, "max": growth * reach}
        if config.action_decode_transform:
            whole["action"]["q01"][9], whole["action"]["q99"][9] = 0, 1
        saved = {
            kind: {
                name: {key: values[..., list(joints)].tolist() for key, values in entry.items()}
                for name, joints in GROUPS.items()
            }
            for kind, entry in whole.items()
        }
        forms = [
            {"rep": "RELATIVE", "type": "EEF", "format": "XYZ_ROT6D"},
            {"rep": "ABSOLUTE", "type": "NON_EEF"},
            {"rep": "RELATIVE", "type": "NON_EEF"},
        ]
        names = {"modality_keys": list(GROUPS)}
        layout = {"state": names, "action": names | {"action_configs": forms}}
        layout["action"]["delta_indices"] = list(range(5))
        pack = preprocessor.steps[2]
        pack.raw_stats, pack.modality_config = saved, layout
        pack.video_modality_keys, pack.video_horizon = ["wrist", "top"], 2
        postprocessor.steps[0] = GrootN17ActionDecodeStep(12, saved, layout, True, True)
        return preprocessor, postprocessor

    def save_policy(self, config, folder):
        # With this setting, LeRobot makes its processors only from a dataset.
        super().save_policy(dataclasses.replace(config, use_relative_actions=True), folder)


VARIANTS = {
    "relative groups, two frames of each camera, LIBERO's gripper": (
        changed(REDUCED, Grouped, joints=12, settings={"embodiment_tag": "libero_sim"}),
        {},
    ),
    "letter box, no attention by kind, LIBERO's gripper, a camera missing": (
        changed(
            REDUCED,
            cameras={"top": (30, 44), "spare": (30, 44)},
            settings={"embodiment_tag": "libero_sim", "num_inference_timesteps": 1},
            sizes={"use_alternate_vl_dit": False, "vl_self_attention_cfg": None},
            encoding={"letter_box_transform": True, "image_target_size": [36, 44]},
        ),
        {"without_cameras": ["observation.images.spare"]},
    ),
    "fixed task": (REDUCED, {"task": FIXED_TASK}),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return qwen_policies.exported(REDUCED, tmp_path_factory.mktemp("groot"))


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
    if isinstance(case, Grouped):
        with actuon.Policy(exported.bundle, backend="cpu") as policy:
            assert [joint.minimum for joint in policy.joints] == [None] * 9 + [-1, None, None]
        assert {action[9] for action in exported.actions} == {-1, 1}


@pytest.mark.full
def test_a_16_bit_bundle_is_within_its_rounding(tmp_path):
    qwen_policies.assert_within_rounding(qwen_policies.exported(REDUCED, tmp_path, dtype="bf16"))


def test_the_other_embodiments_weights_are_left_out(plain):
    weights = plain.lerobot.policy.state_dict()
    others = sum(each[1:].nbytes for name, each in weights.items() if name.endswith(".W"))
    saved = (plain.checkpoint / "model.safetensors").stat().st_size
    (line,) = (each for each in plain.progress if "constants:" in each)
    assert others > saved / 3
    assert 1e6 * float(line.split()[1]) < saved - others / 2


def test_a_task_is_cleaned_as_lerobot_cleans_it():
    tokenizer = qwen2()
    prompt = compile_prompt(tokenizer, PromptForm(1024, edits=_formalising()))
    tasks = [task.replace("\u03a3", "") for task in seeded_strings(300, 0)]
    tasks = [task for task in tasks if task] + ["\u0130 \u023a e\u0301 \U000f0000 Don't, STOP!"]
    cleaned = prepare_n1_7_language_batch(tasks, len(tasks), formalize_language=True)
    assert list(map(prompt._unpadded, tasks)) == tokenizer(cleaned)["input_ids"]


@pytest.mark.parametrize(
    ("task", "cause"),
    [("?!", "some text"), ("\u039f\u03a3", "U.03A3"), ("7" * 49, "at most 48 tokens, got 49")],
)
def test_a_task_that_a_bundle_cannot_follow_is_refused(plain, task, cause):
    refusal = pytest.raises(actuon.Error, match=cause)
    with actuon.Policy(plain.bundle, backend="cpu") as policy, refusal:
        policy.set_task(task)


@pytest.mark.parametrize(
    ("step", "setting", "cause"),
    [
        (3, {"use_albumentations": True}, "got use_albumentations"),
        (2, {"embodiment_tag": "gr1"}, "got gr1, for which LeRobot silently"),
    ],
)
def test_a_setting_that_a_bundle_cannot_follow_is_refused(tmp_path, step, setting, cause):
    make_checkpoint(REDUCED, tmp_path)
    with editing_json(tmp_path / PREPROCESSOR) as saved:
        saved["steps"][step]["config"] |= setting
    with pytest.raises(actuon.Error, match=cause):
        Original(tmp_path)


@pytest.mark.parametrize(("file", "feature"), [(PREPROCESSOR, STATE), (POSTPROCESSOR, "action")])
def test_missing_statistics_are_refused(tmp_path, file, feature):
    make_checkpoint(REDUCED, tmp_path)
    steps = json.loads((tmp_path / file).read_text())["steps"]
    (name,) = (step["state_file"] for step in steps if "state_file" in step)
    with editing_tensors(tmp_path / name) as statistics:
        del statistics[f"{feature}.max"]
    with pytest.raises(actuon.Error, match=f"{feature}: expected the statistics 'min' and 'max'"):
        Original(tmp_path)


@pytest.mark.full
def test_the_standard_case_has_the_published_number_of_weights(tmp_path):
    case = CASES["groot"]
    case.save_backbone(tmp_path)
    with without_weights():
        policy = Groot(case.make_config(), Pretrained(tmp_path)).make_policy()
    assert round(sum(weight.numel() for weight in policy.parameters()) / 1e6) == 3144
