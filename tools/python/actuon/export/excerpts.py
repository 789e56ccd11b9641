"""The text of the functions that a trace came from, which `actuon report` and `diff` show."""

import linecache
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from torch import fx

from actuon.export.sources import function_of, source_of

# Functions that are no further apart are shown with the lines between them.
_GAP = 3


class Excerpt(NamedTuple):
    file: str
    first_line: int
    text: str


def excerpts_of(nodes: Iterable[fx.Node]) -> Iterator[Excerpt]:
    """In the order of files and lines. Code that has no file, as at a prompt, gives none."""
    paths: dict[str, str] = {}
    extents: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for node in nodes:
        file, function = source_of(node).file, function_of(node)
        if function is not None and paths.setdefault(file, function.path) == function.path:
            extents[file].add((function.first_line, function.last_line))
    for file in sorted(extents):
        linecache.checkcache(paths[file])
        lines = linecache.getlines(paths[file])
        for first, last in _merged(sorted(extents[file])):
            if text := "".join(line.rstrip() + "\n" for line in lines[first - 1 : last]):
                yield Excerpt(file, first, text)


def _merged(extents: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    first, last = extents[0]
    for start, end in extents[1:]:
        if start > last + _GAP:
            yield first, last
            first = start
        last = max(last, end)
    yield first, last
