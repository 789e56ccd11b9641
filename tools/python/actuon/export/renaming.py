"""The names by which the robot gives the policy's features."""

from collections.abc import Callable, Collection, Mapping, Sequence

from lerobot.processor import (
    PolicyProcessorPipeline,
    ProcessorStep,
    RenameObservationsProcessorStep,
)
from lerobot.utils.constants import OBS_PREFIX

from actuon import Error


def robot_name(preprocessor: PolicyProcessorPipeline, feature: str) -> str:
    return name_before(preprocessor.steps, feature)


def name_before(steps: Sequence[ProcessorStep], name: str) -> str:
    """The one name that `steps` turn into `name`."""
    origins = origins_of(steps, name)
    if len(origins) != 1:
        raise Error(
            f"the saved rename map: expected one feature to become {name}, got {origins}. Name "
            f"""the robot's with --rename_map '{{"{OBS_PREFIX}NAME": "{name}"}}'"""
        )
    return origins[0]


def origins_of(steps: Sequence[ProcessorStep], name: str) -> list[str]:
    names = [name]
    for renames in reversed(_maps(steps)):
        names = [
            origin
            for each in names
            for origin in [old for old, new in renames.items() if new == each]
            or ([] if each in renames else [each])
        ]
    return names


def check_saved(preprocessor: PolicyProcessorPipeline) -> None:
    for renames in _maps(preprocessor.steps):
        _require_names(renames, "the saved rename map")


def add_renames(
    preprocessor: PolicyProcessorPipeline,
    rename_map: Mapping[str, str],
    features: Collection[str],
    read: Collection[str],
    report: Callable[[str], object],
) -> None:
    """Gives the features that `rename_map` names new sources, and leaves the others theirs.

    `read` has those of the policy's `features` that need a source.
    """
    _require_names(rename_map, "rename_map")
    steps = list(preprocessor.steps)
    given = _new_sources(steps, rename_map, features)
    sources = {
        name: given.get(name) or name_before(steps, name) for name in features if name in read
    }
    for feature, source in sources.items():
        _check_source(feature, source, given)
    if not given:
        return
    for feature, source in given.items():
        before = [name for name in origins_of(steps, feature) if name not in (feature, source)]
        replaced = f", in place of {' and '.join(before)}" if before else ""
        report(f"  {source} feeds {feature}{replaced}")
    if steps and isinstance(steps[0], RenameObservationsProcessorStep):
        del steps[0]
    renames = {source: name_before(steps, name) for name, source in (sources | given).items()}
    renames = {source: name for source, name in renames.items() if source != name}
    preprocessor.steps = [RenameObservationsProcessorStep(rename_map=renames), *steps]


def _maps(steps: Sequence[ProcessorStep]) -> list[Mapping[str, str]]:
    return [step.rename_map for step in steps if isinstance(step, RenameObservationsProcessorStep)]


def _require_names(renames: object, what: str) -> None:
    if not isinstance(renames, Mapping):
        raise Error(
            f"{what}: expected a mapping of the robot's names to the policy's, got {renames!r}"
        )
    for source, target in renames.items():
        if not isinstance(source, str) or not isinstance(target, str):
            raise Error(f"{what}: expected a name for a name, got {source!r}: {target!r}")


def _new_sources(
    steps: Sequence[ProcessorStep], rename_map: Mapping[str, str], features: Collection[str]
) -> dict[str, str]:
    """The robot's name for each feature that the map reaches."""
    # The policy's own names win, as they do in LeRobot, so repeating the saved map changes nothing.
    targets = {origin: name for name in features for origin in origins_of(steps, name)}
    targets |= {name: name for name in features}
    sources: dict[str, str] = {}
    for source, target in rename_map.items():
        if target not in targets:
            hint = (
                ". The robot's name comes first, and the policy's second"
                if source in targets
                else ""
            )
            raise Error(
                f"rename_map: expected {source} to become one of {', '.join(targets)}; "
                f"got {target}{hint}"
            )
        feature = targets[target]
        if sources.setdefault(feature, source) != source:
            raise Error(
                f"rename_map: expected one feature to become {feature}, got {sources[feature]} "
                f"and {source}. Remove one of them"
            )
    return sources


def _check_source(feature: str, source: str, given: Mapping[str, str]) -> None:
    for other, taken in given.items():
        if taken == source and other != feature:
            raise Error(
                f"rename_map: expected a source for {feature}, got none, as {source} now feeds "
                f"{other}. Add an entry whose value is {feature}"
            )
    if source != feature and not source.startswith(OBS_PREFIX):
        raise Error(
            f"the source of {feature}: expected a name that starts with {OBS_PREFIX!r}, as LeRobot "
            f"drops any other before it renames; got {source!r}. Give one with --rename_map"
        )
