"""LingBot-VA, which imagines the coming video, acts on it, and is then shown what happened.

LeRobot keeps the keys and values of `attn_window // 2` chunks in a pool. A chunk first adds the
frames that were seen and the actions that were played. If the pool is then full, the imagined video
evicts the oldest video, and the new actions evict the oldest actions. Predictions last for their
own chunk alone. So a queue of the other chunks, oldest first, is all that has to be carried.

A bundle has one program for all chunks. The first has nothing to add, and masks what it adds.
"""

import dataclasses
import functools
import string
import sys
from collections import deque
from collections.abc import Sequence
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import NormalizationMode
from lerobot.policies.lingbot_va.modeling_lingbot_va import LingBotVAPolicy
from lerobot.policies.lingbot_va.utils import (
    FlowMatchScheduler,
    WanTransformer3DModel,
    clean_prompt,
)
from lerobot.processor import NormalizerProcessorStep, PolicyProcessorPipeline
from lerobot.utils.constants import ACTION, OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensorMode

from actuon import Error
from actuon.export.errors import explained
from actuon.export.framing import OwnResize
from actuon.export.loops import repeat
from actuon.export.own_prompt import OwnPrompt
from actuon.export.pixel_formats import Size
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch, Playback, Recipe
from actuon.export.statistic_names import mode_of
from actuon.export.streamed_attention import Past, Stream
from actuon.export.streamed_frames import FRAMES_PER_LATENT, encoded, lengthened, streams_for
from actuon.export.text import PromptForm
from actuon.export.text.form import Edit, Place, Rewrite
from actuon.export.wan import TEXT_ENCODER, VAE, Wan, encoded_task

_CHUNKS, _TASK, _FIRST_LATENT, _ACTIONS = "chunks", "task", "first_latent", "actions"
# LeRobot draws this many, whatever its configuration says.
_LATENT_CHANNELS = 48
_PIXELS_PER_LATENT = 16
_CAMERAS_OF_A_T = 3


@dataclasses.dataclass(frozen=True)
class _Schedule:
    times: list[float]
    changes: list[float]
    """Of the noise level, from each time to the next."""

    @staticmethod
    def of(shift: float, steps: int) -> "_Schedule":
        scheduler = FlowMatchScheduler(steps, shift=shift, sigma_min=0.0, extra_one_step=True)
        changes = [scheduler.step(1.0, time, 0.0).item() for time in scheduler.timesteps]
        return _Schedule(scheduler.timesteps.tolist(), changes)


