"""Which of a checkpoint's cameras the robot has, and how their frames reach the policy."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from lerobot.utils.constants import OBS_IMAGES
from torch import Tensor

from actuon import Error
from actuon.export.declarations import Declaration
from actuon.export.framing import Framing, framing_for, resized, same_aspect
from actuon.export.pixel_formats import Frame, Size
from actuon.export.recipe import Recipe
from actuon.export.whole_levels import Resize, without_ties

_EMPTY = f"{OBS_IMAGES}.empty_camera_"


@dataclass(frozen=True)
class Camera:
    declaration: Declaration
    trained: Size | None
    """The size of the frames in training, if it is known."""
    framing: Framing
    rounded: Resize | None = None
    """That of the policy's `OwnResize`."""

    def frame_of(self, picture: Frame) -> Frame:
        """What it would send of an RGB picture of any size."""
        size = self.declaration.size
        if picture.shape[:2] != size:
            planes = resized(torch.from_numpy(picture).permute(2, 0, 1)[None].float(), size)
            picture = planes[0].permute(1, 2, 0).round().numpy().astype(np.uint8, order="C")
        if self.rounded is not None:
            picture = without_ties(picture, self.rounded, self._received, self.framing.apply)
        return self.declaration.format.from_rgb(picture)

    def decode(self, frames: Tensor) -> Tensor:
        """From raw [ticks, ...] to what the preprocessor takes."""
        # LeRobot divides before its preprocessor, and saves no record of it.
        return self.framing.apply(self.declaration.format.decode(frames) / 255)

    def describe(self, recipe: Recipe) -> str:
        parts = self.framing.describe(recipe.config.type, recipe.own_resize())
        return "; ".join([str(self.declaration), *parts])

    def doubts(self, name: str, recipe: Recipe) -> Iterator[str]:
        size, pixel_format, fit, assumed = self.declaration
        if assumed:
            taken = ",".join(f"{key}={getattr(pixel_format, key)}" for key in assumed)
            yield (
                f"{name} is taken to have {taken}. With another, its colours would be wrong: "
                "find out with `v4l2-ctl --get-fmt-video`, and say so in --camera"
            )
        if fit is None and self.trained is not None and not same_aspect(size, self.trained):
            own = recipe.own_resize()
            effect = "padded otherwise" if own is not None and own.padding else "distorted"
            yield (
                f"{name} has another aspect ratio at {size} than the {self.trained} that the "
                f"policy knows, so its picture is {effect}. Choose with fit=crop, fit=pad or "
                f"fit=stretch, as in --camera {name}={self.declaration},fit=crop"
            )

    def _received(self, picture: Frame) -> Frame:
        return self.declaration.format.to_rgb(self.declaration.format.from_rgb(picture))


def missing_cameras(recipe: Recipe, names: Mapping[str, str], without: Collection[str]) -> set[str]:
    """LeRobot's empty cameras and those of `without`. `names` has the robot's for each feature."""
    config = recipe.config
    if not recipe.cameras_are_optional:
        if without:
            raise Error(
                f"cameras to leave out: expected none, as LeRobot cannot run {config.type} with a "
                f"camera missing; got {', '.join(without)}"
            )
        return set()
    features = {names[feature]: feature for feature in config.image_features}
    for name in without:
        if name not in features:
            raise Error(f"camera to leave out: expected one of {', '.join(features)}; got {name}")
    # A real camera may have been renamed to take an empty one's place.
    missing = {features[name] for name in features if name in without or name.startswith(_EMPTY)}
    if len(missing) == len(features):
        raise Error(
            f"cameras: expected at least one, without which LeRobot cannot run {config.type}; "
            "got none"
        )
    return missing


def plan_cameras(
    recipe: Recipe, declared: Mapping[str, Declaration], trained: Mapping[str, Size | None]
) -> dict[str, Camera]:
    own, framings = recipe.own_resize(), {}
    for name, (size, _, fit, _) in declared.items():
        if trained[name] is None and own is not None and fit not in (None, own.fit):
            raise Error(
                f"{name}: fit={fit} needs the size of the frames in training, and config.json may "
                "have the base model's; give the training set with --dataset"
            )
        framings[name] = framing_for(size, trained[name] or size, fit, own)
    # A policy that stretches leaves alone what has its size already.
    differ = len({each.result for each in framings.values()}) > 1
    if own is not None and not own.padding and own.stacks_first and differ:
        framings = {name: each._replace(result=own.size) for name, each in framings.items()}
    rounded = own.rounded if own else None
    return {
        name: Camera(declared[name], trained[name], framings[name], rounded) for name in declared
    }
