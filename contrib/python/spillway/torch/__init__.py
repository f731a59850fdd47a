"""Runs PyTorch models whose weights do not fit in memory, straight from their safetensors."""

from ._modules import meta_parameters, stream_weights
from ._pools import empty, pluggable_allocator
from ._pretrained import from_pretrained
from ._streamer import Streamer
from ._trace import trace

__all__ = [
    "Streamer",
    "empty",
    "from_pretrained",
    "meta_parameters",
    "pluggable_allocator",
    "stream_weights",
    "trace",
]
