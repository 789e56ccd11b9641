"""PaliGemma as the pi policies build it. pi0 and pi05 add a smaller Gemma, the action expert."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class
from lerobot.policies.pretrained import PreTrainedPolicy
from torch import nn

from actuon.export.configuration import read_json
from actuon.export.flow_matching import FlowMatching

SIZES = "actuon_sizes.json"
"""LeRobot's code fixes the sizes. A reduced standard case has its own in this file."""

_COMPILED = "_orig_mod."


class PaliGemmaFlow(FlowMatching):
    steps_setting = "num_inference_steps"

    def make_policy(self) -> PreTrainedPolicy:
        config = self.plain_config(gradient_checkpointing=False)
        return make_policy(get_policy_class(config.type), config, self.pretrained.checkpoint)

    def weight_names(self, policy: Any, saved: Iterable[str]) -> dict[str, str]:
        return weight_names(policy, saved)

    def backbone(self, policy: Any) -> nn.Module:
        backbone: nn.Module = policy.model.paligemma_with_expert
        return backbone


def make_policy(kind: Any, config: PreTrainedConfig, checkpoint: Path) -> PreTrainedPolicy:
    with ExitStack() as stack:
        if (checkpoint / SIZES).is_file():
            stack.enter_context(resized(kind, read_json(checkpoint / SIZES)))
        policy = kind(config)
    # Built as bfloat16, it has rounded rotary frequencies. It was trained with those, so it is
    # widened only now.
    return policy.float()


def weight_names(policy: Any, saved: Iterable[str]) -> dict[str, str]:
    names = sorted(saved)
    # Of a policy that was compiled whole. It would hide the names that LeRobot looks for.
    prefix = _COMPILED if all(name.startswith(_COMPILED) for name in names) else ""
    # LeRobot warns of every checkpoint's patch embedding.
    with mock.patch.object(logging, "warning"):
        fixed = policy._fix_pytorch_state_dict_keys(
            {name.removeprefix(prefix): _Saved(name) for name in names}, policy.config
        )
    return {f"model.{name.removeprefix('model.')}": str(old) for name, old in fixed.items()}


class _Saved(str):
    """Stands for the tensor of that name."""

    def clone(self) -> "_Saved":
        return self


@contextmanager
def resized(kind: type, sizes: dict[str, Any]) -> Iterator[None]:
    """Within, LeRobot builds a policy of this class with other sizes.

    `sizes` has LeRobot's `GemmaConfig` for each variant, settings of the vision tower, and the
    size of the vocabulary.
    """
    module: Any = sys.modules[kind.__module__]
    paligemma = module.PaliGemmaForConditionalGenerationWithPiGemma
    expert: Any = getattr(module, "PiGemmaForCausalLM", None)

    def make_paligemma(config: Any) -> Any:
        config.text_config.vocab_size = sizes["vocabulary"]
        config.vision_config.update(
            sizes["vision"] | {"projection_dim": config.text_config.hidden_size}
        )
        return paligemma(config=config)

    def make_expert(config: Any) -> Any:
        config.vocab_size = sizes["vocabulary"]
        return expert(config=config)

    with mock.patch.multiple(
        module,
        create=True,
        get_gemma_config=lambda variant: module.GemmaConfig(**sizes[variant]),
        PaliGemmaForConditionalGenerationWithPiGemma=make_paligemma,
        PiGemmaForCausalLM=make_expert,
    ):
        yield
