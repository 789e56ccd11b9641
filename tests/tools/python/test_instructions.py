"""Tasks and real-time chunking, from Python."""

import itertools
import time

import numpy as np
import pytest
from lerobot.configs import RTCAttentionSchedule
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.policies.rtc.modeling_rtc import RTCProcessor

import actuon
from actuon import _compiler
from tests.tools.python.instructed import LENGTH, OBSERVATION, PREVIOUS, unguided_chunk, write


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write(tmp_path_factory.mktemp("instructed") / "bundle.actuon")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_task_is_needed_and_lasts_until_another_is_taken(bundle, backend):
    policy = actuon.Policy(bundle, backend)
    assert (policy.reads_text, policy.fixed_task, policy.prompt_tokens) == (True, None, LENGTH)
    with pytest.raises(actuon.Error, match="reads text; got none"):
        policy.step(OBSERVATION)
    policy.reset(task="abc")
    np.testing.assert_array_equal(policy.predict_chunk(OBSERVATION), unguided_chunk("abc"))
    policy.set_task("c\u00e9")
    with pytest.raises(actuon.Error, match=f"at most {LENGTH} tokens, got {LENGTH + 1}"):
        policy.set_task("a" * (LENGTH + 1))
    with pytest.raises(actuon.Error, match=f"at most {policy.max_task_bytes} bytes"):
        policy.reset(task="a" * (policy.max_task_bytes + 1))
    policy.reset()
    np.testing.assert_array_equal(policy.predict_chunk(OBSERVATION), unguided_chunk("c\u00e9"))


def test_a_fixed_task_needs_no_setting_and_allows_no_other(tmp_path):
    policy = actuon.Policy(write(tmp_path / "fixed.actuon", fixed_task="ba"), "cpu")
    assert policy.fixed_task == "ba"
    with pytest.raises(actuon.Error, match='expected "ba", to which this bundle is fixed'):
        policy.set_task("ab")
    np.testing.assert_array_equal(policy.predict_chunk(OBSERVATION), unguided_chunk("ba"))


def test_a_policy_without_text_or_guidance_says_so(demo_policy):
    assert not demo_policy.reads_text
    assert demo_policy.fixed_task is demo_policy.real_time_chunking is None


@pytest.mark.parametrize("schedule", RTCAttentionSchedule)
@pytest.mark.parametrize("horizon", [1, 7, LENGTH, LENGTH + 5])
def test_the_weights_are_lerobots(bundle, schedule, horizon):
    control = actuon.Control(
        guidance_schedule=schedule.name.lower(), guidance_horizon=horizon, max_guidance_weight=1
    )
    policy = actuon.Policy(bundle, "cpu", control=control)
    policy.set_task("a")
    processor = RTCProcessor(RTCConfig(prefix_attention_schedule=schedule))
    for left, delay in itertools.product(range(LENGTH + 1), [*range(LENGTH + 2), 2**63]):
        chunk = policy.predict_chunk(OBSERVATION, None, np.ones((left, 2), np.float32), delay)
        expected = processor.get_prefix_weights(delay, min(horizon, left), LENGTH).numpy()
        np.testing.assert_allclose(chunk[:, 1], expected, rtol=0, atol=2e-7)
        np.testing.assert_array_equal(chunk[:, 1] == 0, expected == 0)


def test_the_settings_come_from_the_bundle_or_a_file(bundle, tmp_path):
    policy = actuon.Policy(bundle, "cpu")
    assert policy.real_time_chunking == actuon.RealTimeChunking("zeros", 5, 4.0)
    assert policy.verify().max_error == 0

    settings = tmp_path / "robot.toml"
    settings.write_text(
        '[control]\nreal_time_chunking = true\nguidance_schedule = "ones"\n'
        "guidance_horizon = 3\nmax_guidance_weight = 0.5\n"
    )
    policy = actuon.Policy(bundle, "cpu", control=settings)
    assert policy.real_time_chunking == actuon.RealTimeChunking("ones", 3, 0.5)
    policy.set_task("a")
    chunk = policy.predict_chunk(OBSERVATION, previous=PREVIOUS)
    np.testing.assert_array_equal(chunk[:, 1], [1, 2, 3] + [0] * (LENGTH - 3))


@pytest.mark.parametrize("wanted", [None, True, False])
def test_asynchronous_chunks_are_guided_unless_that_is_off(bundle, wanted):
    control = actuon.Control(asynchronous=True, real_time_chunking=wanted, guidance_schedule="ones")
    policy = actuon.Policy(bundle, "cpu", control=control, timeout=1e6)
    policy.set_task("a")
    observation = {"observation.state": np.ones(2, np.float32)}
    started = 0
    seen = []
    for tick in range(100):
        step = policy.step_at(tick, observation)
        seen += [] if step.action is None else [step.action[1]]
        started += step.started_chunk
        while policy.counters().chunks < started:
            time.sleep(0.001)
    assert (max(seen) > 1) == (wanted is not False)


@pytest.mark.parametrize(
    ("option", "value", "written"),
    [
        ("real_time_chunking", 1, "1"),
        ("guidance_schedule", "cosine", '"cosine"'),
        ("guidance_horizon", 0, "0"),
        ("max_guidance_weight", 0.0, "0.0"),
        ("max_guidance_weight", float("inf"), "inf"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(bundle, tmp_path, option, value, written):
    settings = tmp_path / "robot.toml"
    settings.write_text(f"[control]\n{option} = {written}\n")
    for control in (actuon.Control(**{option: value}), settings):
        with pytest.raises(actuon.Error, match=f"{option}: expected"):
            actuon.Policy(bundle, "cpu", control=control)


def test_the_builder_refuses_text_and_guidance_that_do_not_fit_its_program(tmp_path):
    def refusal(with_prompt, **options):
        builder = _compiler.Builder()
        builder.set_source("node", "aten.test")
        chunk = builder.input("x", "vector", [2, 1])
        if with_prompt:
            builder.prompt(LENGTH)
            with pytest.raises(_compiler.Error, match="prompt: expected one call"):
                builder.prompt(LENGTH)
        contents = {"policy": "test", "joints": [_compiler.Joint()], "actions_per_chunk": 1}
        with pytest.raises(_compiler.Error) as error:
            builder.compile(chunk).write(str(tmp_path / "bundle"), **contents, **options)
        return str(error.value)

    assert "got 0 bytes and a prompt" in refusal(True)
    assert "got 4 bytes and no prompt" in refusal(False, text=b"text")
    assert "without guidance" in refusal(False, guidance=_compiler.GuidanceSettings())
    assert "NUL" in refusal(False, fixed_task="a\0b")
