"""Reads a loaded tokenizer into the terms of the runtime's, and refuses what that lacks."""

import json
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuon import Error
from actuon.export.text import unicode

_Json = dict[str, Any]

NO_TOKEN = 0xFFFFFFFF
WORD_MARK = "\u2581"

_MAX_SPLITTERS = 4
_CLIP_PATTERN = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_METASPACE = {
    "type": "Metaspace",
    "replacement": WORD_MARK,
    "prepend_scheme": "always",
    "split": True,
}
# The library scores a character that is no piece this far below the worst piece.
_UNKNOWN_PENALTY = 10.0
# The bytes from which UTF-8 makes every character past ASCII.
_HIGH_BYTES = (*range(0x80, 0xC0), *range(0xC2, 0xF5))


class Splitter(IntEnum):
    DIGITS = 0
    GPT2 = 1
    CLIP = 2
    QWEN2 = 3
    WHITESPACE = 4
    METASPACE = 5


# By the pattern, behaviour and inversion of a Split.
_PATTERN_SPLITTERS = {
    (_CLIP_PATTERN, "Removed", True): Splitter.CLIP,
    (_QWEN2_PATTERN, "Isolated", False): Splitter.QWEN2,
}


@dataclass(frozen=True)
class Normaliser:
    """Its steps, in order."""

    composes: bool
    collapses_spaces: bool
    replacements: dict[str, str]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """All that holds a token's number. core/text/tables.h says what each table means."""

    size: int
    unknown: int
    fuses_unknown: bool
    pad: int = 0
    raw: dict[str, int] = field(default_factory=dict)
    normalised: dict[str, int] = field(default_factory=dict)
    characters: dict[str, int] = field(default_factory=dict)
    of_bytes: list[int] = field(default_factory=list)
    of_final_bytes: list[int] = field(default_factory=list)
    merges: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 3), np.int64))
    """Left, right and result, the first to apply first."""
    pieces: dict[str, tuple[int, float]] = field(default_factory=dict)
    """Of a unigram model: each one's token and score."""
    unknown_score: float = 0.0
    leading: list[int] = field(default_factory=list)
    trailing: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Tokenizer:
    normaliser: Normaliser
    splitters: tuple[Splitter, ...]
    vocabulary: Vocabulary

    @property
    def splits_words(self) -> bool:
        """Whether a pattern tells letters, numbers and spaces apart."""
        return bool({Splitter.GPT2, Splitter.CLIP, Splitter.QWEN2}.intersection(self.splitters))


def read_tokenizer(loaded: Any) -> Tokenizer:
    """Reads the object and not its tokenizer.json, since transformers rebuilds the pipeline."""
    backend = getattr(loaded, "backend_tokenizer", None)
    if backend is None:
        raise _lacking(f"{type(loaded).__name__}, which the tokenizers library does not run,")
    if loaded.pad_token_id is None:
        raise Error("tokenizer: expected a pad token, got none")
    if loaded.split_special_tokens:
        raise _lacking("split_special_tokens")
    description = json.loads(backend.to_str())
    model = description["model"]
    if model["type"] not in ("BPE", "Unigram"):
        raise _lacking(f"the model {model['type']}")

    normaliser = _read_normaliser(_steps(description["normalizer"], "normalizers"))
    splitters, byte_level = _read_splitters(
        _steps(description["pre_tokenizer"], "pretokenizers"), normaliser
    )
    raw, normalised = _read_added_tokens(description["added_tokens"], backend.normalizer)
    leading, trailing = _read_frame(_steps(description["post_processor"], "processors"))
    spelling = (_read_pairs if model["type"] == "BPE" else _read_pieces)(model, byte_level)
    added = [token["id"] for token in description["added_tokens"]]
    vocabulary = replace(
        spelling,
        size=max(spelling.size - 1, *added, *leading, *trailing, loaded.pad_token_id) + 1,
        pad=loaded.pad_token_id,
        raw=raw,
        normalised=normalised,
        leading=leading,
        trailing=trailing,
    )
    return Tokenizer(normaliser, splitters, vocabulary)


