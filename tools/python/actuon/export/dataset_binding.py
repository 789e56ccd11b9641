"""Holds a dataset against a checkpoint: which feature is which, and the order of its joints."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from lerobot.utils.constants import ACTION

from actuon import Error
from actuon.export import joint_names
from actuon.export.dataset import Column, Dataset
from actuon.export.joint_names import Kind, are_names
from actuon.export.pixel_formats import Size
from actuon.export.samples import Observation, Statistics

# Twice the most that an export checks, since it passes over those with near-ties.
_OBSERVATIONS = 16


class DatasetBinding:
    """Its methods take the policy's names for features."""

    def __init__(
        self,
        dataset: Dataset,
        namings: Sequence[Mapping[str, str]],
        warn: Callable[[str], object],
    ) -> None:
        """A naming has a name for each feature. The first that fits best is the dataset's."""
        self.dataset, self._warn = dataset, warn
        naming = max(namings, key=lambda each: len(dataset.columns.keys() & each.values()))
        self._naming = {**naming, ACTION: ACTION}
        self._orders: dict[str, list[int]] = {}

    def has(self, feature: str) -> bool:
        return self._naming.get(feature) in self.dataset.columns

    def column(self, feature: str) -> Column:
        if not self.has(feature):
            others = [name for name in self.dataset.columns if name.startswith(("obs", ACTION))]
            raise Error(
                f"dataset {self.dataset.name}: expected the feature {self._naming[feature]}, got "
                f"only {', '.join(others) or 'others'}. Give the dataset that the policy was "
                "trained on, or map its names with --rename_map"
            )
        return self.dataset.columns[self._naming[feature]]

    def spare_cameras(self) -> list[str]:
        return [name for name in self.dataset.cameras() if name not in self._naming.values()]

    def camera_size(self, feature: str) -> Size:
        column = self.column(feature)
        if not column.is_camera or column.shape[2:] != (3,) or min(column.shape) < 1:
            raise Error(
                f"dataset {self.dataset.name}: {column.name}: expected an RGB camera, got "
                f"{column.dtype} {list(column.shape)}"
            )
        return Size(*column.shape[:2])

    def bind_vector(
        self,
        feature: str,
        shape: tuple[int, ...],
        statistics: Statistics,
        trained_names: Sequence[str] = (),
    ) -> tuple[str, ...]:
        """The names of its elements in the order of training, or none."""
        column = self.column(feature)
        if column.is_camera or column.shape != shape:
            raise Error(
                f"dataset {self.dataset.name}: {column.name}: expected the checkpoint's shape, "
                f"{list(shape)}; got {column.dtype} {list(column.shape)}. Give the dataset that "
                "the policy was trained on"
            )
        if len(shape) != 1:
            return ()
        has_names, by_name = are_names(column.names, shape[0]), None
        if has_names and trained_names:
            by_name = joint_names.order_by_name(column, trained_names)
        order = joint_names.order_by_statistics(column, statistics, by_name, self._warn)
        self._orders[feature] = order
        if has_names:
            return tuple(column.names[index] for index in order)
        if column.names and not trained_names:
            self._warn(
                f"{column.name}: the dataset's names, {list(column.names)}, are not one for each "
                f"of its {shape[0]} elements, so the bundle has none"
            )
        return tuple(trained_names)

    def kinds(self, state: str, relative: Sequence[bool]) -> list[Kind]:
        """Of the action's joints, once it is bound. `relative` is in the order of training."""
        action, order = self.column(ACTION), self._orders[ACTION]
        if not are_names(action.names, len(order)):
            return ["unknown"] * len(order)
        is_relative = [relative[order.index(index)] for index in range(len(order))]
        seen = self.column(state) if self.has(state) else None
        if seen is not None and not are_names(seen.names, seen.shape[0]):
            seen = dataclasses.replace(seen, names=())
        kinds = list(joint_names.kinds_of(action, seen, is_relative))
        return [kinds[index] for index in order]

    def observations(self, features: Sequence[str]) -> list[Observation]:
        """Of those features that the dataset has. There are none if they cannot be read."""
        # This imports `lerobot.datasets`, which an export without a dataset does not need.
        from actuon.export.dataset_frames import read_observations

        columns = {feature: self.column(feature) for feature in features if self.has(feature)}
        try:
            read = read_observations(self.dataset, list(columns.values()), _OBSERVATIONS)
        except Error:
            raise
        except FileNotFoundError as error:
            self._warn(f"the dataset has no {error}, so the test observations are made up")
            return []
        except Exception as error:
            self._warn(
                f"cannot read the dataset's frames ({type(error).__name__}: {error}), so the test "
                "observations are made up"
            )
            return []
        return [
            {
                feature: each[column.name][self._orders.get(feature, slice(None))]
                for feature, column in columns.items()
            }
            for each in read
        ]
