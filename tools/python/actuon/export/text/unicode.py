"""Unicode's data as the `tokenizers` library has them, found by putting every character through it.

Its patterns, its normaliser, its Rust and our Python each follow another version of Unicode.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, normalizers, pre_tokenizers

CODE_POINTS = 0x110000

# The marks of the lowest combining class and of the highest.
_LOWEST_MARK = "\u0334"
_HIGHEST_MARK = "\u0345"


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


@cache
def stripped() -> str:
    """What `str.strip` takes off."""
    return "".join(filter(str.isspace, _every_character()))


@cache
def matching(character_class: str) -> str:
    """The characters of a class of the library's regular expressions."""
    others = Regex(f"[^{character_class}]+")
    return str(normalizers.Replace(others, "").normalize_str(_every_character()))


@cache
def digits() -> str:
    """What the pre-tokenizer Digits splits off."""
    runs = pre_tokenizers.Digits(individual_digits=False).pre_tokenize_str(_every_character())
    return "".join(run for run, _ in runs[1::2])


@cache
def lowercase() -> dict[str, str]:
    """The library lowers each character alone, so it has no final sigma."""
    return _changes(normalizers.Lowercase())


@cache
def decompositions() -> dict[str, str]:
    return _changes(normalizers.NFD())


@cache
def compositions() -> dict[tuple[str, str], str]:
    """NFC joins a character's parts from the left, so its pair is the last part and the rest."""
    compose = normalizers.NFC().normalize_str
    return {
        (compose(parts[:-1]), parts[-1]): character
        for character, parts in decompositions().items()
        if compose(parts) == character
    }


@cache
def combining_classes() -> dict[str, int]:
    """Of each mark that NFD leaves: a number from 1 that sorts as its combining class does."""
    decompose = normalizers.NFD().normalize_str
    whole = np.setdiff1d(code_points(_every_character()), code_points("".join(decompositions())))
    # The lowest mark moves in front of the highest unless a starter stands between them.
    probes = np.tile(code_points(f"{_HIGHEST_MARK}?{_LOWEST_MARK} "), (len(whole), 1))
    probes[:, 1] = whole
    answers = code_points(decompose(_text(probes))).reshape(probes.shape)
    marks = decompose(_text(whole[(answers != probes).any(axis=1)]))
    classes = {marks[0]: 1}
    for earlier, later in pairwise(marks):
        swapped = decompose(later + earlier) != later + earlier
        classes[later] = classes[earlier] + swapped
    return classes


def _text(points: NDArray[np.uint32]) -> str:
    return points.astype("<u4").tobytes().decode("utf-32-le")


@cache
def _every_character() -> str:
    points = np.arange(CODE_POINTS, dtype=np.uint32)
    return _text(points[(points < 0xD800) | (points >= 0xE000)])


def _changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    """NUL parts the characters, since no normaliser changes it or joins anything to it."""
    characters = _every_character()[1:]
    results = normalizer.normalize_str("\0".join(characters)).split("\0")
    return {old: new for old, new in zip(characters, results, strict=True) if old != new}
