"""Programs: declared and planned, learning, or recording."""

import os
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import byref, c_uint64, c_void_p
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, cast

from . import _abi
from ._abi import StrPath, choice, encode, lib, nanoseconds, unsigned
from ._errors import check
from ._handle import Closable, Deadline, expect
from ._manager import Manager
from ._memory import Data, borrow_host, pieces
from ._operands import Kind, Tensor
from ._options import Option, option_set, translate
from ._pool import Pool
from ._stats import Stats, snapshot
from ._weights import Weights


@dataclass(frozen=True)
class Step:
    name: str
    reads: tuple[Tensor, ...]
    writes: tuple[Tensor, ...]
    duration: float


@dataclass(frozen=True)
class Event:
    """Something that a simulated run did to the step or tensor `name`."""

    kind: str  # "place", "copy", "step" or "bind"
    name: str
    iteration: int
    start_ns: int
    end_ns: int
    offset: int
    size: int
    source: str
    target: str


class Program(Closable):
    """One iteration of a model: empty, or read from a trace file.

    One thread declares it, and calls plan(), learn() or record(). After that it is thread-safe.
    The options of those three are the "program." keys, such as `max_frames`.
    """

    def __init__(self, trace: StrPath | None = None) -> None:
        pointer = c_void_p()
        if trace is None:
            check(lib.spw_program_create(byref(pointer)))
        else:
            check(lib.spw_program_read_trace(encode(trace), byref(pointer)))
        self._needs: list[object] = []
        self._own(pointer.value, partial(lib.spw_program_destroy, pointer), self._needs)
        self._handle.exclusive = True
        self._manager: Manager | None = None
        self._tier = "host"  # where steps compute
        self._tensors: dict[str, Tensor] = {}
        self._steps: list[Step] = []
        self._read_back(pointer.value or 0)

    @property
    def tensors(self) -> Mapping[str, Tensor]:
        """Those that were declared, by name."""
        return types.MappingProxyType(self._tensors)

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps)

    def add_tensor(
        self,
        name: str,
        size: int,
        kind: Kind | None = None,
        *,
        alignment: int = 0,
        view_of: Tensor | None = None,
        view_offset: int = 0,
    ) -> Tensor:
        """By default it is a temp, or of the kind that it is a view of."""
        info = _abi.TensorInfo(
            name=encode(name),
            size_bytes=unsigned(size, "size"),
            kind=choice(kind or (view_of.kind if view_of else "temp"), _abi.KINDS, "kind"),
            alignment_bytes=unsigned(alignment, "alignment", bits=32),
            view_of=view_of._number if view_of else 0,
            view_offset_bytes=unsigned(view_offset, "view_offset"),
        )
        with self._handle as program:
            check(lib.spw_program_add_tensor(program, byref(info), byref(c_uint64())))
            return self._new_tensors(program)[-1]

    def add_weight(self, weights: Weights, name: str) -> Tensor:
        """A const tensor that is read in place from its file. `weights` may then be closed."""
        with self._handle as program, expect(weights, Weights)._handle as source:
            index = weights[name].index
            check(lib.spw_program_add_weight(program, source, index, byref(c_uint64())))
            return self._new_tensors(program)[-1]

    def add_step(
        self,
        name: str,
        reads: Iterable[Tensor] = (),
        writes: Iterable[Tensor] = (),
        duration: float = 0.0,
    ) -> None:
        """A tensor that is updated in place is in both lists. `duration` estimates the seconds."""
        step = Step(name, tuple(reads), tuple(writes), duration)
        info = _abi.StepInfo(
            name=encode(name),
            duration_ns=nanoseconds(duration, "duration"),
            reads=(c_uint64 * len(step.reads))(*(tensor._number for tensor in step.reads)),
            read_count=len(step.reads),
            writes=(c_uint64 * len(step.writes))(*(tensor._number for tensor in step.writes)),
            write_count=len(step.writes),
        )
        with self._handle as program:
            check(lib.spw_program_add_step(program, byref(info)))
            self._steps.append(step)

    def place(
        self,
        tensor: Tensor,
        residence: Literal["auto", "always", "while_used"] = "auto",
        *,
        memory: Data = None,
        path: StrPath | None = None,
        file_offset: int = 0,
    ) -> None:
        """Before planning. A const or state tensor may have its home in `memory`, or in a file."""
        placement = _abi.Placement(
            residence=choice(residence, _abi.RESIDENCES, "residence"),
            path=None if path is None else encode(path),
            file_offset_bytes=unsigned(file_offset, "file_offset"),
        )
        with self._handle as program:
            if memory is not None:
                lent = borrow_host(memory, tensor.kind != "const", tensor.size)
                self._needs.append(lent)
                placement.memory = lent.address
            check(lib.spw_program_place(program, tensor._number, byref(placement)))

    def plan(self, manager: Manager, **options: Option) -> None:
        """Fixes every offset and transfer, and reserves what they need."""
        self._start(lib.spw_program_plan, expect(manager, Manager), options)

    def learn(self, pool: Pool, **options: Option) -> None:
        """Has it learn its tensors from the operands of its steps, with memory from `pool`."""
        self._start(lib.spw_program_learn, expect(pool, Pool), options)
        self._needs.append(pool._handle.keeper())

    def record(self, manager: Manager, **options: Option) -> None:
        """Like learn(), for a model that does not fit. Only const tensors may be declared."""
        self._start(lib.spw_program_record, expect(manager, Manager), options)

    def _start(
        self, start: Callable[..., int], source: Manager | Pool, options: Mapping[str, Option]
    ) -> None:
        if isinstance(source, Pool):
            manager, tier = source.manager, str(source.tier)
        else:
            manager, tier = source, source._compute_tier
        with self._handle as program, source._handle as pointer:
            with manager._options_for("program.", options) as chosen:
                check(start(program, pointer, chosen))
            self._manager, self._tier = manager, tier
        self._handle.exclusive = False

    def load(
        self, tensor: Tensor, data: Data, *, offset: int = 0, timeout: float | None = None
    ) -> None:
        """Gives a const tensor its contents, whole or in pieces, before any iteration."""
        deadline = Deadline(timeout)
        memory = borrow_host(data)
        for piece in pieces(offset, memory):
            self._handle.copy(lib.spw_program_load, (tensor._number, *piece), deadline)

    def await_plan(self, timeout: float | None = None) -> None:
        """Waits until the plan reflects every iteration that has ended."""
        self._handle.wait(lib.spw_program_await_plan, Deadline(timeout))

    def freeze(self, timeout: float | None = None) -> None:
        """Waits likewise, and keeps that plan for good."""
        self._handle.wait(lib.spw_program_freeze, Deadline(timeout))

    def write_trace(self, path: StrPath) -> None:
        with self._handle as program:
            check(lib.spw_program_write_trace(program, encode(path)))

    def simulate(
        self,
        config: StrPath | None = None,
        *,
        iterations: int = 0,
        events: list[Event] | None = None,
        **options: Option,
    ) -> Stats:
        """Plans and times it on the machine that the options describe, and adds to `events`."""
        simulation = _abi.Simulation(iterations=unsigned(iterations, "iterations"))
        if events is not None:
            simulation.observe = _abi.Observer(lambda _, event: events.extend(_event(event[0])))
        with self._handle as program, option_set(translate(options), config) as chosen:
            return Stats(partial(lib.spw_program_simulate, program, chosen, byref(simulation)), {})

    def stats(self, **labels: object) -> Stats:
        return snapshot(self._handle, lib.spw_program_stats, labels)

    def _new_tensors(self, program: int) -> list[Tensor]:
        added: list[Tensor] = []
        info, number = _abi.TensorInfo(), c_uint64()
        while not lib.spw_program_describe_tensor(
            program, len(self._tensors), byref(info), byref(number)
        ):
            kind = cast(Kind, _abi.KINDS[info.kind])
            added.append(Tensor(os.fsdecode(info.name), info.size_bytes, kind, number.value))
            self._tensors[added[-1].name] = added[-1]
        return added

    def _read_back(self, program: int) -> None:
        tensors = {tensor._number: tensor for tensor in self._new_tensors(program)}
        info = _abi.StepInfo()
        while not lib.spw_program_describe_step(program, len(self._steps), byref(info)):
            reads = tuple(tensors[number] for number in info.reads[: info.read_count])
            writes = tuple(tensors[number] for number in info.writes[: info.write_count])
            self._steps.append(Step(os.fsdecode(info.name), reads, writes, info.duration_ns / 1e9))


def _event(event: Any) -> Iterator[Event]:
    if event.kind < len(_abi.EVENTS):
        yield Event(
            _abi.EVENTS[event.kind],
            os.fsdecode(event.name),
            event.iteration,
            event.start_ns,
            event.end_ns,
            event.offset_bytes,
            event.size_bytes,
            _abi.TIERS[event.from_],
            _abi.TIERS[event.to],
        )
