"""Checkpoints from before LeRobot saved processors keep their statistics among the weights."""


def is_statistic(name: str) -> bool:
    return not {"normalize_inputs", "normalize_targets", "unnormalize_outputs"}.isdisjoint(
        name.split(".")
    )
