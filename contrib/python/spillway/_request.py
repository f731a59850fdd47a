"""A cache's requests: what they hold until they end, and the ways to wait for that."""

import asyncio
import collections
import contextlib
import errno
import os
import threading
import time
import weakref
from collections.abc import Callable, Generator
from ctypes import byref, c_int, c_uint64
from typing import Any

from ._abi import lib
from ._errors import ClosedError, check, failure, forward_log, last_message, logger
from ._handle import TIMED_OUT, Deadline, Handle
from ._native import Memory

_UNKNOWN = 1  # no key's status
_MISS = -errno.ENOENT


class Flight:
    """What the library uses of a request. It outlives a Request that is dropped."""

    def __init__(self, key_count: int, buffers: list[Memory]) -> None:
        self.number = c_uint64()
        self.buffers = buffers
        # The library fills these in as it forgets the request, so not even Ctrl-C can hide that.
        self.statuses = (c_int * max(key_count, 1))(_UNKNOWN)
        self.sizes = (c_uint64 * key_count)()
        self.message = "the request has not ended"
        self.ended = False
        self._waiters: list[int] = []
        self.wakers: list[Callable[[], object]] = []
        self.request: Callable[[], Request | None] = lambda: None

    def collect(self, cache: int, timeout_ns: int) -> None:
        """One thread at a time may wait in the library. Any others poll behind it."""
        turn = threading.get_ident()  # which lets a signal handler in, as when it closes the cache
        try:
            self._waiters.append(turn)
            if self._waiters[0] != turn:
                return time.sleep(min(timeout_ns / 1e9, 0.001))
            if self.statuses[0] == _UNKNOWN:
                self._wait(cache, timeout_ns)
            self.ended = self.statuses[0] != _UNKNOWN
        finally:
            self._waiters.remove(turn)

    def _wait(self, cache: int, timeout_ns: int) -> None:
        status = lib.spw_cache_wait(cache, self.number, timeout_ns, self.statuses, self.sizes)
        if status:
            self.message = last_message()
        if status != TIMED_OUT and self.statuses[0] == _UNKNOWN:
            self.statuses[0] = status

    def wake(self) -> None:
        while self.wakers:
            with contextlib.suppress(IndexError, RuntimeError):  # its loop may be closed
                self.wakers.pop()()

    def status(self) -> int:
        return next((s for s in self.statuses if s not in (0, _MISS)), 0)


class Traffic:
    """The requests of one cache that have not been waited for."""

    def __init__(self, handle: Handle, flights: set[Flight]) -> None:
        self.handle = handle
        self.flights = flights
        self._numbered: dict[int, Flight] = {}
        self._starting = threading.RLock()
        self.dropped: collections.deque[Flight] = collections.deque()
        self._readers: dict[asyncio.AbstractEventLoop, tuple[int, set[object]]] = {}

    def start(self, start: Callable[..., int], batch: object, flight: Flight) -> "Request":
        self.reap_dropped()
        request = Request(self, flight)
        flight.request = weakref.ref(request)
        with self._starting, self.handle as cache:
            self.flights.add(flight)
            if status := start(cache, batch, byref(flight.number)):
                self.flights.discard(flight)
                flight.buffers.clear()
                check(status)
            self._numbered[flight.number.value] = flight
        return request

    def poll(self, flight: Flight, timeout_ns: int) -> bool:
        """Whether it has ended by then."""
        if not flight.ended:
            with self.handle as cache:
                flight.collect(cache, timeout_ns)
        if flight.ended:
            self._numbered.pop(flight.number.value, None)
            self.flights.discard(flight)
            flight.buffers.clear()
            flight.wake()
        return flight.ended

    def wait(self, flight: Flight, deadline: Deadline) -> None:
        while not self.poll(flight, deadline.left_ns()):
            if deadline.passed():
                raise failure(errno.ETIMEDOUT, flight.message)
        forward_log()

    def next(self, deadline: Deadline) -> "Request | None":
        number = c_uint64()
        while True:
            with self.handle as cache:
                status = lib.spw_cache_next(cache, deadline.left_ns(), byref(number))
            if status == TIMED_OUT:
                if deadline.passed():
                    return None
                continue
            check(status)
            with self._starting:  # it may have ended before its start returned
                flight = self._numbered.get(number.value)
            if flight:
                self.wait(flight, Deadline(None))
                if request := flight.request():
                    return request

    def finish(self) -> None:
        for flight in self.flights.copy():
            with self._starting:
                started = flight.number.value
            if started:
                self.wait(flight, Deadline(None))

    def wake_all(self) -> None:
        for flight in self.flights.copy():
            flight.wake()

    def reap_dropped(self) -> None:
        # Another thread may be taking from the line as well.
        with contextlib.suppress(IndexError, ValueError, RuntimeError):
            while self.dropped and self.poll(flight := self.dropped[0], 0):
                self.dropped.remove(flight)
                if flight.status() not in (0, -errno.ECANCELED):
                    logger.warning("a request that nobody waited for failed: %s", flight.message)

    def descriptor(self) -> int:
        descriptor = c_int()
        with self.handle as cache:
            check(lib.spw_cache_descriptor(cache, byref(descriptor)))
        return descriptor.value

    async def until_ended(self, flight: Flight) -> None:
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        flight.wakers.append(lambda: loop.call_soon_threadsafe(ended.set))
        if self.poll(flight, 0):
            return
        if loop not in self._readers:
            # A copy, since the cache may be closed before the loop lets go.
            with self.handle:
                self._readers[loop] = os.dup(self.descriptor()), set()
            loop.add_reader(self._readers[loop][0], self._collect_all)
        descriptor, waiters = self._readers[loop]
        waiters.add(ended)
        try:
            await ended.wait()
        finally:
            waiters.remove(ended)
            if not waiters:
                del self._readers[loop]
                loop.remove_reader(descriptor)
                os.close(descriptor)

    def _collect_all(self) -> None:
        with contextlib.suppress(ClosedError):
            while self.next(Deadline(0)):
                pass


class Request:
    """A put, get or prefetch under way. Wait for it, await it, or drop it.

    It keeps its buffers alive. Leave them alone until it has ended.
    """

    def __init__(self, traffic: Traffic, flight: Flight) -> None:
        self._traffic = traffic
        self._flight = flight

    def wait(self, timeout: float | None = None, *, check: bool = True) -> list[int | None]:
        """Each block's size, or None for a miss. Any other failure raises, or else is None too."""
        flight = self._flight
        self._traffic.wait(flight, Deadline(timeout))
        if check and (status := flight.status()):
            raise failure(-status, flight.message)
        return [None if s else size for s, size in zip(flight.statuses, flight.sizes, strict=False)]

    def done(self) -> bool:
        return self._traffic.poll(self._flight, 0)

    @property
    def errnos(self) -> list[int]:
        """For each key 0 or an errno, where ENOENT is a miss. It waits for the end."""
        self._traffic.wait(self._flight, Deadline(None))
        return [-status for status in self._flight.statuses[: len(self._flight.sizes)]]

    def cancel(self) -> None:
        """Gives up the keys that have not been started. The others still use their buffers."""
        if not self._flight.ended:
            with self._traffic.handle as cache:
                lib.spw_cache_cancel(cache, self._flight.number)

    def __del__(self) -> None:
        flight = vars(self).get("_flight")  # Ctrl-C may have cut __init__() short
        if flight and flight.number.value and not flight.ended:
            self._traffic.dropped.append(flight)

    def __await__(self) -> Generator[Any, None, list[int | None]]:
        yield from self._traffic.until_ended(self._flight).__await__()
        return self.wait()
