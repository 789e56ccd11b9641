"""Reads what `--camera` says that a camera sends: WxH[:FORMAT[,KEY=VALUE]...]."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from actuon import Error
from actuon.export.pixel_formats import Bgr, Gray, Nv12, PixelFormat, Rgb, Size, Yuv, Yuyv

_SIZE = re.compile("([1-9][0-9]{0,3})[xX]([1-9][0-9]{0,3})")

_FORMATS: dict[str, type[PixelFormat]] = {
    "rgb": Rgb,
    "bgr": Bgr,
    "yuyv": Yuyv,
    "nv12": Nv12,
    "gray": Gray,
}

# Each word with its spellings in V4L2, GStreamer, FFmpeg and ROS.
_Words = Mapping[str, tuple[str, ...]]
_FORMAT_WORDS: _Words = {
    "rgb": ("rgb8", "rgb24", "rgb3"),
    "bgr": ("bgr8", "bgr24", "bgr3"),
    "yuyv": ("yuy2", "yuyv422", "yuv422_yuy2"),
    "nv12": (),
    "gray": ("gray8", "grey", "mono8"),
}
_FIT_KEY: Mapping[str, _Words] = {"fit": {"stretch": (), "crop": (), "pad": ()}}
_COLOUR_KEYS: Mapping[str, _Words] = {
    "matrix": {
        "bt601": ("601", "bt.601", "rec601", "smpte170m", "bt470bg"),
        "bt709": ("709", "bt.709", "rec709"),
        "bt2020": ("2020", "bt.2020", "rec2020", "bt2020nc"),
    },
    "range": {"limited": ("tv", "mpeg", "video"), "full": ("pc", "jpeg", "extended")},
}


class Declaration(NamedTuple):
    size: Size
    format: PixelFormat = Rgb()
    fit: str | None = None
    """How a frame takes the shape of those in training: "stretch", "crop" or "pad"."""
    assumed: tuple[str, ...] = ()
    """The keys of a YUV format that were not given."""

    def __str__(self) -> str:
        return f"{self.size}:{self.format}" + (f",fit={self.fit}" if self.fit else "")


def parse_declaration(camera: str, text: object) -> Declaration:
    size_text, colon, rest = text.partition(":") if isinstance(text, str) else ("", "", "")
    found = _SIZE.fullmatch(size_text.strip())
    if found is None:
        raise Error(
            f"{camera}: expected a size such as '640x480', below 10000, and then any format, as in "
            f"'1280x720:nv12,matrix=bt709,range=limited'; got {text!r}"
        )
    size = Size(int(found[2]), int(found[1]))
    spelling, *pairs = rest.split(",") if colon else ["rgb"]
    name = _word(f"{camera}: format", spelling, _FORMAT_WORDS)
    kind = _FORMATS[name]
    if size.height % kind.block.height or size.width % kind.block.width:
        even = "width" if kind.block.height == 1 else "width and height"
        raise Error(f"{camera}: expected an even {even} for {name}, got {size}")

    colour_keys = _COLOUR_KEYS if issubclass(kind, Yuv) else {}
    given = _settings(f"{camera}: {name}", pairs, {**colour_keys, **_FIT_KEY})
    fit = given.pop("fit", None)
    assumed = tuple(key for key in colour_keys if key not in given)
    return Declaration(size, kind(**given), fit, assumed)


def _settings(subject: str, pairs: list[str], keys: Mapping[str, _Words]) -> dict[str, str]:
    given: dict[str, str] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        key = _word(f"{subject}: key", key, dict.fromkeys(keys, ()))
        if key in given:
            raise Error(f"{subject}: expected {key} once, got it twice")
        given[key] = _word(f"{subject}: {key}", value, keys[key])
    return given


def _word(subject: str, spelling: str, words: _Words) -> str:
    for word, others in words.items():
        if spelling.strip().lower() in (word, *others):
            return word
    raise Error(f"{subject}: expected one of {', '.join(words)}; got {spelling!r}")
