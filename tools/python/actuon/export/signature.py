"""What a bundle takes and gives, from its checkpoint, the declared cameras and any dataset."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import ACTION, OBS_STATE

from actuon import Error
from actuon.export import processors, samples
from actuon.export.cameras import Camera, missing_cameras, plan_cameras
from actuon.export.configuration import read_json
from actuon.export.dataset import Dataset
from actuon.export.dataset_binding import DatasetBinding
from actuon.export.declarations import Declaration
from actuon.export.joint_names import Kind, are_names
from actuon.export.pixel_formats import Size
from actuon.export.recipe import Recipe
from actuon.export.samples import Observation, Statistics


@dataclass(frozen=True)
class Input:
    """A feature as the robot gives it: a camera's uint8 frame, or a float32 vector."""

    name: str
    shape: tuple[int, ...]
    statistics: Statistics
    camera: Camera | None = None
    names: tuple[str, ...] = ()
    """Of a vector's elements, if they are known."""

    @property
    def is_image(self) -> bool:
        return self.camera is not None


@dataclass(frozen=True)
class Joint:
    """In robot units. An unknown limit is NaN."""

    minimum: float
    maximum: float
    spread: float
    name: str = ""
    kind: Kind = "unknown"


class Signature:
    """A "feature" is the policy's name for an input, and a "name" the robot's."""

    def __init__(
        self,
        recipe: Recipe,
        preprocessor: PolicyProcessorPipeline,
        postprocessor: PolicyProcessorPipeline,
        without_cameras: Collection[str],
        cameras: Mapping[str, Declaration],
        dataset: Dataset | None,
    ) -> None:
        self.dataset, self.warnings = dataset, list[str]()
        self._recipe, self._preprocessor = recipe, preprocessor
        config, read = recipe.config, recipe.features_read()
        features = [feature for feature in config.input_features if feature in read]
        self._names = {each: processors.robot_name(preprocessor, each) for each in features}
        self._trained_names = _names_in_training(recipe.pretrained.checkpoint, features)
        self._binding = None
        if dataset is not None:
            namings = self._trained_names, self._names, dict(zip(features, features, strict=True))
            self._binding = DatasetBinding(dataset, namings, self.warnings.append)

        unread = [feature for feature in config.input_features if feature not in read]
        self._left_out = dict.fromkeys(unread, "the policy does not read it")
        missing = missing_cameras(recipe, self._names, without_cameras)
        self._left_out |= {
            each: "the robot does not have it" for each in features if each in missing
        }
        self._leave_out_unrecorded_cameras(cameras)
        features = [feature for feature in features if feature not in self._left_out]

        planned = self._plan_cameras([f for f in features if f in config.image_features], cameras)
        self._own_scaling = recipe.own_scaling()
        self.inputs = [self._input(each, planned.get(self._names[each])) for each in features]
        self.joints, self.scaled_joints = self._joints(postprocessor)
        recorded = self._binding.observations(features) if self._binding else []
        self._recorded = [{self._names[f]: value for f, value in each.items()} for each in recorded]

    @property
    def recorded_count(self) -> int:
        """The seeds below this give observations of the dataset."""
        return len(self._recorded)

    def sample(self, seed: int) -> Observation:
        """An observation, in the order of `inputs`."""
        random = np.random.default_rng(seed)
        recorded = self._recorded[seed] if seed < self.recorded_count else {}
        observation: Observation = {}
        for feature in self.inputs:
            value, camera = recorded.get(feature.name), feature.camera
            if camera is not None:
                if value is None:
                    value = samples.smooth_frame(*camera.declaration.size, random)
                value = camera.frame_of(value)
            elif value is None:
                value = samples.vector_in_range(feature.shape, feature.statistics, random)
            observation[feature.name] = value.copy()
        return observation

    def describe(self) -> Iterator[str]:
        if self.dataset is not None:
            robot, rate = self.dataset.robot_type or "unknown", self.dataset.frame_rate
            yield f"dataset {self.dataset.name}: robot {robot}, {rate:g} frames a second"
        for feature in self.inputs:
            line = (
                f"{feature.name}: {'uint8' if feature.camera else 'float32'} {list(feature.shape)}"
            )
            if feature.camera is not None:
                line += f", {feature.camera.describe(self._recipe)}"
            yield line + (f" of {', '.join(feature.names)}" if feature.names else "")
        if self.joints[0].name:
            kinds = ("" if joint.kind == "unknown" else f" ({joint.kind})" for joint in self.joints)
            names = (joint.name + kind for joint, kind in zip(self.joints, kinds, strict=True))
            yield f"{ACTION}: {', '.join(names)}"
        for name, cause in self._left_out.items():
            yield f"{name}: left out, as {cause}"
        for warning in self.warnings:
            yield f"Warning: {warning}"

    def metadata(self) -> dict[str, str]:
        entries = {}
        for feature in self.inputs:
            if feature.camera is not None:
                entries[f"camera.{feature.name}"] = str(feature.camera.declaration)
                if added := feature.camera.framing.added_resize(self._recipe.own_resize()):
                    entries[f"added_resize.{feature.name}"] = str(added)
        return entries

    def _leave_out_unrecorded_cameras(self, declared: Collection[str]) -> None:
        """Fine-tuning keeps all the base model's cameras in config.json."""
        binding, config = self._binding, self._recipe.config
        if binding is None or not self._recipe.cameras_are_optional:
            return
        present = [feature for feature in config.image_features if feature not in self._left_out]
        lacking = [feature for feature in present if not binding.has(feature)]
        if lacking == present:
            binding.column(lacking[0])
        for feature in lacking:
            name = self._names[feature]
            if name in declared:
                self.warnings.append(f"{name} is not in the dataset, so its frames are made up")
                continue
            self._left_out[feature] = "the dataset does not have it"
            if processors.follow_input(self._preprocessor, config, feature)[1]:
                self.warnings.append(
                    f"{name} is left out, but its statistics suggest that training had it: to "
                    f"keep it, pass --camera {name}=WIDTHxHEIGHT"
                )
            elif spare := binding.spare_cameras():
                self.warnings.append(
                    f"{name} is left out, and the policy does not read the dataset's "
                    f"{', '.join(spare)}: if they are one camera, say so with --rename_map"
                )

    def _plan_cameras(
        self, features: list[str], given: Mapping[str, Declaration]
    ) -> dict[str, Camera]:
        recipe, binding = self._recipe, self._binding
        names = [self._names[feature] for feature in features]
        for name in given:
            if name not in names:
                expected = f"one of {', '.join(names)}" if names else "none, as the policy has none"
                raise Error(f"camera: expected {expected}; got {name}")
        # Cameras that training renamed are a sign of fine-tuning, which keeps the base's sizes.
        is_fine_tuned = recipe.takes_any_sizes and any(
            self._trained_names[f] != f for f in features
        )
        declared: dict[str, Declaration] = {}
        trained: dict[str, Size | None] = {}
        for feature, name in zip(features, names, strict=True):
            size = trained[name] = _configured_size(recipe.config, feature)
            if binding is not None and (binding.has(feature) or not recipe.cameras_are_optional):
                configured, size = size, binding.camera_size(feature)
                if recipe.takes_any_sizes:
                    trained[name] = size
                elif size != configured:
                    self.warnings.append(
                        f"{name} is {size} in the dataset, but {configured} in config.json, which "
                        "counts as the training size: if the policy was fine-tuned on this "
                        "dataset, put the dataset's size there"
                    )
            elif is_fine_tuned and recipe.own_resize() is not None:
                trained[name] = None
                if name not in given:
                    self.warnings.append(_doubt(name, self._trained_names[feature] != feature))
            declared[name] = given.get(name, Declaration(size))
        cameras = plan_cameras(recipe, declared, trained)
        for name, camera in cameras.items():
            self.warnings.extend(camera.doubts(name, recipe))
        return cameras

    def _input(self, feature: str, camera: Camera | None) -> Input:
        config, binding = self._recipe.config, self._binding
        name, statistics = processors.follow_input(self._preprocessor, config, feature)
        if self._own_scaling is not None:
            statistics = self._own_scaling.inputs.get(feature, statistics)
        if camera is not None:
            shape = camera.declaration.format.shape(camera.declaration.size)
            return Input(name, shape, statistics, camera)
        sizes = tuple(config.input_features[feature].shape)
        if self._recipe.takes_any_sizes:
            # Fine-tuning keeps the base model's shape. One value is a count, or is broadcast.
            measured = {values.shape for values in statistics.values() if values.size > 1}
            if len(measured) == 1:
                sizes = measured.pop()
            elif binding is not None:
                sizes = binding.column(feature).shape
        if binding is None:
            return Input(name, sizes, statistics)
        # A state that has the action's joints in the action's order had that order in training.
        action = binding.column(ACTION).names
        follows_action = binding.column(feature).names == action and sizes == (len(action),)
        trained = _action_names(config, len(action)) if follows_action else ()
        names = binding.bind_vector(feature, sizes, statistics, trained)
        return Input(name, sizes, statistics, names=names)

    def _joints(self, postprocessor: PolicyProcessorPipeline) -> tuple[list[Joint], int]:
        """The second result counts those that the postprocessor scales."""
        config, binding = self._recipe.config, self._binding
        if config.action_feature is None:
            outputs: Mapping[str, object] = config.output_features or {}
            raise Error(f"output features: expected 'action', got {list(outputs)}")
        options = self._recipe.discrete_actions()
        spreads, statistics = processors.follow_action(postprocessor, config, options is not None)
        is_relative = processors.relative_joints(postprocessor, len(spreads))
        if (own := self._own_scaling) is not None:
            spreads, statistics = own.spreads, own.action
            is_relative = list(map(any, zip(is_relative, own.is_relative, strict=True)))
        self.has_relative_joints = any(is_relative)
        joints = list(_measured_joints(spreads.tolist(), statistics, is_relative))
        for index, (minimum, maximum) in self._recipe.own_ranges().items():
            joints[index] = replace(joints[index], minimum=minimum, maximum=maximum)
        if options is not None and (len(joints),) == tuple(config.action_feature.shape):
            joints.append(Joint(0, options - 1, 1))
            is_relative.append(False)

        names = _action_names(config, len(joints))
        kinds: list[Kind] = []
        if binding is not None:
            # A dataset need not hold the choice, nor the statistics of relative actions.
            lacks_choice = options is not None and binding.column(ACTION).shape == (
                len(joints) - 1,
            )
            shape = (len(joints) - lacks_choice,)
            names = binding.bind_vector(
                ACTION, shape, {} if any(is_relative) else statistics, names
            )
            kinds = binding.kinds(OBS_STATE, is_relative)[: len(joints) - (options is not None)]
            if names and lacks_choice:
                names = (*names, "choice")
        for index, name in enumerate(names):
            kind = kinds[index] if index < len(kinds) else "unknown"
            joints[index] = replace(joints[index], name=name, kind=kind)
        return joints, len(spreads)


