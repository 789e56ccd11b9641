"""Writes the table of docs/policies.md, after measuring each policy type that has no figures."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import tomllib
from coverage_table import table_of, with_table
from kit_times import times_of

from actuon import Error
from actuon.export.recipes import policy_types

_HERE = Path(__file__).resolve().parent
_PAGE = _HERE.parents[1] / "docs/policies.md"


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(text)
    draft.replace(path)


def _add_times(figures: dict[str, Any], path: Path) -> None:
    try:
        results = json.loads(path.read_text())
        device = results["device"]
        found = {policy: times for policy in figures if (times := times_of(results, policy))}
    except (ValueError, KeyError, TypeError) as error:
        raise Error(f"{path}: expected the results.json of a GPU kit: {error!r}") from error
    if not device or device.startswith("Virtual"):
        raise Error(f"{path}: expected the results of a real GPU, got those of {device}")
    if not found:
        raise Error(f"{path}: no standard case there both verified and was timed beside PyTorch")
    for policy, times in found.items():
        figures[policy].setdefault("times", {})[device] = times


def _update(arguments: argparse.Namespace) -> None:
    tracker = tomllib.loads((_HERE / "tracker.toml").read_text())
    figures = json.loads(arguments.figures.read_text())

    def save() -> None:
        page = with_table(arguments.page.read_text(), table_of(tracker, figures))
        _replace(arguments.figures, json.dumps(figures, indent=2, sort_keys=True) + "\n")
        _replace(arguments.page, page)

    for policy in arguments.types or [each for each in policy_types() if each not in figures]:
        # This import takes seconds, which only measuring should pay.
        from measurement import measure

        print(f"Measuring {policy}", file=sys.stderr)
        known = figures.get(policy, {})
        size = arguments.check or known.get("checked_size", "reduced")
        figures[policy] = known | measure(policy, size, arguments.program)
        save()
    if arguments.times:
        _add_times(figures, arguments.times)
    save()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev policies",
        description=__doc__,
        epilog="example:\n  ./dev policies --check standard act",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("types", nargs="*", metavar="TYPE", help="measure these, and no others")
    parser.add_argument(
        "--check",
        choices=("reduced", "standard"),
        help="the case to compare with LeRobot (default: as before, or else reduced)",
    )
    parser.add_argument("--times", type=Path, metavar="FILE", help="add a GPU kit's results.json")
    # ./dev gives the first, and tests the others.
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--page", type=Path, default=_PAGE, help=argparse.SUPPRESS)
    parser.add_argument(
        "--figures", type=Path, default=_HERE / "figures.json", help=argparse.SUPPRESS
    )
    arguments = parser.parse_args()
    if unknown := [each for each in arguments.types if each not in policy_types()]:
        parser.error(f"TYPE: expected one of {', '.join(policy_types())}; got {unknown[0]!r}")
    try:
        _update(arguments)
    except (Error, OSError, ValueError) as error:
        sys.exit(f"policies: error: {error}")


if __name__ == "__main__":
    main()
