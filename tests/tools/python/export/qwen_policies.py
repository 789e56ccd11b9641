"""The policies on Qwen-VL as LeRobot's own loaders and processors run them, in float32."""

import contextlib
import shutil
from collections import deque
from types import SimpleNamespace
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.groot import groot_n1_7
from lerobot.policies.vla_jepa import modeling_vla_jepa
from lerobot.policies.wall_x import modeling_wall_x
from safetensors.torch import save_file
from transformers import Qwen3VLConfig, Qwen3VLForConditionalGeneration

import actuon
from actuon.export.draws import recording
from actuon.export.standard_cases.case import _statistics
from tests.tools.python.export import text_policies
from tests.tools.python.export.helpers import LIMIT, play_on_cuda
from tests.tools.python.export.text_policies import TASKS, Exported, TextLeRobot, Variant


class _TorchWithoutBfloat16:
    bfloat16 = torch.float32

    def __getattr__(self, name):
        return getattr(torch, name)


@contextlib.contextmanager
def _in_float32():
    """No setting keeps VLA-JEPA or Wall-X from bfloat16."""
    with (
        mock.patch.object(modeling_vla_jepa, "is_amp_available", lambda _: False),
        mock.patch.object(modeling_wall_x, "torch", _TorchWithoutBfloat16()),
    ):
        yield


class QwenLeRobot(TextLeRobot):
    """It finds the stand-ins by their path, and gives them the weights that LeRobot asks for."""

    def __init__(self, checkpoint, scratch):
        folder = shutil.copytree(checkpoint, scratch)
        config = PreTrainedConfig.from_pretrained(folder)
        with contextlib.chdir(folder):
            self.policy = getattr(self, f"_{config.type}")(folder, config).float()
            self.preprocessor, self.postprocessor = make_pre_post_processors(config, str(folder))
            for step in self.preprocessor.steps:
                getattr(step, "proc", None)
        self.is_relative = getattr(config, "use_relative_actions", False)
        robot = SimpleNamespace(joints=config.action_feature.shape[0], still_joints=())
        statistics = _statistics(robot, "action")
        is_standardised = config.normalization_mapping["ACTION"] == "MEAN_STD"
        extent = (statistics["max"] - statistics["min"]) / 2
        self.spread = statistics["std"] if is_standardised else extent
        self.task = None
        self._planned = deque()

    def _groot(self, folder, config):
        config.base_model_path, config.use_bf16 = str(folder / config.base_model_path), False
        sizes = groot_n1_7.GR00TN17Config.from_pretrained(config.base_model_path)
        groot_n1_7.GR00TN17(sizes, load_backbone_weights=False).save_pretrained(
            config.base_model_path
        )
        policy = get_policy_class("groot").from_pretrained(folder, config=config, strict=True)
        # LeRobot's needs dm-tree, only to move tensors to the device where they are.
        model = policy._groot_model
        model.prepare_input = lambda inputs: (model.backbone.prepare_input(inputs),) * 2
        return policy

    def _vla_jepa(self, folder, config):
        sizes = Qwen3VLConfig.from_pretrained(config.qwen_model_name)
        Qwen3VLForConditionalGeneration(sizes).save_pretrained(config.qwen_model_name)
        config.torch_dtype = "float32"
        return get_policy_class("vla_jepa").from_pretrained(folder, config=config, strict=True)

    def _eo1(self, folder, config):
        config.pretrained_path, config.dtype = folder, "float32"
        return get_policy_class("eo1").from_pretrained(folder, config=config, strict=True)

    def _wall_x(self, folder, config):
        save_file({}, f"{config.pretrained_name_or_path}/model.safetensors")
        policy = get_policy_class("wall_x")(config).float()
        return policy._load_as_safetensor(policy, folder / "model.safetensors", "cpu", True).eval()

    def step(self, observation):
        with _in_float32():
            return super().step(observation)

    def predict_chunk(self, observation):
        with _in_float32():
            return super().predict_chunk(observation)

    def prompt_length(self, task, observation):
        lengths = []
        tower = next(each for each in self.policy.modules() if hasattr(each, "embed_tokens"))
        with tower.embed_tokens.register_forward_pre_hook(
            lambda _, tokens: lengths.append(tokens[0].numel())
        ):
            self.task = task
            self.predict_chunk(observation)
        return lengths[0]


def changed(case, kind=None, **changes):
    """Each mapping but the cameras is added to the case's own."""
    merged = {
        key: vars(case)[key] | new
        for key, new in changes.items()
        if isinstance(new, dict) and key != "cameras"
    }
    return (kind or type(case))(**vars(case) | changes | merged)


def exported(case, folder, **options):
    with mock.patch.object(text_policies, "TextLeRobot", QwenLeRobot):
        return Exported(Variant(case, options), folder)


def assert_gives_lerobots_actions(case, backend):
    with actuon.Policy(case.bundle, backend=backend, timeout=600) as policy:
        assert case.lerobot.distance(case.play(policy), case.actions) <= LIMIT


def assert_same_chunk(lerobot, bundle, task, seen):
    lerobot.task = task
    with recording() as noise:
        expected = lerobot.predict_chunk(seen)
    with actuon.Policy(bundle, backend="cpu") as policy:
        policy.reset(task=task)
        assert lerobot.distance(policy.predict_chunk(seen, noise), expected) <= LIMIT


def assert_gives_them_on_cuda(case, environment, folder):
    result = play_on_cuda(case.bundle, case.episodes, environment, folder)
    assert case.lerobot.distance(result["actions"], case.actions) <= LIMIT
    assert result["faults"] == 0


def assert_tasks_are_unpadded_and_untraced(case):
    """Export traces a task of 48 tokens."""
    lengths = [case.lerobot.prompt_length(task, case.seen[0]) for task in (*TASKS, "1" * 48)]
    assert len(set(lengths)) == 4


def assert_everything_matters(case):
    chunk_of = case.lerobot.first_chunk
    (seen, noise), (other, other_noise), *_ = [tick for tick in case.ticks if tick[1]]
    changes = {name: (seen | {name: other[name]}, TASKS[0], noise) for name in seen}
    changes |= {task: (seen, task, noise) for task in TASKS[1:]}
    changes["draws"] = (seen, TASKS[0], other_noise)
    usual = chunk_of(seen, TASKS[0], noise)
    for what, call in changes.items():
        assert case.lerobot.rms(chunk_of(*call), usual) > 10 * LIMIT, what


def assert_within_rounding(case):
    with actuon.Policy(case.bundle, backend="cpu") as policy:
        assert case.lerobot.rms(case.play(policy), case.actions) <= case.rms_limit()
