"""A second-level store for LMCache, as its `native_plugin` adapter loads one.

It does not import lmcache: the protocol is only strings, buffers and a descriptor.
"""

import contextlib
import errno
import hashlib
import itertools
import os
import select
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._abi import StrPath
from ._cache import Cache, Lease
from ._errors import ClosedError, Error, logger
from ._manager import Manager
from ._options import Option
from ._request import Request

__all__ = ["Completion", "Connector"]

_MOST_KEY_BYTES = 512
_SECTOR_BYTES = 4096
_REMEMBERED_KEYS = 1 << 16
_NO_FAILURES = {0, errno.ENOENT, errno.EMSGSIZE}  # the last is a block too large for its buffer
_FAILURES = (Error, BufferError, TypeError, ValueError)


def _name(key: str) -> bytes:
    """A hashed name is not UTF-8, so it is no other key's."""
    name = key.encode()
    return name if len(name) <= _MOST_KEY_BYTES else b"\xff" + hashlib.sha256(name).digest()


class _Chains:
    """Which chunk follows which. Only a look-up shows that, as it names whole prompts.

    A store or load may start anywhere in a prompt, and may join several.
    """

    def __init__(self) -> None:
        self._before: OrderedDict[str, str | None] = OrderedDict()

    def learn(self, keys: Sequence[str]) -> None:
        # A key is MODEL@RANK@GROUP@HASH, and the prompt comes once for each rank and group.
        for _, row in itertools.groupby(keys, lambda key: key.split("@", 3)[:-1]):
            before = None
            for key in row:
                self._before[key] = before
                self._before.move_to_end(key)
                before = key
        while len(self._before) > _REMEMBERED_KEYS:
            self._before.popitem(last=False)

    def split(self, keys: Sequence[str]) -> Iterator[tuple[slice, str | None]]:
        """Each chain, and the key that it comes after. An unknown key continues the last one."""
        starts = [
            i
            for i, key in enumerate(keys)
            if i == 0 or self._before.get(key, keys[i - 1]) != keys[i - 1]
        ]
        for start, stop in itertools.pairwise([*starts, len(keys)]):
            yield slice(start, stop), self._before.get(keys[start])


@dataclass
class _Hold:
    lease: Lease
    size_bytes: int
    deadline: float
    awaited_loads: int


