"""Pillow's bicubic resize, as an operator that a trace can hold."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


@torch.library.custom_op("actuon::pillow_resize", mutates_args=())
def _resize(frames: Tensor, size: Sequence[int]) -> Tensor:
    # Only the policies that use it have Pillow.
    from PIL import Image

    height, width = size
    planes = [
        np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BICUBIC))
        for plane in frames.flatten(0, 1).numpy()
    ]
    return torch.from_numpy(np.stack(planes)).view(*frames.shape[:2], height, width)


@_resize.register_fake
def _example(frames: Tensor, size: Sequence[int]) -> Tensor:
    return frames.new_empty((*frames.shape[:2], *size))


RESIZE = torch.ops.actuon.pillow_resize.default
"""Of uint8 [frames, channels, height, width], to a height and width."""
