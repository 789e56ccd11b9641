"""The package as pip installs it on Python 3.10, outside the checkout.

It is compiled once: the working tree gives a source distribution, that becomes a git repository,
pip installs from its URL, and the wheel that pip built goes into a second environment.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import actuon
from tests.tools.python.observations import observe

# That of Ubuntu 22.04, and so of JetPack 6.
OLDEST_NUMPY = "numpy==1.21.5"
STALE_MODULE = "tools/python/actuon/_runtime.cpython-39-x86_64-linux-gnu.so"


@dataclass
class Environment:
    folder: Path

    @classmethod
    def create(cls, python, folder):
        subprocess.run([python, "-m", "venv", folder], check=True)
        return cls(folder)

    def run(self, *command, status=0, cwd=None, variables=None):
        """As after `activate`, in a folder that is not the checkout. Gives all that it prints."""
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=inherited | {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"} | (variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3600,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def pip(self, *arguments, **options):
        return self.run("pip", "--disable-pip-version-check", *arguments, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("installing")


@pytest.fixture(scope="module")
def oldest_python(repository):
    script = 'root=$1; source "$root/tools/dev/setup.sh"; find_oldest_python'
    found = subprocess.run(["bash", "-c", script, "-", repository], capture_output=True, text=True)
    if found.returncode != 0:
        pytest.skip("there is no Python 3.10 with its headers: ./dev test installs one")
    return found.stdout.strip()


@pytest.fixture(scope="module")
def sources(repository, oldest_python, folder):
    """The source distribution, unpacked."""
    builder = Environment.create(oldest_python, folder / "builder")
    builder.pip("install", "build")
    builder.run("python", "-m", "build", "--sdist", "--outdir", folder, repository)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def git_url(sources, folder):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    clone = shutil.copytree(sources, folder / "clone", ignore=shutil.ignore_patterns("PKG-INFO"))
    (clone / STALE_MODULE).write_text("built for another Python")
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in ("init --quiet", "add --force .", "commit --quiet --no-gpg-sign --message=."):
        subprocess.run([*git, *command.split()], check=True)
    # pip keeps the wheel only of a URL that names a commit.
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    return f"git+{clone.as_uri()}@{commit}"


@pytest.fixture(scope="module")
def from_git(oldest_python, git_url, build_folder, folder):
    # Libraries that the main build had to download are not downloaded again.
    downloads = {path.name.removesuffix("-src"): path for path in build_folder.glob("_deps/*-src")}
    options = [f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}={at}" for name, at in downloads.items()]
    options += ["-DACTUON_CUDA=OFF", "-DCMAKE_CXX_FLAGS_RELEASE=-O0"]
    options += [] if "mimalloc" in downloads else ["-DACTUON_MIMALLOC=OFF"]
    variables = {"SKBUILD_CMAKE_ARGS": ";".join(options), "SKBUILD_BUILD_DIR": "build"}
    if shutil.which("ccache"):
        # Paths within pip's temporary clone are then the same at each run.
        variables |= {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_NOHASHDIR": "1"}
        variables |= {"CCACHE_BASEDIR": str(folder), "TMPDIR": str(folder)}
    environment = Environment.create(oldest_python, folder / "from-git")
    variables |= {"PIP_CACHE_DIR": str(folder / "cache"), "PIP_NO_CACHE_DIR": ""}
    environment.pip("install", git_url, variables=variables)
    return environment


@pytest.fixture(scope="module")
def wheel(from_git, folder):
    (built,) = folder.glob("cache/wheels/**/actuon-*.whl")
    return built


@pytest.fixture(scope="module")
def from_wheel(oldest_python, wheel, folder):
    environment = Environment.create(oldest_python, folder / "from-wheel")
    environment.pip("install", wheel, OLDEST_NUMPY)
    return environment


@pytest.fixture(params=["from_git", "from_wheel"])
def installed(request):
    return request.getfixturevalue(request.param)


def test_the_source_distribution_has_only_what_a_wheel_needs(sources):
    files = [path.relative_to(sources) for path in sources.rglob("*") if path.is_file()]
    assert {file.parts[0] for file in files} == {
        *("CMakeLists.txt", "LICENSE", "NOTICE", "PKG-INFO", "README.md", "pyproject.toml"),
        *("backends", "cmake", "core", "platform", "tools"),
    }
    assert {file.suffix for file in files}.isdisjoint({".so", ".pyc", ".actuon"})
    # The build below leaves CUDA out, and so would not miss these.
    assert {".cu", ".cuh"} <= {file.suffix for file in files}


def test_the_wheel_has_the_package_its_types_and_no_stale_module(wheel, repository):
    with zipfile.ZipFile(wheel) as opened:
        names = {name for name in opened.namelist() if name.startswith("actuon/")}
    root = repository / "tools/python"
    package = [path for path in root.glob("actuon/**/*") if path.suffix in (".py", ".pyi")]
    built = {name for name in names if name.endswith(".so")}
    assert names - built == {"actuon/py.typed", *(str(path.relative_to(root)) for path in package)}
    assert sorted(name.partition("-310-")[0] for name in built) == [
        "actuon/_compiler.cpython",
        "actuon/_runtime.cpython",
    ]


def test_only_numpy_comes_with_it(installed):
    listed = json.loads(installed.pip("list", "--format=json"))
    assert {each["name"] for each in listed} - {"pip", "setuptools"} == {"actuon", "numpy"}


def test_the_program_is_on_the_path_and_runs_the_demo(installed, demo_bundle):
    assert installed.run("sh", "-c", "command -v actuon") == f"{installed.folder}/bin/actuon\n"
    installed.run("actuon", "verify", demo_bundle, "--backend", "cpu")


def test_python_gives_the_same_action_as_in_the_checkout(installed, demo_policy, demo_bundle):
    observation = observe(0)
    np.savez(installed.folder / "observation.npz", **observation)
    script = """
    import sys, actuon, numpy
    assert actuon.__file__.startswith(sys.prefix)
    with actuon.Policy(sys.argv[1], backend="cpu") as policy:
        print(policy.step(dict(numpy.load("observation.npz"))).tolist())
    """
    printed = installed.run("python", "-W", "error", "-c", textwrap.dedent(script), demo_bundle)
    np.testing.assert_allclose(json.loads(printed), demo_policy.step(observation), atol=1e-6)


def test_without_its_extra_the_exporter_helps_and_says_what_to_install(installed):
    assert "example" in installed.run("actuon-export", "--help")
    assert {"act", "smolvla"} <= set(installed.run("actuon-export", "--list").split())
    refusal = installed.run("actuon-export", "--policy.path", ".", "--output", "out", status=1)
    assert "pip install 'actuon[export]'" in refusal
    assert "Traceback" not in refusal
    refusal = installed.run("python", "-c", "import actuon; actuon.export(print, ())", status=1)
    assert "actuon.Error: actuon.export needs PyTorch" in refusal
    assert "pip install 'actuon[torch]'" in refusal


def test_pip_says_that_the_export_extra_needs_a_newer_python(from_wheel, wheel):
    refusal = from_wheel.pip("install", "--dry-run", f"{wheel}[export]", status=1)
    assert "lerobot" in refusal
    assert "Requires-Python >=3.12" in refusal


def test_a_type_checker_sees_both_meanings_of_export(from_git):
    script = """\
    import actuon.export
    import numpy as np
    from actuon.export import Bundle, export_policy

    bundle: Bundle = actuon.export(abs, (1,), frame_rate=50).save("walk.actuon")
    action = actuon.Policy(bundle, threads=2).step({"x": np.zeros(3, np.float32)})
    export_policy("checkpoint", "act.actuon")
    actuon.export.export_policy("checkpoint", "act.actuon")
    actuon.export(abs, (1,), frame_rate="fast")  # wrong
    actuon.export.export_policy(7, "act.actuon")  # wrong
    actuon.Policy(bundle, threads="two")  # wrong
    length: str = actuon.Policy(bundle).chunk_length  # wrong
    """
    (from_git.folder / "user.py").write_text(textwrap.dedent(script))
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-version=3.10", "--output=json"]
    printed = from_git.run(*mypy, "--python-executable=bin/python", "user.py", status=1)
    wrong = [at for at, line in enumerate(script.splitlines(), 1) if line.endswith("# wrong")]
    assert [json.loads(line)["line"] for line in printed.splitlines()] == wrong, printed


def test_the_version_is_the_runtimes(wheel):
    assert wheel.name.startswith(f"actuon-{actuon.__version__}-cp310-")
