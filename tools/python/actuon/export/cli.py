"""The `actuon-export` program."""

import argparse
import json
import sys
import warnings
from collections.abc import Iterable, Sequence

from actuon import Error
from actuon.export.catalogue import Catalogue
from actuon.export.policy import DEFAULT_MAX_ERROR, DTYPES, WEIGHTS, export_policy

_DESCRIPTION = "Turns a LeRobot checkpoint into one bundle file, and checks it against LeRobot."
_EPILOGUE = """\
example:
  actuon-export --policy.path outputs/train/act/checkpoints/last/pretrained_model \\
                --output act.actuon

for a robot with its own camera, and with the names and frames of the training data:
  actuon-export --policy.path me/act_cubes --policy.pretrained_revision v2 --output act.actuon \\
                --dataset me/cubes \\
                --rename_map '{"observation.images.cam0": "observation.images.front"}' \\
                --camera observation.images.cam0=1280x720:nv12,matrix=bt709,range=limited

for LeRobot's own commands, with the package lerobot_policy_actuon installed:
  actuon-export --policy.path outputs/train/act --dataset me/cubes --lerobot-dir act-actuon
  lerobot-rollout --policy.path=act-actuon --robot.type=so101_follower ...

exit status: 0, or 1 for a refusal or a failed check, or 2 for a wrong call"""

