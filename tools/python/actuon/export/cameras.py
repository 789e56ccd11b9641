"""Which of a checkpoint's cameras the robot does not have."""

from collections.abc import Collection

from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_IMAGES

from actuon import Error
from actuon.export.processors import robot_name
from actuon.export.recipe import Recipe

_EMPTY = f"{OBS_IMAGES}.empty_camera_"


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
