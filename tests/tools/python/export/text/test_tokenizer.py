"""The runtime's tokenizer beside the `tokenizers` library."""

import itertools
import json
import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    ByT5Tokenizer,
    CLIPTokenizer,
    GemmaTokenizer,
    Qwen2Tokenizer,
    T5Tokenizer,
    TokenizersBackend,
)

import actuon
from actuon.export.text import PromptForm, compile_prompt
from tests.tools.python.export.text.kinds import (
    BYTE_TOKENS,
    KINDS,
    bart,
    published,
    scored,
    small,
    umt5,
)
from tests.tools.python.export.text.strings import seeded_strings, span

BYTES = sorted(pre_tokenizers.ByteLevel.alphabet())


def check_agreement(tokenizer, texts, length=256):
    prompt = compile_prompt(tokenizer, PromptForm(length))
    for text, expected in zip(texts, tokenizer(texts, verbose=False)["input_ids"], strict=True):
        tokens, mask = prompt.build(text)
        assert tokens[mask == 1].tolist() == expected, ascii(text)


def showing_words(**steps):
    """Its tokens are the normalised text's bytes, with the last of each word marked."""
    names = BYTES + [name + "</w>" for name in BYTES]
    return small(names, model={"end_of_word_suffix": "</w>"}, **steps)


def with_clip_rules():
    rules = CLIPTokenizer().backend_tokenizer
    return showing_words(normalizer=rules.normalizer, pre_tokenizer=rules.pre_tokenizer)


def with_qwen2_rules():
    rules = Qwen2Tokenizer().backend_tokenizer
    return showing_words(normalizer=rules.normalizer, pre_tokenizer=rules.pre_tokenizer)


def with_gemma_rules():
    rules = GemmaTokenizer().backend_tokenizer
    steps = {"normalizer": rules.normalizer, "pre_tokenizer": rules.pre_tokenizer}
    return small(BYTE_TOKENS, model={"byte_fallback": True}, **steps)


def with_digit_and_gpt2_rules():
    steps = [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    return showing_words(pre_tokenizer=pre_tokenizers.Sequence(steps))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_agrees_with_the_library_on_ten_thousand_strings(kind):
    tokenizer = KINDS[kind]()
    assert len(tokenizer) >= 30_000
    special = sorted(tokenizer.get_added_vocab())
    check_agreement(tokenizer, seeded_strings(10_000, seed=1, special=special))


def test_barts_agrees_too_and_refuses_its_mask_which_would_take_the_space_before_it():
    check_agreement(bart(), seeded_strings(10_000, seed=1, special=["<s>", "</s>", "<pad>"]))
    with pytest.raises(actuon.Error, match="special token"):
        compile_prompt(bart(), PromptForm(16)).check_task("pick up the <mask>")


@pytest.mark.parametrize("make", [with_clip_rules, with_digit_and_gpt2_rules, with_qwen2_rules])
def test_words_end_where_the_library_ends_them(make):
    special = ["<|startoftext|>", "<|endoftext|>"]
    check_agreement(make(), seeded_strings(3000, seed=2, special=special), length=512)


@pytest.mark.parametrize("make", [with_clip_rules, with_digit_and_gpt2_rules])
def test_each_character_of_the_first_two_planes_is_classed_and_normalised_alike(make):
    probes = [f"a{character}!" for character in span(0, 0xD7FF) + span(0xE000, 0x1FFFF)]
    texts = ["".join(probes[start : start + 500]) for start in range(0, len(probes), 500)]
    check_agreement(make(), texts, length=8192)


def test_qwen2_cuts_every_short_run_of_its_kinds_of_character_as_the_library_does():
    runs = (itertools.product("sa1'. \t\r\n", repeat=size) for size in range(1, 6))
    check_agreement(with_qwen2_rules(), ["".join(run) for each in runs for run in each], length=8)


def test_qwen2_finds_a_contraction_in_every_case_that_unicode_folds_to_it():
    cased = [each for each in span(0x41, 0xD7FF) + span(0xE000, 0x1FFFF) if each.swapcase() != each]
    texts = [f"'{each}x'{each}ex'{each}lx'r{each}x'l{each}x" for each in cased]
    check_agreement(with_qwen2_rules(), texts, length=96)


def test_marks_are_ordered_and_composed_as_in_the_library():
    generator = random.Random(3)
    decompose = normalizers.NFD().normalize_str
    composite = [c for c in span(0xC0, 0x30FF) + span(0x11000, 0x11FFF) if decompose(c) != c]
    marks = span(0x300, 0x36F) + span(0x591, 0x5C7) + span(0x1AB0, 0x1ACE) + span(0x1DC0, 0x1DFF)
    texts = []
    for character in composite * 4:
        first, *rest = decompose(character)
        rest += generator.choices(marks, k=generator.randint(0, 3))
        texts.append(first + "".join(generator.sample(rest, len(rest))))
    check_agreement(with_clip_rules(), texts, length=64)


@pytest.mark.parametrize("make", [with_clip_rules, with_gemma_rules])
def test_the_scratch_holds_the_longest_task_however_it_grows_while_normalised(make):
    tokenizer, form = make(), PromptForm(length=8)
    prompt = compile_prompt(tokenizer, form)
    for unit in ["\u0390", "\u0130", "\U0001d160", "\uac01", " ", "a"]:
        task = "1" * 16 + unit * ((form.max_task_bytes - 16) // len(unit.encode()))
        count = len(tokenizer(task)["input_ids"])
        with pytest.raises(actuon.Error, match=f"at most 8 tokens, got {count}$"):
            prompt.check_task(task)


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"unk_token": "<unk>"},
        {"unk_token": "<unk>", "fuse_unk": True},
        {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True},
    ],
)
def test_characters_without_a_token_are_treated_as_in_the_library(model):
    generator = random.Random(4)
    merges = [("b", "a"), ("a", "a"), ("a", "b"), ("aa", "ba"), ("<unk>", "a")]
    texts = ["".join(generator.choices("aaabb?\u00e9", k=12)) for _ in range(300)]
    check_agreement(small("ab", merges, model), texts)


