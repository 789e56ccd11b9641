"""Exports a standard case, and first saves its checkpoint unless that exists."""

import argparse
import json
import sys
from pathlib import Path

from actuon.export import export_policy, standard_cases

_SUFFIXES = {"standard": "", "reduced": "-reduced"}


def main(policy: str, size: str, dtype: str, checkpoint: Path, bundle: Path) -> None:
    if size not in _SUFFIXES:
        sys.exit(f"ACTUON_KIT_CASE: expected one of {list(_SUFFIXES)}, got {size!r}")
    case = size if policy == "act" else policy + _SUFFIXES[size]
    if not checkpoint.exists():
        draft = checkpoint.with_suffix(f".{dtype}")
        standard_cases.make_checkpoint(standard_cases.CASES[case], draft)
        draft.rename(checkpoint)
    export_policy(
        checkpoint, bundle, dtype=dtype, progress=lambda line: print(line, file=sys.stderr)
    )
    print(json.dumps({"case": size, "dtype": dtype, "bytes": bundle.stat().st_size}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  python3 export_case.py act standard bf16 checkpoint act.actuon",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("policy", help="its type, such as act")
    parser.add_argument("size", help=" or ".join(_SUFFIXES))
    parser.add_argument("dtype", help="as for actuon-export")
    parser.add_argument("checkpoint", type=Path, help="its folder")
    parser.add_argument("bundle", type=Path, help="the file to write")
    main(**vars(parser.parse_args()))
