"""Fixtures that run the real `actuon` program."""

import json
import os
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file


class Actuon:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.environment = None
        self.launcher = []

    def call(self, *arguments, status=0):
        result = subprocess.run(
            [*self.launcher, self.program, *map(str, arguments)],
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == status, result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self.call(*arguments, "--json", status=status).stdout)

    def refusal(self, *arguments, status=1):
        """The message of a call that must fail and print no result."""
        result = self.call(*arguments, status=status)
        assert result.stdout == ""
        return result.stderr

    def actions(self, bundle, episode, *flags):
        source, output = self.folder / "in.safetensors", self.folder / "out.safetensors"
        save_file(episode, source)
        self.call("run", bundle, "--episode", source, "--output", output, *flags)
        tensors = load_file(output)
        assert list(tensors) == ["action"]
        return tensors["action"]


@pytest.fixture
def actuon(program, tmp_path):
    return Actuon(program, tmp_path)


@pytest.fixture
def actuon_on_vgpu(program, tmp_path, vgpu_environment):
    actuon = Actuon(program, tmp_path)
    actuon.environment = vgpu_environment
    return actuon


@pytest.fixture
def actuon_without_gpu(actuon):
    """A real driver, where there is one, finds no device."""
    actuon.environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    return actuon


@pytest.fixture
def limits(actuon):
    """What this user may do."""
    report = actuon.json("doctor", "--backend", "cpu")
    if "sanitizer" in report["allocator"]:
        pytest.skip("a sanitizer only pretends to lock memory")
    return report["limits"]


@pytest.fixture
def unprivileged(program, tmp_path, without_privileges, limits):
    actuon = Actuon(program, tmp_path)
    actuon.launcher = without_privileges
    return actuon


@pytest.fixture(scope="session")
def tiny(build_folder, tmp_path_factory):
    """The folder of the bundles that tiny_bundles.cpp describes."""
    folder = tmp_path_factory.mktemp("tiny")
    subprocess.run([build_folder / "bin/actuon_tiny_bundles", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def traced(build_folder, tmp_path_factory):
    """The folder of the bundles that traced_bundles.cpp describes."""
    folder = tmp_path_factory.mktemp("traced")
    subprocess.run([build_folder / "bin/actuon_traced_bundles", folder], check=True)
    return folder


@pytest.fixture
def episode():
    """Two and a half chunks of observations for the demo bundle."""
    random = np.random.default_rng(0)
    return {
        "observation.images.top": random.integers(0, 256, (25, 64, 64, 3), dtype=np.uint8),
        "observation.state": random.uniform(-1, 1, (25, 3)).astype(np.float32),
    }
