"""X-VLA on Florence-2-large, and reduced."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from lerobot.configs.types import NormalizationMode
from lerobot.policies.xvla.soft_transformer import DomainAwareLinear
from torch import Tensor, nn

from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import TextCase

_BACKBONE = "stand-in-bart"

_VISION = {
    "embed_dim": [256, 512, 1024, 2048],
    "num_heads": [8, 16, 32, 64],
    "num_groups": [8, 16, 32, 64],
}
# The rest are BART-large's, which `transformers` has by default. X-VLA drops the decoder.
_TEXT = {"vocab_size": 51289, "max_position_embeddings": 4096, "decoder_layers": 1}
# The cases' joints are in degrees, which LeRobot's default would leave unscaled.
_SCALED = {
    "VISUAL": NormalizationMode.IDENTITY,
    "STATE": NormalizationMode.MEAN_STD,
    "ACTION": NormalizationMode.MEAN_STD,
}


@dataclass(frozen=True)
class XvlaCase(TextCase):
    policy_type: ClassVar[str] = "xvla"
    backbone_name: ClassVar[str] = _BACKBONE

    vision: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the sizes of Florence-2-large."""
    text: Mapping[str, Any] = field(default_factory=dict)
    domain: int = 3

    def gains(self) -> dict[str, float]:
        return {r"conv\d": 0.5, "(window|channel)_attn.proj": 0.5, "vlm_proj": 2}

    def make_config(self) -> Any:
        florence = {
            "vision_config": {**_VISION, **self.vision},
            "text_config": _TEXT | {**self.text},
        }
        return replace(super().make_config(), florence_config=florence, tokenizer_name=_BACKBONE)

    def save_backbone(self, folder: Path) -> None:
        vocabularies.bart().save_pretrained(folder / _BACKBONE)

    def make_processors(self, config: Any) -> tuple[Any, Any]:
        preprocessor, postprocessor = super().make_processors(config)
        for step in preprocessor.steps:
            if hasattr(step, "domain_id"):
                step.domain_id = self.domain
        return preprocessor, postprocessor

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        owner = policy.get_submodule(name.rsplit(".", 2)[0])
        if isinstance(owner, DomainAwareLinear):
            return 0, 1 / math.sqrt(owner.input_size) if name.endswith("fc.weight") else 0.1
        is_table = isinstance(policy.get_submodule(name.rpartition(".")[0]), nn.Embedding)
        if is_table or name.endswith("pos_emb"):
            return 0, 1 if name.endswith("shared.weight") else 0.5
        return super()._distribution(policy, name, weight)


CASES = {
    "xvla": XvlaCase(
        {"top": (480, 640), "wrist": (480, 640)},
        joints=20,
        settings={"resize_imgs_with_padding": (224, 224), "normalization_mapping": _SCALED},
    ),
    "xvla-reduced": XvlaCase(
        {"top": (30, 44), "wrist": (36, 28)},
        joints=14,
        settings={
            "action_mode": "joint",
            "resize_imgs_with_padding": (24, 24),
            "normalization_mapping": _SCALED,
            "chunk_size": 6,
            "n_action_steps": 3,
            "num_denoising_steps": 3,
            "hidden_size": 128,
            "num_heads": 2,
            "depth": 2,
            "mlp_ratio": 0.25,
            "num_domains": 5,
            "len_soft_prompts": 3,
            "max_len_seq": 80,
            "max_state_dim": 16,
            "tokenizer_max_length": 26,
        },
        vision={
            "depths": [1, 1],
            "embed_dim": [32, 64],
            "num_heads": [1, 2],
            "num_groups": [1, 2],
            "patch_size": [7, 3],
            "patch_stride": [4, 2],
            "patch_padding": [3, 1],
            "patch_prenorm": [False, True],
            "window_size": 4,
            "mlp_ratio": 0.5,
            "projection_dim": 64,
        },
        text={
            "vocab_size": 640,
            "d_model": 64,
            "encoder_layers": 1,
            "encoder_attention_heads": 1,
            "encoder_ffn_dim": 24,
            "decoder_ffn_dim": 24,
            "max_position_embeddings": 48,
        },
    ),
}
