"""Tensors that stand for weights in a file.

One has a shape, dtype and device, but no memory, so nothing can read it behind Spillway's back.
PyTorch brings every operator on it here. A view of it is another such tensor, and any other
operator is run by its source, which has the bytes at hand for just that long.
"""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, Protocol

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from .._errors import failure
from .._weights import Weight, Weights
from ._joined import Joined, narrowed, view_like

Operator = Callable[..., Any]
Arguments = Sequence[Any]
Keywords = Mapping[str, Any]
# A weight's name, and the dtype in which an operator wants it.
Use = tuple[str, torch.dtype]
# Comparing types is much faster than isinstance(), which matters for every step.
SEQUENCES = (list, tuple)

_DTYPES = {
    "BOOL": "bool",
    "U8": "uint8",
    "U16": "uint16",
    "U32": "uint32",
    "U64": "uint64",
    "I8": "int8",
    "I16": "int16",
    "I32": "int32",
    "I64": "int64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
    "C64": "complex64",
}

# Most steps are one of these. They write no argument and return no view, so they need no checks.
PLAIN = {torch.nn.functional.linear, torch.addmm, torch.matmul, torch.Tensor.matmul}
_ON_A_COPY = {torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__}
_NEED_MEMORY = {
    torch.Tensor.data_ptr,
    torch.Tensor.untyped_storage,
    torch.Tensor.storage,
    torch.Tensor.share_memory_,
    torch.Tensor.__dlpack__,
}


def dtype_of(weight: Weight) -> torch.dtype:
    if weight.dtype not in _DTYPES:
        cause = f"{weight.name!r} is of {weight.dtype!r}, which has no dtype in PyTorch"
        raise failure(errno.ENOTSUP, f"{weight.path}: {cause}")
    return getattr(torch, _DTYPES[weight.dtype])


def read(weights: Weights, weight: Weight) -> torch.Tensor:
    """An ordinary tensor on the CPU."""
    tensor = torch.empty(weight.shape, dtype=dtype_of(weight), device="cpu")
    if weight.size:
        weights.read(weight.name, tensor.view(-1).view(torch.uint8))
    return tensor


