"""The package's one exception."""


class Error(RuntimeError):
    """A refusal or a failure. The message names the thing, what was expected and what came."""

    __module__ = "actuon"
