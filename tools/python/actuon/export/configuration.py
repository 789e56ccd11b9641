"""Reads a checkpoint's config.json, whichever release of LeRobot up to ours wrote it."""

import dataclasses
import difflib
import json
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import draccus
from lerobot.configs.policies import PreTrainedConfig

from actuon import Error
from actuon.export import oldest_configuration, releases
from actuon.export.errors import explained

CONFIG = "config.json"


def read_json(path: Path) -> dict[str, Any]:
    with explained(f"cannot read {path}"):
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    if not isinstance(content, dict):
        raise Error(f"{path}: expected a JSON object, got {type(content).__name__}")
    return content


def policy_type_of(folder: Path) -> object:
    return _type_of(read_json(folder / CONFIG))


def load_config(folder: Path, report: Callable[[str], object]) -> PreTrainedConfig:
    """On the CPU. The policy's module must have been imported."""
    saved = read_json(folder / CONFIG)
    policy_type = _type_of(saved)
    with explained(f"LeRobot cannot read {folder / CONFIG}"):
        kind = PreTrainedConfig.get_choice_class(policy_type)
        if "input_shapes" in saved:
            saved = oldest_configuration.converted(policy_type, saved, report)
        saved.pop("type", None)
        fields = releases.brought_up_to_date(policy_type, saved, report)
        _check_fields(kind, fields, f"{CONFIG} of {policy_type}")
        config: PreTrainedConfig = draccus.decode(kind, fields | {"device": "cpu"})
    return config


def require_known(names: Iterable[str], known: Collection[str], place: str) -> None:
    """A field of a later LeRobot or of a fork may change the actions, so none is ignored."""
    unknown = [
        name + "".join(f" (the nearest is {near})" for near in _nearest(name, known))
        for name in names
        if name not in known
    ]
    if unknown:
        raise Error(
            f"{place}: expected only fields that LeRobot {releases.OURS} knows, got "
            f"{', '.join(unknown)}. Correct a misspelt one. Remove one that a later LeRobot or a "
            "fork added only if it leaves the actions as they are"
        )


def _nearest(name: str, known: Collection[str]) -> list[str]:
    return difflib.get_close_matches(name, known, n=1, cutoff=0)


def _type_of(saved: Mapping[str, Any]) -> Any:
    policy_type = saved.get("type") or oldest_configuration.type_of(saved)
    releases.require_living(policy_type)
    return policy_type


def _check_fields(kind: Any, fields: Mapping[str, Any], place: str) -> None:
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    require_known(fields, types, place)
    for name, value in fields.items():
        if isinstance(value, dict) and typing.get_origin(types[name]) is not dict:
            for inner in filter(dataclasses.is_dataclass, _alternatives(types[name])):
                _check_fields(inner, value, f"{place}, {name}")


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return typing.get_args(annotation) or (annotation,)
