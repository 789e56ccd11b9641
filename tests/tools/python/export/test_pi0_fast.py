"""pi0_fast gives LeRobot's actions, and says why where LeRobot would give zeros."""

import contextlib
import dataclasses
import functools
import json
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from lerobot.policies.pi0_fast import modeling_pi0_fast
from lerobot.processor import tokenizer_processor
from torch import nn

import actuon
from actuon import _compiler
from actuon.export import export_policy, stages
from actuon.export.fast_tokens import SETTINGS, FastTokenizer
from actuon.export.lowering import compile_trace
from actuon.export.original import Original
from actuon.export.stages import compile_original
from actuon.export.standard_cases import CASES, make_checkpoint
from actuon.export.standard_cases.pi0_fast import ACTION_TOKENIZER, action_tokenizer
from actuon.export.trace import capture
from tests.tools.python.export.helpers import LIMIT, editing_json, editing_tensors, play_on_cuda
from tests.tools.python.export.text_policies import FIXED_TASK, RELATIVE, TASKS, Exported, variant

REDUCED = CASES["pi0_fast-reduced"]
VARIANTS = {
    "plain": variant("pi0_fast", n_action_steps=3),
    "bf16": variant("pi0_fast", options={"dtype": "bf16"}, n_action_steps=3),
    "fixed task, relative, no cache, cut short": variant(
        "pi0_fast",
        options={"task": FIXED_TASK},
        use_kv_cache=False,
        max_decoding_steps=7,
        empty_cameras=1,
        **RELATIVE,
    ),
}
METHODS = ("chunk", "loop", "finish")
FLOAT32 = [name for name in VARIANTS if name != "bf16"]


@contextlib.contextmanager
def without_the_hubs_code():
    """LeRobot would fetch the class of FAST's processor, of which it reads three attributes."""

    def load(name, **_):
        settings = json.loads(Path(name, SETTINGS).read_text())
        return SimpleNamespace(bpe_tokenizer=action_tokenizer(), **settings)

    processors = SimpleNamespace(from_pretrained=load)
    with (
        mock.patch.object(modeling_pi0_fast, "AutoProcessor", processors),
        mock.patch.object(tokenizer_processor.ActionTokenizerProcessorStep, "__post_init__"),
    ):
        yield


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def export(name):
        with without_the_hubs_code():
            return Exported(VARIANTS[name], tmp_path_factory.mktemp("fast"))

    return export


@pytest.fixture
def ask(program):
    def ask(command, bundle, *flags, environment=None):
        call = [program, command, bundle, "--json", *map(str, flags)]
        return json.loads(subprocess.check_output(call, env=environment))

    return ask


def lengths_of_lerobots_sequences(case):
    policy, lengths = case.lerobot.policy, []

    def note(tokens, **sizes):
        lengths.append(int(tokens.count_nonzero()))
        return type(policy).detokenize_actions(policy, tokens, **sizes)

    lerobot = SimpleNamespace(
        reset=lambda task: (case.lerobot.reset(), lerobot.set_task(task)),
        set_task=lambda task: setattr(case.lerobot, "task", task),
        step=lambda observation, _: case.lerobot.step(observation),
    )
    with mock.patch.object(policy, "detokenize_actions", note):
        case.play(lerobot)
    return lengths


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", FLOAT32)
def test_a_bundle_gives_lerobots_actions_across_new_tasks_and_a_reset(exported, name, backend):
    case = exported(name)
    with actuon.Policy(case.bundle, backend=backend, timeout=600) as policy:
        assert case.lerobot.distance(case.play(policy), case.actions) <= LIMIT
        policy.verify()


