"""Loads a checkpoint's saved processors, and refuses whatever they would get silently wrong."""

import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, NormalizationMode
from lerobot.policies.factory import _reconnect_relative_absolute_steps
from lerobot.processor import (
    AbsoluteActionsProcessorStep,
    NormalizerProcessorStep,
    PolicyProcessorPipeline,
    ProcessorStep,
    ProcessorStepRegistry,
    RenameObservationsProcessorStep,
    UnnormalizerProcessorStep,
    to_relative_actions,
)
from lerobot.processor.converters import policy_action_to_transition, transition_to_policy_action
from lerobot.utils.constants import ACTION
from numpy.typing import NDArray

from actuon import Error
from actuon.export.configuration import read_json
from actuon.export.errors import explained
from actuon.export.pretrained import Pretrained
from actuon.export.recipe import Recipe
from actuon.export.samples import Statistics
from actuon.export.sources import portable_path

# These keep nothing between ticks, so one trace captures all that they do.
_ANYWHERE = ("rename_observations_processor", "to_batch_processor", "device_processor")
# The state that relative actions keep is that of the chunk's own observation.
_PREPROCESSOR_STEPS = (*_ANYWHERE, "normalizer_processor", "relative_actions_processor")
_POSTPROCESSOR_STEPS = (*_ANYWHERE, "unnormalizer_processor", "absolute_actions_processor")

# These are not traced: the bundle's text section does their work.
NEWLINE_STEPS = ("smolvla_new_line_processor", "pi0_new_line_processor")
STATE_STEP = "pi05_prepare_state_tokenizer_processor_step"
TOKENIZER_STEP = "tokenizer_processor"
TEXT_STEPS = (*NEWLINE_STEPS, STATE_STEP, TOKENIZER_STEP)

_STATISTICS_NEEDED = {
    NormalizationMode.MEAN_STD: ("mean", "std"),
    NormalizationMode.MIN_MAX: ("min", "max"),
    NormalizationMode.QUANTILES: ("q01", "q99"),
    NormalizationMode.QUANTILE10: ("q10", "q90"),
}


