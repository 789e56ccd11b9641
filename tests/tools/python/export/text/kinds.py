"""A tokenizer of each kind: published if it is open to all, and otherwise trained here."""

import json
import math
import random
import tempfile
from collections import Counter
from functools import cache

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, pre_tokenizers, trainers
from transformers import (
    AutoTokenizer,
    CLIPTokenizer,
    GemmaTokenizer,
    Qwen2Tokenizer,
    T5Tokenizer,
    TokenizersBackend,
)

from tests.tools.python.export.text.strings import seeded_strings, word

TRAINED_ENTRIES = 32_000
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def published(name, **options):
    try:
        return AutoTokenizer.from_pretrained(name, **options)
    except OSError as error:
        pytest.skip(f"the tokenizer of {name} cannot be downloaded: {error}")


@cache
def smolvlm():
    return published("HuggingFaceTB/SmolVLM2-500M-Video-Instruct")


@cache
def smolvlm_as_stored():
    """`AutoTokenizer` rebuilds the pipeline without its first step."""
    tokenizer = TokenizersBackend.from_pretrained(smolvlm().name_or_path)
    assert isinstance(tokenizer.backend_tokenizer.pre_tokenizer[0], pre_tokenizers.Digits)
    return tokenizer


@cache
def gpt2():
    return published("openai-community/gpt2", pad_token="<|endoftext|>")


@cache
def bart():
    """It has the vocabulary of facebook/bart-large, which X-VLA names."""
    return published("facebook/bart-large-cnn")


@cache
def clip():
    rules = CLIPTokenizer().backend_tokenizer
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    names, merges = train(
        rules.normalizer, rules.pre_tokenizer, initial_alphabet=alphabet, end_of_word_suffix="</w>"
    )
    ends = [name + "</w>" for name in alphabet]
    tokenizer = CLIPTokenizer(
        vocab=numbered([*alphabet, *ends, *names, "<|startoftext|>", "<|endoftext|>"]),
        merges=merges,
        # This one is found after normalising, and the end token before.
        bos_token=AddedToken("<|startoftext|>", normalized=True, special=True),
    )
    return reloaded(tokenizer)


@cache
def gemma():
    # SentencePiece trains on words, punctuation and lone digits, and then tokenises whole texts.
    words = pre_tokenizers.Split(
        Regex("\u2581?[\\p{L}\\p{M}]+|\u2581?[^\\p{L}\\d\\s\u2581]+|\\d|\u2581+"), "isolated"
    )
    names, _ = train(GemmaTokenizer().backend_tokenizer.normalizer, words, limit_alphabet=2000)
    vocabulary = numbered(["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *BYTE_TOKENS, *names])
    # It stores no merges. Converting it makes one of every way to cut a token into two.
    cuts = ((name[:size], name[size:]) for name in names for size in range(1, len(name)))
    merges = [(left, right) for left, right in cuts if left in vocabulary and right in vocabulary]
    tokenizer = GemmaTokenizer(vocab=vocabulary, merges=merges, add_bos_token=True)
    raw = ["\n", "\n\n", "\u2581\u2581", "<image>", "<table>", "</table>"]
    tokenizer.add_tokens([AddedToken(content, normalized=False) for content in raw])
    tokenizer.add_tokens([f"<loc{place:04}>" for place in range(8)] + ["<a b>"])
    return reloaded(tokenizer)


@cache
def qwen2():
    rules = Qwen2Tokenizer().backend_tokenizer
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    names, merges = train(rules.normalizer, rules.pre_tokenizer, initial_alphabet=alphabet)
    tokenizer = Qwen2Tokenizer(vocab=numbered(names), merges=merges)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "<|image_pad|>"], special_tokens=True)
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    return reloaded(tokenizer)


@cache
def umt5():
    """Its scores follow from counts, so many are equal. It has no piece for rare characters."""
    words = [f"\u2581{each}" for text in corpus() for each in text.split()]
    counts = Counter(
        each[start : start + size]
        for each in words
        for size in range(1, 7)
        for start in range(len(each) - size + 1)
    )
    total = counts.total()
    pieces = [
        (name, math.log(count / total)) for name, count in counts.most_common(TRAINED_ENTRIES)
    ]
    first = [(name, 0.0) for name in ("<pad>", "</s>", "<s>", "<unk>", *BYTE_TOKENS)]
    return reloaded(T5Tokenizer(vocab=[*first, *pieces], extra_ids=4))


KINDS = {
    make.__name__: make for make in (smolvlm, smolvlm_as_stored, gpt2, clip, gemma, qwen2, umt5)
}


def small(names="abc", merges=(), model=None, **steps):
    """Of a few tokens, with the options of `model` and with `steps` as its pipeline."""
    vocabulary = numbered(["<pad>", "<unk>", *names, *map("".join, merges)])
    backend = Tokenizer(models.BPE(vocabulary, list(merges), **(model or {})))
    for name, step in steps.items():
        setattr(backend, name, step)
    return TokenizersBackend(tokenizer_object=backend, pad_token="<pad>")


def scored(pieces, unknown=1, byte_fallback=False, **steps):
    """A unigram model of a few pieces, with `steps` as its pipeline."""
    listed = [("<pad>", 0.0), ("<unk>", 0.0), *pieces]
    backend = Tokenizer(models.Unigram(listed, unknown, byte_fallback))
    for name, step in steps.items():
        setattr(backend, name, step)
    return TokenizersBackend(tokenizer_object=backend, pad_token="<pad>")


def corpus():
    generator = random.Random(0)
    texts = seeded_strings(6000, seed=0)
    texts += [" ".join(word(generator) for _ in range(20)) for _ in range(3000)]
    return texts + ["Task: pick up the cube, State: -1 0 12 255;\nAction: "] * 50


def train(normalizer, pre_tokenizer, **options):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(vocab_size=TRAINED_ENTRIES, show_progress=False, **options)
    tokenizer.train_from_iterator(corpus(), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return list(model["vocab"]), list(map(tuple, model["merges"]))


def numbered(names):
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def reloaded(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        return AutoTokenizer.from_pretrained(folder)
