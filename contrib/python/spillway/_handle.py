"""When the library's objects are destroyed, and how to wait for them.

Each one has a Keeper, which destroys it when the last reference goes. The Python object holds one
until it is closed. So do calls in progress, views, and the objects that were made from it. Closing
is therefore safe at any moment, on any thread, and takes no lock.
"""

import atexit
import errno
import itertools
import os
import time
import weakref
from collections.abc import Callable
from typing import NoReturn, TypeVar

from ._abi import FOREVER, nanoseconds
from ._errors import check, failure, forward_log, logger
from ._native import Keeper, disown_keepers, take_messages

# The library waits this long at a time. In between, signal handlers run and closing is noticed.
SLICE_NS = 250_000_000
# For a call that starts over when it is repeated.
FIRST_TRY_NS = 1_000_000_000
TIMED_OUT = -errno.ETIMEDOUT

_serials = itertools.count()
_open: "weakref.WeakValueDictionary[int, Closable]" = weakref.WeakValueDictionary()


class Handle:
    """`with handle as pointer` keeps the object from being destroyed during a call."""

    __slots__ = ("_calls", "_keeper", "_noun", "_pointer", "_why_closed", "exclusive")

    def __init__(self, noun: str, pointer: int, keeper: Keeper) -> None:
        self._noun = noun
        self._pointer = pointer
        self._keeper: Keeper | None = keeper
        self._calls: list[Keeper] = []
        self._why_closed = "is closed"
        self.exclusive = False

    def __enter__(self) -> int:
        calls = self._calls
        calls.append(self._keeper or self._refuse())
        if self.exclusive and len(calls) > 1:
            calls.pop()
            self._refuse()
        return self._pointer

    def __exit__(self, *_: object) -> None:
        self._calls.pop()

    def _refuse(self) -> NoReturn:
        if self._keeper is None:
            raise failure(errno.EBADF, f"the {self._noun} {self._why_closed}")
        raise failure(errno.EBUSY, f"another thread is using the {self._noun}")

    @property
    def closed(self) -> bool:
        return self._keeper is None

    def keeper(self) -> Keeper:
        return self._keeper or self._refuse()

    def close(self, why: str = "is closed") -> None:
        if self._keeper is not None:
            self._why_closed, self._keeper = why, None

    def linger(self) -> None:
        """Gives other threads' waits the time to notice the closing. The last one destroys."""
        deadline_ns = time.monotonic_ns() + 2 * SLICE_NS
        while self._calls and time.monotonic_ns() < deadline_ns:
            time.sleep(0.001)

    def wait(
        self,
        call: Callable[[int, int], int],
        deadline: "Deadline",
        slice_ns: int = SLICE_NS,
        starts_over: bool = False,
    ) -> None:
        """Repeats `call(pointer, timeout_ns)` while it times out. Not within `with handle`."""
        while True:
            with self as pointer:
                status = call(pointer, deadline.left_ns(slice_ns))
            if status != TIMED_OUT or deadline.passed():
                return check(status)
            if starts_over:
                slice_ns *= 2

    def copy(self, call: Callable[..., int], piece: tuple[int, ...], deadline: "Deadline") -> None:
        self.wait(lambda pointer, ns: call(pointer, *piece, ns), deadline, FIRST_TRY_NS, True)


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        timeout_ns = FOREVER if timeout is None else nanoseconds(timeout, "timeout")
        self._end_ns = time.monotonic_ns() + timeout_ns

    def left_ns(self, at_most_ns: int = SLICE_NS) -> int:
        return max(0, min(at_most_ns, self._end_ns - time.monotonic_ns()))

    def passed(self) -> bool:
        return time.monotonic_ns() >= self._end_ns


_Self = TypeVar("_Self", bound="Closable")


class Closable:
    """Closed by close(), at the end of a `with` block, when it is garbage, or at exit."""

    _handle: Handle

    def _own(self, pointer: int | None, destroy: Callable[[], object], *needs: object) -> None:
        self._handle = Handle(type(self).__name__.lower(), pointer or 0, Keeper(destroy, *needs))
        _open[next(_serials)] = self

    @property
    def closed(self) -> bool:
        return self._handle.closed

    def close(self) -> None:
        """Views, and objects that were made from this one, stay valid and keep what they need."""
        if not self.closed:
            self._handle.close()
            self._handle.linger()
            forward_log()

    def __enter__(self: _Self) -> _Self:
        self._handle.keeper()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


def expect(closable: _Self, kind: type[_Self]) -> _Self:
    """To the library, any handle is just a pointer."""
    if not isinstance(closable, kind):
        raise TypeError(f"this takes a {kind.__name__}, not a {type(closable).__name__}")
    return closable


def _still_open() -> list[Closable]:
    return [closable for ref in reversed(_open.valuerefs()) if (closable := ref()) is not None]


@atexit.register
def _close_at_exit() -> None:
    try:
        for closable in _still_open():
            try:
                closable.close()
            except OSError as error:
                logger.error("%s", error)
    finally:
        # What views or daemon threads still hold is left to the kernel.
        disown_keepers()


def _forget_in_child() -> None:
    disown_keepers()
    take_messages()
    for closable in _still_open():
        closable._handle.close("was opened before a fork; a child must open its own")


os.register_at_fork(after_in_child=_forget_in_child)
