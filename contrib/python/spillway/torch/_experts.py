"""Operators on a stack of experts, made of operators on single ones.

So only the experts that tokens are routed to are read, and the budget need not hold a whole layer.
"""

from collections.abc import Callable
from typing import Any

import torch

from ._joined import stack_in
from ._stored import Arguments, Keywords, Operator, StoredTensor


def run_by_expert(operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
    """Gives NotImplemented for what cannot be done so."""
    rule = _RULES.get(operator)
    return rule(*arguments, **keywords) if rule else NotImplemented


def _is_stack(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, StoredTensor) and stack_in(tensor.weight, tensor.twin) is not None


def _grouped_mm(
    rows: torch.Tensor,
    experts: torch.Tensor,
    offs: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Any:
    if not _is_stack(experts) or offs is None or bias is not None:
        return NotImplemented
    if (rows.dim(), experts.dim(), offs.shape) != (2, 3, experts.shape[:1]):
        return NotImplemented
    if out_dtype not in (None, rows.dtype):
        return NotImplemented
    result, start = rows.new_zeros(len(rows), experts.shape[2]), 0
    for expert, end in enumerate(offs.tolist()):
        if start < end:
            torch.mm(rows[start:end], experts[expert], out=result[start:end])
        start = end
    return result


def _index(experts: torch.Tensor, indices: list[torch.Tensor | None]) -> Any:
    chosen, *others = indices
    if not _is_stack(experts) or others or chosen is None:
        return NotImplemented
    if chosen.dtype not in (torch.int32, torch.int64):
        return NotImplemented
    shape = (*chosen.shape, *experts.shape[1:])
    result = torch.empty(shape, dtype=experts.dtype, device=experts.device)
    chosen = chosen.to(result.device)
    for expert in chosen.unique().tolist():
        result[chosen == expert] = experts[expert].clone()
    return result


def _clone(experts: torch.Tensor, memory_format: torch.memory_format | None = None) -> Any:
    if not isinstance(experts, StoredTensor):
        return NotImplemented
    if not (stack := stack_in(experts.weight, experts.twin)):
        return NotImplemented
    layout = memory_format or torch.preserve_format
    result = torch.empty_like(experts.twin, device=experts.device, memory_format=layout)
    for place, piece in zip(result.split(stack.lengths), experts.split(stack.lengths), strict=True):
        place.copy_(piece)
    return result


_RULES: dict[Operator, Callable[..., Any]] = {
    torch.ops.aten._grouped_mm.default: _grouped_mm,
    torch.ops.aten.index.Tensor: _index,
    torch.ops.aten.clone.default: _clone,
}
