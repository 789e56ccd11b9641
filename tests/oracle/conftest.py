"""Imports the oracle's tests only beside the pinned tosa-tools, and otherwise says why not."""

import sys

import pytest

from tests.oracle import release

FIGURES = pytest.StashKey[list[str]]()


class WithoutTheOracle(pytest.Module):
    def collect(self):
        if release.installed() is None:
            pytest.skip("tosa-tools has an environment of its own: run ./dev oracle")
        raise self.CollectError(
            f"version mismatch: expected tosa-tools {release.PINNED}, found {release.installed()} "
            f"in {sys.prefix}; ./dev oracle installs the pinned release if that folder is removed"
        )


def pytest_pycollect_makemodule(module_path, parent):
    if release.installed() == release.PINNED:
        return None
    return WithoutTheOracle.from_parent(parent, path=module_path)


def pytest_report_header():
    return f"tosa-tools: {release.installed()}, pinned at {release.PINNED}"


@pytest.fixture
def report(request):
    """Takes a line of figures, which is printed after the tests."""
    return request.config.stash.setdefault(FIGURES, []).append


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(FIGURES, []):
        terminalreporter.write_line(line)