_CAMERA = "NAME=WxH[:FORMAT[,KEY=VALUE]]"
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    if arguments.list:
        _list_policy_types()
        return 0
    # LeRobot pins both packages, so a user can do nothing about it.
    warnings.filterwarnings("ignore", "Support for Transformers", FutureWarning, "peft")
    try:
        export_policy(
            arguments.checkpoint,
            arguments.output,
            task=arguments.task,
            dtype=arguments.dtype,
            weights=arguments.weights,
            max_error=arguments.max_error,
            progress=lambda line: print(line, flush=True),
            tokenizer=arguments.tokenizer,
            without_cameras=arguments.without_cameras,
            cameras=dict(arguments.cameras),
            revision=arguments.revision,
            rename_map=arguments.rename_map,
            dataset=arguments.dataset,
            statistics_prefix=arguments.statistics_prefix,
            lerobot_dir=arguments.lerobot_dir,
            strip=arguments.strip,
            intermediates=arguments.intermediates,
        )
    except Error as error:
        print(f"actuon-export: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _list_policy_types() -> None:
    catalogue = Catalogue()
    print(*catalogue.policy_types(), sep="\n")
    for fault in (*catalogue.clashes.values(), *catalogue.unreadable):
        print(f"actuon-export: {fault}", file=sys.stderr)


def _camera(argument: str) -> tuple[str, str]:
    name, equals, frames = argument.partition("=")
    # In "640x480:nv12,matrix=bt709", the first "=" is a key's.
    if not (name and equals and frames) or ":" in name:
        raise argparse.ArgumentTypeError(f"expected {_CAMERA}, got {argument!r}")
    return name, frames


def _rename_map(argument: str) -> dict[str, str]:
    expected = 'expected JSON such as \'{"ROBOT_NAME": "POLICY_NAME"}\''
    try:
        # A tuple of pairs keeps a name that is given twice, and is no JSON array.
        pairs = json.loads(argument, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise argparse.ArgumentTypeError(f"{expected}, got {argument!r}: {error}") from error
    if not isinstance(pairs, tuple) or not all(_is_name(name) for pair in pairs for name in pair):
        raise argparse.ArgumentTypeError(f"{expected}, got {argument!r}")
    if twice := _repeated(name for name, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected each name once, got {twice} twice")
    return dict(pairs)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value != ""


def _repeated(names: Iterable[str]) -> str | None:
    listed = list(names)
    return next((name for name in listed if listed.count(name) > 1), None)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="actuon-export",
        description=_DESCRIPTION,
        epilog=_EPILOGUE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would break when a later flag shares it.
        allow_abbrev=False,
    )
    parser.add_argument(
        "--policy.path",
        dest="checkpoint",
        metavar="DIR_OR_HUB_ID",
        help="a checkpoint's folder, a training run's, or an id on the Hugging Face Hub",
    )
    parser.add_argument(
        "--policy.pretrained_revision",
        dest="revision",
        metavar="REVISION",
        help="with a Hub id: a branch, tag or commit",
    )
    parser.add_argument("--output", metavar="FILE", help="the bundle to write")
    parser.add_argument(
        "--lerobot-dir",
        metavar="DIR",
        help="a folder to write, with the bundle, for lerobot-rollout and lerobot-eval; --output "
        "may then be left out",
    )
    parser.add_argument(
        "--dataset",
        metavar="DIR_OR_HUB_ID",
        help="the LeRobot dataset of the training, for camera sizes, joint names, the robot type, "
        "the frame rate, and real frames as test cases",
    )
    parser.add_argument(
        "--rename_map",
        type=_rename_map,
        metavar="JSON",
        help="the robot's names, each mapped to the policy's; adds to the checkpoint's own map",
    )
    parser.add_argument(
        "--statistics-prefix",
        metavar="NAME",
        help="where the checkpoint has the statistics of several datasets, as in "
        "so100.buffer.action: the one to take",
    )
    parser.add_argument(
        "--task",
        metavar="TEXT",
        help="fix a policy that reads text to this task; without it, tasks are set at run time",
    )
    parser.add_argument(
        "--tokenizer",
        metavar="DIR",
        help="a folder with the tokenizer, in place of the one that the checkpoint names",
    )
    parser.add_argument(
        "--without-camera",
        dest="without_cameras",
        action="append",
        default=[],
        metavar="NAME",
        help="a camera of the checkpoint that the robot does not have; may be repeated",
    )
    parser.add_argument(
        "--camera",
        dest="cameras",
        action="append",
        default=[],
        type=_camera,
        metavar=_CAMERA,
        help="what a camera sends. FORMAT is rgb (the default), bgr, gray, yuyv or nv12; the last "
        "two take the keys matrix and range, and all take fit=crop, pad or stretch; may be "
        "repeated",
    )
    parser.add_argument(
        "--dtype",
        choices=DTYPES,
        default="fp32",
        help="the type of the weights and inputs of matmul, convolution and attention",
    )
    parser.add_argument(
        "--weights",
        choices=WEIGHTS,
        help="store the weights of linear layers and embeddings as bytes",
    )
    parser.add_argument(
        "--max-error",
        type=float,
        metavar="ERROR",
        help="with --weights int8: how far an action may be from that of the original weights, in "
        f"normalised units (default: {DEFAULT_MAX_ERROR})",
    )
    parser.add_argument(
        "--strip",
        action="store_true",
        help="leave the provenance and the source text out of the bundle, in FILE.provenance",
    )
    parser.add_argument(
        "--intermediates",
        metavar="FILE",
        help="record PyTorch's values within a chunk, for `actuon diff`",
    )
    parser.add_argument(
        "--list",
        action="store_true",
        help="print the supported policy types, with those that installed plug-ins add",
    )
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    arguments = parser.parse_args(argv)
    given = {
        "--policy.path": arguments.checkpoint,
        "--output or --lerobot-dir": arguments.output or arguments.lerobot_dir,
    }
    missing = [flag for flag, value in given.items() if not value]
    if missing and not arguments.list:
        parser.error(f"the following arguments are required: {', '.join(missing)}")
    # An unset shell variable gives an empty value, which must not pass for a flag left out.
    optional = {
        "--policy.pretrained_revision": arguments.revision,
        "--dataset": arguments.dataset,
        "--statistics-prefix": arguments.statistics_prefix,
        "--output": arguments.output,
        "--lerobot-dir": arguments.lerobot_dir,
        "--intermediates": arguments.intermediates,
    }
    for flag, value in optional.items():
        if value == "":
            parser.error(f"argument {flag}: expected a value, got an empty one")
    if twice := _repeated(name for name, _ in arguments.cameras):
        parser.error(f"argument --camera: expected each camera once, got {twice} twice")
    if arguments.max_error is not None and arguments.weights is None:
        parser.error("argument --max-error: expected it only with --weights int8")
    if arguments.max_error is not None and not arguments.max_error > 0:
        parser.error(f"argument --max-error: expected a positive number, got {arguments.max_error}")
    return arguments
