"""Learns which robot lerobot-rollout has connected, and checks it before it moves.

LeRobot tells a policy nothing of the robot. The one call that has both is the one that builds the
inference engine, so that call is wrapped. Other policies pass through it untouched.
"""

import functools
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lerobot.processor import RenameObservationsProcessorStep
from lerobot.utils.constants import ACTION, OBS_IMAGES

from actuon import Error, Policy
from lerobot_policy_actuon._observations import check_frame_size, check_present

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rollout:
    """What a policy will be given. Its features have the names that follow `--rename_map`."""

    names: Mapping[str, Sequence[str]]
    """Of the elements of "action" and of each vector, in the order of LeRobot's tensors."""
    frames: Mapping[str, Sequence[int]]
    """Each camera's height, width and channels."""
    bgr_cameras: Sequence[str]
    robot_type: str
    fps: float
    task: str
    compiles: bool

    def check(self, bundle: Policy) -> None:
        """The thread of real-time chunking would only log these refusals, and try again."""
        if self.compiles:
            raise Error("--use_torch_compile: expected false, as a bundle is compiled already")
        check_present(bundle.inputs, [*self.names, *self.frames])
        for name, feature in bundle.inputs.items():
            if name in self.frames and feature.pixel_format:
                check_frame_size(feature, self.frames[name][0], self.frames[name][1])
            if name in self.bgr_cameras and feature.pixel_format == "bgr8":
                raise Error(
                    f"{name}: expected LeRobot's RGB frames, which are converted for this BGR "
                    "bundle, got a camera with color_mode bgr; remove that setting"
                )
        if bundle.frame_rate and abs(self.fps / bundle.frame_rate - 1) > 0.01:
            _logger.warning(
                "--fps is %g, but the policy was trained at %g, so it will move at another speed",
                self.fps,
                bundle.frame_rate,
            )
        if bundle.robot_type not in (None, self.robot_type):
            _logger.warning(
                "The robot is of type %s, but the policy was trained on %s",
                self.robot_type,
                bundle.robot_type,
            )


def announce_rollouts() -> None:
    """From now on, lerobot-rollout calls `bind_rollout` on any policy that has it."""
    # It is imported before it loads a policy, and other commands should not pay for its import.
    context: Any = sys.modules.get("lerobot.rollout.context")
    if context is not None and not hasattr(context.create_inference_engine, "announces"):
        context.create_inference_engine = _announcing(context.create_inference_engine)


def _announcing(create: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(create)
    def announcing(config: Any, **arguments: Any) -> Any:
        if bind := getattr(arguments["policy"], "bind_rollout", None):
            bind(_described(config.type, arguments))
        return create(config, **arguments)

    vars(announcing)["announces"] = True
    return announcing


def _described(engine: str, arguments: Mapping[str, Any]) -> Rollout:
    # Each engine packs its tensors by features of its own.
    if engine == "rtc":
        features, actions = arguments["hw_features"], arguments["ordered_action_keys"]
    else:
        features = arguments["dataset_features"]
        actions = features.get(ACTION, {}).get("names", [])

    sources = {name: name for name in features if name != ACTION}
    for step in arguments["preprocessor"].steps:
        if isinstance(step, RenameObservationsProcessorStep):
            sources = _renamed(sources, step.rename_map)

    robot = arguments["robot_wrapper"]
    bgr = [
        f"{OBS_IMAGES}.{name}"
        for name, camera in robot.cameras.items()
        if getattr(camera, "color_mode", None) == "bgr"
    ]
    names, frames = {ACTION: list(actions)}, {}
    for name, source in sources.items():
        if features[source]["dtype"] in ("image", "video"):
            frames[name] = features[source]["shape"]
        else:
            names[name] = list(features[source]["names"])
    return Rollout(
        names=names,
        frames=frames,
        bgr_cameras=[name for name, source in sources.items() if source in bgr],
        robot_type=robot.robot_type,
        fps=arguments["fps"],
        task=arguments["task"],
        compiles=arguments["use_torch_compile"],
    )


def _renamed(sources: Mapping[str, str], rename_map: Mapping[str, str]) -> dict[str, str]:
    """Of two features that get one name, LeRobot would keep whichever the robot lists last."""
    renamed: dict[str, str] = {}
    for name, source in sources.items():
        target = rename_map.get(name, name)
        if target in renamed:
            raise Error(
                f"--rename_map: expected one feature to be named {target}, got {renamed[target]} "
                f"and {source}; give the other one a name that the bundle does not take"
            )
        renamed[target] = source
    return renamed
