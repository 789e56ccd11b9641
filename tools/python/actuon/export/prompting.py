"""How a task reaches the policy in a bundle, held to what LeRobot's processors make of it."""

import copy
import dataclasses
import difflib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS, OBS_STATE
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from actuon import Error
from actuon.export.own_prompt import OwnPrompt
from actuon.export.processor_files import FAST_STATE_STEP
from actuon.export.processors import (
    NEWLINE_STEPS,
    STATE_STEP,
    TEXT_STEPS,
    TOKENIZER_STEP,
    name_of,
    robot_name,
)
from actuon.export.recipe import Batch
from actuon.export.samples import Observation
from actuon.export.text import Prompt, PromptForm, compile_prompt, find_state_bins

# The first two that fit serve the test cases.
_SAMPLE_TASKS = ("pick up the red cube", "Open the top_drawer, then stop.", "go left", "up", "a")
# These try what the steps before the tokenizer do.
_PROBE_TASKS = ("", "a\n", "a\n\n", " \ta_b\nc ", "\u00a0\u00c9 \u62ff\u2003")

_STATE_TEMPLATES = {
    STATE_STEP: "Task: {task}, State: {state};\nAction: ",
    FAST_STATE_STEP: "Task: {task}, State: {state};\n",
}


class Prompting(ABC):
    fixed_task: str | None
    sample_tasks: list[str]
    """Tasks that the bundle takes, for its test cases."""
    section: bytes = b""
    """The bundle's text section. With one, the trace takes tokens and their mask."""
    holds_state: bool = False

    @abstractmethod
    def describe(self) -> str: ...

    def doubts(self, recorded: Sequence[str]) -> Iterator[str]:
        """In view of a dataset's tasks."""
        if recorded and self.fixed_task is not None and self.fixed_task not in recorded:
            (nearest,) = difflib.get_close_matches(self.fixed_task, recorded, n=1, cutoff=0)
            yield f"the task is none of the dataset's, of which the nearest is {nearest!r}"

    @abstractmethod
    def inputs_for(self, task: str, observation: Observation) -> list[Tensor]:
        """What the trace takes."""

    @abstractmethod
    def tracing(self, inputs: Iterator[Tensor]) -> AbstractContextManager[Batch]:
        """Takes its own from the trace's `inputs`, and gives what the text steps add to a batch."""


def prompting_of(
    preprocessor: PolicyProcessorPipeline,
    shapes: dict[str, tuple[int, ...]],
    task: str | None,
    embedded_tokens: int,
    recorded: Sequence[str] = (),
    reads_padding: bool = False,
    own: OwnPrompt | None = None,
) -> Prompting:
    """`shapes` has the bundle's inputs in order. With a `task`, the bundle takes no other.

    Without one, the tasks `recorded` in a dataset are the first choice for the test cases.
    """
    steps = _TextSteps(preprocessor, shapes) if own is None else _OwnText(own, preprocessor, shapes)
    if task is not None:
        _check_text(task)
        if not steps.form.holds_state:
            return _ConstantTokens(steps, task, reads_padding and steps.pads)
    if reads_padding and not steps.pads:
        raise Error(
            f"{TOKENIZER_STEP}: expected padding to max_length, since this policy masks no token "
            "and a bundle has one length; got none. Export it for one task, with --task"
        )
    return _BuiltTokens(steps, task, embedded_tokens, recorded)


class _Text(ABC):
    """How LeRobot makes the tokens that a bundle is to make."""

    tokenizer: Any
    reserved: Sequence[str] = ()
    pads = False
    numbers = range(-1, 256)
    """Those that a bin may have."""

    def __init__(
        self,
        form: PromptForm,
        preprocessor: PolicyProcessorPipeline,
        shapes: dict[str, tuple[int, ...]],
    ) -> None:
        self.form, self.state_name = form, robot_name(preprocessor, OBS_STATE)
        self.state_index = list(shapes).index(self.state_name) if form.holds_state else 0
        self.state_size = shapes[self.state_name][0] if self.state_name in shapes else 0

    @abstractmethod
    def prompts(self, task: str, states: NDArray[np.float32]) -> list[str]: ...

    @abstractmethod
    def tokens(self, task: str, states: NDArray[np.float32]) -> list[list[int]]: ...

    def bins(self, states: NDArray[np.float32]) -> list[list[int]]:
        _, before, after = self.form.fixed_texts
        return [
            [int(number) for number in prompt.partition(before)[2].removesuffix(after).split()]
            for prompt in self.prompts("", states)
        ]

    def any_state(self) -> NDArray[np.float32]:
        return np.zeros((1, self.state_size), np.float32)


