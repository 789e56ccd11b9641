"""Prints the folders of NVIDIA's libraries that came as wheels, as a search path."""

import argparse
import sys
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  python3 find_libraries.py",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.parse_args()
    folders = (folder for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/*/lib")))
    print(":".join(map(str, folders)))
