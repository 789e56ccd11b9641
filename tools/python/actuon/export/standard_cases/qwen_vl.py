"""What the cases on Qwen-VL share: stand-ins for the files of a model on the Hub."""

import re
from abc import ABC
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.text_case import TextCase

MARKERS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "vision_start_token": "<|vision_start|>",
    "vision_end_token": "<|vision_end|>",
}
# Qwen's layout of a conversation, as far as the policies use it.
_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}{{ '\\n' }}"
    "{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\\n' if add_generation_prompt else '' }}"
)

_QWEN25_VISION = {"hidden_size": 1280, "intermediate_size": 3420, "out_hidden_size": 2048}
_QWEN25_TEXT = {
    "vocab_size": 151936,
    "hidden_size": 2048,
    "intermediate_size": 11008,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-6,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
}

QWEN25_REDUCED: dict[str, Any] = {
    "vision": {
        "depth": 2,
        "fullatt_block_indexes": [1],
        "hidden_size": 80,
        "num_heads": 1,
        "intermediate_size": 24,
        "out_hidden_size": 256,
    },
    "text": {
        "vocab_size": 640,
        "hidden_size": 256,
        "intermediate_size": 24,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "layer_types": None,
    },
}
QWEN3_REDUCED: dict[str, Any] = {
    "vision": {
        "depth": 2,
        "deepstack_visual_indexes": [0],
        "hidden_size": 64,
        "num_heads": 1,
        "intermediate_size": 24,
        "out_hidden_size": 64,
        "num_position_embeddings": 25,
        "patch_size": 4,
    },
    "text": {
        "vocab_size": 640,
        "hidden_size": 64,
        "intermediate_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
    },
    "frames": {"patch_size": 4, "size": {"shortest_edge": 16 * 16, "longest_edge": 32 * 32}},
}


@dataclass(frozen=True)
class QwenVlCase(TextCase, ABC):
    backbone_name: ClassVar[str] = "stand-in-qwen"

    vision: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the published sizes, which by default are those of Qwen3-VL-2B."""
    text: Mapping[str, Any] = field(default_factory=dict)
    frames: Mapping[str, Any] = field(default_factory=dict)
    """Changes to the settings of the image processor."""

    def published_sizes(self) -> Any:
        from lerobot.policies.groot.groot_n1_7 import _cosmos_reason2_qwen3_vl_config

        return _cosmos_reason2_qwen3_vl_config()

    def published_frames(self) -> dict[str, Any]:
        size = {"shortest_edge": 256 * 256, "longest_edge": 4096 * 4096}
        return {"patch_size": 16, "size": size, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}

    def tokenizer(self) -> Any:
        tokenizer = vocabularies.qwen2(named_tokens=MARKERS)
        tokenizer.chat_template = _TEMPLATE
        return tokenizer

    def tower_sizes(self) -> Any:
        published, tokenizer = self.published_sizes(), self.tokenizer()
        sizes = published.to_dict()
        ends = {"bos_token_id": None, "eos_token_id": None, "dtype": "float32"}
        markers = {f"{name}_id": tokenizer.vocab[token] for name, token in MARKERS.items()}
        return type(published)(
            vision_config=sizes["vision_config"] | {**self.vision},
            text_config=sizes["text_config"] | ends | {**self.text},
            tie_word_embeddings=True,
            **markers,
        )

    def save_backbone(self, folder: Path) -> None:
        from transformers import Qwen2VLImageProcessor

        settings = self.published_frames() | {**self.frames}
        frames = Qwen2VLImageProcessor(**settings | {"size": dict(settings["size"])})
        for part in (self.tokenizer(), frames, self.tower_sizes()):
            part.save_pretrained(folder / self.backbone_name)

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        if re.search(r"(embed_tokens|pos_embed|future_tokens)\.weight$", name):
            return 0, 1 if "embed_tokens" in name else 0.5
        return super()._distribution(policy, name, weight)


@dataclass(frozen=True)
class Qwen25VlCase(QwenVlCase):
    """With the sizes of Qwen2.5-VL-3B."""

    def gains(self) -> dict[str, float]:
        return {"attn.proj": 0.5, "o_proj": 0.5}

    def published_sizes(self) -> Any:
        from transformers import Qwen2_5_VLConfig

        return Qwen2_5_VLConfig.from_dict(
            {"vision_config": {**_QWEN25_VISION}, "text_config": {**_QWEN25_TEXT}}
        )

    def published_frames(self) -> dict[str, Any]:
        return {"size": {"shortest_edge": 56 * 56, "longest_edge": 3584 * 3584}}