def load(
    folder: Path, recipe: Recipe, rename_map: Mapping[str, str], report: Callable[[str], object]
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    """The preprocessor and the postprocessor."""
    preprocessor = load_preprocessor(folder, recipe.pretrained if recipe.reads_text else None)
    postprocessor = load_postprocessor(folder)
    _reconnect_relative_absolute_steps(preprocessor, postprocessor)
    return preprocessor, postprocessor


def load_preprocessor(folder: Path, text: Pretrained | None = None) -> PolicyProcessorPipeline:
    """`text` is for a policy that reads text, and finds its tokenizer."""
    path = folder / "policy_preprocessor.json"
    if text is None:
        return _load(path, _PREPROCESSOR_STEPS)
    # LeRobot registers a policy's own steps when it imports them.
    for policy_type in ("pi0", "pi05"):
        importlib.import_module(f"lerobot.policies.{policy_type}.processor_{policy_type}")
    return _load(path, (*_PREPROCESSOR_STEPS, *TEXT_STEPS), text)


def load_postprocessor(folder: Path) -> PolicyProcessorPipeline:
    return _load(
        folder / "policy_postprocessor.json",
        _POSTPROCESSOR_STEPS,
        to_transition=policy_action_to_transition,
        to_output=transition_to_policy_action,
    )


def name_of(step: ProcessorStep) -> str:
    """Its name in LeRobot's registry."""
    return str(step._registry_name)


def robot_name(preprocessor: PolicyProcessorPipeline, feature: str) -> str:
    for step in reversed(preprocessor.steps):
        if isinstance(step, RenameObservationsProcessorStep):
            feature = _name_before(step, feature)
    return feature


def relative_joints(postprocessor: PolicyProcessorPipeline, joints: int) -> list[bool]:
    """Whether the postprocessor adds the state to each joint."""
    for step in postprocessor.steps:
        if isinstance(step, AbsoluteActionsProcessorStep) and step.enabled:
            if step.relative_step is None:
                raise Error(
                    f"{name_of(step)} is enabled, but the preprocessor has no "
                    "relative_actions_processor to give it the state"
                )
            return list(step.relative_step._build_mask(joints))
    return [False] * joints


def to_policy_units(postprocessor: PolicyProcessorPipeline, actions: torch.Tensor) -> torch.Tensor:
    """Undoes the postprocessor on [ticks, joints], relative to the last preprocessed state."""
    for step in reversed(postprocessor.steps):
        if isinstance(step, AbsoluteActionsProcessorStep) and step.enabled:
            state = step.relative_step.get_cached_state()
            mask = step.relative_step._build_mask(actions.shape[-1])
            actions = to_relative_actions(actions, state, mask)
        elif isinstance(step, UnnormalizerProcessorStep):
            actions = step._normalize_action(actions, inverse=False)
    return actions


def follow_input(
    preprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, feature: str
) -> tuple[str, Statistics]:
    """Follows one of the policy's features back to the robot: its name there, and statistics."""
    kind = config.input_features[feature].type
    name = feature
    statistics: Statistics | None = None
    for step in reversed(preprocessor.steps):
        if isinstance(step, RenameObservationsProcessorStep):
            name = _name_before(step, name)
        elif isinstance(step, NormalizerProcessorStep):
            statistics = _statistics_of(step, name)
            chosen = step.normalize_observation_keys
            if chosen is None or name in chosen:
                _require_statistics(step, name, kind)
    if statistics is None:
        _require_identity(config, feature, kind, "the preprocessor has no normalizer_processor")
    return name, statistics or {}


def follow_action(
    postprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, has_choice: bool
) -> tuple[NDArray[np.float32], Statistics]:
    """Each joint's robot units per normalised unit, and the action's statistics.

    A choice that follows the joints counts as one more, if the statistics have a value for it.
    """
    spread = np.ones(config.action_feature.shape, np.float32)
    statistics: Statistics | None = None
    for step in postprocessor.steps:
        if isinstance(step, UnnormalizerProcessorStep):
            statistics = _statistics_of(step, ACTION)
            mode = _require_statistics(step, ACTION, FeatureType.ACTION)
            with_choice = (config.action_feature.shape[0] + 1,)
            if has_choice and any(values.shape == with_choice for values in statistics.values()):
                spread = np.pad(spread, (0, with_choice[0] - len(spread)), constant_values=1)
            if mode is NormalizationMode.MEAN_STD:
                spread *= statistics["std"]
            elif mode is not NormalizationMode.IDENTITY:
                lower, upper = _STATISTICS_NEEDED[mode]
                spread *= (statistics[upper] - statistics[lower]) / 2
    if statistics is None:
        _require_identity(
            config, ACTION, FeatureType.ACTION, "the postprocessor has no unnormalizer_processor"
        )
    return spread, statistics or {}


def _load(
    path: Path, supported: Sequence[str], text: Pretrained | None = None, **converters: Any
) -> PolicyProcessorPipeline:
    if not path.is_file():
        raise Error(
            f"{path} is missing. A checkpoint from before LeRobot saved its processors needs "
            "`python -m lerobot.processor.migrate_policy_normalization` first"
        )
    with explained(f"cannot load {path}"):
        overrides: dict[str, dict[str, Any]] = {}
        # The names are checked first because LeRobot imports any class that a step names.
        for index, step in enumerate(read_json(path)["steps"]):
            name = step.get("registry_name") or step.get("class")
            if name not in supported:
                raise Error(
                    f"{path.name}, step {index}: the processor step {name} ({_origin(name)}) is "
                    f"not supported; expected one of {', '.join(supported)}"
                )
            if name == TOKENIZER_STEP and text is not None:
                named = step.get("config", {}).get("tokenizer_name")
                overrides[name] = {"tokenizer": text.tokenizer(named)}
            if name == "device_processor":
                overrides[name] = {"device": "cpu"}
                cast = step.get("config", {}).get("float_dtype")
                if cast not in (None, "float32", "float"):
                    raise Error(
                        f"{path.name}, step {index}: {name} casts to {cast}; expected float32"
                    )
        return PolicyProcessorPipeline.from_pretrained(
            path.parent, path.name, overrides=overrides, **converters
        )


def _origin(name: str) -> str:
    if name not in ProcessorStepRegistry.list():
        return "not in LeRobot's registry"
    step = ProcessorStepRegistry.get(name)
    file = portable_path(inspect.getfile(step), step.__module__)
    return f"{step.__module__}.{step.__qualname__} at {file}:{inspect.getsourcelines(step)[1]}"


def _name_before(step: RenameObservationsProcessorStep, name: str) -> str:
    origins: list[str] = [old for old, new in step.rename_map.items() if new == name]
    if not origins and name not in step.rename_map:
        return name
    if len(origins) != 1:
        raise Error(f"rename map: expected one feature to become {name}, got {origins}")
    return origins[0]


def _statistics_of(step: ProcessorStep, name: str) -> Statistics:
    statistics = {}
    for key, tensor in step.state_dict().items():
        feature, _, statistic = key.rpartition(".")
        if feature == name:
            statistics[statistic] = tensor.numpy()
    return statistics


def _require_statistics(step: ProcessorStep, name: str, kind: FeatureType) -> NormalizationMode:
    """LeRobot passes a feature through unscaled when it has no statistics. Returns the mode."""
    mode = step.norm_map.get(kind, NormalizationMode.IDENTITY)
    if mode is NormalizationMode.IDENTITY:
        return mode
    if name != ACTION and name not in step.features:
        raise Error(f"{name} needs {mode.value} normalisation, but the normaliser does not list it")
    statistics = _statistics_of(step, name)
    for key in _STATISTICS_NEEDED[mode]:
        if key not in statistics:
            raise Error(
                f"{name}: {mode.value} normalisation needs the statistic {key!r}; "
                f"the checkpoint has {', '.join(sorted(statistics)) or 'none'}"
            )
        if not np.isfinite(statistics[key]).all():
            raise Error(f"{name}: expected a finite statistic {key!r}, got NaN or infinity")
    return mode


def _require_identity(config: PreTrainedConfig, name: str, kind: FeatureType, cause: str) -> None:
    mode = config.normalization_mapping.get(kind.value, NormalizationMode.IDENTITY)
    if mode is not NormalizationMode.IDENTITY:
        raise Error(f"{name} needs {mode.value} normalisation, but {cause}")
