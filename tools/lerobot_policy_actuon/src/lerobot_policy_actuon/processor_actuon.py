"""The processors of a bundle, which does its own normalising."""

from typing import Any

from lerobot.processor import (
    DeviceProcessorStep,
    PolicyProcessorPipeline,
    RenameObservationsProcessorStep,
    policy_action_to_transition,
    transition_to_policy_action,
)
from lerobot.utils.constants import (
    POLICY_POSTPROCESSOR_DEFAULT_NAME,
    POLICY_PREPROCESSOR_DEFAULT_NAME,
)

from lerobot_policy_actuon.configuration_actuon import ActuonConfig


def make_actuon_pre_post_processors(
    config: ActuonConfig, dataset_stats: dict[str, Any] | None = None
) -> tuple[PolicyProcessorPipeline, PolicyProcessorPipeline]:
    """Those that `--lerobot-dir` saves. The bundle's own statistics apply, not `dataset_stats`."""
    preprocessor = PolicyProcessorPipeline(
        steps=[RenameObservationsProcessorStep(), DeviceProcessorStep(config.device)],
        name=POLICY_PREPROCESSOR_DEFAULT_NAME,
    )
    postprocessor = PolicyProcessorPipeline(
        steps=[],
        name=POLICY_POSTPROCESSOR_DEFAULT_NAME,
        to_transition=policy_action_to_transition,
        to_output=transition_to_policy_action,
    )
    return preprocessor, postprocessor
