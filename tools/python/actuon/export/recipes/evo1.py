"""Evo-1: the first layers of InternVL3, and a head that attends to all their tokens."""

import dataclasses
from collections.abc import Callable
from functools import partial
from itertools import groupby
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.evo1 import internvl3_embedder, processor_evo1
from lerobot.policies.evo1.flow_matching import CategorySpecificLinear
from lerobot.policies.evo1.modeling_evo1 import Evo1Policy
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import (
    ACTION,
    OBS_LANGUAGE_ATTENTION_MASK,
    OBS_LANGUAGE_TOKENS,
    OBS_STATE,
)
from torch import Tensor
from torch.nn import functional
from transformers import InternVLConfig, InternVLModel

from actuon import Error
from actuon.export.flow_matching import GuidedFlow
from actuon.export.framing import OwnResize
from actuon.export.guidance import GUIDANCE, gains_at
from actuon.export.loops import repeat
from actuon.export.own_prompt import OwnPrompt
from actuon.export.padded_statistics import keep_columns, unpadded_width
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.products import splitting_baddbmm
from actuon.export.recipe import Batch
from actuon.export.statistic_names import Normaliser
from actuon.export.text import PromptForm

_PADDING_STEPS = (
    processor_evo1.Evo1PadStateProcessorStep,
    processor_evo1.Evo1PadActionProcessorStep,
)
# LeRobot multiplies a frame by 255 again and truncates it. This keeps each level whole under any
# rounding of the two factors.
_HALF_A_LEVEL = 0.5 / 255


