"""Checks the caller's values and lays them out for the runtime.

Only the layout of an array is ever changed. A cast or a reshape would be a guess: a float image may
span 0 to 1 or 0 to 255, and an integer state may be encoder counts. The runtime itself refuses
numbers that are not finite.
"""

import numbers
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from actuon._error import Error
from actuon._signature import Draw, Feature

# Any other subclass adds a meaning, such as a mask or a unit, that the raw bytes lack.
_PLAIN_ARRAYS = (np.ndarray, np.memmap)
_FLOAT32 = np.dtype(np.float32)
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_CURE_FOR_CAMERA = ". A policy whose cameras are optional can be exported with --without-camera"
_CURE_FOR_SIZE = ". The policy can be exported for this size with --camera"
_CURE_FOR_FORMAT = ". The policy can be exported for another pixel format with --camera"
_AXES = {
    "yuyv": " (height, width, 2) of yuyv",
    "nv12": " (height * 3 / 2, width, 1) of nv12",
}
_UINT8 = np.dtype(np.uint8)
_LONGEST_DURATION = 1e9  # Seconds; as nanoseconds it leaves room in 64 bits for the clock.


def check_path(path: object, name: str = "path") -> bytes:
    """The absolute path, which a later change of directory cannot redirect."""
    if not isinstance(path, str | os.PathLike):
        raise Error(f"{name}: expected a str or a Path, got {_type_name(path)}")
    encoded = os.fsencode(Path(os.fsdecode(path)).absolute())
    if b"\0" in encoded:
        raise Error(f"{name}: expected no NUL character, got {path!r}")
    return encoded


def check_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise Error(f"{name}: expected True or False, got {_type_name(value)}")
    return bool(value)


def check_integer(name: str, value: object, *, minimum: int, bits: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise Error(f"{name}: expected an integer, got {_type_name(value)}")
    if not minimum <= int(value) < 2**bits:
        raise Error(f"{name}: expected {minimum} to 2**{bits} - 1, got {value}")
    return int(value)


def check_duration(name: str, seconds: object) -> int:
    """In nanoseconds."""
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real):
        raise Error(f"{name}: expected a number of seconds, got {_type_name(seconds)}")
    if seconds <= 0 or not seconds <= _LONGEST_DURATION:
        raise Error(f"{name}: expected above 0 and up to {_LONGEST_DURATION:g} s, got {seconds}")
    # Zero would select the runtime's default.
    return max(1, round(float(seconds) * 1e9))


