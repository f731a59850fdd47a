"""Runs each operator on stored tensors as one step of a program that records."""

import contextlib
import errno
import functools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from ._experts import run_by_expert
from ._joined import Joined, in_files
from ._stored import (
    PLAIN,
    SEQUENCES,
    Arguments,
    Keywords,
    Operator,
    StoredTensor,
    Use,
    dtype_of,
    stored_among,
)

_P = ParamSpec("_P")
_R = TypeVar("_R")
_EMBEDDING = torch.ops.aten.embedding.default


class _Step:
    """The operands for some weights. One that is converted or joined has a temp in the budget."""

    def __init__(self, stored: Iterable[StoredTensor], declared: Mapping[str, Tensor]) -> None:
        weights = {tensor.use: tensor.weight for tensor in stored}
        slots: dict[Use, tuple[Tensor | Operand, tuple[int, ...]]] = {
            _use_of(each): (declared[each.name], each.shape)
            for weight in weights.values()
            for each in in_files(weight)
        }
        self._copied = {use: weight for use, weight in weights.items() if use not in slots}
        for (name, dtype), weight in self._copied.items():
            first = next(in_files(weight)).name
            spelt = declared[first].name + name.removeprefix(first)
            key = f"{spelt}:{str(dtype).removeprefix('torch.')}"
            temp = Operand(key, math.prod(weight.shape) * dtype.itemsize, "w", release=True)
            slots[name, dtype] = temp, weight.shape
        self._slots = slots
        self.operands = Operands(operand for operand, _ in slots.values())
        self.size_bytes = sum(operand.size for operand, _ in slots.values())
        self._addresses: list[int] = []
        self._tensors: dict[Use, torch.Tensor] = {}

    def call(
        self, frame: Frame, operator: Operator, arguments: Arguments, keywords: Keywords
    ) -> Any:
        """While the step is open. A plan brings its tensors to the same addresses every time."""
        if (addresses := self.operands.addresses()) != self._addresses:
            self._addresses = []
            self._tensors = {
                (name, dtype): _tensor_in(frame, operand, dtype, shape)
                for (name, dtype), (operand, shape) in self._slots.items()
            }
            self._addresses = addresses
        for use, weight in self._copied.items():
            if isinstance(weight, Joined):
                weight.fill(self._tensors[use], self._as_in_file)
            else:
                self._tensors[use].copy_(self._as_in_file(weight))
        if keywords:
            keywords = dict(zip(keywords, self._real(keywords.values()), strict=True))
        result = operator(*self._real(arguments), **keywords)
        return result if operator in PLAIN else tree_map_only(torch.Tensor, self._lasting, result)

    def _as_in_file(self, weight: Weight) -> torch.Tensor:
        return self._tensors[_use_of(weight)]

    def _real(self, arguments: Iterable[Any]) -> list[Any]:
        real = []
        for each in arguments:
            if type(each) is StoredTensor:
                each = each.part_of(self._tensors[each.use])
            elif type(each) in SEQUENCES:
                each = self._real(each)
            real.append(each)
        return real

    def _lasting(self, result: torch.Tensor) -> torch.Tensor:
        """Some operators return a view without declaring it, and that must not outlast the step."""
        is_own = torch._C._has_storage(result) and (
            result.untyped_storage().data_ptr() not in self._addresses
        )
        return result if is_own else result.clone()


def _use_of(weight: Weight) -> Use:
    return weight.name, dtype_of(weight)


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
        self._steps: dict[tuple[Use, ...], _Step] = {}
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
                    # Steps that led up to it, such as an encoder's, are part of its iteration.
                    self._in_pass = True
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

    def _check_room(self, stored: Iterable[StoredTensor]) -> None:
        """A pass would stop at the first weight that is too large, and ask for too little."""
        budget_bytes = self.stats()[f"{self.manager._compute_tier}.reserved_bytes"]
        steps = [_Step([tensor], self._tensors) for tensor in stored]
        largest = max(steps, key=lambda step: step.size_bytes, default=None)
        if largest and largest.size_bytes > budget_bytes:
            # The library refuses it, and knows which option to raise.
            with self._frame.iteration():
                self._frame.begin_step(largest.operands)

    def _run(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        stored = stored_among(arguments, keywords)
        for tensor in stored:
            if tensor.source is not self:
                return self._run(
                    operator, *tree_map_only(StoredTensor, self._own, (arguments, keywords))
                )
        if operator is _EMBEDDING and (table := stored[0]) is arguments[0]:
            # The rows are converted, and not the whole table.
            if (in_file := table.unconverted()) is not table:
                return operator(in_file, *arguments[1:]).to(table.dtype)
        if torch.is_grad_enabled():
            with torch.no_grad():
                return self._run(operator, arguments, keywords)
        if (result := run_by_expert(operator, arguments, keywords)) is not NotImplemented:
            return result

        uses, frame = tuple([tensor.use for tensor in stored]), self._frame
        with self._lock:
            if (step := self._steps.get(uses)) is None:
                if frame.closed:
                    cause = "its streamer is closed; load the model again"
                    raise failure(errno.EBADF, f"{uses[0][0]!r} cannot be used, since {cause}")
                step = self._steps[uses] = _Step(stored, self._tensors)
            # Outside a pass, nothing tells where the work starts over but a step that comes again.
            if self._interrupted or (not self._in_pass and (operator, step) in self._seen):
                self._end_iteration()
            self._interrupted = True
            if not self._seen:
                frame.begin()
            self._seen.add((operator, step))
            frame.begin_step(step.operands)
            if self._stream is None:
                result = step.call(frame, operator, arguments, keywords)
            else:
                with _in_order_of(self._stream):
                    result = step.call(frame, operator, arguments, keywords)
            frame.end_step()
            self._interrupted = False
            return result

    def _own(self, tensor: StoredTensor) -> torch.Tensor:
        """Another model's weight is copied, since waiting for two steps could deadlock."""
        return tensor if tensor.source is self else tensor.clone()

    def _end_iteration(self) -> None:
        with self._lock:
            interrupted, self._interrupted = self._interrupted, True
            if interrupted:
                self._frame.abandon()
            elif self._seen:
                self._frame.end()
            self._seen.clear()
            self._interrupted = False


@contextlib.contextmanager
def _in_order_of(stream: torch.cuda.Stream) -> Iterator[None]:
    """Work on the current stream counts as if it were on `stream`."""
    if (current := torch.cuda.current_stream(stream.device)) == stream:
        yield
        return
    current.wait_stream(stream)
    try:
        yield
    finally:
        stream.wait_stream(current)


def _options_for(device: torch.device) -> dict[str, Any]:
    if device.type == "cuda":
        return {"device_kind": "cuda", "device_index": device.index}
    return {"device_kind": "none"}
