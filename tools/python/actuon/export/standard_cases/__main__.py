import argparse
from pathlib import Path

from actuon.export.standard_cases import CASES, make_checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m actuon.export.standard_cases",
        description="Saves a LeRobot checkpoint with seeded random weights.",
        epilog="example:\n  python -m actuon.export.standard_cases standard /tmp/act --seed 1",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("case", choices=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("folder", type=Path, help="receives the checkpoint")
    parser.add_argument("--seed", type=int, default=0, help="of the weights (default 0)")
    arguments = parser.parse_args()
    make_checkpoint(CASES[arguments.case], arguments.folder, arguments.seed)
    print(f"saved {arguments.folder}")


if __name__ == "__main__":
    main()
