"""Diffusion policy: a U-Net that turns noise into actions, by DDPM or DDIM."""

import dataclasses
from typing import Any

import torch
from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy
from lerobot.utils.constants import OBS_ENV_STATE, OBS_IMAGES, OBS_STATE
from torch import Tensor, nn

from actuon import Error
from actuon.export.framing import OwnResize
from actuon.export.loops import repeat
from actuon.export.pixel_formats import Size
from actuon.export.recipe import Batch, Playback, Recipe
from actuon.export.schedulers import Schedule, check_history, check_steps


class Diffusion(Recipe):
    def make_policy(self) -> DiffusionPolicy:
        config = self.config
        check_steps(config)
        check_history(config)
        if config.kernel_size % 2 == 0:
            raise Error(
                f"kernel_size: expected an odd number, got {config.kernel_size}, which LeRobot "
                "cannot run: each convolution lengthens the trajectory"
            )
        # The checkpoint holds the backbone, so ImageNet's weights would only be overwritten.
        policy = DiffusionPolicy(
            dataclasses.replace(config, pretrained_backbone_weights=None, compile_model=False)
        )
        model = policy.diffusion
        if config.compile_model:
            model.unet = _Uncompiled(model.unet)
        # Here, because a trace cannot read the values of a tensor.
        self._schedule = Schedule(model.noise_scheduler, model.num_inference_steps)
        return policy

    def features_read(self) -> set[str]:
        self.require_state()
        environment = [OBS_ENV_STATE] if self.config.env_state_feature else []
        return {OBS_STATE, *self.config.image_features, *environment}

    def own_resize(self) -> OwnResize | None:
        shape = self.config.resize_shape
        return None if shape is None else OwnResize(Size(*shape))

    def history(self) -> int:
        return int(self.config.n_obs_steps)

    def playback(self) -> Playback:
        # The horizon starts at the oldest observation, and LeRobot plays as much as it leaves.
        return Playback(min(self.config.n_action_steps, self.config.horizon - self.history() + 1))

    def predict(self, policy: DiffusionPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        config, model, schedule = self.config, policy.diffusion, self._schedule
        seen = {name: batch[name][None] for name in config.input_features if name in batch}
        if config.image_features:
            seen[OBS_IMAGES] = torch.stack([seen[name] for name in config.image_features], dim=2)
        condition = model._prepare_global_conditioning(seen)

        def denoise(sample: Tensor, timestep: Tensor, alphas: Tensor, noise: Tensor) -> Tensor:
            prediction = model.unet(sample, timestep[None], global_cond=condition)
            return schedule.step(prediction, sample, alphas, noise)

        sample = torch.randn(1, config.horizon, *config.action_feature.shape)
        tables = schedule.tables(sample, draws=config.noise_scheduler_type == "DDPM")
        present = self.history() - 1
        return repeat(denoise, sample, *tables)[:, present : present + config.n_action_steps]


class _Uncompiled(nn.Module):
    """Names its weights as the result of `torch.compile` does, and so as the checkpoint does."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._orig_mod = module

    def forward(self, *arguments: Any, **named: Any) -> Any:
        return self._orig_mod(*arguments, **named)


RECIPE = Diffusion
