"""Small tokenizers of the published kinds, for checkpoints that are made with no network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_WORDS = """
    Action State Task a and arm blue bowl box close cube cup drawer fold from green in into it left
    move of on open pick place push put red right stack stop table the then to top towel up"""


def gpt2() -> Any:
    """As SmolVLM's: byte-level, with tokens that surround an image."""
    from transformers import GPT2Tokenizer

    images = {
        "image_token": "<image>",
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
    }
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *images.values()]
    words = [[*space, *word] for word in _WORDS.split() for space in ("Ġ", "")]
    tables = _learn([*specials, *_bytes_as_letters()], words)
    return GPT2Tokenizer(**tables, pad_token="<|im_end|>", extra_special_tokens=images)


def bart() -> Any:
    """As BART's: byte-level, with a token at each end, and a mask that takes in a space."""
    from tokenizers import AddedToken
    from transformers import RobertaTokenizer

    words = [[*space, *word] for word in _WORDS.split() for space in ("Ġ", "")]
    tables = _learn(["<s>", "<pad>", "</s>", "<unk>", *_bytes_as_letters()], words, last=["<mask>"])
    return RobertaTokenizer(**tables, mask_token=AddedToken("<mask>", lstrip=True, special=True))


def qwen2(
    special_tokens: Sequence[str] = (),
    named_tokens: Mapping[str, str] | None = None,
    words: Sequence[str] = (),
    size: int = 0,
) -> Any:
    """As Qwen's: byte-level after NFC, with a token for each digit, and the special ones last.

    Args:
        special_tokens: Those to add after `<|endoftext|>`, `<|im_start|>` and `<|im_end|>`.
        named_tokens: More, which become attributes, such as `{"image_token": "<|image_pad|>"}`.
        words: Those of a policy's template, which are then one token each.
        size: Tokens that no text gives are added until there are so many.
    """
    from transformers import Qwen2Tokenizer

    spelled = [[*space, *word] for word in (*_WORDS.split(), *words) for space in ("Ġ", "")]
    spelled += [[*word] for word in ("Image", "system", "user", "assistant", ".Ċ", "ĊĊ")]
    named = dict(named_tokens or {})
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *special_tokens, *named.values()]
    spare = size - len(_learn(_bytes_as_letters(), spelled, last=specials)["vocab"])
    unused = [f"<unused{index}>" for index in range(spare)]
    tables = _learn(_bytes_as_letters(), spelled, last=[*unused, *specials])
    tokenizer = Qwen2Tokenizer(**tables, eos_token="<|im_end|>", extra_special_tokens=named)
    tokenizer.add_tokens(specials, special_tokens=True)
    return tokenizer


def gemma() -> Any:
    """As PaliGemma's: a token for each digit, and for each byte of an unknown character."""
    from transformers import GemmaTokenizer

    specials = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    characters = ["\n", "▁", *map(chr, range(ord("!"), ord("~") + 1))]
    words = [[*space, *word] for word in _WORDS.split() for space in ("▁", "")]
    words.append(["▁", "-"])
    return GemmaTokenizer(**_learn([*specials, *fallback, *characters], words), add_bos_token=True)


def clip() -> Any:
    """As CLIP's: it marks the end of a word, and its last token ends a text."""
    from transformers import CLIPTokenizer

    letters = _bytes_as_letters()
    words = [[*word[:-1], f"{word[-1]}</w>"] for word in _WORDS.lower().split()]
    first = [*letters, *(f"{letter}</w>" for letter in letters)]
    return CLIPTokenizer(**_learn(first, words, last=["<|startoftext|>", "<|endoftext|>"]))


def umt5() -> Any:
    """As UMT5's: scored pieces, a mark at the start of each word, and a token at the end."""
    from transformers import T5Tokenizer

    words = [f"▁{word}" for word in _WORDS.split()]
    pairs = [word[start : start + 2] for word in words for start in range(len(word) - 1)]
    pieces = dict.fromkeys([*words, *pairs, "▁", *map(chr, range(ord("!"), ord("~") + 1)), "é"])
    specials = [(name, 0.0) for name in ("<pad>", "</s>", "<s>", "<unk>")]
    scored = [(piece, -4 - rank / 50) for rank, piece in enumerate(pieces)]
    return T5Tokenizer(vocab=[*specials, *scored], extra_ids=2)


def _bytes_as_letters() -> list[str]:
    from tokenizers.pre_tokenizers import ByteLevel

    return sorted(ByteLevel.alphabet())


def _learn(
    first: Sequence[str], words: Iterable[Sequence[str]], last: Sequence[str] = ()
) -> dict[str, Any]:
    """Merges each word from left to right. The library's trainer breaks its ties by chance."""
    merges = {
        ("".join(word[:end]), word[end]): None for word in words for end in range(1, len(word))
    }
    tokens = dict.fromkeys([*first, *map("".join, merges), *last])
    return {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": list(merges)}
