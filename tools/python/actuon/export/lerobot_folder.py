"""The folder in which LeRobot's own commands find a bundle, through `lerobot_policy_actuon`."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from actuon import Error, Feature, Policy
from actuon.export.output import replacing_folder, writing

BUNDLE = "policy.actuon"

_CONFIG = "config.json"
_PREPROCESSOR = "policy_preprocessor"
_POSTPROCESSOR = "policy_postprocessor"
_FILES = {BUNDLE, _CONFIG, f"{_PREPROCESSOR}.json", f"{_POSTPROCESSOR}.json"}
_TYPE = "actuon"

_Report = Callable[[str], object]


def write(
    folder: Path, output: Path | None, export: Callable[[Path, _Report], None], report: _Report
) -> None:
    """Checks the folder, has `export` write the bundle, and puts the folder in place.

    With an `output`, the bundle is exported to that, and the folder gets a copy.
    """
    inside = Path(os.path.realpath(folder))
    if output is not None and Path(os.path.realpath(output)) == inside / BUNDLE:
        output = None
    if output is not None and Path(os.path.realpath(output)).is_relative_to(inside):
        raise Error(
            f"{output}: expected a file outside {folder}, which is replaced whole; leave --output "
            f"out to have only {folder / BUNDLE}"
        )
    with replacing_folder(folder, _check_ours) as temporary:
        bundle = temporary / BUNDLE
        # The line that says where the bundle was written would give its temporary name.
        export(output or bundle, lambda line: None if str(bundle) in line else report(line))
        with writing(folder):
            if output is not None:
                shutil.copyfile(output, bundle)
            for name, content in _descriptions(bundle).items():
                (temporary / name).write_text(json.dumps(content, indent=2) + "\n")
            size = bundle.stat().st_size
    report(f"Wrote {folder}: {size / 1e6:.2f} MB, for LeRobot's --policy.path")


def _check_ours(folder: Path) -> None:
    names = sorted(entry.name for entry in folder.iterdir())
    foreign = [name for name in names if name not in _FILES or not (folder / name).is_file()]
    if names and not foreign and _policy_type(folder) != _TYPE:
        foreign = names
    if foreign:
        shown = ", ".join(foreign[:5]) + (" and more" if foreign[5:] else "")
        raise Error(
            f"{folder}: expected a new or empty folder, or one with only an earlier export, found "
            f"{shown}; give --lerobot-dir a folder of its own"
        )


def _policy_type(folder: Path) -> object:
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return config.get("type") if isinstance(config, dict) else None


def _descriptions(bundle: Path) -> dict[str, Any]:
    """The content of each JSON file."""
    with Policy(bundle, backend="cpu") as policy:
        config = {
            "type": _TYPE,
            "device": "cpu",
            "input_features": {name: _described(each) for name, each in policy.inputs.items()},
            "output_features": {"action": {"type": "ACTION", "shape": [len(policy.joints)]}},
        }
    # LeRobot's commands override both steps, and fail if either is missing. They replace the rename
    # map with their own, so the one of training is in the bundle's names instead.
    steps = [
        {"registry_name": "rename_observations_processor", "config": {"rename_map": {}}},
        {"registry_name": "device_processor", "config": {"device": "cpu", "float_dtype": None}},
    ]
    return {
        _CONFIG: config,
        f"{_PREPROCESSOR}.json": {"name": _PREPROCESSOR, "steps": steps},
        f"{_POSTPROCESSOR}.json": {"name": _POSTPROCESSOR, "steps": []},
    }


def _described(feature: Feature) -> dict[str, Any]:
    if feature.pixel_format is not None:
        height, width, channels = feature.shape
        return {"type": "VISUAL", "shape": [channels, height, width]}
    kind = "ENV" if feature.name == "observation.environment_state" else "STATE"
    return {"type": kind, "shape": list(feature.shape)}
