"""The tiered cache of blocks under keys."""

import ctypes
import errno
import weakref
from collections.abc import Callable, Iterable
from ctypes import byref, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Literal, cast

from . import _abi
from ._abi import choice, encode, lib, unsigned
from ._errors import ClosedError, check
from ._handle import Closable, Deadline, expect
from ._manager import Manager
from ._memory import HOST, LEGACY_STREAM, Data, Stream, Tier, Viewable, borrow, stream_pointer
from ._native import Memory
from ._options import Option
from ._request import Flight, Request, Traffic
from ._stats import Stats, snapshot

Key = bytes | str
Hint = Literal["none", "keep", "drop"]


def _key(key: Key) -> _abi.Key:
    if isinstance(key, str):
        key = key.encode()
    elif not isinstance(key, bytes):
        raise TypeError(f"a key is bytes or str, not {type(key).__name__}")
    return _abi.Key(key, len(key))


def _keys(keys: Iterable[Key]) -> "ctypes.Array[_abi.Key]":
    if isinstance(keys, bytes | str):
        raise TypeError("this takes a list of keys, not one key")
    structs = [_key(key) for key in keys]
    return (_abi.Key * len(structs))(*structs)


def _batch(keys: Iterable[Key], chain: bool, after: Key | None, hint: Hint) -> _abi.Batch:
    array = _keys(keys)
    return _abi.Batch(
        keys=array,
        key_count=len(array),
        flags=_abi.BATCH_CHAIN if chain else 0,
        hint=choice(hint, _abi.HINTS, "hint"),
        after=_abi.Key() if after is None else _key(after),
    )


