"""The demo's policies, from raw pixels to joint targets, on TOSA and on the reference backend."""

import numpy as np
import pytest

from tests.oracle.policies import Recording

# In normalised action units: what docs/export.md promises of a float32 bundle beside LeRobot.
LIMIT = 2e-5


@pytest.fixture(scope="module")
def act(build_folder, demo_bundle):
    return Recording(build_folder, demo_bundle)


@pytest.fixture(scope="module")
def diffusion(build_folder, diffusion_bundle):
    return Recording(build_folder, diffusion_bundle)


@pytest.mark.parametrize("policy", ["act", "diffusion"])
def test_every_chunk_agrees_with_tosa(request, report, policy):
    errors = list(request.getfixturevalue(policy).errors())
    report(f"{policy}: {len(errors)} chunks, largest error {np.max(errors):.2g}")
    assert np.max(errors) <= LIMIT


def test_a_stale_input_is_caught(act):
    inputs = act.blobs("write")
    assert len(inputs) == 2, "the camera and the joints"
    for buffer, (first, *_) in inputs.items():
        assert max(act.errors({buffer: first})) > 10 * LIMIT


def test_a_first_layer_whose_weights_are_off_by_a_hundredth_is_caught(act):
    first = next(record for record, _ in act.events if record.get("operator") == "convolution")
    buffer = first["views"][1]["buffer"]
    weights = np.frombuffer(act.blobs("constant")[buffer][0], np.float32)
    wrong = (weights * np.float32(1.01)).tobytes()
    assert max(act.errors({buffer: wrong})) > 10 * LIMIT
