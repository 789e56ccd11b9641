"""Philox 4x32-10 and the distributions. A word is an int32 with the same bits."""

import math

import numpy as np

from tests.oracle import schema, tosa
from tests.oracle.lowering.expressions import as_integer
from tests.oracle.lowering.functions import cos, floor, log, precise, sin, sqrt

ROUNDS = 10
FACTORS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def words_of(values):
    return tosa.constant(np.array(values, np.uint32).view(np.int32), tosa.INT32)


def halves(word):
    return word >> 16, word & 0xFFFF


def wrapping_sum(left, right):
    """In halves, since an ADD that overflows is unpredictable."""
    (left_high, left_low), (right_high, right_low) = halves(left), halves(right)
    carry, low = halves(left_low + right_low)
    return (left_high + right_high + carry) << 16 | low


def high_product(word, factor):
    """The upper 32 bits of the unsigned product. MUL gives the lower."""
    (high, low), (factor_high, factor_low) = halves(word), halves(factor)
    first, second = halves(high * factor_low), halves(low * factor_high)
    carry = (((low * factor_low) >> 16) + first[1] + second[1]) >> 16
    return wrapping_sum(high * factor_high, first[0] + second[0] + carry)


def philox(even, odd, key):
    """The last axis holds words 0 and 2 of the counter, its words 1 and 3, and those of the key."""
    factors, key_steps = words_of(FACTORS), words_of(KEY_STEPS)

    def swapped(x):
        return tosa.Tensor("REVERSE", x.shape, x.type, (x,), (2,))

    for _ in range(ROUNDS):
        even, odd = swapped(high_product(even, factors)) ^ odd ^ key, swapped(even * factors)
        key = wrapping_sum(key, key_steps)
    return interleaved(even, odd)


def interleaved(even, odd):
    pairs = [x.reshape(x.shape[0], -1, 1) for x in (even, odd)]
    return tosa.concatenate(pairs, 2).reshape(even.shape[0], -1)


def uniform(step, words):
    return ((words >> 9).cast(tosa.FP32) + 0.5) * 2.0**-23


def normal(step, words):
    pairs = uniform(step, words).reshape(words.shape[0], -1, 2)
    radius = sqrt(-2 * log(pairs.slice(2, 0, 1)))
    angle = precise(2 * math.pi) * pairs.slice(2, 1, 1)
    return interleaved(radius * cos(angle), radius * sin(angle))


DISTRIBUTIONS = {
    "uniform": uniform,
    "normal": normal,
    "exponential": lambda step, words: -log(uniform(step, words)),
    "integer": lambda step, words: high_product(words, words_of(step["bound"])),
}


def supplied_integers(step, values):
    valid = (values >= 0) & (values < step["bound"]) & values.equals(floor(values))
    return as_integer(tosa.select(valid, values, math.nan))


def random(step, key, supplied):
    draws, count = step["views"][-1]["shape"]
    seed, chunk_low, chunk_high, use_supplied = (
        key.slice(0, start, size) for start, size in ((0, 2), (2, 1), (3, 1), (4, 1))
    )
    draw, block = np.indices((draws, math.ceil(count / 4)))[..., None]
    even, odd = (
        tosa.concatenate([words_of(place), chunk.expand(*place.shape)], 2)
        for place, chunk in ((block, chunk_low), (step["first_draw"] + draw, chunk_high))
    )
    distribution = DISTRIBUTIONS[schema.DISTRIBUTIONS[step["distribution"]]]
    drawn = distribution(step, philox(even, odd, seed)).slice(1, 0, count)
    if supplied is None:
        return drawn
    if drawn.type == tosa.INT32:
        supplied = supplied_integers(step, supplied)
    return tosa.select(use_supplied.equals(0), drawn, supplied)
