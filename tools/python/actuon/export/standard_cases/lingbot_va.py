"""LingBot-VA as LeRobot configures it for LIBERO, and reduced."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from actuon.export.standard_cases.wan import REDUCED_TEXT_ENCODER, REDUCED_VAE, WanCase


@dataclass(frozen=True)
class LingBotVaCase(WanCase):
    policy_type: ClassVar[str] = "lingbot_va"
    backbone_name: ClassVar[str] = "stand-in-lingbot"
    frozen_names: ClassVar[tuple[str, ...]] = ("vae.", "text_encoder.")

    has_state: bool = False

    def gains(self) -> dict[str, float]:
        return {"net.2": 0.5, "time_proj": 0.7, "conv2": 0.5}

    def stored_type(self) -> torch.dtype:
        return torch.bfloat16

    def make_config(self) -> Any:
        config = super().make_config()
        cameras = self.settings.get("obs_cam_keys", list(config.image_features))
        return replace(config, wan_pretrained_path=self.backbone_name, obs_cam_keys=cameras)

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if name.endswith("scale_shift_table"):
            return 0, 0.3
        return super()._distribution(policy, name, weight)


CASES = {
    "lingbot_va": LingBotVaCase({"image": (256, 256), "image2": (256, 256)}, joints=7),
    "lingbot_va-reduced": LingBotVaCase(
        {"top": (30, 44), "wrist": (20, 26)},
        joints=3,
        settings={
            "num_attention_heads": 1,
            "num_layers": 2,
            "ffn_dim": 24,
            "freq_dim": 16,
            "text_dim": REDUCED_TEXT_ENCODER["d_model"],
            "action_dim": 6,
            "used_action_channel_ids": [4, 0, 2],
            "height": 32,
            "width": 32,
            "frame_chunk_size": 2,
            "attn_window": 6,
            "num_inference_steps": 2,
            "action_num_inference_steps": 2,
            "max_sequence_length": 32,
        },
        text_encoder=REDUCED_TEXT_ENCODER,
        vae=REDUCED_VAE,
    ),
}
