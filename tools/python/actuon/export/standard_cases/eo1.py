"""EO-1 on Qwen2.5-VL-3B, and reduced."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from actuon.export.standard_cases.qwen_vl import QWEN25_REDUCED, Qwen25VlCase


@dataclass(frozen=True)
class Eo1Case(Qwen25VlCase):
    policy_type: ClassVar[str] = "eo1"

    def make_config(self) -> Any:
        ours = {"vlm_base": self.backbone_name, "vlm_config": self.tower_sizes().to_dict()}
        return Qwen25VlCase.make_config(replace(self, settings=ours | {**self.settings}))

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
        vision=QWEN25_REDUCED["vision"] | {"patch_size": 4, "window_size": 16},
        text=QWEN25_REDUCED["text"],
        frames={"patch_size": 4},
    ),
}