class _OwnText(_Text):
    def __init__(
        self,
        own: OwnPrompt,
        preprocessor: PolicyProcessorPipeline,
        shapes: dict[str, tuple[int, ...]],
    ) -> None:
        super().__init__(own.form, preprocessor, shapes)
        self._own, self.tokenizer, self.reserved = own, own.tokenizer, own.reserved
        if own.state is not None:
            self.numbers = own.state.bins

    def bins(self, states: NDArray[np.float32]) -> list[list[int]]:
        return self._own.state.bins_of(states) if self._own.state else super().bins(states)

    def prompts(self, task: str, states: NDArray[np.float32]) -> list[str]:
        return [self.tokenizer.decode(tokens) for tokens in self.tokens(task, states)]

    def tokens(self, task: str, states: NDArray[np.float32]) -> list[list[int]]:
        for token in self.reserved:
            if token in task:
                raise Error(f"task: expected no {token}, which the policy keeps for itself")
        start, state = list(self._own.start), self._own.state
        rows = state.tokenize(task, states) if state else [self._own.tokenize(task)] * len(states)
        if any(tokens[: len(start)] != start for tokens in rows):
            raise Error(f"the prompt of {task!r}: expected it to start as every other does")
        return [tokens[len(start) :] for tokens in rows]


class _TextSteps(_Text):
    """LeRobot's preprocessor as far as its tokenizer, which here neither pads nor truncates."""

    def __init__(
        self, preprocessor: PolicyProcessorPipeline, shapes: dict[str, tuple[int, ...]]
    ) -> None:
        steps = [step for step in preprocessor.steps if name_of(step) in TEXT_STEPS]
        super().__init__(_form_of(steps), preprocessor, shapes)
        self.tokenizer = steps[-1].input_tokenizer
        self.pads = steps[-1].padding == "max_length"
        end = list(map(name_of, preprocessor.steps)).index(TOKENIZER_STEP)
        self._writer = dataclasses.replace(preprocessor, steps=preprocessor.steps[:end])
        self._tokenizing = copy.copy(steps[-1])
        self._tokenizing.truncation, self._tokenizing.padding = False, "longest"
        self._tokenizing.max_length = None

    def prompts(self, task: str, states: NDArray[np.float32]) -> list[str]:
        batch = {self.state_name: torch.tensor(states), "task": [task] * len(states)}
        return list(self._writer(batch)["task"])

    def tokens(self, task: str, states: NDArray[np.float32]) -> list[list[int]]:
        encoded = self._tokenizing._tokenize_text(self.prompts(task, states))
        rows = zip(encoded["input_ids"], encoded["attention_mask"], strict=True)
        return [tokens[mask.bool()].tolist() for tokens, mask in rows]


class _ConstantTokens(Prompting):
    """What depends on the task alone is then computed at export. A mask needs no padding."""

    def __init__(self, steps: _Text, task: str, padded: bool) -> None:
        self.fixed_task, self.sample_tasks = task, [task]
        (self._tokens,) = steps.tokens(task, steps.any_state())
        if not 1 <= len(self._tokens) <= steps.form.length:
            raise Error(
                f"task: expected 1 to {steps.form.length} tokens, the checkpoint's limit; "
                f"got {len(self._tokens)}"
            )
        if padded:
            self._tokens += [steps.tokenizer.pad_token_id] * (steps.form.length - len(self._tokens))

    def describe(self) -> str:
        return f"fixed, {len(self._tokens)} tokens"

    def inputs_for(self, task: str, observation: Observation) -> list[Tensor]:
        return []

    @contextmanager
    def tracing(self, inputs: Iterator[Tensor]) -> Iterator[Batch]:
        tokens = torch.tensor([self._tokens])
        mask = torch.ones(tokens.shape, dtype=torch.bool)
        yield {OBS_LANGUAGE_TOKENS: tokens, OBS_LANGUAGE_ATTENTION_MASK: mask}


