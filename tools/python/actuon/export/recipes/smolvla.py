"""SmolVLA: the first layers of SmolVLM, and an action expert that attends to them."""

import contextlib
import io
from types import SimpleNamespace
from typing import Any
from unittest import mock

from lerobot.policies.smolvla import smolvlm_with_expert
from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy
from lerobot.utils.constants import OBS_STATE
from torch import Tensor, nn
from transformers import SmolVLMConfig
from transformers.models.smolvlm import modeling_smolvlm

from actuon import Error
from actuon.export.flow_matching import FlowMatching
from actuon.export.framing import OwnResize
from actuon.export.pixel_formats import Size
from actuon.export.recipe import Batch


class SmolVla(FlowMatching):
    steps_setting = "num_steps"

    def make_policy(self) -> SmolVLAPolicy:
        if not self.config.use_cache:
            raise Error(
                "use_cache: expected true, without which LeRobot's action expert cannot read the "
                "cameras, the task or the state; got false"
            )
        name = self.config.vlm_model_name
        config = self.pretrained.config(SmolVLMConfig, name)
        # Of the processor, LeRobot reads only two of the tokenizer's ids.
        processor = SimpleNamespace(tokenizer=self.pretrained.tokenizer(name))
        with (
            mock.patch.multiple(
                smolvlm_with_expert,
                AutoConfig=SimpleNamespace(from_pretrained=lambda _: config),
                AutoProcessor=SimpleNamespace(from_pretrained=lambda _: processor),
            ),
            # LeRobot prints how many layers it keeps.
            contextlib.redirect_stdout(io.StringIO()),
        ):
            # The checkpoint holds SmolVLM, so its published weights would only be overwritten.
            policy = SmolVLAPolicy(self.plain_config(load_vlm_weights=False))
        # SmolVLM's configuration may ask for bfloat16.
        return policy.float()

    def own_resize(self) -> OwnResize | None:
        if self.config.resize_imgs_with_padding is None:
            return None
        width, height = self.config.resize_imgs_with_padding
        return OwnResize(Size(height, width), "at the top or left")

    def backbone(self, policy: Any) -> nn.Module:
        backbone: nn.Module = policy.model.vlm_with_expert
        return backbone

    def to_model_units(self, policy: SmolVLAPolicy, actions: Tensor) -> Tensor:
        if not self.config.adapt_to_pi_aloha:
            return actions
        # Otherwise guidance would pull four joints toward the mirror image of the last chunk.
        undone: Tensor = policy._pi_aloha_encode_actions_inv(actions[None].clone())
        return undone[0]

    def complete(self, batch: Batch) -> Batch:
        # For ALOHA, LeRobot changes the state in place.
        return batch | {OBS_STATE: batch[OBS_STATE].clone()}

    def predict(self, policy: SmolVLAPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        with (
            # No patch is masked, which `transformers` finds out for itself only outside a trace.
            mock.patch.object(modeling_smolvlm, "create_bidirectional_mask", lambda **_: None),
            # The tokens that fill the prefix to this length are all masked.
            mock.patch.object(policy.model, "prefix_length", 0),
        ):
            return super().predict(policy, batch, carried)


RECIPE = SmolVla
