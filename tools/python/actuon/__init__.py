"""Runs a trained LeRobot policy from one bundle file, without PyTorch."""

from typing import TYPE_CHECKING

from actuon import _runtime
from actuon._control import Control, Counters, Guards, Sample, Step
from actuon._cuda import CudaOptions
from actuon._error import Error
from actuon._policy import Policy, Report
from actuon._signature import Draw, Feature, Joint, RealTimeChunking

if TYPE_CHECKING:
    from actuon.export import CallablePackage

    export: CallablePackage
    """`export(module, example_inputs)` bundles a `torch.nn.Module`; see `export_module`."""
else:
    from actuon import export

__all__ = [
    "Control",
    "Counters",
    "CudaOptions",
    "Draw",
    "Error",
    "Feature",
    "Guards",
    "Joint",
    "Policy",
    "RealTimeChunking",
    "Report",
    "Sample",
    "Step",
    "export",
]
__version__ = _runtime.version()
