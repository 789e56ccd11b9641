"""Reads a checkpoint's config.json."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lerobot.configs.policies import PreTrainedConfig

from actuon import Error
from actuon.export.errors import explained

CONFIG = "config.json"


def read_json(path: Path) -> dict[str, Any]:
    with explained(f"cannot read {path}"):
        content = json.loads(path.read_text(encoding="utf-8"))
    if not isinstance(content, dict):
        raise Error(f"{path}: expected a JSON object, got {type(content).__name__}")
    return content


def policy_type_of(folder: Path) -> object:
    return read_json(folder / CONFIG).get("type")


def load_config(folder: Path, report: Callable[[str], object]) -> PreTrainedConfig:
    with explained(f"LeRobot cannot read {folder / CONFIG}"):
        return PreTrainedConfig.from_pretrained(folder, cli_overrides=["--device=cpu"])
