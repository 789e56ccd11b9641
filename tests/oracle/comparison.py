"""How closely the reference backend's answer to a step must match TOSA's.

Both compute in float64 and then round to float32, so they differ only where a float64 rounding
decides a float32 one.
"""

from dataclasses import dataclass

import numpy as np

from tests.oracle import schema


@dataclass(frozen=True)
class Tolerance:
    relative: float = 0
    absolute: float = 0
    signed_zeros: bool = False


MOVED = Tolerance(signed_zeros=True)
EXACT = Tolerance()
# The last place of a normal float32, and of a subnormal one.
LAST_PLACE = Tolerance(relative=2.0**-23, absolute=2.0**-149)
# A sum, or the `1 + erf(x)` of GELU, that cancels to nearly nothing keeps the float64 roundings of
# its terms. This is about a thousand of those, for terms of unit size.
CANCELLING = Tolerance(relative=2.0**-23, absolute=1e-13)

CANCELLING_OPCODES = {"gelu", "gelu_tanh", "mish"}
# IEEE 754 fixes the results of the others.
APPROXIMATE_OPCODES = {"exp", "log", "tanh", "sigmoid", "silu", "elu", "sin", "cos"}


def tolerance_of_expression(code):
    opcodes = {schema.OPCODES[number] for number, *_ in code}
    if opcodes & CANCELLING_OPCODES:
        return CANCELLING
    return LAST_PLACE if opcodes & APPROXIMATE_OPCODES else EXACT


def tolerance_of(step):
    if step.output["type"] in ("int32", "uint8"):
        return EXACT
    match step.record:
        case {"operator": "copy" | "gather" | "scatter"}:
            return MOVED
        case {"operator": "pool"}:
            return EXACT
        case {"operator": "reduce", "kind": kind} if schema.REDUCE_KINDS[kind] in ("max", "min"):
            return EXACT
        case {"operator": "pointwise", "code": code}:
            return tolerance_of_expression(code)
        case {"operator": "random", "distribution": kind}:
            return EXACT if schema.DISTRIBUTIONS[kind] == "uniform" else CANCELLING
        case {"operator": "softmax"}:
            return LAST_PLACE
    return CANCELLING


def wrong_elements(ours, theirs, tolerance):
    """Any NaN matches any other, since the model does not keep their payloads."""
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    with np.errstate(invalid="ignore"):
        ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        limit = tolerance.absolute + tolerance.relative * np.abs(theirs)
        agree = (ours == theirs) | (np.isfinite(theirs) & (np.abs(ours - theirs) <= limit))
    if tolerance.signed_zeros:
        agree &= np.signbit(ours) == np.signbit(theirs)
    return ~(agree | (np.isnan(ours) & np.isnan(theirs)))


def disagreement(step, theirs):
    """None, or a line that names the case and its first wrong element."""
    ours, tolerance = step.ours(), tolerance_of(step)
    wrong = np.argwhere(wrong_elements(ours, theirs, tolerance))
    if len(wrong) == 0:
        return None
    first = tuple(wrong[0].tolist())
    return (
        f"{step.record['case']}: {len(wrong)} wrong, the first at {list(first)} of "
        f"{list(ours.shape)}: TOSA gives {float(theirs[first]):.9g}, "
        f"the reference backend {float(ours[first]):.9g}, with {tolerance}"
    )
