"""Cuts a vocabulary down to what a model has, or to what one text can reach."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from actuon import Error
from actuon.export.text.tokenizer import NO_TOKEN, Vocabulary


def within(vocabulary: Vocabulary, rows: int, reserved: Collection[str] = ()) -> Vocabulary:
    """For an embedding of `rows`. The runtime refuses added tokens beyond them, or `reserved`."""
    listed = [*vocabulary.of_bytes, *vocabulary.of_final_bytes, vocabulary.unknown]
    needed = max(
        vocabulary.pad,
        int(vocabulary.merges.max(initial=0)),
        *vocabulary.characters.values(),
        *(token for token, _ in vocabulary.pieces.values()),
        *vocabulary.leading,
        *vocabulary.trailing,
        *(token for token in listed if token != NO_TOKEN),
    )
    if needed >= rows:
        raise Error(
            f"tokenizer: expected tokens below {rows}, the rows of the policy's embedding; got "
            f"{needed}. Is it the one that the policy was trained with?"
        )

    def named(tokens: dict[str, int]) -> dict[str, int]:
        return {
            name: token if token < rows and name not in reserved else NO_TOKEN
            for name, token in tokens.items()
        }

    return replace(
        vocabulary,
        size=min(vocabulary.size, rows),
        raw=named(vocabulary.raw),
        normalised=named(vocabulary.normalised),
    )


def prune(vocabulary: Vocabulary, spelling: Sequence[int]) -> tuple[Vocabulary, NDArray[np.int64]]:
    """Also gives the old number of each new token. `spelling` is the text before any merge.

    A merge that is never possible is never chosen, so leaving it out changes no token. Nor does
    leaving out a piece that the spelling lacks, since it is the best without that one too.
    """
    results = {(left, right): result for left, right, result in vocabulary.merges.tolist()}
    originals = np.array(sorted({vocabulary.pad, *_reachable(spelling, results)}), np.int64)
    numbers = {old: new for new, old in enumerate(originals.tolist())}

    def listed(tokens: list[int]) -> list[int]:
        return [numbers.get(token, NO_TOKEN) for token in tokens]

    def named(tokens: dict[str, int]) -> dict[str, int]:
        return {name: numbers[token] for name, token in tokens.items() if token in numbers}

    merges = vocabulary.merges[np.isin(vocabulary.merges, originals).all(axis=1)]
    pruned = replace(
        vocabulary,
        size=len(originals),
        pad=numbers[vocabulary.pad],
        unknown=numbers.get(vocabulary.unknown, NO_TOKEN),
        raw=named(vocabulary.raw),
        normalised=named(vocabulary.normalised),
        characters=named(vocabulary.characters),
        of_bytes=listed(vocabulary.of_bytes),
        of_final_bytes=listed(vocabulary.of_final_bytes),
        merges=np.searchsorted(originals, merges),
        pieces={
            name: (numbers[token], score)
            for name, (token, score) in vocabulary.pieces.items()
            if token in numbers
        },
        leading=listed(vocabulary.leading),
        trailing=listed(vocabulary.trailing),
    )
    return pruned, originals


def _reachable(spelling: Sequence[int], results: dict[tuple[int, int], int]) -> set[int]:
    """Every token that merges, in any order, can make of a part of the spelling."""
    # For each place, the tokens that can start there, with the places at which they end.
    starting: list[set[tuple[int, int]]] = [set() for _ in range(len(spelling) + 1)]
    for place in reversed(range(len(spelling))):
        pending = [(spelling[place], place + 1)]
        while pending:
            left, middle = span = pending.pop()
            if span not in starting[place]:
                starting[place].add(span)
                pending += [
                    (results[left, right], end)
                    for right, end in starting[middle]
                    if (left, right) in results
                ]
    return {token for spans in starting for token, _ in spans}
