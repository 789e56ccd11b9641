"""How a task reaches the policy: through LeRobot's processors, and through a bundle."""

import torch
from lerobot.processor import PolicyProcessorPipeline
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor
from torch.nn import functional

from actuon.export.processors import STATE_STEP, TEXT_STEPS, name_of
from actuon.export.recipe import Batch


class Prompting:
    def __init__(self, preprocessor: PolicyProcessorPipeline) -> None:
        steps = [step for step in preprocessor.steps if name_of(step) in TEXT_STEPS]
        self._tokenizing = steps[-1]
        self.holds_state = STATE_STEP in map(name_of, steps)
        self.sample_tasks = ["pick up the cube", "Open the top_drawer, then stop."]

    def inputs_of(self, batch: Batch) -> list[Tensor]:
        """The trace's inputs for what LeRobot's preprocessor gave."""
        tokens, mask = batch[OBS_LANGUAGE_TOKENS][0], batch[OBS_LANGUAGE_ATTENTION_MASK][0]
        spare = (0, self._tokenizing.max_length - len(tokens))
        filler = self._tokenizing.input_tokenizer.pad_token_id
        return [
            functional.pad(tokens, spare, value=filler).to(torch.int32),
            functional.pad(mask, spare).to(torch.float32),
        ]

    def entries_of(self, tokens: Tensor, mask: Tensor) -> Batch:
        """What the text steps would have added to the batch, from the trace's inputs."""
        return {OBS_LANGUAGE_TOKENS: tokens[None], OBS_LANGUAGE_ATTENTION_MASK: mask[None] > 0}
