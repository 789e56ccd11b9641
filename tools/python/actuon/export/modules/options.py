"""The arguments of `export_module`, once checked."""

from typing import NamedTuple


class Options(NamedTuple):
    input_names: list[str] | None
    carried: list[str]
    joint_names: list[str] | None
    frame_rate: float | None
    robot_type: str | None
    actions_per_chunk: int | None
    dtype: str
