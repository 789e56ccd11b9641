"""SmolVLA at its default size, as deep but narrow, and reduced."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import KEEPING_TOKENS_APART, TextCase

_BACKBONE = "stand-in-smolvlm"

# Those of SmolVLM2-500M, of whose text layers SmolVLA keeps 16.
_TEXT = {
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
    "head_dim": 64,
    "num_hidden_layers": 16,
    "vocab_size": 49280,
}
_VISION = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "image_size": 512,
    "patch_size": 16,
}


@dataclass(frozen=True)
class SmolVlaCase(TextCase):
    policy_type: ClassVar[str] = "smolvla"
    backbone_name: ClassVar[str] = _BACKBONE

    text: Mapping[str, int] = field(default_factory=dict)
    """Changes to the sizes of SmolVLM's text model."""
    vision: Mapping[str, int] = field(default_factory=dict)

    def gains(self) -> dict[str, float]:
        # LeRobot multiplies the embedding of an image by the root of the width.
        width = (_TEXT | dict(self.text))["hidden_size"]
        return KEEPING_TOKENS_APART | {"modality_projection.proj": width**-0.5}

    def make_config(self) -> Any:
        return dataclasses.replace(super().make_config(), vlm_model_name=_BACKBONE)

    def save_backbone(self, folder: Path) -> None:
        vocabularies.gpt2().save_pretrained(folder / _BACKBONE)
        text = {"model_type": "llama", "pad_token_id": 2, "rms_norm_eps": 1e-5}
        files = {
            "config.json": {
                "model_type": "smolvlm",
                "scale_factor": 4,
                "pad_token_id": 2,
                "text_config": text | _TEXT | dict(self.text),
                "vision_config": _VISION | dict(self.vision),
            },
            # LeRobot loads the whole processor, though it reads only the tokenizer.
            "preprocessor_config.json": {
                "processor_class": "SmolVLMProcessor",
                "image_processor_type": "SmolVLMImageProcessor",
            },
        }
        for name, content in files.items():
            (folder / _BACKBONE / name).write_text(json.dumps(content, indent=2))


_CAMERAS = {"top": (480, 640), "wrist": (480, 640)}
_NARROW_TEXT = {
    "hidden_size": 48,
    "intermediate_size": 56,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "vocab_size": 512,
}
_NARROW_VISION = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}

CASES = {
    "smolvla": SmolVlaCase(_CAMERAS),
    "smolvla-narrow": SmolVlaCase(_CAMERAS, text=_NARROW_TEXT, vision=_NARROW_VISION),
    "smolvla-reduced": SmolVlaCase(
        {"top": (30, 44), "wrist": (40, 26)},
        joints=5,
        settings={
            "chunk_size": 6,
            "n_action_steps": 3,
            "max_state_dim": 8,
            "max_action_dim": 8,
            "resize_imgs_with_padding": (32, 32),
            "tokenizer_max_length": 24,
            "num_steps": 3,
        },
        text=_NARROW_TEXT | {"num_hidden_layers": 2},
        vision=_NARROW_VISION | {"num_hidden_layers": 1, "image_size": 32, "patch_size": 4},
    ),
}