class Cache(Closable):
    """Keeps blocks in all tiers, for any number of threads.

    Blocks hit only where `model`, `revision`, `dtype`, `layout` and `rank` are the same. Options
    are the "cache." keys, such as `path` and `host_size`.
    """

    def __init__(
        self,
        manager: Manager,
        model: str,
        *,
        revision: str = "",
        dtype: str = "",
        layout: str = "",
        rank: int = 0,
        **options: Option,
    ) -> None:
        self.manager = expect(manager, Manager)
        space = _abi.Namespace(
            model=encode(model),
            revision=encode(revision),
            dtype=encode(dtype),
            layout=encode(layout),
            rank=unsigned(rank, "rank"),
        )
        pointer = c_void_p()
        flights: set[Flight] = set()
        with manager._handle as parent, manager._options_for("cache.", options) as chosen:
            check(lib.spw_cache_open(parent, byref(space), chosen, byref(pointer)))
            self._own(pointer.value, partial(lib.spw_cache_close, pointer), flights)
        self._traffic = Traffic(self._handle, flights)
        self._leases: weakref.WeakValueDictionary[int, Lease] = weakref.WeakValueDictionary()

    def put(
        self,
        keys: Iterable[Key],
        blocks: Iterable[Data],
        *,
        chain: bool = False,
        after: Key | None = None,
        hint: Hint = "none",
        stream: Stream = None,
    ) -> Request:
        """Starts to store a block for each key: a buffer, or a list of them end to end.

        In a `chain`, each block is useless without the one before it, and the first without
        `after`. The buffers are all on the host or all on the GPU. Work on `stream` ends first.
        """
        return self._move(lib.spw_cache_put, _batch(keys, chain, after, hint), blocks, stream)

    def get(
        self,
        keys: Iterable[Key],
        into: Iterable[Data],
        *,
        chain: bool = False,
        after: Key | None = None,
        hint: Hint = "none",
        stream: Stream = None,
    ) -> Request:
        """Like put(), but fills the buffers, each block's at least as large as it is."""
        return self._move(lib.spw_cache_get, _batch(keys, chain, after, hint), into, stream)

    def prefetch(
        self,
        keys: Iterable[Key],
        tier: Literal["host", "device"] = "host",
        *,
        chain: bool = False,
        after: Key | None = None,
        hint: Hint = "none",
    ) -> Request:
        batch = _batch(keys, chain, after, hint)
        if choice(tier, ("host", "device"), "tier"):
            batch.flags |= _abi.BATCH_ON_DEVICE
        flight = Flight(batch.key_count, [])
        return self._traffic.start(lib.spw_cache_prefetch, byref(batch), flight)

    def _move(
        self, start: Callable[..., int], batch: _abi.Batch, blocks: Iterable[Data], stream: Stream
    ) -> Request:
        batch.stream = stream_pointer(stream)
        order = None if self.manager.gpu is None else batch.stream or LEGACY_STREAM
        buffers: list[Memory] = []
        counts = []
        for block in blocks:
            parts = block if isinstance(block, list | tuple) else (block,)
            buffers += [borrow(part, start is lib.spw_cache_get, order) for part in parts]
            counts.append(len(parts))
        if len(counts) != batch.key_count:
            raise ValueError(f"there are {batch.key_count} keys, but {len(counts)} blocks")
        gpus = {memory._gpu for memory in buffers if memory.nbytes}
        if gpus and gpus == {self.manager.gpu}:
            batch.flags |= _abi.BATCH_ON_DEVICE
        elif gpus - {HOST}:
            raise BufferError("the buffers must be all on the host, or all on the manager's GPU")
        structs = [_abi.Buffer(memory.address, memory.nbytes) for memory in buffers]
        batch.buffers = (_abi.Buffer * len(structs))(*structs)
        batch.buffer_counts = (c_uint64 * len(counts))(*counts)
        return self._traffic.start(start, byref(batch), Flight(len(counts), buffers))

    def next(self, timeout: float | None = None) -> Request | None:
        """A request that you still hold and that has ended unseen, or None after the timeout."""
        return self._traffic.next(Deadline(timeout))

    def fileno(self) -> int:
        """For select() and the like: readable when a request has ended. Then call next(0)."""
        return self._traffic.descriptor()

    def sizes(self, keys: Iterable[Key]) -> list[int | None]:
        """Each block's size, or None. This, match() and `in` never wait, and count as no use."""
        array = _keys(keys)
        sizes = (c_uint64 * len(array))()
        with self._handle as cache:
            check(lib.spw_cache_sizes(cache, array, len(array), sizes))
        return [None if size == _abi.ABSENT else size for size in sizes]

    def __contains__(self, key: Key) -> bool:
        return self.sizes([key]) != [None]

    def match(self, keys: Iterable[Key]) -> int:
        """How many keys are present before the first that is not."""
        array, count = _keys(keys), c_size_t()
        with self._handle as cache:
            check(lib.spw_cache_match(cache, array, len(array), byref(count)))
        return count.value

    def delete(self, keys: Iterable[Key]) -> None:
        array = _keys(keys)
        with self._handle as cache:
            check(lib.spw_cache_delete(cache, array, len(array)))

    def clear(self) -> None:
        """Deletes every block, those of a store's other namespaces too."""
        with self._handle as cache:
            check(lib.spw_cache_clear(cache))

    def lease(self, key: Key, stream: Stream = None) -> "Lease | None":
        """Holds a block where it is, without waiting, or gives None for a miss.

        On a GPU, read it on `stream`, or else the default one: it is held until that work is done.
        """
        struct, info, number = _key(key), _abi.LeaseInfo(), c_uint64()
        lease, behind = Lease(), c_void_p(stream_pointer(stream))
        with self._handle as cache:
            release = partial(lib.spw_cache_release, cache, number, behind)
            lease._own(None, release, self._handle.keeper(), stream)
            status = lib.spw_cache_lease(cache, byref(struct), byref(info), byref(number))
            if status == -errno.ENOENT:
                return None
            self._leases[number.value] = lease
            check(status)
        lease.size, lease.tier = info.size_bytes, cast(Tier, _abi.TIERS[info.tier])
        lease._address, lease._gpu = info.data or 0, self.manager._gpu_of(lease.tier)
        lease._readonly = True
        if lease._gpu != HOST:
            behind.value = behind.value or LEGACY_STREAM
        return lease

    def flush(self, timeout: float | None = None) -> None:
        """With a store: makes every earlier put, delete and clear survive a crash."""
        self._handle.wait(lib.spw_cache_flush, Deadline(timeout))
        self._traffic.reap_dropped()

    def stats(self, **labels: object) -> Stats:
        return snapshot(self._handle, lib.spw_cache_stats, labels)

    def close(self) -> None:
        """Waits for its requests, flushes, and closes its leases. It closes even if that fails.

        Views of leases stay valid, and keep the store open until they are gone.
        """
        if self.closed:
            return
        try:
            self._traffic.finish()
            self.flush()
        except ClosedError:
            pass  # by another thread
        finally:
            for reference in self._leases.valuerefs():
                if lease := reference():
                    lease.close()
            super().close()
            self._traffic.wake_all()


class Lease(Viewable):
    """From Cache.lease(). The block is safe until this is closed, and its views are gone."""
