"""Turns the failures of the libraries that export calls into `actuon.Error`."""

from collections.abc import Iterator
from contextlib import contextmanager

from actuon import Error


@contextmanager
def explained(context: str) -> Iterator[None]:
    """Puts `context` before the message of any failure within, unless it is already ours."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise Error(f"{context}: {type(error).__name__}: {error}") from error
