"""A case whose policy names a Wan model, with stand-ins for UMT5 and the autoencoder."""

from abc import ABC
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from lerobot.configs.policies import PreTrainedConfig
from torch import Tensor, nn

from actuon.export.parameters import without_weights
from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import TextCase

_UMT5_XXL = {
    "vocab_size": 256384,
    "d_model": 4096,
    "d_ff": 10240,
    "d_kv": 64,
    "num_heads": 64,
    "num_layers": 24,
}
_WAN22_VAE = {
    "base_dim": 160,
    "decoder_base_dim": 256,
    "z_dim": 48,
    "is_residual": True,
    "in_channels": 12,
    "out_channels": 12,
    "patch_size": 2,
    "scale_factor_spatial": 16,
}

REDUCED_TEXT_ENCODER = {
    "vocab_size": 320,
    "d_model": 32,
    "d_ff": 24,
    "num_heads": 2,
    "num_layers": 2,
    # A short prompt then reaches the buckets that grow with the distance, and the last.
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 10,
}
REDUCED_VAE = {"base_dim": 4, "decoder_base_dim": 4, "num_res_blocks": 1}


@dataclass(frozen=True)
class WanCase(TextCase, ABC):
    backbone_name: ClassVar[str] = "Wan-AI/Wan2.2-TI2V-5B-Diffusers"
    frozen_names: ClassVar[tuple[str, ...]]
    """How the names of the two parts' weights start, in the recipe's policy."""

    text_encoder: Mapping[str, Any] = field(default_factory=dict)
    """What differs from UMT5-XXL's configuration."""
    vae: Mapping[str, Any] = field(default_factory=dict)
    """What differs from that of Wan 2.2's autoencoder."""

    def is_saved(self, name: str) -> bool:
        return not name.startswith(self.frozen_names)

    def save_backbone(self, folder: Path) -> None:
        encoder, vae = self._parts()
        encoder.config.save_pretrained(folder / self.backbone_name / "text_encoder")
        vae.save_config(folder / self.backbone_name / "vae")
        vocabularies.umt5().save_pretrained(folder / self.backbone_name / "tokenizer")

    def save_policy(self, config: PreTrainedConfig, folder: Path) -> None:
        super().save_policy(config, folder)
        files = ("text_encoder/model.safetensors", "vae/diffusion_pytorch_model.safetensors")
        for part, file in zip(self._parts(), files, strict=True):
            self.save_weights(part, folder / self.backbone_name / file)

    def _parts(self) -> tuple[Any, Any]:
        import diffusers
        from transformers import UMT5Config, UMT5EncoderModel

        kind: Any = diffusers.AutoencoderKLWan
        sizes: dict[str, Any] = _WAN22_VAE | {**self.vae}
        random = np.random.default_rng(0)
        sizes["latents_mean"] = random.uniform(-0.3, 0.3, sizes["z_dim"]).tolist()
        sizes["latents_std"] = random.uniform(0.4, 1.2, sizes["z_dim"]).tolist()
        text: Any = UMT5Config.from_dict(_UMT5_XXL | {**self.text_encoder})
        with without_weights():
            return UMT5EncoderModel(text), kind(**sizes)  # type: ignore[no-untyped-call]

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if name.endswith("gamma"):
            return 1, 0.15
        if name.endswith(("shared.weight", "relative_attention_bias.weight")):
            return 0, 1
        mean, deviation = super()._distribution(policy, name, weight)
        # UMT5 does not scale its scores by the head's size.
        return mean, deviation / (8 if name.endswith("SelfAttention.q.weight") else 1)