def _read_pairs(model: _Json, byte_level: bool) -> Vocabulary:
    for option in ("dropout", "continuing_subword_prefix", "ignore_merges"):
        if model[option]:
            raise _lacking(f"BPE with {option}")
    ids: dict[str, int] = model["vocab"]
    if model["unk_token"] is not None and model["unk_token"] not in ids:
        raise _lacking(f"the unknown token {model['unk_token']!r} outside the BPE vocabulary")
    characters, of_bytes, of_final_bytes = _read_alphabet(model, byte_level)
    merges = [(ids[left], ids[right], ids[left + right]) for left, right in model["merges"]]
    return Vocabulary(
        size=max(ids.values(), default=0) + 1,
        unknown=ids.get(model["unk_token"], NO_TOKEN),
        fuses_unknown=model["fuse_unk"],
        characters=characters,
        of_bytes=of_bytes,
        of_final_bytes=of_final_bytes,
        merges=np.array(merges, np.int64).reshape(-1, 3),
    )


def _read_pieces(model: _Json, byte_level: bool) -> Vocabulary:
    listed: list[tuple[str, float]] = model["vocab"]
    if byte_level or model["byte_fallback"]:
        raise _lacking(f"Unigram with {'ByteLevel' if byte_level else 'byte_fallback'}")
    if model["unk_id"] is None:
        raise _lacking("Unigram without an unknown token")
    # The library looks a run of unknown tokens up as one piece. After these checks it finds none.
    unknown, _ = listed[model["unk_id"]]
    for name, score in listed:
        if score > 0:
            raise _lacking(f"the piece {name!r}, whose score is no logarithm of a probability,")
        if name != unknown and unknown in name:
            raise _lacking(f"the piece {name!r}, which holds the unknown token,")
    # Of two pieces with one text, the later counts.
    pieces = {name: (token, score) for token, (name, score) in enumerate(listed) if name}
    if pieces.get(unknown, (None,))[0] != model["unk_id"]:
        raise _lacking(f"the unknown token {unknown!r}, which is empty or listed again,")
    return Vocabulary(
        size=len(listed),
        unknown=model["unk_id"],
        fuses_unknown=True,
        pieces=pieces,
        unknown_score=min(score for _, score in listed) - _UNKNOWN_PENALTY,
    )


def _lacking(feature: str) -> Error:
    return Error(f"tokenizer: {feature} is not supported")


def _named(step: _Json) -> str:
    options = ", ".join(f"{key}={value!r:.200}" for key, value in step.items() if key != "type")
    return f"{step['type']}({options})"


def _steps(step: _Json | None, key: str) -> list[_Json]:
    """Flattens the sequences, which list their steps under `key`."""
    if step is None:
        return []
    if step["type"] != "Sequence":
        return [step]
    return [inner for part in step[key] for inner in _steps(part, key)]


