"""Memory on its way in and out, never copied."""

import errno
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Protocol

from ._abi import unsigned
from ._errors import failure
from ._handle import Closable
from ._native import Memory

Tier = Literal["device", "host", "disk"]
Shape = Sequence[int]
# A View, Block, Lease or Output, or anything with the buffer protocol or __dlpack__().
Data = Any

HOST = -1  # in place of a GPU's index
LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
_UNORDERED = -1  # in place of a stream, from a consumer of DLPack that sees to the order itself
_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_PIECE_BYTES = 32 << 20

# DLPack's code, the size, and the buffer protocol's format. Where that has none, it gets the bits.
_DTYPES = {
    "bool": (6, 1, "?"),
    "int8": (0, 1, "b"),
    "int16": (0, 2, "h"),
    "int32": (0, 4, "i"),
    "int64": (0, 8, "q"),
    "uint8": (1, 1, "B"),
    "uint16": (1, 2, "H"),
    "uint32": (1, 4, "I"),
    "uint64": (1, 8, "Q"),
    "float16": (2, 2, "e"),
    "float32": (2, 4, "f"),
    "float64": (2, 8, "d"),
    "bfloat16": (4, 2, "H"),
    "complex64": (5, 8, "Zf"),
    "complex128": (5, 16, "Zd"),
    "float8_e4m3fn": (10, 1, "B"),
    "float8_e5m2": (12, 1, "B"),
}


class _HasStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


# A cudaStream_t as a number, or an object such as torch.cuda.Stream.
Stream = int | _HasStream | None


def stream_pointer(stream: Stream) -> int | None:
    if stream is None:
        return None
    number = stream if isinstance(stream, int) else stream.cuda_stream
    # Garbage is closed on any thread, and only the legacy stream waits for every thread's own.
    return LEGACY_STREAM if unsigned(number, "stream") in (0, _PER_THREAD_STREAM) else number


def _stream_name(stream: int | None) -> str:
    return "the default stream" if stream == LEGACY_STREAM else f"stream {stream:#x}"


class View(Memory):
    """An array in Spillway's memory, for memoryview(), numpy.asarray() or any from_dlpack().

    The memory lasts as long as the view, or anything made from it.
    """

    __slots__ = ("_stream",)
    _stream: int | None  # the only one for which the bytes are ready, unless they are for all

    def part(
        self, offset: int, size: int, dtype: str = "uint8", shape: Shape | None = None
    ) -> "View":
        """A view of `size` of these bytes."""
        self._check_process()
        if unsigned(offset, "offset") + unsigned(size, "size") > self.nbytes:
            raise ValueError(f"{size} bytes from {offset} on are not within {self.nbytes}")
        return make_view(
            self, self.address + offset, size, self.readonly, self._gpu, dtype, shape, self._stream
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CPU, 0) if self._gpu == HOST else (_DLPACK_CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        versioned = max_version is not None and max_version[0] >= 1
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a view is exported only in place; copy the result")
        if self.readonly and not versioned:
            raise BufferError("the view is read-only, which needs a consumer of DLPack 1.0")
        if stream != _UNORDERED:
            self._check_stream(stream)
        return self._capsule(versioned)

    def _check_stream(self, stream: int | None) -> None:
        stream = stream_pointer(stream or 0)
        if self._stream not in (None, stream):
            raise BufferError(
                f"the view is ready only for work on {_stream_name(self._stream)}, not on "
                f"{_stream_name(stream)}; make that one current, or give it as `stream`"
            )

    def __repr__(self) -> str:
        place = "the host" if self._gpu == HOST else f"GPU {self._gpu}"
        return f"<{'read-only ' * self.readonly}View of {self.nbytes} bytes on {place}>"


def make_view(
    owner: object,
    address: int,
    size: int,
    readonly: bool,
    gpu: int,
    dtype: str,
    shape: Shape | None,
    stream: int | None = None,
) -> View:
    if dtype not in _DTYPES:
        raise ValueError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    item_bytes = _DTYPES[dtype][1]
    shape = (size // item_bytes,) if shape is None else tuple(shape)
    if math.prod(shape) * item_bytes != size:
        raise ValueError(f"{size} bytes are not {shape} of {dtype}")
    view = View._wrap(owner, address, readonly, gpu, _DTYPES[dtype], shape)
    view._stream = None if gpu == HOST else stream
    return view


class Viewable(Closable):
    """Bytes that stay where they are until this is closed, and its views are gone."""

    size: int
    tier: Tier
    _address: int
    _gpu: int
    _readonly: bool
    _stream: int | None = None  # as a view's

    def view(self, dtype: str = "uint8", shape: Shape | None = None) -> View:
        with self._handle:
            if self.tier == "disk":
                raise failure(errno.ENODATA, "the bytes are on disk, and so have no view")
            return make_view(
                self._handle.keeper(),
                self._address,
                self.size,
                self._readonly,
                self._gpu,
                dtype,
                shape,
                self._stream,
            )


def _capsule_of(data: Data, stream: int | None) -> object:
    # The producer has `stream` wait for its work on the tensor.
    order = {"stream": stream} if stream and data.__dlpack_device__()[0] == _DLPACK_CUDA else {}
    try:
        return data.__dlpack__(max_version=(1, 0), **order)
    except TypeError:
        return data.__dlpack__(**order)


def borrow(data: Data, writable: bool = False, stream: int | None = None) -> Memory:
    """Where `data` is. It stays there as long as the result lives."""
    if isinstance(data, Viewable):
        data = data.view()
    if isinstance(data, Memory):
        data._check_process()
        memory = data
        if stream and isinstance(memory, View):
            memory._check_stream(stream)
    else:
        try:
            memory = Memory._borrow(data)
        except TypeError:
            if not hasattr(data, "__dlpack__"):
                kind = type(data).__name__
                raise TypeError(f"'{kind}' has neither the buffer protocol nor DLPack") from None
            memory = Memory._borrow(_capsule_of(data, stream))
    if writable and memory.readonly:
        raise BufferError("the buffer is read-only, but is to be written")
    return memory


def borrow_host(data: Data, writable: bool = False, size: int | None = None) -> Memory:
    memory = borrow(data, writable)
    if memory._gpu != HOST:
        raise BufferError("the buffer is on a GPU, but this takes host memory")
    if size is not None and memory.nbytes != size:
        raise ValueError(f"the buffer has {memory.nbytes} bytes, but the tensor has {size}")
    return memory


def pieces(offset: int, memory: Memory) -> Iterator[tuple[int, int, int]]:
    """The offset, address and size of each piece of a copy. Ctrl-C gets in between them."""
    unsigned(unsigned(offset, "offset") + memory.nbytes, "offset")
    for done in range(0, max(memory.nbytes, 1), _PIECE_BYTES):
        yield offset + done, memory.address + done, min(_PIECE_BYTES, memory.nbytes - done)


def read_out(into: Data, offset: int, size: int, read: Callable[[int, int, int], None]) -> Data:
    """Fills `into`, or else a new bytearray with what `size` bytes have from `offset` on."""
    if into is None:
        into = bytearray(max(0, size - unsigned(offset, "offset")))
    memory = borrow_host(into, writable=True)
    for piece in pieces(offset, memory):
        read(*piece)
    return into
