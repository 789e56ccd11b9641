"""pi05 at its default size, as deep but narrow, and reduced."""

from actuon.export.standard_cases.pi0 import Pi0Case, cases_of


class Pi05Case(Pi0Case):
    policy_type = "pi05"


CASES = cases_of(Pi05Case, reduced_tokens=56)
