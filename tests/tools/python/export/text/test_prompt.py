"""Prompts beside LeRobot's own processor steps."""

import re
from functools import cache

import numpy as np
import pytest
import torch
from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
from lerobot.policies.pi05.processor_pi05 import Pi05PrepareStateTokenizerProcessorStep
from lerobot.processor import (
    NewLineTaskProcessorStep,
    NormalizerProcessorStep,
    TokenizerProcessorStep,
    TransitionKey,
)
from lerobot.processor.converters import create_transition
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS, OBS_STATE
from tokenizers import AddedToken, normalizers, pre_tokenizers

import actuon
from actuon.export.text import PromptForm, compile_prompt, find_state_bins
from tests.tools.python.export.text.kinds import KINDS, clip, gemma, small
from tests.tools.python.export.text.strings import seeded_strings

TASK = " pick_up the caf\u00e9's\n12 cubes \U0001f916<image>\x1c"
TEMPLATE = "Task: {task}, State: {state};\nAction: "
# Ordinary, narrow and far from zero, without spread, reversed, tiny, and vast.
LOWER = np.array([-97.3, 1000.0, 0.25, 3.0, -1e-30, -1e37], np.float32)
UPPER = np.array([88.1, 1000.001, 0.25, -2.0, 1e-30, 1e37], np.float32)
JOINTS = len(LOWER)


def form_with_state(length=200):
    return PromptForm(length, strip=True, blanked="_\n", template=TEMPLATE)


def steps_with_state(mode=NormalizationMode.QUANTILES):
    statistics = {"q01": LOWER, "q99": UPPER, "min": LOWER, "max": UPPER}
    statistics |= {"mean": LOWER, "std": np.abs(UPPER - LOWER)}
    normalizer = NormalizerProcessorStep(
        features={OBS_STATE: PolicyFeature(FeatureType.STATE, (JOINTS,))},
        norm_map={FeatureType.STATE: mode},
        stats={OBS_STATE: statistics},
    )
    return [normalizer, Pi05PrepareStateTokenizerProcessorStep()]


def process(steps, tasks, states=None):
    observation = {} if states is None else {OBS_STATE: torch.from_numpy(states)}
    transition = create_transition(observation, complementary_data={"task": tasks})
    for step in steps:
        transition = step(transition)
    return transition


def lerobot_bins(steps, states):
    prompts = process(steps, [""] * len(states), states)[TransitionKey.COMPLEMENTARY_DATA]["task"]
    return np.array([re.findall(r"-?\d+", prompt) for prompt in prompts], np.int64)


@cache
def state_bins(mode=NormalizationMode.QUANTILES):
    steps = steps_with_state(mode)
    return find_state_bins(0, JOINTS, lambda states: lerobot_bins(steps, states))


def swept_states(bins):
    """Every edge of every bin, and then the same with the joints shuffled apart."""
    edges = bins.edges()
    return np.concatenate([edges, np.random.default_rng(0).permuted(edges, axis=0)])


def check_against_lerobot(prompt, steps, tasks, states=None):
    observation = process(steps, tasks, states)[TransitionKey.OBSERVATION]
    for row, task in enumerate(tasks):
        tokens, mask = prompt.build(task, () if states is None else states[row])
        assert tokens.tolist() == observation[OBS_LANGUAGE_TOKENS][row].tolist(), ascii(task)
        assert mask.tolist() == observation[OBS_LANGUAGE_ATTENTION_MASK][row].tolist()


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_newline_and_padding_are_added_as_lerobot_adds_them(side):
    prompt = compile_prompt(gemma(), PromptForm(48, end_with_newline=True, padding_side=side))
    tokenize = TokenizerProcessorStep(tokenizer=gemma(), max_length=48, padding_side=side)
    tasks = ["", "\n", "pick", "pick\n", "pick\n\n", " pick_up\n "]
    check_against_lerobot(prompt, [NewLineTaskProcessorStep(), tokenize], tasks)


def test_a_task_is_cleaned_and_put_beside_the_state_as_lerobot_does():
    prompt = compile_prompt(gemma(), form_with_state(), state_bins())
    steps = [*steps_with_state(), TokenizerProcessorStep(tokenizer=gemma(), max_length=200)]
    tasks = [TASK, "_a_", " \n ", *seeded_strings(1000, seed=5)]
    check_against_lerobot(prompt, steps, tasks, swept_states(state_bins())[: len(tasks)])


@pytest.mark.parametrize("mode", ["QUANTILES", "MIN_MAX", "MEAN_STD", "IDENTITY"])
def test_bins_are_lerobots_to_the_bit(mode):
    mode = NormalizationMode(mode)
    steps, bins = steps_with_state(mode), state_bins(mode)
    edges = bins.edges()
    before, after = np.split(lerobot_bins(steps, edges)[:, 0], 2)
    assert (before.tolist(), after.tolist()) == (list(range(-1, 255)), list(range(256)))

    limits = np.finfo(np.float32)
    extremes = [
        0.0,
        -0.0,
        limits.smallest_subnormal,
        -limits.smallest_subnormal,
        limits.min,
        limits.max,
    ]
    inside = np.random.default_rng(1).uniform(-0.1, 1.1, (300, JOINTS)) * (UPPER - LOWER) + LOWER
    states = np.vstack([edges, np.outer(extremes, [1] * JOINTS), LOWER, UPPER, inside], dtype="f4")
    tokenizer = small("Task:,Ste;Acion\n -0123456789")
    prompt = compile_prompt(tokenizer, form_with_state(64), bins)
    tokenize = TokenizerProcessorStep(tokenizer=tokenizer, max_length=64)
    check_against_lerobot(prompt, [*steps, tokenize], [""] * len(states), states)


