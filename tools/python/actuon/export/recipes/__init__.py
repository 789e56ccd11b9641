"""One module for each policy type, named as LeRobot names the type. Each defines `RECIPE`."""

import pkgutil


def policy_types() -> list[str]:
    """The built-in ones. `Catalogue` adds those of other packages."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))
