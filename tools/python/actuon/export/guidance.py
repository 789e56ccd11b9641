"""Real-time chunking, which pulls a new chunk toward what is left of the last."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.policies.rtc.modeling_rtc import RTCProcessor
from torch import Tensor
from torch.nn import functional

from actuon import _compiler

GUIDANCE = "actuon.guidance"
"""The key of a traced batch's `Guidance`."""


class Guidance(NamedTuple):
    previous: Tensor
    """[chunk length, joints]."""
    weights: Tensor
    """[chunk length]. Zeros leave a chunk unguided."""
    max_weight: Tensor
    """[1]."""

    def steer(self, velocity: Tensor, sample: Tensor, time: Tensor, gain: Tensor) -> Tensor:
        """`RTCProcessor.denoise_step`, whose call of autograd no trace can hold.

        That call gives back its argument, since LeRobot takes the velocity for a constant.
        """
        # As in LeRobot, the model's spare joints are pulled toward zero.
        previous = functional.pad(self.previous, (0, sample.shape[-1] - self.previous.shape[-1]))
        error = (previous - (sample - time * velocity)) * self.weights[:, None]
        return velocity - torch.minimum(gain, self.max_weight) * error


def gains_at(times: Sequence[float]) -> list[float]:
    """The weight of guidance at each time before `max_weight` caps it, read off LeRobot's own."""
    uncapped = RTCProcessor(RTCConfig(max_guidance_weight=torch.finfo(torch.float32).max))
    zero, one = torch.zeros(1, 1, 1), torch.ones(1, 1, 1)
    return [-float(uncapped.denoise_step(zero, one, 1, time, torch.zeros_like)) for time in times]


def settings_of(config: RTCConfig) -> _compiler.GuidanceSettings:
    schedule = config.prefix_attention_schedule.value.lower()
    return _compiler.GuidanceSettings(
        schedule, config.execution_horizon, config.max_guidance_weight
    )


def padded(config: RTCConfig, previous: Tensor, delay: int, chunk_length: int) -> Guidance:
    """A trace's inputs for any number of previous actions, or none."""
    horizon = min(config.execution_horizon, len(previous))
    return Guidance(
        functional.pad(previous, (0, 0, 0, chunk_length - len(previous))),
        RTCProcessor(config).get_prefix_weights(delay, horizon, chunk_length),
        torch.tensor([float(config.max_guidance_weight)]),
    )


@contextmanager
def switched_on(policy: Any, config: RTCConfig) -> Iterator[None]:
    """LeRobot refuses `select_action` while it is on."""
    policy.config.rtc_config = dataclasses.replace(config, enabled=True, debug=False)
    policy.init_rtc_processor()
    try:
        yield
    finally:
        policy.config.rtc_config = None
        policy.rtc_processor = policy.model.rtc_processor = None
