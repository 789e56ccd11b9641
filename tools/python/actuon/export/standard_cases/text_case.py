"""A case of a policy that reads text. Its weights may be too large to hold, and are streamed."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, ClassVar
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.processor import TokenizerProcessorStep, tokenizer_processor
from torch import Tensor, nn

from actuon.export.parameters import without_weights
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import find_recipe
from actuon.export.standard_cases.case import Case

# As in a trained network, a residual branch is weaker than its trunk.
_BRANCH_ENDS = ("down_proj", "fc2", "mlp.2", "self_attn.out_proj")
_BLOCK = 1 << 22
# What `shapes_only` keeps of a weight. The compiler would merge slices that were all zeros.
_SAMPLES, _SAMPLE_LENGTH = 128, 1024
_STORED_AS = {torch.float32: "F32", torch.bfloat16: "BF16"}

KEEPING_TOKENS_APART = {"(language|text)_model.*o_proj": 0.2, "expert.*q_proj": 2}
"""Gains. Random attention makes all tokens alike, and the few of a task or state are then lost."""


@dataclass(frozen=True)
class TextCase(Case, ABC):
    backbone_name: ClassVar[str]
    """The folder, within the checkpoint's, that stands in for a model on the Hub."""

    @abstractmethod
    def gains(self) -> dict[str, float]:
        """A factor on the random weight of each module whose name ends with that pattern."""

    @abstractmethod
    def save_backbone(self, folder: Path) -> None:
        """Saves the tokenizer and sizes that the checkpoint in `folder` is to name."""

    def stored_type(self) -> torch.dtype:
        return torch.float32

    def is_saved(self, name: str) -> bool:
        return True

    def save_policy(self, config: PreTrainedConfig, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.save_backbone(folder)
        config.validate_features()
        config.save_pretrained(folder)

        recipe = find_recipe(self.policy_type)(config, Pretrained(folder))
        with without_weights():
            policy = recipe.make_policy()
        self.save_weights(policy, folder / "model.safetensors")

    def save_weights(self, policy: nn.Module, path: Path) -> None:
        weights = {name: each for name, each in policy.named_parameters() if self.is_saved(name)}
        saved = policy.state_dict()
        buffers = {name: each for name, each in policy.named_buffers() if name in saved}
        with path.open("wb") as file:
            file.write(_header(buffers | weights, self.stored_type()))
            for buffer in buffers.values():
                file.write(buffer.to(self.stored_type()).view(torch.uint8).numpy().data)
            for name, weight in weights.items():
                self._write_weight(file, policy, name, weight)

    def make_processors(self, config: PreTrainedConfig) -> tuple[Any, Any]:
        nothing = SimpleNamespace(from_pretrained=lambda _: None)
        with mock.patch.object(tokenizer_processor, "AutoTokenizer", nothing):
            preprocessor, postprocessor = super().make_processors(config)
        for step in preprocessor.steps:
            if isinstance(step, TokenizerProcessorStep):
                step.tokenizer_name = self.backbone_name
        return preprocessor, postprocessor

    def _write_weight(self, file: BinaryIO, policy: nn.Module, name: str, weight: Tensor) -> None:
        dtype, count, start = self.stored_type(), weight.numel(), file.tell()
        if not self.shapes_only or count <= _SAMPLES * _SAMPLE_LENGTH:
            for block in self._random_blocks(policy, name, weight):
                file.write(block.to(dtype).view(torch.uint8).numpy().data)
            return
        samples = torch.empty(_SAMPLES, _SAMPLE_LENGTH)
        samples.normal_(*self._distribution(policy, name, weight))
        for number, sample in enumerate(samples.to(dtype).view(torch.uint8).numpy()):
            file.seek(start + count // _SAMPLES * number * dtype.itemsize)
            file.write(sample.data)
        file.truncate(file.seek(start + count * dtype.itemsize))

    def _random_blocks(self, policy: nn.Module, name: str, weight: Tensor) -> Iterator[Tensor]:
        mean, deviation = self._distribution(policy, name, weight)
        for start in range(0, weight.numel(), _BLOCK):
            yield torch.empty(min(_BLOCK, weight.numel() - start)).normal_(mean, deviation)

    def _distribution(self, policy: nn.Module, name: str, weight: Tensor) -> tuple[float, float]:
        """Leaves no tensor constant, and keeps every input's signal alive up to the action."""
        path, _, role = name.rpartition(".")
        module = policy.get_submodule(path)
        if role.endswith("bias"):
            return 0, 0.1
        if role == "weight" and weight.ndim == 1:
            # Gemma's norms add 1 to their weight.
            return (0 if "Gemma" in type(module).__name__ else 1), 0.15
        if role.endswith("embedding") or path.endswith(("position_embedding", "token_embedding")):
            return 0, 0.5
        gains = dict.fromkeys(_BRANCH_ENDS, 0.5) | self.gains()
        gain = math.prod(factor for end, factor in gains.items() if re.search(f"{end}$", path))
        return 0, gain / math.sqrt(math.prod(weight.shape[1:]))


def _header(weights: Mapping[str, Tensor], dtype: torch.dtype) -> bytes:
    """Of a safetensors file. That library writes only tensors that are all in memory."""
    entries, end = {}, 0
    for name, weight in weights.items():
        start, end = end, end + weight.numel() * dtype.itemsize
        entries[name] = {
            "dtype": _STORED_AS[dtype],
            "shape": list(weight.shape),
            "data_offsets": [start, end],
        }
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
