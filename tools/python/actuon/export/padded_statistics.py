"""Takes off the columns with which a policy's processors fill statistics to a fixed width."""

from collections.abc import Mapping

import torch

from actuon.export.statistic_names import Normaliser, saved_in


def unpadded_width(step: Normaliser, name: str, padding: Mapping[str, float], declared: int) -> int:
    """The robot's size of a feature. Fine-tuning leaves the base model's as the `declared` one.

    `padding` has what each statistic was filled with.
    """
    saved = saved_in(step).get(name, {})
    differing = [saved[key] != filler for key, filler in padding.items() if key in saved]
    if len({each.shape for each in differing}) != 1 or differing[0].ndim != 1:
        return declared
    width = max(torch.stack(differing).any(dim=0).nonzero().flatten().tolist(), default=-1) + 1
    # A real joint may well run from -1 to 1, but not also have exactly the filler's deviation.
    return width if width and "std" in saved else max(width, declared)


def keep_columns(step: Normaliser, name: str, width: int) -> None:
    """A feature that has no statistics stays without."""
    if saved := saved_in(step).get(name):
        step.stats[name] = {
            key: values[..., :width] if values.ndim else values for key, values in saved.items()
        }
        step.to()
