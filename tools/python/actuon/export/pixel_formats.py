"""The ways in which a camera lays out a frame, and their conversions to and from RGB."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Frame = NDArray[np.uint8]
StoredFormat = Literal["rgb8", "bgr8", "gray8", "yuyv", "nv12"]
_Array = TypeVar("_Array", Tensor, NDArray[Any])


class Size(NamedTuple):
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


# The shares of red and of blue in luma.
MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
# The luma of black, and the steps that luma and chroma span.
RANGES = {"limited": (16, 219, 224), "full": (0, 255, 255)}

_NO_COLOUR = 128
_FRACTION_BITS = 20
# A weight is used in two halves, whose products with a byte are exact in float32.
_HALF = 1 << _FRACTION_BITS // 2


class PixelFormat(ABC):
    """`decode` goes into the bundle, and `to_rgb` gives LeRobot the frames to check it with."""

    stored_as: ClassVar[StoredFormat]
    block: ClassVar[Size] = Size(1, 1)
    """The pixels that share their chroma."""

    def __str__(self) -> str:
        return self.stored_as.removesuffix("8")

    def shape(self, size: Size) -> tuple[int, int, int]:
        return (*size, 3)

    @abstractmethod
    def from_rgb(self, rgb: Frame) -> Frame:
        """What the camera would send of an [height, width, 3] picture."""

    @abstractmethod
    def to_rgb(self, frame: Frame) -> Frame: ...

    @abstractmethod
    def decode(self, frames: Tensor) -> Tensor:
        """From [ticks, *shape] to float32 [ticks, 3, height, width], whole numbers up to 255."""


@dataclass(frozen=True)
class Rgb(PixelFormat):
    stored_as = "rgb8"

    def from_rgb(self, rgb: Frame) -> Frame:
        return rgb

    def to_rgb(self, frame: Frame) -> Frame:
        return frame

    def decode(self, frames: Tensor) -> Tensor:
        return frames.to(torch.float32).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Bgr(PixelFormat):
    stored_as = "bgr8"

    def from_rgb(self, rgb: Frame) -> Frame:
        return rgb[..., ::-1].copy()

    def to_rgb(self, frame: Frame) -> Frame:
        return frame[..., ::-1].copy()

    def decode(self, frames: Tensor) -> Tensor:
        # A view cannot run backward, but a choice fuses with the arithmetic that follows.
        blue, red = frames[..., :1].expand_as(frames), frames[..., 2:].expand_as(frames)
        channel = torch.arange(3)
        rest = torch.where(channel == 2, blue.to(torch.float32), frames.to(torch.float32))
        return torch.where(channel == 0, red.to(torch.float32), rest).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Gray(PixelFormat):
    stored_as = "gray8"

    def shape(self, size: Size) -> tuple[int, int, int]:
        return (*size, 1)

    def from_rgb(self, rgb: Frame) -> Frame:
        return _to_bytes(rgb @ _luma_shares("bt601")[:, None])

    def to_rgb(self, frame: Frame) -> Frame:
        return frame.repeat(3, axis=2)

    def decode(self, frames: Tensor) -> Tensor:
        return frames.expand(-1, -1, -1, 3).to(torch.float32).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Yuv(PixelFormat):
    """Each pixel takes the chroma of its block as it is, as in OpenCV.

    The result is rounded to whole numbers, as the frames in training were. No sum or product on the
    way is rounded, so no backend can fall on the other side of a tie.
    """

    matrix: str = "bt601"
    range: str = "limited"

    def __str__(self) -> str:
        return f"{self.stored_as},matrix={self.matrix},range={self.range}"

    @abstractmethod
    def planes(self, frames: _Array) -> tuple[_Array, _Array]:
        """Views: luma [ticks, rows, block height, width], and chroma [ticks, rows, columns, 2]."""

    def from_rgb(self, rgb: Frame) -> Frame:
        frame = np.empty(self.shape(Size(*rgb.shape[:2])), np.uint8)
        luma, chroma = self.planes(frame[None])
        yuv = (rgb @ self._from_rgb_matrix().T).reshape(*luma.shape, 3)
        luma[:] = _to_bytes(yuv[..., 0] + RANGES[self.range][0])
        blocks = yuv[..., 1:].reshape(*luma.shape[:3], -1, 2, 2)
        chroma[:] = _to_bytes(blocks.mean(axis=(2, 4)) + _NO_COLOUR)
        return frame

    def to_rgb(self, frame: Frame) -> Frame:
        luma, chroma = self.planes(frame[None].astype(np.int64))
        luma = luma - RANGES[self.range][0]
        if self._is_opencvs():
            luma = luma.clip(min=0)
        weights = self._weights()
        colour = ((chroma - _NO_COLOUR) @ weights[1:]).repeat(2, axis=2)[:, :, None]
        sums = luma[..., None] * weights[0] + colour + (1 << _FRACTION_BITS - 1)
        return _to_bytes(sums >> _FRACTION_BITS).reshape(-1, frame.shape[1], 3)

    def decode(self, frames: Tensor) -> Tensor:
        luma, chroma = self.planes(frames)
        ticks, rows, block_height, width = luma.shape
        luma = luma.float() - RANGES[self.range][0]
        if self._is_opencvs():
            luma = luma.relu()
        # Widened first, it lets the step that does the rest read whole rows.
        chroma = chroma.permute(3, 0, 1, 2)[..., None].expand(-1, -1, -1, -1, 2).float()
        chroma = (chroma - _NO_COLOUR).reshape(2, ticks, rows, 1, width)
        shape = ticks, 3, rows, block_height, width
        y, u, v = (plane[:, None].expand(shape) for plane in (luma, *chroma.unbind()))

        def weighted(weights: NDArray[Any]) -> Tensor:
            for_u, for_v = torch.tensor(weights[1:, :, None, None, None].tolist()).unbind()
            return y * float(weights[0, 0]) + u * for_u + v * for_v

        upper, lower = np.divmod(self._weights(), _HALF)
        carry = weighted(lower / _HALF).floor()
        rgb = ((weighted(upper * 1.0) + carry) * (1 / _HALF) + 0.5).floor().clamp(0, 255)
        return rgb.reshape(ticks, 3, rows * block_height, width)

    def _is_opencvs(self) -> bool:
        """OpenCV, and so a camera of LeRobot's, has only this encoding for these formats.

        It has the weights to three decimals, and takes a luma below black for black.
        """
        return (self.matrix, self.range) == ("bt601", "limited")

    def _from_rgb_matrix(self) -> NDArray[np.float64]:
        """[Y, U and V; red, green and blue], without the offsets."""
        _, luma_steps, chroma_steps = RANGES[self.range]
        shares = _luma_shares(self.matrix)
        red, _, blue = (np.eye(3) - shares) / (2 * (1 - shares[:, None]))
        return np.stack([shares * luma_steps, blue * chroma_steps, red * chroma_steps]) / 255

    def _weights(self) -> NDArray[np.int64]:
        """[Y, U and V; red, green and blue], in fixed point."""
        weights = np.linalg.inv(self._from_rgb_matrix()).T
        if self._is_opencvs():
            weights = np.array([[1.164] * 3, [0, -0.391, 2.018], [1.596, -0.813, 0]])
        fixed: NDArray[np.int64] = np.rint(weights * (1 << _FRACTION_BITS)).astype(np.int64)
        return fixed


class Yuyv(Yuv):
    stored_as = "yuyv"
    block = Size(1, 2)

    def shape(self, size: Size) -> tuple[int, int, int]:
        return (*size, 2)

    def planes(self, frames: _Array) -> tuple[_Array, _Array]:
        ticks, height, width, _ = frames.shape
        return frames[:, :, None, :, 0], frames[..., 1].reshape(ticks, height, width // 2, 2)


class Nv12(Yuv):
    stored_as = "nv12"
    block = Size(2, 2)

    def shape(self, size: Size) -> tuple[int, int, int]:
        return size.height * 3 // 2, size.width, 1

    def planes(self, frames: _Array) -> tuple[_Array, _Array]:
        ticks, lines, width, _ = frames.shape
        rows = lines // 3
        luma, chroma = frames[:, : 2 * rows], frames[:, 2 * rows :]
        return luma.reshape(ticks, rows, 2, width), chroma.reshape(ticks, rows, width // 2, 2)


def _luma_shares(matrix: str) -> NDArray[np.float64]:
    red, blue = MATRICES[matrix]
    return np.array([red, 1 - red - blue, blue])


def _to_bytes(values: NDArray[Any]) -> Frame:
    rounded: Frame = np.rint(values).clip(0, 255).astype(np.uint8)
    return rounded
