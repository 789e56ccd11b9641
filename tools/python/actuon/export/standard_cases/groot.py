"""GR00T N1.7, and reduced."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from actuon.export.standard_cases.qwen_vl import QWEN3_REDUCED, QwenVlCase

BASE = "stand-in-base"


@dataclass(frozen=True)
class GrootCase(QwenVlCase):
    policy_type: ClassVar[str] = "groot"

    sizes: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the base model's configuration."""
    encoding: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the step that resizes the frames."""

    def gains(self) -> dict[str, float]:
        # Actions are clipped at one normalised unit, and the noise that they start from is wider.
        return {"language_model.*o_proj": 0.3, "attn.proj": 0.5, "net.2": 0.5, "norm1.linear": 0.3}

    def make_config(self) -> Any:
        return replace(super().make_config(), base_model_path=BASE)

    def save_backbone(self, folder: Path) -> None:
        from lerobot.policies.groot.groot_n1_7 import GR00TN17Config

        super().save_backbone(folder)
        sizes = GR00TN17Config(model_name=self.backbone_name, **self.sizes)
        sizes.save_pretrained(folder / BASE)

    def make_processors(self, config: Any) -> tuple[Any, Any]:
        preprocessor, postprocessor = super().make_processors(config)
        (step,) = (each for each in preprocessor.steps if hasattr(each, "model_name"))
        vars(step).update(self.encoding, model_name=self.backbone_name)
        return preprocessor, postprocessor

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if name.endswith((".W", ".b")):
            return 0, 1 / math.sqrt(weight.shape[1]) if name.endswith("W") else 0.1
        return super()._distribution(policy, name, weight)


_LAYERS = {"positional_embeddings": None, "dropout": 0.2, "num_attention_heads": 1}

CASES = {
    "groot": GrootCase({"top": (480, 640), "wrist": (480, 640)}),
    "groot-reduced": GrootCase(
        {"wrist": (30, 44), "top": (30, 44)},
        joints=7,
        settings={"chunk_size": 6, "n_action_steps": 3, "max_state_dim": 12, "max_action_dim": 12},
        sizes={
            "select_layer": 2,
            "backbone_embedding_dim": 64,
            "max_state_dim": 12,
            "max_action_dim": 12,
            "action_horizon": 6,
            "hidden_size": 24,
            "input_embedding_dim": 48,
            "max_seq_len": 8,
            "num_inference_timesteps": 2,
            "attend_text_every_n_blocks": 2,
            "diffusion_model_cfg": _LAYERS
            | {
                "num_layers": 3,
                "attention_head_dim": 48,
                "output_dim": 24,
                "interleave_self_attention": True,
            },
            "vl_self_attention_cfg": _LAYERS | {"num_layers": 1, "attention_head_dim": 64},
        },
        encoding={"image_target_size": [24, 24], "image_crop_size": [21, 21]},
        **QWEN3_REDUCED,
    ),
}
