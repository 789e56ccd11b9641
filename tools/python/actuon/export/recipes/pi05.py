"""pi05. Its saved preprocessor writes the state into the prompt, so the recipe is pi0's."""

from actuon.export.recipes.pi0 import Pi0

RECIPE = Pi0
