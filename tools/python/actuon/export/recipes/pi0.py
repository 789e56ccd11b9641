"""pi0, whose action expert reads the state as one more token."""

from actuon.export.paligemma import PaliGemmaFlow

RECIPE = PaliGemmaFlow
