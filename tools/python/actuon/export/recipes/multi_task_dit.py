"""The multi-task diffusion transformer, which reads its cameras and its task through CLIP."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from lerobot.policies.multi_task_dit import modeling_multi_task_dit
from lerobot.policies.multi_task_dit.modeling_multi_task_dit import MultiTaskDiTPolicy
from lerobot.utils.constants import (
    OBS_IMAGES,
    OBS_LANGUAGE_ATTENTION_MASK,
    OBS_LANGUAGE_TOKENS,
    OBS_STATE,
)
from torch import Tensor
from torch.overrides import TorchFunctionMode
from transformers import CLIPTextModel, CLIPVisionModel

from actuon.export.framing import OwnResize
from actuon.export.loops import repeat
from actuon.export.pixel_formats import Size
from actuon.export.recipe import Batch, Playback, Recipe
from actuon.export.schedulers import Schedule, check_history, check_steps


class MultiTaskDit(Recipe):
    reads_text = True

    def make_policy(self) -> MultiTaskDiTPolicy:
        check_history(self.config)
        if self.config.is_diffusion:
            check_steps(self.config)
        with mock.patch.multiple(
            modeling_multi_task_dit,
            CLIPTextModel=self._without_weights(CLIPTextModel),
            CLIPVisionModel=self._without_weights(CLIPVisionModel),
        ):
            policy = MultiTaskDiTPolicy(self.config)
        if self.config.is_diffusion:
            # Here, because a trace cannot read the values of a tensor.
            objective = policy.objective
            self._schedule = Schedule(objective.noise_scheduler, objective.num_inference_steps)
        return policy

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def own_resize(self) -> OwnResize | None:
        shape = self.config.image_resize_shape
        return None if shape is None else OwnResize(Size(*shape))

    def history(self) -> int:
        return int(self.config.n_obs_steps)

    def playback(self) -> Playback:
        # The horizon starts at the oldest observation, and LeRobot plays as much as it leaves.
        return Playback(min(self.config.n_action_steps, self.config.horizon - self.history() + 1))

    def predict(
        self, policy: MultiTaskDiTPolicy, batch: Batch, carried: dict[str, Tensor]
    ) -> Tensor:
        config = self.config
        seen = {name: batch[name] for name in (OBS_LANGUAGE_TOKENS, OBS_LANGUAGE_ATTENTION_MASK)}
        seen[OBS_STATE] = batch[OBS_STATE][None]
        if config.image_features:
            seen[OBS_IMAGES] = policy._prepare_batch(batch)[OBS_IMAGES][None]
        condition = policy.observation_encoder.encode(seen)

        noise = torch.randn(1, config.horizon, *config.action_feature.shape)
        actions = (self._denoise if config.is_diffusion else self._flow)(policy, noise, condition)
        present = self.history() - 1
        return actions[:, present : present + config.n_action_steps]

    def _denoise(self, policy: MultiTaskDiTPolicy, first: Tensor, condition: Tensor) -> Tensor:
        def denoise(sample: Tensor, timestep: Tensor, alphas: Tensor, noise: Tensor) -> Tensor:
            prediction = policy.noise_predictor(sample, timestep[None], conditioning_vec=condition)
            return self._schedule.step(prediction, sample, alphas, noise)

        draws = self.config.noise_scheduler_type == "DDPM"
        return repeat(denoise, first, *self._schedule.tables(first, draws))

    def _flow(self, policy: MultiTaskDiTPolicy, first: Tensor, condition: Tensor) -> Tensor:
        integrate = getattr(policy.objective, f"_{self.config.integration_method}_integrate")

        def advance(sample: Tensor, interval: Tensor) -> Tensor:
            with _KeepingItems():
                following: Tensor = integrate(policy.noise_predictor, sample, interval, condition)
            return following

        times = torch.linspace(0, 1, self.config.num_integration_steps + 1)
        return repeat(advance, first, torch.stack([times[:-1], times[1:]], dim=1))

    def _without_weights(self, kind: Any) -> SimpleNamespace:
        """The checkpoint holds CLIP, so its published weights would only be overwritten."""
        return SimpleNamespace(
            from_pretrained=lambda name: kind(self.pretrained.config(kind.config_class, name))
        )


class _KeepingItems(TorchFunctionMode):
    """Leaves a tensor in the trace where LeRobot's solvers take a Python number from it."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is Tensor.item:
            return args[0]
        if func is torch.full and isinstance(args[1], Tensor):
            return args[1].expand(args[0])
        return func(*args, **(kwargs or {}))


RECIPE = MultiTaskDit
