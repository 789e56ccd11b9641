"""The release of tosa-tools that is pinned, and the one that is installed."""

import re
from importlib import metadata
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
PINNED = re.search(r"^tosa-tools==(\S+)$", REQUIREMENTS.read_text(), re.MULTILINE)[1]


def installed():
    """Its version, or None."""
    try:
        return metadata.version("tosa-tools")
    except metadata.PackageNotFoundError:
        return None
