"""Evo-1 on InternVL3-1B, and reduced."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import KEEPING_TOKENS_APART, TextCase

_BACKBONE = "stand-in-internvl"

# Those of Qwen2.5-0.5B, of whose 24 layers Evo-1 keeps 14.
_TEXT = {
    "model_type": "qwen2",
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "num_hidden_layers": 24,
    "vocab_size": 151674,
    "rope_theta": 1e6,
}
# The rest are InternViT-300M's, which `transformers` has by default.
_VISION = {"attention_bias": True, "image_size": 448, "patch_size": 14}


@dataclass(frozen=True)
class Evo1Case(TextCase):
    policy_type: ClassVar[str] = "evo1"
    backbone_name: ClassVar[str] = _BACKBONE

    vision: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the sizes of InternVL3-1B."""
    text: Mapping[str, Any] = field(default_factory=dict)
    state_gain: float = 8
    """The state is one token among many, and would be lost at the size of the others."""

    def gains(self) -> dict[str, float]:
        return KEEPING_TOKENS_APART | {
            "ff.2": 0.5,
            "attn.out_proj": 2,
            "state_encoder.fc2.linear": self.state_gain,
        }

    def make_config(self) -> Any:
        return replace(super().make_config(), vlm_model_name=_BACKBONE)

    def save_backbone(self, folder: Path) -> None:
        tokenizer = vocabularies.qwen2(["<img>", "</img>", "<IMG_CONTEXT>"])
        tokenizer.save_pretrained(folder / _BACKBONE)
        vision: dict[str, Any] = _VISION | {**self.vision}
        config = {
            "model_type": "internvl",
            "image_token_id": tokenizer.convert_tokens_to_ids("<IMG_CONTEXT>"),
            # Each token stands for four patches.
            "image_seq_length": (vision["image_size"] // vision["patch_size"] // 2) ** 2,
            "text_config": _TEXT | {**self.text},
            "vision_config": vision,
        }
        (folder / _BACKBONE / "config.json").write_text(json.dumps(config, indent=2))

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if "lambda_" in name:
            return 0.5, 0.1
        if name.endswith(("embed_tokens.weight", "cls_token", "position_embeddings")):
            return 0, 0.5
        if "action_head" in name and weight.ndim == 3:
            # A matrix for each category, with its inputs first.
            return 0, 1 / math.sqrt(weight.shape[1])
        return super()._distribution(policy, name, weight)


CASES = {
    "evo1": Evo1Case({"top": (480, 640), "wrist": (480, 640)}),
    "evo1-reduced": Evo1Case(
        {"top": (30, 44), "wrist": (20, 26)},
        joints=5,
        state_gain=20,
        settings={
            "chunk_size": 6,
            "n_action_steps": 3,
            "max_state_dim": 8,
            "max_action_dim": 8,
            "image_resolution": (24, 24),
            "max_text_length": 72,
            "vlm_num_layers": 2,
            "embed_dim": 112,
            "num_heads": 1,
            "num_layers": 1,
            "hidden_dim": 40,
            "state_hidden_dim": 24,
            "num_inference_timesteps": 3,
        },
        vision={
            "hidden_size": 64,
            "num_attention_heads": 1,
            "intermediate_size": 24,
            "num_hidden_layers": 1,
            "image_size": 24,
            "patch_size": 4,
        },
        text={
            "hidden_size": 112,
            "head_dim": 64,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "intermediate_size": 40,
            "num_hidden_layers": 3,
            "vocab_size": 512,
        },
    ),
}
