"""How often an export runs the policy. A chunk of billions of weights can take a CPU a minute."""

from typing import NamedTuple

from actuon.export.original import Original


class Effort(NamedTuple):
    observations: int
    """On which the bundle is compared with LeRobot. At least 2."""
    sensitivity_trials: int
    """The changes to each input that may be tried, to see that it moves the actions."""
    first_stored_chunk: int = 0
    """With 1, only its episode shows a bundle the first observation."""
    always_in_float64: bool = True
    """If not, the trace of a 16-bit bundle is checked in float32, which is twice as fast."""


# By the least number of weights. A chunk's errors move together, so comparing two noises takes
# more chunks than a bundle carries, where there is time for them.
_TIERS = {
    0: Effort(8, 3),
    400_000_000: Effort(4, 1),
    1_000_000_000: Effort(2, 0, first_stored_chunk=1, always_in_float64=False),
}


def effort_for(original: Original, measures_noise: bool) -> Effort:
    """`measures_noise` is for a bundle of 16 bits, or of int8 weights."""
    count = sum(weight.numel() for weight in original.policy.parameters())
    effort = _TIERS[max(least for least in _TIERS if least <= count)]
    if original.recipe.history() > 1 or original.recipe.carried():
        # The second chunk depends on the first.
        effort = effort._replace(first_stored_chunk=0)
    return effort if measures_noise else effort._replace(observations=2)
