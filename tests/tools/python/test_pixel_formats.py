"""YUYV and NV12 frames reach the graph byte for byte, however they come."""

import json
import re
import subprocess
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

import actuon
from actuon import _compiler

CAMERA = "observation.images.front"
SHAPES = {"yuyv": (4, 6, 2), "nv12": (6, 6, 1)}  # Of 6x4 pixels.
YUV_FEATURE = 1 << 7


def frames(shape, count):
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)


def write(path, pixel_format, shape, history=1):
    """Each of four actions is every byte of the input."""
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test")
    frame = builder.input(CAMERA, "image", shape, pixel_format, history)
    size = history * int(np.prod(shape))
    chunk = builder.expand(builder.reshape(builder.to_float(frame), [1, size]), [4, size])
    sample = frames(shape, 1)
    call = _compiler.TestCall("step", [0], np.tile(sample.ravel(), history).astype(np.float32))
    builder.compile(chunk).write(
        str(path),
        policy="test",
        joints=[_compiler.Joint()] * size,
        actions_per_chunk=1,
        frame_rate=30,
        blobs=[sample.tobytes()],
        cases=[_compiler.TestCase("bytes", 1e-6, [call])],
    )
    return path


def padded(frame):
    return np.pad(frame, [(0, 0), (0, 5)] + [(0, 0)] * (frame.ndim - 2))[:, :-5]


@pytest.fixture(params=SHAPES)
def pixel_format(request):
    return request.param


@pytest.fixture
def bundle(pixel_format, tmp_path):
    return write(tmp_path / "policy.actuon", pixel_format, SHAPES[pixel_format])


@pytest.fixture
def call(program):
    def run(*arguments, status=0):
        result = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_graph_gets_the_bytes_in_any_layout(bundle, pixel_format, backend):
    shape = SHAPES[pixel_format]
    with actuon.Policy(bundle, backend) as policy:
        assert policy.inputs[CAMERA] == actuon.Feature(CAMERA, shape, "uint8", pixel_format)
        assert policy.verify().cases == 1
        layouts = [np.copy, padded, np.asfortranarray]
        if pixel_format == "nv12":
            layouts += [lambda frame: frame[..., 0], lambda frame: padded(frame[..., 0])]
        for layout, frame in zip(layouts, frames(shape, len(layouts)), strict=True):
            assert_array_equal(policy.step({CAMERA: layout(frame)}), frame.ravel())


def test_opencvs_padded_nv12_is_not_copied(tmp_path):
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test")
    pixels = builder.reshape(builder.input(CAMERA, "image", [720, 640, 1], "nv12"), [720, 640])
    chunk = builder.to_float(builder.slice(builder.slice(pixels, 0, 719, 720), 1, 639, 640))
    path = tmp_path / "policy.actuon"
    builder.compile(chunk).write(
        str(path), policy="test", joints=[_compiler.Joint()], actions_per_chunk=1
    )
    frame = padded(frames((720, 640), 1)[0])
    with actuon.Policy(path, "cpu") as policy:
        tracemalloc.start()
        action = policy.step({CAMERA: frame})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert action == frame[-1, -1]
    assert peak < frame.size / 10


def test_another_size_or_format_names_the_cure(bundle, pixel_format):
    rows, width, channels = SHAPES[pixel_format]
    with actuon.Policy(bundle, "cpu") as policy:
        with pytest.raises(actuon.Error, match=f"of {pixel_format}, got .* size with --camera"):
            policy.step({CAMERA: np.zeros((2 * rows, 2 * width, channels), np.uint8)})
        with pytest.raises(actuon.Error, match=r"got \(4, 6, 3\).* format with --camera"):
            policy.step({CAMERA: np.zeros((4, 6, 3), np.uint8)})


@pytest.mark.parametrize("history", [1, 2])
def test_frames_are_remembered_recorded_and_replayed(pixel_format, history, tmp_path, call):
    path = write(tmp_path / "policy.actuon", pixel_format, SHAPES[pixel_format], history)
    seen = frames(SHAPES[pixel_format], 3)
    with actuon.Policy(path, "cpu", record=tmp_path / "flight") as policy:
        for tick, frame in enumerate(seen):
            window = seen[[max(0, tick - age) for age in reversed(range(history))]]
            assert_array_equal(policy.step({CAMERA: padded(frame)}), window.ravel())
    call("replay", path, "--recording", tmp_path / "flight", "--backend", "cpu")


def test_a_worker_gets_the_whole_frame(bundle, pixel_format):
    frame = frames(SHAPES[pixel_format], 1)[0]
    with actuon.Policy(bundle, "cpu", control=actuon.Control(asynchronous=True)) as policy:
        for tick in range(5000):
            action = policy.step_at(tick, {CAMERA: padded(frame)}).action
            if action is not None:
                break
            time.sleep(0.002)
    assert_array_equal(action, frame.ravel())


def test_the_program_takes_the_format(bundle, pixel_format, tmp_path, call):
    assert re.search(
        f"{pixel_format}\n +pixels +6x4\n", call("inspect", bundle, "--backend", "cpu")
    )
    (camera,) = json.loads(call("inspect", bundle, "--backend", "cpu", "--json"))["inputs"]
    assert (camera["format"], camera["width"], camera["height"]) == (pixel_format, 6, 4)
    call("verify", bundle, "--backend", "cpu")
    call("bench", bundle, "--backend", "cpu", "--iterations", "2")

    seen = frames(SHAPES[pixel_format], 3)
    episode, output = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    run = ["run", bundle, "--backend", "cpu", "--episode", episode, "--output", output]
    for given in (seen, seen.squeeze()):
        save_file({CAMERA: given}, episode)
        call(*run)
        assert_array_equal(load_file(output)["action"], seen.reshape(3, -1))
    save_file({CAMERA: frames((4, 6, 3), 3)}, episode)
    assert "export with --camera" in call(*run, status=1)


def test_only_the_new_formats_need_the_feature(bundle, tmp_path):
    def features(path):
        return int.from_bytes(path.read_bytes()[24:32], "little")

    assert features(bundle) == YUV_FEATURE
    assert features(write(tmp_path / "gray.actuon", "gray8", (6, 6, 1))) == 0


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("yuyv", [4, 5, 2]),
        ("yuyv", [4, 6, 3]),
        ("nv12", [4, 6, 1]),
        ("nv12", [6, 5, 1]),
        ("nv12", [6, 6, 2]),
        ("nv12", [6, 6]),
    ],
)
def test_a_shape_that_no_such_frame_has_is_refused(name, shape):
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test")
    with pytest.raises(_compiler.Error, match=rf"input {CAMERA}: expected \[height.* even"):
        builder.input(CAMERA, "image", shape, name)
