"""Matmul and attention."""

import numpy as np

from tests.oracle import schema, tosa
from tests.oracle.lowering.functions import epilogue
from tests.oracle.lowering.rows import softmax


def matmul(step, left, right, bias, gate, residual, scales=None):
    if scales is not None:
        right = (right - schema.BYTE_OF_ZERO).cast(tosa.FP32) * scales.reshape(-1, 1)
    sums = tosa.matmul(left, right.transpose(0, 2, 1))
    if step["paired"]:
        pairs = sums.reshape(*sums.shape[:2], -1, 2)
        sums, gate = (pairs.slice(3, place, 1).reshape(*pairs.shape[:3]) for place in (0, 1))
    return epilogue(step, sums, bias, gate, residual)


def attention(step, query, key, value, mask):
    batch, heads, queries, _ = query.shape
    key_heads = tosa.constant(np.arange(heads) // (heads // key.shape[1]), tosa.INT32)

    def by_head(x):
        return x.reshape(batch * heads, *x.shape[2:])

    key, value = (by_head(x.take(1, key_heads)) for x in (key, value))
    scores = tosa.matmul(by_head(query), key.transpose(0, 2, 1)) * step["scale"]
    weights = softmax(step, scores if mask is None else scores + by_head(mask))
    return tosa.matmul(weights, value).reshape(batch, heads, queries, -1)
