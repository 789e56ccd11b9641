"""How close to PyTorch a bundle has to come. Errors are in normalised action units throughout."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from actuon import Error

LIMIT = 2e-5
SIXTEEN_BIT_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}

# Where float32 itself cannot keep to the limit, a bundle may be this many times further from the
# exact answer than PyTorch is.
_ROUNDING_ALLOWANCE = 2
# The two errors can add up to three times PyTorch's. The rest is for other backends' rounding.
_TOLERANCE_PER_ROUNDING = 5
# A wrong trace would look like rounding, and excuse itself with a wide tolerance.
_MOST_ROUNDING = 0.01
# Each backend draws its own rounding noise, which may be of twice the yardstick's size. The rest is
# for the luck of one draw's largest value.
_TOLERANCE_PER_SIXTEEN_BIT_ROUNDING = 3

Chunks = NDArray[np.floating]


class Accuracy:
    """The rules. `answers` are the chunks of the `original`, as messages are to call it."""

    def __init__(self, original: str, spreads: Sequence[float]) -> None:
        self._original = original
        self._spreads = np.array(spreads)

    def rms(self, differences: Chunks) -> float:
        return float(np.sqrt(np.mean((differences / self._spreads) ** 2)))

    def largest(self, differences: Chunks) -> float:
        return float(np.abs(differences / self._spreads).max())

    def float32_tolerance(self, answers: Chunks, exact: Chunks, bits: int = 64) -> float:
        """For a bundle's test cases. `exact` is from the trace, in floats of so many `bits`."""
        rounding = self.largest(answers - exact)
        if not rounding <= _MOST_ROUNDING:
            raise Error(
                f"{self._original} is {rounding:.2e} from the traced graph in float{bits}; "
                f"expected at most {_MOST_ROUNDING}. Either the trace misses something, or "
                "float32 cannot resolve this policy's actions"
            )
        return max(LIMIT, _TOLERANCE_PER_ROUNDING * rounding)

    def check_rounding(self, error: float, chunks: Chunks, answers: Chunks, exact: Chunks) -> None:
        """For a float32 bundle whose largest `error` is over the limit."""
        ours, theirs = self.rms(chunks - exact), self.rms(answers - exact)
        if not ours <= _ROUNDING_ALLOWANCE * theirs:
            raise Error(
                f"the bundle is {error:.2e} from {self._original}, over the limit of {LIMIT:.0e}, "
                f"and rounding does not explain it: its RMS error against float64 is {ours:.2e}, "
                f"and {self._original}'s {theirs:.2e}"
            )

    def sixteen_bit_limits(
        self, answers: Chunks, rounded: Chunks, dtype: str
    ) -> tuple[float, float]:
        """The limit of the RMS error, and the test cases' tolerance, from the `rounded` trace."""
        if not np.isfinite(rounded).all():
            raise Error(f"rounding this policy to {dtype} gives NaN or infinite actions")
        errors = rounded - answers
        rms_limit = max(LIMIT, _ROUNDING_ALLOWANCE * self.rms(errors))
        return rms_limit, _TOLERANCE_PER_SIXTEEN_BIT_ROUNDING * self.largest(errors)

    def check_sixteen_bits(
        self, chunks: Chunks, answers: Chunks, rms_limit: float, dtype: str
    ) -> float:
        """Gives the bundle's RMS error."""
        error = self.rms(chunks - answers)
        if not error <= rms_limit:
            raise Error(
                f"its RMS error against {self._original} is {error:.2e}, and rounding to {dtype} "
                f"explains at most {rms_limit:.2e}; export with another dtype"
            )
        return error
