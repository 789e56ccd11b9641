"""Seeded text with all that a tokenizer might trip over."""

import random
import string
import unicodedata

SYLLABLES = [one + two for one in "bcdfghklmnprstvwz" for two in "aeiou"]
WORDS = "pick up the Red cube and Put it in THE box Task State Action left_arm".split()  # noqa: SIM905
CONTRACTIONS = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "''s", "'", "\u2019s"]
# The last five are white space to some definitions and not to others.
SPACES = " \t\n\r\x0b\x0c\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000\u2581\x1c\u180e\u200b\ufeff"
EMOJI = ["\U0001f916", "\U0001f44d\U0001f3fd", "\U0001f469\u200d\U0001f527", "\u2764\ufe0f"]


def span(first, last):
    return "".join(map(chr, range(first, last + 1)))


ALPHABETS = [
    string.digits,
    string.punctuation,
    SPACES,
    " ",
    span(0, 0x1F),
    span(0xA1, 0x24F),  # Latin with accents
    span(0x1E00, 0x1FFF),  # and with several
    "aeoAU" * 20 + span(0x300, 0x36F),  # Combining marks
    span(0x370, 0x4FF),  # Greek and Cyrillic
    span(0x591, 0x6FF),  # Hebrew and Arabic, with points and digits
    span(0x900, 0xDFF),  # Indic scripts, where starters compose too
    span(0xF00, 0xFBF),  # Tibetan
    span(0x1100, 0x1112) + span(0x1161, 0x1175) + span(0x11A7, 0x11C3) + "\uac00\uac01",  # Jamo
    span(0xAC00, 0xD7A3),  # Hangul
    span(0x3041, 0x30FF),  # Kana
    span(0x4E00, 0x4FFF) + span(0xF900, 0xF93F),  # Han
    span(0x2070, 0x218B) + span(0xFF10, 0xFF19),  # Other numbers, and letters that are symbols
    span(0x1F300, 0x1FAFF),
]


def word(generator):
    return "".join(generator.choices(SYLLABLES, k=generator.randint(1, 4)))


def fragment(generator, special):
    choice = generator.random()
    if choice < 0.2:
        return generator.choice(["", " ", " "]) + word(generator)
    if choice < 0.35:
        return generator.choice(["", " ", " "]) + generator.choice(WORDS)
    if choice < 0.42:
        return generator.choice(CONTRACTIONS + EMOJI)
    if choice < 0.5 and special:
        token = generator.choice(special)
        return generator.choice([token, token, token.upper(), token[:-1], f" {token} "])
    if choice < 0.55:
        point = generator.randrange(generator.choice([0x10000, 0x20000, 0x110000]))
        return "" if 0xD800 <= point < 0xE000 else chr(point)
    text = "".join(generator.choices(generator.choice(ALPHABETS), k=generator.randint(1, 5)))
    return unicodedata.normalize("NFD", text) if choice < 0.62 else text


def seeded_strings(count, seed, special=()):
    """`special` are tokens to mix in, whole and mangled."""
    generator = random.Random(seed)
    return [
        "".join(fragment(generator, special) for _ in range(generator.randint(0, 10)))
        for _ in range(count)
    ]
