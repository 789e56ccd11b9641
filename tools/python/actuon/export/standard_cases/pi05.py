"""pi05 at its default size, as deep but narrow, and reduced."""

from actuon.export.standard_cases.pi0 import DEPTH, Pi0Case, cases_of


class Pi05Case(Pi0Case):
    policy_type = "pi05"

    def gains(self) -> dict[str, float]:
        depth = self.sizes["gemma_300m"]["depth"] if self.sizes else DEPTH
        return {
            "language_model.*o_proj": 0.1,
            "expert.*q_proj": 2.5,
            "expert.*down_proj": 0.5,
            # This sets the gates of the expert's layers. Wider ones amplify rounding.
            "norm.dense": 5 / depth**0.5,
        }


CASES = cases_of(Pi05Case, reduced_tokens=56)
