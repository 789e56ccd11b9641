"""One pass of LingBot-VA's transformer, with its earlier keys and values given as tensors."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import torch
from lerobot.policies.lingbot_va.utils import data_seq_to_patch, get_mesh_id
from torch import Tensor
from torch.nn import functional

_FREQUENCIES = ("f_freqs_base", "h_freqs_base", "w_freqs_base")


class Past(NamedTuple):
    """What a pass attends to."""

    rows: Sequence[Tensor]
    """Each layer's keys and then its values, [copies, tokens, heads, depth]; or none at all."""
    visible: Tensor
    """[tokens]."""

    def without_oldest(self, tokens: int) -> "Past":
        return Past([each[:, tokens:] for each in self.rows], self.visible[tokens:])


class Stream:
    """The video or the actions of a chunk, as [1, channels, frames, height, width].

    With two copies, the second has the empty task, which guidance steers away from. Each frame of
    each copy is a sample of the transformer's batch, so that its timestep is embedded once, and
    not for every token. Attention joins them again.
    """

    def __init__(self, transformer: Any, texts: Tensor, copies: int, of_actions: bool) -> None:
        self._transformer, self._texts = transformer, texts
        self._copies, self._of_actions = copies, of_actions

    def run(
        self, sample: Tensor, time: Tensor, clean: Tensor, numbers: Tensor, past: Past
    ) -> tuple[Tensor, Past]:
        """The velocity of each copy, and `past` with the sample's own tokens at its end.

        For each frame, `clean` says whether its time is 0, and `numbers` its place in the episode.
        """
        transformer, (_, _, frames, height, width) = self._transformer, sample.shape
        patch = (1, 1, 1) if self._of_actions else transformer.patch_size
        grid = get_mesh_id(1, height // patch[1], width // patch[2], 0, action=self._of_actions)
        grid = grid.float() + numbers[:, None, None] * torch.tensor([[1.0], [0], [0], [0]])
        own = torch.ones(frames * grid.shape[-1], dtype=torch.bool)
        visible = torch.cat([past.visible, own]) if past.rows else own
        rows: list[Tensor] = []

        with ExitStack() as stack:

            def replace(owner: object, **members: Any) -> None:
                stack.enter_context(mock.patch.multiple(owner, **members))

            # A bundle has no float64, and rotates without complex numbers.
            rope = transformer.rope
            replace(rope, **{name: getattr(rope, name).float() for name in _FREQUENCIES})
            replace(torch, polar=lambda _, angles: angles)
            replace(functional, rms_norm=_rms_norm)
            rotate = _rotation(rope(grid).flatten(0, 1)[:, None])

            def attend_to_past(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
                for new in (rotate(self._joined(key)), self._joined(value)):
                    rows.append(torch.cat([past.rows[len(rows)], new], 1) if past.rows else new)
                result = _attention(rotate(self._joined(query)), rows[-2], rows[-1], visible[None])
                return result.reshape(query.shape)

            for block in transformer.blocks:
                unrotated = partial(_without_rotation, block.attn1.forward)
                replace(block.attn1, forward=unrotated, attn_op=attend_to_past)
                replace(block.attn2, attn_op=self._attend_to_text)
            name = "condition_embedder_action" if self._of_actions else "condition_embedder"
            embedder = getattr(transformer, name)
            embedded = _embedded_time(embedder, time, clean.repeat(self._copies))
            replace(embedder, forward=lambda *_, **__: embedded)

            samples = sample.transpose(0, 2).repeat(self._copies, 1, 1, 1, 1)
            inputs = {
                "noisy_latents": samples,
                "text_emb": self._texts,
                "grid_id": grid,
                "timesteps": torch.zeros(len(samples), 1),
            }
            tokens = transformer(inputs, action_mode=self._of_actions)
        velocity = data_seq_to_patch(patch, tokens, frames, height, width, self._copies)
        return velocity, Past(rows, visible)

    def _joined(self, heads: Tensor) -> Tensor:
        return heads.reshape(self._copies, -1, *heads.shape[2:])

    def _attend_to_text(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        result = _attention(self._joined(query), key[: self._copies], value[: self._copies], None)
        return result.reshape(query.shape)


def _embedded_time(embedder: Any, time: Tensor, clean: Tensor) -> list[Tensor]:
    """Both times are known at export, so a bundle only chooses between them."""
    times = torch.stack([time, torch.zeros(())])[:, None]
    embedded = embedder(times, dtype=torch.float32)
    return [torch.where(clean[:, None, None], both[1:], both[:1]) for both in embedded]


def _rotation(angles: Tensor) -> Callable[[Tensor], Tensor]:
    """Of each two neighbouring elements, by angles of [tokens, 1, depth / 2]."""
    cosine, sine = angles.cos(), angles.sin()
    first, second = torch.stack([cosine, sine], -1), torch.stack([-sine, cosine], -1)

    def rotate(heads: Tensor) -> Tensor:
        pairs = heads.reshape(*heads.shape[:-1], -1, 2)
        return (pairs[..., :1] * first + pairs[..., 1:] * second).flatten(-2)

    return rotate


def _rms_norm(rows: Tensor, _shape: object, weight: Tensor, epsilon: float) -> Tensor:
    """Spelled as the compiler knows it."""
    return rows * (rows.pow(2).mean(-1, keepdim=True) + epsilon).rsqrt() * weight


def _without_rotation(forward: Callable[..., Tensor], *arguments: Tensor, **_: object) -> Tensor:
    """No cache of LeRobot's has the empty name, so the pass leaves them all alone."""
    return forward(*arguments[:3], None, cache_name="")


def _attention(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    query, key, value = (each.transpose(1, 2) for each in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2)
