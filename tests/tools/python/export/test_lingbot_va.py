"""LingBot-VA follows `select_action` past its first eviction, and across a reset."""

import contextlib
import json
import math
import re
import shutil
import subprocess
from unittest import mock

import numpy as np
import pytest
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.policies.lingbot_va.modeling_lingbot_va import LingBotVAPolicy
from lerobot.policies.utils import prepare_observation_for_inference
from torch import nn

import actuon
from actuon.export import export_policy
from actuon.export.draws import supplying
from actuon.export.original import Original
from actuon.export.parameters import without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from tests.tools.python.export import test_adapters
from tests.tools.python.export.helpers import LIMIT, LeRobot, play_on_cuda
from tests.tools.python.export.qwen_policies import changed
from tests.tools.python.export.text_policies import FIXED_TASK, TASKS, acted_out

REDUCED = CASES["lingbot_va-reduced"]
THREE_CAMERAS = {"head": (24, 30), "left": (20, 26), "right": (16, 16)}

VARIANTS = {
    "a T, flipped, guided actions, an early exit, every second frame": changed(
        REDUCED,
        cameras=THREE_CAMERAS,
        settings={
            "camera_layout": "robotwin_tshape",
            "height": 64,
            "image_hflip": True,
            "guidance_scale": 1.0,
            "action_guidance_scale": 2.0,
            "num_inference_steps": 4,
            "video_exec_step": 3,
            "action_per_frame": 8,
            "frame_chunk_size": 3,
            "attn_window": 5,
            "num_attention_heads": 2,
        },
    ),
    "no guidance, a window of one chunk, no video step, a camera that it does not read": changed(
        REDUCED,
        cameras=THREE_CAMERAS,
        settings={
            "obs_cam_keys": ["observation.images.right", "observation.images.head"],
            "guidance_scale": 1.0,
            "attn_window": 2,
            "video_exec_step": 1,
            "cross_attn_norm": False,
            "save_predicted_video": True,
        },
    ),
}


class LingBot(LeRobot):
    """LeRobot's own loaders, in float32. They find the stand-ins by their path."""

    def __init__(self, checkpoint, task=None):
        config = PreTrainedConfig.from_pretrained(checkpoint)
        config.dtype = "float32"
        self.policy = LingBotVAPolicy.from_pretrained(checkpoint, config=config, strict=True)
        with contextlib.chdir(checkpoint):
            self.policy._ensure_frozen_modules()
        self.preprocessor, self.postprocessor = make_pre_post_processors(config, str(checkpoint))
        ones = torch.ones(1, *config.action_feature.shape)
        self.spread = (self.postprocessor(ones) - self.postprocessor(0 * ones))[0].numpy()
        self.task = task

    def _batch(self, observation):
        return self.preprocessor(
            prepare_observation_for_inference(dict(observation), "cpu", self.task)
        )


