"""GR00T N1.7: the first layers of Qwen3-VL, and a diffusion transformer for each embodiment."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch
from lerobot.policies.groot import processor_groot
from lerobot.policies.groot.groot_n1_7 import (
    GR00TN17,
    GR00TN17Config,
    _is_cosmos_reason2_backbone,
    _tie_unused_qwen_lm_head,
)
from lerobot.policies.groot.modeling_groot import GrootPolicy
from lerobot.policies.groot.processor_groot import (
    GrootActionUnpackUnnormalizeStep,
    GrootN17ActionDecodeStep,
    GrootN17PackInputsStep,
    GrootN17VLMEncodeStep,
)
from lerobot.policies.groot.utils import (
    config_value,
    prepare_n1_7_language_batch,
    stat_dim_from_entry,
)
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import ACTION, OBS_STATE
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import Qwen2VLImageProcessor, Qwen3VLProcessor, Qwen3VLVideoProcessor

from actuon import Error
from actuon.export.chat_prompt import Cleaning, edits_of
from actuon.export.framing import OwnResize
from actuon.export.own_scaling import OwnScaling, checked_range
from actuon.export.pixel_formats import Size
from actuon.export.qwen_vl import Padding, QwenVl, only_step
from actuon.export.recipe import Batch, Playback
from actuon.export.samples import Statistics
from actuon.export.text.form import Edit

_DECODERS = (GrootActionUnpackUnnormalizeStep, GrootN17ActionDecodeStep)


class Groot(QwenVl):
    cameras_are_optional = True
    own_steps = (GrootN17PackInputsStep, GrootN17VLMEncodeStep)
    own_final_steps = _DECODERS

    def make_policy(self) -> GrootPolicy:
        sizes = self._sizes()

        class Policy(GrootPolicy):  # type: ignore[misc]
            def _create_groot_model(self) -> GR00TN17:
                model = _Model(sizes, {"trust_remote_code": False}, load_backbone_weights=False)
                _tie_unused_qwen_lm_head(model.backbone.model)
                return model.float()

        return Policy(self._plain_config())

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        self._pack = only_step(preprocessor, GrootN17PackInputsStep)
        self._encode = encode = only_step(preprocessor, GrootN17VLMEncodeStep)
        self._decode = only_step(postprocessor, *_DECODERS)
        processor_groot._reconnect_groot_n1_7_pack_decode_steps(preprocessor, postprocessor)
        transform = self.config.action_decode_transform
        processor_groot._apply_groot_action_decode_transform(postprocessor, transform)
        if encode.use_albumentations and encode.image_target_size is not None:
            raise Error(
                f"{encode._registry_name}: expected PyTorch's resize, got use_albumentations, "
                "whose resize by OpenCV a bundle cannot reproduce. Setting it to false gives the "
                "policy slightly different frames than in training"
            )
        if self._pack.embodiment_tag not in self._pack.embodiment_mapping:
            raise Error(
                f"embodiment_tag: expected one of {', '.join(self._pack.embodiment_mapping)}; got "
                f"{self._pack.embodiment_tag}, for which LeRobot silently takes embodiment 0. If "
                "training did so too, add it to embodiment_mapping with that number"
            )
        tokenizer = self.pretrained.tokenizer(encode.model_name)
        frames = self.pretrained.processor(Qwen2VLImageProcessor, encode.model_name)
        encode.device = None
        encode._proc = Qwen3VLProcessor(  # type: ignore[no-untyped-call]
            frames, tokenizer, Qwen3VLVideoProcessor(), chat_template=tokenizer.chat_template
        )

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def own_resize(self) -> OwnResize | None:
        if (size := self._encode.image_target_size) is None:
            return None
        is_padded = self._encode.letter_box_transform
        return OwnResize(Size(*size), "about its centre" if is_padded else None)

    def own_scaling(self) -> OwnScaling:
        state: Statistics = {}
        if self._pack.normalize_min_max:
            saved = _arrays((self._pack.stats or {}).get(OBS_STATE, {}))
            low, high = checked_range(OBS_STATE, saved)
            # LeRobot then stores the quantiles under the names of the extremes.
            state = {"q01": low, "q99": high} if self._pack.use_percentiles else saved
        joints = self.config.action_feature.shape[0]
        is_grouped = isinstance(self._decode, GrootN17ActionDecodeStep)
        scaling = (_of_groups if is_grouped else _of_joints)(self._decode, joints)
        return dataclasses.replace(scaling, inputs={OBS_STATE: state})

    def own_ranges(self) -> dict[int, tuple[float, float]]:
        """For LIBERO, the gripper ends as a sign."""
        step, joints = self._decode, self.config.action_feature.shape[0]
        if self.config.action_decode_transform is None:
            return {}
        if isinstance(step, GrootActionUnpackUnnormalizeStep):
            return {joints - 1: (-1, 1)} if joints >= 7 else {}
        names = step.modality_config["action"]["modality_keys"]
        before = itertools.takewhile("gripper".__ne__, names)
        place = sum(stat_dim_from_entry(step.raw_stats["action"][name]) for name in before)
        return {place: (-1, 1)} if place < joints else {}

    def playback(self) -> Playback:
        policy = SimpleNamespace(config=self._plain_config())
        lengths = [GrootPolicy._resolve_action_queue_steps(policy), self._sizes().action_horizon]
        groups = getattr(self._decode, "modality_config", None) or {}
        if decoded := groups.get("action", {}).get("delta_indices"):
            lengths.append(len(decoded))
        return Playback(min(lengths))

    def tower(self, policy: Any) -> Any:
        return policy._groot_model.backbone.model.model

    def tokenizer(self, policy: Any) -> Any:
        return self._encode.proc.tokenizer

    def cleaning(self) -> Cleaning:
        return Cleaning(_formalising() if self._pack.formalize_language else (), needs_task=True)

    def preprocess(self, preprocessor: Callable[[Batch], Batch], batch: Batch) -> Batch:
        with _arrays_as_tensors():
            return super().preprocess(preprocessor, batch)

    def postprocess(self, postprocessor: Callable[[Tensor], Tensor], chunk: Tensor) -> Tensor:
        with _arrays_as_tensors():
            return postprocessor(chunk)

    def predict(self, policy: GrootPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        head = policy._groot_model.action_head
        choose_keys = functools.partial(_choose_keys, self.padding(batch))
        blocks = [
            *getattr(head.vl_self_attention, "transformer_blocks", []),
            *(block for block in head.model.transformer_blocks if block.cross_attention_dim),
        ]
        with ExitStack() as stack:
            for block in blocks:
                stack.enter_context(
                    block.attn1.register_forward_pre_hook(choose_keys, with_kwargs=True)
                )
            return super().predict(policy, batch, carried)

    def _plain_config(self) -> Any:
        base = self.pretrained.located(self.config.base_model_path)
        return dataclasses.replace(self.config, base_model_path=base, use_bf16=False)

    def _sizes(self) -> Any:
        """The base model's configuration. The checkpoint has all the weights."""
        sizes = self.pretrained.config(GR00TN17Config, self.config.base_model_path)
        sizes.use_flash_attention = sizes.load_bf16 = False
        if not _is_cosmos_reason2_backbone(sizes.model_name):
            sizes.model_name = self.pretrained.located(sizes.model_name)
        if self.config.num_inference_timesteps is not None:
            sizes.num_inference_timesteps = self.config.num_inference_timesteps
        if (steps := sizes.num_inference_timesteps) < 1:
            raise Error(f"num_inference_timesteps: expected at least 1, got {steps}")
        return sizes


