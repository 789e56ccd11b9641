"""Finds the bin that takes the most tokens, and proves that no state can take more.

If no token can span two bins, or a bin and the text beside it, then a prompt's tokens are those of
its parts. The runtime then counts a task's tokens with that bin at every joint, which is exact.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuon import Error
from actuon.export.text.form import PromptForm
from actuon.export.text.state_bins import StateBins
from actuon.export.text.tokenizer import NO_TOKEN, Splitter, Tokenizer, Vocabulary

# The characters before and after a cut.
_Cut = tuple[str, str]


def find_longest_label(
    loaded: Any, tokenizer: Tokenizer, form: PromptForm, state: StateBins
) -> int:
    _, before, after = form.fixed_texts
    labels = state.labels(form.label)
    if not form.label.startswith(" "):
        _check_single_tokens(tokenizer.vocabulary, before, labels, after)
        return 0
    at_spaces = {Splitter.WHITESPACE, Splitter.METASPACE}.intersection(tokenizer.splitters)
    if at_spaces or tokenizer.vocabulary.pieces:
        raise _unbounded("that is not known of Unigram, WhitespaceSplit or Metaspace")
    cuts = _cuts(form, labels)
    replacements = tokenizer.normaliser.replacements
    normalised = [(replacements.get(one, one), replacements.get(two, two)) for one, two in cuts]
    for cut, (one, two) in zip(cuts, normalised, strict=True):
        if not one or not two:
            raise _unbounded(f"the normaliser removes part of {''.join(cut)!r}")
        if tokenizer.splits_words and (one, two) != cut:
            raise _unbounded(f"the normaliser changes {''.join(cut)!r}")
    vocabulary = tokenizer.vocabulary
    _check_added_tokens(vocabulary.raw, cuts)
    _check_added_tokens(vocabulary.normalised, normalised)
    # A pattern ends a word at each of these cuts. Otherwise only the merges can keep them.
    if not tokenizer.splits_words:
        _check_merges(loaded, vocabulary, normalised)
    encoded = loaded([before + label + after for label in labels], verbose=False)
    return int(np.argmax([len(tokens) for tokens in encoded["input_ids"]]))


def _unbounded(cause: str) -> Error:
    return Error(
        "tokenizer: expected the bins of the state to be tokenised apart, so that a prompt's "
        f"length is known for any state; but {cause}"
    )


def _check_single_tokens(
    vocabulary: Vocabulary, before: str, labels: list[str], after: str
) -> None:
    for label in labels:
        if label not in vocabulary.raw:
            raise _unbounded(f"{label!r} is no added token")
    ends = sorted({before[-1:], *(label[-1] for label in labels)} - {""})
    starts = sorted({after[:1], *(label[0] for label in labels)} - {""})
    _check_added_tokens(vocabulary.raw, [(one, two) for one in ends for two in starts])


def _cuts(form: PromptForm, labels: list[str]) -> list[_Cut]:
    """Between ASCII characters, where composing cannot reach across, and never within spaces."""
    _, before, after = form.fixed_texts
    if not "!" <= before[-1:] <= "~" or not after[:1].isascii() or after[:1].isdigit():
        raise Error(
            "prompt template: expected visible ASCII before ' {state}', and ASCII other than a "
            f"digit after it; got {form.template!r}"
        )
    digits = sorted({label[-1] for label in labels})
    return [(before[-1], " "), *((digit, two) for digit in digits for two in " " + after[:1])]


def _check_added_tokens(tokens: dict[str, int], cuts: list[_Cut]) -> None:
    for one, two in cuts:
        for content in tokens:
            if one[-1] + two[0] in content:
                raise _unbounded(f"the added token {content!r} may span {one + two!r}")


def _check_merges(loaded: Any, vocabulary: Vocabulary, cuts: list[_Cut]) -> None:
    """The first merge across a cut would join a token that ends there to one that starts there."""
    left, right, result = vocabulary.merges.T
    for two in sorted({two for _, two in cuts}):
        ones = [one for one, other in cuts if other == two]
        ending = _grown(vocabulary, [_spelled(vocabulary, one[-1])[-1] for one in ones], right)
        starting = _grown(vocabulary, _spelled(vocabulary, two[0])[:1], left)
        spanning = result[ending[left] & starting[right]]
        if len(spanning):
            name = loaded.convert_ids_to_tokens(int(spanning[0]))
            raise _unbounded(f"the token {name!r} may span the start or the end of one")


def _spelled(vocabulary: Vocabulary, character: str) -> list[int]:
    if character in vocabulary.characters:
        return [vocabulary.characters[character]]
    tokens = [vocabulary.of_bytes[byte] for byte in character.encode() if vocabulary.of_bytes]
    if not tokens or NO_TOKEN in tokens:
        raise _unbounded(f"{character!r} has no token")
    return tokens


def _grown(vocabulary: Vocabulary, seeds: list[int], side: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Marks the seeds, and every token that merges can make with a marked one on that side."""
    marked = np.zeros(vocabulary.size, np.bool_)
    fresh = np.array(seeds)
    while len(fresh):
        marked[fresh] = True
        results = vocabulary.merges[marked[side], 2]
        fresh = results[~marked[results]]
    return marked