def check_text(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise Error(f"{name}: expected a str, got {_type_name(text)}")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise Error(f"{name}: expected text without NUL or surrogate characters, got {text!r}")
    return text


def check_same_names(what: str, given: Collection[object], known: Sequence[str] | None) -> None:
    """Refuses all but each of the bundle's `known` names once, in any order."""
    if known is None:
        raise Error(f"{what}: the bundle has no names for these; export it with --dataset")
    counts, expected = Counter(given), set(known)
    faults = [
        *(f"unknown name {name!r}" for name in counts if name not in expected),
        *(f"repeated name {name!r}" for name, count in counts.items() if count > 1),
        *(f"missing name {name!r}" for name in known if name not in counts),
    ]
    if faults or len(expected) != len(known):
        fault = ", ".join(faults) or "the names cannot be told apart"
        raise Error(f"{what}: {fault}; the bundle has {', '.join(map(repr, known))}")


def check_observation(observation: object, inputs: Mapping[str, Feature]) -> list[NDArray[Any]]:
    """The arrays in the order of `inputs`."""
    if not isinstance(observation, Mapping):
        raise Error(f"observation: expected a mapping of arrays, got {_type_name(observation)}")
    unknown = [f"unknown input {name!r}" for name in observation if name not in inputs]
    missing = [f"missing input {name!r}" for name in inputs if name not in observation]
    if unknown or missing:
        expected = ", ".join(map(repr, inputs))
        lacks_frame = any(inputs[name].pixel_format for name in inputs.keys() - observation.keys())
        cure = _CURE_FOR_CAMERA if lacks_frame and not unknown else ""
        raise Error(
            f"observation: {', '.join(unknown + missing)}; the policy takes {expected}{cure}"
        )
    return [_check_input(observation[name], feature) for name, feature in inputs.items()]


def check_noise(noise: object, draws: Sequence[Draw]) -> list[NDArray[np.float32]]:
    if noise is None:
        return []
    if not isinstance(noise, list | tuple):
        raise Error(f"noise: expected a list of arrays, got {_type_name(noise)}")
    # The runtime refuses a wrong count.
    expected = draws if len(noise) == len(draws) else [None] * len(noise)
    return [
        _check_draw(f"noise[{index}]", *pair)
        for index, pair in enumerate(zip(noise, expected, strict=True))
    ]


def check_previous(previous: object, joints: int) -> NDArray[np.float32] | None:
    if previous is None:
        return None
    array = _check_type("previous", previous, _FLOAT32)
    if array.ndim != 2 or array.shape[1] != joints:
        raise Error(f"previous: expected shape (steps, {joints}), got {array.shape}")
    return _contiguous(array)


def _check_draw(name: str, value: object, draw: Draw | None) -> NDArray[np.float32]:
    takes_integers = draw is None or draw.distribution == "integer"
    if takes_integers and type(value) is np.ndarray and value.dtype.kind in "iu":
        # Exact below any bound, and an integer beyond its bound stays beyond it.
        value = value.astype(np.float32)
    array = _check_type(name, value, _FLOAT32)
    if draw is not None and array.shape != draw.shape:
        raise Error(f"{name}: expected shape {draw.shape}, got {array.shape}")
    return _contiguous(array)


def _check_input(value: object, feature: Feature) -> NDArray[Any]:
    if feature.pixel_format is not None:
        return _check_image(value, feature)
    if isinstance(value, Mapping):
        return _check_elements(value, feature)
    array = _check_type(feature.name, value, _FLOAT32)
    if array.shape != feature.shape:
        raise Error(f"{feature.name}: expected shape {feature.shape}, got {array.shape}")
    return _contiguous(array)


def _check_elements(values: Mapping[object, object], feature: Feature) -> NDArray[np.float32]:
    check_same_names(feature.name, list(values), feature.names)
    elements = []
    for name in feature.names or ():
        value = values[name]
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise Error(f"{feature.name}: {name}: expected a number, got {_type_name(value)}")
        if not abs(float(value)) <= _LARGEST_FLOAT32:
            raise Error(f"{feature.name}: {name}: expected a finite float32, got {value}")
        elements.append(float(value))
    return np.array(elements, np.float32)


def _check_image(value: object, feature: Feature) -> NDArray[np.uint8]:
    array = _check_type(feature.name, value, _UINT8)
    # OpenCV's NV12 has no axis of channels.
    image = array[..., None] if feature.pixel_format == "nv12" and array.ndim == 2 else array
    if image.shape != feature.shape:
        axes = _AXES.get(feature.pixel_format or "", " (height, width, channels)")
        cure = ""
        if image.shape[2:] == feature.shape[2:]:
            cure = _CURE_FOR_SIZE
        elif image.ndim == 2 or image.shape[2:] in ((1,), (2,), (3,)):
            cure = _CURE_FOR_FORMAT
        raise Error(
            f"{feature.name}: expected shape {feature.shape}{axes}, got {array.shape}{cure}"
        )
    return _packed_rows(image)


def _check_type(name: str, value: object, dtype: "np.dtype[Any]") -> NDArray[Any]:
    if type(value) not in _PLAIN_ARRAYS:
        raise Error(f"{name}: expected a plain numpy.ndarray of {dtype}, got {_type_name(value)}")
    array = cast("NDArray[Any]", value)
    if array.dtype != dtype:
        order = "" if array.dtype.isnative else " in a foreign byte order"
        raise Error(f"{name}: expected {dtype}, got {array.dtype.name}{order}")
    return array


def _packed_rows(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    _, width, channels = image.shape
    pitch, pixel_stride, channel_stride = image.strides
    packed = pixel_stride == channels and (channel_stride == 1 or channels == 1)
    return image if packed and pitch >= width * channels else image.copy()


def _contiguous(array: NDArray[np.float32]) -> NDArray[np.float32]:
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _type_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
