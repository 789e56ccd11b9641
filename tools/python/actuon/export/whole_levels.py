"""For a policy that rounds a resized frame to whole levels again.

Of the million sums in such a frame, a few lie so near a half that the order of adding decides
them, and two correct implementations then differ there by a level. Test frames are kept free of
such sums, as they are of any other near-tie.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from actuon.export.pixel_formats import Frame

# In levels. Several times the rounding of a float32 sum near 255.
_NEAR_A_TIE = 2e-4
# Each change moves a few other sums, so the ties die out unless a frame is enlarged many times.
_MOST_PASSES = 24
_MOST_CHANGE = 2

Resize = Callable[[Tensor], Tensor]
"""Of [1, 3, height, width], from whole levels to those that are then rounded."""


def without_ties(
    picture: Frame,
    resize: Resize,
    received: Callable[[Frame], Frame] = lambda picture: picture,
    framed: Callable[[Tensor], Tensor] = lambda frames: frames,
) -> Frame:
    """An RGB picture with a few pixels changed a little.

    On its way to the policy, `received` changes its colours, and `framed` crops or pads it.
    """
    random, picture = np.random.default_rng(0), picture.copy()
    pixels = picture.reshape(-1, 3)
    # Padding has the number 0.
    numbers = framed(torch.arange(1.0, len(pixels) + 1).double().view(1, 1, *picture.shape[:2]))
    for _ in range(_MOST_PASSES):
        levels = framed(torch.tensor(received(picture)).permute(2, 0, 1)[None].float())
        sums, exact = resize(levels), resize(levels.double())
        tied = ((sums - sums.floor() - 0.5).abs() < _NEAR_A_TIE) | (sums.round() != exact.round())
        middles = functional.interpolate(numbers, sums.shape[2:], mode="nearest-exact")
        places = np.setdiff1d(middles[tied.any(dim=1, keepdim=True)].long().numpy(), 0) - 1
        if not len(places):
            break
        changes = random.integers(-_MOST_CHANGE, _MOST_CHANGE + 1, (len(places), 3))
        pixels[places] = (pixels[places] + changes).clip(0, 255)
    return picture
