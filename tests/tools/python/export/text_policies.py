"""Cases of the policies that read text, and LeRobot's episodes with them."""

import contextlib
import dataclasses
import json
import re
import shutil
from collections import deque
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from lerobot.configs import RTCAttentionSchedule
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.molmoact2 import processor_molmoact2
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.policies.rtc.relative import reanchor_relative_rtc_prefix
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.processor import NormalizerProcessorStep, RelativeActionsProcessorStep
from lerobot.utils.constants import ACTION
from safetensors.torch import load_file, save_file
from transformers import CLIPConfig, CLIPModel, InternVLConfig, InternVLModel

from actuon.export import export_policy
from actuon.export.draws import recording, supplying
from actuon.export.paligemma import SIZES, resized
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import CASES, make_checkpoint, make_observation
from actuon.export.whole_levels import without_ties
from tests.tools.python.export.helpers import LeRobot

TYPES = ("smolvla", "pi0", "pi05", "multi_task_dit", "xvla", "evo1", "molmoact2")
SPARE = "observation.images.spare"

# Of three lengths in tokens, none of which export traces.
TASKS = ("fold it", "put the Blue_cup\nin a bowl ", "stack the cube on the bowl, café\n")
FIXED_TASK = TASKS[1]


class Variant(NamedTuple):
    case: object
    options: dict


def variant(policy_type, robot=(), options=(), **settings):
    """Where cameras are optional, the robot lacks the second of three."""
    case, options = CASES[f"{policy_type}-reduced"], dict(options)
    if policy_type not in ("multi_task_dit", "evo1", "molmoact2"):
        top, wrist = case.cameras.items()
        case = dataclasses.replace(case, cameras=dict([top, ("spare", (20, 20)), wrist]))
        options["without_cameras"] = [SPARE]
    case = dataclasses.replace(case, settings=case.settings | settings, **dict(robot))
    return Variant(case, options)


RELATIVE = {
    "use_relative_actions": True,
    "action_feature_names": ["pan", "lift", "elbow", "gripper", "roll"],
}

FLOAT32 = {name: variant(name) for name in TYPES} | {
    "smolvla, ALOHA, empty camera, image tokens, long prefix, half the expert": variant(
        "smolvla",
        {"joints": 14},
        adapt_to_pi_aloha=True,
        max_state_dim=16,
        max_action_dim=14,
        empty_cameras=1,
        add_image_special_tokens=True,
        prefix_length=60,
        num_expert_layers=1,
        pad_language_to="max_length",
        load_vlm_weights=True,
        compile_model=True,
        rtc_config=RTCConfig(True, RTCAttentionSchedule.EXP, 4.0, 4),
    ),
    "smolvla, self-attention, one step": variant(
        "smolvla",
        attention_mode="self_attn",
        num_steps=1,
        # In one step, a weight of 1 lands on the previous actions, and any more overshoots.
        rtc_config=RTCConfig(max_guidance_weight=1.0),
    ),
    "pi0, relative, empty camera": variant(
        "pi0",
        empty_cameras=1,
        rtc_config=RTCConfig(False, RTCAttentionSchedule.ONES, 2.0, 3),
        **RELATIVE,
    ),
    "pi05, relative, trained in bfloat16": variant(
        "pi05", dtype="bfloat16", compile_model=True, gradient_checkpointing=True, **RELATIVE
    ),
    "multi_task_dit, DDIM, own encoders, resized, learned positions": variant(
        "multi_task_dit",
        noise_scheduler_type="DDIM",
        prediction_type="sample",
        use_separate_rgb_encoder_per_camera=True,
        image_resize_shape=(26, 31),
        use_rope=False,
        use_positional_encoding=True,
        tokenizer_padding="longest",
    ),
    "multi_task_dit, Euler, one tick": variant(
        "multi_task_dit", objective="flow_matching", num_integration_steps=3, n_obs_steps=1
    ),
    "multi_task_dit, RK4, no camera": variant(
        "multi_task_dit",
        {"cameras": {}},
        objective="flow_matching",
        integration_method="rk4",
        num_integration_steps=2,
        num_layers=1,
    ),
    "xvla, ee6d, unscaled, empty camera, projections for each domain, trained in bfloat16": variant(
        "xvla",
        {"joints": 20, "domain": 0},
        action_mode="ee6d",
        max_state_dim=20,
        normalization_mapping={},
        empty_cameras=1,
        max_len_seq=128,
        use_hetero_proj=True,
        dtype="bfloat16",
    ),
    "xvla, auto, no state, no resize, no soft prompts, one step": variant(
        "xvla",
        {"joints": 5, "has_state": False, "cameras": {"top": (20, 28), "spare": (20, 28)}},
        action_mode="auto",
        use_proprio=False,
        resize_imgs_with_padding=None,
        len_soft_prompts=0,
        num_denoising_steps=1,
    ),
    "xvla, two SO-101 arms": variant(
        "xvla", {"joints": 12}, action_mode="so101_bimanual", max_state_dim=20, depth=1
    ),
}
FIXED = {f"{name}, fixed": variant(name, options={"task": FIXED_TASK}) for name in TYPES}
BFLOAT16 = {f"{name}, bf16": variant(name, options={"dtype": "bf16"}) for name in TYPES}
VARIANTS = FLOAT32 | FIXED | BFLOAT16


