"""The prompt of a policy that tokenises for itself, with no `tokenizer_processor`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actuon.export.text import PromptForm


@dataclass(frozen=True)
class OwnState:
    """Of a prompt that holds the state. Both functions take raw states, [n, joints]."""

    bins: range
    bins_of: Callable[[NDArray[np.float32]], list[list[int]]]
    tokenize: Callable[[str, NDArray[np.float32]], list[list[int]]]
    """As `OwnPrompt.tokenize`, in whose place it is called, for each state."""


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
    state: OwnState | None = None
