"""The manager, which owns the three tiers."""

import contextlib
import types
from collections.abc import Mapping
from ctypes import byref, c_void_p
from functools import partial

from ._abi import StrPath, lib
from ._errors import check, note_warned
from ._handle import Closable, Deadline
from ._memory import HOST
from ._options import Option, option_set, settings_of, translate
from ._stats import Stats, snapshot


class Manager(Closable):
    """Opens the tiers. Keywords win over SPILLWAY_ variables, and those over the file `config`."""

    options: Mapping[str, str]
    """Every key, such as "host.size", as it was set or else its default."""
    gpu: int | None
    """The index of its CUDA device. An emulated device is host memory, and has none."""

    def __init__(
        self, config: StrPath | None = None, *, environment: bool = True, **options: Option
    ) -> None:
        pointer = c_void_p()
        with option_set(translate(options), config, environment) as chosen:
            self.options = types.MappingProxyType(settings_of(chosen))
            status = lib.spw_manager_open(chosen, byref(pointer))
            self._own(pointer.value, partial(lib.spw_manager_close, pointer))
            check(status)
        stats = self.stats()
        for name, text in stats.items():
            if name.startswith("fallback."):
                note_warned(text)
        self.gpu = int(self.options["device.index"]) if stats["device.kind"] == "cuda" else None
        self._compute_tier = "device" if stats["device.size_bytes"] else "host"

    def drain(self, timeout: float | None = None) -> None:
        """Waits until nothing is being copied, after which closing waits for no drive."""
        self._handle.wait(lib.spw_manager_drain, Deadline(timeout))

    def stats(self, **labels: object) -> Stats:
        return snapshot(self._handle, lib.spw_manager_stats, labels)

    def _gpu_of(self, tier: str) -> int:
        return self.gpu if tier == "device" and self.gpu is not None else HOST

    def _options_for(
        self, section: str, options: Mapping[str, Option]
    ) -> contextlib.AbstractContextManager[c_void_p]:
        inherited = {
            key: value
            for key, value in self.options.items()
            if value and key.startswith((section, "strict"))
        }
        return option_set(inherited | translate(options, section))
