"""Maps between the robot's order of joints and elements, and the bundle's."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuon._arguments import check_same_names, check_text
from actuon._error import Error
from actuon._signature import Feature, Joint

Names = tuple[str, ...]


@dataclass(frozen=True)
class Declared:
    """The orders that a caller has stated."""

    joints: Names | None
    inputs: Mapping[str, Names | None]
    """None for an input that has no names, and comes as it was in training."""


def check_declared(joint_names: object, input_names: object) -> Declared:
    """Their form alone. `Order` checks them against the bundle."""
    inputs = {} if input_names is None else input_names
    if not isinstance(inputs, Mapping):
        raise Error(
            "input_names: expected a mapping from each input to its elements' names, "
            f"got {type(inputs).__name__}"
        )
    return Declared(
        _check_names("joint_names", joint_names),
        {
            check_text("input_names", name): _check_names(f"input_names[{name!r}]", names)
            for name, names in inputs.items()
        },
    )


class Order:
    """A bundle's joints and inputs as the caller has them."""

    def __init__(
        self, declared: Declared, joints: Sequence[Joint], inputs: Mapping[str, Feature]
    ) -> None:
        # The bundle's place of each of the caller's joints, and the reverse.
        self._from_bundle = self._to_bundle = None
        self.joints = tuple(joints)
        if declared.joints is not None:
            names = [joint.name for joint in joints if joint.name is not None]
            known = names if len(names) == len(joints) else None
            self._from_bundle = _places("joint_names", declared.joints, known)
            self._to_bundle = np.argsort(self._from_bundle)
            self.joints = tuple(joints[place] for place in self._from_bundle)

        vectors = [name for name, feature in inputs.items() if feature.pixel_format is None]
        for name in declared.inputs:
            if name not in vectors:
                raise Error(
                    f"input_names: unknown vector input {name!r}; "
                    f"the policy has {', '.join(map(repr, vectors)) or 'none'}"
                )
        features = dict(inputs)
        self._element_places: dict[str, NDArray[np.intp]] = {}
        self._undeclared: list[str] = []
        for name in vectors:
            features[name] = self._arrange(inputs[name], declared, self.joints != tuple(joints))
        self.inputs: Mapping[str, Feature] = MappingProxyType(features)

    def _arrange(self, feature: Feature, declared: Declared, joints_move: bool) -> Feature:
        name, known = feature.name, feature.names
        names = declared.inputs.get(name)
        if name in declared.inputs:
            if names is None and known is not None:
                raise Error(
                    f"input_names[{name!r}]: expected {', '.join(map(repr, known))} in the "
                    "robot's order, got None"
                )
        elif declared.joints is not None:
            if known is None and joints_move:
                raise Error(
                    f"joint_names: the bundle has no names for the elements of {name}, so they "
                    "cannot follow the joints into this order. Export with --dataset; or give them "
                    f"in the order of training, and say so with input_names={{{name!r}: None}}"
                )
            if known is not None and set(known) == set(declared.joints):
                names = declared.joints
            elif known is not None:
                self._undeclared.append(name)
        if names is None:
            return feature
        self._element_places[name] = np.argsort(_places(f"input_names[{name!r}]", names, known))
        return dataclasses.replace(feature, names=names)

    def inputs_to_bundle(
        self, observation: Mapping[str, object], arrays: list[NDArray[Any]]
    ) -> list[NDArray[Any]]:
        """`arrays` is what `check_observation` made of `observation` and `inputs`."""
        for name in self._undeclared:
            if not isinstance(observation[name], Mapping):
                names = list(self.inputs[name].names or ())
                raise Error(
                    f"{name}: its elements do not have the joints' names, so joint_names does not "
                    "give their order. Pass a mapping from names to numbers, or open the policy "
                    f"with input_names={{{name!r}: {names}}}, in the robot's order"
                )
        places = self._element_places
        return [
            array.take(places[name]) if name in places else array
            for name, array in zip(self.inputs, arrays, strict=True)
        ]

    def actions_to_bundle(self, actions: NDArray[np.float32]) -> NDArray[np.float32]:
        return actions if self._to_bundle is None else actions.take(self._to_bundle, axis=-1)

    def actions_from_bundle(self, actions: NDArray[np.float32]) -> NDArray[np.float32]:
        return actions if self._from_bundle is None else actions.take(self._from_bundle, axis=-1)


def _check_names(what: str, names: object) -> Names | None:
    if names is None:
        return None
    if isinstance(names, str | bytes) or not isinstance(names, Sequence):
        raise Error(f"{what}: expected a list of names, got {type(names).__name__}")
    if not names:
        raise Error(f"{what}: expected a list of names, got an empty one")
    return tuple(check_text(what, name) for name in names)


def _places(what: str, names: Names, known: Sequence[str] | None) -> NDArray[np.intp]:
    """Where `known` has each of `names`."""
    check_same_names(what, names, known)
    place_of = {name: place for place, name in enumerate(known or ())}
    return np.array([place_of[name] for name in names], np.intp)
