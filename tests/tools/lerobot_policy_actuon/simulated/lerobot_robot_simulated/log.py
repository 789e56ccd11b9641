"""A file of pickled records."""

import pickle
from pathlib import Path


def append(path, record):
    with Path(path).open("ab") as file:
        file.write(pickle.dumps(record))


def read(path):
    records = []
    with Path(path).open("rb") as file:
        while file.peek(1):
            records.append(pickle.load(file))
    return records
