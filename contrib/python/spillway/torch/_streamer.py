"""Runs each operator on stored tensors as one step of a program that records."""

import contextlib
import errno
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar

import torch
from torch.utils._pytree import tree_map_only

from .._abi import StrPath
from .._errors import failure
from .._frame import Frame
from .._manager import Manager
from .._operands import Operand, Operands, Tensor
from .._program import Program
from .._stats import Stats
from .._weights import Weight, Weights
from ._stored import Arguments, Keywords, Operator, StoredTensor, dtype_of, stored_among

_P = ParamSpec("_P")
_R = TypeVar("_R")
# A weight's name, and the dtype in which an operator wants it.
_Use = tuple[str, torch.dtype]


class _Step:
    """The operands for some weights. One that is converted has a temp, within the budget."""

    def __init__(self, uses: Iterable[tuple[_Use, Weight, Tensor]]) -> None:
        self._slots: list[tuple[Tensor | Operand, torch.dtype, tuple[int, ...]]] = []
        self._places: dict[_Use, tuple[int, int]] = {}  # the slots that it is read from and used in
        for (name, dtype), weight, tensor in uses:
            first = len(self._slots)
            self._slots.append((tensor, dtype_of(weight), weight.shape))
            if dtype != dtype_of(weight):
                size = weight.size // dtype_of(weight).itemsize * dtype.itemsize
                temp = Operand(f"{weight.index}:{dtype}", size, "w", release=True)
                self._slots.append((temp, dtype, weight.shape))
            self._places[name, dtype] = first, len(self._slots) - 1
        self.operands = Operands(operand for operand, _, _ in self._slots)
        self._addresses: list[int] = []
        self._tensors: list[torch.Tensor] = []

    def tensors(self, frame: Frame) -> dict[_Use, torch.Tensor]:
        """Good until the step ends. A plan brings them to the same addresses every time."""
        if (addresses := self.operands.addresses()) != self._addresses:
            self._addresses = []
            self._tensors = [_tensor_in(frame, *slot) for slot in self._slots]
            self._addresses = addresses
        tensors = self._tensors
        return {
            use: tensors[last] if first == last else tensors[last].copy_(tensors[first])
            for use, (first, last) in self._places.items()
        }


def _tensor_in(
    frame: Frame, operand: Tensor | Operand, dtype: torch.dtype, shape: tuple[int, ...]
) -> torch.Tensor:
    view = frame.unguarded_view(operand.key if isinstance(operand, Operand) else operand)
    with torch.inference_mode(False):
        tensor = torch.from_dlpack(view).view(dtype).view(shape).detach()
        # As for an ordinary parameter: matmul() chooses its kernel by this, even with no gradients.
        return tensor.requires_grad_(dtype.is_floating_point)