class LingBotVa(Recipe):
    reads_text = True
    carries_on_backend = True
    frozen_parts = (TEXT_ENCODER, VAE)

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        self._check_cameras()
        self._check_sizes()
        self._wan = Wan(self.pretrained, config.wan_pretrained_path)
        self._video_tokens = self._count_video_tokens()
        self._copies = 2 if max(config.guidance_scale, config.action_guidance_scale) > 1 else 1
        self._acting = _Schedule.of(config.action_snr_shift, config.action_num_inference_steps)
        video = _Schedule.of(config.snr_shift, config.num_inference_steps)
        times = [*video.times, 0.0]
        times = times if config.video_exec_step == -1 else times[: config.video_exec_step]
        if not times:
            raise Error(
                "video_exec_step: expected -1, or one that leaves a step; "
                f"got {config.video_exec_step}"
            )
        # Of the last pass, only the keys and values count.
        self._imagining = _Schedule(times[:-1], video.changes[: len(times) - 1])
        self._last_time = times[-1]
        self._seen: deque[Batch] = deque(maxlen=self.history())

    def make_policy(self) -> LingBotVAPolicy:
        settings = {"dtype": "float32", "attn_mode": "torch", "save_predicted_video": False}
        # It is built in float32, and `diffusers` warns of any cast.
        with mock.patch.object(WanTransformer3DModel, "to", lambda model, _: model):
            policy = LingBotVAPolicy(dataclasses.replace(self.config, **settings))
        # LeRobot keeps these out of its modules, where a trace would not know them for weights.
        policy.vae, policy.text_encoder = self._wan.vae(), self._wan.text_encoder()
        policy._frozen = streams_for(policy.vae, self.config.camera_layout) | {
            VAE: policy.vae,
            TEXT_ENCODER: policy.text_encoder,
            "tokenizer": self.pretrained.tokenizer(self.config.wan_pretrained_path, "tokenizer"),
        }
        width = policy.text_encoder.config.d_model
        if width != self.config.text_dim:
            raise Error(
                f"text_dim: expected the text encoder's {width}, got {self.config.text_dim}"
            )
        self._policy = policy
        return policy

    def translated_weights(self, saved: dict[str, Tensor]) -> dict[str, Tensor]:
        text = self._wan.text_encoder_weights(self._policy.text_encoder, TEXT_ENCODER)
        return saved | text | self._wan.vae_weights(self._policy.vae, VAE)

    def adapt_processors(
        self, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
    ) -> None:
        """LeRobot's postprocessor undoes quantiles that its preprocessor never applies."""
        for step in preprocessor.steps:
            is_normaliser = isinstance(step, NormalizerProcessorStep)
            if is_normaliser and mode_of(step, ACTION) is NormalizationMode.IDENTITY:
                step._tensor_stats.pop(ACTION, None)

    def features_read(self) -> set[str]:
        return set(self.config.obs_cam_keys)

    def playback(self) -> Playback:
        # The first chunk's first frame is the one that was seen, and has no actions.
        length = self.config.chunk_size
        return Playback(length, actions_in_first_chunk=length - self.config.action_per_frame)

    def history(self) -> int:
        return int(self.config.chunk_size)

    def own_resize(self) -> OwnResize:
        return OwnResize(Size(self.config.height, self.config.width), stacks_first=False)

    def token_embedding(self, policy: LingBotVAPolicy) -> nn.Embedding:
        embedding: nn.Embedding = policy.text_encoder.get_input_embeddings()
        return embedding

    def own_prompt(self, policy: LingBotVAPolicy) -> OwnPrompt:
        spaces = (code for code in range(sys.maxunicode + 1) if chr(code).isspace())
        # LeRobot would decode an HTML entity, all of which start so.
        entities = (Rewrite(Place.ANYWHERE, f"&{c}", None) for c in f"#{string.ascii_letters}")
        form = PromptForm(
            self.config.max_sequence_length,
            strip=True,
            edits=tuple(Edit(code, code, " ") for code in spaces),
            rewrites=(Rewrite(Place.ANYWHERE, "  ", " "), *entities),
        )
        return OwnPrompt(policy._frozen["tokenizer"], form, functools.partial(_tokens, policy))

    def carried(self) -> dict[str, tuple[int, ...]]:
        config = self.config
        frames = self._frame_shapes
        tokens = (config.attn_window // 2 - 1) * (self._video_tokens + config.chunk_size)
        rows = self._copies, tokens, config.num_attention_heads, config.attention_head_dim
        return {
            _CHUNKS: (1,),
            _TASK: (1, config.max_sequence_length, config.text_dim),
            _ACTIONS: (1, config.action_dim, config.frame_chunk_size, config.action_per_frame, 1),
            **frames,
            **dict.fromkeys(self._row_names(), rows),
        }

    def predict(self, policy: LingBotVAPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        config, chunks = self.config, carried[_CHUNKS]
        is_first, frames = chunks == 0, config.frame_chunk_size
        numbers = chunks * frames + torch.arange(frames)
        texts = self._texts(policy, batch, carried)
        video = Stream(policy.transformer, texts, self._copies, of_actions=False)
        played = Stream(policy.transformer, texts, self._copies, of_actions=True)
        first_latent, seen = self._latents(policy, batch, carried)

        # What happened during the last chunk.
        video_tokens, kept = self._video_tokens, config.attn_window // 2
        ages = torch.arange(kept - 1, -1, -1).repeat_interleave(video_tokens + config.chunk_size)
        visible, zero = ages < chunks, torch.zeros(())
        past = Past([carried[name] for name in self._row_names()], visible[ages > 0])
        clean = torch.ones(frames, dtype=torch.bool)
        _, past = video.run(seen, zero, clean, numbers - frames, past)
        _, past = played.run(carried[_ACTIONS], zero, clean, numbers - frames, past)
        past = past._replace(visible=visible).without_oldest(video_tokens)
        remembered = past.without_oldest(config.chunk_size).rows
        carried.update(zip(self._row_names(), remembered, strict=False))

        latents, actions = torch.randn(seen.shape), torch.randn(carried[_ACTIONS].shape)
        clean = is_first & (torch.arange(frames) == 0)

        def imagine(sample: Tensor, time: Tensor, change: Tensor) -> Tensor:
            sample = torch.where(clean[:, None, None], first_latent, sample)
            velocity, _ = video.run(sample, time, clean, numbers, past)
            return sample + _guided(velocity, config.guidance_scale) * change

        latents = repeat(imagine, latents, *map(torch.tensor, dataclasses.astuple(self._imagining)))
        latents = torch.where(clean[:, None, None], first_latent, latents)
        _, past = video.run(latents, torch.tensor(self._last_time), clean, numbers, past)

        copies = 2 if config.action_guidance_scale > 1 else 1
        acting = Stream(policy.transformer, texts, copies, of_actions=True)
        past = past.without_oldest(config.chunk_size)
        past = past._replace(rows=[each[:copies] for each in past.rows])
        used = torch.tensor([c in self._channels() for c in range(config.action_dim)])
        is_free = used[:, None, None, None] & ~clean[:, None, None]

        def act(sample: Tensor, time: Tensor, change: Tensor) -> Tensor:
            sample = torch.where(is_free, sample, 0.0)
            velocity, _ = acting.run(sample, time, clean, numbers, past)
            return sample + _guided(velocity, config.action_guidance_scale) * change

        actions = repeat(act, actions, *map(torch.tensor, dataclasses.astuple(self._acting)))
        carried[_ACTIONS], carried[_CHUNKS] = torch.where(is_free, actions, 0.0), chunks + 1
        chunk = actions.index_select(1, torch.tensor(self._channels())).flatten(2).transpose(1, 2)
        return torch.where(is_first, self._filled(chunk[:, config.action_per_frame :]), chunk)

    def original_chunk(self, policy: LingBotVAPolicy, batch: Batch) -> Tensor:
        """As `select_action` does, were the bundle's history the ticks since the last chunk."""
        frames = policy._extract_raw_obs(batch)
        if policy._first_chunk:
            self._seen.extend([frames] * self.history())
            return self._filled(policy.predict_action_chunk(batch))
        self._seen.append(frames)
        keyframes = self._keyframes(list(self._seen))
        policy._obs_buffer = keyframes[FRAMES_PER_LATENT if policy._frame_st_id == 0 else 0 :]
        chunk: Tensor = policy.predict_action_chunk(None)
        return chunk

    def _texts(self, policy: LingBotVAPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        """LeRobot follows an episode's first task to its end."""
        length = self.config.max_sequence_length
        task = encoded_task(policy.text_encoder, batch, length)
        carried[_TASK] = torch.where(carried[_CHUNKS] == 0, task, carried[_TASK])
        if self._copies == 1:
            return carried[_TASK]
        tokens = torch.tensor([_tokens(policy, "")])
        mask = torch.ones(tokens.shape, dtype=torch.bool)
        empty = {OBS_LANGUAGE_TOKENS: tokens, OBS_LANGUAGE_ATTENTION_MASK: mask}
        return torch.cat([carried[_TASK], encoded_task(policy.text_encoder, empty, length)])

    def _latents(
        self, policy: LingBotVAPolicy, batch: Batch, carried: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """That of the present frame if it starts the episode, and those of the last chunk's frames.

        The second chunk has one latent's frames fewer. The episode's first stands in for them.
        """
        cameras = self.config.obs_cam_keys
        ticks = [{name: batch[name][tick] for name in cameras} for tick in range(self.history())]
        keyframes = self._keyframes(ticks)
        is_first, is_second = carried[_CHUNKS] == 0, carried[_CHUNKS] == 1
        before = {name: carried[name] for name in self._frame_shapes if name != _FIRST_LATENT}

        head, memory = encoded(policy, keyframes[:FRAMES_PER_LATENT], before)
        head = torch.where(is_second, carried[_FIRST_LATENT], head)
        memory = {name: torch.where(is_second, before[name], memory[name]) for name in before}
        rest, memory = encoded(policy, keyframes[FRAMES_PER_LATENT:], memory)

        carried[_FIRST_LATENT], fresh = encoded(policy, ticks[-1:], {})
        for name, each in lengthened(fresh, before).items():
            carried[name] = torch.where(is_first, each, memory[name])
        return carried[_FIRST_LATENT], torch.cat([head, rest], dim=2)

    @functools.cached_property
    def _frame_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the first latent and the autoencoder's memory, from a run that computes no values."""
        config = self.config
        with FakeTensorMode(), explained(f"LeRobot cannot encode frames with {self._wan.name}"):
            policy = LingBotVAPolicy.__new__(LingBotVAPolicy)
            vars(policy).update(config=config, dtype=torch.float32, _frozen={VAE: self._wan.vae()})
            frame = dict.fromkeys(config.obs_cam_keys, torch.zeros(3, 1, 1))
            _, memory = encoded(policy, [frame], {})
            latent, memory = encoded(policy, [frame] * FRAMES_PER_LATENT, memory)
        expected = [1, _LATENT_CHANNELS, 1, *policy._latent_hw]
        if list(latent.shape) != expected:
            raise Error(
                f"wan_pretrained_path: expected an autoencoder that makes {expected} of "
                f"{FRAMES_PER_LATENT} frames, got {list(latent.shape)}"
            )
        return {
            name: tuple(each.shape) for name, each in ({_FIRST_LATENT: latent} | memory).items()
        }

    def _keyframes(self, ticks: Sequence[Any]) -> Sequence[Any]:
        stride = self.config.action_per_frame // FRAMES_PER_LATENT
        return ticks[stride - 1 :: stride]

    def _filled(self, chunk: Tensor) -> Tensor:
        """The first chunk at the length of the others. Its last action stands in for the rest."""
        return torch.cat([chunk, chunk[:, -1:].expand(-1, self.config.action_per_frame, -1)], dim=1)

    def _channels(self) -> list[int]:
        return [each % self.config.action_dim for each in self.config.used_action_channel_ids]

    def _count_video_tokens(self) -> int:
        *_, height, width = self._frame_shapes[_FIRST_LATENT]
        frames, down, across = self.config.patch_size
        if frames != 1 or height % down or width % across:
            raise Error(
                f"patch_size: expected one frame, and sides that divide the latent's {height} and "
                f"{width}; got {list(self.config.patch_size)}"
            )
        return int(self.config.frame_chunk_size * (height // down) * (width // across))

    def _row_names(self) -> list[str]:
        """A window of one chunk leaves nothing for the next."""
        layers = range(self.config.num_layers if self.config.attn_window // 2 > 1 else 0)
        return [f"{kind}.{layer}" for layer in layers for kind in ("keys", "values")]

    def _check_cameras(self) -> None:
        config = self.config
        is_a_t = config.camera_layout == "robotwin_tshape"
        if not is_a_t and config.camera_layout != "width_concat":
            raise Error(
                "camera_layout: expected 'width_concat' or 'robotwin_tshape', "
                f"got {config.camera_layout!r}"
            )
        cameras = config.obs_cam_keys
        if not cameras or (is_a_t and len(cameras) != _CAMERAS_OF_A_T):
            count = _CAMERAS_OF_A_T if is_a_t else "one or more"
            raise Error(f"obs_cam_keys: expected {count} for {config.camera_layout}, got {cameras}")
        if absent := [name for name in cameras if name not in config.image_features]:
            raise Error(
                f"obs_cam_keys: expected some of {list(config.image_features)}, got {absent}"
            )
        # The T's wrist cameras have half the size.
        multiple = _PIXELS_PER_LATENT * (2 if is_a_t else 1)
        for name in ("height", "width"):
            if (size := getattr(config, name)) < 1 or size % multiple:
                raise Error(f"{name}: expected a multiple of {multiple}, got {size}")

    def _check_sizes(self) -> None:
        config = self.config
        least = {
            "frame_chunk_size": 2,
            "attn_window": 2,
            "num_inference_steps": 1,
            "action_num_inference_steps": 1,
        }
        for name, bound in least.items():
            if getattr(config, name) < bound:
                raise Error(f"{name}: expected at least {bound}, got {getattr(config, name)}")
        if config.action_per_frame < 1 or config.action_per_frame % FRAMES_PER_LATENT:
            raise Error(
                f"action_per_frame: expected a multiple of {FRAMES_PER_LATENT}, the frames that "
                f"make one latent; got {config.action_per_frame}"
            )
        for name in ("in_channels", "out_channels"):
            if getattr(config, name) != _LATENT_CHANNELS:
                raise Error(f"{name}: expected {_LATENT_CHANNELS}, got {getattr(config, name)}")
        channels, action = config.used_action_channel_ids, config.action_feature
        if not all(-config.action_dim <= each < config.action_dim for each in channels) or (
            action is not None and tuple(action.shape) != (len(channels),)
        ):
            raise Error(
                "used_action_channel_ids: expected one for each of the action's joints, and below "
                f"action_dim, which is {config.action_dim}; got {channels}"
            )


def _tokens(policy: LingBotVAPolicy, task: str) -> list[int]:
    return list(policy._frozen["tokenizer"](clean_prompt(task), verbose=False)["input_ids"])


def _guided(velocities: Tensor, scale: float) -> Tensor:
    if scale <= 1:
        return velocities[:1]
    return velocities[1:] + scale * (velocities[:1] - velocities[1:])


RECIPE = LingBotVa
