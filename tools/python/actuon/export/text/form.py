"""How a task becomes a prompt."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from actuon import Error

MAX_LENGTH = 1 << 16


class Edit(NamedTuple):
    """Of each code point from `first` to `last`. With no replacement, a task may hold none."""

    first: int
    last: int
    replacement: str | None


class Place(IntEnum):
    ANYWHERE = 0
    START = 1
    END = 2


class Rewrite(NamedTuple):
    """`TaskRewrite` of core/text/format.h. With no replacement, the pattern refuses the task."""

    place: Place
    pattern: str
    replacement: str | None


@dataclass(frozen=True)
class PromptForm:
    """The steps around the tokenizer, in the order in which they run.

    Attributes:
        length: The tokens of a prompt, with padding. A longer prompt is refused, never truncated.
        strip: Whether `str.strip` is applied to the task.
        blanked: Characters of the task that become spaces.
        end_with_newline: Whether a task that does not end with a newline is given one.
        template: Holds `{task}`, and may later hold `{state}`: each joint's bin in decimal, with
            spaces between. Other braces stand for themselves.
        padding_side: "right" or "left".
        edits: In rising order. They come after stripping, and before blanking.
        needs_task: Whether a task of which cleaning leaves nothing is refused.
        rewrites: They come after the edits, and before blanking.
        label: How a bin is written, with `{}` for its number. If it starts with no space, none
            stands before `{state}` or between bins, and each bin has to be an added token.
    """

    length: int
    strip: bool = False
    blanked: str = ""
    end_with_newline: bool = False
    template: str = "{task}"
    padding_side: str = "right"
    edits: tuple[Edit, ...] = ()
    needs_task: bool = False
    rewrites: tuple[Rewrite, ...] = ()
    label: str = " {}"

    def __post_init__(self) -> None:
        if not 1 <= self.length <= MAX_LENGTH:
            raise Error(f"prompt length: expected 1 to {MAX_LENGTH} tokens, got {self.length}")
        if self.padding_side not in ("left", "right"):
            raise Error(f"padding side: expected 'left' or 'right', got {self.padding_side!r}")
        before_task, after_task, after_state = self.fixed_texts
        if (
            self.template.count("{task}") != 1
            or "{state}" in before_task + after_task + after_state
        ):
            raise Error(
                "prompt template: expected one {task}, then at most one {state} after a space; "
                f"got {self.template!r}"
            )

    @property
    def holds_state(self) -> bool:
        return "{state}" in self.template

    @property
    def fixed_texts(self) -> tuple[str, str, str]:
        """Before the task, after it, and after the state. Each bin brings the space before it."""
        before_task, _, rest = self.template.partition("{task}")
        after_task, _, after_state = rest.partition(" " * (self.label[0] == " ") + "{state}")
        return before_task, after_task, after_state

    @property
    def max_task_bytes(self) -> int:
        """Several times what the tokens can hold of ordinary text, so that they are the limit."""
        return min(max(16 * self.length, 1024), 1 << 16)
