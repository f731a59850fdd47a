"""Pools, and memory on its way out and in."""

import array
import hashlib
import io

import numpy as np
import pytest

import spillway
from spillway._memory import make_view


@pytest.fixture
def pool(manager):
    return spillway.Pool(manager, size="4M")


class Exporter:
    """Has only DLPack."""

    def __init__(self, source):
        self.__dlpack__ = source.__dlpack__
        self.__dlpack_device__ = source.__dlpack_device__


class OldExporter(Exporter):
    def __init__(self, source):
        super().__init__(source)
        self.__dlpack__ = lambda stream=None: source.__dlpack__()


def test_blocks_are_aligned_counted_and_freed(pool):
    with pool.allocate(1000, alignment=8192, holder="tokens") as block:
        assert (block.size, block.tier) == (1000, "host")
        assert block.view().address % 8192 == 0
        assert pool.stats()["holder.tokens.requested_bytes"] == 1000
    pool.allocate(1 << 20)
    assert pool.stats()["pool.blocks"] == 0
    pool.trim()
    assert pool.stats()["pool.reserved_bytes"] == 0


def test_a_pool_says_why_it_refuses(pool):
    with pool.allocate(4 << 20):
        with pytest.raises(spillway.TimedOutError):
            pool.allocate(1)
        with pytest.raises(TimeoutError):
            pool.allocate(1, timeout=0.01)
    with pytest.raises(spillway.TooBigError):
        pool.allocate(5 << 20, timeout=None)
    for wrong in ({"size": -1}, {"size": 2**64 + 1}, {"size": 1, "timeout": float("nan")}):
        with pytest.raises(ValueError):
            pool.allocate(**wrong)


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float16", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(2, 3, 4), (), (0, 5)])
def test_every_export_is_the_same_memory(pool, dtype, shape):
    expected = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    view = pool.allocate(expected.nbytes).view(dtype, shape)
    np.asarray(view)[...] = expected
    for exported in np.asarray(view), np.from_dlpack(view), np.from_dlpack(OldExporter(view)):
        assert (exported.dtype, exported.shape) == (expected.dtype, shape)
        assert np.array_equal(exported, expected)
        assert not expected.size or exported.ctypes.data == view.address
    assert np.from_dlpack(view).flags.writeable
    assert hashlib.sha256(view).digest() == hashlib.sha256(expected.tobytes()).digest()


def test_both_capsules_are_offered_and_let_go_if_unused(pool):
    view = pool.allocate(8).view()
    assert view.__dlpack_device__() == (1, 0)
    assert '"dltensor"' in repr(view.__dlpack__())
    assert '"dltensor_versioned"' in repr(view.__dlpack__(max_version=(1, 1)))
    for wish in {"copy": True}, {"dl_device": (2, 0)}:
        with pytest.raises(BufferError):
            view.__dlpack__(**wish)
    del view
    assert pool.stats()["pool.blocks"] == 0


def test_a_view_stays_within_its_bytes(pool):
    block = pool.allocate(16)
    memoryview(block.view())[:] = bytes(range(16))
    assert bytes(block.view().part(4, 8, "int32", (2, 1))) == bytes(range(4, 12))
    for mistake in (
        lambda: block.view("float32", (5,)),
        lambda: block.view("float32", (-2, -2)),
        lambda: block.view("float33"),
        lambda: block.view("uint8", (16,) + (1,) * 16),
        lambda: block.view().part(9, 8),
        lambda: block.view().part(-1, 8),
        lambda: block.view().part(0, 3, "int16"),
    ):
        with pytest.raises(ValueError):
            mistake()


@pytest.mark.parametrize(
    "export",
    [
        memoryview,
        np.asarray,
        np.from_dlpack,
        lambda view: np.ndarray(view.nbytes, np.uint8, buffer=view),
        lambda view: view.part(0, view.nbytes),
    ],
)
def test_an_export_keeps_its_block(manager, pool, export):
    with pool.allocate(4 << 20) as block:
        memoryview(block.view())[:5] = b"still"
        exported = export(block.view())
    with pytest.raises(spillway.ClosedError):
        block.view()
    with pytest.raises(TimeoutError):
        pool.allocate(1)
    pool.close()
    manager.close()
    assert bytes(exported)[:5] == b"still"


def test_read_only_stays_read_only(manager):
    cache = spillway.Cache(manager, "model")
    cache.put(["key"], [b"fixed"]).wait()
    view = cache.lease("key").view()
    assert memoryview(view).readonly and view.part(1, 2).readonly
    assert not np.from_dlpack(view).flags.writeable
    with pytest.raises(ValueError):
        np.asarray(view).flags.writeable = True
    with pytest.raises(TypeError):
        io.BytesIO(b"other").readinto(view)
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__()
    for target in view, b"bytes", Exporter(view), Exporter(np.frombuffer(b"array", np.uint8)):
        with pytest.raises(BufferError, match="read-only"):
            cache.get(["key"], [target])


def test_any_contiguous_object_goes_in(manager, pool):
    cache = spillway.Cache(manager, "model")
    numbers = np.arange(12, dtype=np.int64)
    block = pool.allocate(numbers.nbytes)
    np.asarray(block.view("int64"))[:] = numbers
    sources = [
        numbers.reshape(3, 4),
        numbers.view("datetime64[s]"),
        numbers.view([("Offset", np.int64)]),
        array.array("q", range(12)),
        Exporter(numbers[None, :, None]),
        OldExporter(numbers.reshape(2, 6)),
        block,
    ]
    keys = [str(index) for index in range(len(sources))]
    cache.put(keys, sources).wait()
    results = np.zeros((len(sources), 12), np.int64)
    cache.get(keys, map(Exporter, results)).wait()
    assert (results == numbers).all()


def test_other_objects_are_refused(manager):
    cache = spillway.Cache(manager, "model")
    square = np.zeros((4, 4))
    for scattered in square.T, square[:, :2], square[::-1], np.broadcast_to(square[0], (4, 4)):
        for source in scattered, Exporter(scattered):
            with pytest.raises(BufferError, match="not contiguous"):
                cache.put(["key"], [source])
    with pytest.raises(BufferError, match="Python objects"):
        cache.get(["key"], [np.array([None, "pointers"])])
    with pytest.raises(TypeError, match="'str' has neither"):
        cache.put(["key"], ["text"])


def test_gpu_memory_is_never_touched_as_if_on_the_host(manager):
    on_gpu = make_view(None, 0x1000, 8, False, 3, "uint8", None)
    assert on_gpu.__dlpack_device__() == (2, 3)
    program = spillway.Program()
    tensor = program.add_tensor("weight", 8, "const")
    for mistake in (
        lambda: memoryview(on_gpu),
        lambda: program.place(tensor, memory=Exporter(on_gpu)),
        lambda: spillway.Cache(manager, "model").put(["key"], [Exporter(on_gpu)]),
    ):
        with pytest.raises(BufferError, match="GPU"):
            mistake()
