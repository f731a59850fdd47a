"""Gives any module its weights from safetensors."""

import contextlib
import errno
import threading
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.utils.weak import WeakIdKeyDictionary

from .._abi import StrPath
from .._errors import failure
from .._manager import Manager
from .._weights import Weight, Weights
from ._joined import Joined, Piece, in_files, join, narrowed, stack_in
from ._stored import Arguments, Keywords, Operator, StoredTensor, dtype_of, read
from ._streamer import Streamer

Device: TypeAlias = str | torch.device
Size = int | str | None

# Biases and norms up to this size stay in memory. A step would cost more than they weigh.
_VECTOR_BYTES = 128 << 10
_COMPARED_BYTES = 1 << 20


class Checkpoint:
    """The source of stored tensors while a model is put together, which reads almost nothing."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.device = torch.device("cpu")
        self.refusal: OSError | None = None

    def tensor(self, name: str) -> torch.Tensor:
        weight = self.weights[name]
        if weight.size == 0 or (len(weight.shape) <= 1 and weight.size <= _VECTOR_BYTES):
            return read(self.weights, weight)
        twin = torch.empty(weight.shape, dtype=dtype_of(weight), device="meta")
        return StoredTensor(self, weight, twin)

    def _run(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        first = arguments[0]
        if operator is torch.ops.aten._to_copy.default:
            return first.retyped(keywords.get("dtype") or first.dtype)
        if operator is torch.ops.aten._unsafe_view.default:
            return first.view(arguments[1])
        if operator is torch.ops.aten.equal.default and all(map(_is_as_in_file, arguments)):
            return self._equal(first.weight, arguments[1].weight)
        if piece := _rearranged(operator, arguments):
            return StoredTensor(self, *piece)
        self.refusal = failure(
            errno.ENOTSUP,
            f"loading this checkpoint rearranges its weights with {operator}, so they cannot be "
            "read in place; save them as the model has them, with "
            "save_pretrained(..., save_original_format=False)",
        )
        raise self.refusal

    def _equal(self, one: Weight, other: Weight) -> bool:
        def piece(weight: Weight, offset: int) -> Any:
            into = bytearray(min(_COMPARED_BYTES, weight.size - offset))
            return self.weights.read(weight.name, into, offset=offset)

        return (one.dtype, one.shape) == (other.dtype, other.shape) and all(
            piece(one, offset) == piece(other, offset)
            for offset in range(0, one.size, _COMPARED_BYTES)
        )


def _is_as_in_file(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, StoredTensor) and tensor.whole and isinstance(tensor.weight, Weight)


def _rearranged(operator: Operator, arguments: Arguments) -> Piece | None:
    """What the operator would give, if it only puts elements in another order."""
    if operator is torch.ops.aten.clone.default:
        piece = Piece(arguments[0].weight, arguments[0].twin)
        return piece if piece.twin.is_contiguous() else join([piece], 0)
    if operator not in (torch.ops.aten.cat.default, torch.ops.aten.stack.default):
        return None
    tensors, dim = (*arguments, 0)[:2]
    if not all(isinstance(tensor, StoredTensor) for tensor in tensors):
        return None
    if operator is torch.ops.aten.stack.default:
        return join([Piece(tensor.weight, tensor.twin.unsqueeze(dim)) for tensor in tensors], dim)
    return join([Piece(tensor.weight, tensor.twin) for tensor in tensors], dim)


@contextlib.contextmanager
def meta_parameters() -> Iterator[None]:
    """Modules that this thread builds meanwhile have real buffers, and parameters with no data."""
    thread = threading.current_thread()
    replaced = WeakIdKeyDictionary()  # so that one which is registered twice stays tied

    def to_meta(module: torch.nn.Module, name: str, parameter: torch.nn.Parameter) -> Any:
        if threading.current_thread() is thread and not parameter.is_meta:
            meta = torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)
            return replaced.setdefault(parameter, meta)
        return None

    with register_module_parameter_registration_hook(to_meta):
        yield


def stream_weights(
    module: torch.nn.Module,
    path: StrPath,
    *,
    host_size: Size = None,
    device: Device = "cpu",
    device_size: Size = None,
    manager: Manager | None = None,
    names: Mapping[str, str] | None = None,
) -> Streamer:
    """Replaces the module's parameters and buffers with those at `path`, in the module's dtypes.

    `names` has the file's name for each that differs. What the file lacks must have its own data.
    """
    with Weights(path) as weights:
        checkpoint, found = Checkpoint(weights), {}
        tensors = module.state_dict(keep_vars=True)
        for name, tensor in tensors.items():
            if (key := (names or {}).get(name, name)) in weights and id(tensor) not in found:
                if weights[key].shape != tensor.shape:
                    shapes = f"{weights[key].shape}, but the module's is {tuple(tensor.shape)}"
                    raise failure(errno.EINVAL, f"{path}: the shape of {key!r} is {shapes}")
                found[id(tensor)] = checkpoint.tensor(key).to(tensor.dtype)
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            if tensor.is_meta and id(tensor) not in found:
                remedy = "give its name there in `names`, or build it with data"
                raise failure(errno.ENOENT, f"{path} has no tensor {name!r}; {remedy}")
        return attach(module, weights, found, device, manager, host_size, device_size)


def attach(
    module: torch.nn.Module,
    weights: Weights,
    found: Mapping[int, torch.Tensor],
    device: Device,
    manager: Manager | None,
    host_size: Size,
    device_size: Size,
) -> Streamer:
    """Streams the parameters that are stored tensors, or that `found` has one for by their id."""
    if hasattr(module, "spillway"):
        raise failure(errno.EINVAL, "the module's weights are streamed already; build another")
    device = _exact(torch.device(device))
    parameters = {id(old): found.get(id(old), old) for old in module.parameters()}
    buffers = {id(old): found.get(id(old), old) for old in module.buffers()}
    stored = [tensor for tensor in parameters.values() if isinstance(tensor, StoredTensor)]
    names = {weight.name: None for tensor in stored for weight in in_files(tensor.weight)}
    if not names:
        cause = "the file has none of the module's parameters, or only small vectors"
        raise failure(errno.EINVAL, f"there is nothing to stream: {cause}")
    sizes = {"host_size": host_size, "device_size": device_size}
    streamer = Streamer(
        weights, names, device, manager, **{k: v for k, v in sizes.items() if v is not None}
    )

    def in_memory(tensor: torch.Tensor) -> torch.Tensor:
        return (_loaded(weights, tensor) if isinstance(tensor, StoredTensor) else tensor).to(device)

    def parameter(old: int, tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(tensor, StoredTensor):
            return torch.nn.Parameter(tensor.retyped(tensor.dtype, streamer), requires_grad=False)
        return torch.nn.Parameter(in_memory(tensor), old not in found and tensor.requires_grad)

    try:
        streamer._check_room(_as_used(module, parameters))
        new = {old: in_memory(tensor) for old, tensor in buffers.items()}
        new |= {old: parameter(old, tensor) for old, tensor in parameters.items()}
    except BaseException:
        streamer.close()  # or the traceback would hold the budget that a second try needs
        raise
    places = [
        (owner, name, new[id(old)])
        for owner in module.modules()
        for name, old in (*owner._parameters.items(), *owner._buffers.items())
        if old is not None
    ]
    for owner, name, tensor in places:
        setattr(owner, name, tensor)
    # Forward hooks would not do: none is called after Ctrl-C.
    module.forward, module.spillway = streamer.as_pass(module.forward), streamer
    return streamer


def _loaded(weights: Weights, tensor: StoredTensor) -> torch.Tensor:
    if not isinstance(tensor.weight, Joined):
        return tensor.part_of(read(weights, tensor.weight)).to(tensor.dtype)
    whole = torch.empty(tensor.weight.shape, dtype=tensor.dtype, device="cpu")
    tensor.weight.fill(whole, lambda weight: read(weights, weight))
    return tensor.part_of(whole)


def _as_used(
    module: torch.nn.Module, parameters: Mapping[int, torch.Tensor]
) -> Iterator[StoredTensor]:
    """Each stored parameter as steps need it: experts singly, and an embedding unconverted."""
    for owner in module.modules():
        for old in owner.parameters(recurse=False):
            if not isinstance(tensor := parameters[id(old)], StoredTensor):
                continue
            if isinstance(owner, torch.nn.Embedding):
                yield tensor.unconverted()
            elif tensor.dim() == 3 and stack_in(tensor.weight, tensor.twin):
                yield StoredTensor(tensor.source, *narrowed(tensor.weight, tensor.twin[0]))
            else:
                yield tensor


def _exact(device: torch.device) -> torch.device:
    if device.type == "cpu":
        return torch.device("cpu")
    if device.type != "cuda":
        raise ValueError(f"device must be the CPU or a CUDA device, not {device}")
    return device if device.index is not None else torch.device("cuda", torch.cuda.current_device())
