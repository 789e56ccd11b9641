"""All that a recipe in another package may import. docs/adding-a-policy.md is its manual.

The members of `Recipe` that that page does not list are internal, and may change.
"""

from actuon.export.loops import repeat
from actuon.export.recipe import Playback, Recipe

__all__ = ["Playback", "Recipe", "repeat"]
