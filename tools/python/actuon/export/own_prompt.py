"""The prompt of a policy that tokenises for itself, with no `tokenizer_processor`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from actuon.export.text import PromptForm


@dataclass(frozen=True)
class OwnPrompt:
    """Its start is the same for every task. The bundle tokenises the rest, which `form` gives.

    A traced batch has the rest under LeRobot's keys for language tokens and their mask, padded
    on the right.
    """

    tokenizer: Any
    form: PromptForm
    tokenize: Callable[[str], list[int]]
    """All of a task's prompt, by LeRobot's own code, with neither padding nor truncation."""
    start: Sequence[int] = ()
    reserved: Sequence[str] = ()
    """Added tokens that no task may hold, such as the one that stands for part of an image."""