def test_the_virtual_gpu_gives_them_too_and_stops_early(exported, vgpu_environment, tmp_path):
    case = exported("plain")
    lengths = lengths_of_lerobots_sequences(case)
    assert min(lengths) <= 17 < max(lengths) < REDUCED.settings["max_decoding_steps"]
    result = play_on_cuda(case.bundle, case.episodes, vgpu_environment, tmp_path)
    assert case.lerobot.distance(result["actions"], case.actions) <= LIMIT
    # The first token comes with the prefix.
    launches = [2 + 16 * -(-(length - 1) // 16) for length in lengths]
    assert list(filter(None, result["graph_launches"])) == launches
    assert result["faults"] == 0


def test_each_input_and_the_task_move_the_actions_by_ten_times_the_limit(exported):
    case = exported("plain")
    seen, *others = case.seen
    changes = {name: [(seen | {name: other[name]}, TASKS[0]) for other in others] for name in seen}
    changes["task"] = [(seen, task) for task in TASKS[1:]]
    usual = case.lerobot.first_chunk(seen, TASKS[0], [])
    for what, calls in changes.items():
        chunks = (case.lerobot.first_chunk(*call, []) for call in calls)
        assert any(case.lerobot.rms(chunk, usual) > 10 * LIMIT for chunk in chunks), what


def test_in_16_bits_the_cache_is_narrow_and_the_hints_give_lerobots_actions(exported, ask):
    bundle = exported("bf16").bundle
    for backend in ("cpu", "reference"):
        assert ask("verify", bundle, "--backend", backend)["max_error"] <= LIMIT
    steps = ask("inspect", bundle, "--backend", "cpu", "--steps")["steps"]
    caches = [
        (step["operator"], step["output"]["dtype"])
        for step in steps
        if step["method"] == "loop" and np.prod(step["output"]["shape"]) > 100 * 256
    ]
    assert sorted(caches) == [("copy", "bfloat16")] * 4 + [("scatter", "bfloat16")] * 4
    lookups = [step for step in steps if step["inputs"][0]["shape"] == [1, 1100, 48]]
    assert [step["output"]["dtype"] for step in lookups] == ["bfloat16"] * 2


@pytest.mark.full
def test_hints_do_not_hide_a_wrong_weight(tmp_path, output):
    make_checkpoint(REDUCED, tmp_path)

    def compile_wrongly(original, trace, *options):
        (node,) = (each for each in trace.weights if "layers_1_self_attn_v_proj" in each.name)
        wrong = dataclasses.replace(trace, weights=trace.weights | {node: trace.weights[node] / 2})
        return compile_original(original, wrong, *options)

    with (
        mock.patch.object(stages, "compile_original", compile_wrongly),
        pytest.raises(actuon.Error, match=r"test case .* expected"),
    ):
        export_policy(tmp_path, output, dtype="bf16")


def test_a_recording_replays_bit_for_bit(exported, ask, tmp_path):
    case, path = exported("plain"), tmp_path / "run.recording"
    with actuon.Policy(case.bundle, backend="cpu", record=path) as policy:
        case.play(policy)
    report = ask("replay", case.bundle, "--recording", path)
    assert (report["passed"], report["chunks"]) == (True, 5)


def test_inspect_counts_every_run_and_lists_the_checks(exported, ask):
    report = ask("inspect", exported("plain").bundle, "--backend", "cpu", "--steps")
    (loop,) = report["repeated"]
    assert (loop["method"], loop["most_runs"]) == ("loop", 35)
    steps = report["steps"]
    assert loop["steps_per_run"] == sum(step["method"] == "loop" for step in steps)
    assert report["steps_per_chunk"] == len(steps) + 34 * loop["steps_per_run"]
    assert report["flops_per_chunk"] == sum(step["flops"] * step["most_runs"] for step in steps)
    assert len(report["checks"]) == 4


def test_bench_and_report_time_and_profile_it(exported, ask, tmp_path):
    bundle, flags = exported("plain").bundle, ("--backend", "cpu", "--iterations", 1)
    steps = ask("bench", bundle, *flags, "--profile", "--trace", tmp_path / "trace")["profile"]
    assert {step["method"] for step in steps["steps"] if step["time_us"] > 0} == {*METHODS}
    assert ask("report", bundle, *flags, "--output", tmp_path / "page.html")["passed"]


@pytest.mark.full
def test_it_tunes_and_passes_its_cases_on_the_virtual_gpu(
    exported, ask, vgpu_environment, tmp_path
):
    bundle, plan = exported("bf16").bundle, tmp_path / "plan.toml"
    ask = functools.partial(ask, environment=vgpu_environment)
    ask("tune", bundle, "--output", plan, "--iterations", 1)
    assert ask("verify", bundle, "--backend", "cuda", "--plan", plan)["max_error"] <= LIMIT


@pytest.mark.full
def test_tokens_that_do_not_decode_fail_the_export_with_the_reason(tmp_path, output):
    settings = REDUCED.settings | {"validate_action_token_prefix": False}
    make_checkpoint(dataclasses.replace(REDUCED, settings=settings), tmp_path)
    with editing_tensors(tmp_path / "model.safetensors") as weights:
        (head,) = (each for name, each in weights.items() if "lm_head" in name)
        head[-1] = 2 * head[head[:, :5].norm(dim=1) > 0][-1]
    with pytest.raises(actuon.Error, match="on a test observation, .* a token that FAST reserves"):
        export_policy(tmp_path, output)


@pytest.mark.parametrize(
    ("file", "key", "value", "cause"),
    [
        ("config.json", "temperature", 0.7, "temperature: expected 0"),
        ("config.json", "max_decoding_steps", 1, "max_decoding_steps: expected at least 2"),
        ("config.json", "fast_skip_tokens", 700, "where those of actions begin"),
        (f"{ACTION_TOKENIZER}/tokenizer.json", "decoder", None, "expected a byte-level decoder"),
    ],
)
def test_a_setting_that_a_bundle_cannot_follow_is_refused(tmp_path, file, key, value, cause):
    make_checkpoint(REDUCED, tmp_path)
    with editing_json(tmp_path / file) as settings:
        settings[key] = value
    with pytest.raises(actuon.Error, match=cause):
        Original(tmp_path)


def test_without_processor_files_no_code_is_fetched_to_build_them(tmp_path):
    settings = REDUCED.settings | {"normalization_mapping": {}}
    make_checkpoint(dataclasses.replace(REDUCED, settings=settings), tmp_path)
    saved = Original(tmp_path)
    for path in tmp_path.glob("policy_*processor*"):
        path.unlink()
    with mock.patch.object(tokenizer_processor, "AutoProcessor", None):
        built = Original(tmp_path)
    seen = saved.sample(0)
    assert (built.predict_chunk(seen) == saved.predict_chunk(seen)).all()


def test_the_action_tokenizer_may_lie_in_a_folder_of_its_own(tmp_path):
    action_tokenizer().save_pretrained(tmp_path / "fast/bpe_tokenizer")
    (tmp_path / "fast" / SETTINGS).write_text('{"scale": 8, "min_token": -3}')
    loaded = FastTokenizer.load(tmp_path, "fast")
    assert (loaded.scale, loaded.min_token) == (8, -3)
    assert loaded.bpe_tokenizer.get_vocab() == action_tokenizer().get_vocab()


class Detokeniser(nn.Module):
    """The end of the policy, as a bundle of its own that takes the tokens."""

    LENGTH, HORIZON, JOINTS = 100, 6, 5

    def __init__(self, folder):
        super().__init__()
        make_checkpoint(REDUCED, folder)
        original = Original(folder)
        self.lerobot, self.bundle = SimpleNamespace(policy=original.policy), folder / "end.actuon"
        self.detokenise = functools.partial(original.recipe.detokenise, original.policy)
        compiled = compile_trace(capture(self, [torch.zeros(self.LENGTH)]), ["tokens"], "bf16")
        joints = [_compiler.Joint()] * self.JOINTS
        compiled.write(str(self.bundle), policy="test", joints=joints, actions_per_chunk=1)

    def forward(self, tokens):
        return self.detokenise(tokens.long())

    def tokens_of(self, *parts):
        """Text is PaliGemma's, and a list holds FAST's tokens."""
        policy, tokens = self.lerobot.policy, []
        text = policy._paligemma_tokenizer
        for part in (*parts, "|"):
            if isinstance(part, str):
                tokens += text.encode(part, add_special_tokens=False)
            else:
                tokens += map(policy._paligemma_tokens_to_act_tokens, part)
        return torch.tensor(tokens + tokens[-1:] * (self.LENGTH - len(tokens)))

    def ours(self, tokens):
        with actuon.Policy(self.bundle, backend="cpu") as policy:
            return policy.predict_chunk({"tokens": tokens.float().numpy()})

    def lerobots(self, tokens):
        return self.lerobot.policy.detokenize_actions(tokens, self.HORIZON, self.JOINTS).numpy()


@pytest.fixture(scope="module")
def detokeniser(tmp_path_factory):
    return Detokeniser(tmp_path_factory.mktemp("detokeniser"))


def spelling(data):
    """A token for each byte."""
    spellings = FastTokenizer(action_tokenizer(), 1, 0).spellings()
    return [spellings.index(bytes([byte])) for byte in data]


@pytest.mark.parametrize("count", [1, 11, 30, 34])
def test_coefficients_are_cut_or_padded_and_transformed_as_lerobot_does(detokeniser, count):
    random = np.random.default_rng(count)
    # Of one, two and three bytes, and runs that are one token.
    codes = np.where(random.random(count) < 0.7, 354, random.choice([0, 127, 128, 2048], count))
    codes += random.integers(0, 3, count)
    encoded = action_tokenizer().encode("".join(map(chr, codes)))
    for parts in (["Action: ", encoded], ["Action:", encoded[:1], " up Action: ", encoded[1:]]):
        tokens = detokeniser.tokens_of(*parts)
        expected = detokeniser.lerobots(tokens)
        assert expected.any() or (codes == 354).all()
        np.testing.assert_allclose(detokeniser.ours(tokens), expected, rtol=0, atol=1e-4)


def test_bytes_are_refused_exactly_if_those_that_count_are_no_utf8(detokeniser):
    random, refusals = np.random.default_rng(0), []
    pieces = [*(each.encode() for each in "a\u0162\u0800\U00010000"), b"\xc5", b"\xa2"]
    cases = [b"".join(random.choice(pieces, 3, p=[0.2] * 4 + [0.1] * 2)) for _ in range(40)]
    cases += [b"\xc0\x80", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff"]
    cases += [b"a" * 30 + b"\x80", b"a" * 29 + b"\xc5", b"\xf0\x90\x80\x80\x80"]
    for data in cases:
        tokens = detokeniser.tokens_of("Action: ", spelling(data))
        refusals.append("\ufffd" in data.decode(errors="replace")[:30])
        if refusals[-1]:
            with pytest.raises(actuon.Error, match=r"within a coefficient|hold no coefficient"):
                detokeniser.ours(tokens)
        else:
            expected = detokeniser.lerobots(tokens)
            np.testing.assert_allclose(detokeniser.ours(tokens), expected, rtol=1e-5, atol=2e-3)
    assert 10 < sum(refusals) < len(cases) - 10


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (["Action: "], "hold no coefficient"),
        (["Action: pick up"], "hold no coefficient"),
        (["Action: ", [300, -1]], "a token that FAST reserves"),
    ],
)
def test_where_lerobot_gives_zeros_there_is_no_action(detokeniser, parts, cause):
    tokens = detokeniser.tokens_of(*parts)
    assert not detokeniser.lerobots(tokens).any()
    with pytest.raises(actuon.Error, match=cause):
        detokeniser.ours(tokens)


def test_tokens_without_the_opening_are_refused(detokeniser):
    with pytest.raises(actuon.Error, match='do not begin with "Action:"'):
        detokeniser.ours(detokeniser.tokens_of("Task: ", spelling(b"a")))
