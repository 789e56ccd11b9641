"""Checks what the processors scale each feature by, and finds the values that never varied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, NormalizationMode
from lerobot.processor import (
    NormalizerProcessorStep,
    PolicyProcessorPipeline,
    UnnormalizerProcessorStep,
)
from lerobot.utils.constants import ACTION
from numpy.typing import NDArray

from actuon import Error
from actuon.export.recipe import Recipe
from actuon.export.renaming import name_before, robot_name
from actuon.export.samples import Statistics
from actuon.export.statistic_names import Normaliser, mode_of, saved_in

_Report = Callable[[str], object]
_Shape = tuple[int, ...]

_IDENTITY, _MEAN_STD = NormalizationMode.IDENTITY, NormalizationMode.MEAN_STD
_PAIRS = {
    NormalizationMode.MEAN_STD: ("mean", "std"),
    NormalizationMode.MIN_MAX: ("min", "max"),
    NormalizationMode.QUANTILES: ("q01", "q99"),
    NormalizationMode.QUANTILE10: ("q10", "q90"),
}
# Of a value's size. The statistics of a constant, summed in float32, may have this much spread.
_ROUNDING = 1e-5
# Robot units. Below this, LeRobot's 1e-8 is much of the divisor.
_LEAST_SPREAD = 1e-7
_SAVE_AGAIN = "Save the processors again with the statistics of the training data"
_MOST_NAMES_LISTED = 12


@dataclass(frozen=True)
class _Scaling:
    """What one step does to one feature."""

    step: Normaliser
    name: str
    mode: NormalizationMode
    statistics: Statistics

    def spread(self) -> NDArray[np.float32]:
        """Robot units per normalised unit."""
        first, second = (self.statistics[key] for key in _PAIRS[self.mode])
        return second if self.mode is _MEAN_STD else (second - first) / 2

    def still(self) -> NDArray[np.bool_]:
        """Whether each value has no spread, or one that is only rounding."""
        level = np.abs(self.statistics[_PAIRS[self.mode][0]])
        return np.asarray(np.abs(self.spread()) <= np.maximum(_ROUNDING * level, _LEAST_SPREAD))


def follow_input(
    preprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, feature: str
) -> tuple[str, Statistics]:
    """Follows one of the policy's features back to the robot: its name there, and statistics."""
    scalings = _input_scalings(preprocessor, config, feature)
    statistics = dict(scalings[0].statistics) if scalings else {}
    if scalings and scalings[0].mode is not _IDENTITY and scalings[0].still().any():
        # A joint that moved only rarely has equal quantiles. Test values from another range would
        # be scaled to 1e8, and drown every other input.
        kept = (*_PAIRS[scalings[0].mode], "min", "max")
        statistics = {key: values for key, values in statistics.items() if key in kept}
    return robot_name(preprocessor, feature), statistics


def follow_action(
    postprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, has_choice: bool
) -> tuple[NDArray[np.float32], Statistics]:
    """Each joint's robot units per normalised unit, 0 if it was still, and the action's statistics.

    A choice that follows the joints counts as one more, if the statistics have a value for it.
    """
    spread = np.ones(config.action_feature.shape, np.float32)
    statistics: Statistics = {}
    for scaling in _action_scalings(postprocessor, config):
        statistics = scaling.statistics
        with_choice = (config.action_feature.shape[0] + 1,)
        if has_choice and any(values.shape == with_choice for values in statistics.values()):
            spread = np.pad(spread, (0, with_choice[0] - len(spread)), constant_values=1)
        if scaling.mode is not _IDENTITY:
            spread *= np.where(scaling.still(), np.float32(0), scaling.spread())
    return spread, statistics


def check(
    preprocessor: PolicyProcessorPipeline,
    postprocessor: PolicyProcessorPipeline,
    recipe: Recipe,
    report: _Report,
) -> None:
    """Refuses statistics that would scale a feature wrongly, and discards other faulty ones."""
    config, read = recipe.config, recipe.features_read()
    for name, feature in config.input_features.items():
        is_camera = feature.type is FeatureType.VISUAL
        # It may yet be left out. If not, `follow_input` refuses it.
        is_optional = is_camera and recipe.cameras_are_optional
        if name not in read or (is_optional and not _has_statistics(preprocessor, name)):
            continue
        for scaling in _input_scalings(preprocessor, config, name):
            shapes = [tuple(feature.shape)]
            if is_camera:
                shapes.insert(0, (*feature.shape[:1], 1, 1))
            elif recipe.takes_any_sizes:
                shapes = _measured_shape(scaling) or shapes
            _check_scaling(scaling, config, feature.type, shapes, report)

    if config.action_feature is None:
        return
    shapes = [tuple(config.action_feature.shape)]
    if recipe.discrete_actions() is not None:
        shapes.append((shapes[0][0] + 1,))
    scalings = _action_scalings(postprocessor, config)
    for scaling in scalings:
        _check_scaling(scaling, config, FeatureType.ACTION, shapes, report)
    trained = [step for step in preprocessor.steps if isinstance(step, NormalizerProcessorStep)]
    if len(trained) == len(scalings) == 1:
        _check_inverse(trained[0], scalings[0], report)