def _names_in_training(checkpoint: Path, features: Collection[str]) -> dict[str, str]:
    """By the saved rename map alone."""
    path, names = checkpoint / "policy_preprocessor.json", {each: each for each in features}
    for step in reversed(read_json(path)["steps"] if path.is_file() else []):
        renames = step.get("config", {}).get("rename_map") or {}
        before = {new: old for old, new in renames.items()}
        names = {feature: before.get(name, name) for feature, name in names.items()}
    return names


def _configured_size(config: PreTrainedConfig, feature: str) -> Size:
    described = config.input_features[feature]
    shape = list(described.shape)
    if described.type is not FeatureType.VISUAL or len(shape) != 3 or shape[0] != 3:
        raise Error(f"{feature}: expected an RGB camera, [3, height, width], got {shape}")
    return Size(*shape[1:])


def _doubt(name: str, was_renamed: bool) -> str:
    if not was_renamed:
        return (
            f"{name} may be only the base model's: pass --dataset, or if so --without-camera {name}"
        )
    return (
        f"{name} may have the base model's size: pass --dataset, or if the dataset's differs "
        f"--camera {name}=WIDTHxHEIGHT, rather than resize the frames"
    )


def _action_names(config: PreTrainedConfig, count: int) -> tuple[str, ...]:
    names = tuple(getattr(config, "action_feature_names", None) or ())
    return names if are_names(names, count) else ()


def _measured_joints(
    spreads: list[float], statistics: Statistics, is_relative: list[bool]
) -> Iterator[Joint]:
    # The statistics of a relative joint say how far it moves, not where it may be.
    minima = np.where(is_relative, math.nan, statistics.get("min", math.nan))
    maxima = np.where(is_relative, math.nan, statistics.get("max", math.nan))
    for minimum, maximum, spread in zip(minima, maxima, spreads, strict=True):
        # A joint that never moved has no scale of its own, so its errors count in robot units.
        yield Joint(_known(minimum), _known(maximum), spread if spread > 0 else 1.0)


def _known(limit: float) -> float:
    return float(limit) if math.isfinite(limit) else math.nan