@pytest.mark.parametrize(
    ("bin_states", "message"),
    [
        (
            lambda states: (np.abs(states) < 1) + (states > 9) * 2,
            "joint 0: expected bins that only",
        ),
        (
            lambda states: np.maximum(states, states[:, ::-1]) > 0,
            "joint 0: expected bins that only",
        ),
        (lambda states: np.zeros((len(states), 32)), r"expected the shape \(2, 2\), got \(2, 32\)"),
        (lambda states: (states > 0) * 256, "expected -1 to 255, got 0 to 256"),
    ],
)
def test_bins_that_thresholds_cannot_give_are_refused(bin_states, message):
    with pytest.raises(actuon.Error, match=message):
        find_state_bins(0, 2, bin_states)


@pytest.mark.parametrize("kind", ["smolvlm_as_stored", "gpt2", "clip", "gemma"])
def test_a_task_is_taken_exactly_if_it_fits_with_every_state(kind):
    tokenizer, bins = KINDS[kind](), state_bins(NormalizationMode.IDENTITY)
    states = swept_states(bins)
    texts = process(steps_with_state(NormalizationMode.IDENTITY), [TASK] * len(states), states)
    encoded = tokenizer(texts[TransitionKey.COMPLEMENTARY_DATA]["task"], verbose=False)
    lengths = [len(tokens) for tokens in encoded["input_ids"]]
    longest = max(lengths)
    assert min(lengths) < longest

    prompt = compile_prompt(tokenizer, form_with_state(longest), bins)
    prompt.check_task(TASK)
    assert [prompt.build(TASK, state)[1].sum() for state in states] == lengths
    tighter = compile_prompt(tokenizer, form_with_state(longest - 1), bins)
    message = f"at most {longest - 1} tokens, got {longest} with the longest state"
    with pytest.raises(actuon.Error, match=message):
        tighter.check_task(TASK)


def spelling_states(merges=(), names=": -;0123456789", added=None, **steps):
    tokenizer = small(names, merges, **steps)
    tokenizer.add_tokens([AddedToken(added, normalized=False)] if added else [])
    return tokenizer


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"merges": [("1", "2"), (" ", "-"), ("12", " -")]}, "the token '12 -' may span"),
        ({"merges": [(":", " ")]}, "the token ': ' may span"),
        ({"merges": [("5", ";")]}, "the token '5;' may span"),
        ({"added": "7 1"}, "the added token '7 1' may span"),
        ({"names": ": -0123456789"}, "';' has no token"),
        ({"normalizer": normalizers.Replace(" ", "")}, "the normaliser removes"),
        ({"pre_tokenizer": pre_tokenizers.WhitespaceSplit()}, "not known of Unigram, Whitesp"),
        ({"pre_tokenizer": pre_tokenizers.Metaspace()}, "not known of Unigram, Whitesp"),
    ],
)
def test_a_tokenizer_that_may_join_a_bin_to_its_neighbour_is_refused(options, cause):
    compile_prompt(spelling_states([(" ", "1"), (" 1", "2")]), form_with_state(), state_bins())
    with pytest.raises(actuon.Error, match=cause):
        compile_prompt(spelling_states(**options), form_with_state(), state_bins())


@pytest.mark.parametrize("make", [gemma, clip])
def test_a_pruned_prompt_gives_the_same_tokens_by_their_new_numbers(make):
    whole = compile_prompt(make(), form_with_state(), state_bins())
    pruned, originals = whole.pruned(TASK)
    assert pruned.vocabulary_size == len(originals) < 200
    pruned.check_task(TASK)
    for state in swept_states(state_bins()):
        tokens, mask = pruned.build(TASK, state)
        expected_tokens, expected_mask = whole.build(TASK, state)
        assert originals[tokens].tolist() == expected_tokens.tolist()
        assert mask.tolist() == expected_mask.tolist()
    with pytest.raises(actuon.Error, match='the bundle is fixed to, got "pick"'):
        pruned.build("pick", LOWER)


def test_a_task_that_lerobot_would_truncate_is_refused_with_both_lengths():
    prompt = compile_prompt(small(), PromptForm(4))
    prompt.check_task("abca")
    for call in (prompt.check_task, prompt.build, prompt.pruned):
        with pytest.raises(
            actuon.Error, match="task: expected a prompt of at most 4 tokens, got 5$"
        ):
            call("abcab")


def test_a_lone_surrogate_is_refused_with_its_place():
    with pytest.raises(actuon.Error, match="task: expected UTF-8, .* at byte 3"):
        compile_prompt(small(), PromptForm(4)).check_task("a\u00e9\udc80")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 0}, "expected 1 to 65536 tokens, got 0"),
        ({"padding_side": "both"}, "got 'both'"),
        ({"template": "State: {state}"}, "expected one {task}"),
        ({"template": "{state} {task}"}, "expected one {task}"),
        ({"template": "{task}:{state}"}, "after a space"),
        ({"template": "{task} {state}"}, "expected visible ASCII before"),
        ({"template": "{task}: {state}0"}, "other than a digit"),
        ({"template": "{task}"}, "expected bins if and only if it holds the state, got some"),
    ],
)
def test_a_form_that_cannot_be_built_is_refused(options, message):
    with pytest.raises(actuon.Error, match=message):
        compile_prompt(small(), PromptForm(**{"length": 8, **options}), state_bins())