class _Holds:
    """Keeps what a look-up has found until it is loaded.

    LMCache does not say when it gives up a load. So holds expire, and the oldest give way once
    they cover half of the cache.
    """

    def __init__(self, cache: Cache, seconds: float, most_blocks: int | None) -> None:
        capacity_bytes = int(cache.stats()["cache.disk.size_bytes"])
        self._cache = cache
        self._seconds = seconds
        self._least_block_bytes = max(_SECTOR_BYTES, capacity_bytes // (most_blocks or 1 << 62))
        self._spare_bytes = capacity_bytes // 2
        self._oldest_first: OrderedDict[bytes, _Hold] = OrderedDict()

    def take(self, name: bytes) -> bool:
        """Whether the block is there."""
        lease = self._cache.lease(name)
        awaited_loads = self.drop(name) + 1
        if lease is None:
            return False
        size_bytes = max(lease.size + -lease.size % _SECTOR_BYTES, self._least_block_bytes)
        deadline = time.monotonic() + self._seconds
        self._oldest_first[name] = _Hold(lease, size_bytes, deadline, awaited_loads)
        self._spare_bytes -= size_bytes
        return True

    def note_load(self, name: bytes) -> None:
        if hold := self._oldest_first.get(name):
            hold.awaited_loads -= 1
            if not hold.awaited_loads:
                self.drop(name)

    def drop(self, name: bytes) -> int:
        """Gives the number of loads that it was still held for."""
        if not (hold := self._oldest_first.pop(name, None)):
            return 0
        hold.lease.close()
        self._spare_bytes += hold.size_bytes
        return hold.awaited_loads

    def trim(self) -> None:
        now = time.monotonic()
        while self._oldest_first:
            name, hold = next(iter(self._oldest_first.items()))
            if self._spare_bytes >= 0 and hold.deadline > now:
                break
            self.drop(name)


class Completion(NamedTuple):
    number: int
    ok: bool
    message: str
    results: list[bool]
    """For each key, whether it was stored, found, loaded or deleted."""


@dataclass
class _Task:
    number: int
    results: list[bool]
    names: list[bytes] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    is_load: bool = False
    open_requests: int = 0
    message: str = ""

    def fail(self, error: Exception) -> None:
        self.message = self.message or getattr(error, "strerror", None) or str(error)


class Connector:
    """Takes LMCache's `adapter_params`. Further options are those of a Cache.

    LMCache's keys name the model, but not its `revision` or `dtype`. `manager` has the options of
    the Manager, such as `disk_engine`. Each submit gives a number, which a Completion repeats.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        revision: str = "",
        dtype: str = "",
        layout: str = "",
        host_size: int | str = 0,
        max_blocks: int | None = None,
        lease_seconds: float = 10,
        manager: Mapping[str, Option] | None = None,
        **options: Option,
    ) -> None:
        if not os.fspath(path):
            raise ValueError("path is empty; name the file that is to hold the blocks")
        if not isinstance(lease_seconds, int | float) or not lease_seconds >= 0:
            raise ValueError(f"lease_seconds must be a number from 0 on, not {lease_seconds!r}")
        tiers: dict[str, Any] = {"device_kind": "none", "host_size": host_size, **(manager or {})}
        space: dict[str, Any] = {"revision": revision, "dtype": dtype, "layout": layout}
        options.setdefault("zero_copy", "auto")  # LMCache's buffers have small pages
        options |= {"path": path, "host_size": host_size, "max_blocks": max_blocks}
        with contextlib.ExitStack() as opened:
            owner = opened.enter_context(Manager(**tiers))
            self.cache = opened.enter_context(Cache(owner, "lmcache", **space | options))
            self._holds = _Holds(self.cache, lease_seconds, max_blocks)
            self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
            opened.callback(os.close, self._bell)
            self._either = opened.enter_context(select.epoll())
            self._either.register(self._bell, select.EPOLLIN)
            self._either.register(self.cache, select.EPOLLIN)
            self._opened = opened.pop_all()
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._chains = _Chains()
        self._under_way: dict[Request, tuple[_Task, slice]] = {}
        self._ended: list[_Task] = []

    def event_fd(self) -> int:
        """Readable while there are completions to drain."""
        return self._either.fileno()

    def submit_batch_set(self, keys: Sequence[str], buffers: Sequence[memoryview]) -> int:
        with self._submit(keys) as task:
            self._start(task, self.cache.put, keys, buffers)
        return task.number

    def submit_batch_get(self, keys: Sequence[str], buffers: Sequence[memoryview]) -> int:
        """A block of another size than its buffer is a miss."""
        with self._submit(keys) as task:
            task.is_load = True
            self._start(task, self.cache.get, keys, buffers)
        return task.number

    def submit_batch_exists(self, keys: Sequence[str]) -> int:
        with self._submit(keys) as task:
            names = [_name(key) for key in keys]
            self._chains.learn(keys)
            # Backwards, so that a prompt's start is the last to give way.
            task.results = [self._holds.take(name) for name in reversed(names)][::-1]
        return task.number

    def submit_batch_delete(self, keys: Sequence[str]) -> int:
        with self._submit(keys) as task:
            names = [_name(key) for key in keys]
            sizes = self.cache.sizes(names)
            self.cache.delete(names)
            task.results = [size is not None for size in sizes]
            for name in names:
                self._holds.drop(name)
        return task.number

    def drain_completions(self) -> list[Completion]:
        with self._lock:
            if self.cache.closed:
                return []
            if self._ended:
                os.eventfd_read(self._bell)
            while request := self.cache.next(0):
                self._collect(request)
            ended, self._ended = self._ended, []
        for task in ended:
            if task.message:  # LMCache does not show it
                logger.warning("%s", task.message)
        return [Completion(t.number, not t.message, t.message, t.results) for t in ended]

    def close(self) -> None:
        """Waits for what is under way, and makes the stores and deletes survive a crash."""
        with self._lock:
            self._opened.close()

    @contextlib.contextmanager
    def _submit(self, keys: Sequence[str]) -> Iterator[_Task]:
        """A failure becomes a completion, since an exception would leave LMCache's locks held."""
        with self._lock:
            if self.cache.closed:
                raise ClosedError(errno.EBADF, "the connector is closed")
            task = _Task(next(self._numbers), [False] * len(keys))
            try:
                self._holds.trim()
                yield task
            except _FAILURES as error:
                task.fail(error)
            if not task.open_requests:
                self._ended.append(task)
                os.eventfd_write(self._bell, 1)

    def _start(
        self,
        task: _Task,
        move: Callable[..., Request],
        keys: Sequence[str],
        buffers: Sequence[memoryview],
    ) -> None:
        if len(keys) != len(buffers):
            raise ValueError(f"there are {len(keys)} keys, but {len(buffers)} buffers")
        task.names = [_name(key) for key in keys]
        task.sizes = [memoryview(buffer).nbytes for buffer in buffers]
        for part, before in self._chains.split(keys):
            after = None if before is None else _name(before)
            request = move(task.names[part], buffers[part], chain=True, after=after)
            self._under_way[request] = task, part
            task.open_requests += 1

    def _collect(self, request: Request) -> None:
        if request not in self._under_way:
            return  # made through self.cache
        task, part = self._under_way.pop(request)
        sizes = request.wait(check=False)
        task.results[part] = [a == b for a, b in zip(sizes, task.sizes[part], strict=True)]
        if None in sizes and not set(request.errnos) <= _NO_FAILURES:
            try:
                request.wait()
            except Error as error:
                task.fail(error)
        if task.is_load:
            for name in task.names[part]:
                self._holds.note_load(name)
        task.open_requests -= 1
        if not task.open_requests:
            self._ended.append(task)
