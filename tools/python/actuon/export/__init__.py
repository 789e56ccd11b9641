"""Makes bundles: `export_policy` from a LeRobot checkpoint, and `export_module` from a module.

Calling this package, as `actuon.export(module, example_inputs)`, is calling `export_module`.
Importing it imports neither PyTorch nor LeRobot.
"""

import sys
from types import ModuleType

from actuon.export.modules import Bundle, export_module
from actuon.export.policy import export_policy

__all__ = ["Bundle", "export_module", "export_policy"]


class CallablePackage(ModuleType):
    """The type of `actuon.export`. No function could have that name: an import would replace it."""

    __call__ = staticmethod(export_module)
    export_module = staticmethod(export_module)
    export_policy = staticmethod(export_policy)


# `inspect.signature`, and so a notebook's help, follows this name.
__wrapped__ = export_module
sys.modules[__name__].__class__ = CallablePackage
