"""Snapshots of statistics, and Prometheus's text format."""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from ctypes import byref, c_char_p, c_uint64, c_void_p
from functools import partial
from typing import Any

from ._abi import encode, free, lib
from ._errors import check
from ._handle import Handle
from ._native import Keeper


class Stats(Mapping[str, Any]):
    """A snapshot: names such as "host.peak_bytes", each with an int or a str."""

    def __init__(self, take: Callable[[object], int], labels: Mapping[str, object]) -> None:
        self._pointer = pointer = c_void_p()
        self._keeper = Keeper(partial(lib.spw_stats_destroy, pointer))
        check(take(byref(pointer)))
        for name, value in labels.items():
            check(lib.spw_stats_label(pointer, encode(name), encode(str(value))))
        self._entries = dict(self._read())

    def _read(self) -> Iterator[tuple[str, int | str]]:
        entry, number, text = c_char_p(), c_uint64(), c_char_p()
        for index in itertools.count():
            if lib.spw_stats_name(self._pointer, index, byref(entry)):
                return
            name = entry.value or b""
            if lib.spw_stats_number(self._pointer, name, byref(number)) == 0:
                yield os.fsdecode(name), number.value
            else:
                check(lib.spw_stats_text(self._pointer, name, byref(text)))
                yield os.fsdecode(name), os.fsdecode(text.value or b"")

    def __getitem__(self, name: str) -> Any:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Stats({self._entries!r})"


def snapshot(handle: Handle, take: Callable[..., int], labels: Mapping[str, object]) -> Stats:
    with handle as pointer:
        return Stats(partial(take, pointer), labels)


def prometheus(*snapshots: Stats) -> str:
    """One scrape. Two snapshots of one kind need labels that differ, as from `stats(gpu=0)`."""
    pointers = (c_void_p * len(snapshots))(*(stats._pointer for stats in snapshots))
    text = c_void_p()
    try:
        check(lib.spw_stats_prometheus(pointers, len(pointers), byref(text)))
        return ctypes.string_at(text).decode()
    finally:
        free(text)
