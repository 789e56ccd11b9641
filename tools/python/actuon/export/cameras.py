"""Which of a checkpoint's cameras the robot has, and at what sizes."""

import re
from collections.abc import Collection, Iterator, Mapping

from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_IMAGES

from actuon import Error
from actuon.export.processors import robot_name
from actuon.export.recipe import Recipe

_EMPTY = f"{OBS_IMAGES}.empty_camera_"
_SIZE = re.compile("([1-9][0-9]{0,3})x([1-9][0-9]{0,3})")


def missing_cameras(
    recipe: Recipe, preprocessor: PolicyProcessorPipeline, without: Collection[str]
) -> set[str]:
    """LeRobot's empty cameras and those of `without`, which has the robot's names."""
    config = recipe.config
    if not recipe.cameras_are_optional:
        if without:
            raise Error(
                f"cameras to leave out: expected none, as LeRobot cannot run {config.type} with a "
                f"camera missing; got {', '.join(without)}"
            )
        return set()
    features = {robot_name(preprocessor, feature): feature for feature in config.image_features}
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


def frame_sizes(
    recipe: Recipe, names: Collection[str], cameras: Mapping[str, str]
) -> dict[str, tuple[int, int]]:
    """The height and width of each of `cameras`. `names` has all that the bundle takes."""
    if cameras and not recipe.takes_any_sizes:
        raise Error(
            f"camera sizes: expected none, as {recipe.config.type} takes frames only at the "
            f"training size; got one for {', '.join(cameras)}"
        )
    sizes = {}
    for name, size in cameras.items():
        if name not in names:
            raise Error(f"camera with a size: expected one of {', '.join(names)}; got {name}")
        found = _SIZE.fullmatch(size) if isinstance(size, str) else None
        if found is None:
            raise Error(f"{name}: expected a size such as '640x480', below 10000; got {size!r}")
        sizes[name] = int(found[2]), int(found[1])
    return sizes


def doubts(
    recipe: Recipe,
    preprocessor: PolicyProcessorPipeline,
    missing: Collection[str],
    sized: Collection[str],
) -> Iterator[str]:
    """Renamed cameras are a sign of fine-tuning, which keeps the base model's in config.json."""
    features = [feature for feature in recipe.config.image_features if feature not in missing]
    names = [robot_name(preprocessor, feature) for feature in features]
    if not recipe.takes_any_sizes or names == features:
        return
    for name, feature in zip(names, features, strict=True):
        if name in sized:
            continue
        if name == feature:
            yield f"{name} may be only the base model's: if so, pass --without-camera {name}"
        else:
            yield (
                f"{name} may have the base model's size: if the dataset's differs, pass "
                f"--camera {name}=WIDTHxHEIGHT rather than resize the frames"
            )
