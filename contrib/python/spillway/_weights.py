"""The tensors of safetensors files."""

import errno
import itertools
import os
from collections.abc import Iterator, Mapping
from ctypes import byref, c_void_p
from dataclasses import dataclass
from functools import partial

from ._abi import StrPath, WeightInfo, encode, lib
from ._errors import check
from ._handle import Closable
from ._memory import Data, read_out


@dataclass(frozen=True)
class Weight:
    name: str
    dtype: str  # as the format has it, such as "BF16"
    shape: tuple[int, ...]
    size: int
    path: str
    file_offset: int
    index: int


class Weights(Closable, Mapping[str, Weight]):
    """The headers of a file, of an index and its shards, or of a folder that has either."""

    def __init__(self, path: StrPath) -> None:
        pointer = c_void_p()
        check(lib.spw_weights_open(encode(path), byref(pointer)))
        self._own(pointer.value, partial(lib.spw_weights_close, pointer))
        self._weights = {weight.name: weight for weight in _describe(pointer)}

    def read(self, name: str, into: Data = None, *, offset: int = 0) -> Data:
        """Fills `into`, or else a new bytearray, past the page cache, and returns that."""
        weight = self[name]

        def read_piece(offset: int, address: int, size: int) -> None:
            with self._handle as weights:
                check(lib.spw_weights_read(weights, weight.index, offset, address, size))

        return read_out(into, offset, weight.size, read_piece)

    def __getitem__(self, name: str) -> Weight:
        return self._weights[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __len__(self) -> int:
        return len(self._weights)


def _describe(weights: c_void_p) -> Iterator[Weight]:
    for index in itertools.count():
        info = WeightInfo()
        if (status := lib.spw_weights_describe(weights, index, byref(info))) == -errno.ENOENT:
            return
        check(status)
        yield Weight(
            os.fsdecode(info.name),
            os.fsdecode(info.dtype),
            tuple(info.shape[: info.dimension_count]),
            info.size_bytes,
            os.fsdecode(info.path),
            info.file_offset_bytes,
            index,
        )