def _has_statistics(preprocessor: PolicyProcessorPipeline, name: str) -> bool:
    steps = (step for step in preprocessor.steps if isinstance(step, NormalizerProcessorStep))
    return any(name in saved_in(step) for step in steps)


def _input_scalings(
    preprocessor: PolicyProcessorPipeline, config: PreTrainedConfig, feature: str
) -> list[_Scaling]:
    kind = config.input_features[feature].type
    scalings = [
        _scaling(step, name_before(preprocessor.steps[index + 1 :], feature), kind)
        for index, step in enumerate(preprocessor.steps)
        if isinstance(step, NormalizerProcessorStep)
    ]
    _require_scaled(config, feature, kind, scalings, "the preprocessor", "normalizer_processor")
    return scalings


def _action_scalings(
    postprocessor: PolicyProcessorPipeline, config: PreTrainedConfig
) -> list[_Scaling]:
    kind = FeatureType.ACTION
    scalings = [
        _scaling(step, ACTION, kind)
        for step in postprocessor.steps
        if isinstance(step, UnnormalizerProcessorStep)
    ]
    _require_scaled(config, ACTION, kind, scalings, "the postprocessor", "unnormalizer_processor")
    return scalings


def _scaling(step: Normaliser, name: str, kind: FeatureType) -> _Scaling:
    """LeRobot passes a feature through unscaled when it has no statistics."""
    mode, saved = mode_of(step, name), saved_in(step)
    statistics = {key: values.numpy() for key, values in saved.get(name, {}).items()}
    promised = step.norm_map.get(kind, _IDENTITY)
    if (
        promised is not _IDENTITY
        and name not in (ACTION, *step.features)
        and not _omits(step, name)
    ):
        raise Error(
            f"{name} needs {promised.value} normalisation, but the normaliser does not list it. "
            f"{_SAVE_AGAIN}"
        )
    for key in _PAIRS.get(mode, ()):
        if key not in statistics or np.isinf(statistics[key]).all():
            raise Error(
                f"{name}: {mode.value} normalisation needs the statistic {key!r}; "
                f"{_describe_lack(step, name, key)}"
            )
    return _Scaling(step, name, mode, statistics)


def _omits(step: Normaliser, name: str) -> bool:
    chosen = step.normalize_observation_keys
    return name != ACTION and chosen is not None and name not in chosen


def _describe_lack(step: Normaliser, name: str, key: str) -> str:
    saved = saved_in(step)
    if name in saved and key not in saved[name]:
        found = f"the checkpoint has {', '.join(sorted(saved[name]))}"
        if key.startswith("q"):
            return (
                f"{found}. Add quantiles to the dataset with LeRobot's "
                "augment_dataset_quantile_stats.py, and train with them"
            )
        return f"{found}. {_SAVE_AGAIN}"
    if name in saved:
        return f"it was left at infinity, as by a policy built without a dataset. {_SAVE_AGAIN}"
    others = sorted(saved)[:_MOST_NAMES_LISTED]
    more = " and others" if len(saved) > len(others) else ""
    return (
        f"the checkpoint has none for it, and has some for {', '.join(others) or 'nothing'}{more}. "
        f"{_SAVE_AGAIN}. A base model needs fine-tuning on your robot's first"
    )


def _require_scaled(
    config: PreTrainedConfig,
    name: str,
    kind: FeatureType,
    scalings: Sequence[_Scaling],
    pipeline: str,
    step: str,
) -> None:
    mode = config.normalization_mapping.get(kind, _IDENTITY)
    if mode is _IDENTITY:
        return
    if not any(each.mode is not _IDENTITY or _omits(each.step, each.name) for each in scalings):
        cause = f"its {step} has IDENTITY" if scalings else f"it has no {step}"
        raise Error(
            f"{name} needs {mode.value} normalisation by config.json, but {pipeline} leaves it "
            f"unscaled, as {cause}. Correct whichever of the two differs from training"
        )


