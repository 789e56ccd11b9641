"""The policy types that can be exported: ours, and other packages'. It imports no recipe."""

import importlib.metadata
import re
from collections import defaultdict
from dataclasses import dataclass

from actuon.export import recipes

GROUP = "actuon.recipes"


@dataclass(frozen=True)
class PlugIn:
    package: str
    entry_point: importlib.metadata.EntryPoint

    def __str__(self) -> str:
        return f"the recipe {self.entry_point.value} of {self.package}"


class Catalogue:
    """What is installed now. A fault in one package's entry points costs no other its types.

    Attributes:
        plug_ins: By policy type, those that can be used.
        clashes: By policy type, why its plug-ins are not used.
        unreadable: A message for each package whose entry points cannot be parsed.
    """

    def __init__(self) -> None:
        self.built_in = recipes.policy_types()
        self.plug_ins: dict[str, PlugIn] = {}
        self.clashes: dict[str, str] = {}
        self.unreadable: list[str] = []
        for policy_type, offers in sorted(self._offers().items()):
            named = " and ".join(sorted(map(str, offers)))
            if policy_type in self.built_in:
                self.clashes[policy_type] = (
                    f"policy type {policy_type}: Actuon has its own recipe, and passes over "
                    f"{named}. Remove that entry point, or give the policy another type"
                )
            elif len(offers) > 1:
                self.clashes[policy_type] = (
                    f"policy type {policy_type}: expected one recipe, got {named}. Keep only one"
                )
            else:
                self.plug_ins[policy_type] = offers[0]

    def policy_types(self) -> list[str]:
        return sorted([*self.built_in, *self.plug_ins])

    def _offers(self) -> dict[str, list[PlugIn]]:
        offers, seen = defaultdict(list), set()
        # `importlib.metadata.entry_points` would fail on any package's malformed file.
        for distribution in importlib.metadata.distributions():
            package = "a package"
            try:
                if f"[{GROUP}]" not in (distribution.read_text("entry_points.txt") or ""):
                    continue
                package = distribution.name
                # Of a package that is twice on the path, Python imports the first.
                if (key := re.sub(r"[-_.]+", "-", package).lower()) in seen:
                    continue
                seen.add(key)
                for entry_point in distribution.entry_points.select(group=GROUP):
                    offers[entry_point.name].append(PlugIn(package, entry_point))
            except (KeyError, OSError, TypeError, ValueError):
                self.unreadable.append(
                    f"cannot read the entry points of {package} in "
                    f"{distribution.locate_file('')}. Install it again"
                )
        return offers
