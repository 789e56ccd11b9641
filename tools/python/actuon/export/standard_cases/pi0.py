"""pi0 at its default size, as deep but narrow, and reduced."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import torch

from actuon.export.paligemma import SIZES
from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import KEEPING_TOKENS_APART, TextCase

DEPTH = 18
"""Of both Gemma variants."""


@dataclass(frozen=True)
class Pi0Case(TextCase):
    policy_type: ClassVar[str] = "pi0"
    backbone_name: ClassVar[str] = "stand-in-paligemma"

    sizes: Mapping[str, Any] = field(default_factory=dict)
    """As `paligemma.resized` takes them, or none for LeRobot's own."""

    def gains(self) -> dict[str, float]:
        return KEEPING_TOKENS_APART

    def stored_type(self) -> torch.dtype:
        return torch.bfloat16 if self.settings.get("dtype") == "bfloat16" else torch.float32

    def is_saved(self, name: str) -> bool:
        # To save space, the language head then stands for the embedding too, as LeRobot allows.
        return self.stored_type() is torch.float32 or not name.endswith("embed_tokens.weight")

    def save_backbone(self, folder: Path) -> None:
        vocabularies.gemma().save_pretrained(folder / self.backbone_name)
        if self.sizes:
            (folder / SIZES).write_text(json.dumps(self.sizes, indent=2))


def _narrow(depth: int, **vision: int) -> dict[str, Any]:
    heads = {"depth": depth, "num_heads": 4, "num_kv_heads": 1, "head_dim": 16}
    return {
        "gemma_2b": {"width": 40, "mlp_dim": 56, **heads},
        "gemma_300m": {"width": 24, "mlp_dim": 40, **heads},
        "vision": {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, **vision},
        "vocabulary": 640,
    }


def cases_of(kind: type[Pi0Case], reduced_tokens: int) -> dict[str, Pi0Case]:
    cameras = dict.fromkeys(("top", "left_wrist", "right_wrist"), (480, 640))
    return {
        kind.policy_type: kind(cameras, settings={"dtype": "bfloat16"}),
        f"{kind.policy_type}-narrow": kind(cameras, sizes=_narrow(DEPTH)),
        f"{kind.policy_type}-reduced": kind(
            {"top": (30, 44), "wrist": (40, 27)},
            joints=5,
            settings={
                "chunk_size": 6,
                "n_action_steps": 3,
                "max_state_dim": 8,
                "max_action_dim": 8,
                "image_resolution": (28, 28),
                "tokenizer_max_length": reduced_tokens,
                "num_inference_steps": 3,
            },
            sizes=_narrow(2, num_hidden_layers=1, patch_size=7),
        ),
    }


CASES = cases_of(Pi0Case, reduced_tokens=24)
