"""The `actuon-export` program."""

import argparse
import sys
from collections.abc import Sequence

from actuon import Error
from actuon.export.policy import DEFAULT_MAX_ERROR, DTYPES, WEIGHTS, export_policy
from actuon.export.recipes import policy_types

_DESCRIPTION = "Turns a LeRobot checkpoint into one bundle file, and checks it against LeRobot."
_EPILOGUE = """\
example:
  actuon-export --policy.path outputs/train/act/checkpoints/last/pretrained_model \\
                --output act.actuon

exit status: 0, or 1 for a refusal or a failed check, or 2 for a wrong call"""

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    if arguments.list:
        print(*policy_types(), sep="\n")
        return 0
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
        )
    except Error as error:
        print(f"actuon-export: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _name_and_size(argument: str) -> tuple[str, str]:
    name, equals, size = argument.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=WxH, got {argument!r}")
    return name, size


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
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
        help="the folder that holds config.json, or an id on the Hugging Face Hub",
    )
    parser.add_argument("--output", metavar="FILE", help="the bundle to write")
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
        type=_name_and_size,
        metavar="NAME=WxH",
        help="the size of a camera's frames, for a policy that resizes them; may be repeated",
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
    parser.add_argument("--list", action="store_true", help="print the supported policy types")

    arguments = parser.parse_args(argv)
    given = {"--policy.path": arguments.checkpoint, "--output": arguments.output}
    missing = [flag for flag, value in given.items() if not value]
    if missing and not arguments.list:
        parser.error(f"the following arguments are required: {', '.join(missing)}")
    if arguments.max_error is not None and arguments.weights is None:
        parser.error("argument --max-error: expected it only with --weights int8")
    if arguments.max_error is not None and not arguments.max_error > 0:
        parser.error(f"argument --max-error: expected a positive number, got {arguments.max_error}")
    return arguments
