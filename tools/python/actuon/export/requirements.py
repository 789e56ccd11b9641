"""Says what to install, where export lacks a package."""

import re

from actuon._error import Error

# Tracing leans on parts of PyTorch that change from release to release.
_OLDEST_TORCH = (2, 11)


def require_torch() -> None:
    needed = "actuon.export needs PyTorch {}.{} or later".format(*_OLDEST_TORCH)
    cure = "pip install 'actuon[torch]'"
    try:
        import torch
    except ModuleNotFoundError as error:
        raise Error(f"{needed}: {cure}") from error
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _OLDEST_TORCH:
        raise Error(f"{needed}, and this is {torch.__version__}: {cure}")
