"""Turns one call of a model into a trace, with a step for each operator."""

import gc
import time
import urllib.parse
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .._abi import StrPath
from .._operands import Kind
from .._program import Program
from ._stored import Arguments, Keywords, StoredTensor, written_by


@dataclass(eq=False)
class _Storage:
    """All views of one storage are one tensor of the trace."""

    name: str
    kind: Kind
    size_bytes: int = 0


def _key(tensor: torch.Tensor) -> Hashable:
    if isinstance(tensor, StoredTensor):
        return tensor.source, tensor.weight.name
    # While a weak reference lasts, no other storage can get the same identity.
    reference: Hashable = StorageWeakRef(tensor.untyped_storage())
    return reference


def _size_bytes(tensor: torch.Tensor) -> int:
    return int(
        (tensor.twin if isinstance(tensor, StoredTensor) else tensor).untyped_storage().size()
    )


def _tensors(*trees: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def _now(tensors: list[torch.Tensor]) -> float:
    """Once their GPUs are idle, which need not be the current one."""
    for device in {tensor.device for tensor in tensors if tensor.is_cuda}:
        torch.cuda.synchronize(device)
    return time.perf_counter()


class _Tracer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.storages: dict[Hashable, _Storage] = {}
        self.steps: list[tuple[str, list[_Storage], list[_Storage], float]] = []

    def storage(self, tensor: torch.Tensor, kind: Kind, name: str | None = None) -> _Storage:
        """`kind` and `name` count if it is new."""
        new = _Storage(name or f"{kind}:{len(self.storages)}", kind)
        storage = self.storages.setdefault(_key(tensor), new)
        storage.size_bytes = max(storage.size_bytes, _size_bytes(tensor))
        return storage

    def __torch_dispatch__(
        self, operator: Any, types: object, arguments: Arguments, keywords: Keywords | None = None
    ) -> Any:
        keywords = keywords or {}
        changed = _tensors(list(written_by(operator, arguments, keywords)))
        given = _tensors(arguments, keywords)
        if not operator.is_view and not any(isinstance(each, StoredTensor) for each in changed):
            # The wait for a weight is no part of the operator's time.
            arguments, keywords = tree_map_only(StoredTensor, torch.clone, (arguments, keywords))
        start = _now(given)
        result = operator(*arguments, **keywords)
        seconds = _now(given + _tensors(result)) - start

        reads = [self.storage(tensor, "const") for tensor in given]
        writes = [self.storage(tensor, "state") for tensor in changed]
        for storage in writes:
            storage.kind = "state" if storage.kind == "const" else storage.kind
        writes += [
            self.storage(t, "temp") for t in _tensors(result) if _key(t) not in self.storages
        ]
        if writes or not _tensors(result):
            self.steps.append((operator.overloadpacket.__name__, reads, writes, seconds))
        return result

    def declare(self, program: Program) -> None:
        for key, storage in self.storages.items():
            if storage.kind == "temp" and isinstance(key, StorageWeakRef) and not key.expired():
                storage.kind = "output"
        tensors = {
            each: program.add_tensor(_spelt(each.name), each.size_bytes, each.kind)
            for each in self.storages.values()
        }
        for name, reads, writes, seconds in self.steps:
            read, written = ([tensors[s] for s in dict.fromkeys(some)] for some in (reads, writes))
            program.add_step(name, read, written, seconds)


def _spelt(name: str) -> str:
    return urllib.parse.quote(name, safe=":")


def trace(model: torch.nn.Module, inputs: Any, path: StrPath = "model.trace") -> None:
    """Calls the model once without gradients, and writes a trace for `spillway schedule`.

    `inputs` is a mapping of keyword arguments, a tuple of arguments, or the only argument.
    """
    keywords = dict(inputs) if isinstance(inputs, Mapping) else {}
    arguments = inputs if isinstance(inputs, tuple) else () if keywords else (inputs,)
    tracer = _Tracer()
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        tracer.storage(tensor, "const", name)
    for tensor in _tensors(arguments, keywords):
        tracer.storage(tensor, "input")
    with torch.no_grad(), tracer:
        result = model(*arguments, **keywords)
    gc.collect()
    with Program() as program:
        # The outputs are whatever is still alive, so they include a cache within the result.
        tracer.declare(program)
        del result
        program.write_trace(path)
