"""Lays out a text section as core/text/format.h defines it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuon.export.text import unicode
from actuon.export.text.form import PromptForm
from actuon.export.text.state_bins import StateBins
from actuon.export.text.tokenizer import NO_TOKEN, WORD_MARK, Splitter, Tokenizer, Vocabulary

_VERSION = 1
_NO_INPUT = NO_TOKEN
_PAD_LEFT, _END_WITH_NEWLINE, _ONE_TASK, _COLLAPSE_SPACES, _FUSE_UNKNOWN = 1, 2, 4, 8, 16
_NEEDS_TASK = 32
_LETTER, _NUMBER, _SPACE, _DIGIT = 1, 2, 4, 8


@dataclass(frozen=True)
class Contents:
    tokenizer: Tokenizer
    form: PromptForm
    state: StateBins | None = None
    longest_label: int = 0
    only_task: str | None = None


class _Strings:
    """The table of characters, which every string is a slice of."""

    def __init__(self) -> None:
        self.characters: list[int] = []

    def add(self, text: str) -> tuple[int, int]:
        self.characters += map(ord, text)
        return len(self.characters) - len(text), len(text)

    def mappings(self, mapping: Mapping[str, str]) -> list[tuple[int, ...]]:
        return [(ord(old), *self.add(new)) for old, new in sorted(mapping.items())]

    def added_tokens(self, tokens: Mapping[str, int]) -> list[tuple[int, ...]]:
        return [(*self.add(content), token) for content, token in sorted(tokens.items())]


def write_section(contents: Contents) -> bytes:
    tokenizer, state = contents.tokenizer, contents.state
    normaliser, vocabulary = tokenizer.normaliser, tokenizer.vocabulary
    decompositions = unicode.decompositions() if normaliser.composes else {}
    compositions = unicode.compositions() if normaliser.composes else {}
    strings = _Strings()
    tables: list[ArrayLike] = [
        _settings(contents, strings),
        [strings.add(label) for label in state.labels(contents.form.label)] if state else [],
        state.directions if state else [],
        state.thresholds if state else [],
        _properties(tokenizer),
        strings.mappings(decompositions),
        sorted((ord(one), ord(two), ord(both)) for (one, two), both in compositions.items()),
        strings.mappings(normaliser.replacements),
        strings.added_tokens(vocabulary.raw),
        strings.added_tokens(vocabulary.normalised),
        tokenizer.splitters,
        sorted((ord(character), token) for character, token in vocabulary.characters.items()),
        vocabulary.of_bytes,
        vocabulary.of_final_bytes,
        _ranked(vocabulary.merges),
        vocabulary.leading,
        vocabulary.trailing,
        [
            (first, last, new is None, *strings.add(new or ""))
            for first, last, new in contents.form.edits
        ],
        [
            (place, new is None, *strings.add(pattern), *strings.add(new or ""))
            for place, pattern, new in contents.form.rewrites
        ],
        strings.added_tokens({name: token for name, (token, _) in vocabulary.pieces.items()}),
        _scores(vocabulary),
    ]
    words = [np.asarray(table, np.int64).ravel() for table in (strings.characters, *tables)]
    counts = np.array([len(table) for table in words])
    offsets = 2 + 2 * len(words) + np.cumsum(counts) - counts
    header = [_VERSION, len(words), *np.stack([offsets, counts], axis=1).ravel()]
    return b"".join(part.astype("<u4").tobytes() for part in (np.array(header), *words))


def _settings(contents: Contents, strings: _Strings) -> list[int]:
    form, vocabulary = contents.form, contents.tokenizer.vocabulary
    flags = {
        _PAD_LEFT: form.padding_side == "left",
        _END_WITH_NEWLINE: form.end_with_newline,
        _ONE_TASK: contents.only_task is not None,
        _COLLAPSE_SPACES: contents.tokenizer.normaliser.collapses_spaces,
        _FUSE_UNKNOWN: vocabulary.fuses_unknown,
        _NEEDS_TASK: form.needs_task,
    }
    stripped = unicode.stripped() if form.strip else ""
    texts = (stripped, form.blanked, *form.fixed_texts, contents.only_task or "")
    return [
        sum(flag for flag, is_set in flags.items() if is_set),
        form.length,
        form.max_task_bytes,
        _capacity(contents),
        vocabulary.size,
        vocabulary.pad,
        vocabulary.unknown,
        contents.state.input_index if contents.state else _NO_INPUT,
        contents.longest_label,
        *(word for text in texts for word in strings.add(text)),
    ]


def _capacity(contents: Contents) -> int:
    """The most UTF-8 bytes of a prompt at any stage. Composing and collapsing only shorten it."""
    form = contents.form
    size = form.max_task_bytes + len("".join(("\n", *form.fixed_texts)).encode())
    if contents.state:
        size += len(contents.state.directions) * max(map(len, contents.state.labels(form.label)))
    normaliser = contents.tokenizer.normaliser
    for mapping in (
        {chr(first): new for first, _, new in form.edits if new},
        unicode.decompositions() if normaliser.composes else {},
        normaliser.replacements,
    ):
        growths = [len(new.encode()) / len(old.encode()) for old, new in mapping.items()]
        size = math.ceil(size * max([1, *growths]))
    if Splitter.METASPACE in contents.tokenizer.splitters:
        size += len(WORD_MARK.encode())
    return size


def _properties(tokenizer: Tokenizer) -> NDArray[np.int64]:
    """Only those that this tokenizer asks about, in runs of characters that share them."""
    members = {}
    if tokenizer.splits_words:
        members[_LETTER] = unicode.matching(r"\p{L}")
        members[_NUMBER] = unicode.matching(r"\p{N}")
    splits_at_spaces = tokenizer.splits_words or Splitter.WHITESPACE in tokenizer.splitters
    if splits_at_spaces or tokenizer.normaliser.collapses_spaces:
        members[_SPACE] = unicode.matching(r"\s")
    if Splitter.DIGITS in tokenizer.splitters:
        members[_DIGIT] = unicode.digits()
    properties = np.zeros((2, unicode.CODE_POINTS), np.uint8)
    for bit, characters in members.items():
        properties[0, unicode.code_points(characters)] |= bit
    if tokenizer.normaliser.composes:
        classes = unicode.combining_classes()
        properties[1, unicode.code_points("".join(classes))] = list(classes.values())
    firsts = np.flatnonzero(np.diff(properties, prepend=0).any(axis=0))
    return np.column_stack([firsts, *properties[:, firsts]])


def _scores(vocabulary: Vocabulary) -> NDArray[np.uint32]:
    scores = [score for _, (_, score) in sorted(vocabulary.pieces.items())]
    return np.array([*scores, vocabulary.unknown_score] if scores else [], "<f8").view("<u4")


def _ranked(merges: NDArray[np.int64]) -> NDArray[np.int64]:
    left, right, result = merges.T
    ranks = np.lexsort((right, left))
    return np.column_stack([left[ranks], right[ranks], ranks, result[ranks]])
