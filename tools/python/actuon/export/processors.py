"""A checkpoint's processors, set up so that they get nothing silently wrong."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol, runtime_checkable

import torch
from lerobot.policies.factory import _reconnect_relative_absolute_steps
from lerobot.processor import (
    AbsoluteActionsProcessorStep,
    NormalizerProcessorStep,
    PolicyProcessorPipeline,
    UnnormalizerProcessorStep,
    to_relative_actions,
)

from actuon import Error
from actuon.export import normalisation, old_statistics, renaming, statistic_names
from actuon.export.errors import explained
from actuon.export.normalisation import follow_action, follow_input
from actuon.export.processor_files import (
    NEWLINE_STEPS,
    STATE_STEP,
    TEXT_STEPS,
    TOKENIZER_STEP,
    has_processors,
    load_postprocessor,
    load_preprocessor,
    name_of,
)
from actuon.export.recipe import Recipe
from actuon.export.renaming import robot_name

__all__ = [
    "NEWLINE_STEPS",
    "STATE_STEP",
    "TEXT_STEPS",
    "TOKENIZER_STEP",
    "follow_action",
    "follow_input",
    "load",
    "name_of",
    "relative_joints",
    "robot_name",
    "to_policy_units",
]


@runtime_checkable
class Undoable(Protocol):
    """A postprocessor's own step that changes the units of actions."""

    def undone(self, actions: torch.Tensor) -> torch.Tensor: ...


def load(
    folder: Path,
    recipe: Recipe,
    rename_map: Mapping[str, str],
    report: Callable[[str], object],
    statistics_prefix: str | None = None,
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    """The preprocessor and the postprocessor.

    `rename_map` adds to the saved one. `statistics_prefix` names the dataset whose statistics they
    are to use, where the checkpoint has those of several.
    """
    cause = f"the features and statistics in {folder} do not fit together"
    with explained(cause), recipe.loading_processors():
        if has_processors(folder):
            text = recipe.pretrained if recipe.reads_text else None
            preprocessor, postprocessor = (
                load_preprocessor(folder, text, recipe.own_steps),
                load_postprocessor(folder, recipe.own_final_steps),
            )
        else:
            preprocessor, postprocessor = old_statistics.make_processors(folder, recipe, report)
        _reconnect_relative_absolute_steps(preprocessor, postprocessor)
        renaming.check_saved(preprocessor)

        steps = (*preprocessor.steps, *postprocessor.steps)
        normalisers = [step for step in steps if isinstance(step, statistic_names.Normaliser)]
        statistic_names.bind(normalisers, statistics_prefix, report)
        read = recipe.features_read()
        for index, step in enumerate(preprocessor.steps):
            if isinstance(step, NormalizerProcessorStep):
                before = preprocessor.steps[:index]
                names = [name for name in step.features if name in read]
                sources = {name: renaming.origins_of(before, name) for name in names}
                statistic_names.follow_training(step, sources, folder, report)

        recipe.adapt_processors(preprocessor, postprocessor)
        renaming.add_renames(preprocessor, rename_map, recipe.config.input_features, read, report)
        normalisation.check(preprocessor, postprocessor, recipe, report)
    return preprocessor, postprocessor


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
        elif isinstance(step, Undoable):
            actions = step.undone(actions)
    return actions
