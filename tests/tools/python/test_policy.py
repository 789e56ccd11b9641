"""Opening, stepping, verifying and closing a policy."""

import pickle
import shutil
from importlib import metadata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import actuon
from tests.tools.python.observations import CAMERA, STATE, observe, play


def test_the_signature_describes_the_demo(demo_policy):
    assert demo_policy.policy_type == "act"
    assert dict(demo_policy.inputs) == {
        STATE: actuon.Feature(STATE, (3,), "float32", None),
        CAMERA: actuon.Feature(CAMERA, (64, 64, 3), "uint8", "rgb8"),
    }
    assert demo_policy.outputs["action"].shape == (demo_policy.chunk_length, 3)
    assert [joint.spread > 0 for joint in demo_policy.joints] == [True] * 3
    assert len(bytes.fromhex(demo_policy.content_id)) == 16
    assert (demo_policy.backend, demo_policy.backend_reason) == ("cpu", "requested")


def test_the_signature_is_read_only(demo_policy):
    with pytest.raises(AttributeError):
        demo_policy.chunk_length = 1
    with pytest.raises(AttributeError):
        demo_policy.inputs[STATE].shape = (4,)
    with pytest.raises(TypeError):
        demo_policy.inputs["other"] = None
    with pytest.raises(TypeError):
        demo_policy.metadata["key"] = "value"


def test_the_package_and_the_runtime_have_one_version():
    assert actuon.__version__ == metadata.version("actuon")


def test_steps_play_a_chunk_and_then_compute_the_next(demo_policy):
    count = demo_policy.actions_per_chunk
    chunks = [demo_policy.predict_chunk(observe(tick))[:count] for tick in (0, count)]
    actions = play(demo_policy, range(2 * count))
    assert actions.dtype == np.float32
    assert_array_equal(actions, np.concatenate(chunks))
    assert not np.array_equal(*chunks)


def test_predicting_a_chunk_leaves_the_planned_actions(demo_policy):
    expected = play(demo_policy, range(3))
    demo_policy.reset()
    demo_policy.step(observe(0))
    demo_policy.predict_chunk(observe(99))
    assert_array_equal(play(demo_policy, range(1, 3)), expected[1:])


def test_reset_starts_the_episode_again(demo_policy):
    first = play(demo_policy, range(3))
    demo_policy.reset(seed=np.uint64(2**64 - 1))
    assert_array_equal(play(demo_policy, range(3)), first)


def test_the_thread_count_changes_no_bit(demo_policy, demo_bundle):
    threaded = actuon.Policy(str(demo_bundle), backend="cpu", threads=3)
    assert_array_equal(threaded.predict_chunk(observe()), demo_policy.predict_chunk(observe()))


def test_the_reference_backend_agrees_with_the_cpu(demo_policy, demo_bundle):
    reference = actuon.Policy(demo_bundle, backend="reference")
    difference = reference.predict_chunk(observe()) - demo_policy.predict_chunk(observe())
    assert_allclose(difference / [joint.spread for joint in demo_policy.joints], 0, atol=2e-5)


def test_verify_reports_and_leaves_the_episode(demo_policy):
    expected = play(demo_policy, range(3))
    demo_policy.reset()
    demo_policy.step(observe(0))
    report = demo_policy.verify()
    assert 0 < report.cases <= report.calls
    assert 0 < report.max_error <= report.tolerance
    assert_array_equal(play(demo_policy, range(1, 3)), expected[1:])


def test_verify_can_close_the_policy_before_it_opens_a_second_model(demo_bundle):
    policy = actuon.Policy(demo_bundle, backend="cpu")
    assert policy.verify(close=True).cases > 0
    with pytest.raises(actuon.Error, match="closed"):
        policy.step(observe(0))


def test_verify_follows_a_relative_path_after_a_change_of_folder(
    demo_bundle, tmp_path, monkeypatch
):
    monkeypatch.chdir(demo_bundle.parent)
    policy = actuon.Policy(demo_bundle.name, backend="cpu")
    monkeypatch.chdir(tmp_path)
    assert policy.verify().cases > 0


