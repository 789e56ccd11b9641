"""Packs a deployment image: the program, a bundle, settings, a systemd unit and an installer."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath
from typing import Any

import tomllib
from image_archive import CHECKSUMS, Member, write_image

HERE = Path(__file__).resolve().parent
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
SUFFIXES = (".tar", ".tar.gz", ".tgz")
MACHINES = {62: "x86-64", 183: "aarch64"}
EXAMPLE = """example:
  ./dev image jetson-orin --bundle act.actuon --settings robot.toml --firmware build/robot \\
      --output robot.tar
"""


class Refusal(Exception):
    pass


def plain_name(text: str) -> str:
    if not NAME.fullmatch(text):
        raise argparse.ArgumentTypeError(f"expected letters, digits, _, . and -, got {text!r}")
    return text


def tarball(text: str) -> Path:
    if not text.endswith(SUFFIXES):
        raise argparse.ArgumentTypeError(f"expected {' or '.join(SUFFIXES)}, got {text!r}")
    return Path(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev image PRESET",
        description=__doc__,
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    # ./dev gives these: `actuon` as built for the board, and for this machine.
    add("--program", type=Path, required=True, help=argparse.SUPPRESS)
    add("--checker", type=Path, required=True, help=argparse.SUPPRESS)
    add("--bundle", type=Path, required=True, help="a policy from actuon-export")
    add("--output", type=tarball, required=True, help="a .tar or .tar.gz to write")
    add("--settings", type=Path, help="TOML settings; a plan that they name comes along")
    add("--backend", choices=["cuda", "cpu"], help="default: the settings', or else cuda")
    add("--firmware", type=Path, help="your program, which goes in bin/")
    add("--start", help="the unit's command (default: the firmware, or else `actuon bench`)")
    add("--name", type=plain_name, default="actuon", help="of the unit and its folder in /opt")
    add("--user", type=plain_name, default="root", help="whom the unit runs as")
    return parser.parse_args()


def machine_of(program: Path) -> str | None:
    """None for a script."""
    with program.open("rb") as file:
        header = file.read(20)
    if header.startswith(b"#!"):
        return None
    if not header.startswith(b"\x7fELF"):
        raise Refusal(f"{program}: expected a program or a script")
    return MACHINES.get(int.from_bytes(header[18:], "little"), "another processor")


def inspect(arguments: argparse.Namespace) -> dict[str, Any]:
    """The program checks the whole bundle, and the settings."""
    command = [arguments.checker, "inspect", arguments.bundle, "--backend", "cpu", "--json"]
    command += ["--settings", arguments.settings] if arguments.settings else []
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise Refusal(result.stderr.strip().removeprefix("actuon: error: "))
    facts: dict[str, Any] = json.loads(result.stdout)
    if facts["cases"] == 0:
        raise Refusal(f"{arguments.bundle} has no test cases, so the board could not verify it")
    return facts


def read_toml(path: Path) -> dict[str, Any]:
    """As strictly as the board will: `read_text` would mend line ends that the program refuses."""
    try:
        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Refusal(f"{path}: expected UTF-8, got another encoding; save it as UTF-8") from error
    except ValueError as error:
        raise Refusal(f"{path}: {error}") from error


def choose_backend(flag: str | None, settings: dict[str, Any]) -> str:
    """Never auto, which would hide a broken GPU behind a slow CPU."""
    backend: str = flag or settings.get("backend", "auto")
    return "cuda" if backend == "auto" else backend


def plan_of(settings: dict[str, Any], folder: Path, content_id: str) -> dict[str, Member]:
    cuda = settings.get("cuda", {})
    if "plan" not in cuda:
        return {}
    path = PurePosixPath(cuda["plan"])
    if not all(re.fullmatch(r"\w[\w.+ -]*", part) for part in path.parts):
        raise Refusal(
            f"[cuda] plan: expected a plain path beside or below the settings, got {path}"
        )
    planned = read_toml(folder / path).get("content_id")
    if planned is None:
        raise Refusal(f"{folder / path}: expected a plan from `actuon tune`, got no content_id")
    if planned != content_id and not cuda.get("ignore_stale_plan"):
        raise Refusal(f"{folder / path} is for the bundle {planned}, and this one is {content_id}")
    return {str(path): Member(folder / path)}


def programs_of(arguments: argparse.Namespace) -> dict[str, Member]:
    programs = {"bin/actuon": Member(arguments.program, executable=True)}
    if firmware := arguments.firmware:
        if firmware.name == "actuon" or not NAME.fullmatch(firmware.name):
            raise Refusal(
                f"--firmware: expected a plain name other than actuon, got {firmware.name}"
            )
        theirs, ours = machine_of(firmware), machine_of(arguments.program)
        if theirs not in (None, ours):
            raise Refusal(f"{firmware} is built for {theirs}, and the image for {ours}")
        programs[f"bin/{firmware.name}"] = Member(firmware, executable=True)
    return programs


def start_of(arguments: argparse.Namespace, programs: dict[str, Member], backend: str) -> str:
    start: str | None = arguments.start
    if start is None and arguments.firmware:
        return str(arguments.firmware.name)
    if start is None:
        return (
            f"actuon bench ${{ACTUON_BUNDLE}} --backend {backend} --settings ${{ACTUON_SETTINGS}}"
        )
    start = start.strip()
    if f"bin/{start.partition(' ')[0]}" not in programs:
        names = " or ".join(PurePosixPath(path).name for path in programs)
        raise Refusal(f"--start: expected a command that begins with {names}, got {start!r}")
    if not start.isprintable() or start.endswith("\\"):
        raise Refusal(f"--start: expected one whole line, got {start!r}")
    return start


def fill_in(template: str, **values: str) -> bytes:
    text = (HERE / template).read_text()
    return re.sub(r"@(\w+)@", lambda match: values[match[1]], text).encode()


def gather(arguments: argparse.Namespace) -> dict[str, Member]:
    content_id = inspect(arguments)["content_id"]
    settings = read_toml(arguments.settings) if arguments.settings else {}
    name = arguments.name
    if not settings.get("recorder", {}).get("path", "/").startswith("/"):
        raise Refusal(f"[recorder] path: expected an absolute one, such as under /var/lib/{name}")
    backend = choose_backend(arguments.backend, settings)
    programs = programs_of(arguments)
    unit = fill_in(
        "unit.service",
        name=name,
        user=arguments.user,
        backend=backend,
        folder=f"/opt/{name}/current",
        start=start_of(arguments, programs, backend),
    )
    members = programs | {
        "policy.actuon": Member(arguments.bundle),
        "settings.toml": Member(arguments.settings or f'backend = "{backend}"\n'.encode()),
        f"{name}.service": Member(unit),
        "deploy": Member(fill_in("deploy.sh", name=name), executable=True),
        "LICENSE": Member(HERE.parents[1] / "LICENSE"),
        "NOTICE": Member(HERE.parents[1] / "NOTICE"),
    }
    plan = plan_of(settings, arguments.settings.parent, content_id) if settings else {}
    if taken := plan.keys() & {*members, CHECKSUMS, "bin"}:
        raise Refusal(f"[cuda] plan: the image has its own {taken.pop()}; rename the plan")
    return members | plan


def main() -> int:
    arguments = parse_arguments()
    try:
        folder = write_image(arguments.output, arguments.name, gather(arguments))
    except (Refusal, OSError) as error:
        print(f"image: error: {error}", file=sys.stderr)
        return 1
    print(f"wrote {arguments.output}. On the board:")
    print(f"  tar -xf {arguments.output.name} && sudo {folder}/deploy install")
    return 0


if __name__ == "__main__":
    sys.exit(main())
