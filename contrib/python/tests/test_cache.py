import asyncio
import concurrent.futures
import errno
import gc
import random
import select
import weakref

import numpy as np
import pytest

import spillway

KEYS = [f"key{index}" for index in range(24)]


@pytest.fixture
def cache(manager):
    with spillway.Cache(manager, "model", host_size="4M") as cache:
        yield cache


def block_of(key, size=1 << 19):
    return random.Random(key).randbytes(size)


def test_it_behaves_as_a_dictionary_across_tiers(cache):
    rng, model = random.Random(7), {}
    for _ in range(200):
        keys = rng.sample(KEYS, rng.randint(0, 4))
        sizes = [len(model[key]) if key in model else None for key in keys]
        assert cache.sizes(keys) == sizes
        assert cache.match(keys) == [*sizes, None].index(None)
        action = rng.choice(["put", "put", "get", "get", "prefetch", "delete"])
        if action == "put":
            model |= {key: rng.randbytes(rng.choice([0, 100, 700_001])) for key in keys}
            cache.put(keys, [(model[key][:50], model[key][50:]) for key in keys]).wait()
        elif action == "get":
            buffers = [bytearray(700_001) for _ in keys]
            assert cache.get(keys, buffers).wait() == sizes
            for key, buffer in zip(keys, buffers, strict=True):
                assert buffer.startswith(model.get(key, b""))
        elif action == "prefetch":
            assert cache.prefetch(keys).wait() == sizes
        else:
            cache.delete(keys)
            model = {key: block for key, block in model.items() if key not in keys}
    assert cache.stats()["cache.disk.hits"] > 0
    cache.clear()
    assert not any(key in cache for key in KEYS)


def test_keys_are_any_bytes_and_come_in_lists(cache):
    cache.put([b"a\0b", "é"], [b"1", b"22"], chain=True, after=b"\0", hint="keep").wait()
    assert cache.sizes([b"a\0b", b"a\0c", b"a", "é".encode()]) == [1, None, None, 2]
    for mistake, error in (
        (lambda: cache.delete("key"), TypeError),
        (lambda: cache.delete([5]), TypeError),
        (lambda: cache.put([b""], [b"block"]), spillway.InvalidError),
        (lambda: cache.put(["a", "b"], [b"block"]), ValueError),
        (lambda: cache.put(["a"], [b"block"], hint="maybe"), ValueError),
    ):
        with pytest.raises(error):
            mistake()


def test_each_key_has_its_own_outcome(cache):
    cache.put(["small", "large"], [b"1", b"123456789"]).wait()
    request = cache.get(["absent", "large", "small"], [bytearray(4) for _ in range(3)])
    for _ in range(2):
        with pytest.raises(spillway.TooBigError, match="large"):
            request.wait()
    assert request.done()
    assert request.wait(check=False) == [None, None, 1]
    assert request.errnos == [errno.ENOENT, errno.EMSGSIZE, 0]


def test_a_cancelled_key_is_stored_whole_or_not_at_all(cache):
    request = cache.put(KEYS, map(block_of, KEYS))
    request.cancel()
    assert set(request.errnos) <= {0, errno.ECANCELED}
    assert cache.sizes(KEYS) == request.wait(check=False)


def test_a_store_outlasts_the_cache_and_keeps_namespaces_apart(manager, tmp_path):
    store = {"path": tmp_path / "store", "disk_size": "16M"}
    with spillway.Cache(manager, "model", dtype="bf16", **store) as cache:
        request = cache.put(["key"], [b"kept"])
        with pytest.raises(spillway.BusyError):
            spillway.Cache(manager, "model", **store)
    assert request.wait() == [4]
    with spillway.Cache(manager, "model", dtype="bf16", rank=1, **store) as cache:
        assert cache.lease("key") is None
    with spillway.Cache(manager, "model", dtype="bf16", **store) as cache:
        with cache.lease("key") as lease, pytest.raises(spillway.NoDataError):
            assert (lease.tier, lease.size) == ("disk", 4)
            lease.view()
        cache.prefetch(["key"]).wait()
        lease = cache.lease("key")
        assert bytes(lease.view()) == b"kept"
    assert lease.closed


def test_a_view_keeps_its_bytes_through_anything(manager, cache):
    cache.put(["key"], [block_of("first")]).wait()
    with cache.lease("key") as lease:
        array = np.from_dlpack(lease.view())
    cache.put(["key", *KEYS], map(block_of, ["second", *KEYS])).wait()
    cache.clear()
    cache.close()
    manager.close()
    assert array.tobytes() == block_of("first")


def test_a_request_keeps_its_buffers_until_it_ends_even_if_dropped(cache, caplog):
    arrays = [np.frombuffer(block_of(key), np.uint8).copy() for key in KEYS]
    alive = [weakref.ref(array) for array in arrays]
    cache.put(KEYS, arrays)
    del arrays
    gc.collect()
    assert all(reference() is not None for reference in alive)
    cache.flush()
    assert all(reference() is None for reference in alive)

    buffers = [bytearray(1 << 19) for _ in KEYS]
    request = cache.get(KEYS, buffers)
    with pytest.raises(BufferError):
        buffers[0].clear()
    request.wait()
    assert buffers == [block_of(key) for key in KEYS]
    buffers[0].clear()

    cache.get(KEYS[:1], [bytearray(1)])
    cache.close()
    assert "nobody waited for failed" in caplog.text


def test_select_finds_each_request_once(cache):
    waiting = {cache.put([key], [block_of(key)]) for key in KEYS}
    cache.put(["dropped"], [b"block"])
    while waiting:
        assert select.select([cache], [], [], 60)[0]
        while request := cache.next(0):
            waiting.remove(request)
            assert request.wait(0) == [1 << 19]
    assert cache.next(0.01) is None


def test_requests_can_be_awaited_from_many_loops(cache):
    async def round_trip(key):
        buffer = bytearray(1 << 19)
        await cache.put([key], [block_of(key)])
        assert await cache.get([key, "absent"], [buffer, bytearray()]) == [len(buffer), None]
        return buffer

    async def serve(keys):
        return await asyncio.gather(*map(round_trip, keys))

    halves = KEYS[::2], KEYS[1::2]
    with concurrent.futures.ThreadPoolExecutor() as executor:
        results = executor.map(lambda keys: asyncio.run(serve(keys)), halves)
        assert list(results) == [[block_of(key) for key in keys] for keys in halves]


def test_awaiting_survives_cancelling_and_closing(cache):
    async def serve():
        request = cache.put(KEYS, map(block_of, KEYS))
        impatient, patient = asyncio.ensure_future(request), asyncio.ensure_future(request)
        await asyncio.sleep(0)
        impatient.cancel()
        cache.close()
        return await patient

    assert asyncio.run(serve()) == [1 << 19] * len(KEYS)


def test_many_threads_can_wait_for_one_request(cache):
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        for _ in range(10):
            request = cache.put(KEYS[:8], map(block_of, KEYS[:8]))
            assert list(executor.map(request.wait, [None] * 4)) == [[1 << 19] * 8] * 4
