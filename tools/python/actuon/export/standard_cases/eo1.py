"""EO-1 on Qwen2.5-VL-3B, and reduced."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from actuon.export.standard_cases.qwen_vl import QwenVlCase

_VISION = {"hidden_size": 1280, "intermediate_size": 3420, "out_hidden_size": 2048}
_TEXT = {
    "vocab_size": 151936,
    "hidden_size": 2048,
    "intermediate_size": 11008,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-6,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
}


@dataclass(frozen=True)
class Eo1Case(QwenVlCase):
    policy_type: ClassVar[str] = "eo1"

    def gains(self) -> dict[str, float]:
        return {"attn.proj": 0.5, "o_proj": 0.5}

    def published_sizes(self) -> Any:
        from transformers import Qwen2_5_VLConfig

        return Qwen2_5_VLConfig.from_dict({"vision_config": {**_VISION}, "text_config": {**_TEXT}})

    def published_frames(self) -> dict[str, Any]:
        return {"size": {"shortest_edge": 56 * 56, "longest_edge": 3584 * 3584}}

    def make_config(self) -> Any:
        ours = {"vlm_base": self.backbone_name, "vlm_config": self.tower_sizes().to_dict()}
        return QwenVlCase.make_config(replace(self, settings=ours | {**self.settings}))

    def make_processors(self, config: Any) -> tuple[Any, Any]:
        with tempfile.TemporaryDirectory() as scratch:
            self.save_backbone(Path(scratch))
            found = replace(config, vlm_base=f"{scratch}/{self.backbone_name}")
            preprocessor, postprocessor = super().make_processors(found)
        for step in preprocessor.steps:
            if hasattr(step, "processor_name"):
                step.processor_name = self.backbone_name
        return preprocessor, postprocessor


CASES = {
    "eo1": Eo1Case({"top": (480, 640), "wrist": (480, 640)}),
    "eo1-reduced": Eo1Case(
        {"top": (30, 44), "wrist": (36, 28)},
        settings={
            "chunk_size": 4,
            "n_action_steps": 3,
            "num_denoise_steps": 4,
            "max_state_dim": 8,
            "max_action_dim": 8,
            "image_min_pixels": 16 * 16,
            "image_max_pixels": 28 * 28,
        },
        vision={
            "depth": 2,
            "fullatt_block_indexes": [1],
            "hidden_size": 80,
            "num_heads": 1,
            "intermediate_size": 24,
            "out_hidden_size": 256,
            "patch_size": 4,
            "window_size": 16,
        },
        text={
            "vocab_size": 640,
            "hidden_size": 256,
            "intermediate_size": 24,
            "num_hidden_layers": 3,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "layer_types": None,
        },
        frames={"patch_size": 4},
    ),
}
