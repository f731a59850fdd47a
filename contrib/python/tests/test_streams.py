"""What the package asks of CUDA's streams. An emulated device stands in for the GPU."""

import weakref

import pytest

import spillway
from spillway._abi import lib

LEGACY, PER_THREAD, OWN, OTHER = 1, 2, 0x1000, 0x2000


class Stream:
    cuda_stream = OWN


@pytest.fixture
def manager(open_manager):
    manager = open_manager(device_kind="emulated", device_size="8M")
    manager.gpu = 0
    return manager


@pytest.fixture
def named(monkeypatch):
    """The streams that the library is given as blocks are allocated and freed."""
    streams, allocate, free_after = [], lib.spw_pool_allocate, lib.spw_pool_free_after

    def note_allocation(pool, size, allocation, address):
        streams.append(allocation._obj.stream)
        return allocate(pool, size, allocation, address)

    def note_free(pool, address, stream):
        streams.append(stream)
        return free_after(pool, address, stream)

    monkeypatch.setattr(lib, "spw_pool_allocate", note_allocation)
    monkeypatch.setattr(lib, "spw_pool_free_after", note_free)
    return streams


def takers(view):
    """The streams for which the view can be exported."""
    streams = []
    for stream in (None, LEGACY, PER_THREAD, OWN, OTHER, -1):
        try:
            view.__dlpack__(stream=stream, max_version=(1, 0))
            streams.append(stream)
        except BufferError as error:
            assert "ready only for work on" in str(error)
    return streams


@pytest.mark.parametrize(
    ("tier", "stream", "expected"),
    [
        ("host", OWN, [None, OWN]),
        ("device", OWN, [OWN, OWN]),
        ("device", None, [None, LEGACY]),
        ("device", 0, [LEGACY, LEGACY]),
        ("device", PER_THREAD, [LEGACY, LEGACY]),
    ],
)
def test_only_a_gpu_gets_a_block_that_its_stream_still_uses(manager, named, tier, stream, expected):
    spillway.Pool(manager, tier).allocate(64, stream=stream).close()
    assert named == expected


def test_a_block_keeps_the_stream_that_it_is_freed_behind(manager):
    stream = Stream()
    alive = weakref.ref(stream)
    view = spillway.Pool(manager, "device").allocate(64, stream=stream).view()
    del stream
    assert alive()
    del view
    assert not alive()


def test_a_block_goes_only_to_the_stream_that_it_was_allocated_for(manager):
    pool = spillway.Pool(manager, "device")
    block = pool.allocate(64, stream=OWN)
    assert takers(block.view()) == takers(block.view().part(8, 8)) == [OWN, -1]
    assert OTHER in takers(pool.allocate(64).view())
    assert OTHER in takers(spillway.Pool(manager, "host").allocate(64, stream=OWN).view())

    with spillway.Cache(manager, "model", host_size="4M") as cache:
        with pytest.raises(BufferError, match="on stream 0x1000, not on the default stream"):
            cache.put(["key"], [block])
        cache.put(["key"], [block], stream=OWN).wait()
        assert "key" in cache


def test_a_frames_tensors_go_only_to_its_stream(manager):
    program = spillway.Program()
    program.learn(spillway.Pool(manager, "device"))
    with spillway.Frame(program) as frame:
        with frame.iteration(), frame.step([spillway.Operand("y", 64, "w", "output")]):
            assert takers(frame.view("y")) == [None, LEGACY, PER_THREAD, -1]
            assert OTHER in takers(frame.unguarded_view("y"))
        assert takers(frame.hold("y").view()) == [None, LEGACY, PER_THREAD, -1]
