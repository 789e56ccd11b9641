"""FastWAM: Wan's video transformer reads one frame, and an expert attends to each of its layers."""

import dataclasses
import re
import string
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from diffusers.models.autoencoders.autoencoder_kl_wan import WanCausalConv3d
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.fastwam import modeling_fastwam
from lerobot.policies.fastwam.modeling_fastwam import FastWAMPolicy
from lerobot.policies.fastwam.processor_fastwam import FastWAMActionToggleProcessorStep
from lerobot.policies.fastwam.wan import components
from lerobot.policies.fastwam.wan.model import rope_apply
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_IMAGES, OBS_STATE
from torch import Tensor
from torch.nn import functional

from actuon import Error
from actuon.export.framing import OwnResize
from actuon.export.loops import repeat
from actuon.export.own_prompt import OwnPrompt
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch, Playback, Recipe
from actuon.export.text import PromptForm
from actuon.export.wan import Wan, encoded_task, tracing_vae

_TEXT_ENCODER, _VAE = "model.text_encoder.model", "model.vae.vae"
_OLD_BLOCK = re.compile(r"^model\.mot\.mixtures\.([^.]+)\.blocks\.(\d+)\.")


class FastWam(Recipe):
    reads_text = True
    takes_any_sizes = True
    own_final_steps = (FastWAMActionToggleProcessorStep,)
    frozen_parts = ("model.text_encoder", "model.vae")

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        self._cameras = [
            name for name in config.image_features if name.startswith(f"{OBS_IMAGES}.")
        ]
        if not self._cameras:
            raise Error(
                f"input features: expected a camera named {OBS_IMAGES}.NAME, as LeRobot reads no "
                f"other; got {list(config.input_features)}"
            )
        for name in ("num_inference_steps", "n_action_steps"):
            if (count := getattr(config, name)) < 1:
                raise Error(f"{name}: expected at least 1, got {count}")
        if not config.load_text_encoder:
            raise Error("load_text_encoder: expected true, as a bundle takes its task as text")
        if config.tiled:
            raise Error("tiled: expected false, as LeRobot cannot encode a frame in tiles")
        if config.inference_seed is not None and config.rand_device != "cpu":
            raise Error(
                "rand_device: expected 'cpu' with an inference_seed, as another device draws other "
                f"noise from it; got {config.rand_device!r}"
            )
        self._text_source = Wan(self.pretrained, config.text_encoder_model_id)
        self._vae_source = Wan(self.pretrained, components.WAN22_DIFFUSERS_MODEL_ID)

    def make_policy(self) -> FastWAMPolicy:
        self._encoder, self._vae = self._text_source.text_encoder(), self._vae_source.vae()
        with (
            mock.patch.multiple(
                components,
                UMT5EncoderModel=_giving(self._encoder),
                AutoencoderKLWan=_giving(self._vae),
                AutoTokenizer=_giving(self.pretrained.tokenizer(self.config.tokenizer_model_id)),
            ),
            # `diffusers` warns of any cast, even to the type that a model has.
            mock.patch.object(self._vae, "to", lambda **_: self._vae),
        ):
            config = dataclasses.replace(self.config, torch_dtype="float32", rand_device="cpu")
            policy = FastWAMPolicy(config)
        model = policy.model
        # LeRobot hides these from PyTorch, so that no checkpoint has their weights.
        model._modules.update(text_encoder=model.text_encoder, vae=model.vae)
        if config.inference_seed is not None:
            # Every chunk starts from the same noise, which is so a constant and no draw.
            noise = model._make_action_latents(config.action_horizon, config.inference_seed, "cpu")
            model.register_buffer("seeded_noise", noise, persistent=False)
            model._make_action_latents = lambda *_: model.seeded_noise
        return policy

    def translated_weights(self, saved: dict[str, Tensor]) -> dict[str, Tensor]:
        return (
            saved
            | self._text_source.text_encoder_weights(self._encoder, _TEXT_ENCODER)
            | self._vae_source.vae_weights(self._vae, _VAE)
        )

    def weight_names(self, policy: FastWAMPolicy, saved: Iterable[str]) -> dict[str, str]:
        """Each expert once held its own blocks. LeRobot prefers a weight of that name."""
        names = sorted(saved, key=lambda name: bool(_OLD_BLOCK.match(name)))
        return {_OLD_BLOCK.sub(r"model.mot.layers.\2.blocks.\1.", name): name for name in names}

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        steps = [step for step in postprocessor.steps if isinstance(step, self.own_final_steps)]
        self._signs = [joint for step in steps for joint in step.toggle_dimensions]
        joints = self.config.action_dim
        if not all(-joints <= joint < joints for joint in self._signs):
            raise Error(f"toggle_dimensions: expected {-joints} to {joints - 1}, got {self._signs}")

    def own_ranges(self) -> dict[int, tuple[float, float]]:
        return {joint % self.config.action_dim: (-1, 1) for joint in self._signs}

    def features_read(self) -> set[str]:
        return {*self._cameras, *([] if self.config.proprio_dim is None else [OBS_STATE])}

    def playback(self) -> Playback:
        return Playback(self.config.n_action_steps)

    def own_resize(self) -> OwnResize:
        height, width = self.config.image_size
        return OwnResize(Size(height, width // len(self._cameras)), stacks_first=False)

    def observed_prompt(
        self, policy: FastWAMPolicy, run: Callable[[str], object], task: str | None
    ) -> OwnPrompt:
        tokenizer = policy.model.tokenizer.tokenizer

        def tokenize(each: str) -> list[int]:
            prompt = modeling_fastwam._prompt_from_batch({"task": each}, self.config)
            return list(tokenizer(prompt, verbose=False)["input_ids"])

        if tokenizer.padding_side != "right":
            raise Error(f"tokenizer: expected padding on the right, got {tokenizer.padding_side!r}")
        # A fixed task's tokens are constants, so its template may be of any form.
        template = _plain(self.config.prompt_template) if task is None else "{task}"
        form = PromptForm(self.config.tokenizer_max_len, template=template)
        return OwnPrompt(tokenizer, form, tokenize)

    def predict(self, policy: FastWAMPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        model = policy.model
        context = encoded_task(self._encoder, batch, self.config.tokenizer_max_len)
        given = {
            # Without an axis of time, LeRobot would copy each frame along one.
            **{name: batch[name][:, None] for name in self._cameras},
            OBS_STATE: batch.get(OBS_STATE),
            "context": context,
            "context_mask": torch.ones(context.shape[:2], dtype=torch.bool),
            "num_inference_steps": 1,
        }
        scheduler = model.infer_action_scheduler
        video, action = model.video_expert, model.action_expert
        denoise = partial(self._denoise, model._predict_action_noise_with_cache, scheduler)
        last_step = SimpleNamespace(
            build_inference_schedule=scheduler.build_inference_schedule,
            step=lambda denoised, *_: denoised,
        )
        with (
            tracing_vae(),
            mock.patch.object(torch.amp, "autocast", lambda *_, **__: nullcontext()),
            mock.patch.object(WanCausalConv3d, "forward", _convolve_first_frame),
            mock.patch.object(video, "pre_dit", partial(_prepare_frame, video.pre_dit)),
            mock.patch.object(action, "freqs", action.freqs.to(torch.complex64)),
            mock.patch.object(model, "_predict_action_noise_with_cache", denoise),
            mock.patch.object(model, "infer_action_scheduler", last_step),
        ):
            return super().predict(policy, given, carried)

    def _denoise(
        self,
        velocity_of: Callable[..., Tensor],
        scheduler: Any,
        latents_action: Tensor,
        timestep_action: Tensor,
        **seen: Any,
    ) -> Tensor:
        """In place of LeRobot's one step, all of them, as a loop that is traced once."""

        def advance(sample: Tensor, time: Tensor, interval: Tensor) -> Tensor:
            following: Tensor = scheduler.step(
                velocity_of(sample, time[None], **seen), interval, sample
            )
            return following

        times, intervals = scheduler.build_inference_schedule(
            self.config.num_inference_steps, "cpu", torch.float32, self.config.sigma_shift
        )
        return repeat(advance, latents_action, times, intervals)


def _giving(part: object) -> SimpleNamespace:
    return SimpleNamespace(from_pretrained=lambda *_, **__: part)


def _plain(template: str) -> str:
    """A template of `str.format` as a prompt's form has it."""
    parts = list(string.Formatter().parse(template))
    fields = [part[1:] for part in parts if part[1] is not None]
    plain = "".join(text + ("" if name is None else "{task}") for text, name, *_ in parts)
    if fields != [("task", "", None)] or plain.count("{task}") != 1 or "{state}" in plain:
        raise Error(
            f"prompt_template: expected one plain {{task}}, got {template!r}. Export it for one "
            "task, with --task"
        )
    return plain


def _convolve_first_frame(layer: Any, frame: Tensor, earlier: None = None) -> Tensor:
    """Only zeros come before it, so a third of a causal kernel does all the work."""
    left, _, top, *_ = layer._padding
    kernel = layer.weight[:, :, -1]
    return functional.conv2d(frame.squeeze(2), kernel, layer.bias, padding=(top, left))[:, :, None]


def _prepare_frame(prepare: Callable[..., dict[str, Any]], **arguments: Any) -> dict[str, Any]:
    """With one modulation for all tokens, which are all at time 0, and rotations in float32."""
    prepared = prepare(**arguments)
    grid, tokens = prepared["freqs"], prepared["tokens"].shape[1]
    ones = torch.tensor([1.0, 0.0]).repeat(1, tokens, 1, grid["freqs"].shape[1])
    # Within its decorator, a switch of autocast, no node would have a line.
    rotated = rope_apply.__wrapped__(ones, grid["grid_sizes"], grid["freqs"])[0]
    rotations = torch.view_as_complex(rotated.unflatten(-1, (-1, 2)))
    return prepared | {"t_mod": prepared["t_mod"][:, :1], "freqs": rotations}


RECIPE = FastWam
