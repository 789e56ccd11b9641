"""A policy with its robot, and a checkpoint of it."""

import dataclasses
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_IMAGE, OBS_IMAGES, OBS_STATE
from numpy.typing import NDArray
from torch import nn
from torchvision.models.resnet import BasicBlock, Bottleneck
from torchvision.ops.misc import FrozenBatchNorm2d

from actuon.export.samples import Observation, smooth_frame, vector_in_range

# Each statistic's distance from the mean, in standard deviations.
_PERCENTILES = {"min": -2.6, "q01": -2.3, "q10": -1.3, "q90": 1.2, "q99": 2.1, "max": 2.9}
_BATCH_NORMS: tuple[Any, ...] = (nn.BatchNorm2d, FrozenBatchNorm2d)


@dataclass(frozen=True)
class Case:
    """An ACT and its robot. Another type of policy is a subclass."""

    policy_type: ClassVar[str] = "act"

    cameras: Mapping[str, tuple[int, int]]
    """Each camera's height and width, by the last part of its name."""
    joints: int = 6
    has_state: bool = True
    environment_size: int = 0
    still_joints: tuple[int, ...] = ()
    """Those that never moved in training, and so have no spread."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of the policy's configuration."""
    shapes_only: bool = field(default=False, kw_only=True)
    """Large weights may be nearly all zeros, which take no disk. That is enough to count costs."""

    def input_features(self) -> dict[str, PolicyFeature]:
        features = {}
        if self.has_state:
            features[OBS_STATE] = PolicyFeature(FeatureType.STATE, (self.joints,))
        if self.environment_size:
            features[OBS_ENV_STATE] = PolicyFeature(FeatureType.ENV, (self.environment_size,))
        for camera, size in self.cameras.items():
            features[f"{OBS_IMAGES}.{camera}"] = PolicyFeature(FeatureType.VISUAL, (3, *size))
        return features

    def make_config(self) -> PreTrainedConfig:
        config_class = PreTrainedConfig.get_choice_class(self.policy_type)
        settings = dict(self.settings)
        if any(
            each.name == "pretrained_backbone_weights" for each in dataclasses.fields(config_class)
        ):
            settings["pretrained_backbone_weights"] = None
        return config_class(
            input_features=self.input_features(),
            output_features={ACTION: PolicyFeature(FeatureType.ACTION, (self.joints,))},
            device="cpu",
            push_to_hub=False,
            **settings,
        )

    def randomise(self, policy: nn.Module) -> None:
        _randomise(policy)

    def save_policy(self, config: PreTrainedConfig, folder: Path) -> None:
        policy = get_policy_class(self.policy_type)(config)
        self.randomise(policy)
        policy.save_pretrained(folder)

    def make_processors(self, config: PreTrainedConfig) -> tuple[Any, Any]:
        statistics = {
            name: {key: torch.from_numpy(value) for key, value in _statistics(self, name).items()}
            for name in (*config.input_features, ACTION)
        }
        preprocessor, postprocessor = make_pre_post_processors(config, dataset_stats=statistics)
        return preprocessor, postprocessor


def make_checkpoint(case: Case, folder: Path, seed: int = 0) -> None:
    """Saves the policy and its processors as LeRobot's training does."""
    config = case.make_config()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        case.save_policy(config, folder)
    for processor in case.make_processors(config):
        processor.save_pretrained(folder)


def make_observation(case: Case, seed: int) -> Observation:
    """What the case's robot might see: uint8 HWC frames and float32 vectors."""
    random = np.random.default_rng(seed)
    observation: Observation = {}
    for name, feature in case.input_features().items():
        if feature.type is FeatureType.VISUAL:
            _, height, width = feature.shape
            observation[name] = smooth_frame(height, width, random)
        else:
            observation[name] = vector_in_range(feature.shape, _statistics(case, name), random)
    return observation


def _statistics(case: Case, name: str) -> dict[str, NDArray[np.float32]]:
    """Joints are in degrees and pixels run from 0 to 1. No two features are alike."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if name.startswith(OBS_IMAGE):
        mean, deviation = random.uniform(0.4, 0.55, (3, 1, 1)), random.uniform(0.15, 0.3, (3, 1, 1))
    elif name == OBS_ENV_STATE:
        size = case.environment_size
        mean, deviation = random.uniform(-0.5, 0.5, size), random.uniform(0.3, 1, size)
    else:
        mean, deviation = random.uniform(-60, 60, case.joints), random.uniform(10, 40, case.joints)
        deviation[list(case.still_joints)] = 0
    statistics = {"mean": mean, "std": deviation}
    statistics |= {key: mean + distance * deviation for key, distance in _PERCENTILES.items()}
    return {key: value.astype(np.float32) for key, value in statistics.items()}


def _randomise_bias(module: Any) -> None:
    if module.bias is not None:
        module.bias.normal_(std=0.1)


def _randomise(policy: nn.Module) -> None:
    """Leaves no tensor constant, and keeps every input's signal alive up to the action.

    PyTorch starts norms as the identity and some biases at zero, which would hide their loss.
    """
    for module in policy.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        elif isinstance(module, nn.Linear):
            module.weight.normal_(std=1 / math.sqrt(module.in_features))
            _randomise_bias(module)
        elif isinstance(module, nn.MultiheadAttention):
            module.in_proj_weight.normal_(std=1 / math.sqrt(module.embed_dim))
            module.in_proj_bias.normal_(std=0.1)
        elif isinstance(module, (nn.LayerNorm, nn.GroupNorm, *_BATCH_NORMS)):
            cast(Any, module).weight.uniform_(0.7, 1.3)
            _randomise_bias(module)
        if isinstance(module, _BATCH_NORMS):
            module.running_mean.normal_(std=0.1)
            module.running_var.uniform_(0.7, 1.3)

    # As in a trained network, a residual branch is weaker than its trunk. Otherwise features double
    # in variance with each block, and attention makes all tokens alike.
    for name, module in policy.named_modules():
        if isinstance(module, BasicBlock):
            module.bn2.weight *= 0.25
        elif isinstance(module, Bottleneck):
            module.bn3.weight *= 0.25
        elif isinstance(module, nn.MultiheadAttention) and name.endswith("self_attn"):
            module.out_proj.weight.mul_(0.5)
        elif isinstance(module, nn.Conv2d) and name.endswith(("downsample.0", "input_proj")):
            module.weight.mul_(0.5)
