"""What a trace takes after the features: the prompt, and then what real-time chunking reads."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import fx

from actuon._compiler import Builder, Value


class SideInputs(NamedTuple):
    has_prompt: bool = False
    """Int32 tokens and a float32 mask."""
    prompt_holds_state: bool = False
    has_guidance: bool = False
    """The previous actions, their weights, and the greatest weight."""

    def tensor_count(self) -> int:
        return 2 * self.has_prompt + 3 * self.has_guidance

    def build(
        self, builder: Builder, inputs: Sequence[fx.Node], sources: dict[fx.Node, int]
    ) -> dict[fx.Node, Value]:
        """The builder's values for the last of a trace's `inputs`. It adds to their `sources`."""
        nodes = inputs[len(inputs) - self.tensor_count() :]
        values: list[Value] = []
        if self.has_prompt:
            sources |= dict.fromkeys(nodes[:2], builder.set_source("prompt", "input"))
            (length,) = nodes[0].meta["val"].shape
            values += builder.prompt(length, every_chunk=self.prompt_holds_state)
        if self.has_guidance:
            sources |= dict.fromkeys(nodes[-3:], builder.set_source("guidance", "input"))
            values += builder.guidance(*nodes[len(values)].meta["val"].shape)
        return dict(zip(nodes, values, strict=True))