class TextLeRobot(LeRobot):
    """LeRobot's own loader and processors, in float32. It finds the stand-ins by their path."""

    def __init__(self, checkpoint, scratch):
        folder = shutil.copytree(checkpoint, scratch)
        config = PreTrainedConfig.from_pretrained(folder)
        self.rtc_config = getattr(config, "rtc_config", None) or RTCConfig()
        config.rtc_config, config.compile_model, config.load_vlm_weights = None, False, False
        if config.type == "xvla":
            config.dtype = "float32"
        config.vlm_dtype = config.model_dtype = "float32"
        kind = get_policy_class(config.type)
        with contextlib.chdir(folder), contextlib.ExitStack() as stack:
            if (folder / SIZES).exists():
                stack.enter_context(resized(kind, json.loads((folder / SIZES).read_text())))
            if name := getattr(config, "text_encoder_name", None):
                CLIPModel(CLIPConfig.from_pretrained(name)).save_pretrained(name)
            if config.type == "evo1":
                name = config.vlm_model_name
                InternVLModel(InternVLConfig.from_pretrained(name)).save_pretrained(name)
            if config.type == "molmoact2":
                # The policy loads its base model's weights first. Only training tokenises actions.
                weights = load_file("model.safetensors")
                weights = {name.removeprefix("model."): each for name, each in weights.items()}
                save_file(weights, f"{config.checkpoint_path}/model.safetensors")
                unused = dict.fromkeys(("UniversalActionProcessor", "require_package"), mock.Mock())
                stack.enter_context(mock.patch.multiple(processor_molmoact2, **unused))
            self.policy = kind.from_pretrained(folder, config=config, strict=True).float()
            self.preprocessor, self.postprocessor = make_pre_post_processors(config, str(folder))
        self.is_relative = getattr(config, "use_relative_actions", False)
        scaling = next(step for step in self.postprocessor.steps if hasattr(step, "norm_map"))
        ones, unnormalise = torch.ones(scaling.features[ACTION].shape), scaling._normalize_action
        joints = getattr(config, "postprocess_action_dim", None) or config.action_feature.shape[0]
        self.spread = (unnormalise(ones, True) - unnormalise(0 * ones, True))[:joints].numpy()
        self.task = None
        self._planned = deque()

    def reset(self):
        super().reset()
        self._planned.clear()

    def step(self, observation):
        if not self.is_relative:
            return super().step(observation)
        if not self._planned:
            chunk = self.predict_chunk(observation)
            self._planned.extend(chunk[: self.policy.config.n_action_steps])
        return self._planned.popleft()

    def first_chunk(self, observation, task, noise):
        """The actions that an episode starts with."""
        self.reset()
        self.task = task
        with supplying(noise):
            return np.stack(
                [self.step(observation) for _ in range(self.policy.config.n_action_steps)]
            )

    def guided_chunk(self, first, second, played, delay):
        """As `lerobot-rollout` does it: two chunks in robot units, and the second's draws."""
        normalised = self.policy.predict_action_chunk(self._batch(first))
        earlier = self.postprocessor(normalised.clone())[0]
        batch, previous = self._batch(second), normalised[0, played:]
        if self.is_relative:
            steps = {type(step): step for step in self.preprocessor.steps}
            relative = steps[RelativeActionsProcessorStep]
            state, normaliser = relative.get_cached_state(), steps[NormalizerProcessorStep]
            previous = reanchor_relative_rtc_prefix(
                earlier[played:], state, relative, normaliser, "cpu"
            )
        if self.policy.name == "molmoact2":
            # A bundle is given the actions that were sent, which the postprocessor had clamped.
            previous = previous.clamp(-1, 1)
        if getattr(self.policy.config, "adapt_to_pi_aloha", False):
            previous = self.policy._pi_aloha_encode_actions_inv(previous[None].clone())[0]
        self.policy.config.rtc_config = dataclasses.replace(self.rtc_config, enabled=True)
        self.policy.init_rtc_processor()
        with recording() as noise:
            chunk = self.policy.predict_action_chunk(
                batch, prev_chunk_left_over=previous, inference_delay=delay
            )
        self.policy.config.rtc_config = None
        return earlier.numpy(), self.postprocessor(chunk)[0].numpy(), noise

    def rms(self, actions, others):
        return np.sqrt(np.mean((np.subtract(actions, others) / self.spread) ** 2))

    def _batch(self, observation):
        copies = {name: values.copy() for name, values in observation.items()}
        return self.preprocessor(prepare_observation_for_inference(copies, "cpu", self.task))


