"""Tensors across GPU memory, pinned host memory and NVMe. Sizes are bytes, and times seconds."""

import importlib
import types

from . import layout
from ._cache import Cache, Lease
from ._errors import (
    BusyError,
    CancelledError,
    ClosedError,
    CorruptError,
    DeviceError,
    Error,
    InvalidError,
    NoDataError,
    NoRoomError,
    NotFoundError,
    TimedOutError,
    TooBigError,
    UnsupportedError,
)
from ._frame import Frame, Output
from ._manager import Manager
from ._memory import View
from ._native import VERSION as __version__
from ._operands import Operand, Operands, Tensor
from ._options import Option
from ._pool import Block, Pool
from ._program import Event, Program, Step
from ._request import Request
from ._stats import Stats, prometheus
from ._weights import Weight, Weights

__all__ = [
    "Block",
    "BusyError",
    "Cache",
    "CancelledError",
    "ClosedError",
    "CorruptError",
    "DeviceError",
    "Error",
    "Event",
    "Frame",
    "InvalidError",
    "Lease",
    "Manager",
    "NoDataError",
    "NoRoomError",
    "NotFoundError",
    "Operand",
    "Operands",
    "Option",
    "Output",
    "Pool",
    "Program",
    "Request",
    "Stats",
    "Step",
    "Tensor",
    "TimedOutError",
    "TooBigError",
    "UnsupportedError",
    "View",
    "Weight",
    "Weights",
    "__version__",
    "layout",
    "prometheus",
]


def __getattr__(name: str) -> types.ModuleType:
    """The adapters need other packages, so they are imported on first use."""
    if name in ("torch", "lmcache"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
