"""Pools, for buffers of unknown lifetime."""

from ctypes import byref, c_uint64, c_void_p
from functools import partial
from typing import Literal

from ._abi import TIERS, Allocation, choice, encode, lib, unsigned
from ._errors import check
from ._handle import FIRST_TRY_NS, Closable, Deadline, expect
from ._manager import Manager
from ._memory import HOST, LEGACY_STREAM, Stream, Viewable, stream_pointer
from ._options import Option
from ._stats import Stats, snapshot


class Pool(Closable):
    """Serves blocks to any number of threads. Options are the "pool." keys, such as `size`."""

    def __init__(
        self, manager: Manager, tier: Literal["host", "device"] = "host", **options: Option
    ) -> None:
        self.manager = expect(manager, Manager)
        self.tier = tier
        number = choice(tier, TIERS[:2], "tier")
        pointer = c_void_p()
        with manager._handle as parent, manager._options_for("pool.", options) as chosen:
            check(lib.spw_pool_open(parent, number, chosen, byref(pointer)))
            self._own(pointer.value, partial(lib.spw_pool_close, pointer))

    def allocate(
        self,
        size: int,
        *,
        alignment: int = 0,
        timeout: float | None = 0,
        stream: Stream = None,
        holder: str | None = None,
    ) -> "Block":
        """A block with whatever bytes it last had. Reports list it under `holder`.

        On a GPU, use it on `stream`, or else the default one: it is freed behind that one's work.
        """
        size = unsigned(size, "size")
        allocation = Allocation(alignment_bytes=unsigned(alignment, "alignment"))
        if holder is not None:
            number = c_uint64()
            with self._handle as pool:
                check(lib.spw_pool_add_holder(pool, encode(holder), byref(number)))
            allocation.holder = number
        block, address = Block(), c_void_p()
        block.size, block.tier, block._readonly = size, self.tier, False
        block._gpu = self.manager._gpu_of(self.tier)
        behind = stream_pointer(stream)
        # The CPU waits for no stream, so it must not get a block that one may still be reading.
        if block._gpu != HOST:
            allocation.stream = block._stream = behind
            behind = behind or LEGACY_STREAM
        with self._handle as pool:
            free = (
                partial(lib.spw_pool_free_after, pool, address, behind)
                if behind
                else partial(lib.spw_pool_free, pool, address)
            )
            block._own(None, free, self._handle.keeper(), stream)

        def attempt(pool: int, timeout_ns: int) -> int:
            allocation.timeout_ns = timeout_ns
            return int(lib.spw_pool_allocate(pool, size, byref(allocation), byref(address)))

        try:
            # Each attempt joins the end of the line, so they are long.
            self._handle.wait(attempt, Deadline(timeout), FIRST_TRY_NS)
        except BaseException:
            block.close()
            raise
        block._address = address.value or 0
        return block

    def trim(self) -> None:
        """Gives idle regions back to the tier."""
        with self._handle as pool:
            check(lib.spw_pool_trim(pool))

    def stats(self, **labels: object) -> Stats:
        return snapshot(self._handle, lib.spw_pool_stats, labels)


class Block(Viewable):
    """From Pool.allocate(). It is freed once it is closed or garbage, and its views are gone."""
