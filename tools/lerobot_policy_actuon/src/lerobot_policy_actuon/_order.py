"""Binds joints by name. LeRobot's tensors hold them in the robot's order, without their names."""

from collections.abc import Mapping, Sequence

import numpy as np
from lerobot.utils.constants import ACTION
from numpy.typing import NDArray

from actuon import Error, Policy
from lerobot_policy_actuon._observations import Observation

Names = Sequence[str]


class Order:
    """Where the caller's vectors hold each of the bundle's elements.

    Args:
        bundle: Its signature has the order of training, if it was exported with a dataset.
        given: The caller's names for the elements of "action" and of any vector input.
        joint_map: From a name of `given` to the bundle's.

    Attributes:
        doubts: One sentence for each vector that is taken by position, for lack of names.
    """

    def __init__(
        self, bundle: Policy, given: Mapping[str, Names], joint_map: Mapping[str, str]
    ) -> None:
        known = {name for names in given.values() for name in names}
        if unknown := [name for name in joint_map if name not in known]:
            raise Error(
                f"--policy.joint_map: expected the names of the robot or of --policy.joint_names "
                f"({_listed(sorted(known)) or 'none'}), got {_listed(unknown)}"
            )

        joints = [joint.name for joint in bundle.joints if joint.name]
        wanted: dict[str, Names | None] = {ACTION: joints if joints else None}
        sizes = {ACTION: len(bundle.joints)}
        for name, feature in bundle.inputs.items():
            if feature.pixel_format is None:
                wanted[name], sizes[name] = feature.names, feature.shape[-1]

        self.doubts: list[str] = []
        self._inputs = bundle.inputs
        self._sizes = {name: len(names) for name, names in given.items()}
        self._places: dict[str, list[int]] = {}
        for vector, names in wanted.items():
            if names and vector in given:
                renamed = [joint_map.get(name, name) for name in given[vector]]
                self._places[vector] = _places(vector, names, renamed)
            elif vector in given and len(given[vector]) != sizes[vector]:
                raise Error(
                    f"{vector}: expected {sizes[vector]} joints, got {len(given[vector])} "
                    f"({_listed(given[vector])}); export with --dataset to bind them by name"
                )
            else:
                self.doubts.append(_doubt(vector, names, given.get(vector)))

        moved = [name for name, places in self._places.items() if places != sorted(places)]
        nameless = [name for name in wanted if name in given and name not in self._places]
        if moved and nameless:
            raise Error(
                f"{nameless[0]}: expected the bundle to name its elements, as the order of "
                f"{moved[0]} differs from that of training, but it does not; export with a "
                "--dataset that names both"
            )

    def to_bundle(self, observation: Observation) -> Observation:
        ordered = dict(observation)
        for name, feature in self._inputs.items():
            if feature.pixel_format is not None:
                continue
            vector, places = observation[name], self._places.get(name)
            expected = feature.shape if places is None else (self._sizes[name],)
            if vector.shape != expected:
                raise Error(f"{name}: expected shape {expected} each, got {vector.shape}")
            if places is not None:
                ordered[name] = vector[places]
        return ordered

    def actions_to_bundle(self, actions: NDArray[np.float32]) -> NDArray[np.float32]:
        places = self._places.get(ACTION)
        return actions if places is None else actions[..., places]

    def actions_from_bundle(self, actions: NDArray[np.float32]) -> NDArray[np.float32]:
        places = self._places.get(ACTION)
        return actions if places is None else actions[..., np.argsort(places)]


def declared(bundle: Policy, joint_names: Names | None, joint_map: Mapping[str, str]) -> Order:
    """The order of `--policy.joint_names`: of actions, and of each input with the same names."""
    if joint_names is None:
        return Order(bundle, {}, joint_map)
    if not any(joint.name for joint in bundle.joints):
        raise Error(
            "--policy.joint_names: expected a bundle that names its joints, got one that does not; "
            "export with --dataset"
        )
    joints = {joint.name for joint in bundle.joints}
    vectors = [name for name, each in bundle.inputs.items() if set(each.names or ()) == joints]
    return Order(bundle, dict.fromkeys([ACTION, *vectors], joint_names), joint_map)


def _places(vector: str, wanted: Names, given: Names) -> list[int]:
    """A robot may report more than the policy reads, but each of its motors needs an action."""
    faults = {
        "missing": [name for name in wanted if name not in given],
        "unknown": [name for name in given if name not in wanted] if vector == ACTION else [],
        "repeated": [name for name in wanted if given.count(name) > 1 or wanted.count(name) > 1],
    }
    if found := [f"{fault} {_listed(names)}" for fault, names in faults.items() if names]:
        example = (faults["missing"] or wanted)[0]
        raise Error(
            f"{vector}: {'; '.join(found)}. The bundle has {_listed(wanted)}, and got "
            f"{_listed(given)}. If only a name differs, pass "
            f'--policy.joint_map=\'{{"ITS_NAME": "{example}"}}\''
        )
    return [given.index(name) for name in wanted]


def _doubt(vector: str, wanted: Names | None, given: Names | None) -> str:
    start = f"{vector} binds BY POSITION"
    if wanted:
        return (
            f"{start}, as LeRobot does not tell its order here. It must be {_listed(wanted)}; "
            "--policy.joint_names gives a simulator's order of joints"
        )
    if given:
        return (
            f"{start}, as the bundle has no names for it. The order of training must have been "
            f"{_listed(given)}; export with --dataset to bind by name"
        )
    return f"{start}, as the bundle has no names for it. Its order must be that of training"


def _listed(names: Names) -> str:
    return ", ".join(names)
