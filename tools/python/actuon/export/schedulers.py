"""DDPM and DDIM, for the policies that denoise a horizon with diffusers' schedulers."""

import copy
import itertools
from typing import Any

import torch
from lerobot.configs.policies import PreTrainedConfig
from torch import Tensor

from actuon import Error
from actuon.export.draws import Replacing


def check_steps(config: PreTrainedConfig) -> None:
    steps = config.num_inference_steps
    if steps is not None and not 1 <= steps <= config.num_train_timesteps:
        raise Error(
            f"num_inference_steps: expected 1 to num_train_timesteps, which is "
            f"{config.num_train_timesteps}; got {steps}"
        )


def check_history(config: PreTrainedConfig) -> None:
    if not 1 <= config.n_obs_steps <= config.horizon:
        raise Error(
            f"n_obs_steps: expected 1 to the horizon, which is {config.horizon}; "
            f"got {config.n_obs_steps}"
        )


class Schedule:
    """Runs diffusers' scheduler on a row of tables, where it would branch on the timestep."""

    def __init__(self, scheduler: Any, steps: int) -> None:
        self._scheduler = copy.deepcopy(scheduler)
        self._scheduler.set_timesteps(steps)
        self._timesteps: list[int] = self._scheduler.timesteps.tolist()
        self._alphas: list[float] = scheduler.alphas_cumprod[self._timesteps].tolist()
        # With either setting, the timestep before 1 is 0.
        self._scheduler.num_inference_steps = (
            None if hasattr(scheduler, "previous_timestep") else len(scheduler)
        )

    def tables(self, sample: Tensor, draws: bool) -> tuple[Tensor, Tensor, Tensor]:
        """For each step: its timestep, the cumulative alphas after and before it, and its noise."""
        alphas = [(after, before) for before, after in itertools.pairwise([*self._alphas, 1.0])]
        # The last step adds no noise.
        noise = [torch.randn(sample.shape) for _ in alphas[:-1]] if draws else []
        noise += [torch.zeros(sample.shape)] * (len(alphas) - len(noise))
        return torch.tensor(self._timesteps), torch.tensor(alphas), torch.stack(noise)

    def step(self, prediction: Tensor, sample: Tensor, alphas: Tensor, noise: Tensor) -> Tensor:
        """Any step is the one from timestep 1 to 0, in a schedule that has only its two alphas."""
        scheduler = copy.copy(self._scheduler)
        scheduler.alphas_cumprod = alphas
        with Replacing(lambda _: noise):
            following: Tensor = scheduler.step(prediction, 1, sample, return_dict=False)[0]
        return following
