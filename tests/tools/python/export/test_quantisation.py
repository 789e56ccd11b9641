"""int8 weights: which are quantised, what the bundle holds, and the error that export reports."""

import numpy as np
import pytest
import torch
from torch import nn

import actuon
from actuon.export import export_policy
from actuon.export.cli import main
from actuon.export.loops import repeat
from actuon.export.lowering import compile_trace
from actuon.export.original import Original
from actuon.export.packed import Packed
from actuon.export.quantisation import Quantisation, quantised
from actuon.export.standard_cases import make_observation
from actuon.export.trace import capture
from tests.tools.compiler.test_builder import write
from tests.tools.python.export.helpers import LIMIT, TINY, LeRobot


def test_each_row_is_within_half_its_scale_and_quantising_again_changes_nothing():
    matrix = torch.randn(3000, 200, generator=torch.Generator().manual_seed(0))
    matrix *= torch.logspace(-20, 20, len(matrix))[:, None]
    matrix[5] = 0
    once = quantised(matrix)
    assert ((once.widened() - matrix).abs() <= 0.5001 * once.scales).all()
    assert set(once.elements.abs().amax(1).tolist()) == {0, 127}
    assert torch.equal(once.widened().double(), once.elements.double() * once.scales.double())
    assert torch.equal(quantised(once.widened()).widened(), once.widened())


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(50, 16)
        self.modulation = nn.Linear(8, 16)
        self.layer = nn.Linear(16, 16)

    def forward(self, tokens):
        def step(sample, time):
            return torch.tanh(
                self.layer(sample) + self.modulation(time) + self.words(tokens.long())
            )

        return repeat(step, torch.zeros(3, 16), torch.linspace(-1, 1, 32).reshape(4, 8))


def test_what_each_chunk_reads_is_bytes_and_what_depends_on_the_step_alone_stays_exact(tmp_path):
    module, tokens = Denoiser().requires_grad_(False), torch.tensor([3.0, 49.0, 0.0])
    exact = module(tokens)
    quantisation = Quantisation(module, capture(module, [tokens]))
    packed = {name for name, weight in module.named_parameters() if isinstance(weight, Packed)}
    assert packed == {"words.weight", "layer.weight"}
    with quantisation.undone():
        assert torch.equal(module(tokens), exact)
    assert (module(tokens) - exact).abs().max() > 10 * LIMIT

    compiled = compile_trace(quantisation.trace, ["x"], weights="int8")
    assert compiled.constant_bytes["uint8"] == quantisation.count == 50 * 16 + 16 * 16
    for backend in ("reference", "cpu"):
        with actuon.Policy(write(compiled, tmp_path / "bundle", 16), backend) as policy:
            chunk = policy.predict_chunk({"x": tokens.numpy()})
        np.testing.assert_allclose(chunk, module(tokens), atol=2e-6)


def test_a_bundle_matches_lerobot_on_dequantised_weights_and_records_its_error(
    tiny_checkpoint, tiny_bundle, output
):
    lines = []
    export_policy(tiny_checkpoint, output, weights="int8", progress=lines.append)
    assert any("MB of uint8" in line for line in lines)
    assert any("against the original weights: largest error" in line for line in lines)
    assert output.stat().st_size < tiny_bundle.stat().st_size

    lerobot, policy = LeRobot(tiny_checkpoint), actuon.Policy(output, backend="cpu")
    seen = list(map(Original(tiny_checkpoint).sample, range(8)))
    error = max(lerobot.distance(policy.predict_chunk(x), lerobot.predict_chunk(x)) for x in seen)
    assert policy.metadata["weights"] == "int8"
    assert float(policy.metadata["int8_max_error"]) == pytest.approx(error, rel=0.01)
    assert 10 * LIMIT < float(policy.metadata["int8_rms_error"]) < error

    # The decoder's self-attention reads only constants, and the table of positions is not indexed.
    for name, weight in lerobot.policy.named_parameters():
        if weight.ndim == 2 and not any(
            part in name for part in ("decoder.layers.0.self_attn", "pos_embed", "latent", "vae")
        ):
            weight.data = quantised(weight).widened()
    observation = make_observation(TINY, seed=11)
    chunk = policy.predict_chunk(observation)
    assert lerobot.distance(chunk, lerobot.predict_chunk(observation)) <= LIMIT


def test_int8_weights_go_with_16_bits(tiny_checkpoint, output):
    arguments = [f"--policy.path={tiny_checkpoint}", f"--output={output}", "--dtype=fp16"]
    assert main([*arguments, "--weights=int8"]) == 0
    assert actuon.Policy(output, backend="reference").verify().cases == 2


def test_an_error_above_the_limit_is_refused_and_leaves_no_file(tiny_checkpoint, output, capsys):
    arguments = [f"--policy.path={tiny_checkpoint}", f"--output={output}", "--weights=int8"]
    assert main([*arguments, "--max-error=1e-4"]) == 1
    assert "expected at most 0.0001" in capsys.readouterr().err
    assert list(output.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": "int4"}, "weights: expected 'int8'"),
        ({"max_error": 0.1}, "max_error: expected none without int8"),
        ({"weights": "int8", "max_error": 0}, "max_error: expected a positive number"),
        ({"weights": "int8", "max_error": np.nan}, "max_error: expected a positive number"),
    ],
)
def test_a_wrong_option_is_refused(output, options, cause):
    with pytest.raises(actuon.Error, match=cause):
        export_policy("checkpoint", output, **options)
    with pytest.raises(SystemExit, match="2"):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        main(["--policy.path=checkpoint", f"--output={output}", *flags])
