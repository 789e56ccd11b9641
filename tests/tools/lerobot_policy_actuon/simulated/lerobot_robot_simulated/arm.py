"""An arm whose joints go halfway to their targets at each action, and whose cameras show noise."""

import functools
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from lerobot.cameras import ColorMode
from lerobot.robots import Robot, RobotConfig

from lerobot_robot_simulated import log


@RobotConfig.register_subclass("simulated_arm")
@dataclass
class SimulatedArmConfig(RobotConfig):
    sensors: list[str] = field(default_factory=list)
    """The joints that it reports, in its order."""
    motors: list[str] = field(default_factory=list)
    """The joints that it takes, in its order."""
    frames: dict[str, list[int]] = field(default_factory=dict)
    """Each camera's height and width."""
    color_mode: ColorMode = ColorMode.RGB
    log: Path = Path("arm.log")
    chunk_log: Path | None = None
    actions: int = 8
    """After these it presses Ctrl-C, so that no clock decides how long a test is."""


class SimulatedArm(Robot):
    config_class = SimulatedArmConfig
    name = "simulated_arm"
    is_calibrated = True
    is_connected = False

    def __init__(self, config):
        super().__init__(config)
        self.config = config
        self.cameras = {
            name: SimpleNamespace(color_mode=config.color_mode) for name in config.frames
        }
        self._pose = {name: zlib.crc32(name.encode()) % 80 - 40.0 for name in config.sensors}
        self._random = np.random.default_rng(0)
        self._actions = 0

    @property
    def observation_features(self):
        cameras = {name: (*size, 3) for name, size in self.config.frames.items()}
        return dict.fromkeys(self.config.sensors, float) | cameras

    @property
    def action_features(self):
        return dict.fromkeys(self.config.motors, float)

    def get_observation(self):
        observation = self._pose | {
            name: self._random.integers(0, 256, (*size, 3), np.uint8)
            for name, size in self.config.frames.items()
        }
        log.append(self.config.log, ("observation", observation))
        return observation

    def send_action(self, action):
        log.append(self.config.log, ("action", action))
        for name, target in action.items():
            self._pose[name] = (self._pose[name] + target) / 2
        self._actions += 1
        if self._actions == self.config.actions:
            raise KeyboardInterrupt
        return action

    def connect(self, calibrate=True):
        self.is_connected = True
        if self.config.chunk_log:
            _log_chunks(self.config.chunk_log)

    def disconnect(self):
        self.is_connected = False

    def calibrate(self):
        pass

    def configure(self):
        pass


def _log_chunks(path):
    """When a chunk starts, and what is left by then, depends on the clock, so a test is told."""
    from lerobot_policy_actuon.modeling_actuon import ActuonPolicy

    predict = ActuonPolicy.predict_action_chunk

    @functools.wraps(predict)
    def logging(policy, batch, **guidance):
        chunk = predict(policy, batch, **guidance)
        log.append(path, (batch, guidance, chunk, policy.seeds))
        return chunk

    ActuonPolicy.predict_action_chunk = logging
