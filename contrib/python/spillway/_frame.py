"""Frames, which run a program, and the outputs that are held from them."""

import contextlib
import errno
import gc
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import byref, c_void_p
from functools import partial
from typing import cast

from . import _abi
from ._abi import lib
from ._errors import check, failure
from ._handle import FIRST_TRY_NS, SLICE_NS, TIMED_OUT, Closable, Deadline, expect
from ._memory import (
    LEGACY_STREAM,
    Data,
    Shape,
    Stream,
    Tier,
    View,
    Viewable,
    borrow_host,
    make_view,
    pieces,
    read_out,
    stream_pointer,
)
from ._native import Keeper, Memory
from ._operands import Operand, Operands, Tensor
from ._program import Program

_step_use, _step_end = lib.spw_step_use, lib.spw_step_end


class _StepViews:
    """Owned by the views of the open step, and so alive exactly as long as any of them."""

    def __init__(self, frame: Keeper) -> None:
        self.frame = frame


class Frame(Closable):
    """Runs a program, for one thread at a time. On a GPU, launch every step on `stream`.

    A tensor is given as a Tensor, or by its name or key.
    """

    def __init__(self, program: Program, stream: Stream = None) -> None:
        self.program = expect(program, Program)
        pointer = c_void_p()
        self._stream = stream_pointer(stream)
        self._borrowed: dict[object, Memory | list[Memory]] = {}  # until the iteration is over
        with program._handle as parent:
            check(lib.spw_frame_open(parent, self._stream, byref(pointer)))
            close = partial(lib.spw_frame_close, pointer)
            self._own(pointer.value, close, program._handle.keeper(), self._borrowed, stream)
        self._handle.exclusive = True
        assert program._manager is not None
        self._manager = program._manager
        self._gpu = self._manager._gpu_of(program._tier)
        self._stream_object = stream
        self._keyed: dict[str, tuple[int, int]] = {}  # each key's number and latest size
        self._operands: Operands | None = None  # of the open step
        self._begun = False
        self._steps_ended = 0
        self._views: weakref.ref[_StepViews] | None = None
        self._must_abandon = False

    @contextlib.contextmanager
    def iteration(
        self, inputs: Mapping[Tensor, Data] | None = None, timeout: float | None = None
    ) -> Iterator[None]:
        """Begins and ends an iteration. An exception abandons it."""
        self.begin(inputs)
        try:
            yield
            self.end(timeout)
        except BaseException:
            # The traceback may hold views of an open step. The next call then does this.
            self._must_abandon = True
            if not self._live_views():
                with contextlib.suppress(OSError):
                    self.abandon(timeout=0)
            raise

    @contextlib.contextmanager
    def step(
        self,
        operands: Operands | Iterable[Operand | Tensor] | None = None,
        timeout: float | None = None,
    ) -> Iterator[None]:
        """Begins and ends a step. An exception leaves it open, for the iteration to abandon."""
        self.begin_step(operands, timeout)
        yield
        self.end_step()

    def begin(self, inputs: Mapping[Tensor, Data] | None = None) -> None:
        """Begins an iteration. Leave the declared inputs unchanged until it is over."""
        self._settle()
        with self._handle as frame:
            for tensor, data in (inputs or {}).items():
                memory = borrow_host(data, size=tensor.size)
                self._borrowed[id(memory)] = memory
                check(lib.spw_frame_set_input(frame, tensor._number, memory.address))
            check(lib.spw_frame_begin(frame))
            self._begun, self._steps_ended = True, 0

    def begin_step(
        self,
        operands: Operands | Iterable[Operand | Tensor] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Waits for the tensors of the next declared step, or else for `operands`."""
        if operands is None:
            return self._handle.wait(lib.spw_step_begin, Deadline(timeout))
        if not isinstance(operands, Operands):
            operands = Operands(operands)
        if timeout is None and not operands._keyed:
            with self._handle as frame:
                status = _step_use(frame, operands._pointer, operands._count, SLICE_NS)
                if not status:
                    self._operands = operands
                    return None
            if status != TIMED_OUT:
                check(status)
        return self._wait_for(operands, Deadline(timeout))

    def _wait_for(self, operands: Operands, deadline: Deadline) -> None:
        def attempt(frame: int, timeout_ns: int) -> int:
            if operands._contents:
                self._borrowed[id(operands._contents)] = operands._contents
            status: int = _step_use(frame, operands._pointer, operands._count, timeout_ns)
            if not status:
                self._operands = operands
                for key, struct in operands._keyed.items():
                    self._keyed[key] = struct.tensor, struct.size_bytes
            return status

        self._handle.wait(attempt, deadline)

    def view(self, tensor: Tensor | str, dtype: str = "uint8", shape: Shape | None = None) -> View:
        """A tensor of the open step, read-only unless the step writes it.

        The step cannot end until this view, and all that was made from it, is gone.
        """
        with self._handle as frame:
            address, size, written = self._locate(frame, tensor)
            owner = self._live_views() or _StepViews(self._handle.keeper())
            self._views = weakref.ref(owner)
            stream = self._stream or LEGACY_STREAM
            return make_view(owner, address, size, not written, self._gpu, dtype, shape, stream)

    def unguarded_view(
        self, tensor: Tensor | str, dtype: str = "uint8", shape: Shape | None = None
    ) -> View:
        """For frameworks: a view that is always writable, and does not hold the step back.

        After the step, other bytes are there. The frame is not destroyed while it lives. Any
        stream may take it, and must itself be ordered with the frame's.
        """
        with self._handle as frame:
            address, size, _ = self._locate(frame, tensor)
            return make_view(self._handle.keeper(), address, size, False, self._gpu, dtype, shape)

    def end_step(self) -> None:
        """Says that the step's work is launched on the stream, or without a GPU, finished."""
        with self._handle as frame:
            if self._views is not None:
                self._refuse_views()
            if status := _step_end(frame):
                check(status)
            self._operands = None
            self._steps_ended += 1

    def release(self, key: str) -> None:
        """Between steps: a temp, input, output or view is done with, and may be born again."""
        with self._handle as frame:
            check(lib.spw_tensor_release(frame, self._identify(key)[0]))

    def end(self, timeout: float | None = None) -> None:
        self._handle.wait(partial(self._finish, lib.spw_frame_end), Deadline(timeout))

    def abandon(self, timeout: float | None = None) -> None:
        """Ends the iteration, if there is one, at any point and without outputs."""
        self._handle.wait(partial(self._finish, lib.spw_frame_abandon), Deadline(timeout))

    def write(
        self, tensor: Tensor | str, data: Data, *, offset: int = 0, timeout: float | None = None
    ) -> None:
        """Between iterations: gives a state tensor its contents, whole or in pieces."""
        self._settle()
        deadline, (number, _) = Deadline(timeout), self._identify(tensor)
        memory = borrow_host(data)
        for piece in pieces(offset, memory):
            self._handle.copy(lib.spw_frame_write, (number, *piece), deadline)

    def read(
        self,
        tensor: Tensor | str,
        into: Data = None,
        *,
        offset: int = 0,
        timeout: float | None = None,
    ) -> Data:
        """Between steps: fills `into`, or else a new bytearray, and returns that."""
        self._settle()
        deadline, (number, size) = Deadline(timeout), self._identify(tensor)
        return read_out(
            into,
            offset,
            size,
            lambda *piece: self._handle.copy(lib.spw_frame_read, (number, *piece), deadline),
        )

    def flush(self, timeout: float | None = None) -> None:
        """Between iterations: leaves the latest state in the memory and files that were lent."""
        self._settle()
        self._handle.wait(lib.spw_frame_flush, Deadline(timeout))

    def hold(self, tensor: Tensor | str, timeout: float | None = None) -> "Output":
        """Between iterations: keeps an output of the latest one, for as long as you like."""
        number, _ = self._identify(tensor)
        output, pointer, info = Output(), c_void_p(), _abi.OutputInfo()
        self._handle.wait(
            lambda frame, ns: lib.spw_output_hold(frame, number, ns, byref(pointer)),
            Deadline(timeout),
            FIRST_TRY_NS,
            starts_over=True,
        )
        release = partial(lib.spw_output_release, pointer, self._stream)
        output._own(pointer.value, release, self._stream_object)
        check(lib.spw_output_describe(pointer, byref(info)))
        output.size, output.tier = info.size_bytes, cast(Tier, _abi.TIERS[info.tier])
        output._address, output._gpu = info.data or 0, self._manager._gpu_of(output.tier)
        output._readonly, output._stream = True, self._stream or LEGACY_STREAM
        return output

    def _identify(self, tensor: Tensor | str) -> tuple[int, int]:
        """Its number, and its size as declared or last used."""
        if isinstance(tensor, str):
            if tensor in self._keyed:
                return self._keyed[tensor]
            if tensor not in self.program.tensors:
                raise failure(errno.EINVAL, f"no tensor {tensor!r} was declared, or used here")
            tensor = self.program.tensors[tensor]
        return tensor._number, tensor.size

    def _locate(self, frame: int, tensor: Tensor | str) -> tuple[int, int, bool]:
        name = tensor if isinstance(tensor, str) else tensor.name
        number, size = self._identify(tensor)
        if self._operands is not None and (struct := self._operands._named.get(name)):
            size, written = struct.size_bytes, bool(struct.access & _abi.ACCESS_WRITE)
        else:
            steps = self.program._steps[self._steps_ended : self._steps_ended + 1]
            written = any(other._number == number for step in steps for other in step.writes)
        address = lib.spw_tensor_data(frame, number)
        if size and not address:
            raise failure(errno.EINVAL, f"no open step uses the tensor {name!r}")
        return address or 0, size, written

    def _live_views(self) -> _StepViews | None:
        return self._views() if self._views else None

    def _refuse_views(self) -> None:
        if self._live_views():
            gc.collect()
        if self._live_views():
            raise failure(
                errno.EBUSY,
                "the step cannot end while a view of its tensors exists, since they may move; "
                "`del` the views and arrays, or keep them local to a function",
            )
        self._views = None

    def _finish(self, finish: Callable[[int, int], int], frame: int, timeout_ns: int) -> int:
        self._refuse_views()
        if not (status := finish(frame, timeout_ns)):
            # The inputs of a begin() that failed are still set.
            if self._begun:
                self._borrowed.clear()
            self._operands, self._begun, self._must_abandon = None, False, False
        return status

    def _settle(self) -> None:
        if self._must_abandon:
            self.abandon()


class Output(Viewable):
    """From Frame.hold(). It outlasts later iterations, and its frame and program."""

    def read(self, into: Data = None, *, offset: int = 0, timeout: float | None = None) -> Data:
        """Fills `into`, or else a new bytearray, from whichever tier has it, and returns that."""
        deadline = Deadline(timeout)
        return read_out(
            into,
            offset,
            self.size,
            lambda *piece: self._handle.copy(lib.spw_output_read, piece, deadline),
        )
