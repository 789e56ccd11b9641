import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

# Imported here, the two plugins come from their sources. A command finds them installed.
SOURCES = [
    Path(__file__).parents[3] / "tools/lerobot_policy_actuon",
    Path(__file__).with_name("simulated"),
]
sys.path[:0] = [str(SOURCES[0] / "src"), str(SOURCES[1])]


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A folder into which each plugin's wheel is unpacked, which is all that installing it does."""
    folder = tmp_path_factory.mktemp("installed")
    for source in SOURCES:
        copy = tmp_path_factory.mktemp("source") / source.name
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns("build", "*.egg-info"))
        build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
        subprocess.run([sys.executable, "-c", build], cwd=copy, check=True)
        [wheel] = copy.glob("dist/*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    return folder


def _exported(name):
    @pytest.fixture(scope="session", name=name)
    def fixture(tmp_path_factory):
        from tests.tools.lerobot_policy_actuon import policies

        return getattr(policies, name)(tmp_path_factory.mktemp(name))

    return fixture


act, diffusion, smolvla = map(_exported, ("act", "diffusion", "smolvla"))
