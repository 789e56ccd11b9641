"""Wall-X: Qwen2.5-VL, whose layers have a second expert for the actions that end the prompt."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.wall_x import modeling_wall_x
from lerobot.policies.wall_x.constant import TOKENIZER_MAX_LENGTH
from lerobot.policies.wall_x.modeling_wall_x import Qwen2_5_VLMoEForAction, WallXPolicy
from lerobot.policies.wall_x.processor_wall_x import WallXTaskProcessor
from lerobot.policies.wall_x.qwen_model import Qwen2_5_VLConfig
from lerobot.policies.wall_x.qwen_model.qwen2_5_vl_moe import SparseMoeBlock
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_STATE
from torch import Tensor
from torch.nn import functional
from transformers import Qwen2_5_VLProcessor

from actuon import Error
from actuon.export.chat_prompt import Cleaning
from actuon.export.loops import repeat
from actuon.export.pretrained import Pretrained
from actuon.export.qwen_vl import QwenVl, giving, traceable_frames
from actuon.export.recipe import Batch
from actuon.export.text.form import Place, Rewrite

_ACTION, _STATE = "<|action|>", "<|propri|>"

# LeRobot rescales the numbers of a point, and takes a placeholder for part of an image.
_MARKUP = tuple(Rewrite(Place.ANYWHERE, each, None) for each in ("<point>", "<|placeholder|>"))
# The template has the stop that LeRobot would add. The second rule alone would take off several.
_ONE_STOP = (Rewrite(Place.END, "..", None), Rewrite(Place.END, ".", ""))


class WallX(QwenVl):
    cameras_are_optional = True
    own_steps = (WallXTaskProcessor,)

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        if (mode := config.prediction_mode) != "diffusion":
            raise Error(f"prediction_mode: expected 'diffusion', got {mode!r}")

    def make_policy(self) -> WallXPolicy:
        name = self.config.pretrained_name_or_path
        sizes = self.pretrained.config(Qwen2_5_VLConfig, name)
        processor = self.pretrained.processor(Qwen2_5_VLProcessor, name)
        self._check_base(sizes, processor.tokenizer)
        # LeRobot resizes the embedding to this, for which `transformers` might read its values.
        sizes.text_config.vocab_size = len(processor.tokenizer)
        load = partial(Qwen2_5_VLMoEForAction.from_pretrained, config=sizes)
        with (
            mock.patch.object(Qwen2_5_VLMoEForAction, "from_pretrained", load),
            mock.patch.multiple(
                modeling_wall_x,
                AutoProcessor=giving(processor),
                cached_file=lambda *_, **__: None,
                load_file=lambda _: {},
            ),
        ):
            policy = WallXPolicy(
                dataclasses.replace(self.config, vision_attn_implementation="sdpa")
            )
        # LeRobot casts the state's embedding to bfloat16, whatever the type of the others.
        head = policy.model.action_preprocessor
        project = head.proprioception_proj
        head.proprioception_proj = lambda *state: SimpleNamespace(to=lambda _: project(*state))
        # The rotary frequencies stay rounded to bfloat16, as they were in training.
        return policy.float()

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        self._adds_stop = any(isinstance(step, WallXTaskProcessor) for step in preprocessor.steps)

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def tower(self, policy: Any) -> Any:
        return policy.model

    def language_model(self, policy: Any) -> Any:
        return policy.model.model

    def tokenizer(self, policy: Any) -> Any:
        return policy.model.processor.tokenizer

    def cleaning(self) -> Cleaning:
        return Cleaning(rewrites=_MARKUP + (_ONE_STOP if self._adds_stop else ()))

    def check_tokens(self, policy: Any, tokens: list[int]) -> None:
        action, wanted = policy.model.action_token_id_set["action_token_id"], self.config.chunk_size
        if tokens.count(action) != wanted or tokens[-wanted:] != [action] * wanted:
            raise Error(
                f"chunk_size: expected the prompt to end with {wanted} of {_ACTION} and to hold no "
                f"other, got {tokens.count(action)}. LeRobot cuts the cameras, task and actions to "
                f"{TOKENIZER_MAX_LENGTH} tokens; a short --task takes fewer"
            )

    def predict(self, policy: WallXPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        flow = _Flow(self.language_model(policy), self.config.chunk_size)
        with (
            flow.applied(),
            traceable_frames(policy.model.processor),
            # LeRobot takes a NaN in the state for an absent joint. A bundle refuses one.
            mock.patch.object(torch, "isnan", partial(torch.zeros_like, dtype=torch.bool)),
        ):
            return super().predict(policy, batch, carried)

    def _check_base(self, sizes: Any, tokenizer: Any) -> None:
        base, text = self.config.pretrained_name_or_path, sizes.text_config
        for token in (_ACTION, _STATE):
            if token not in tokenizer.get_added_vocab():
                raise Error(f"the tokenizer of {base}: expected the added token {token}, got none")
        groups = {"max_action_dim": "dof_config", "max_state_dim": "agent_pos_config"}
        for setting, group in groups.items():
            if not (widths := getattr(sizes, group, None)):
                raise Error(f"{group} of {base}: expected that of a Wall-X model, got none")
            if (given := getattr(self.config, setting)) != (total := sum(widths.values())):
                raise Error(f"{setting}: expected {total}, as in {group} of {base}; got {given}")
        if text.mlp_moe and text.num_experts < 2:
            raise Error(f"num_experts of {base}: expected at least 2, got {text.num_experts}")
        if "sliding_attention" in text.layer_types:
            raise Error(f"use_sliding_window of {base}: expected no layer with one, got some")
        if getattr(sizes, "use_lora", False):
            raise Error(f"use_lora of {base}: expected false, got {sizes.use_lora}")


class _Flow:
    """LeRobot runs the whole prompt at each step. No earlier token sees an action, so once will do.

    The prefix and the actions then pass through the layers apart, each through one expert.
    """

    def __init__(self, language_model: Any, actions: int) -> None:
        self._model, self._forward, self._actions = language_model, language_model.forward, actions
        self._cache: Any = None

    @contextmanager
    def applied(self) -> Iterator[None]:
        with (
            mock.patch.object(modeling_wall_x, "odeint", self._integrate),
            mock.patch.object(self._model, "forward", self._run),
            mock.patch.object(SparseMoeBlock, "forward", _one_expert),
        ):
            yield

    def _integrate(
        self,
        velocity_of: Callable[[Tensor, Tensor], Tensor],
        noise: Tensor,
        times: Tensor,
        method: str,
    ) -> list[Tensor]:
        """The last sample of `torchdiffeq.odeint`, from a loop that is traced once."""
        assert method == "euler"
        # This call only fills the cache.
        velocity_of(times[0], torch.zeros(noise.shape))

        def advance(sample: Tensor, time: Tensor, interval: Tensor) -> Tensor:
            return sample + interval * velocity_of(time, sample)

        return [repeat(advance, noise, times[:-1], times[1:] - times[:-1])]

    def _run(
        self,
        *,
        inputs_embeds: Tensor,
        attention_mask: Tensor,
        position_ids: Tensor,
        moe_token_types: Tensor,
        **_: object,
    ) -> SimpleNamespace:
        length = inputs_embeds.shape[1]
        prefix, actions = slice(length - self._actions), slice(length - self._actions, None)
        visible = attention_mask
        if visible.ndim == 2:
            # A fixed task has no padding, and so no mask of ours.
            visible = torch.ones(1, 1, length, length, dtype=torch.bool).tril()

        def run(part: slice, visible: Tensor, cache: Any) -> Any:
            return self._forward(
                inputs_embeds=inputs_embeds[:, part],
                attention_mask=torch.where(visible, 0.0, torch.finfo(torch.float32).min),
                position_ids=position_ids[..., part],
                moe_token_types=moe_token_types[:, part],
                past_key_values=cache,
                use_cache=True,
            )

        hidden = torch.zeros(inputs_embeds.shape)
        if self._cache is None:
            self._cache = run(prefix, visible[..., prefix, prefix], None).past_key_values
            return SimpleNamespace(last_hidden_state=hidden)
        cache = copy.copy(self._cache)
        cache.layers = list(map(copy.copy, cache.layers))
        # Each action sees what the last one does.
        result = run(actions, visible[..., -1:, :], cache).last_hidden_state
        return SimpleNamespace(last_hidden_state=torch.cat([hidden[:, prefix], result], dim=1))


def _one_expert(block: Any, hidden: Tensor, token_types: Tensor) -> Tensor:
    """Of tokens that have one type, with no gather or scatter."""
    (expert,) = set(map(int, token_types[0].tolist()))
    width = block.dim_inputs[expert]
    result: Tensor = block.experts[expert](hidden[..., :width])
    return functional.pad(result, (0, hidden.shape[-1] - width))


RECIPE = WallX
