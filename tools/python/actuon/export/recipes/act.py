"""ACT, the action chunking transformer."""

import dataclasses

import torch
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE

from actuon import Error
from actuon.export.recipe import Batch, Playback, Recipe


class Act(Recipe):
    def make_policy(self) -> ACTPolicy:
        if self.config.feedforward_activation == "glu":
            raise Error(
                "feedforward_activation: expected 'relu' or 'gelu', got 'glu', which LeRobot "
                "cannot run: it halves the width that the next layer takes"
            )
        # The checkpoint holds the backbone, so ImageNet's weights would only be overwritten.
        return ACTPolicy(dataclasses.replace(self.config, pretrained_backbone_weights=None))

    def features_read(self) -> set[str]:
        features = set(self.config.image_features)
        if self.config.robot_state_feature:
            features.add(OBS_STATE)
        if self.config.env_state_feature:
            features.add(OBS_ENV_STATE)
        return features

    def playback(self) -> Playback:
        return Playback(self.config.n_action_steps, self.config.temporal_ensemble_coeff)

    def complete(self, batch: Batch) -> Batch:
        # ACT asks the state for its device even when it has no state input.
        return {OBS_STATE: torch.empty(0)} | batch


RECIPE = Act
