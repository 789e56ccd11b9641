"""The operators that reduce along an axis: softmax, the norms and reduce."""

from tests.oracle import schema, tosa
from tests.oracle.lowering.choices import unless_nan
from tests.oracle.lowering.functions import epilogue, exp, rsqrt


def softmax(step, x):
    powers = exp(x - x.max(-1))
    return powers / powers.sum(-1)


def centred(x, axis):
    return x - x.mean(axis)


def mean_square(x, axis):
    return (x * x).mean(axis)


NORMS = {"layer": lambda x: centred(x, -1), "rms": lambda x: x}


def with_unit_mean_square(step, x):
    return x * rsqrt(mean_square(x, -1) + step["epsilon"])


def norm(step, x, scale, *rest):
    x = with_unit_mean_square(step, NORMS[schema.NORM_KINDS[step["kind"]]](x))
    return epilogue(step, x if scale is None else x * scale, *rest)


def group_norm(step, x, scale, *rest):
    batch, rows, channels = x.shape
    groups = x.transpose(0, 2, 1).reshape(batch, step["groups"], -1)
    groups = with_unit_mean_square(step, centred(groups, -1))
    x = groups.reshape(batch, channels, rows).transpose(0, 2, 1)
    return epilogue(step, x if scale is None else x * scale, *rest)


REDUCTIONS = {
    "sum": tosa.Tensor.sum,
    "mean": tosa.Tensor.mean,
    "variance": lambda x, axis: mean_square(centred(x, axis), axis),
    "max": tosa.Tensor.max,
    "min": tosa.Tensor.min,
    "arg_max": lambda x, axis: unless_nan(x, x.argmax(axis)),
    "arg_min": lambda x, axis: unless_nan(x, (-x).argmax(axis)),
}


def reduce(step, x):
    return REDUCTIONS[schema.REDUCE_KINDS[step["kind"]]](x, 1)
