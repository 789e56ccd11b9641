"""`actuon run`. The safetensors package writes its episodes and reads its actions."""

import json
import resource
import signal
import struct
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save, save_file

IMAGE, STATE = "observation.images.top", "observation.state"


@pytest.fixture
def refusal_of(actuon, demo_bundle, tmp_path):
    """The message for a bad episode's bytes, which must leave the old output as it was."""

    def refusal(data):
        source, output = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
        source.write_bytes(data)
        output.write_text("old")
        message = actuon.refusal("run", demo_bundle, "--episode", source, "--output", output)
        assert output.read_text() == "old"
        assert sorted(tmp_path.iterdir()) == [source, output]
        assert f"{source}: " in message
        return message

    return refusal


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_each_chunk_comes_from_the_observation_of_its_first_tick(actuon, tiny, backend):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (5, 2, 4, 3), dtype=np.uint8)
    states = random.normal(size=(5, 2)).astype(np.float32)
    episode = {"observation.images.wrist": images, STATE: states}
    actions = actuon.actions(tiny / "right.actuon", episode, "--backend", backend)
    chunks = states[::2, None] + images[::2, :, 0, :2]
    np.testing.assert_array_equal(actions, chunks.reshape(-1, 2)[:5], strict=True)


def test_the_bits_are_the_same_in_every_process_and_at_any_thread_count(
    actuon, demo_bundle, episode
):
    runs = [
        actuon.actions(demo_bundle, episode, "--backend", "cpu", "--threads", threads)
        for threads in (1, 1, 2, 3, 7)
    ]
    assert len({actions.tobytes() for actions in runs}) == 1
    assert len(np.unique(runs[0], axis=0)) == 25
    exact = actuon.actions(demo_bundle, episode, "--backend", "reference")
    np.testing.assert_allclose(runs[0], exact, rtol=0, atol=2e-5)


def test_tensors_that_are_not_observations_are_ignored(actuon, demo_bundle, episode):
    extras = {"action": np.full((25, 3), np.nan), "timestamp": np.arange(7), "none": np.zeros(0)}
    plain = actuon.actions(demo_bundle, episode)
    assert actuon.actions(demo_bundle, episode | extras).tobytes() == plain.tobytes()


def test_the_report_counts_ticks_and_chunks(actuon, demo_bundle, episode, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    save_file(episode, source, metadata={"format": "np"})
    report = actuon.json("run", demo_bundle, "--episode", source, "--output", output, "--seed", 7)
    assert (report["ticks"], report["chunks"], report["output"]) == (25, 3, str(output))
    assert sorted(tmp_path.iterdir()) == [source, output]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (IMAGE, lambda x: x.astype(np.float32) / 255, ": expected uint8, got float32"),
        (IMAGE, lambda x: x.astype(np.int8), ": expected uint8, got int8"),
        (STATE, lambda x: x.astype(np.float64), ": expected float32, got float64"),
        (STATE, lambda x: x.astype(np.float16), ": expected float32, got float16"),
        (STATE, lambda x: x.astype(np.int32), ": expected float32, got int32"),
        (IMAGE, lambda x: x.transpose(0, 3, 1, 2), "(channels last), got [25, 3, 64, 64]"),
        (IMAGE, lambda x: x[:, :48], "[ticks, 64, 64, 3] (channels last), got [25, 48, 64, 3]"),
        (STATE, lambda x: x[:, :2], ": expected shape [ticks, 3], got [25, 2]"),
        (STATE, lambda x: x[0], ": expected shape [ticks, 3], got [3]"),
        (STATE, lambda x: x[0, 0], ": expected shape [ticks, 3], got []"),
        (STATE, lambda x: x[:, None], ": expected shape [ticks, 3], got [25, 1, 3]"),
        (STATE, lambda x: x[:0], ": expected at least one tick"),
        (STATE, lambda x: x[:24], " has 24"),
    ],
)
def test_a_wrong_type_or_shape_is_refused_by_name(refusal_of, episode, name, change, cause):
    message = refusal_of(save(episode | {name: np.array(change(episode[name]), order="C")}))
    assert name in message
    assert cause in message


