"""What several policies share: a prefix of cameras and text, and then a flow from noise."""

import dataclasses
import sys
from abc import abstractmethod
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.utils.constants import OBS_STATE
from torch import Tensor, nn

from actuon import Error
from actuon.export.guidance import GUIDANCE, Guidance, gains_at
from actuon.export.loops import repeat
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Batch, Playback, Recipe


class GuidedFlow(Recipe):
    """A flow that real-time chunking can guide."""

    reads_text = True
    cameras_are_optional = True
    takes_any_sizes = True
    steps_setting: str
    """The name of the setting that counts the denoising steps."""

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        self.steps: int = getattr(config, self.steps_setting)
        if self.steps < 1:
            raise Error(f"{self.steps_setting}: expected at least 1, got {self.steps}")
        if (settings := self.guidance()) and (horizon := settings.execution_horizon) < 1:
            raise Error(f"rtc_config.execution_horizon: expected at least 1, got {horizon}")

    def features_read(self) -> set[str]:
        self.require_state()
        return {OBS_STATE, *self.config.image_features}

    def playback(self) -> Playback:
        return Playback(self.config.n_action_steps)

    def guidance(self) -> RTCConfig | None:
        return self.config.rtc_config or RTCConfig()


class FlowMatching(GuidedFlow):
    """That of SmolVLA, pi0 and pi05, which run LeRobot's `euler_integrate`."""

    def __init__(self, config: PreTrainedConfig, pretrained: Pretrained | None = None) -> None:
        super().__init__(config, pretrained)
        self._interval = -1.0 / self.steps
        self._times = [1.0 + step * self._interval for step in range(self.steps)]
        # Here, because a trace cannot read the values of a tensor.
        self._gains = gains_at(self._times)

    @abstractmethod
    def backbone(self, policy: Any) -> nn.Module:
        """The module that has `embed_image`."""

    def plain_config(self, **settings: Any) -> PreTrainedConfig:
        """Without what changes only how LeRobot runs the policy."""
        return dataclasses.replace(
            self.config,
            # LeRobot adds its empty cameras to the dictionary that it is given.
            input_features=dict(self.config.input_features),
            compile_model=False,
            rtc_config=None,
            **settings,
        )

    def predict(self, policy: PreTrainedPolicy, batch: Batch, carried: dict[str, Tensor]) -> Tensor:
        def integrate(velocity_of: Any, noise: Tensor, *_: object, **__: object) -> Tensor:
            return self._integrate(velocity_of, noise, batch[GUIDANCE])

        backbone = self.backbone(policy)
        cameras = sum(name in batch for name in self.config.image_features)
        with (
            mock.patch.object(sys.modules[type(policy).__module__], "euler_integrate", integrate),
            mock.patch.object(backbone, "embed_image", _OnlyFirst(cameras, backbone.embed_image)),
        ):
            return self.original_chunk(policy, batch)

    def original_chunk(self, policy: PreTrainedPolicy, batch: Batch) -> Tensor:
        chunk: Tensor = policy.predict_action_chunk(batch)
        return chunk

    def _integrate(
        self, velocity_of: Callable[[Tensor, Tensor], Tensor], noise: Tensor, guidance: Guidance
    ) -> Tensor:
        """LeRobot's `euler_integrate`, as a loop that is traced once."""

        def advance(sample: Tensor, time: Tensor, gain: Tensor) -> Tensor:
            velocity = guidance.steer(velocity_of(sample, time[None]), sample, time, gain)
            following: Tensor = sample + self._interval * velocity
            return following

        return repeat(advance, noise, torch.tensor(self._times), torch.tensor(self._gains))


class _OnlyFirst:
    """Embeds the robot's cameras, and gives no tokens for the blank frames that follow them.

    LeRobot masks those tokens and does not count their positions, so they have no effect.
    """

    def __init__(self, cameras: int, embed: Any) -> None:
        self._cameras, self._embed = cameras, embed
        self._embedded: list[Tensor] = []

    def __call__(self, frame: Tensor) -> Tensor:
        if len(self._embedded) == self._cameras:
            return self._embedded[0][:, :0]
        self._embedded.append(self._embed(frame))
        return self._embedded[-1]
