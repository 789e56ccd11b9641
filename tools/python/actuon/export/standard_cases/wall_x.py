"""Wall-X on Qwen2.5-VL-3B with an expert for actions, and reduced."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from actuon.export.standard_cases import vocabularies
from actuon.export.standard_cases.qwen_vl import MARKERS, QWEN25_REDUCED, Qwen25VlCase

_PROMPT_WORDS = """
    You are helpful Observation wrist view Instruction Predict next action robot Proprioception"""


def experts(*sizes: tuple[int, int]) -> dict[str, Any]:
    """Settings of the text model, from each expert's outer and inner width."""
    return {
        "mlp_moe": True,
        "num_experts": len(sizes),
        "dim_inputs": [outer for outer, _ in sizes],
        "experts": [
            {"hidden_size": outer, "intermediate_size": inner, "hidden_act": "silu"}
            for outer, inner in sizes
        ],
    }


@dataclass(frozen=True)
class WallXCase(Qwen25VlCase):
    policy_type: ClassVar[str] = "wall_x"

    text: Mapping[str, Any] = field(default_factory=lambda: experts((2048, 11008), (2048, 2048)))
    tokens: int = 151667
    """The size of the tokenizer, which LeRobot gives to the embedding."""

    def tokenizer(self) -> Any:
        added = ("<|propri|>", "<|action|>")
        return vocabularies.qwen2(added, MARKERS, _PROMPT_WORDS.split(), self.tokens)

    def tower_sizes(self) -> Any:
        from lerobot.policies.wall_x.qwen_model import Qwen2_5_VLConfig

        config, sizes = self.make_config(), super().tower_sizes().to_dict()
        sizes["text_config"]["dof_config"] = {"joints": config.max_action_dim}
        return Qwen2_5_VLConfig(**sizes, agent_pos_config={"joints": config.max_state_dim})

    def make_config(self) -> Any:
        return replace(super().make_config(), pretrained_name_or_path=self.backbone_name)


CASES = {
    "wall_x": WallXCase({"top": (480, 640), "wrist": (480, 640)}),
    "wall_x-reduced": WallXCase(
        # LeRobot brings the longer side of any frame to 256, so only a narrow one has few patches.
        {"top": (36, 300), "wrist": (72, 14)},
        settings={"chunk_size": 4, "n_action_steps": 3, "max_state_dim": 7, "max_action_dim": 8},
        vision=QWEN25_REDUCED["vision"],
        text=QWEN25_REDUCED["text"] | {"num_hidden_layers": 2} | experts((256, 24), (256, 16)),
        tokens=0,
    ),
}
