"""MolmoAct2 on a model of Molmo2-4B's sizes, and reduced."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import torch
from lerobot.policies.molmoact2.molmoact2_hf_model.processing_molmoact2 import IMAGE_TOKENS
from torch import Tensor, nn

from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.case import Case
from actuon.export.standard_cases.text_case import TextCase

_BACKBONE = "stand-in-molmoact2"

_SIZES: dict[str, dict[str, Any]] = {
    # Those of Qwen3-4B.
    "text_config": {
        "hidden_size": 2560,
        "intermediate_size": 9728,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "num_hidden_layers": 36,
        "vocab_size": 151936,
        "additional_vocab_size": 4096,
        "qkv_bias": False,
        "use_qk_norm": True,
        "qk_norm_type": "qwen3",
    },
    # The rest are SigLIP So400m's, which LeRobot has by default.
    "vit_config": {
        "image_default_input_size": [378, 378],
        "image_patch_size": 14,
        "image_num_pos": 729,
    },
    "adapter_config": {
        "intermediate_size": 9728,
        "text_hidden_size": 2560,
        "pooling_attention_mask": True,
    },
    "action_expert_config": {
        "hidden_size": 768,
        "num_heads": 8,
        "num_layers": 36,
        "mlp_ratio": 4.0,
    },
}
_MARKERS = [
    f"<{name}_{end}>"
    for name in ("action", "state", "setup", "control")
    for end in ("start", "end")
]
# With these, the prompt has about as many tokens as with the published vocabulary.
_WORDS = """
    Given The action complete control current expected is mode robot setup should state take task
    these what"""


@dataclass(frozen=True)
class MolmoAct2Case(TextCase):
    policy_type: ClassVar[str] = "molmoact2"
    backbone_name: ClassVar[str] = _BACKBONE

    sizes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Changes to each part of the base model's configuration."""
    is_stored_in_bfloat16: bool = False

    def gains(self) -> dict[str, float]:
        return {
            "attn_out": 0.3,
            "ff_out": 0.5,
            "cross_attn.out_proj": 6,
            "image_projector.w2": 4,
            "patch_embedding": 3,
            "final_layer.linear": 0.5,
        }

    def stored_type(self) -> torch.dtype:
        return torch.bfloat16 if self.is_stored_in_bfloat16 else torch.float32

    def make_config(self) -> Any:
        return replace(super().make_config(), checkpoint_path=_BACKBONE)

    def save_backbone(self, folder: Path) -> None:
        bins = [f"<state_{number}>" for number in range(256)]
        specials = [*IMAGE_TOKENS, "<|image|>", "<action_output>", *_MARKERS, *bins]
        tokenizer = vocabularies.qwen2(specials, words=_WORDS.split())
        tokenizer.save_pretrained(folder / _BACKBONE)
        sizes = {
            part: {"attn_implementation": "sdpa", **usual, **self.sizes.get(part, {})}
            for part, usual in _SIZES.items()
        }
        named = {
            "eos_token_id": "<|im_end|>",
            "image_end_token_id": "<im_end>",
            "image_patch_id": "<im_patch>",
            "action_start_token_id": "<action_start>",
            "action_end_token_id": "<action_end>",
        }
        numbers = {key: tokenizer.convert_tokens_to_ids(token) for key, token in named.items()}
        height, width = sizes["vit_config"]["image_default_input_size"]
        images = {
            "crop_mode": "resize",
            "size": {"height": height, "width": width},
            "patch_size": sizes["vit_config"]["image_patch_size"],
        }
        files = {
            "config.json": {"model_type": "molmoact2", **sizes, **numbers},
            "processor_config.json": {
                "image_processor": images,
                "use_single_crop_col_tokens": False,
            },
        }
        for name, content in files.items():
            (folder / _BACKBONE / name).write_text(json.dumps(content, indent=2))

    def make_processors(self, config: Any) -> tuple[Any, Any]:
        with TemporaryDirectory() as scratch:
            self.save_backbone(Path(scratch))
            recipe = find_recipe(self.policy_type)(config, Pretrained(Path(scratch)))
            with recipe.loading_processors():
                return Case.make_processors(self, config)

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if name.endswith(("wte.embedding", "wte.new_embedding")):
            return 0, 1
        return super()._distribution(policy, name, weight)


_ROBOT = {"setup_type": "one arm", "control_mode": "joint", "inference_action_mode": "continuous"}

CASES = {
    "molmoact2": MolmoAct2Case(
        {"top": (480, 640), "wrist": (480, 640)}, settings=_ROBOT, is_stored_in_bfloat16=True
    ),
    "molmoact2-reduced": MolmoAct2Case(
        {"top": (31, 44), "wrist": (17, 26)},
        joints=5,
        settings=_ROBOT
        | {
            "chunk_size": 8,
            "n_action_steps": 6,
            "num_inference_steps": 3,
            "max_sequence_length": 140,
        },
        sizes={
            "text_config": {
                "hidden_size": 48,
                "intermediate_size": 40,
                "num_attention_heads": 2,
                "num_key_value_heads": 1,
                "num_hidden_layers": 2,
                "vocab_size": 640,
                "additional_vocab_size": 600,
                "max_position_embeddings": 256,
            },
            "vit_config": {
                "hidden_size": 72,
                "intermediate_size": 16,
                "num_hidden_layers": 3,
                "num_attention_heads": 1,
                "num_key_value_heads": 1,
                "image_default_input_size": [25, 25],
                "image_patch_size": 5,
                "image_num_pos": 25,
            },
            "adapter_config": {
                "vit_layers": [-2, -3],
                "hidden_size": 72,
                "num_attention_heads": 1,
                "num_key_value_heads": 1,
                "intermediate_size": 32,
                "text_hidden_size": 48,
            },
            "action_expert_config": {
                "hidden_size": 96,
                "num_heads": 1,
                "num_layers": 2,
                "mlp_ratio": 0.25,
                "ffn_multiple_of": 8,
                "timestep_embed_dim": 16,
            },
        },
    ),
}
