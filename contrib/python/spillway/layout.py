"""Offsets for buffers whose lifetimes are known. No manager is needed."""

import concurrent.futures
import ctypes
from collections.abc import Iterable, Sequence
from ctypes import byref, c_uint32, c_uint64, c_void_p
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal, NamedTuple

from . import _abi
from ._abi import choice, lib, nanoseconds, signed, unsigned
from ._errors import check
from ._native import Keeper

__all__ = ["Buffer", "Gap", "Layout", "solve", "verify"]


class Gap(NamedTuple):
    """During [lower, upper) a buffer holds only its bytes [held_from, held_to), if any."""

    lower: int
    upper: int
    held_from: int = 0
    held_to: int = 0


@dataclass(frozen=True)
class Buffer:
    """It lives during [lower, upper), in any unit of time."""

    lower: int
    upper: int
    size: int
    _: KW_ONLY
    alignment: int = 1
    offset: int | None = None  # where it must be
    hint: int | None = None  # or else where the search starts from
    gaps: Sequence[Gap] = ()


@dataclass(frozen=True)
class Layout:
    offsets: list[int]
    height: int
    lower_bound: int  # the peak of live bytes
    proved_bound: int  # no layout is lower
    work: int

    @property
    def optimal(self) -> bool:
        return self.height == self.proved_bound


def _gap(lower: int, upper: int, held_from: int = 0, held_to: int = 0) -> _abi.LayoutGap:
    held = unsigned(held_from, "held_from"), unsigned(held_to, "held_to")
    return _abi.LayoutGap(signed(lower, "lower"), signed(upper, "upper"), *held)


def _info(buffer: Buffer) -> _abi.LayoutBuffer:
    kind, offset = "free", 0
    if buffer.offset is not None:
        kind, offset = "fixed", buffer.offset
    elif buffer.hint is not None:
        kind, offset = "hint", buffer.hint
    gaps = [_gap(*gap) for gap in buffer.gaps]
    return _abi.LayoutBuffer(
        lower=signed(buffer.lower, "lower"),
        upper=signed(buffer.upper, "upper"),
        size_bytes=unsigned(buffer.size, "size"),
        alignment_bytes=unsigned(buffer.alignment, "alignment"),
        offset_kind=_abi.OFFSET_KINDS.index(kind),
        offset_bytes=unsigned(offset, "offset"),
        gaps=(_abi.LayoutGap * len(gaps))(*gaps),
        gap_count=len(gaps),
    )


class _Problem:
    def __init__(self, buffers: Iterable[Buffer]) -> None:
        self._pointer = c_void_p()
        self._keeper = Keeper(partial(lib.spw_layout_destroy, self._pointer))
        check(lib.spw_layout_create(byref(self._pointer)))
        self._count = 0
        for buffer in buffers:
            check(lib.spw_layout_add_buffer(self._pointer, byref(_info(buffer))))
            self._count += 1

    def solve(self, goal: _abi.LayoutGoal) -> Layout:
        offsets, result = (c_uint64 * self._count)(), _abi.LayoutResult()
        check(lib.spw_layout_solve(self._pointer, byref(goal), offsets, byref(result)))
        return Layout(
            offsets[:],
            result.height_bytes,
            result.lower_bound_bytes,
            result.proved_bound_bytes,
            result.work,
        )

    def verify(self, offsets: Iterable[int | None]) -> None:
        numbers = [_abi.NO_OFFSET if o is None else unsigned(o, "an offset") for o in offsets]
        if len(numbers) != self._count:
            raise ValueError(f"there are {self._count} buffers, but {len(numbers)} offsets")
        check(lib.spw_layout_verify(self._pointer, (c_uint64 * self._count)(*numbers), None))


def solve(
    buffers: Iterable[Buffer],
    algorithm: Literal["auto", "bump", "groups", "greedy"] = "auto",
    *,
    capacity: int = 0,
    time_limit: float = 0,
    work_limit: int = 0,
    threads: int = 1,
    seed: int = 0,
) -> Layout:
    """The lowest layout that is found, or any within `capacity`. To miss that is an error.

    A limit of 0 is none, but with neither, the work limit is 1000: about a second of one core.
    """
    cancel = c_uint32()
    goal = _abi.LayoutGoal(
        algorithm=choice(algorithm, _abi.ALGORITHMS, "algorithm"),
        threads=unsigned(threads, "threads", bits=32),
        capacity_bytes=unsigned(capacity, "capacity"),
        time_limit_ns=nanoseconds(time_limit, "time_limit"),
        work_limit=unsigned(work_limit, "work_limit"),
        seed=unsigned(seed, "seed"),
        cancel=ctypes.pointer(cancel),
    )
    # Signal handlers run only on the main thread, so that one must not be in the search.
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        try:
            return executor.submit(_Problem(buffers).solve, goal).result()
        finally:
            cancel.value = 1


def verify(buffers: Iterable[Buffer], offsets: Iterable[int | None]) -> None:
    """Raises InvalidError if two overlap or one is misplaced. Those with None are passed over."""
    _Problem(buffers).verify(offsets)
