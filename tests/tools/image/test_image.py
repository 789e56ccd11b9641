"""Deployment images of this machine's program, installed into a folder with a mock systemctl."""

import os
import shlex
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from tests.cmake.sdk import run

SYSTEMCTL = """#!/bin/sh
echo "$*" >>"$DESTDIR/systemctl.log"
[ "$1" != is-active ] || { echo "${STATE:-inactive}"; exit 3; }
"""


@pytest.fixture
def pack(repository, program, demo_bundle, tmp_path):
    def call(*flags, bundle=demo_bundle, output="image.tar", settings=None, status=0):
        if settings is not None:
            (tmp_path / "robot.toml").write_text(settings)
            flags = (*flags, "--settings", tmp_path / "robot.toml")
        tool = [sys.executable, repository / "tools/image/pack_image.py", "--program", program]
        result = run(
            *tool,
            "--checker",
            program,
            "--bundle",
            bundle,
            "--output",
            tmp_path / output,
            *flags,
            status=status,
        )
        return result.stderr if status else tmp_path / output

    return call


def unpack(image):
    with tarfile.open(image) as tar:
        tar.extractall(image.parent, filter="tar")
        return image.parent / tar.getnames()[0]


def lines_of(unit, key):
    return [
        line.partition("=")[2]
        for line in unit.read_text().splitlines()
        if line.startswith(f"{key}=")
    ]


class Board:
    def __init__(self, root):
        self.root = root
        self.current = root / "opt/actuon/current"
        (root / "bin").mkdir(parents=True)
        (root / "bin/systemctl").write_text(SYSTEMCTL)
        (root / "bin/systemctl").chmod(0o755)

    def deploy(self, folder, command, status=0, **variables):
        variables |= {"DESTDIR": self.root, "PATH": f"{self.root / 'bin'}:{os.environ['PATH']}"}
        variables |= {"CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
        return run(folder / "deploy", command, status=status, env=variables)

    def bundle(self):
        return (self.current / "policy.actuon").read_bytes()


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path / "board")


@pytest.mark.parametrize("name", ["image.tar", "image.tar.gz"])
def test_two_builds_of_an_image_are_the_same_bytes(pack, demo_bundle, tmp_path, name):
    first = pack(output=name, settings="threads = 2").read_bytes()
    copy = Path(shutil.copy(demo_bundle, tmp_path / "another name.actuon"))
    copy.chmod(0o700)
    os.utime(copy, (1e9, 1e9))
    assert pack(bundle=copy, output=f"second-{name}", settings="threads = 2").read_bytes() == first
    assert pack(output=name, settings="threads = 3").read_bytes() != first
    with tarfile.open(tmp_path / name) as tar:
        assert {(entry.mtime, entry.uid, entry.uname) for entry in tar} == {(0, 0, "")}


@pytest.mark.parametrize(
    ("flags", "settings", "backend"),
    [
        ([], None, "cuda"),
        ([], 'backend = "auto"', "cuda"),
        ([], '\ufeffbackend = "cpu"\r\n', "cpu"),
        (["--backend", "cuda"], 'backend = "cpu"', "cuda"),
    ],
)
def test_the_unit_names_its_backend_and_verifies_first(pack, flags, settings, backend):
    unit = unpack(pack(*flags, settings=settings)) / "actuon.service"
    (before,), (start,) = lines_of(unit, "ExecStartPre"), lines_of(unit, "ExecStart")
    assert before.startswith("/opt/actuon/current/bin/actuon verify ")
    assert f"--backend {backend} " in before
    assert f"--backend {backend} " in start
    assert lines_of(unit, "Restart") == ["no"]


def test_an_image_carries_the_licences(pack, repository):
    folder = unpack(pack())
    for name in ("LICENSE", "NOTICE"):
        assert (folder / name).read_bytes() == (repository / name).read_bytes()


def test_the_units_commands_run(pack, board, build_folder):
    firmware = build_folder / "bin/actuon_realtime_firmware"
    start = "actuon_realtime_firmware ${ACTUON_BUNDLE} ${ACTUON_BACKEND} 0.5"
    board.deploy(
        unpack(pack("--backend", "cpu", "--firmware", firmware, "--start", start)), "install"
    )
    link = (board.root / "etc/systemd/system/actuon.service").readlink()
    unit = board.root / "unit"
    unit.write_text(
        (board.root / link.relative_to("/")).read_text().replace("/opt", f"{board.root}/opt")
    )
    variables = dict(line.split("=") for line in lines_of(unit, "Environment"))
    assert "passed" in run(*shlex.split(lines_of(unit, "ExecStartPre")[0])).stdout
    assert "motor commands" in run("sh", "-c", lines_of(unit, "ExecStart")[0], env=variables).stdout


