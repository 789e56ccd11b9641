import logging
import shutil

import pytest

from actuon.export import export_policy
from actuon.export.standard_cases import make_checkpoint
from tests.tools.python.export.helpers import TINY

# pytest gives a handler to each logger that does not propagate, and with a handler on this one
# PyTorch spends seconds describing every trace.
logging.getLogger("torch.__trace").propagate = True


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    make_checkpoint(TINY, folder)
    return folder


@pytest.fixture(scope="session")
def tiny_bundle(tiny_checkpoint, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("tiny-bundle") / "tiny.actuon"
    export_policy(tiny_checkpoint, bundle)
    return bundle


@pytest.fixture
def checkpoint(tiny_checkpoint, tmp_path):
    """A copy that the test may change."""
    return shutil.copytree(tiny_checkpoint, tmp_path / "checkpoint")


@pytest.fixture
def output(tmp_path):
    """A bundle's path, in an empty folder."""
    (tmp_path / "output").mkdir()
    return tmp_path / "output/policy.actuon"
