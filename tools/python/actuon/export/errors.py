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
        # LeRobot's parser hides the reason for a refusal behind an error of its own.
        cause = error.__cause__
        reason = f" ({cause})" if cause is not None and str(cause) not in str(error) else ""
        raise Error(f"{context}: {type(error).__name__}: {error}{reason}") from error