def test_a_missing_misnamed_or_surplus_observation_is_refused(refusal_of, episode):
    image, state = episode[IMAGE], episode[STATE]
    assert f"{STATE} is missing" in refusal_of(save({IMAGE: image}))
    assert "the file holds no tensors" in refusal_of(save({}))
    misnamed = refusal_of(save({"observation.image": image, STATE: state}))
    assert f"{IMAGE} is missing; the file holds {STATE}, observation.image\n" in misnamed
    surplus = refusal_of(save(episode | {"observation.effort": state}))
    assert "observation.effort is not an input of this policy" in surplus


@pytest.mark.parametrize(("tick", "value"), [(0, np.nan), (10, np.inf), (24, -np.inf)])
def test_a_non_finite_state_is_refused_with_its_tick(refusal_of, episode, tick, value):
    episode[STATE][tick, 1] = value
    message = refusal_of(save(episode))
    assert f"tick {tick}: {STATE}" in message
    assert "finite" in message


def file_of(header, data_bytes=0):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + bytes(data_bytes)


def entry(shape=(1,), data_offsets=(0, 4), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": data_offsets}


MALFORMED = [
    (b"", "it has only 0 bytes"),
    (b"tick,state\n0,1.5\n", "not a safetensors file"),
    (struct.pack("<Q", 2**64 - 1) + b"{}", "claims a header of 18446744073709551615"),
    (file_of('{"a":'), "not a JSON object"),
    (file_of("[" * 10_000 + "]" * 10_000), "its header is not a JSON object"),
    (file_of('{"a": {}, "a": {}}'), 'names "a" twice'),
    (file_of({"a": 1}), 'a: expected "dtype" to be a string'),
    (file_of({"a": entry(shape=[-1])}, 4), 'a: expected "shape" to be a list of whole numbers'),
    (file_of({"a": entry(shape=[1.0])}, 4), '"shape" to be a list'),
    (file_of({"a": entry(shape=[2**62 + 1])}, 4), "a: its size in bytes overflows"),
    (file_of({"a": entry(shape=[2])}, 4), "a: expected 8 bytes for its type and shape, got 4"),
    (file_of({"a": entry(data_offsets=[4, 0])}, 4), "a start and an end, in that order"),
    (file_of({"a": entry(data_offsets=[4])}, 4), "a start and an end"),
    (file_of({"a": entry(data_offsets=[4, 8])}, 8), "a: expected its data to start at byte 0"),
    (file_of({"a": entry(), "b": entry()}, 4), "to start at byte 4, got 0"),
    (file_of({"a": entry()}, 3), "truncated: expected 4 bytes of tensors, got 3"),
    (file_of({"a": entry()}, 5), "expected 4 bytes of tensors, got 5"),
    (
        file_of({IMAGE: entry([1, 64, 64, 3], [0, 0], "uint8"), STATE: entry([1, 3], [0, 12])}, 12),
        'expected uint8, got "uint8"',
    ),
]


@pytest.mark.parametrize(("data", "cause"), MALFORMED, ids=[cause for _, cause in MALFORMED])
def test_a_malformed_file_is_refused(refusal_of, data, cause):
    assert cause in refusal_of(data)


def test_a_path_that_cannot_serve_is_refused(actuon, demo_bundle, episode, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    save_file(episode, source)
    for episode_path, output_path, cause in [
        (tmp_path / "absent", output, "absent: cannot open: No such file"),
        (tmp_path, output, "got a folder"),
        (source, tmp_path / "absent/out", "absent/out: No such file"),
        (source, tmp_path, "expected a regular file"),
        (source, source, "would replace the input"),
    ]:
        flags = ["--episode", episode_path, "--output", output_path]
        assert cause in actuon.refusal("run", demo_bundle, *flags)
    assert list(tmp_path.iterdir()) == [source]


def test_a_failed_write_leaves_the_old_output_whole(program, demo_bundle, episode, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    source, output = tmp_path / "in", tmp_path / "out"
    save_file(episode, source)
    output.write_text("old")
    command = [program, "run", demo_bundle, "--episode", source, "--output", output]
    result = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, check=False)
    assert result.returncode == 1
    assert b"File too large" in result.stderr
    assert output.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [source, output]
