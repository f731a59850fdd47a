"""spillway.h for ctypes, which releases the GIL during each call. A test compares the two."""

import ctypes
import operator
import os
from ctypes import c_char_p as text
from ctypes import c_int, c_size_t
from ctypes import c_int64 as i64
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from ctypes import c_void_p as ptr
from pathlib import Path
from typing import Any

FOREVER = NO_OFFSET = ABSENT = 2**64 - 1
ACCESS_READ, ACCESS_WRITE, ACCESS_RELEASE, ACCESS_UNMANAGED = 1, 2, 4, 8
BATCH_CHAIN, BATCH_ON_DEVICE = 1, 2

# Each enum's names, in the order of their values.
TIERS = ("device", "host", "disk", "caller")
KINDS = ("temp", "input", "output", "const", "state")
RESIDENCES = ("auto", "always", "while_used")
HINTS = ("none", "keep", "drop")
EVENTS = ("place", "copy", "step", "bind")
OFFSET_KINDS = ("free", "fixed", "hint")
ALGORITHMS = ("auto", "bump", "groups", "greedy")


class Sized(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


def _plain(**fields: Any) -> list[tuple[str, Any]]:
    return list(fields.items())


def _sized(**fields: Any) -> list[tuple[str, Any]]:
    return _plain(struct_size=u64, **fields)


class OptionInfo(Sized):
    _fields_ = _sized(key=text, values=text, default_value=text, help=text)


class Allocation(Sized):
    _fields_ = _sized(alignment_bytes=u64, timeout_ns=u64, stream=ptr, holder=u64)


class TensorInfo(Sized):
    _fields_ = _sized(
        name=text, size_bytes=u64, kind=u32, alignment_bytes=u32, view_of=u64, view_offset_bytes=u64
    )


class StepInfo(Sized):
    _fields_ = _sized(
        name=text,
        duration_ns=u64,
        reads=ctypes.POINTER(u64),
        read_count=u64,
        writes=ctypes.POINTER(u64),
        write_count=u64,
    )


class Placement(Sized):
    _fields_ = _sized(residence=u64, memory=ptr, path=text, file_offset_bytes=u64)


class WeightInfo(Sized):
    _fields_ = _sized(
        name=text,
        dtype=text,
        shape=ctypes.POINTER(u64),
        dimension_count=u64,
        size_bytes=u64,
        path=text,
        file_offset_bytes=u64,
    )


class Operand(Sized):
    _fields_ = _sized(
        key=text,
        size_bytes=u64,
        kind=u32,
        access=u32,
        alignment_bytes=u64,
        contents=ptr,
        view_of=text,
        view_offset_bytes=u64,
        tensor=u64,
        data=ptr,
    )


class OutputInfo(Sized):
    _fields_ = _sized(size_bytes=u64, tier=u64, data=ptr)


class Namespace(Sized):
    _fields_ = _sized(model=text, revision=text, dtype=text, layout=text, rank=u64)


class Key(ctypes.Structure):
    _fields_ = _plain(data=text, size_bytes=u64)


class Buffer(ctypes.Structure):
    _fields_ = _plain(data=ptr, size_bytes=u64)


class Batch(Sized):
    _fields_ = _sized(
        keys=ctypes.POINTER(Key),
        key_count=u64,
        buffers=ctypes.POINTER(Buffer),
        buffer_counts=ctypes.POINTER(u64),
        flags=u32,
        hint=u32,
        after=Key,
        stream=ptr,
    )


class LeaseInfo(Sized):
    _fields_ = _sized(size_bytes=u64, tier=u64, data=ptr)


class Event(Sized):
    _fields_ = _sized(
        kind=u64,
        iteration=u64,
        start_ns=u64,
        end_ns=u64,
        name=text,
        index=u64,
        offset_bytes=u64,
        size_bytes=u64,
        from_=u32,
        to=u32,
        from_offset_bytes=u64,
        to_offset_bytes=u64,
    )


Observer = ctypes.CFUNCTYPE(None, ptr, ctypes.POINTER(Event))


class Simulation(Sized):
    _fields_ = _sized(iterations=u64, observe=Observer, context=ptr)


class LayoutGap(ctypes.Structure):
    _fields_ = _plain(lower=i64, upper=i64, held_from_bytes=u64, held_to_bytes=u64)


class LayoutBuffer(Sized):
    _fields_ = _sized(
        lower=i64,
        upper=i64,
        size_bytes=u64,
        alignment_bytes=u64,
        offset_kind=u64,
        offset_bytes=u64,
        gaps=ctypes.POINTER(LayoutGap),
        gap_count=u64,
    )


class LayoutGoal(Sized):
    _fields_ = _sized(
        algorithm=u32,
        threads=u32,
        capacity_bytes=u64,
        time_limit_ns=u64,
        work_limit=u64,
        seed=u64,
        cancel=ctypes.POINTER(u32),
    )


class LayoutResult(Sized):
    _fields_ = _sized(height_bytes=u64, lower_bound_bytes=u64, proved_bound_bytes=u64, work=u64)


# A letter for the result, and one for each parameter.
TYPES = {"v": None, "i": c_int, "u": u64, "z": c_size_t, "s": text, "p": ptr}
SIGNATURES = {
    "version": "s:",
    "last_error": "s:",
    "options_create": "i:p",
    "options_destroy": "v:p",
    "options_set": "i:pss",
    "options_read_file": "i:ps",
    "options_read_environment": "i:p",
    "options_get": "i:psp",
    "options_describe": "i:zp",
    "options_set_log": "v:ppp",
    "manager_open": "i:pp",
    "manager_close": "v:p",
    "manager_drain": "i:pu",
    "manager_stats": "i:pp",
    "pool_open": "i:pipp",
    "pool_close": "i:p",
    "pool_allocate": "i:pupp",
    "pool_free": "i:pp",
    "pool_free_after": "i:ppp",
    "pool_add_holder": "i:psp",
    "pool_trim": "i:p",
    "pool_stats": "i:pp",
    "program_create": "i:p",
    "program_read_trace": "i:sp",
    "program_write_trace": "i:ps",
    "program_destroy": "v:p",
    "program_add_tensor": "i:ppp",
    "program_add_weight": "i:ppzp",
    "program_add_step": "i:pp",
    "program_describe_tensor": "i:pzpp",
    "program_describe_step": "i:pzp",
    "program_place": "i:pup",
    "program_plan": "i:ppp",
    "program_load": "i:puupuu",
    "program_learn": "i:ppp",
    "program_record": "i:ppp",
    "program_await_plan": "i:pu",
    "program_freeze": "i:pu",
    "program_simulate": "i:pppp",
    "program_stats": "i:pp",
    "weights_open": "i:sp",
    "weights_close": "v:p",
    "weights_describe": "i:pzp",
    "weights_read": "i:pzupu",
    "frame_open": "i:ppp",
    "frame_close": "v:p",
    "frame_write": "i:puupuu",
    "frame_read": "i:puupuu",
    "frame_flush": "i:pu",
    "frame_set_input": "i:pup",
    "frame_begin": "i:p",
    "frame_end": "i:pu",
    "frame_abandon": "i:pu",
    "step_begin": "i:pu",
    "step_use": "i:ppzu",
    "step_end": "i:p",
    "tensor_release": "i:pu",
    "tensor_data": "p:pu",
    "output_hold": "i:puup",
    "output_describe": "i:pp",
    "output_read": "i:pupuu",
    "output_release": "v:pp",
    "cache_open": "i:pppp",
    "cache_close": "i:p",
    "cache_put": "i:ppp",
    "cache_get": "i:ppp",
    "cache_prefetch": "i:ppp",
    "cache_wait": "i:puupp",
    "cache_cancel": "i:pu",
    "cache_next": "i:pup",
    "cache_descriptor": "i:pp",
    "cache_sizes": "i:ppzp",
    "cache_match": "i:ppzp",
    "cache_delete": "i:ppz",
    "cache_clear": "i:p",
    "cache_lease": "i:pppp",
    "cache_release": "i:pup",
    "cache_flush": "i:pu",
    "cache_stats": "i:pp",
    "layout_create": "i:p",
    "layout_destroy": "v:p",
    "layout_add_buffer": "i:pp",
    "layout_solve": "i:pppp",
    "layout_verify": "i:ppp",
    "stats_destroy": "v:p",
    "stats_name": "i:pzp",
    "stats_number": "i:psp",
    "stats_text": "i:psp",
    "stats_label": "i:pss",
    "stats_prometheus": "i:pzp",
}

LIBRARY_PATH = Path(__file__).with_name("libspillway.so.1")
lib = ctypes.CDLL(str(LIBRARY_PATH))
free = ctypes.CDLL(None).free
free.restype, free.argtypes = None, [ptr]


def _declare() -> None:
    for name, signature in SIGNATURES.items():
        result, parameters = signature.split(":")
        function = getattr(lib, f"spw_{name}")
        function.restype = TYPES[result]
        function.argtypes = [TYPES[letter] for letter in parameters]


_declare()
VERSION: str = lib.spw_version().decode()

# ctypes would wrap numbers around and cut strings short, so arguments go through these.

StrPath = str | os.PathLike[str]


def unsigned(value: int, name: str, bits: int = 64) -> int:
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{name} must be from 0 to 2**{bits} - 1, not {number}")
    return number


def signed(value: int, name: str) -> int:
    number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{name} must fit 64 bits, and {number} does not")
    return number


def nanoseconds(seconds: float, name: str) -> int:
    if not seconds >= 0:
        raise ValueError(f"{name} must be 0 or more seconds, not {seconds}")
    return round(min(seconds * 1e9, FOREVER))


def encode(string: StrPath) -> bytes:
    encoded = os.fsencode(string)
    if b"\0" in encoded:
        raise ValueError(f"{string!r} contains a null character")
    return encoded


def choice(value: str, names: tuple[str, ...], name: str) -> int:
    if value not in names:
        raise ValueError(f"{name} must be one of {', '.join(names)}, not {value!r}")
    return names.index(value)
