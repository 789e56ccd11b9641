"""LingBot-VA's causal autoencoder, with a memory of one size from an episode's first chunk on."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import torch
from diffusers.models.autoencoders.autoencoder_kl_wan import WanCausalConv3d
from lerobot.policies.lingbot_va.modeling_lingbot_va import LingBotVAPolicy
from lerobot.policies.lingbot_va.utils import WanVAEStreamingWrapper
from torch import Tensor
from torch.nn import functional

from actuon.export.operators.composites import flipped
from actuon.export.wan import tracing_vae

FRAMES_PER_LATENT = 4
"""An episode's first frame has a latent to itself."""

Memory = dict[str, Tensor]
"""The last frames that each convolution has read."""


def streams_for(vae: Any, camera_layout: str) -> dict[str, WanVAEStreamingWrapper]:
    """By LeRobot's names. Its second stream has a copy of the same weights."""
    halves = ["streaming_vae_half"] if camera_layout == "robotwin_tshape" else []
    return {name: WanVAEStreamingWrapper(vae) for name in ("streaming_vae", *halves)}


def encoded(
    policy: LingBotVAPolicy, frames: Sequence[Mapping[str, Tensor]], memory: Memory
) -> tuple[Tensor, Memory]:
    """LeRobot's latents, and the memory after them. With no memory, there is to be one frame."""
    streams = streams_for(policy._vae, policy.config.camera_layout)
    for name, stream, index in _places(streams):
        stream.feat_cache[index] = memory.get(name)
    # The copy shares the modules.
    encoder = copy.copy(policy)
    encoder._frozen = policy._frozen | streams
    with (
        tracing_vae(),
        mock.patch.object(torch, "flip", flipped),
        mock.patch.object(WanCausalConv3d, "forward", _convolve),
    ):
        latents = encoder._encode_frames(list(frames))
    left = {name: stream.feat_cache[index] for name, stream, index in _places(streams)}
    return latents, {name: each for name, each in left.items() if each is not None}


def lengthened(memory: Memory, like: Memory) -> Memory:
    """A convolution takes the frames before an episode's first for zeros."""
    return {
        name: _after_zeros(each, like[name].shape[2] - each.shape[2])
        for name, each in memory.items()
    }


def _convolve(layer: Any, frames: Tensor, earlier: Tensor | None = None) -> Tensor:
    """Leaves the sides to the convolution, where `diffusers` pads a copy of every frame."""
    left, _, top, _, before, _ = layer._padding
    if before:
        known = frames if earlier is None else torch.cat([earlier, frames], dim=2)
        frames = _after_zeros(known, before + frames.shape[2] - known.shape[2])
    return functional.conv3d(frames, layer.weight, layer.bias, layer.stride, (0, top, left))


def _after_zeros(frames: Tensor, count: int) -> Tensor:
    return functional.pad(frames, (0, 0, 0, 0, count, 0)) if count else frames


def _places(streams: Mapping[str, Any]) -> Iterator[tuple[str, Any, int]]:
    for name, stream in streams.items():
        for index in range(len(stream.feat_cache)):
            yield f"{name}.{index}", stream, index
