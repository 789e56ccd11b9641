"""A compiled prompt, which runs on the same code as it will on the robot."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuon import Error, _compiler
from actuon.export.text.form import MAX_LENGTH, PromptForm
from actuon.export.text.length_bound import find_longest_label
from actuon.export.text.pruning import prune, within
from actuon.export.text.section import Contents, write_section
from actuon.export.text.state_bins import StateBins
from actuon.export.text.tokenizer import Tokenizer, read_tokenizer

_PROBES = (
    "",
    "Pick up the red cube, and don't drop it!\n",
    "  Move 12.5 cm\tto   the LEFT_side \n\n",
    "Cafe\u0301 \u00c0 \u0130 \u1112\u1161\u11ab \u62ff\u8d77 \U0001f916 \u00b2\u0663\u00a0\x04",
)


class Prompt:
    """Made by `compile_prompt`.

    Attributes:
        section: The bytes of the bundle's text section.
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.section = write_section(contents)
        with _refusals():
            self._native = _compiler.Prompt(self.section)

    @property
    def length(self) -> int:
        return self._contents.form.length

    @property
    def vocabulary_size(self) -> int:
        """Every token is below this."""
        return self._contents.tokenizer.vocabulary.size

    @property
    def holds_state(self) -> bool:
        return self._contents.state is not None

    def check_task(self, task: str) -> None:
        """Refuses what the runtime will: a task that is not UTF-8, or too long for any state."""
        with _refusals():
            self._native.check_task(_utf8(task))

    def build(
        self, task: str, state: ArrayLike = ()
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The padded tokens and their mask. A prompt that holds the state needs it, raw."""
        values = np.asarray(state, np.float32).ravel().tolist()
        with _refusals():
            tokens, mask = self._native.build(_utf8(task), values)
        return np.array(tokens, np.int32), np.array(mask, np.float32)

    def for_embedding(self, rows: int, reserved: Collection[str] = ()) -> "Prompt":
        """One that refuses a task with a `reserved` token, or one that so many rows lack."""
        tokenizer = self._contents.tokenizer
        tokenizer = replace(tokenizer, vocabulary=within(tokenizer.vocabulary, rows, reserved))
        return Prompt(replace(self._contents, tokenizer=tokenizer))

    def pruned(self, task: str) -> tuple["Prompt", NDArray[np.int64]]:
        """A prompt for this task alone, with only the tokens that some state can bring about.

        They are numbered afresh. The array has the old number of each, so `embedding[array]` is
        the embedding that goes with the new prompt.
        """
        self.check_task(task)
        contents = self._contents
        vocabulary = contents.tokenizer.vocabulary
        # The bins are tokenised apart, so one prompt that holds them all reaches what any can.
        states = _every_bin_in_turn(contents.state) if contents.state else None
        unmerged = replace(vocabulary, merges=vocabulary.merges[:0])
        spelling = Prompt(
            replace(
                contents,
                tokenizer=replace(contents.tokenizer, vocabulary=unmerged),
                form=replace(contents.form, length=MAX_LENGTH),
                state=states,
            )
        )._unpadded(task, np.zeros(len(states.directions) if states else 0))
        vocabulary, originals = prune(vocabulary, spelling)
        tokenizer = replace(contents.tokenizer, vocabulary=vocabulary)
        return Prompt(replace(contents, tokenizer=tokenizer, only_task=task)), originals

    def _unpadded(self, task: str, state: ArrayLike = ()) -> list[int]:
        tokens, mask = self.build(task, state)
        return [int(token) for token in tokens[mask == 1]]


def compile_prompt(tokenizer: Any, form: PromptForm, state: StateBins | None = None) -> Prompt:
    """Compiles a prompt, and checks its tokens against the tokenizer's own.

    Args:
        tokenizer: As `AutoTokenizer.from_pretrained` gives it, with a pad token.
        form: The steps around it.
        state: The bins, if and only if the template holds `{state}`. No token may then span two
            bins, or a bin and the template: none may hold a digit and then a space, or the like.
            Published tokenizers have none, nor has one that is trained on words and lone digits.
    """
    if form.holds_state != (state is not None):
        raise Error(
            f"prompt template {form.template!r}: expected bins if and only if it holds the state, "
            f"got {'some' if state else 'none'}"
        )
    ours = read_tokenizer(tokenizer)
    _check_agreement(tokenizer, ours)
    longest_label = find_longest_label(tokenizer, ours, form, state) if state else 0
    return Prompt(Contents(ours, form, state, longest_label))


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except _compiler.Error as error:
        raise Error(str(error)) from None


def _utf8(task: str) -> bytes:
    """A lone surrogate stays, so that it is refused with its place."""
    return task.encode(errors="surrogatepass")


def _every_bin_in_turn(state: StateBins) -> StateBins:
    """A joint for each bin, which is in that bin when its value is zero."""
    count = len(state.bins)
    thresholds = np.where(np.tri(count, count - 1, -1, dtype=np.bool_), 0, 1)
    return replace(state, directions=np.ones(count, np.int64), thresholds=thresholds)


def _check_agreement(loaded: Any, ours: Tokenizer) -> None:
    """A subclass of the tokenizer may do what the description of its pipeline does not say."""
    prompt = Prompt(Contents(ours, PromptForm(length=512)))
    tokens = loaded.added_tokens_decoder.values()
    added = [str(each) for each in tokens if not (each.single_word or each.lstrip or each.rstrip)]
    texts = [*_PROBES, *(f"a {content} b{content.swapcase()}" for content in added)]
    for text, expected in zip(texts, loaded(texts, verbose=False)["input_ids"], strict=True):
        if (found := prompt._unpadded(text)) != expected:
            raise Error(
                f"tokenizer: {type(loaded).__name__} does more than its pipeline says; for "
                f"{text!r}, expected {found}, got {expected}"
            )
