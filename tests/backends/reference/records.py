"""Reads what the dump programs print. printing.h gives the format."""

import io
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def read_records(*command: Path) -> Iterator[tuple[Record, list[bytes]]]:
    """Each record with its blobs."""
    stream = io.BytesIO(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    while line := stream.readline():
        record = json.loads(line)
        yield record, [stream.read(size) for size in record["blobs"]]


def read_case_steps(build_folder: Path) -> Iterator[tuple[Record, list[bytes]]]:
    """Each step of the conformance suite, with the buffer of each view. An absent one is empty."""
    for step, blobs in read_records(build_folder / "bin/reference_dump_cases"):
        present = iter(blobs)
        yield step, [next(present) if view else b"" for view in step["views"]]
