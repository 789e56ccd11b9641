"""MolmoAct2: Molmo2, and an action expert that attends to the keys and values of each layer."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from huggingface_hub import snapshot_download
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.molmoact2 import modeling_molmoact2 as modeling
from lerobot.policies.molmoact2 import processor_molmoact2 as steps
from lerobot.policies.molmoact2.modeling_molmoact2 import MolmoAct2Policy
from lerobot.policies.molmoact2.molmoact2_hf_model import processing_molmoact2 as processing
from lerobot.policies.molmoact2.molmoact2_hf_model.modeling_molmoact2 import (
    MolmoAct2RotaryEmbedding,
    ViTMultiHeadDotProductAttention,
)
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK as MASK
from lerobot.utils.constants import OBS_LANGUAGE_TOKENS as TOKENS
from lerobot.utils.constants import (
    OBS_STATE,
)
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from actuon import Error
from actuon.export.errors import explained
from actuon.export.flow_matching import GuidedFlow
from actuon.export.framing import OwnResize
from actuon.export.guidance import GUIDANCE, gains_at
from actuon.export.loops import repeat
from actuon.export.normalisation import follow_action, follow_input
from actuon.export.own_prompt import OwnPrompt, OwnState
from actuon.export.own_scaling import OwnScaling
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch
from actuon.export.renaming import robot_name
from actuon.export.samples import Statistics
from actuon.export.text import PromptForm
from actuon.export.text.sentences import one_sentence

_Packing = steps.MolmoAct2PackInputsProcessorStep
_States = NDArray[np.float32]

# What LeRobot's two patterns match, once white space has collapsed.
_LABELS = (
    *(
        name + sign
        for name in ("task", "instruction", "language instruction", "language_instruction", "goal")
        for sign in (":", "-", " :", " -")
    ),
    "the task is to ",
    "your task is to ",
)
_ATTEND = ViTMultiHeadDotProductAttention.forward
_BILINEAR = 2
_TURN = "<|im_start|>"
_MIRRORED = {"min": "max", "q01": "q99", "q10": "q90"}


class _Start(NamedTuple):
    tokens: list[int]
    is_image: list[bool]
    images: dict[str, Tensor]
    """The arguments from which the model works out which patches each token pools."""


class MolmoAct2(GuidedFlow):
    steps_setting = "num_inference_steps"
    cameras_are_optional = False
    own_steps = (
        steps.MolmoAct2StateFrameTransformStep,
        steps.MolmoAct2MaskedNormalizerProcessorStep,
        steps.MolmoAct2ClampNormalizedProcessorStep,
        _Packing,
    )
    own_final_steps = (
        steps.MolmoAct2ClampActionProcessorStep,
        steps.MolmoAct2MaskedUnnormalizerProcessorStep,
        steps.MolmoAct2ActionFrameTransformStep,
    )

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        self.pretrained = pretrained or Pretrained()
        if "discrete" in (config.action_mode, config.inference_action_mode):
            raise Error(
                "action_mode and inference_action_mode: expected the action expert's continuous "
                "actions; got 'discrete'. Where action_mode is 'both', choose 'continuous'"
            )
        config = dataclasses.replace(
            config,
            inference_action_mode="continuous",
            model_dtype="float32",
            gradient_checkpointing=False,
            per_episode_seed=False,
        )
        with self.loading_processors():
            modeling._apply_norm_tag_metadata(config)
        base = self._located(config.checkpoint_path, revision=config.checkpoint_revision)
        self._sizes = self.pretrained.config(modeling.HFMolmoAct2Config, base)
        if config.mask_action_dim_padding != self._sizes.mask_action_dim_padding:
            raise Error(
                f"mask_action_dim_padding: expected that of {config.checkpoint_path}, "
                f"{self._sizes.mask_action_dim_padding}, as LeRobot follows one with real-time "
                f"chunking and the other without; got {config.mask_action_dim_padding}"
            )
        count = config.num_inference_steps or self._sizes.flow_matching_num_steps
        self._trained = dataclasses.replace(config, num_inference_steps=count)
        # LeRobot gives only those of a chunk's actions that it plays.
        played = dataclasses.replace(self._trained, chunk_size=config.n_action_steps)
        super().__init__(played, self.pretrained)
        self._times = [step / self.steps for step in range(self.steps)]
        self._gains = gains_at([1.0 - time for time in self._times])

    def _located(self, name: str, *, revision: str | None = None, **_: object) -> str:
        """The base model's settings and tokenizer. LeRobot would fetch its weights too."""
        for folder in (self.pretrained.checkpoint / name, Path(name).expanduser()):
            if name and folder.is_dir():
                return str(folder.absolute())
        with explained(f"cannot get {name}; put a copy at {self.pretrained.checkpoint / name}"):
            wanted = ["*.json", "*.jinja", "*.txt"]
            return str(snapshot_download(name, revision=revision, allow_patterns=wanted))

    @contextlib.contextmanager
    def loading_processors(self) -> Iterator[None]:
        given = SimpleNamespace(from_pretrained=lambda name, **_: self.pretrained.tokenizer(name))
        with (
            mock.patch.object(modeling, "_resolve_checkpoint_location", self._located),
            mock.patch.multiple(
                steps,
                _resolve_checkpoint_location=self._located,
                Qwen2Tokenizer=given if self.pretrained.tokenizer_folder else steps.Qwen2Tokenizer,
                # Only training tokenises actions.
                UniversalActionProcessor=SimpleNamespace(from_pretrained_local=lambda _: None),
                require_package=lambda *_, **__: None,
            ),
        ):
            yield

    def make_policy(self) -> MolmoAct2Policy:
        kind = modeling.MolmoAct2ForConditionalGeneration
        # The base model's kind of attention stays: "eager" pools patches without their mask.
        model = kind._from_config(self._sizes, dtype=torch.float32)
        with (
            self.loading_processors(),
            mock.patch.object(kind, "from_pretrained", lambda *_, **__: model),
            mock.patch.object(modeling, "_strict_load_safetensors_weights"),
        ):
            features = dict(self.config.input_features)
            config = dataclasses.replace(self._trained, input_features=features, rtc_config=None)
            policy = MolmoAct2Policy(config)
        # They fill their tables when first called, which must not be within a trace.
        for module in policy.modules():
            if isinstance(module, MolmoAct2RotaryEmbedding):
                module(torch.zeros(1, 1), torch.zeros(1, 1, dtype=torch.long))
        return policy

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *(self.config.image_keys or self.config.image_features)}

    def token_embedding(self, policy: MolmoAct2Policy) -> Any:
        tables = policy._backbone().transformer.wte.parameters()
        return SimpleNamespace(num_embeddings=sum(map(len, tables)))

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        self._preprocessor, self._postprocessor = preprocessor, postprocessor
        packings = [step for step in preprocessor.steps if isinstance(step, _Packing)]
        if len(packings) != 1:
            raise Error(
                f"the preprocessor: expected one molmoact2_pack_inputs, got {len(packings)}"
            )
        (self._packing,) = packings
        cameras = self.features_read() - {OBS_STATE}
        self._cameras = self._packing._resolve_image_keys(dict.fromkeys(self.config.image_features))
        if set(self._cameras) != cameras:
            raise Error(
                "molmoact2_pack_inputs: expected the image_keys of config.json, "
                f"{sorted(cameras)}; got {self._cameras}"
            )
        images = self._packing.processor.image_processor
        found = images.crop_mode, int(images.resample), {*images.image_mean, *images.image_std}
        if found != ("resize", _BILINEAR, {0.5}):
            raise Error(
                "the image processor: expected the crop_mode 'resize', the resample 2, and a mean "
                f"and deviation of 0.5; got {found[0]!r}, {found[1]} and {sorted(found[2])}"
            )
        for step in (*preprocessor.steps, *postprocessor.steps):
            # A bundle takes any finite state: an unscaled gripper beyond 1 has the last bin.
            if hasattr(step, "_validate_masked_passthrough_range"):
                step._validate_masked_passthrough_range = lambda *_: None
            if isinstance(step, steps.MolmoAct2ActionFrameTransformStep):
                step.undone = partial(_in_the_models_frame, step)

    def own_scaling(self) -> OwnScaling:
        """A gripper may be left unscaled, and the statistics are in the model's joint frame."""
        _, state = follow_input(self._preprocessor, self.config, OBS_STATE)
        spreads, action = follow_action(self._postprocessor, self.config, has_choice=False)
        if "mask" in action:
            spreads = np.where(action["mask"], spreads, np.float32(1))
        inputs = {OBS_STATE: _in_the_robots_frame(self._preprocessor, state)}
        action = _in_the_robots_frame(self._postprocessor, action)
        return OwnScaling(inputs, action, spreads, [False] * len(spreads))

    def own_resize(self) -> OwnResize:
        size = Size(*self._sizes.vit_config.image_default_input_size)
        bilinear = partial(functional.interpolate, size=size, mode="bilinear")
        return OwnResize(size, stacks_first=False, rounded=bilinear)

    def own_prompt(self, policy: MolmoAct2Policy) -> OwnPrompt:
        packing, sizes = self._packing, self._sizes
        tokenizer, start = packing.processor.tokenizer, self._start.tokens
        self._pooling = policy._backbone().merge_visual_inputs(**self._start.images)[1].tolist()
        # Fine-tuning keeps the base model's size in config.json.
        measured = self.own_scaling().inputs[OBS_STATE].values()
        (joints,) = next(iter(measured), self.config.robot_state_feature).shape
        limit = packing._resolve_max_sequence_length(
            num_images=len(self._cameras),
            state_dim=joints,
            action_dim=1,
            action_horizon=1,
            include_discrete_action=False,
        )
        cleaning = {}
        if packing.normalize_language:
            around = steps._QUESTION_SURROUNDING_DELIMITERS
            cleaning = one_sentence(_LABELS, around, ",;:\u2026")
        form = PromptForm(
            limit - len(start),
            template=self._text(
                "{task}", f"{steps.STATE_START_TOKEN}{{state}}{steps.STATE_END_TOKEN}"
            ),
            label=steps.STATE_TOKEN_PREFIX + "{}>",
            **cleaning,
        )

        def tokenize(task: str, states: _States) -> list[list[int]]:
            task = steps._normalize_question_text(task) if packing.normalize_language else task
            texts = [self._text(task, state) for state in self._written(states)]
            return [start + tokens for tokens in tokenizer(texts)["input_ids"]]

        def bins_of(states: _States) -> list[list[int]]:
            return [list(map(int, re.findall(r"\d+", text))) for text in self._written(states)]

        # These change what is attended to. Without a depth token, the depth gate does nothing.
        numbers = [sizes.action_start_token_id, *policy._backbone()._depth_gate_token_ids]
        reserved = tokenizer.convert_ids_to_tokens([each for each in numbers if each is not None])
        reserved += [*processing.IMAGE_TOKENS, processing.IMAGE_PROMPT]
        state = OwnState(range(packing.num_state_tokens), bins_of, tokenize)
        zeros = np.zeros((1, joints), np.float32)
        return OwnPrompt(
            tokenizer, form, lambda task: tokenize(task, zeros)[0], start, reserved, state
        )

    def preprocess(self, preprocessor: Callable[[Batch], Batch], batch: Batch) -> Batch:
        with mock.patch.object(_Packing, "__call__", lambda _, transition: transition):
            return preprocessor(batch)

    def predict(self, policy: MolmoAct2Policy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        # LeRobot's norms switch mixed precision off, and it is never on.
        with (
            mock.patch.object(torch, "autocast", lambda **_: contextlib.nullcontext()),
            mock.patch.object(ViTMultiHeadDotProductAttention, "forward", _attend_without_einsum),
        ):
            return self._integrate(policy._backbone(), batch, self._context(policy, batch))

    @cached_property
    def _start(self) -> _Start:
        """What LeRobot packs for any frames, up to the token that opens the user's turn."""
        processor, count = self._packing.processor, len(self._cameras)
        text = self._robot_text("", "", count).partition(_TURN)[0] + _TURN
        packed = processor(
            text=[text], images=[np.zeros((8, 8, 3), np.uint8)] * count, return_tensors="pt"
        )
        images = {
            key: packed[key] for key in packed if key not in ("attention_mask", "token_type_ids")
        }
        return _Start(
            tokens=packed["input_ids"][0].tolist(),
            is_image=packed["token_type_ids"][0].tolist(),
            images=images,
        )

    def _robot_text(self, task: str, state: str, images: int) -> str:
        settings = ("setup_type", "control_mode", "add_setup_tokens", "add_control_tokens")
        return str(
            steps._build_robot_text(
                task=task,
                discrete_state_string=state,
                num_images=images,
                **{name: getattr(self._packing, name) for name in settings},
            )
        )

    def _text(self, task: str, state: str) -> str:
        return self._robot_text(task, state, 0).removeprefix(_TURN)

    def _written(self, states: _States) -> list[str]:
        batch = {robot_name(self._preprocessor, OBS_STATE): torch.tensor(states)}
        scaled = self.preprocess(self._preprocessor, batch)[OBS_STATE].numpy()
        count = self._packing.num_state_tokens
        return [steps._build_discrete_state_string(state, count) for state in scaled]

    def _patches(self, batch: Batch) -> Tensor:
        """The image processor's, which works in numpy, as the bytes that the model also takes."""
        resize, side = self.own_resize().rounded, self._sizes.vit_config.image_patch_size
        assert resize is not None
        levels = torch.cat([resize((batch[name] * 255).round()).round() for name in self._cameras])
        rows, columns = (length // side for length in levels.shape[2:])
        grid = levels.view(-1, 3, rows, side, columns, side).permute(0, 2, 4, 3, 5, 1)
        return grid.reshape(1, len(levels), -1, side * side * 3).to(torch.uint8)

    def _context(self, policy: MolmoAct2Policy, batch: Batch) -> Any:
        """The first half of `generate_actions_from_inputs`. The padding comes last, unseen."""
        model, tokens = policy._backbone(), batch[TOKENS]
        start = torch.tensor([self._start.tokens])
        seen, _ = model.build_input_embeddings(
            start, self._patches(batch), torch.tensor(self._pooling)
        )
        embedded = torch.cat([seen, model.transformer.wte(tokens)], dim=1)
        bias = model._build_native_attention_bias(
            inputs_embeds=embedded,
            attention_mask=None,
            token_type_ids=torch.tensor([self._start.is_image + [False] * tokens.shape[1]]),
            past_key_values=None,
        )
        layers = model.transformer(
            inputs_embeds=embedded, attention_mask=bias, collect_layer_kv_states=True
        ).past_key_values

        # Looked up, since a bundle for one task numbers its tokens afresh.
        every = torch.arange(self.token_embedding(policy).num_embeddings)
        with mock.patch.object(model, "_mask_discrete_output_span"):
            is_read = model._get_encoder_attention_mask(every[None], None)[0]
        mask = batch[MASK] & (functional.embedding(tokens, is_read[:, None].float())[..., 0] > 0)
        return model.action_expert.prepare_context(
            encoder_kv_states=[tuple(map(model._cache_to_sequence, pair)) for pair in layers],
            encoder_attention_mask=torch.cat([is_read[start], mask], dim=1),
            batch_size=1,
            seq_len=self._trained.chunk_size,
            device=start.device,
            dtype=torch.float32,
        )

    def _integrate(self, model: Any, batch: Batch, context: Any) -> Tensor:
        """Its second half, with a loop that is traced once."""
        length, width = self._trained.chunk_size, self._sizes.max_action_dim
        masked = partial(
            model._mask_action_dim_tensor,
            action_dim_is_pad=torch.arange(width) >= (self._packing.env_action_dim or 0),
            enabled=self.config.mask_action_dim_padding,
        )
        guidance, unplayed = batch[GUIDANCE], length - self.config.chunk_size
        guidance = guidance._replace(
            previous=functional.pad(guidance.previous, (0, 0, 0, unplayed)),
            weights=functional.pad(guidance.weights, (0, unplayed)),
        )

        def advance(sample: Tensor, time: Tensor, gain: Tensor) -> Tensor:
            velocity = model.action_expert.forward_with_context(sample, time[None], context=context)
            backward = guidance.steer(-masked(velocity), sample, 1 - time, gain)
            following: Tensor = masked(sample - (1.0 / self.steps) * backward)
            return following

        noise = masked(torch.randn(1, length, width))
        chunk = repeat(advance, noise, torch.tensor(self._times), torch.tensor(self._gains))
        return chunk[:, : self.config.chunk_size, : self.config.action_feature.shape[0]]


def _attend_without_einsum(layer: Any, *inputs: Tensor, attn_mask: Tensor | None = None) -> Any:
    """The tower's "eager" attention is its other kind with no mask."""
    is_eager = layer.attn_implementation == "eager"
    with mock.patch.object(layer, "attn_implementation", "sdpa"):
        return _ATTEND(layer, *inputs, attn_mask=None if is_eager else attn_mask)


def _frame_of(step: Any, joints: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each joint's sign and offset. The step may list only the first few, or none."""
    signs, offsets = np.ones(joints, np.float32), np.zeros(joints, np.float32)
    if step is not None and step.joint_signs is not None and step.joint_offsets is not None:
        if len(step.joint_signs) > joints or not set(step.joint_signs) <= {-1, 1}:
            raise Error(
                f"joint_signs: expected at most {joints} of 1 or -1, got {step.joint_signs}"
            )
        signs[: len(step.joint_signs)] = step.joint_signs
        offsets[: len(step.joint_offsets)] = step.joint_offsets
    return signs, offsets


def _in_the_models_frame(step: Any, actions: Tensor) -> Tensor:
    signs, offsets = (torch.tensor(each.tolist()) for each in _frame_of(step, actions.shape[-1]))
    return signs * actions + offsets


def _in_the_robots_frame(pipeline: PolicyProcessorPipeline, statistics: Statistics) -> Statistics:
    step = next((each for each in pipeline.steps if hasattr(each, "joint_signs")), None)
    opposite = _MIRRORED | {high: low for low, high in _MIRRORED.items()} | {"mean": "mean"}
    moved = {key: statistics[key] for key in statistics.keys() & {"std"}}
    for key in statistics.keys() & opposite.keys():
        if opposite[key] in statistics:
            signs, offsets = _frame_of(step, len(statistics[key]))
            moved[key] = signs * (
                np.where(signs > 0, statistics[key], statistics[opposite[key]]) - offsets
            )
    return moved


RECIPE = MolmoAct2
