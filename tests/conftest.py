"""Fixtures for every Python test. ACTUON_BUILD names the build folder (default: build/host)."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("full"):
        return
    for item in items:
        if item.get_closest_marker("full"):
            item.add_marker(pytest.mark.skip(reason="slow: it runs with --full"))


def existing(path):
    if not path.exists():
        pytest.fail(f"{path} is missing: run ./dev build, or set ACTUON_BUILD", pytrace=False)
    return path


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(scope="session")
def build_folder():
    return existing(ROOT / os.environ.get("ACTUON_BUILD", "build/host"))


@pytest.fixture(scope="session")
def program(build_folder):
    """The `actuon` program."""
    return existing(build_folder / "bin/actuon")


@pytest.fixture(scope="session")
def demo_bundle():
    return ROOT / "tools/examples/demo/arm.actuon"


@pytest.fixture(scope="session")
def diffusion_bundle():
    """The demo's other policy, which has a history and draws noise."""
    return ROOT / "tools/examples/demo/arm-diffusion.actuon"


@pytest.fixture
def vgpu_environment(build_folder):
    """The environment of a child process whose CUDA driver is the virtual GPU."""
    folder = build_folder / "vgpu"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("the virtual GPU was not built: it needs nvcc")
    search_path = filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")])
    return {**os.environ, "LD_LIBRARY_PATH": ":".join(search_path)}


@pytest.fixture(scope="session")
def without_privileges():
    """What comes before a command that may neither lock much memory nor raise its priority."""
    limits = ["prlimit", "--memlock=65536", "--rtprio=0"]
    if os.geteuid() != 0:
        return limits
    return [*limits, "setpriv", "--inh-caps=-all", "--bounding-set=-ipc_lock,-sys_nice"]