def test_t5s_published_pieces_agree_and_its_normaliser_which_umt5_lacks_is_refused():
    stored = published("google-t5/t5-small")
    with pytest.raises(actuon.Error, match="the normaliser Precompiled"):
        compile_prompt(stored, PromptForm(8))
    pieces = json.loads(stored.backend_tokenizer.to_str())["model"]["vocab"]
    tokenizer = T5Tokenizer(vocab=list(map(tuple, pieces)))
    check_agreement(tokenizer, seeded_strings(3000, seed=5, special=["</s>", "<extra_id_7>"]))


@pytest.mark.parametrize("scores", [(-1.0, -2.0, -3.0), (-0.1, -0.2, -0.3), (-1.0, -12.0, -30.0)])
def test_of_equally_good_spellings_and_around_unknown_characters_the_librarys_is_taken(scores):
    """Tenths tie only by their rounding. Some pieces come twice, or hold a letter that is none."""
    generator = random.Random(6)
    for _ in range(20):
        names = ["".join(generator.choices("aabbc", k=generator.randint(0, 3))) for _ in range(12)]
        tokenizer = scored([(name, generator.choice(scores)) for name in names])
        parts = [*"aaabbbc?", "<unk>"]
        check_agreement(tokenizer, ["".join(generator.choices(parts, k=9)) for _ in range(100)])


@pytest.mark.parametrize("spaces", [[], [pre_tokenizers.WhitespaceSplit()]])
@pytest.mark.parametrize("model", ["unigram", "pairs"])
def test_every_short_run_of_spaces_marks_and_added_tokens_is_marked_alike(model, spaces):
    steps = {"pre_tokenizer": pre_tokenizers.Sequence([*spaces, pre_tokenizers.Metaspace()])}
    mark = "\u2581"
    merges = [(mark, mark), ("a", mark), (mark, "a")]
    names = [*f"a \t{mark}", *map("".join, merges)]
    tokenizer = (
        small(names, merges, **steps)
        if model == "pairs"
        else scored([(name, -1.0) for name in names], **steps)
    )
    runs = (itertools.product([*names[:4], "<pad>"], repeat=size) for size in range(6))
    check_agreement(tokenizer, ["".join(run) for each in runs for run in each], length=16)


def test_umt5_ends_a_word_at_the_same_characters_as_the_library():
    probes = [f"a{character}" for character in span(0, 0xD7FF) + span(0xE000, 0xFFFF)]
    texts = ["".join(probes[start : start + 500]) for start in range(0, len(probes), 500)]
    check_agreement(umt5(), texts, length=2048)


def test_the_scratch_holds_the_longest_word_and_its_mark():
    tokenizer = scored([("a", -1.0)], pre_tokenizer=pre_tokenizers.Metaspace())
    with pytest.raises(actuon.Error, match="at most 8 tokens, got 1025$"):
        compile_prompt(tokenizer, PromptForm(8)).check_task("a" * 1024)


def test_pruning_a_unigram_model_keeps_a_tasks_own_pieces_alone():
    prompt = compile_prompt(umt5(), PromptForm(128))
    for task in seeded_strings(12, seed=7, special=["</s>", "<s>"]):
        pruned, originals = prompt.pruned(task)
        tokens, mask = pruned.build(task)
        expected = umt5()(task)["input_ids"]
        assert originals[tokens[mask == 1]].tolist() == expected, ascii(task)
        assert set(originals) == {umt5().pad_token_id, *expected}


def test_an_embedding_without_a_row_for_each_piece_is_refused():
    prompt = compile_prompt(scored([("a", -1.0), ("b", -1.0)]), PromptForm(8))
    assert prompt.for_embedding(4).vocabulary_size == 4
    with pytest.raises(actuon.Error, match="expected tokens below 3"):
        prompt.for_embedding(3)


