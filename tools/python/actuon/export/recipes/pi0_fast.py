"""pi0_fast: PaliGemma writes its actions as FAST tokens, one at a time, until an end marker."""

import dataclasses
import sys
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.common.vla_utils import prepare_attention_masks_4d
from lerobot.policies.factory import get_policy_class
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS, OBS_STATE
from torch import Tensor
from torch.nn import functional

from actuon import Error
from actuon.export import paligemma
from actuon.export.decoding import greedy, repeat_until, unless
from actuon.export.fast_tokens import FastDecoder, FastTokenizer
from actuon.export.framing import OwnResize
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch, Playback, Recipe

_OPENING = ("Action", ":")
_END = "|"


class Pi0Fast(Recipe):
    reads_text = True
    cameras_are_optional = True
    takes_any_sizes = True

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        if config.temperature != 0:
            raise Error(
                f"temperature: expected 0, as a bundle decodes greedily; got {config.temperature}"
            )
        if config.max_decoding_steps < 2:
            raise Error(f"max_decoding_steps: expected at least 2, got {config.max_decoding_steps}")

    def make_policy(self) -> PreTrainedPolicy:
        kind, checkpoint = get_policy_class(self.config.type), self.pretrained.checkpoint
        text = self.pretrained.tokenizer(self.config.text_tokenizer_name)
        fast = FastTokenizer.load(checkpoint, self.config.action_tokenizer_name)
        self._decoder = FastDecoder(
            fast, self.config.n_action_steps, self.config.action_feature.shape[0]
        )
        self._find_markers(text)
        config = dataclasses.replace(
            self.config,
            # LeRobot adds its empty cameras to the dictionary that it is given.
            input_features=dict(self.config.input_features),
            compile_model=False,
            gradient_checkpointing=False,
            rtc_config=None,
            use_kv_cache=True,
        )
        with mock.patch.multiple(
            sys.modules[kind.__module__],
            AutoProcessor=SimpleNamespace(from_pretrained=lambda *_, **__: fast),
            AutoTokenizer=SimpleNamespace(from_pretrained=lambda *_, **__: text),
        ):
            return paligemma.make_policy(kind, config, checkpoint)

    def weight_names(self, policy: Any, saved: Iterable[str]) -> dict[str, str]:
        return paligemma.weight_names(policy, saved)

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def playback(self) -> Playback:
        return Playback(self.config.n_action_steps)

    def own_resize(self) -> OwnResize:
        return OwnResize(Size(*self.config.image_resolution), "on both sides")

    def original_chunk(self, policy: PreTrainedPolicy, batch: Batch) -> Tensor:
        chunk: Tensor = policy.predict_action_chunk(batch)
        return chunk

    def predict(self, policy: Any, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        return self.detokenise(policy, self._generate(policy, batch))[None]

    def detokenise(self, policy: Any, tokens: Tensor) -> Tensor:
        """LeRobot's `detokenize_actions`, for tokens that are all end markers from the first on."""
        numbers = policy._paligemma_tokens_to_act_tokens(tokens)
        numbers = torch.where(tokens == self._end, self._decoder.skipped, numbers)
        nothing = torch.tensor(0.0)
        if self.config.validate_action_token_prefix:
            is_other = tokens[: len(_OPENING)] != torch.tensor(self._opening)
            nothing = unless(is_other, 'the model\'s tokens do not begin with "Action:"', nothing)
        nothing = unless(numbers < 0, "the model gave a token that FAST reserves", nothing)
        actions: Tensor = self._decoder(numbers.clamp(min=0)) + nothing
        return actions

    def _find_markers(self, text: Any) -> None:
        self._end, *self._opening = text.convert_tokens_to_ids([_END, *_OPENING])
        # LeRobot removes these, and FAST skips any token of text, which here comes to the same.
        removed = text.encode("Action: ", add_special_tokens=False)
        first_action = text.vocab_size - self.config.fast_skip_tokens - self._decoder.skipped
        markers = [self._end, *self._opening, *removed]
        if text.unk_token_id in markers or max(markers) >= first_action:
            raise Error(
                f'the tokenizer: expected tokens for "Action: " and "{_END}" below {first_action}, '
                f"where those of actions begin; got {markers}"
            )

    def _generate(self, policy: Any, batch: Batch) -> Tensor:
        """LeRobot's `sample_actions_fast_kv_cache`, with a cache of a fixed length."""
        backbone, most = policy.model.paligemma_with_expert, self.config.max_decoding_steps

        def choose(cache: _Cache, number: Tensor, embedded: Tensor, **inputs: Tensor) -> Tensor:
            (hidden, _), _ = backbone(
                **inputs, past_key_values=cache, inputs_embeds=[embedded, None], use_cache=True
            )
            return greedy(backbone.paligemma.lm_head(hidden[:, -1]), number, most)

        prefix, is_real, sees = _embed_prefix(policy, batch)
        cache = _Cache([])
        first = choose(
            cache,
            torch.tensor(0),
            prefix,
            attention_mask=prepare_attention_masks_4d(sees),
            position_ids=is_real.cumsum(1) - 1,
        )
        places = torch.arange(most)

        def advance(
            token: Tensor, tokens: Tensor, count: Tensor, *kept: Tensor
        ) -> tuple[list[Tensor], Tensor]:
            cache = _Cache(list(kept), prefix.shape[1] + count - 1)
            is_seen = torch.cat([is_real, places[None, 1:] <= count], dim=1)
            chosen = choose(
                cache,
                count,
                backbone.embed_language_tokens(token[None]),
                attention_mask=prepare_attention_masks_4d(is_seen[:, None]),
                position_ids=is_real.sum(1, keepdim=True) + count - 1,
            )
            token = torch.where(token == self._end, token, chosen)
            tokens = torch.where(places == count, token, tokens)
            return [token, tokens, count + 1, *cache.kept], token == self._end

        tokens = torch.where(places == 0, first, self._end)
        with_room = [functional.pad(each, (0, 0, 0, most - 1)) for each in cache.kept]
        return repeat_until(advance, [first, tokens, torch.tensor([1]), *with_room], most - 1)[1]


def _embed_prefix(policy: Any, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The cameras, the prompt and a first token; which are no padding; and which sees which."""
    backbone = policy.model.paligemma_with_expert
    # LeRobot masks the blank frames that follow, and does not count their positions.
    cameras = sum(name in batch for name in policy.config.image_features)
    frames, has_frame = (each[:cameras] for each in policy._preprocess_images(batch))
    start = torch.tensor([[policy._paligemma_tokenizer.bos_token_id]])
    # Apart, since the prompt may number its tokens within a pruned vocabulary.
    parts = [backbone.embed_language_tokens(each) for each in (batch[OBS_LANGUAGE_TOKENS], start)]
    mask = torch.cat([batch[OBS_LANGUAGE_ATTENTION_MASK], torch.tensor([[True]])], dim=1)
    with mock.patch.object(backbone, "embed_language_tokens", lambda _: torch.cat(parts, dim=1)):
        prefix, is_real, sees, *_ = policy.model.embed_prefix_fast(frames, has_frame, None, mask)
    return prefix, is_real, sees


@dataclasses.dataclass
class _Cache:
    """Stands for a cache of `transformers`: each layer's keys, and then its values."""

    kept: list[Tensor]
    place: Tensor | None = None
    """Where the one new token goes. Without it, the tokens are the first."""

    def get_seq_length(self) -> int:
        """Only for positions, which are given."""
        return 0

    def update(self, keys: Tensor, values: Tensor, layer: int) -> list[Tensor]:
        both = slice(2 * layer, 2 * layer + 2)
        if self.place is None:
            self.kept[both] = keys, values
        else:
            self.kept[both] = [
                old.scatter(2, self.place.expand(new.shape), new)
                for old, new in zip(self.kept[both], (keys, values), strict=True)
            ]
        return self.kept[both]


RECIPE = Pi0Fast
