"""The library's statuses as exceptions, and its log as the logger "spillway"."""

import errno
import logging
import os
import re

from ._abi import lib
from ._native import take_messages

logger = logging.getLogger("spillway")
_warned_fallbacks: set[str] = set()


class Error(OSError):
    """A failure in the library, with its `errno`, and its explanation as `strerror`."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class InvalidError(Error, ValueError):
    """A wrong argument, bad input, or a call out of order."""


class ClosedError(InvalidError):
    """The object was closed, or belongs to the process that this one was forked from."""


class TooBigError(Error):
    """It can never fit these sizes."""


class NoRoomError(Error):
    """There is no room for now, in memory or on disk."""


class TimedOutError(Error, TimeoutError):
    """The timeout passed. The call can be repeated."""


class NotFoundError(Error, FileNotFoundError):
    """A file is missing."""


class CorruptError(Error):
    """Bytes failed their checksum, or a file changed while in use."""


class NoDataError(Error):
    """The tensor has no contents, or the bytes are not in memory."""


class BusyError(Error):
    """Something else is using it: a view, a thread or a process."""


class CancelledError(Error):
    """It was cancelled."""


class UnsupportedError(Error):
    """A fallback was needed while `strict` is set, or a streamed model cannot do this."""


class DeviceError(Error):
    """The device is unusable or has failed."""


_CLASSES: dict[int, type[Error]] = {
    errno.EINVAL: InvalidError,
    errno.EBADF: ClosedError,
    errno.ECHILD: ClosedError,
    errno.E2BIG: TooBigError,
    errno.EMSGSIZE: TooBigError,
    errno.EAGAIN: NoRoomError,
    errno.ENOMEM: NoRoomError,
    errno.ENOSPC: NoRoomError,
    errno.EDQUOT: NoRoomError,
    errno.ETIMEDOUT: TimedOutError,
    errno.ENOENT: NotFoundError,
    errno.EBADMSG: CorruptError,
    errno.ESTALE: CorruptError,
    errno.ENODATA: NoDataError,
    errno.EBUSY: BusyError,
    errno.ECANCELED: CancelledError,
    errno.ENOTSUP: UnsupportedError,
    errno.ENODEV: DeviceError,
}
for _class in (Error, *_CLASSES.values()):
    _class.__module__ = "spillway"  # tracebacks and pickles then have the public name


def last_message() -> str:
    return os.fsdecode(lib.spw_last_error())


def failure(code: int, message: str) -> Error:
    return _CLASSES.get(code, Error)(code, message)


def _without_figures(message: str) -> str:
    return re.sub(r" [\d.]+", "", message)


def note_warned(fallback: str) -> None:
    """Later managers meet the same fallback, whatever their sizes, and one warning is enough."""
    _warned_fallbacks.add(_without_figures(fallback))


def forward_log() -> None:
    for message in take_messages():
        is_repeated = _without_figures(message) in _warned_fallbacks
        logger.log(logging.INFO if is_repeated else logging.WARNING, "%s", message)


def check(status: int) -> None:
    # A log handler may call the library, which would replace the message.
    message = last_message() if status else ""
    forward_log()
    if status:
        raise failure(-status, message)