class _Model(GR00TN17):  # type: ignore[misc]
    def prepare_input(self, inputs: dict[str, Any]) -> tuple[Any, Any]:
        """LeRobot's also moves them to the device, for which it needs one more package."""
        return self.backbone.prepare_input(inputs), self.action_head.prepare_input(inputs)


def _choose_keys(padding: Padding | None, _: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    """Masks the padding, which LeRobot never has. Tokens that a block never reads are left out."""
    tokens, chosen = kwargs["encoder_hidden_states"], kwargs["attention_mask"]
    length = (args[0] if tokens is None else tokens).shape[1]
    mask = None if padding is None else padding.is_real(length)
    if chosen is not None:
        tokens, mask = tokens[:, chosen[0]], None if mask is None else mask[:, chosen[0]]
    return args, kwargs | {"encoder_hidden_states": tokens, "attention_mask": mask}


@functools.cache
def _formalising() -> tuple[Edit, ...]:
    def formalise(texts: list[str]) -> list[str]:
        return list(prepare_n1_7_language_batch(texts, len(texts), formalize_language=True))

    # Python gives a capital sigma another lower case at the end of a word.
    return edits_of(formalise, refused="\u03a3")


def _arrays(statistics: Mapping[str, Any]) -> Statistics:
    return {key: np.asarray(values, np.float32) for key, values in statistics.items()}


def _of_joints(step: Any, joints: int) -> OwnScaling:
    if not step.normalize_min_max:
        return OwnScaling({}, {}, np.ones(joints, np.float32), [False] * joints)
    statistics = _arrays((step.stats or {}).get(ACTION, {}))
    low, high = checked_range(ACTION, statistics, joints)
    return OwnScaling({}, statistics, (high - low) / 2, [False] * joints)


def _of_groups(step: Any, joints: int) -> OwnScaling:
    """NVIDIA's own statistics come in named groups, and a relative one has some for each tick."""
    layout = (step.modality_config or {}).get("action", {})
    spreads, is_relative, absolute = [], list[bool](), []
    forms = itertools.chain(layout.get("action_configs", []), itertools.repeat({}))
    for name, form in zip(layout.get("modality_keys", []), forms, strict=False):
        absolute.append(_arrays(step.raw_stats["action"][name]))
        low, high = processor_groot._n1_7_decode_stats_for_action(
            step.raw_stats,
            name,
            form,
            use_relative_action=step.use_relative_action,
            use_percentiles=step.use_percentiles,
        )
        checked_range(f"{ACTION} {name}", {"min": low.ravel(), "max": high.ravel()})
        spreads.append(np.atleast_2d((high - low) / 2).max(axis=0))
        adds_state = step.use_relative_action and config_value(form.get("rep")) == "relative"
        is_relative += [adds_state] * len(spreads[-1])
    if (count := len(is_relative)) < joints:
        raise Error(f"{step._registry_name}: expected groups of {joints} joints, got {count}")
    statistics = {
        key: np.concatenate([group[key] for group in absolute])[:joints]
        for key in ("min", "max", "mean", "std")
        if all(key in group for group in absolute)
    }
    return OwnScaling({}, statistics, np.concatenate(spreads)[:joints], is_relative[:joints])


@contextmanager
def _arrays_as_tensors() -> Iterator[None]:
    """The processors go through NumPy, where a trace cannot follow."""
    numpy = SimpleNamespace(
        float32=torch.float32,
        asarray=lambda values, dtype: torch.tensor(values, dtype=dtype),
        clip=torch.clamp,
        concatenate=lambda parts, axis: torch.cat(parts, axis),
        repeat=lambda values, count, axis: values.repeat_interleave(count, axis),
        sign=torch.sign,
        stack=lambda parts, axis: torch.stack(parts, axis),
    )
    with (
        mock.patch.multiple(processor_groot, np=numpy, relative_eef_to_absolute=_composed),
        mock.patch.object(Tensor, "copy", Tensor.clone, create=True),
        _StayingTensors(),
    ):
        yield


class _StayingTensors(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return args[0] if func is Tensor.numpy else func(*args, **(kwargs or {}))


def _composed(relative: Tensor, reference: Tensor) -> Tensor:
    """LeRobot's `relative_eef_to_absolute`, for all ticks at once.

    A pose is a position, and two rows of a rotation. The sums are spelt out, so that a 16-bit
    bundle does not round them as it would a product of matrices.
    """
    reference = reference[:, None]
    outer, inner = _rotation(reference[..., 3:]), _rotation(relative[..., 3:])
    position = (outer * relative[..., None, :3]).sum(-1) + reference[..., :3]
    rows = (outer[..., :2, :, None] * inner[..., None, :, :]).sum(-2)
    return torch.cat([position, rows.flatten(-2)], dim=-1)


def _rotation(rows: Tensor) -> Tensor:
    def unit(row: Tensor) -> Tensor:
        return row / row.square().sum(-1, keepdim=True).sqrt()

    first = unit(rows[..., :3])
    second = unit(rows[..., 3:] - (first * rows[..., 3:]).sum(-1, keepdim=True) * first)
    ahead, behind = [1, 2, 0], [2, 0, 1]
    third = first[..., ahead] * second[..., behind] - first[..., behind] * second[..., ahead]
    return torch.stack([first, second, third], dim=-2)


RECIPE = Groot
