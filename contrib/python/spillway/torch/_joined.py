"""Weights that a model keeps in another arrangement than its files do.

A mixture of experts, for one, has a tensor for each layer where its files have one for each expert.
Such a weight is only a description. Its pieces are copied together whenever it is used, and a view
that lies within one piece needs no other.
"""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from .._weights import Weight

_serials = itertools.count()


class Piece(NamedTuple):
    weight: "Weight | Joined"
    twin: torch.Tensor  # on the meta device: which of its elements, in which order


@dataclass(frozen=True, eq=False)
class Joined:
    """Pieces side by side along `dim`. It has no dtype, since each is converted as it is copied."""

    name: str
    shape: tuple[int, ...]
    dim: int
    pieces: tuple[Piece, ...]

    @functools.cached_property
    def lengths(self) -> list[int]:
        return [piece.twin.shape[self.dim] for piece in self.pieces]

    @functools.cached_property
    def starts(self) -> list[int]:
        """Of each piece and of the end, in elements, if `dim` is 0."""
        return [0, *itertools.accumulate(piece.twin.numel() for piece in self.pieces)]

    def fill(self, into: torch.Tensor, tensor_of: Callable[[Weight], torch.Tensor]) -> None:
        for (weight, twin), place in zip(
            self.pieces, into.split(self.lengths, self.dim), strict=True
        ):
            if isinstance(weight, Joined):
                weight.fill(place.view(weight.shape), tensor_of)
            else:
                place.copy_(view_like(tensor_of(weight), twin))


def view_like(whole: torch.Tensor, twin: torch.Tensor) -> torch.Tensor:
    return whole.as_strided(twin.shape, twin.stride(), twin.storage_offset())


def in_files(weight: Weight | Joined) -> Iterator[Weight]:
    if isinstance(weight, Joined):
        for piece in weight.pieces:
            yield from in_files(piece.weight)
    else:
        yield weight


def stack_in(weight: Weight | Joined, twin: torch.Tensor) -> Joined | None:
    """The weight, if it has several pieces along a first dimension that the view keeps."""
    if not isinstance(weight, Joined) or weight.dim != 0 or len(weight.pieces) == 1:
        return None
    if twin.shape[:1] != weight.shape[:1]:
        return None
    return weight if twin.stride(0) * weight.shape[0] == weight.starts[-1] else None


def narrowed(weight: Weight | Joined, twin: torch.Tensor) -> Piece:
    """The same elements, as a view of the one piece that has them all if there is such."""
    if not isinstance(weight, Joined) or weight.dim != 0 or not twin.numel():
        return Piece(weight, twin)
    first = int(twin.storage_offset())
    last = first + sum((n - 1) * step for n, step in zip(twin.shape, twin.stride(), strict=True))
    index = bisect.bisect_right(weight.starts, first) - 1
    inner, inner_twin = weight.pieces[index]
    if last >= weight.starts[index + 1] or not inner_twin.is_contiguous():
        return Piece(weight, twin)
    offset = first - weight.starts[index] + inner_twin.storage_offset()
    whole = torch.empty(inner.shape, dtype=twin.dtype, device="meta")
    return narrowed(inner, whole.as_strided(twin.shape, twin.stride(), offset))


def join(pieces: Sequence[Piece], dim: int) -> Piece | None:
    """As torch.cat(). Gives None if that would take a copy of a part of another such weight."""
    twin = torch.cat([piece.twin for piece in pieces], dim).contiguous()
    dim %= twin.dim()
    stack = next(filter(None, itertools.starmap(stack_in, pieces)), None)
    if stack and (dim or len(pieces) == 1):
        # Each expert is joined by itself, so that it can still be used alone.
        columns = [[narrowed(w, part) for part in t.split(stack.lengths)] for w, t in pieces]
        rows = [join(row, dim) for row in zip(*columns, strict=True)]
        if not all(rows):
            return None
        pieces, dim = list(filter(None, rows)), 0
    if not all(map(_can_be_filled, pieces)):
        return None
    name = f"{next(in_files(pieces[0].weight)).name}+{next(_serials)}"
    return Piece(Joined(name, tuple(twin.shape), dim, tuple(pieces)), twin)


def _can_be_filled(piece: Piece) -> bool:
    weight, twin = piece
    if not isinstance(weight, Joined):
        return True
    sizes = [[n for n in shape if n != 1] for shape in (weight.shape, twin.shape)]
    return twin.is_contiguous() and sizes[0] == sizes[1]
