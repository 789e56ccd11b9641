"""A tokenizer of each kind: published if it is open to all, and otherwise trained here."""

import json
import random
import tempfile
from functools import cache

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, pre_tokenizers, trainers
from transformers import (
    AutoTokenizer,
    CLIPTokenizer,
    GemmaTokenizer,
    Qwen2Tokenizer,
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


KINDS = {make.__name__: make for make in (smolvlm, smolvlm_as_stored, gpt2, clip, gemma, qwen2)}


def small(names="abc", merges=(), model=None, **steps):
    """Of a few tokens, with the options of `model` and with `steps` as its pipeline."""
    vocabulary = numbered(["<pad>", "<unk>", *names, *map("".join, merges)])
    backend = Tokenizer(models.BPE(vocabulary, list(merges), **(model or {})))
    for name, step in steps.items():
        setattr(backend, name, step)
    return TokenizersBackend(tokenizer_object=backend, pad_token="<pad>")


def train(normalizer, pre_tokenizer, **options):
    generator = random.Random(0)
    corpus = seeded_strings(6000, seed=0)
    corpus += [" ".join(word(generator) for _ in range(20)) for _ in range(3000)]
    corpus += ["Task: pick up the cube, State: -1 0 12 255;\nAction: "] * 50
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(vocab_size=TRAINED_ENTRIES, show_progress=False, **options)
    tokenizer.train_from_iterator(corpus, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return list(model["vocab"]), list(map(tuple, model["merges"]))


def numbered(names):
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def reloaded(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        return AutoTokenizer.from_pretrained(folder)
