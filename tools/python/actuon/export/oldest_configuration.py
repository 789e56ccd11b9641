"""The config.json of 2024, which has no type, and a shape and a mode for each feature."""

from collections.abc import Callable, Mapping
from typing import Any

from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_IMAGE

from actuon import Error

# Each field is one that only this policy had.
_TYPES = {
    "dim_model": "act",
    "down_dims": "diffusion",
    "cem_iterations": "tdmpc",
    "vqvae_n_embed": "vqbet",
}


def type_of(saved: Mapping[str, Any]) -> str:
    types = {policy_type for field, policy_type in _TYPES.items() if field in saved}
    if "input_shapes" not in saved or len(types) != 1:
        raise Error(
            "config.json: expected the policy's \"type\", got none. If it is a LeRobot policy's "
            'configuration, add its type, such as "type": "act"'
        )
    return types.pop()


def converted(
    policy_type: str, saved: Mapping[str, Any], report: Callable[[str], object]
) -> dict[str, Any]:
    """With features and a normalisation map, which stand if the user has added them."""
    fields = dict(saved)
    modes: dict[str, str] = {}
    for side in ("input", "output"):
        shapes = fields.pop(f"{side}_shapes", {})
        given = fields.pop(f"{side}_normalization_modes", {})
        modes |= {name: given.get(name, "identity").upper() for name in shapes}
        features = {name: {"type": _kind_of(name), "shape": shapes[name]} for name in shapes}
        fields.setdefault(f"{side}_features", features)
    if "input_features" not in saved:
        _require_camera_order(policy_type, [name for name in modes if _kind_of(name) == "VISUAL"])
    fields.setdefault("normalization_mapping", _by_kind(modes))
    report(f"  config.json has the layout of 2024: read as {policy_type}")
    return fields


def _kind_of(name: str) -> str:
    if name.startswith(OBS_IMAGE):
        return "VISUAL"
    return {OBS_ENV_STATE: "ENV", ACTION: "ACTION"}.get(name, "STATE")


def _by_kind(modes: Mapping[str, str]) -> dict[str, str]:
    firsts: dict[str, str] = {}
    for name, mode in modes.items():
        first = firsts.setdefault(_kind_of(name), name)
        if modes[first] != mode:
            raise Error(
                f"normalisation modes in config.json: expected one for each type of feature, as "
                f"LeRobot now has; got {modes[first]} for {first} and {mode} for {name}. If the "
                "policy does not read one of them, remove it from input_shapes"
            )
    return {kind: modes[name] for kind, name in firsts.items()}


def _require_camera_order(policy_type: str, cameras: list[str]) -> None:
    # ACT's result is the same in any order, and the other policies have one camera.
    if policy_type == "diffusion" and len(cameras) > 1:
        raise Error(
            f"input_shapes in config.json: expected the cameras in the order of training, but "
            f"LeRobot sorted this file's keys: {', '.join(cameras)}. Add input_features, such as "
            '{"NAME": {"type": "VISUAL", "shape": [3, 96, 96]}, ...}, with every input in the '
            "order of policy.input_shapes in config.yaml"
        )
