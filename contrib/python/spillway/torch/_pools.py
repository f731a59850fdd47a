"""PyTorch's tensors in Spillway's pools."""

import ctypes
import errno
import math

import torch

from .. import _native
from .._abi import lib
from .._errors import failure
from .._handle import expect
from .._memory import HOST, Shape
from .._pool import Pool

# PyTorch may free a tensor at any time, even while the interpreter exits.
_kept_for_good: list[object] = []


def empty(
    pool: Pool, shape: Shape, dtype: torch.dtype | None = None, *, timeout: float | None = 0
) -> torch.Tensor:
    """A tensor from the pool, and so pinned if that is the host's and there is a GPU.

    Once it is garbage, it goes back behind the work of the stream that is current now.
    """
    dtype = dtype or torch.get_default_dtype()
    gpu = expect(pool, Pool).manager.gpu
    stream = None if gpu is None else torch.cuda.current_stream(gpu)
    size = max(math.prod(shape), 1) * dtype.itemsize
    with pool.allocate(size, timeout=timeout, stream=stream) as block:
        return torch.from_dlpack(block.view()).view(dtype)[: math.prod(shape)].view(tuple(shape))


def pluggable_allocator(pool: Pool) -> torch.cuda.memory.CUDAPluggableAllocator:
    """Serves PyTorch from a GPU's pool, which then stays open until the process ends."""
    gpu = expect(pool, Pool).manager._gpu_of(pool.tier)
    if gpu == HOST:
        raise failure(errno.EINVAL, "this takes a pool of the device tier, on a CUDA device")
    _serve(gpu, pool)
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        _native.__file__, "spw_torch_allocate", "spw_torch_free"
    )
    _kept_for_good.append(allocator)  # in some versions, a MemPool only points to it
    return allocator


def _serve(gpu: int, pool: Pool) -> None:
    serve = ctypes.CDLL(_native.__file__).spw_torch_serve
    with pool._handle as pointer:
        keeper = pool._handle.keeper()
        calls = lib.spw_pool_allocate, lib.spw_pool_free_after
        if status := serve(gpu, ctypes.c_void_p(pointer), *calls):
            cause = "has a pool already" if status == -errno.EBUSY else "has too high an index"
            raise failure(-status, f"for PyTorch's allocator, GPU {gpu} {cause}")
        _kept_for_good.append(keeper)
