"""VLA-JEPA on Qwen3-VL-2B, and reduced. Neither has the world model, which only training runs."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from actuon.export.standard_cases.qwen_vl import QWEN3_REDUCED, QwenVlCase


@dataclass(frozen=True)
class VlaJepaCase(QwenVlCase):
    policy_type: ClassVar[str] = "vla_jepa"

    def gains(self) -> dict[str, float]:
        return {"attn.proj": 0.5, "net.2": 0.5, "norm1.linear": 0.3}

    def make_config(self) -> Any:
        return replace(super().make_config(), qwen_model_name=self.backbone_name)


CASES = {
    "vla_jepa": VlaJepaCase(
        {"top": (480, 640), "wrist": (480, 640)},
        settings={"enable_world_model": False, "resize_images_to": (224, 224)},
    ),
    "vla_jepa-reduced": VlaJepaCase(
        {"top": (30, 44), "wrist": (36, 28)},
        settings={
            "enable_world_model": False,
            "resize_images_to": (14, 14),
            "chunk_size": 4,
            "n_action_steps": 3,
            "num_video_frames": 4,
            "num_action_tokens_per_timestep": 2,
            "num_embodied_action_tokens_per_instruction": 3,
            "num_inference_timesteps": 2,
            "action_hidden_size": 24,
            "action_num_layers": 2,
            "action_num_heads": 1,
            "prompt_template": "Task {instruction}. Move {actions} to {e_actions}.",
        },
        **QWEN3_REDUCED,
    ),
}
