"""Reads and writes strided views of flat buffers, and converts their types."""

import numpy as np

from tests.oracle import tosa

# TOSA has no unsigned type, so a byte is an int8 with the same bits.
TYPES = {"float32": tosa.FP32, "float16": tosa.FP16, "bfloat16": tosa.BF16}
TYPES |= {"int32": tosa.INT32, "uint8": tosa.INT8}


def elements_of(view, contents):
    return np.frombuffer(contents, tosa.NUMPY_TYPES[TYPES[view["type"]]])


def buffer_of(view, contents):
    return tosa.constant(elements_of(view, contents), TYPES[view["type"]])


def places_of(view):
    """Where in its buffer each element of the view is."""
    places = np.full(view["shape"], view["offset"])
    for indices, stride in zip(
        np.indices(view["shape"], sparse=True), view["strides"], strict=True
    ):
        places += indices * stride
    return places


def is_a_run(places):
    return bool(np.all(np.diff(places) == 1))


def widened(x):
    if x.type == tosa.INT8:
        return x.cast(tosa.INT32) & 0xFF
    return x if x.type == tosa.INT32 else x.cast(tosa.FP32)


def narrowed(view, x):
    return x.cast(TYPES[view["type"]])


def read(view, buffer):
    places = places_of(view).ravel()
    if is_a_run(places):
        elements = buffer.slice(0, places[0], places.size)
    else:
        elements = buffer.take(0, tosa.constant(places, tosa.INT32))
    return widened(elements.reshape(*view["shape"]))


def write(view, buffer, x):
    """The buffer, with `x` in the view."""
    places, elements = places_of(view).ravel(), narrowed(view, x)
    if is_a_run(places) and buffer.shape == places.shape:
        return elements.reshape(-1)
    indices = tosa.constant([places], tosa.INT32)
    return tosa.scatter(buffer.reshape(1, -1, 1), indices, elements.reshape(1, -1, 1)).reshape(-1)
