"""pi0_fast at its default size, and reduced.

Random weights would write nothing that decodes. So the first few channels of the residual stream,
which no layer writes to, steer the tokens: "Action: ", then whole coefficients as the other
channels choose them, and then the end marker once a head has counted enough of those.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.processor import tokenizer_processor
from torch import Tensor

from actuon.export.fast_tokens import SETTINGS
from actuon.export.paligemma import SIZES
from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.pi0 import Pi0Case

ACTION_TOKENIZER = "stand-in-fast"
_LOWEST, _SCALE = -354, 10
_FULL_VOCABULARY = 257_152

# Each kind of token scores the next kind highest, by this much; the last kind scores itself.
_KINDS = ("<bos>", "Action", ":", "▁", "coefficients")
_LEAD = 60.0
# After their channels come one that marks the tokens to count, and one that has the count.
_MARK, _COUNT, _CHANNELS = len(_KINDS), len(_KINDS) + 1, len(_KINDS) + 2
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Pi0FastCase(Pi0Case):
    policy_type: ClassVar[str] = "pi0_fast"

    usual_prefix: int = 810
    """About how many tokens of the prefix are no padding."""
    usual_length: int = 40
    """About how many tokens of coefficients there are to be."""
    reluctance: float = 20.0
    """How far the end marker starts behind those. The less, the more their number varies."""

    def gains(self) -> dict[str, float]:
        return {"language_model.*q_proj": 2, "language_model.*o_proj": 1 if self.sizes else 0.2}

    def is_saved(self, name: str) -> bool:
        return not name.endswith("embed_tokens.weight")

    def make_config(self) -> PreTrainedConfig:
        config = super().make_config()
        config.text_tokenizer_name = self.backbone_name
        config.action_tokenizer_name = ACTION_TOKENIZER
        return config

    def save_backbone(self, folder: Path) -> None:
        _text_tokenizer(self.sizes.get("vocabulary", _FULL_VOCABULARY)).save_pretrained(
            folder / self.backbone_name
        )
        action_tokenizer().save_pretrained(folder / ACTION_TOKENIZER)
        settings = {"scale": _SCALE, "min_token": _LOWEST}
        (folder / ACTION_TOKENIZER / SETTINGS).write_text(json.dumps(settings))
        if self.sizes:
            (folder / SIZES).write_text(json.dumps(self.sizes, indent=2))

    def make_processors(self, config: PreTrainedConfig) -> tuple[Any, Any]:
        with mock.patch.object(
            tokenizer_processor.ActionTokenizerProcessorStep, "__post_init__", lambda _: None
        ):
            return super().make_processors(config)

    def _random_blocks(self, policy: Any, name: str, weight: Tensor) -> Iterator[Tensor]:
        if name.endswith("lm_head.weight"):
            yield from _head(policy, weight.shape[1])
            return
        blocks = super()._random_blocks(policy, name, weight)
        first = next(blocks)
        columns = math.prod(weight.shape[1:])
        self._steer(policy, name, first[: len(first) // columns * columns].view(-1, columns))
        yield first
        yield from blocks

    def _steer(self, policy: Any, name: str, rows: Tensor) -> None:
        """Changes the first rows of a weight."""
        text = policy.model.paligemma_with_expert.paligemma.config.text_config
        part = name.partition("language_model.")[2].removesuffix(".weight")
        if "multi_modal_projector" in name or part.endswith(("o_proj", "down_proj")):
            rows[:_CHANNELS] = 0
        # The first head of the first layer attends evenly, to the share of marked tokens.
        if part == "layers.0.input_layernorm":
            rows[_MARK] = 0
        elif part == "layers.0.self_attn.q_proj":
            rows[: text.head_dim] = 0
        elif part == "layers.0.self_attn.v_proj":
            rows[0] = torch.arange(text.hidden_size) == _MARK
        elif part == "layers.0.self_attn.o_proj":
            rows[_COUNT, 0] = 1
        elif part == "norm":
            # The head is the embedding, so with one sign a token would only ever repeat itself.
            factors = (1 + rows[:, 0]) * (1 - 2 * (torch.arange(len(rows)) % 2))
            urge = self.reluctance * (1 + self.usual_prefix / self.usual_length)
            steering = [*(_LEAD * _kinds()[1]), self.reluctance, urge]
            factors[:_CHANNELS] = torch.tensor(steering) * math.sqrt(text.hidden_size)
            rows[:, 0] = factors - 1


def action_tokenizer() -> Any:
    """As FAST's: byte pairs over runs of small coefficients, some of which split a character."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    to_letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    runs = [[value] for value in range(-12, 13)] + [[0] * 4, [1, 0, -1], [-2, 3], [5, 0, 0]]
    texts = ("".join(chr(value - _LOWEST) for value in run) for run in runs)
    words = [to_letters.pre_tokenize_str(text)[0][0] for text in texts]
    merges = {(word[:end], word[end]): None for word in words for end in range(1, len(word))}
    tokens = [*sorted(to_letters.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE(dict(zip(tokens, range(len(tokens)), strict=True)), [*merges]))
    tokenizer.pre_tokenizer, tokenizer.decoder = to_letters, decoders.ByteLevel()
    kind: Any = PreTrainedTokenizerFast
    return kind(tokenizer_object=tokenizer, clean_up_tokenization_spaces=False)


def _text_tokenizer(size: int) -> Any:
    """FAST's tokens count down from the end of the vocabulary, so that is filled up."""
    small = vocabularies.gemma()
    model = json.loads(small.backend_tokenizer.to_str())["model"]
    filling = {f"<unused{number}>": number for number in range(len(model["vocab"]), size)}
    merges = list(map(tuple, model["merges"]))
    return type(small)(vocab=model["vocab"] | filling, merges=merges, add_bos_token=True)


def _kinds() -> tuple[Tensor, Tensor]:
    """A vector for each kind, and a sign for each channel. Their products are the kinds' scores."""
    ladder = torch.diag(torch.arange(1.0, len(_KINDS)), 1)
    scores = ladder + ladder.T
    scores[-1, -1] = len(_KINDS)
    values, vectors = torch.linalg.eigh(scores)
    return vectors * values.abs().sqrt(), values.sign()


def _head(policy: Any, width: int) -> Iterator[Tensor]:
    text, fast = policy._paligemma_tokenizer, policy.action_tokenizer.bpe_tokenizer
    spelt = (fast.decode([number]) for number in range(256, len(fast)))
    whole = [number for number, each in enumerate(spelt, 256) if "\ufffd" not in each]
    coefficients = policy._paligemma_tokens_to_act_tokens(torch.tensor(whole))
    *opening, end = text.convert_tokens_to_ids([*_KINDS[:-1], "|"])

    steering = torch.zeros(text.vocab_size, _CHANNELS)
    vectors, _ = _kinds()
    steering[opening, :_MARK] = vectors[:-1]
    steering[coefficients, :_MARK] = steering[end, :_MARK] = vectors[-1]
    steering[coefficients, _MARK] = steering[opening[-1], _MARK] = steering[end, _COUNT] = 1
    for part in torch.split(steering, _ROWS_AT_ONCE):
        rows = torch.randn(len(part), width)
        rows[:, :_CHANNELS] = part
        yield rows.flatten() / math.sqrt(width)


CASES = {
    "pi0_fast": Pi0FastCase(
        dict.fromkeys(("top", "left_wrist", "right_wrist"), (480, 640)),
        settings={"dtype": "bfloat16"},
    ),
    "pi0_fast-reduced": Pi0FastCase(
        {"top": (30, 44), "wrist": (40, 27)},
        joints=5,
        settings={
            "chunk_size": 8,
            "n_action_steps": 6,
            "max_state_dim": 8,
            "image_resolution": (28, 28),
            "tokenizer_max_length": 56,
            "max_decoding_steps": 36,
        },
        sizes={
            "gemma_2b": {
                "width": 48,
                "mlp_dim": 56,
                "depth": 2,
                "num_heads": 2,
                "num_kv_heads": 1,
                "head_dim": 256,
            },
            "vision": {
                "hidden_size": 72,
                "intermediate_size": 24,
                "num_attention_heads": 1,
                "num_hidden_layers": 1,
                "patch_size": 7,
                "image_size": 28,
            },
            "vocabulary": 1100,
        },
        usual_prefix=70,
        usual_length=18,
        reluctance=6.0,
    ),
}
