"""EO-1: Qwen2.5-VL, whose own layers turn noise into actions at the end of the prompt."""

import dataclasses
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.eo1 import modeling_eo1
from lerobot.policies.eo1.modeling_eo1 import EO1Policy
from lerobot.policies.eo1.processor_eo1 import EO1ConversationTemplateStep, EO1QwenProcessorStep
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_STATE
from torch import Tensor

from actuon import Error
from actuon.export.loops import repeat
from actuon.export.pretrained import Pretrained
from actuon.export.qwen_vl import QwenVl, only_step, traceable_frames
from actuon.export.recipe import Batch


class Eo1(QwenVl):
    own_steps = (EO1ConversationTemplateStep, EO1QwenProcessorStep)

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        if (steps := config.num_denoise_steps) < 1:
            raise Error(f"num_denoise_steps: expected at least 1, got {steps}")

    def make_policy(self) -> EO1Policy:
        config = dataclasses.replace(
            self.config,
            # With one, LeRobot does not download the base model.
            pretrained_path=self.pretrained.checkpoint,
            dtype="float32",
            attn_implementation="sdpa",
            gradient_checkpointing=False,
            force_fp32_autocast=False,
        )
        return EO1Policy(config).float()

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        self._processor = only_step(preprocessor, EO1QwenProcessorStep)._processor

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def tower(self, policy: Any) -> Any:
        return policy.model.vlm_backbone.model

    def tokenizer(self, policy: Any) -> Any:
        return self._processor.tokenizer

    def preprocess(self, preprocessor: Callable[[Batch], Batch], batch: Batch) -> Batch:
        with traceable_frames(self._processor):
            return super().preprocess(preprocessor, batch)

    def predict(self, policy: EO1Policy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        with mock.patch.object(modeling_eo1, "euler_integrate", _integrate):
            return super().predict(policy, batch, carried)


def _integrate(
    velocity_of: Callable[[Tensor, Tensor], Tensor], noise: Tensor, steps: int
) -> Tensor:
    """LeRobot's `euler_integrate`, as a loop that is traced once."""
    interval = -1.0 / steps

    def advance(sample: Tensor, time: Tensor) -> Tensor:
        return sample + interval * velocity_of(sample, time[None])

    return repeat(advance, noise, torch.tensor([1.0 + step * interval for step in range(steps)]))


RECIPE = Eo1
