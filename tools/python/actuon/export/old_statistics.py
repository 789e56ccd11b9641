"""Checkpoints from before LeRobot saved processors keep their statistics among the weights."""

import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import NormalizationMode
from lerobot.policies.factory import make_pre_post_processors
from lerobot.processor import (
    ActionTokenizerProcessorStep,
    PolicyProcessorPipeline,
    tokenizer_processor,
)

from actuon import Error
from actuon.export.errors import explained
from actuon.export.processor_files import POSTPROCESSOR, PREPROCESSOR, TRAINING_STEP, name_of
from actuon.export.recipe import Recipe
from actuon.export.statistic_names import Saved, flattened
from actuon.export.weight_files import saved_tensors

_INPUTS, _TARGETS, _OUTPUTS = "normalize_inputs", "normalize_targets", "unnormalize_outputs"
# Such as normalize_inputs.so100_buffer_observation_state.mean. The dataset's name is optional.
_BUFFER = re.compile(
    rf"(?:.*\.)?(?P<module>{_INPUTS}|{_TARGETS}|{_OUTPUTS})\."
    r"(?:buffer_(?P<feature>[^.]+)|(?P<prefixed>[^.]+_buffer_[^.]+))\.(?P<statistic>[^.]+)"
)


def is_statistic(name: str) -> bool:
    return not {_INPUTS, _TARGETS, _OUTPUTS}.isdisjoint(name.split("."))


def make_processors(
    folder: Path, recipe: Recipe, report: Callable[[str], object]
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    """LeRobot's processors for the policy. Their statistics still have the buffers' names."""
    config = recipe.config
    statistics = _read_buffers(folder)
    if statistics:
        _require_same_order(config)
        report("  no processor files: building them from the statistics among the weights")
        _doubt_unused(config, statistics, report)
    elif any(_is_scaled(config, name) for name in _features(config)):
        raise Error(
            f"{folder} has no statistics: expected {PREPROCESSOR} and {POSTPROCESSOR}, or "
            f"{_INPUTS} and {_OUTPUTS} among the weights; got neither. Copy the processors' files "
            "from where training saved the checkpoint"
        )
    else:
        report("  no processor files: building them, as config.json asks for no statistics")
    tokenizers = SimpleNamespace(from_pretrained=recipe.pretrained.tokenizer)
    with (
        explained("LeRobot cannot build this policy's processors"),
        mock.patch.object(tokenizer_processor, "AutoTokenizer", tokenizers),
        mock.patch.object(ActionTokenizerProcessorStep, "__post_init__", lambda _: None),
    ):
        preprocessor, postprocessor = make_pre_post_processors(config, dataset_stats=statistics)
    preprocessor.steps = [step for step in preprocessor.steps if name_of(step) != TRAINING_STEP]
    return preprocessor, postprocessor


def _read_buffers(folder: Path) -> Saved:
    statistics: Saved = {}
    targets: Saved = {}
    for name, tensor in saved_tensors(folder).items():
        if not is_statistic(name):
            continue
        found = _BUFFER.fullmatch(name)
        if found is None:
            raise Error(
                f"{name}: expected a statistic named as {_INPUTS}.buffer_observation_state.mean is"
            )
        key, statistic = found["feature"] or found["prefixed"], found["statistic"]
        held = (targets if found["module"] == _TARGETS else statistics).setdefault(key, {})
        values = tensor.to(torch.float32, copy=True)
        _require_equal(key, statistic, held.setdefault(statistic, values), values)
    # Inference never read the targets' statistics, but they say what the model learnt to give.
    for key, held in targets.items():
        for statistic, values in held.items():
            undone = statistics.get(key, {}).get(statistic)
            if undone is not None and values.isfinite().all() and undone.isfinite().all():
                _require_equal(key, statistic, values, undone)
    return statistics


def _require_equal(key: str, statistic: str, one: torch.Tensor, other: torch.Tensor) -> None:
    if one is not other and not torch.equal(one, other):
        raise Error(
            f"buffer_{key}.{statistic}: expected the same values in each of {_INPUTS}, {_TARGETS} "
            f"and {_OUTPUTS} that has it, got {one.flatten().tolist()} and "
            f"{other.flatten().tolist()}. Save the weights again with those of the training data"
        )


def _require_same_order(config: PreTrainedConfig) -> None:
    if getattr(config, "adapt_to_pi_aloha", False):
        raise Error(
            "adapt_to_pi_aloha: expected false in a checkpoint without processor files, got true. "
            "Its LeRobot converted ALOHA's joints in robot units, and today's does so in "
            "normalised ones: fine-tune it again with LeRobot 0.4 or later"
        )


def _features(config: PreTrainedConfig) -> list[str]:
    return [*config.input_features, *config.output_features]


def _is_scaled(config: PreTrainedConfig, name: str) -> bool:
    kind = (config.input_features | config.output_features)[name].type
    mode = config.normalization_mapping.get(kind, NormalizationMode.IDENTITY)
    return mode is not NormalizationMode.IDENTITY


def _doubt_unused(
    config: PreTrainedConfig, statistics: Saved, report: Callable[[str], object]
) -> None:
    """LeRobot made no buffers for a feature that it did not scale."""
    for name in _features(config):
        if flattened(name) in statistics and not _is_scaled(config, name):
            report(
                f"  Warning: {name} stays unscaled, as in LeRobot, though the weights hold its "
                "statistics: if training used them, correct normalization_mapping in config.json"
            )
