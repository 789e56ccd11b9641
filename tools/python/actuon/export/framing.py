"""Brings a camera's frames to the size that a policy takes, with as little as that needs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from actuon.export.pixel_formats import Size
from actuon.export.whole_levels import Resize

# 854x480 passes for 16:9.
_ASPECT_TOLERANCE = 0.01


class OwnResize(NamedTuple):
    """What a policy does to a frame of any size."""

    size: Size
    padding: str | None = None
    """Where it pads, to keep the aspect ratio. With none it stretches, as `resized` does."""
    stacks_first: bool = True
    """Whether one that stretches needs all its cameras at one size."""
    rounded: Resize | None = None
    """The resize itself, if the policy rounds its float32 result to whole levels."""

    @property
    def fit(self) -> str:
        return "pad" if self.padding else "stretch"


class Framing(NamedTuple):
    """What export adds. A part that is not needed has the size of the one before it."""

    sent: Size
    window: Size
    """About the centre. What it has beyond the frame is black."""
    result: Size

    def apply(self, frames: Tensor) -> Tensor:
        """To float32 [ticks, 3, height, width]."""
        (height, width), sent = self.window, self.sent
        top, left = abs(sent.height - height) // 2, abs(sent.width - width) // 2
        if self._pads():
            sides = left, width - sent.width - left, top, height - sent.height - top
            frames = functional.pad(frames, sides)
        elif self.window != sent:
            frames = frames[..., top : top + height, left : left + width]
        return frames if self.result == self.window else resized(frames, self.result)

    def added_resize(self, own: OwnResize | None) -> Size | None:
        """A policy's own stretch counts as its own, also where it is done here."""
        is_own = own is not None and not own.padding
        return None if is_own or self.result == self.window else self.result

    def describe(self, policy_type: str, own: OwnResize | None) -> Iterator[str]:
        if self.window != self.sent:
            verb = "padded with black" if self._pads() else "cropped"
            yield f"{verb} to {self.window} about its centre"
        if added := self.added_resize(own):
            reason = f"{policy_type} does not resize" if own is None else "fit=stretch needs it"
            yield f"a resize to {added} was added, as {reason}"
        if own is not None:
            padding = f", and pads it {own.padding}" if own.padding else ""
            yield f"{policy_type} itself resizes it to {own.size}{padding}"

    def _pads(self) -> bool:
        return self.window.height > self.sent.height or self.window.width > self.sent.width


def framing_for(sent: Size, trained: Size, fit: str | None, own: OwnResize | None) -> Framing:
    if own is not None and fit in (None, own.fit):
        return Framing(sent, sent, sent)
    if fit in (None, "stretch"):
        return Framing(sent, sent, trained)
    choose = min if fit == "crop" else max
    scale = choose(sent.height / trained.height, sent.width / trained.width)
    window = Size(*(max(1, round(scale * length)) for length in trained))
    return Framing(sent, window, trained if own is None else window)


def resized(frames: Tensor, size: Size) -> Tensor:
    """With the filter of torchvision's `Resize`, which LeRobot uses."""
    result: Tensor = functional.interpolate(frames, tuple(size), mode="bilinear", antialias=True)
    return result


def same_aspect(first: Size, second: Size) -> bool:
    return math.isclose(
        first.width * second.height, second.width * first.height, rel_tol=_ASPECT_TOLERANCE
    )
