"""The conversion of each pixel format alone, as a bundle whose chunk is the picture."""

import av
import numpy as np
import pytest
import torch

import actuon
from actuon import _compiler
from actuon.export.declarations import parse_declaration
from actuon.export.lowering import compile_trace
from actuon.export.trace import capture
from tests.tools.python.export.frames import decoded, textured

HEIGHT, WIDTH = 36, 50
ENCODINGS = [(matrix, span) for matrix in ("bt601", "bt709") for span in ("limited", "full")]

# White, yellow, cyan, green, magenta, red, blue and black, at full amplitude.
BARS = 255 * np.array(
    [[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]]
)
BARS_IN_YUV = {
    "bt709": [
        [235, 128, 128], [219, 16, 138], [188, 154, 16], [173, 42, 26],
        [78, 214, 230], [63, 102, 240], [32, 240, 118], [16, 128, 128],
    ],
    "bt2020": [
        [235, 128, 128], [222, 16, 137], [177, 159, 16], [164, 47, 25],
        [87, 209, 231], [74, 97, 240], [29, 240, 119], [16, 128, 128],
    ],
}  # fmt: skip


class Decoding(torch.nn.Module):
    def __init__(self, pixel_format):
        super().__init__()
        self.format = pixel_format

    def forward(self, frame):
        return self.format.decode(frame[None]).reshape(-1, frame.shape[1])


def format_of(text):
    return parse_declaration("camera", f"2x2:{text}").format


def any_bytes(pixel_format, size=(HEIGHT, WIDTH)):
    shape = pixel_format.shape(parse_declaration("camera", f"{size[1]}x{size[0]}").size)
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def converted(pixel_format, frame, folder, backend="cpu", dtype="fp32"):
    trace = capture(Decoding(pixel_format), [torch.from_numpy(frame)])
    compiled = compile_trace(trace, ["frame"], dtype, formats={"frame": pixel_format.stored_as})
    assert len(compiled.steps) <= 3
    joints = [_compiler.Joint()] * frame.shape[1]
    compiled.write(str(folder / "bundle"), policy="test", joints=joints, actions_per_chunk=1)
    with actuon.Policy(folder / "bundle", backend=backend) as policy:
        planes = policy.predict_chunk({"frame": frame})
    return planes.reshape(3, -1, frame.shape[1]).transpose(1, 2, 0)


@pytest.mark.parametrize(("backend", "dtype"), [("reference", "fp32"), ("cpu", "bf16")])
@pytest.mark.parametrize("name", ["rgb", "bgr", "gray", "yuyv", "nv12"])
def test_any_bytes_become_opencvs_picture_exactly(name, backend, dtype, tmp_path):
    frame = any_bytes(format_of(name))
    picture = converted(format_of(name), frame, tmp_path, backend, dtype)
    np.testing.assert_array_equal(picture, decoded(frame, name))


def test_no_colour_falls_on_the_other_side_of_a_tie():
    chroma = np.arange(1 << 16, dtype=np.uint16).view(np.uint8).reshape(256, 256, 2)
    pixel_format, frame = format_of("yuyv"), np.empty((256, 512, 2), np.uint8)
    frame[..., 1] = chroma.reshape(256, 512)
    for luma in range(0, 256, 2):
        frame[:, 0::2, 0], frame[:, 1::2, 0] = luma, luma + 1
        (planes,) = pixel_format.decode(torch.from_numpy(frame)[None])
        assert np.array_equal(planes.permute(1, 2, 0), decoded(frame, "yuyv")), luma


@pytest.mark.parametrize(("matrix", "span"), ENCODINGS)
def test_each_matrix_and_range_gives_ffmpegs_picture(matrix, span, tmp_path):
    pixel_format = format_of(f"nv12,matrix={matrix},range={span}")
    frame = pixel_format.from_rgb(textured(HEIGHT, WIDTH, 0))
    chroma = frame[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2).repeat(2, 0).repeat(2, 1)
    planes = np.dstack([frame[:HEIGHT], chroma]).transpose(2, 0, 1)
    source = av.VideoFrame.from_ndarray(np.ascontiguousarray(planes), "yuv444p")

    def by_ffmpeg(matrix, span):
        return source.to_ndarray(
            format="rgb24",
            src_colorspace=matrix.replace("bt", "ITU"),
            src_color_range={"limited": "MPEG", "full": "JPEG"}[span],
            dst_color_range="JPEG",
        )

    picture = converted(pixel_format, frame, tmp_path)
    np.testing.assert_array_equal(picture, pixel_format.to_rgb(frame))
    for other in ENCODINGS:
        assert (np.abs(picture - by_ffmpeg(*other)).max() <= 1) == (other == (matrix, span))


@pytest.mark.parametrize("matrix", BARS_IN_YUV)
def test_the_standards_colour_bars_come_out_pure(matrix, tmp_path):
    pixel_format = format_of(f"yuyv,matrix={matrix},range=limited")
    frame = np.array(BARS_IN_YUV[matrix], np.uint8)[:, [0, 1, 0, 2]].reshape(1, -1, 2)
    bars = BARS.repeat(2, 0)[None]
    assert np.abs(converted(pixel_format, frame, tmp_path) - bars).max() <= 1
    np.testing.assert_array_equal(pixel_format.from_rgb(bars.astype(np.uint8)), frame)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("640x480", "640x480:rgb"),
        ("640X480:BGR24, fit=Crop", "640x480:bgr,fit=crop"),
        ("640x481:YUY2", "640x481:yuyv,matrix=bt601,range=limited"),
        ("640x480:NV12,range=pc,matrix=BT.709", "640x480:nv12,matrix=bt709,range=full"),
        ("640x480:GREY", "640x480:gray"),
    ],
)
def test_the_usual_spellings_are_understood(text, meaning):
    assert str(parse_declaration("top", text)) == meaning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("640", "expected a size such as '640x480'"),
        ((640, 480), r"got \(640, 480\)"),
        ("640x480:uyvy", "format: expected one of rgb, bgr, yuyv, nv12, gray; got 'uyvy'"),
        ("640x480:", "format: expected one of"),
        ("641x480:yuyv", "expected an even width for yuyv, got 641x480"),
        ("640x481:nv12", "expected an even width and height for nv12"),
        ("640x480:bgr,matrix=bt709", "bgr: key: expected one of fit; got 'matrix'"),
        ("640x480:nv12,colour=709", "key: expected one of matrix, range, fit; got 'colour'"),
        ("640x480:nv12,matrix=bt470", "matrix: expected one of bt601, bt709, bt2020; got 'bt470'"),
        ("640x480:nv12,range", "range: expected one of limited, full; got ''"),
        ("640x480:nv12,range=full,range=tv", "expected range once"),
    ],
)
def test_a_faulty_declaration_is_named_with_what_would_do(text, cause):
    with pytest.raises(actuon.Error, match=f"top: .*{cause}"):
        parse_declaration("top", text)
