"""FastWAM on Wan 2.2's video transformer of 5 billion weights, and reduced."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from actuon.export.standard_cases.wan import REDUCED_TEXT_ENCODER, REDUCED_VAE, WanCase


@dataclass(frozen=True)
class FastWamCase(WanCase):
    policy_type: ClassVar[str] = "fastwam"
    frozen_names: ClassVar[tuple[str, ...]] = ("model.text_encoder.", "model.vae.")

    video: Mapping[str, Any] = field(default_factory=dict)
    """What differs from LeRobot's sizes of the video transformer."""
    action: Mapping[str, Any] = field(default_factory=dict)
    """And of the expert."""

    def gains(self) -> dict[str, float]:
        return {"ffn.2": 0.5, "time_projection.1": 0.5, "attn.o": 2}

    def stored_type(self) -> torch.dtype:
        return torch.float32 if self.video else torch.bfloat16

    def make_config(self) -> Any:
        from lerobot.policies.fastwam import configuration_fastwam as defaults

        ours = {
            "action_dim": self.joints,
            "proprio_dim": self.joints if self.has_state else None,
            "tokenizer_model_id": f"{self.backbone_name}/tokenizer",
            "base_model_id": None,
            "video_dit_config": defaults.default_video_dit_config(self.joints) | {**self.video},
            "action_dit_config": defaults.default_action_dit_config(self.joints) | {**self.action},
        }
        return WanCase.make_config(replace(self, settings=ours | {**self.settings}))

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if name.endswith("modulation"):
            return 0, 0.3
        return super()._distribution(policy, name, weight)


_REDUCED = {"ffn_dim": 24, "freq_dim": 16, "text_dim": 32, "num_heads": 2, "num_layers": 2}

CASES = {
    "fastwam": FastWamCase({"top": (224, 224), "wrist": (224, 224)}),
    # LeRobot sorts the cameras by name, and gives each half the width.
    "fastwam-reduced": FastWamCase(
        {"wrist": (64, 56), "top": (64, 40)},
        settings={
            "image_size": (64, 96),
            "action_horizon": 4,
            "n_action_steps": 3,
            "num_video_frames": 5,
            "action_video_freq_ratio": 1,
            "num_inference_steps": 3,
            "tokenizer_max_len": 32,
            "prompt_template": "Task: {task}",
        },
        text_encoder=REDUCED_TEXT_ENCODER,
        vae=REDUCED_VAE,
        video=_REDUCED | {"hidden_dim": 256},
        action=_REDUCED | {"hidden_dim": 32},
    ),
}
