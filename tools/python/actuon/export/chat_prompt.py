"""Reads a chat template off the tokens that LeRobot makes, and finds the task's part of it.

A tokenizer first cuts its text at the added tokens. So only the tokens between the two that are
nearest the task can depend on it, and a bundle makes just those.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from actuon import Error
from actuon.export.own_prompt import OwnPrompt
from actuon.export.text.form import MAX_LENGTH, Edit, PromptForm, Rewrite

# LeRobot sets no limit, and a bundle needs one. This is SmolVLA's and pi0's.
TASK_TOKENS = 48

_SURROGATES = range(0xD800, 0xE000)
# Most blocks of so many characters are kept or dropped whole.
_BLOCK = 256


class Cleaning(NamedTuple):
    """As in `PromptForm`."""

    edits: tuple[Edit, ...] = ()
    needs_task: bool = False
    rewrites: tuple[Rewrite, ...] = ()


class ChatPrompt(NamedTuple):
    own: OwnPrompt
    traced_task: str
    """The fixed one, or one whose tokens fill the room that a bundle has for them."""
    is_fixed: bool


def chat_prompt(
    tokenizer: Any, tokens_of: Callable[[str], list[int]], cleaning: Cleaning, task: str | None
) -> ChatPrompt:
    """With a `task`, the bundle is to take no other."""
    if task is not None:
        return ChatPrompt(OwnPrompt(tokenizer, PromptForm(MAX_LENGTH), tokens_of), task, True)

    # Each digit is a token, which no cleaning changes.
    filler = "1" * TASK_TOKENS
    tokens, others = tokens_of(filler), tokens_of("2" * TASK_TOKENS)
    places = [
        place for place, pair in enumerate(zip(tokens, others, strict=False)) if len({*pair}) > 1
    ]
    if len(tokens) != len(others) or len(places) != TASK_TOKENS:
        raise Error(
            f"the prompt: expected it to hold the task once, with a token for each of its "
            f"{TASK_TOKENS} digits; got {len(places)}. Export it for one task, with --task"
        )
    added = tokenizer.added_tokens_decoder
    cuts = [place for place, token in enumerate(tokens) if token in added]
    first = max((cut + 1 for cut in cuts if cut < places[0]), default=0)
    last = min((cut for cut in cuts if cut > places[-1]), default=len(tokens))
    before, after = (
        tokenizer.decode(part, clean_up_tokenization_spaces=False)
        for part in (tokens[first : places[0]], tokens[places[-1] + 1 : last])
    )
    end = tokens[last:]

    def without_end(task: str) -> list[int]:
        whole = tokens_of(task)
        if whole[len(whole) - len(end) :] != end:
            raise Error(f"the prompt of {task!r}: expected it to end as every other does")
        return whole[: len(whole) - len(end)]

    form = PromptForm(last - first, template=before + "{task}" + after, **cleaning._asdict())
    reserved = list(map(str, added.values()))
    return ChatPrompt(
        OwnPrompt(tokenizer, form, without_end, tokens[:first], reserved), filler, False
    )


def edits_of(clean: Callable[[list[str]], list[str]], refused: str = "") -> tuple[Edit, ...]:
    """What `clean` does to each character. Those that it treats by their context are `refused`."""
    edits: list[Edit] = []

    def add(first: str, last: str, new: str | None) -> None:
        follows = edits and edits[-1][1:] == (ord(first) - 1, new)
        edits.append(Edit(edits.pop().first if follows else ord(first), ord(last), new))

    starts = [each for each in range(0, sys.maxunicode, _BLOCK) if each not in _SURROGATES]
    blocks = ["".join(map(chr, range(start, start + _BLOCK))) for start in starts]
    for block, cleaned in zip(blocks, clean(blocks), strict=True):
        if not cleaned:
            add(block[0], block[-1], "")
        elif cleaned != block:
            for old, new in zip(block, clean(list(block)), strict=True):
                if old in refused or new != old:
                    add(old, old, None if old in refused else new)
    return tuple(edits)