def test_a_file_that_is_overwritten_stops_verify_but_not_the_policy(demo_bundle, tmp_path):
    path = shutil.copy(demo_bundle, tmp_path)
    policy = actuon.Policy(path, backend="cpu")
    expected = policy.predict_chunk(observe())
    (tmp_path / demo_bundle.name).write_bytes(b"")
    with pytest.raises(actuon.Error, match=demo_bundle.name):
        policy.verify()
    assert_array_equal(policy.predict_chunk(observe()), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": 3}, "path: expected a str or a Path, got int"),
        ({"path": "arm\0.actuon"}, "path: expected no NUL"),
        ({"path": "absent.actuon"}, "absent.actuon.*No such file"),
        ({"path": "absent\udcff.actuon"}, r"absent\\xff.actuon"),
        ({"backend": "gpu"}, "expected one of auto, cuda, cpu, reference, got 'gpu'"),
        ({"threads": 0}, "threads: expected 1 to .* got 0"),
        ({"threads": 1.5}, "threads: expected an integer, got float"),
        ({"threads": 100_000}, "100000"),
        ({"timeout": 0}, "timeout: expected above 0"),
        ({"timeout": float("nan")}, "timeout: .* got nan"),
        ({"timeout": "1"}, "timeout: expected a number of seconds, got str"),
    ],
)
def test_a_wrong_option_is_named(demo_bundle, options, message):
    with pytest.raises(actuon.Error, match=message):
        actuon.Policy(**{"path": demo_bundle, "backend": "cpu", **options})


def test_a_damaged_bundle_is_refused(demo_bundle, tmp_path):
    content, path = bytearray(demo_bundle.read_bytes()), tmp_path / "damaged.actuon"
    path.write_bytes(content[:-100])
    with pytest.raises(actuon.Error, match="truncated"):
        actuon.Policy(path, backend="cpu")

    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(actuon.Error, match="checksum"):
        actuon.Policy(path, backend="cpu")


ONES = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda policy: policy.reset(seed=-1), "seed: expected 0 to .* got -1"),
        (lambda policy: policy.reset(seed=2**64), "seed: expected 0 to"),
        (lambda policy: policy.reset("pick"), "seed: expected an integer, got str"),
        (lambda policy: policy.reset(task="pick"), "reads no text"),
        (lambda policy: policy.set_task("pick"), "reads no text"),
        (lambda policy: policy.set_task(b"pick"), "task: expected a str, got bytes"),
        (lambda policy: policy.set_task("pi\0ck"), "task: expected text without NUL"),
        (lambda policy: policy.step(observe(), noise=ONES), "noise: expected a list"),
        (lambda policy: policy.step(observe(), [np.ones(2)]), r"noise\[0\]: .* got float64"),
        (lambda policy: policy.step(observe(), noise=[ONES]), "draw"),
        (lambda policy: policy.predict_chunk(observe(), previous=ONES.T), r"\(steps, 3\)"),
        (lambda policy: policy.predict_chunk(observe(), previous=ONES), "real-time chunking"),
        (lambda policy: policy.predict_chunk(observe(), delay=1), "real-time chunking"),
        (lambda policy: policy.predict_chunk(observe(), delay=-1), "delay: expected 0 to"),
    ],
)
def test_a_wrong_argument_is_named_and_the_episode_goes_on(demo_policy, call, message):
    expected = play(demo_policy, range(3))
    demo_policy.reset()
    demo_policy.step(observe(0))
    with pytest.raises(actuon.Error, match=message):
        call(demo_policy)
    assert_array_equal(play(demo_policy, range(1, 3)), expected[1:])


@pytest.mark.parametrize(
    "call",
    [
        lambda policy: policy.reset(),
        lambda policy: policy.set_task("pick"),
        lambda policy: policy.step(observe()),
        lambda policy: policy.predict_chunk(observe()),
        lambda policy: policy.verify(),
    ],
)
def test_a_closed_policy_says_so(demo_bundle, call):
    with actuon.Policy(demo_bundle, backend="cpu", threads=2) as policy:
        pass
    policy.close()
    with pytest.raises(actuon.Error, match="the policy is closed"):
        call(policy)
    assert policy.policy_type == "act"


def test_an_error_can_be_sent_to_another_process():
    error = pickle.loads(pickle.dumps(actuon.Error("cause")))
    assert (type(error), str(error)) == (actuon.Error, "cause")