class _BuiltTokens(Prompting):
    """The runtime makes the tokens, from the text section."""

    def __init__(
        self, steps: _Text, task: str | None, embedded_tokens: int, recorded: Sequence[str]
    ) -> None:
        self.fixed_task, self.holds_state = task, steps.form.holds_state
        self._state_name = steps.state_name
        bins = None
        if self.holds_state:
            bins = find_state_bins(steps.state_index, steps.state_size, steps.bins, steps.numbers)
        prompt = compile_prompt(steps.tokenizer, steps.form, bins)
        prompt = prompt.for_embedding(embedded_tokens, steps.reserved)
        self._rows: NDArray[np.int64] | None = None
        """With a pruned vocabulary, LeRobot's number for each token."""
        if task is not None:
            prompt, self._rows = prompt.pruned(task)
        self._prompt, self.section = prompt, prompt.section

        candidates = dict.fromkeys((*recorded, *_SAMPLE_TASKS))
        self.sample_tasks = _fitting(prompt, candidates)[:2] if task is None else [task]
        if not self.sample_tasks:
            prompt.check_task(_SAMPLE_TASKS[-1])
        states = steps.any_state() if bins is None else bins.edges()
        self._check(steps, self.sample_tasks[0], states)
        for other in _fitting(prompt, (*self.sample_tasks[1:], *_PROBE_TASKS)):
            self._check(steps, other, states[:1])

    def describe(self) -> str:
        kind = "any text" if self.fixed_task is None else "fixed"
        state = " with the state" if self.holds_state else ""
        return f"{kind}, up to {self._prompt.length} tokens{state}"

    def doubts(self, recorded: Sequence[str]) -> Iterator[str]:
        yield from super().doubts(recorded)
        if self.fixed_task is None:
            refused = sorted(set(recorded) - set(_fitting(self._prompt, recorded)))
            if refused:
                yield (
                    f"the bundle will refuse {len(refused)} of the dataset's tasks as too long, "
                    f"such as {refused[0]!r}; LeRobot cuts them short"
                )

    def inputs_for(self, task: str, observation: Observation) -> list[Tensor]:
        state = observation[self._state_name] if self.holds_state else np.empty(0, np.float32)
        return list(map(torch.from_numpy, self._build(task, state)))

    @contextmanager
    def tracing(self, inputs: Iterator[Tensor]) -> Iterator[Batch]:
        tokens, mask = next(inputs)[None], next(inputs)[None] > 0
        with nullcontext() if self._rows is None else _EmbeddingRows(tokens, self._rows.tolist()):
            yield {OBS_LANGUAGE_TOKENS: tokens, OBS_LANGUAGE_ATTENTION_MASK: mask}

    def _build(
        self, task: str, state: NDArray[np.float32]
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        return self._prompt.build(task, state if self.holds_state else ())

    def _check(self, steps: _Text, task: str, states: NDArray[np.float32]) -> None:
        for state, expected in zip(states, steps.tokens(task, states), strict=True):
            tokens, mask = self._build(task, state)
            ours = (tokens if self._rows is None else self._rows[tokens])[mask == 1].tolist()
            if ours != expected:
                (prompt,) = steps.prompts(task, state[None])
                raise Error(
                    f"the prompt {prompt!r}: expected LeRobot's tokens, {expected}; "
                    f"the bundle would make {ours}"
                )


class _EmbeddingRows(TorchFunctionMode):
    """Looks `tokens` up among some rows of the embedding, so that a bundle needs no others."""

    def __init__(self, tokens: Tensor, rows: list[int]) -> None:
        super().__init__()
        self._tokens, self._rows = tokens, rows

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is functional.embedding and args[0] is self._tokens:
            return func(self._tokens, func(torch.tensor(self._rows), args[1]))
        return func(*args, **(kwargs or {}))


def _form_of(steps: Sequence[Any]) -> PromptForm:
    names = list(map(name_of, steps))
    if len(names) > 2 or names.count(TOKENIZER_STEP) != 1 or names[-1] != TOKENIZER_STEP:
        raise Error(
            f"the preprocessor's text steps: expected {TOKENIZER_STEP} after at most one other; "
            f"got {', '.join(names) or 'none'}"
        )
    for step in steps:
        if getattr(step, "task_key", "task") != "task":
            raise Error(f"{name_of(step)}: expected the task_key 'task', got {step.task_key!r}")
    tokenizing = steps[-1]
    if tokenizing.padding == "max_length" and tokenizing.padding_side != "right":
        raise Error(
            f"{TOKENIZER_STEP}: expected padding on the right, got {tokenizing.padding_side!r}"
        )
    if names[0] in _STATE_TEMPLATES:
        return PromptForm(
            tokenizing.max_length, strip=True, blanked="_\n", template=_STATE_TEMPLATES[names[0]]
        )
    return PromptForm(tokenizing.max_length, end_with_newline=names[0] in NEWLINE_STEPS)


def _check_text(task: str) -> None:
    for place, character in enumerate(task):
        if character == "\0" or "\ud800" <= character <= "\udfff":
            raise Error(f"task: expected UTF-8 text with no NUL, got {character!a} at {place}")


def _fitting(prompt: Prompt, tasks: Iterable[str]) -> list[str]:
    def fits(task: str) -> bool:
        try:
            prompt.check_task(task)
        except Error:
            return False
        return True

    return list(filter(fits, tasks))