class Exported:
    """A bundle, and what LeRobot draws and does in three episodes, each with its own task.

    The first has two chunks that evict, and a new task within it. The second ends within a chunk.
    """

    def __init__(self, case, folder, **options):
        self.checkpoint, self.bundle = folder / "checkpoint", folder / "policy.actuon"
        make_checkpoint(case, self.checkpoint)
        self.progress = []
        export_policy(self.checkpoint, self.bundle, progress=self.progress.append, **options)
        self.lerobot = LingBot(self.checkpoint)
        config = self.lerobot.policy.config
        self.length, self.first = config.chunk_size, config.chunk_size - config.action_per_frame
        tasks = [options.get("task", task) for task in TASKS]

        longest = self.first + self.length * (config.attn_window // 2) + 1
        seen = [make_observation(case, seed) for seed in range(100, 100 + longest)]
        seen = [{name: each[name] for name in config.obs_cam_keys} for each in seen]
        scripts = [
            [tasks[0], *seen[:2], tasks[1], *seen[2:]],
            [tasks[1], *seen[3 : self.first + 5]],
            [tasks[2], seen[-1]],
        ]
        self.episodes, self.actions = acted_out(self.lerobot, scripts)

    def play(self, backend):
        actions = []
        with actuon.Policy(self.bundle, backend=backend, timeout=600) as policy:
            for task, *events in self.episodes:
                policy.reset(task=task)
                for event in events:
                    if isinstance(event, str):
                        policy.set_task(event)
                    else:
                        actions.append(policy.step(*event))
        return actions

    def last_action(self, task, ticks):
        self.lerobot.reset()
        self.lerobot.task = task
        for observation, noise in ticks:
            with supplying(noise):
                action = self.lerobot.step(observation)
        return action


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Exported(REDUCED, tmp_path_factory.mktemp("lingbot_va"))


def recipe_of(case, folder):
    case.save_backbone(folder)
    return find_recipe("lingbot_va")(case.make_config(), Pretrained(folder))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_it_gives_lerobots_actions(plain, backend):
    assert plain.lerobot.distance(plain.play(backend), plain.actions) <= LIMIT


@pytest.mark.parametrize("episodes", [slice(1, 3), pytest.param(slice(3), marks=pytest.mark.full)])
def test_it_does_so_on_the_virtual_gpu(plain, episodes, vgpu_environment, tmp_path):
    result = play_on_cuda(plain.bundle, plain.episodes[episodes], vgpu_environment, tmp_path)
    expected = plain.actions[-len(result["actions"]) :]
    assert plain.lerobot.distance(result["actions"], expected) <= LIMIT
    assert result["faults"] == 0


def test_a_wrong_window_or_any_other_input_would_show_in_the_last_action(plain):
    ticks = [event for event in plain.episodes[0] if not isinstance(event, str)]
    config, usual = plain.lerobot.policy.config, plain.actions[len(ticks) - 1]
    assert len({len(plain.lerobot.policy._frozen["tokenizer"](t).input_ids) for t in TASKS}) == 3

    def altered(tick, seen=(), noise=None):
        one = ticks[tick][0] | dict(seen), noise or ticks[tick][1]
        return plain.last_action(TASKS[0], [*ticks[:tick], one, *ticks[tick + 1 :]])

    last, (other, (video, actions)) = len(ticks) - 1, ticks[0]
    others = {name: altered(last - 1, {name: other[name]}) for name in other}
    others["the video's draw"] = altered(last, noise=[video, ticks[last][1][1]])
    others["the actions' draw"] = altered(last, noise=[ticks[last][1][0], actions])
    others["task"] = plain.last_action(TASKS[1], ticks)
    for change in (-2, 2):
        config.attn_window += change
        others[f"window {change}"] = plain.last_action(TASKS[0], ticks)
        config.attn_window -= change
    for name, action in others.items():
        assert plain.lerobot.distance(action, usual) > 10 * LIMIT, name


def test_its_first_chunk_is_short_and_its_memory_stays_on_the_backend(plain, program):
    call = [program, "inspect", plain.bundle, "--json"]
    found = json.loads(subprocess.run(call, check=True, capture_output=True).stdout)
    assert (found["actions_in_first_chunk"], found["actions_per_chunk"]) == (4, 8)
    assert found["carried"] == [] and found["steps_per_task"] > 0
    with actuon.Policy(plain.bundle, backend="cpu") as policy:
        policy.reset(task=TASKS[0])
        chunk = policy.predict_chunk(*plain.episodes[0][1])
    assert plain.lerobot.distance(chunk, plain.actions[:4] + plain.actions[3:4] * 4) <= LIMIT
    with pytest.raises(actuon.Error, match="must run synchronously"):
        actuon.Policy(plain.bundle, control=actuon.Control(asynchronous=True))


def test_each_loop_copies_a_layers_keys_and_values_once(plain, program):
    call = [program, "inspect", plain.bundle, "--steps", "--json"]
    steps = json.loads(subprocess.run(call, check=True, capture_output=True).stdout)["steps"]
    copied = [step["output"]["shape"] for step in steps if step["operator"] == "copy"]
    # Three chunks of 12 tokens, less what is evicted, and for the actions with the imagined video.
    assert (copied.count([2, 32, 1, 128]), copied.count([1, 28, 1, 128])) == (4, 4)


def test_a_task_is_cleaned_as_in_lerobot_or_refused(plain):
    tick, task = plain.episodes[0][1], " cup\x1c\x1d&\u2003 bowl &\n"
    with actuon.Policy(plain.bundle, backend="cpu") as policy:
        policy.reset(task=task)
        assert plain.lerobot.distance(policy.step(*tick), plain.last_action(task, [tick])) <= LIMIT
        for entity in ("cup &amp; bowl", "&#65;"):
            with pytest.raises(actuon.Error, match="task: expected text that the bundle can clean"):
                policy.set_task(entity)


@pytest.mark.full
@pytest.mark.parametrize("name", VARIANTS)
def test_other_settings_give_lerobots_actions(name, tmp_path):
    case = Exported(VARIANTS[name], tmp_path)
    assert case.lerobot.distance(case.play("cpu"), case.actions) <= LIMIT


@pytest.mark.full
def test_a_fixed_task_gives_them_and_has_intermediates(program, tmp_path):
    side = tmp_path / "intermediates"
    case = Exported(REDUCED, tmp_path, task=FIXED_TASK, intermediates=side)
    assert case.lerobot.distance(case.play("cpu"), case.actions) <= LIMIT
    subprocess.run([program, "diff", case.bundle, "--intermediates", side], check=True)


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_in_16_bits_it_stays_within_rounding(dtype, tmp_path):
    case = Exported(REDUCED, tmp_path, dtype=dtype)
    limit = float(re.search(r"RMS error .* limit (\S+)", "\n".join(case.progress))[1])
    errors = np.subtract(case.play("cpu"), case.actions) / case.lerobot.spread
    assert np.sqrt(np.mean(errors**2)) <= limit


@pytest.mark.full
def test_an_adapter_is_merged_and_misses_umt5s_layers_of_the_same_names(plain, tmp_path):
    base, wan = plain.checkpoint, REDUCED.backbone_name
    with mock.patch.object(test_adapters, "lerobot_of", lambda *_: LingBot(base, task="up")):
        adapter = test_adapters.train(base, tmp_path / "adapter", target_modules=["to_v", "q"])
        unmerged = test_adapters.Unmerged(REDUCED, base, adapter)
    shutil.copytree(base / wan, adapter / wan, dirs_exist_ok=True)
    original = Original(adapter)
    original.task = "up"
    with supplying(unmerged.noise):
        assert plain.lerobot.distance(original.step(unmerged.seen), unmerged.actions) <= LIMIT


class WideHead(nn.Module):
    """As in the middle of the full autoencoder."""

    def forward(self, rows):
        heads = rows[None]
        attended = nn.functional.scaled_dot_product_attention(heads, heads.cos(), heads.sin())
        return attended[0]


def test_every_backend_computes_a_head_of_640(program, vgpu_environment, tmp_path):
    bundle = tmp_path / "wide.actuon"
    actuon.export(WideHead(), (torch.randn(1, 20, 640),), bundle)
    steps = subprocess.run([program, "inspect", bundle, "--steps"], capture_output=True).stdout
    assert b"attention" in steps and b"softmax" not in steps
    for backend in ("reference", "cpu", "cuda"):
        call = [program, "verify", bundle, "--backend", backend]
        subprocess.run(call, check=True, env=vgpu_environment)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("camera_layout", "tiles"),
        ("obs_cam_keys", ["observation.images.absent"]),
        ("obs_cam_keys", []),
        ("height", 40),
        ("patch_size", (2, 2, 2)),
        ("patch_size", (1, 4, 4)),
        ("frame_chunk_size", 1),
        ("attn_window", 1),
        ("action_per_frame", 6),
        ("video_exec_step", 0),
        ("action_num_inference_steps", 0),
        ("in_channels", 16),
        ("text_dim", 8),
        ("used_action_channel_ids", [0, 1]),
        ("used_action_channel_ids", [0, 1, 6]),
    ],
)
def test_a_setting_that_it_cannot_serve_is_refused(plain, setting, value):
    config = changed(REDUCED, settings={setting: value}).make_config()
    with pytest.raises(actuon.Error, match=f"^{setting}: expected"):
        find_recipe("lingbot_va")(config, Pretrained(plain.checkpoint)).make_policy()


def test_an_autoencoder_with_other_latents_is_refused(tmp_path):
    case = changed(REDUCED, vae=REDUCED.vae | {"temperal_downsample": [False, False, True]})
    with pytest.raises(actuon.Error, match=r"wan_pretrained_path: expected an autoencoder"):
        recipe_of(case, tmp_path)


def test_the_standard_case_has_wans_sizes_and_carries_14_chunks(tmp_path):
    recipe = recipe_of(CASES["lingbot_va"], tmp_path)
    with without_weights():
        policy = recipe.make_policy()
    weights = sum(map(torch.numel, policy.transformer.parameters()))
    assert math.isclose(weights, 5.09e9, rel_tol=0.005)
    assert recipe.carried()["values.29"] == (2, 14 * (128 + 16), 24, 128)