def observations_without_ties(case, checkpoint, seeds):
    observations = [make_observation(case, seed) for seed in seeds]
    if case.policy_type in ("evo1", "molmoact2"):
        recipe = find_recipe(case.policy_type)(case.make_config(), Pretrained(checkpoint))
        for seen in observations:
            for name in seen.keys() & recipe.config.image_features:
                seen[name] = without_ties(seen[name], recipe.own_resize().rounded)
    return observations


def acted_out(lerobot, scripts):
    """Gives the episodes, in which each observation has its draws, and LeRobot's actions."""
    episodes, actions = [], []
    generator = torch.Generator().manual_seed(1)
    for script in scripts:
        lerobot.reset()
        episodes.append([])
        for event in script:
            if isinstance(event, str):
                lerobot.task = event
                episodes[-1].append(event)
                continue
            with recording(generator) as noise:
                actions.append(lerobot.step(event))
            episodes[-1].append((event, noise))
    return episodes, actions


class Exported:
    """A variant's bundle, and what LeRobot draws and does in two episodes.

    An episode holds ticks, each an observation and its draws, and the tasks that come between.
    """

    def __init__(self, chosen, folder):
        case, options = chosen
        self.checkpoint, self.bundle = folder / "checkpoint", folder / "policy.actuon"
        make_checkpoint(case, self.checkpoint)
        self.progress = []
        export_policy(self.checkpoint, self.bundle, progress=self.progress.append, **options)
        self.lerobot = TextLeRobot(self.checkpoint, folder / "lerobot")

        self.seen = observations_without_ties(case, self.checkpoint, range(100, 111))
        for observation in self.seen:
            observation.pop(SPARE, None)
        self.tasks = [options.get("task", task) for task in TASKS]
        # The task changes, and the reset comes, within a chunk.
        scripts = [
            [self.tasks[0], *self.seen[:2], self.tasks[1], *self.seen[2:7]],
            [self.tasks[2], *self.seen[7:]],
        ]
        self.episodes, self.actions = acted_out(self.lerobot, scripts)
        self.ticks = [each for events in self.episodes for each in events if len(each) == 2]

    def play(self, policy):
        actions = []
        for task, *events in self.episodes:
            policy.reset(task=task)
            for event in events:
                if isinstance(event, str):
                    policy.set_task(event)
                else:
                    actions.append(policy.step(*event))
        return actions

    def rms_limit(self):
        """Twice the error of the graph with its factors rounded, as export measured it."""
        return float(re.search(r"RMS error .* limit (\S+)", "\n".join(self.progress))[1])
