"""VLA-JEPA: Qwen3-VL, and a diffusion transformer on some of its tokens. No world model runs."""

import dataclasses
from functools import partial
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.vla_jepa import processor_vla_jepa, qwen_interface
from lerobot.policies.vla_jepa.modeling_vla_jepa import VLAJEPAPolicy
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_STATE
from torch import Tensor
from transformers import (
    Qwen3VLConfig,
    Qwen3VLForConditionalGeneration,
    Qwen3VLProcessor,
    VJEPA2Config,
)

from actuon import Error
from actuon.export.framing import OwnResize
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.qwen_vl import QwenVl, giving

_WORLD_MODEL = ("model.video_encoder.", "model.video_predictor.")


class VlaJepa(QwenVl):
    own_final_steps = (
        processor_vla_jepa.ClipActionsProcessorStep,
        processor_vla_jepa.PreSnapGripperProcessorStep,
        processor_vla_jepa.BinarizeGripperProcessorStep,
    )

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        if (steps := config.num_inference_timesteps) < 1:
            raise Error(f"num_inference_timesteps: expected at least 1, got {steps}")

    def make_policy(self) -> VLAJEPAPolicy:
        config = dataclasses.replace(self.config, enable_world_model=False)
        if self.config.enable_world_model:
            # It decides how many action tokens the prompt has.
            encoder = self.pretrained.config(VJEPA2Config, config.jepa_encoder_name)
            config.jepa_tubelet_size = encoder.tubelet_size
        tower = Qwen3VLForConditionalGeneration._from_config(  # type: ignore[no-untyped-call]
            self.pretrained.config(Qwen3VLConfig, config.qwen_model_name),
            attn_implementation="sdpa",
        ).float()
        # New rows need no first values, for which `transformers` would read the old ones.
        tower.resize_token_embeddings = partial(tower.resize_token_embeddings, mean_resizing=False)
        processor = self.pretrained.processor(Qwen3VLProcessor, config.qwen_model_name)
        with mock.patch.multiple(
            qwen_interface,
            Qwen3VLForConditionalGeneration=giving(tower),
            AutoProcessor=giving(processor),
        ):
            policy = VLAJEPAPolicy(config)
        encode = policy.model._qwen_last_decoder_hidden

        def in_float32(inputs: Any) -> Any:
            with torch.autocast(device_type="cpu", enabled=False):
                return encode(inputs)

        policy.model._qwen_last_decoder_hidden = in_float32
        return policy

    def translated_weights(self, saved: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: each for name, each in saved.items() if not name.startswith(_WORLD_MODEL)}

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        kind = processor_vla_jepa.BinarizeGripperProcessorStep
        self._signs = [step.gripper_dim for step in postprocessor.steps if isinstance(step, kind)]

    def own_ranges(self) -> dict[int, tuple[float, float]]:
        return {
            joint: (-1, 1) for joint in self._signs if joint < self.config.action_feature.shape[0]
        }

    def features_read(self) -> set[str]:
        return {*self.config.image_features, *{OBS_STATE} & self.config.input_features.keys()}

    def own_resize(self) -> OwnResize | None:
        size = self.config.resize_images_to
        return None if size is None else OwnResize(Size(*size), stacks_first=False)

    def tower(self, policy: Any) -> Any:
        return policy.model.qwen.model.model

    def tokenizer(self, policy: Any) -> Any:
        return policy.model.qwen.processor.tokenizer


RECIPE = VlaJepa
