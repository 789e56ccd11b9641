"""What the policies on Qwen2.5-VL and Qwen3-VL share.

LeRobot's own code is traced, from the frames on, with one task. Where a bundle is to take any, the
tokens that it makes are put in that task's place, and three things follow them: the embeddings,
the attention mask, and the positions of what comes after.
"""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, Qwen2VLImageProcessor
from transformers.image_processing_backends import TorchvisionBackend
from transformers.image_utils import PILImageResampling

from actuon import Error
from actuon.export import pillow
from actuon.export.chat_prompt import ChatPrompt, Cleaning, chat_prompt
from actuon.export.own_prompt import OwnPrompt
from actuon.export.recipe import Batch, Playback, Recipe

# `transformers` hands the bounds of all windows to an attention with this word in its name.
_WINDOWED = "actuon_flash_windows"


class QwenVl(Recipe):
    reads_text = True
    takes_any_sizes = True
    _prompt: ChatPrompt

    @abstractmethod
    def tower(self, policy: Any) -> Any:
        """The module that has `visual`, and is called with the prompt's `input_ids`."""

    def language_model(self, policy: Any) -> Any:
        return self.tower(policy).language_model

    @abstractmethod
    def tokenizer(self, policy: Any) -> Any: ...

    def cleaning(self) -> Cleaning:
        """What LeRobot does to a task before it writes the prompt."""
        return Cleaning()

    def check_tokens(self, policy: Any, tokens: list[int]) -> None:
        """Refuses a whole prompt, as LeRobot made it, that the recipe cannot serve."""

    def playback(self) -> Playback:
        return Playback(self.config.n_action_steps)

    def observed_prompt(
        self, policy: PreTrainedPolicy, run: Callable[[str], object], task: str | None
    ) -> OwnPrompt:
        def tokens_of(other: str) -> list[int]:
            tokens = _tokens_given(self.tower(policy), lambda: run(other))
            self.check_tokens(policy, tokens)
            return tokens

        self._prompt = chat_prompt(self.tokenizer(policy), tokens_of, self.cleaning(), task)
        return self._prompt.own

    def preprocess(self, preprocessor: Callable[[Batch], Batch], batch: Batch) -> Batch:
        with _keeping_no_traced_statistics():
            return preprocessor(batch | {"task": self._prompt.traced_task})

    def predict(self, policy: PreTrainedPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        tower, padding = self.tower(policy), self.padding(batch)
        with ExitStack() as stack:
            stack.enter_context(_keeping_no_traced_statistics())
            # Even when it is off, it would put the whole trace in a subgraph, without its lines.
            stack.enter_context(mock.patch.object(torch, "autocast", lambda **_: nullcontext()))
            stack.enter_context(mock.patch.object(tower, "rope_deltas", None))
            stack.enter_context(
                mock.patch.object(tower.visual.config, "_attn_implementation_internal", _WINDOWED)
            )
            if padding is not None:
                stack.enter_context(padding.applied_to(self.language_model(policy)))
            ours = (OBS_LANGUAGE_TOKENS, OBS_LANGUAGE_ATTENTION_MASK)
            return self.original_chunk(policy, {k: v for k, v in batch.items() if k not in ours})

    def original_chunk(self, policy: PreTrainedPolicy, batch: Batch) -> Tensor:
        chunk: Tensor = policy.predict_action_chunk(batch)
        return chunk

    def padding(self, batch: Batch) -> "Padding | None":
        """None with a fixed task."""
        if self._prompt.is_fixed:
            return None
        tokens, mask = batch[OBS_LANGUAGE_TOKENS], batch[OBS_LANGUAGE_ATTENTION_MASK]
        return Padding(len(self._prompt.own.start), tokens, mask)


class Padding:
    """The bundle's tokens and mask, [1, length], which lie at `start` in the whole prompt."""

    def __init__(self, start: int, tokens: Tensor, mask: Tensor) -> None:
        self._start, self._stop = start, start + tokens.shape[1]
        self._tokens, self._mask = tokens, mask

    def is_real(self, length: int) -> Tensor:
        """[1, length], for the first tokens of the prompt."""
        before, after = (
            torch.ones(1, size, dtype=torch.bool) for size in (self._start, length - self._stop)
        )
        return torch.cat([before, self._mask, after], dim=1)

    @contextmanager
    def applied_to(self, language_model: Any) -> Iterator[None]:
        with (
            language_model.embed_tokens.register_forward_hook(self._embed),
            language_model.register_forward_pre_hook(self._mask_and_shift, with_kwargs=True),
        ):
            yield

    def _embed(self, embedding: nn.Module, _: object, traced: Tensor) -> Tensor:
        ours = embedding.forward(self._tokens)
        return torch.cat([traced[:, : self._start], ours, traced[:, self._stop :]], dim=1)

    def _mask_and_shift(self, _: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        cache = kwargs.get("past_key_values")
        first = 0 if cache is None else cache.get_seq_length()
        keys = torch.arange(first + kwargs["inputs_embeds"].shape[1])
        queries = keys[first:]
        visible = (keys <= queries[:, None]) & self.is_real(len(keys))
        unused = self._stop - self._start - self._mask.sum()
        positions = kwargs["position_ids"] - (queries >= self._stop) * unused
        return args, kwargs | {"attention_mask": visible[None, None], "position_ids": positions}


def only_step(pipeline: PolicyProcessorPipeline, *kinds: Any) -> Any:
    steps = [step for step in pipeline.steps if isinstance(step, kinds)]
    if len(steps) != 1:
        names = " or ".join(kind._registry_name for kind in kinds)
        raise Error(f"{pipeline.name}: expected one step {names}, got {len(steps)}")
    return steps[0]


def giving(part: object) -> SimpleNamespace:
    """Stands in for a class of `transformers`, whose `from_pretrained` then gives `part`."""
    return SimpleNamespace(from_pretrained=lambda *_, **__: part)


@contextmanager
def traceable_frames(processor: Any) -> Iterator[None]:
    """Within, a processor that works with Pillow and NumPy gives the same from PyTorch."""
    theirs = processor.image_processor
    if isinstance(theirs, TorchvisionBackend):
        yield
        return
    if theirs.resample != PILImageResampling.BICUBIC:
        raise Error(f"image processor: expected a bicubic resize, got resample {theirs.resample}")
    ours: Any = Qwen2VLImageProcessor.from_dict(theirs.to_dict())
    ours.resize = lambda image, size, **_: pillow.RESIZE(image, [size.height, size.width])
    with mock.patch.object(processor, "image_processor", ours):
        yield


class _Seen(Exception):
    """Ends a run that has shown its tokens."""


def _tokens_given(tower: nn.Module, run: Callable[[], object]) -> list[int]:
    def stop(_: nn.Module, __: object, kwargs: dict[str, Any]) -> None:
        raise _Seen(kwargs["input_ids"][0].tolist())

    try:
        with tower.register_forward_pre_hook(stop, with_kwargs=True):
            run()
    except _Seen as seen:
        return list(seen.args[0])
    raise AssertionError("the policy did not call its tower")


@contextmanager
def _keeping_no_traced_statistics() -> Iterator[None]:
    """The image processor caches its mean and deviation as tensors."""
    try:
        yield
    finally:
        TorchvisionBackend._fuse_mean_std_and_rescale_factor.cache_clear()


def _attend_within_windows(
    _: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    scaling: float,
    cu_seq_lens_q: Tensor,
    **__: object,
) -> tuple[Tensor, None]:
    """From [1, heads, patches, size] to [1, patches, heads, size], in one step for all windows."""
    lengths = [stop - start for start, stop in itertools.pairwise(cu_seq_lens_q.tolist())]
    heads, patches, size = query.shape[1:]
    mask = None
    if len(set(lengths)) == 1:
        query, key, value = (
            each.reshape(heads, len(lengths), -1, size).transpose(0, 1)
            for each in (query, key, value)
        )
    else:
        windows = torch.repeat_interleave(torch.tensor(lengths))
        mask = windows == windows[:, None]
    mixed = functional.scaled_dot_product_attention(query, key, value, mask, scale=scaling)
    return mixed.transpose(1, 2).reshape(1, patches, heads, size), None


AttentionInterface.register(_WINDOWED, _attend_within_windows)