def _measured_shape(scaling: _Scaling) -> list[_Shape]:
    """Fine-tuning leaves the base model's shape in config.json, with the dataset's statistics."""
    keys = (*_PAIRS.get(scaling.mode, ()), "mean", "min")
    shapes = [scaling.statistics[key].shape for key in keys if key in scaling.statistics]
    return [shape for shape in shapes[:1] if len(shape) == 1 and shape[0] > 1]


def _check_scaling(
    scaling: _Scaling,
    config: PreTrainedConfig,
    kind: FeatureType,
    shapes: Sequence[_Shape],
    report: _Report,
) -> None:
    name, mode = scaling.name, scaling.mode
    if mode is not _IDENTITY:
        if fault := _fault_of(scaling.statistics, mode, shapes):
            raise Error(f"{name}: {fault}. {_SAVE_AGAIN}")
        shapes = [scaling.statistics[_PAIRS[mode][0]].shape]
        declared = config.normalization_mapping.get(kind, _IDENTITY)
        if declared is not mode:
            report(
                f"  Warning: {name} has {mode.value} normalisation, as in LeRobot, which follows "
                f"the processors; config.json says {declared.value}"
            )
        _warn_of_still(scaling, kind, report)
    # The others give the range of test values, and a joint's range in the signature.
    for other, keys in _PAIRS.items():
        if other is mode or not scaling.statistics.keys() >= set(keys):
            continue
        if fault := _fault_of(scaling.statistics, other, shapes):
            report(f"  Warning: {name}: passing over the unused {' and '.join(keys)}: {fault}")
            for key in keys:
                del scaling.step.stats[name][key]
            scaling.step.to()


def _fault_of(
    statistics: Statistics, mode: NormalizationMode, shapes: Sequence[_Shape]
) -> str | None:
    keys = _PAIRS[mode]
    for key in keys:
        values = statistics[key]
        # PyTorch would broadcast many wrong shapes without a word.
        if values.shape not in shapes:
            expected = " or ".join(str(list(shape)) for shape in shapes)
            return (
                f"expected the statistic {key!r} to have shape {expected}, got {list(values.shape)}"
            )
        shapes = [values.shape]
        if not np.isfinite(values).all():
            index = np.flatnonzero(~np.isfinite(values))[0]
            return f"expected a finite statistic {key!r}, got {values.flat[index]} at index {index}"
    first, second = (statistics[key].ravel() for key in keys)
    if mode is _MEAN_STD:
        for index in np.flatnonzero(second < 0):
            return f"expected 'std' to be at least 0, got {second[index]:g} at index {index}"
        return None
    # Averaging a still joint's quantiles over episodes may cross them by a rounding error.
    slack = 0 if mode is NormalizationMode.MIN_MAX else _ROUNDING * np.abs(first)
    for index in np.flatnonzero(first - second > slack):
        return (
            f"expected {keys[0]!r} to be at most {keys[1]!r}, got {first[index]:g} and "
            f"{second[index]:g} at index {index}"
        )
    return None


def _warn_of_still(scaling: _Scaling, kind: FeatureType, report: _Report) -> None:
    level, spread = scaling.statistics[_PAIRS[scaling.mode][0]], scaling.spread()
    for index in np.flatnonzero(scaling.still()):
        size, epsilon = abs(float(spread.flat[index])), scaling.step.eps
        divisor = size + epsilon if scaling.mode is _MEAN_STD else size or epsilon / 2
        if kind is FeatureType.ACTION:
            effect = "so the policy holds it there"
        else:
            gain = 1 / divisor if divisor else np.inf
            effect = (
                f"so LeRobot and the bundle multiply any change of it by {gain:.0e}: always give "
                "it that value, or train with data in which it varies"
            )
        report(
            f"  Warning: {scaling.name}[{index}] has no spread in training about "
            f"{level.flat[index]!s}, {effect}"
        )


def _check_inverse(normaliser: Normaliser, scaling: _Scaling, report: _Report) -> None:
    """The preprocessor scaled the actions that the model learnt."""
    learnt, mode = saved_in(normaliser).get(ACTION), mode_of(normaliser, ACTION)
    if learnt is None:
        return
    if mode is not scaling.mode:
        raise Error(
            f"action: expected the postprocessor to undo the preprocessor's {mode.value} "
            f"normalisation, got {scaling.mode.value}. Give both the norm_map of training"
        )
    for key in _PAIRS.get(mode, ()):
        if key in learnt and not np.array_equal(learnt[key].numpy(), scaling.statistics[key]):
            report(
                f"  Warning: the action's {key!r} is the postprocessor's, as in LeRobot, but the "
                "preprocessor, which scaled the actions in training, has another"
            )