class Streamer:
    """Brings a model's weights from their files as it runs. It is the model's `spillway`."""

    def __init__(
        self,
        weights: Weights,
        names: Iterable[str],
        device: torch.device,
        manager: Manager | None,
        **sizes: Any,
    ) -> None:
        self.device = device
        self._stream = torch.cuda.current_stream(device) if device.type == "cuda" else None
        with contextlib.ExitStack() as stack:
            if manager is None:
                manager = stack.enter_context(Manager(None, **_options_for(device), **sizes))
                sizes = {}
            if manager._gpu_of(manager._compute_tier) != (device.index if self._stream else -1):
                remedy = "give the manager's GPU as `device`, or open it with device_kind='none'"
                raise failure(errno.EINVAL, f"the manager does not compute on {device}; {remedy}")
            self.manager = manager
            self._program = stack.enter_context(Program())
            self._tensors = {name: self._program.add_weight(weights, name) for name in names}
            self._program.record(manager, **sizes)
            self._frame = stack.enter_context(Frame(self._program, self._stream))
            self._owned = stack.pop_all()
        self._steps: dict[tuple[_Use, ...], _Step] = {}
        self._turn = threading.RLock()  # held for a pass, so that passes keep their order
        self._lock = threading.RLock()  # held for a step, which any thread may take
        self._in_pass = False
        self._seen: set[tuple[Operator, _Step]] = set()  # in the open iteration
        self._interrupted = False  # in the middle of a call of the frame, or of a step

    def as_pass(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        """Wraps work that repeats, so that it is planned as a whole. The model's forward() is."""

        @functools.wraps(function)
        def one_pass(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
            with self._turn:
                if self._in_pass:
                    return function(*arguments, **keywords)
                try:
                    self._in_pass = True
                    self._end_iteration()
                    result = function(*arguments, **keywords)
                    self._end_iteration()
                    return result
                except BaseException:
                    self._interrupted = True
                    raise
                finally:
                    self._in_pass = False

        return one_pass

    def await_plan(self, timeout: float | None = None) -> None:
        """Waits until the passes so far are planned. Until then, weights are read on demand."""
        self._program.await_plan(timeout)

    def stats(self, **labels: object) -> Stats:
        return self._program.stats(**labels)

    def write_trace(self, path: StrPath) -> None:
        """The planned pass, with its measured times, for `spillway schedule`."""
        self._program.write_trace(path)

    def close(self) -> None:
        """Frees the memory. Whatever then uses a weight raises ClosedError."""
        with self._lock:
            self._steps.clear()
            self._seen.clear()
            self._owned.close()

    def __enter__(self) -> "Streamer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a model whose weights are streamed cannot be copied or pickled")

    def _run(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        stored = stored_among(arguments, keywords)
        if any(tensor.source is not self for tensor in stored):
            arguments, keywords = tree_map_only(
                StoredTensor, lambda t: t if t.source is self else t.clone(), (arguments, keywords)
            )
            stored = stored_among(arguments, keywords)
        if operator is torch.ops.aten.embedding.default and stored[0] is arguments[0]:
            table = stored[0]
            if (as_stored := dtype_of(table.weight)) != table.dtype:
                return operator(table.retyped(as_stored), *arguments[1:]).to(table.dtype)
        with self._lock:
            step = self._step_for(stored)
            # Outside a pass, nothing tells where the work starts over but a step that comes again.
            if self._interrupted or (not self._in_pass and (operator, step) in self._seen):
                self._end_iteration()
            self._interrupted = True
            if not self._seen:
                self._frame.begin()
            self._seen.add((operator, step))
            self._frame.begin_step(step.operands)
            with self._in_stream_order(), torch.no_grad():
                result = _call(operator, arguments, keywords, step.tensors(self._frame))
            self._frame.end_step()
            self._interrupted = False
            return result

    def _step_for(self, stored: list[StoredTensor]) -> _Step:
        uses = {(tensor.weight.name, tensor.twin.dtype): tensor.weight for tensor in stored}
        if (step := self._steps.get(key := tuple(uses))) is None:
            step = _Step((use, weight, self._tensors[weight.name]) for use, weight in uses.items())
            self._steps[key] = step
        return step

    def _end_iteration(self) -> None:
        with self._lock:
            interrupted, self._interrupted = self._interrupted, True
            if interrupted:
                self._frame.abandon()
            elif self._seen:
                self._frame.end()
            self._seen.clear()
            self._interrupted = False

    def _in_stream_order(self) -> contextlib.AbstractContextManager[None]:
        if self._stream is None or torch.cuda.current_stream(self.device) == self._stream:
            return contextlib.nullcontext()
        return _as_if_on(self._stream, torch.cuda.current_stream(self.device))


@contextlib.contextmanager
def _as_if_on(stream: torch.cuda.Stream, current: torch.cuda.Stream) -> Iterator[None]:
    current.wait_stream(stream)
    try:
        yield
    finally:
        stream.wait_stream(current)


def _options_for(device: torch.device) -> dict[str, Any]:
    if device.type == "cuda":
        return {"device_kind": "cuda", "device_index": device.index}
    return {"device_kind": "none"}


def _real(argument: Any, tensors: dict[_Use, torch.Tensor]) -> Any:
    if isinstance(argument, StoredTensor):
        return argument.part_of(tensors[argument.weight.name, argument.twin.dtype])
    if isinstance(argument, list | tuple):
        return [_real(item, tensors) for item in argument]
    return argument


def _call(
    operator: Operator, arguments: Arguments, keywords: Keywords, tensors: dict[_Use, torch.Tensor]
) -> Any:
    keywords = {name: _real(argument, tensors) for name, argument in keywords.items()}
    result = operator(*_real(arguments, tensors), **keywords)
    if not isinstance(operator, torch._ops.OpOverload):
        return result
    # Some operators return a view without declaring it, and that must not outlast the step.
    borrowed = {tensor.data_ptr() for tensor in tensors.values()}

    def lasting(tensor: torch.Tensor) -> torch.Tensor:
        has_storage = torch._C._has_storage(tensor)
        if not has_storage or tensor.untyped_storage().data_ptr() in borrowed:
            return tensor.clone()
        return tensor

    return tree_map_only(torch.Tensor, lasting, result)
