"""Frames as cameras send them, and the pictures that OpenCV makes of them."""

import cv2
import numpy as np

from actuon.export.samples import smooth_frame

_FROM_RGB = {
    "bgr": cv2.COLOR_RGB2BGR,
    "gray": cv2.COLOR_RGB2GRAY,
    "yuyv": cv2.COLOR_RGB2YUV_YUYV,
    "nv12": cv2.COLOR_RGB2YUV_I420,
}
_TO_RGB = {
    "bgr": cv2.COLOR_BGR2RGB,
    "gray": cv2.COLOR_GRAY2RGB,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
    "nv12": cv2.COLOR_YUV2RGB_NV12,
}


def textured(height, width, seed):
    """With detail, which tells one filter from another."""
    random = np.random.default_rng(seed)
    grain = random.integers(-40, 41, (height, width, 3))
    return (smooth_frame(height, width, random) + grain).clip(0, 255).astype(np.uint8)


def encoded(picture, pixel_format):
    if pixel_format == "rgb":
        return picture
    frame = cv2.cvtColor(picture, _FROM_RGB[pixel_format])
    if pixel_format == "nv12":
        chroma = frame[len(picture) :]
        chroma[:] = chroma.reshape(2, -1).T.reshape(chroma.shape)
    return np.atleast_3d(frame)


def decoded(frame, pixel_format):
    return frame if pixel_format == "rgb" else cv2.cvtColor(frame, _TO_RGB[pixel_format])
