"""Finds the statistics that a checkpoint keeps under other names than its features'.

LeRobot looks a feature up by its exact name, and silently leaves it unscaled if that fails.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import torch
from lerobot.configs.types import FeatureType, NormalizationMode
from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep
from lerobot.utils.constants import ACTION, OBS_ENV_STATE

from actuon import Error
from actuon.export.configuration import read_json

Saved = dict[str, dict[str, torch.Tensor]]
"""Each statistic of each name."""
Normaliser: TypeAlias = NormalizerProcessorStep | UnnormalizerProcessorStep

_Report = Callable[[str], object]
_NO_PREFIX = ""
# Stands for the prefix of statistics that were left at infinity, which serve only to be refused.
_UNSET = "."
_TRAINING = "train_config.json"


def flattened(name: str) -> str:
    """A buffer's name has underscores for dots, and LeRobot's migration made them all dots.

    Neither can be undone, so names are compared in this form.
    """
    return name.replace(".", "_")


def saved_in(step: Normaliser) -> Saved:
    saved: Saved = {}
    for key, tensor in step.state_dict().items():
        name, _, statistic = key.rpartition(".")
        saved.setdefault(name, {})[statistic] = tensor
    return saved


def mode_of(step: Normaliser, name: str) -> NormalizationMode:
    """What the step does to a feature, given statistics."""
    if name == ACTION:
        return step.norm_map.get(FeatureType.ACTION, NormalizationMode.IDENTITY)
    chosen = step.normalize_observation_keys
    if name not in step.features or (chosen is not None and name not in chosen):
        return NormalizationMode.IDENTITY
    return step.norm_map.get(step.features[name].type, NormalizationMode.IDENTITY)


def bind(steps: Sequence[Normaliser], prefix: str | None, report: _Report) -> None:
    """Stores each feature's statistics under its own name. `prefix` chooses a dataset's."""
    if prefix is not None and not (isinstance(prefix, str) and prefix.strip(".")):
        raise Error(f"statistics_prefix: expected a dataset's name such as 'so100', got {prefix!r}")
    wanted = prefix and prefix.rstrip(".").removesuffix(".buffer").removesuffix("_buffer")
    saved = [saved_in(step) for step in steps]
    options = [
        {name: _options(held, name, wanted) for name in {**step.features, ACTION: None}}
        for step, held in zip(steps, saved, strict=True)
    ]
    dataset = _choose_dataset(steps, options, wanted)
    if dataset is not None:
        report(f"  statistics: using those of the dataset {dataset}")

    for step, held, found in zip(steps, saved, options, strict=True):
        order = (dataset, _NO_PREFIX) if wanted else (_NO_PREFIX, dataset)
        for name, keys in found.items():
            key = next((keys[each] for each in (*order, _UNSET) if each in keys), name)
            if key != name:
                _require_unmistakable(step, name, key, found)
                held[name] = held[key]
                if key != flattened(name) and flattened(key) == flattened(name):
                    report(f"  {name}: using the statistics that LeRobot's migration named {key}")
        _store(step, held)


def follow_training(
    step: Normaliser, sources: Mapping[str, Sequence[str]], folder: Path, report: _Report
) -> None:
    """For statistics under the names from before the saved rename map, which `sources` gives.

    `lerobot-train --rename_map` saves them so, and so trains on those features unscaled.
    """
    held = saved_in(step)
    for name, origins in sources.items():
        mode = mode_of(step, name)
        source = next((origin for origin in origins if origin in held), None)
        if name in held or source is None or mode is NormalizationMode.IDENTITY:
            continue
        path = folder / _TRAINING
        trained = read_json(path).get("rename_map") if path.is_file() else None
        if not isinstance(trained, dict) or trained.get(source) != name:
            raise Error(
                f"{name}: expected statistics for {mode.value} normalisation, got them only under "
                f"{source}, its name before the rename map, where LeRobot does not look. If "
                f"`lerobot-train --rename_map` made it so, it trained without them: put that run's "
                f"{_TRAINING} beside config.json. Otherwise save them under {name}"
            )
        report(
            f"  Warning: {name} stays unscaled, as it was in training, since LeRobot kept its "
            f"statistics under {source}"
        )
        scaled = step.normalize_observation_keys
        step.normalize_observation_keys = set(step.features if scaled is None else scaled) - {name}
        held[name] = held[source]
        _store(step, held)


def _options(saved: Saved, name: str, wanted: str | None) -> dict[str, str]:
    """The keys that hold statistics of `name`, by their prefixes."""
    flat = flattened(name)
    ending = f"_buffer_{flat}"
    options = {}
    # The exact name comes last, and so wins.
    for key in sorted(saved, key=lambda key: key == name):
        is_unset = all(values.isinf().all() for values in saved[key].values())
        if flattened(key) == flat:
            options[_UNSET if is_unset else _NO_PREFIX] = key
        elif is_unset:
            continue
        elif flattened(key).endswith(ending):
            options[key[: -len(ending)]] = key
        # Unasked, this could take another feature, such as teleop.action, for the action.
        elif wanted and key == f"{wanted}.{name}":
            options[wanted] = key
    return options


def _choose_dataset(
    steps: Sequence[Normaliser],
    options: Sequence[Mapping[str, Mapping[str, str]]],
    wanted: str | None,
) -> str | None:
    offered: set[str] = set()
    for step, found in zip(steps, options, strict=True):
        for name, keys in found.items():
            is_scaled = mode_of(step, name) is not NormalizationMode.IDENTITY
            if wanted or (is_scaled and _NO_PREFIX not in keys):
                offered |= keys.keys() - {_NO_PREFIX, _UNSET}
    listed = ", ".join(sorted(offered))
    if wanted:
        if wanted not in offered:
            expected = f"one of {listed}" if offered else "none, as no statistics have a prefix"
            raise Error(f"statistics_prefix: expected {expected}; got {wanted}")
        return wanted
    if len(offered) > 1:
        raise Error(
            f"statistics: expected those of one dataset, got those of {listed}. Choose the one "
            f"that was recorded on your robot, as in --statistics-prefix {min(offered)}"
        )
    return offered.pop() if offered else None


def _require_unmistakable(step: Normaliser, name: str, key: str, names: Collection[str]) -> None:
    if mode_of(step, name) is not NormalizationMode.IDENTITY:
        for other in names:
            if other != name and flattened(other) == flattened(name):
                raise Error(
                    f"{name} and {other}: expected statistics for each, got only {key}, which may "
                    "be either's. Save the processors again with the dataset's statistics"
                )
    is_retyped = name == OBS_ENV_STATE and step.features[name].type is not FeatureType.ENV
    if is_retyped and key == name.replace("_", "."):
        raise Error(
            f"{name}: expected the type ENV, got {step.features[name].type.value}. LeRobot's "
            "migration script changed it, and so dropped the weights that read it: export the "
            "checkpoint from before the migration"
        )


def _store(step: Normaliser, saved: Saved) -> None:
    step.stats = saved
    # This makes the tensors that the step reads from its `stats`.
    step.to()
