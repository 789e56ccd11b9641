"""The multi-task diffusion transformer at its default size, and reduced."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import TextCase

_BACKBONE = "stand-in-clip"


@dataclass(frozen=True)
class MultiTaskDitCase(TextCase):
    policy_type: ClassVar[str] = "multi_task_dit"
    backbone_name: ClassVar[str] = _BACKBONE

    text: Mapping[str, int] = field(default_factory=dict)
    """Changes to the sizes of CLIP ViT-B/16's text model."""
    vision: Mapping[str, int] = field(default_factory=dict)

    def gains(self) -> dict[str, float]:
        # All that the policy observes acts through the modulation.
        return {"adaLN_modulation.1": 1.3, "output_proj": 0.5}

    def make_config(self) -> Any:
        names = dict.fromkeys(("vision_encoder_name", "text_encoder_name"), _BACKBONE)
        return dataclasses.replace(super().make_config(), **names)

    def save_backbone(self, folder: Path) -> None:
        vocabularies.clip().save_pretrained(folder / _BACKBONE)
        config = {
            "model_type": "clip",
            # With this id, which CLIP's first configurations had, the highest token ends a text.
            "text_config": {"bos_token_id": 0, "eos_token_id": 2, **self.text},
            "vision_config": {"patch_size": 16, **self.vision},
        }
        (folder / _BACKBONE / "config.json").write_text(json.dumps(config, indent=2))


_TOWER = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}

CASES = {
    "multi_task_dit": MultiTaskDitCase({"top": (240, 320), "wrist": (240, 320)}),
    "multi_task_dit-reduced": MultiTaskDitCase(
        {"top": (30, 44), "wrist": (30, 44)},
        joints=5,
        settings={
            "horizon": 8,
            "n_action_steps": 3,
            "num_inference_steps": 3,
            "hidden_dim": 24,
            "num_layers": 2,
            "num_heads": 3,
            "timestep_embed_dim": 12,
            "image_crop_shape": (24, 24),
            "tokenizer_max_length": 24,
        },
        text=_TOWER | {"vocab_size": 640},
        vision=_TOWER | {"image_size": 24, "patch_size": 8},
    ),
}