class Evo1(GuidedFlow):
    steps_setting = "num_inference_timesteps"
    own_steps = _PADDING_STEPS
    own_final_steps = (processor_evo1.Evo1ActionProcessorStep,)

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        for name in ("embodiment_id", config.embodiment_id_field):
            if name in config.input_features:
                raise Error(
                    "embodiment_id_field: expected no input feature, as a bundle keeps one "
                    f"embodiment's weights; got {name}. Set it to null, and give "
                    "default_embodiment_id"
                )
        self._trained = config
        self._joints = processor_evo1._evo1_action_dim(config)
        if not 1 <= self._joints <= config.max_action_dim:
            raise Error(
                f"postprocess_action_dim, or else the action's size: expected 1 to "
                f"{config.max_action_dim}, which is max_action_dim; got {self._joints}"
            )
        if config.binarize_gripper and not 0 <= config.gripper_index < self._joints:
            raise Error(
                f"gripper_index: expected 0 to {self._joints - 1}, got {config.gripper_index}"
            )
        action = PolicyFeature(FeatureType.ACTION, (self._joints,))
        self.config = dataclasses.replace(config, output_features={ACTION: action})
        # LeRobot's guidance counts time down from 1, and Evo-1 up from 0.
        self._times = [step / self.steps for step in range(self.steps)]
        self._gains = gains_at([1.0 - time for time in self._times])

    def make_policy(self) -> Evo1Policy:
        name = self.config.vlm_model_name
        sizes, tokenizer = (
            self.pretrained.config(InternVLConfig, name),
            self.pretrained.tokenizer(name),
        )
        kind: Any = InternVLModel
        model = kind._from_config(sizes, dtype=torch.float32, attn_implementation="eager")
        with mock.patch.multiple(
            internvl3_embedder,
            AutoModel=SimpleNamespace(from_pretrained=lambda *_, **__: model),
            AutoTokenizer=SimpleNamespace(from_pretrained=lambda _: tokenizer),
        ):
            config = dataclasses.replace(
                self._trained,
                # LeRobot adds its empty cameras to the dictionary that it is given.
                input_features=dict(self.config.input_features),
                vlm_dtype="float32",
                use_flash_attn=False,
                enable_gradient_checkpointing=False,
                rtc_config=None,
            )
            return Evo1Policy(config).float()

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        """LeRobot pads, and then scales by padded statistics. Here they have the robot's sizes."""
        processor_evo1.reconcile_evo1_processors(self._trained, preprocessor, postprocessor)
        # The policy pads the state too, and a padded joint is zero either way.
        preprocessor.steps = [s for s in preprocessor.steps if not isinstance(s, _PADDING_STEPS)]
        crop = processor_evo1.Evo1ActionProcessorStep(self._joints)
        postprocessor.steps = [crop, *postprocessor.steps]
        self.require_state()
        (declared,) = self.config.robot_state_feature.shape
        for step in (*preprocessor.steps, *postprocessor.steps):
            if isinstance(step, Normaliser):
                width = unpadded_width(step, OBS_STATE, processor_evo1._STAT_PAD_VALUES, declared)
                keep_columns(step, OBS_STATE, width)
                keep_columns(step, ACTION, self._joints)

    def own_ranges(self) -> dict[int, tuple[float, float]]:
        config = self.config
        if not config.binarize_gripper:
            return {}
        ends = config.gripper_below_threshold_value, config.gripper_above_threshold_value
        return {config.gripper_index: (min(ends), max(ends))}

    def guidance(self) -> RTCConfig | None:
        # The previous actions come in robot units, from which a binarised value cannot be undone.
        return None if self.config.binarize_gripper else super().guidance()

    def own_resize(self) -> OwnResize:
        size = Size(*self.config.image_resolution)
        bicubic = partial(functional.interpolate, size=size, mode="bicubic", antialias=True)
        return OwnResize(size, stacks_first=False, rounded=bicubic)

    def own_prompt(self, policy: Evo1Policy) -> OwnPrompt:
        embedder = policy.model.embedder
        marker = internvl3_embedder.IMG_CONTEXT_TOKEN
        if embedder.img_context_token_id != embedder.model.config.image_token_id:
            raise Error(
                f"tokenizer: expected {marker} to be token {embedder.model.config.image_token_id}, "
                f"as in {self.config.vlm_model_name}; got {embedder.img_context_token_id}"
            )
        start = self._start(embedder)
        if len(start) >= self.config.max_text_length:
            raise Error(
                f"max_text_length: expected more than the {len(start)} tokens of "
                f"{self.config.max_views} views; got {self.config.max_text_length}"
            )
        form = PromptForm(self.config.max_text_length - len(start), strip=True, template="\n{task}")
        tokenize = partial(self._tokens, embedder)
        return OwnPrompt(embedder.tokenizer, form, tokenize, start, reserved=[marker])

    def predict(self, policy: Evo1Policy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        embedder = policy.model.embedder
        frames = [frame + _HALF_A_LEVEL for frame in policy._collect_image_batches(batch)[0]]
        views = torch.ones(1, len(frames), dtype=torch.bool)
        with mock.patch.object(embedder, "_forward_vlm", partial(self._fuse, embedder, batch)):
            context, mask = policy.model.get_vl_embeddings(frames, views)
        forward = _for_one_category(self.config.default_embodiment_id)
        with mock.patch.object(CategorySpecificLinear, "forward", forward), splitting_baddbmm():
            return self._integrate(policy, batch, context, mask)

    def _tokens(self, embedder: Any, task: str) -> list[int]:
        (text,) = embedder._build_multimodal_prompts([[1] * self.config.max_views], [task])
        return list(embedder.tokenizer(text, verbose=False)["input_ids"])

    def _start(self, embedder: Any) -> list[int]:
        """Up to the last view's closing token, across which no word runs. A newline follows."""
        return self._tokens(embedder, "")[:-1]

    def _fuse(
        self, embedder: Any, batch: Batch, pixels: Tensor, *_: object
    ) -> tuple[Tensor, Tensor | None]:
        """LeRobot's `_forward_vlm`, without the tokens of absent views.

        LeRobot masks those, but counts their positions. No real token attends to the padding,
        which comes last.
        """
        model, marker = embedder.model, embedder.img_context_token_id
        embed = model.get_input_embeddings()
        views = model.get_image_features(pixel_values=pixels, return_dict=True).pooler_output
        tokens, mask = batch[OBS_LANGUAGE_TOKENS], batch[OBS_LANGUAGE_ATTENTION_MASK]

        start, parts, positions, view = self._start(embedder), [], list[int](), 0
        for is_view, run in groupby(enumerate(start), lambda each: each[1] == marker):
            places, words = zip(*run, strict=True)
            if not is_view or view < len(views):
                parts.append(views[view : view + 1] if is_view else embed(torch.tensor([words])))
                positions += places
            view += is_view
        mask = torch.cat([torch.ones(1, len(positions), dtype=torch.bool), mask], dim=1)
        positions += range(len(start), len(start) + tokens.shape[1])

        fused = model.language_model(
            inputs_embeds=torch.cat([*parts, embed(tokens)], dim=1),
            position_ids=torch.tensor([positions]),
            # With no mask, `transformers` takes a gap in the positions for another sequence.
            attention_mask=torch.ones(mask.shape, dtype=torch.bool),
            use_cache=False,
        ).last_hidden_state
        if self.config.return_cls_only:
            return fused[0, mask.sum(dim=1) - 1], None
        return fused, mask

    def _integrate(
        self, policy: Evo1Policy, batch: Batch, context: Tensor, mask: Tensor | None
    ) -> Tensor:
        """LeRobot's `get_action`, with a loop that is traced once.

        It hands its noise and its network only to the processor of real-time chunking.
        """
        head, handed = policy.model.action_head, dict[str, Any]()
        joints = policy._prepare_inference_action_mask(1)

        def keep(**arguments: Any) -> Tensor:
            handed.update(arguments)
            return torch.zeros(())

        with mock.patch.object(head, "num_inference_timesteps", 1):
            head.get_action(
                context,
                state=policy._prepare_state(batch)[0],
                action_mask=joints,
                context_mask=mask,
                inference_delay=0,
                rtc_processor=SimpleNamespace(denoise_step=keep),
            )

        def advance(sample: Tensor, embedded_time: Tensor, left: Tensor, gain: Tensor) -> Tensor:
            backward = handed["original_denoise_step_partial"](sample, embedded_time[None])
            if GUIDANCE in batch:
                backward = batch[GUIDANCE].steer(backward, sample, left, gain)
            following: Tensor = sample - (1.0 / self.steps) * backward
            return following

        embedded_times = head.time_pos_enc(1000)[0, [int(time * 999) for time in self._times]]
        left = torch.tensor([1.0 - time for time in self._times])
        sample = repeat(advance, handed["x_t"], embedded_times, left, torch.tensor(self._gains))
        chunk: Tensor = sample * joints
        return chunk


def _for_one_category(category: int) -> Callable[..., Tensor]:
    """Given a tensor of categories, LeRobot copies a matrix for each row that it multiplies."""
    forward = CategorySpecificLinear.forward
    scalar = SimpleNamespace(dim=lambda: 0, item=lambda: category)
    return lambda layer, rows, _: forward(layer, rows, scalar)


RECIPE = Evo1