def _read_normaliser(steps: list[_Json]) -> Normaliser:
    composes = steps[:1] == [{"type": "NFC"}]
    steps = steps[composes:]
    collapses = steps[:1] == [{"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}]
    replacements: dict[str, str] = {}
    for step in steps[collapses:]:
        if step["type"] == "Lowercase":
            then = unicode.lowercase()
        elif step["type"] == "Replace" and len(step["pattern"].get("String", "")) == 1:
            then = {step["pattern"]["String"]: step["content"]}
        else:
            raise _lacking(f"the normaliser {_named(step)} at this place")
        table = str.maketrans(then)
        replacements = then | {old: new.translate(table) for old, new in replacements.items()}
    return Normaliser(composes, collapses, replacements)


def _read_splitters(
    steps: list[_Json], normaliser: Normaliser
) -> tuple[tuple[Splitter, ...], bool]:
    """Also says whether the words are then spelled in bytes."""
    splitters = []
    byte_level = False
    for step in steps:
        kind = step["type"]
        if byte_level:
            raise _lacking(f"the pre-tokenizer {_named(step)} after ByteLevel")
        if Splitter.METASPACE in splitters:
            raise _lacking(f"the pre-tokenizer {_named(step)} after Metaspace")
        if kind == "Digits" and step["individual_digits"]:
            splitters.append(Splitter.DIGITS)
        elif kind == "WhitespaceSplit":
            splitters.append(Splitter.WHITESPACE)
        elif step == _METASPACE:
            splitters.append(Splitter.METASPACE)
        elif kind == "ByteLevel" and not step["add_prefix_space"]:
            byte_level = True
            if step["use_regex"]:
                splitters.append(Splitter.GPT2)
        elif kind == "Split" and _rule_of(step) in _PATTERN_SPLITTERS:
            splitters.append(_PATTERN_SPLITTERS[_rule_of(step)])
        elif kind != "Split" or not _never_splits(step, normaliser):
            raise _lacking(f"the pre-tokenizer {_named(step)}")
    if len(splitters) > _MAX_SPLITTERS:
        raise _lacking(f"a sequence of more than {_MAX_SPLITTERS} pre-tokenizers")
    return tuple(splitters), byte_level


def _rule_of(split: _Json) -> tuple[str, str, bool]:
    return split["pattern"].get("Regex", ""), split["behavior"], split["invert"]


def _never_splits(step: _Json, normaliser: Normaliser) -> bool:
    """Gemma splits at spaces, of which its normaliser leaves none."""
    separator = step["pattern"].get("String")
    return (
        not step["invert"]
        and separator in normaliser.replacements
        and not any(separator in new for new in normaliser.replacements.values())
    )


def _read_added_tokens(
    tokens: list[_Json], normalizer: Any
) -> tuple[dict[str, int], dict[str, int]]:
    raw: dict[str, int] = {}
    normalised: dict[str, int] = {}
    for token in tokens:
        content = token["content"]
        options = [option for option in ("single_word", "lstrip", "rstrip") if token[option]]
        if options and not token["special"]:
            raise _lacking(f"the added token {content!r} with {options[0]}")
        table = normalised if token["normalized"] else raw
        if token["normalized"] and normalizer is not None:
            content = normalizer.normalize_str(content)
        if not content or content in table:
            raise _lacking(
                f"the added token {token['content']!r}, which normalises to {content!r},"
            )
        # No task needs the likes of BART's <mask>, so the runtime refuses one that has it.
        table[content] = NO_TOKEN if options else token["id"]
    return raw, normalised


def _read_frame(steps: list[_Json]) -> tuple[list[int], list[int]]:
    """The tokens before and after every text."""
    # ByteLevel only moves offsets.
    steps = [step for step in steps if step["type"] != "ByteLevel"]
    if not steps:
        return [], []
    if len(steps) == 1 and steps[0]["type"] in ("RobertaProcessing", "BertProcessing"):
        return [steps[0]["cls"][1]], [steps[0]["sep"][1]]
    if len(steps) > 1 or steps[0]["type"] != "TemplateProcessing":
        raise _lacking(f"the post-processor {' then '.join(step['type'] for step in steps)}")
    sides: list[list[int]] = [[]]
    for part in steps[0]["single"]:
        if "Sequence" in part:
            sides.append([])
        else:
            sides[-1] += steps[0]["special_tokens"][part["SpecialToken"]["id"]]["ids"]
    if len(sides) != 2:
        raise _lacking("TemplateProcessing that does not hold the text once")
    return sides[0], sides[1]


def _read_alphabet(model: _Json, byte_level: bool) -> tuple[dict[str, int], list[int], list[int]]:
    """The tokens that a word starts as: of characters, of bytes, and of a word's last byte."""
    ids: dict[str, int] = model["vocab"]
    suffix = model["end_of_word_suffix"]
    if byte_level:
        if model["byte_fallback"]:
            raise _lacking("byte_fallback with ByteLevel")
        names = _byte_level_names()
        final = [ids.get(name + suffix, NO_TOKEN) for name in names] if suffix else []
        return {}, [ids.get(name, NO_TOKEN) for name in names], final
    if suffix:
        raise _lacking("end_of_word_suffix without ByteLevel")

    characters = {name: token for name, token in ids.items() if len(name) == 1}
    of_bytes = [ids.get(f"<0x{byte:02X}>", NO_TOKEN) for byte in range(256)]
    if not model["byte_fallback"] or set(of_bytes) == {NO_TOKEN}:
        return characters, [], []
    # The library would put an unknown character after the bytes that follow it.
    for byte in (*range(0x80), *_HIGH_BYTES):
        if of_bytes[byte] == NO_TOKEN and not (byte < 0x80 and chr(byte) in characters):
            raise _lacking(f"byte_fallback without the token <0x{byte:02X}>")
    return characters, of_bytes, []


def _byte_level_names() -> list[str]:
    """A byte that is visible in Latin-1 stands for itself. The rest count up from U+0100."""
    hidden = [byte for byte in range(256) if byte <= 0x20 or 0x7F <= byte <= 0xA0 or byte == 0xAD]
    return [chr(0x100 + hidden.index(byte) if byte in hidden else byte) for byte in range(256)]