def test_an_update_and_a_rollback(pack, board, demo_bundle, diffusion_bundle):
    old = unpack(pack("--backend", "cpu"))
    new = unpack(pack("--backend", "cpu", bundle=diffusion_bundle))
    board.deploy(old, "install")
    assert "no previous release" in board.deploy(board.current, "rollback", status=1).stderr
    for _ in range(2):  # Installing it again must not make it its own predecessor.
        board.deploy(new, "install")
    assert board.bundle() == diffusion_bundle.read_bytes()
    status = board.deploy(board.current, "status").stdout
    assert status.split() == ["current", new.name[-12:], "previous", old.name[-12:]]
    board.deploy(board.current, "rollback")
    assert board.bundle() == demo_bundle.read_bytes()
    calls = set((board.root / "systemctl.log").read_text().splitlines())
    assert calls == {"is-active actuon.service", "daemon-reload"}


def test_an_update_that_cannot_run_leaves_the_current_one(
    pack, board, demo_bundle, diffusion_bundle
):
    board.deploy(unpack(pack("--backend", "cpu")), "install")
    needs_gpu = unpack(pack("--backend", "cuda", bundle=diffusion_bundle))
    assert "failed its check" in board.deploy(needs_gpu, "install", status=1).stderr
    new = unpack(pack("--backend", "cpu", bundle=diffusion_bundle))
    assert "is running" in board.deploy(new, "install", status=1, STATE="active").stderr
    (new / "settings.toml").write_text("threads = 2")
    assert "damaged" in board.deploy(new, "install", status=1).stderr
    assert board.bundle() == demo_bundle.read_bytes()
    assert not board.current.with_name("previous").is_symlink()


def test_someone_elses_unit_is_left_alone(pack, board):
    unit = board.root / "etc/systemd/system/arm.service"
    unit.parent.mkdir(parents=True)
    unit.write_text("theirs")
    image = unpack(pack("--backend", "cpu", "--name", "arm"))
    assert "is not ours" in board.deploy(image, "install", status=1).stderr
    assert unit.read_text() == "theirs"


def test_a_plan_comes_along_if_it_is_the_bundles(pack, repository, diffusion_bundle, tmp_path):
    (tmp_path / "plans").mkdir()
    plan = repository / "tests/tools/tuning/released/format-1.toml"
    shutil.copy(plan, tmp_path / "plans/arm.toml")
    settings = 'cuda.plan = "./plans/arm.toml"'
    tuned = repository / "tests/tools/cli/released/version-1/arm.actuon"
    image = unpack(pack(bundle=tuned, settings=settings))
    assert (image / "plans/arm.toml").read_bytes() == plan.read_bytes()
    assert "is for the bundle 372c" in pack(bundle=diffusion_bundle, settings=settings, status=1)


def test_a_plan_is_read_as_the_board_reads_it(pack, repository, tmp_path):
    text = (repository / "tests/tools/tuning/released/format-1.toml").read_text()
    tuned = repository / "tests/tools/cli/released/version-1/arm.actuon"

    def pack_plan(content, status):
        (tmp_path / "plan.toml").write_bytes(content)
        return pack(bundle=tuned, settings='cuda.plan = "plan.toml"', status=status)

    pack_plan(text.replace("\n", "\r\n").encode("utf-8-sig"), status=0)
    assert "save it as UTF-8" in pack_plan(text.encode("utf-16"), status=1)
    assert "line 1" in pack_plan(text.replace("\n", "\r").encode(), status=1)
    assert "got no content_id" in pack_plan(b"", status=1)


@pytest.mark.parametrize(
    ("flags", "settings", "message"),
    [
        ([], "thread = 2", 'unknown key "thread"'),
        ([], 'cuda.plan = "../plan.toml"', "beside or below the settings"),
        ([], 'cuda.plan = "/etc/plan.toml"', "beside or below the settings"),
        ([], 'cuda.plan = "absent.toml"', "absent.toml"),
        ([], 'recorder.path = "arm.recording"', "expected an absolute one"),
        (["--start", "robot --go"], None, "begins with actuon"),
        (["--start", "actuon bench\nRestart=always"], None, "one whole line"),
        (["--firmware", __file__], None, "expected a program or a script"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_image(
    pack, tmp_path, flags, settings, message
):
    (tmp_path / "image.tar").write_text("old")
    assert message in pack(*flags, settings=settings, status=1)
    assert (tmp_path / "image.tar").read_text() == "old"


def test_a_damaged_bundle_and_foreign_firmware_are_refused(pack, program, demo_bundle, tmp_path):
    (tmp_path / "cut.actuon").write_bytes(demo_bundle.read_bytes()[:-1])
    assert "truncated" in pack(bundle=tmp_path / "cut.actuon", status=1)
    (tmp_path / "robot").write_bytes(program.read_bytes()[:18] + b"\xf3\0")
    assert "is built for another processor" in pack("--firmware", tmp_path / "robot", status=1)


def test_systemd_finds_no_fault_in_the_unit(pack, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    image = unpack(pack())
    text = (image / "actuon.service").read_text().replace("/opt/actuon/current", str(image))
    unit = tmp_path / "actuon.service"
    unit.write_text(text)
    assert "actuon.service" not in run("systemd-analyze", "verify", unit).stderr
    unit.write_text(text.replace("Restart=", "Restrat="))
    assert "Restrat" in run("systemd-analyze", "verify", unit).stderr
