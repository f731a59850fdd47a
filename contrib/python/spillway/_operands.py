"""Tensors, and the ways in which a step of a program that learns or records uses them."""

import ctypes
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from . import _abi
from ._abi import KINDS, choice, encode, unsigned
from ._memory import Data, borrow_host
from ._native import Memory

Kind = Literal["temp", "input", "output", "const", "state"]

_ACCESSES = {
    "r": _abi.ACCESS_READ,
    "w": _abi.ACCESS_WRITE,
    "rw": _abi.ACCESS_READ | _abi.ACCESS_WRITE,
}
_WORDS = ctypes.sizeof(_abi.Operand) // 8
_DATA_WORD = _abi.Operand.data.offset // 8


@dataclass(frozen=True)
class Tensor:
    """A declared tensor of one program."""

    name: str
    size: int
    kind: Kind
    _number: int = field(repr=False)


@dataclass(frozen=True, eq=False)
class Operand:
    """A use of the tensor with this key, which is born if it is not live."""

    key: str
    size: int
    access: Literal["r", "w", "rw"] = "r"
    kind: Kind = "temp"
    _: KW_ONLY
    release: bool = False  # once the step has ended
    # These count only at birth.
    contents: Data = None
    alignment: int = 0
    view_of: str | None = None
    view_offset: int = 0
    unmanaged: bool = False


def _struct(operand: Operand | Tensor, contents: list[Memory]) -> _abi.Operand:
    kind = choice(operand.kind, KINDS, "kind")
    if isinstance(operand, Tensor):
        return _abi.Operand(
            tensor=operand._number, size_bytes=operand.size, kind=kind, access=_abi.ACCESS_READ
        )
    choice(operand.access, tuple(_ACCESSES), "access")
    struct = _abi.Operand(
        key=encode(operand.key),
        size_bytes=unsigned(operand.size, "size"),
        kind=kind,
        access=_ACCESSES[operand.access]
        | (_abi.ACCESS_RELEASE if operand.release else 0)
        | (_abi.ACCESS_UNMANAGED if operand.unmanaged else 0),
        alignment_bytes=unsigned(operand.alignment, "alignment"),
        view_of=None if operand.view_of is None else encode(operand.view_of),
        view_offset_bytes=unsigned(operand.view_offset, "view_offset"),
    )
    if operand.contents is not None:
        contents.append(borrow_host(operand.contents, size=operand.size))
        struct.contents = contents[-1].address
    return struct


class Operands:
    """A step's operands, prepared once for any number of steps. A Tensor among them is read."""

    def __init__(self, operands: Iterable[Operand | Tensor]) -> None:
        listed = list(operands)
        self._contents: list[Memory] = []
        self._count = len(listed)
        self._array = (_abi.Operand * self._count)(*(_struct(o, self._contents) for o in listed))
        self._pointer = ctypes.addressof(self._array)
        self._words = memoryview(self._array).cast("B").cast("Q") if listed else memoryview(b"")
        # By name, the struct that uses a tensor. One that writes it goes before any other.
        named = [
            (o.name if isinstance(o, Tensor) else o.key, struct)
            for o, struct in zip(listed, self._array, strict=True)
        ]
        self._named = dict(sorted(named, key=lambda item: item[1].access & _abi.ACCESS_WRITE))
        self._keyed = {name: struct for name, struct in self._named.items() if struct.key}

    def addresses(self) -> list[int]:
        """Where each one was in the latest step that began with these. Nothing guards their use."""
        return self._words[_DATA_WORD::_WORDS].tolist()