def test_replacements_follow_one_another():
    steps = [normalizers.Replace("a", "Bc"), normalizers.Lowercase(), normalizers.Replace("c", "")]
    check_agreement(small(normalizer=normalizers.Sequence(steps)), ["abcABC", "cab", "C"])


def test_a_template_may_have_several_tokens_on_each_side():
    template = processors.TemplateProcessing(
        "a b $A c a", special_tokens=[("a", 2), ("b", 3), ("c", 4)]
    )
    check_agreement(small(post_processor=template), ["", "cab"])


def with_added(token, **steps):
    tokenizer = small(**steps)
    tokenizer.add_tokens([token])
    return tokenizer


def with_model(model):
    return TokenizersBackend(tokenizer_object=Tokenizer(model), pad_token="<pad>")


def with_setting(name, value):
    tokenizer = small()
    setattr(tokenizer, name, value)
    return tokenizer


LACKING = {
    "Unigram with byte_fallback": lambda: scored([], byte_fallback=True),
    "Unigram with ByteLevel": lambda: scored(
        [], pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=False)
    ),
    "Unigram without an unknown token": lambda: scored([], unknown=None),
    "'a', whose score": lambda: scored([("a", 0.5)]),
    "'a<unk>', which holds the unknown token": lambda: scored([("a<unk>", -1.0)]),
    "'<unk>', which is empty or listed again": lambda: scored([("<unk>", -1.0)]),
    "the model WordPiece": lambda: with_model(models.WordPiece({"[UNK]": 0})),
    "ByT5Tokenizer": ByT5Tokenizer,
    "dropout": lambda: small(model={"dropout": 0.1}),
    "ignore_merges": lambda: small(model={"ignore_merges": True}),
    "continuing_subword_prefix": lambda: small(model={"continuing_subword_prefix": "##"}),
    "end_of_word_suffix": lambda: small(model={"end_of_word_suffix": "</w>"}),
    "<0xF4>": lambda: small(BYTE_TOKENS[:0xF4], model={"byte_fallback": True}),
    "the unknown token '?'": lambda: small(model={"unk_token": "?"}),
    "NFKC": lambda: small(normalizer=normalizers.NFKC()),
    "NFC() at this place": lambda: small(
        normalizer=normalizers.Sequence([normalizers.Lowercase(), normalizers.NFC()])
    ),
    "'String': 'ab'": lambda: small(normalizer=normalizers.Replace("ab", "c")),
    "prepend_scheme='first'": lambda: small(
        pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first")
    ),
    "split=False": lambda: small(pre_tokenizer=pre_tokenizers.Metaspace(split=False)),
    "after Metaspace": lambda: small(
        pre_tokenizer=pre_tokenizers.Sequence(
            [pre_tokenizers.Metaspace(), pre_tokenizers.WhitespaceSplit()]
        )
    ),
    "add_prefix_space=True": lambda: small(pre_tokenizer=pre_tokenizers.ByteLevel()),
    "individual_digits=False": lambda: small(pre_tokenizer=pre_tokenizers.Digits()),
    "'Regex': 'a+'": lambda: small(pre_tokenizer=pre_tokenizers.Split(Regex("a+"), "isolated")),
    "'String': ' '": lambda: small(pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_previous")),
    "'<x>' with lstrip": lambda: with_added(AddedToken("<x>", lstrip=True)),
    "'<x>' with rstrip": lambda: with_added(AddedToken("<x>", rstrip=True)),
    "'<x>' with single_word": lambda: with_added(AddedToken("<x>", single_word=True)),
    "'xx', which normalises to ''": lambda: with_added(
        "xx", normalizer=normalizers.Replace("x", "")
    ),
    "split_special_tokens": lambda: with_setting("split_special_tokens", True),
    "expected a pad token": lambda: with_setting("pad_token", None),
}


@pytest.mark.parametrize("feature", LACKING)
def test_a_feature_that_the_runtime_lacks_is_refused_by_name(feature):
    with pytest.raises(actuon.Error, match="^tokenizer: ") as refusal:
        compile_prompt(LACKING[feature](), PromptForm(8))
    assert feature in str(refusal.value)


def test_a_tokenizer_that_does_more_than_its_pipeline_says_is_refused():
    class Shouting(TokenizersBackend):
        def __call__(self, texts, **options):
            return super().__call__([text.upper() for text in texts], **options)

    tokenizer = Shouting(tokenizer_object=small().backend_tokenizer, pad_token="<pad>")
    with pytest.raises(actuon.Error, match="Shouting does more than its pipeline says"):
        compile_prompt(tokenizer, PromptForm(8))


def test_a_section_holds_unicode_only_if_its_tokenizer_needs_it():
    plain, with_rules = (compile_prompt(make(), PromptForm(8)) for make in (small, with_clip_rules))
    assert len(plain.section) < 1000 < 100_000 < len(with_rules.section)