class Source(Protocol):
    device: torch.device

    def _run(self, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
        """Calls `operator` with real tensors in place of the stored ones."""


class StoredTensor(torch.Tensor):
    """A weight, or a view of one, that is in memory only while an operator uses it."""

    source: Source
    weight: Weight | Joined
    twin: torch.Tensor  # on the meta device, with the same dtype and strides
    whole: bool
    use: Use

    def __new__(cls, source: Source, weight: Weight | Joined, twin: torch.Tensor) -> "StoredTensor":
        self: StoredTensor = torch.Tensor._make_wrapper_subclass(
            cls,
            twin.shape,
            strides=twin.stride(),
            storage_offset=twin.storage_offset(),
            dtype=twin.dtype,
            device=source.device,
        )
        self.source, self.weight, self.twin = source, weight, twin
        self.whole = twin.shape == weight.shape and twin.is_contiguous()
        self.use = weight.name, twin.dtype
        return self

    def retyped(self, dtype: torch.dtype, source: Source | None = None) -> "StoredTensor":
        """The same elements, to be converted from the file's dtype whenever they are used."""
        whole = torch.empty(self.weight.shape, dtype=dtype, device="meta")
        return StoredTensor(source or self.source, self.weight, self.part_of(whole))

    def part_of(self, whole: torch.Tensor) -> torch.Tensor:
        return whole if self.whole else view_like(whole, self.twin)

    def unconverted(self) -> "StoredTensor":
        """In the file's dtype, unless it is joined, which takes a copy in any case."""
        if isinstance(self.weight, Joined) or (dtype := dtype_of(self.weight)) == self.dtype:
            return self
        return self.retyped(dtype)

    def __repr__(self) -> str:
        return f"StoredTensor({self.weight.name!r}, {tuple(self.shape)}, {self.dtype})"

    def __reduce_ex__(self, protocol: object) -> Any:
        return self.detach().clone().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: object) -> torch.Tensor:
        return self.detach().clone()

    def refuse(self, action: str, remedy: str) -> NoReturn:
        cause = f"the weight {self.weight.name!r} stays in its file, so it cannot {action}"
        raise failure(errno.ENOTSUP, f"{cause}; {remedy}")

    @classmethod
    def __torch_function__(
        cls,
        function: Operator,
        types: object,
        arguments: Arguments = (),
        keywords: Keywords | None = None,
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            if function in PLAIN and not keywords and _is_only_computed(arguments):
                return stored_among(arguments, {})[0].source._run(function, arguments, {})
            if function in _ON_A_COPY:
                arguments = (arguments[0].detach().clone(), *arguments[1:])
            elif function in _NEED_MEMORY:
                arguments[0].refuse("give out its memory", "use a clone() of it")
            elif function is torch._has_compatible_shallow_copy_type or function == _SET_DATA:
                _refuse_replacement(*arguments)
            return function(*arguments, **(keywords or {}))

    @classmethod
    def __torch_dispatch__(
        cls, operator: Any, types: object, arguments: Arguments, keywords: Keywords | None = None
    ) -> Any:
        keywords = keywords or {}
        first = arguments[0] if arguments else None
        for tensor in written_by(operator, arguments, keywords):
            if isinstance(tensor, cls):
                tensor.refuse(f"be changed by {operator}", "replace it with a clone() of it")
        if operator.is_view and isinstance(first, cls):
            if (view := first._view(operator, arguments[1:], keywords)) is not NotImplemented:
                return view
        source = stored_among(arguments, keywords)[0].source
        return source._run(operator, arguments, keywords)

    def _view(self, operator: Any, arguments: Arguments, keywords: Keywords) -> Any:
        # In inference mode, operators that only may give a view, such as reshape(), come whole.
        if (result := operator.decompose(self, *arguments, **keywords)) is not NotImplemented:
            return result
        twins = operator(self.twin, *arguments, **keywords)
        if any(t.dtype != self.dtype or t.is_conj() or t.is_neg() for t in tree_leaves(twins)):
            return NotImplemented
        # PyTorch gives the view its base's version counter, which takes a tensor of the same sort.
        with torch.inference_mode(self.is_inference()):
            return tree_map_only(
                torch.Tensor, lambda t: StoredTensor(self.source, *narrowed(self.weight, t)), twins
            )


_SET_DATA = torch.Tensor.data.__set__


def stored_among(arguments: Arguments, keywords: Keywords) -> list[StoredTensor]:
    found = []
    for each in (*arguments, *keywords.values()):
        if type(each) is StoredTensor:
            found.append(each)
        elif type(each) in SEQUENCES:
            found += stored_among(each, {})
    return found


def written_by(operator: Any, arguments: Arguments, keywords: Keywords) -> Iterator[Any]:
    if not operator._schema.is_mutable:
        return
    for index, formal in enumerate(operator._schema.arguments):
        if formal.alias_info is not None and formal.alias_info.is_write:
            given = arguments[index] if index < len(arguments) else keywords.get(formal.name)
            yield from tree_leaves(given)


def _is_only_computed(arguments: Arguments) -> bool:
    """Autograd, autocast and modes may keep what they get, so they must see stored tensors."""
    if torch._C._is_any_autocast_enabled() or torch._C._len_torch_dispatch_stack():
        return False
    return not (torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments))


def _refuse_replacement(old: torch.Tensor, new: torch.Tensor) -> None:
    """Module.to() gets here with its first copy, and would go on to load the whole model."""
    if old is not new:
        stored_among((old, new), {})[0].refuse(
            "be moved, converted or assigned to", "choose the device and dtype when loading"
        )
