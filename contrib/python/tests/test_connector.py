"""LMCache's protocol, without LMCache."""

import logging
import mmap
import os
import random
import select

import pytest

import spillway
from spillway.lmcache import Connector

BLOCK_BYTES = 64 << 10


class Client:
    """Waits for each completion as LMCache does."""

    def __init__(self, connector):
        self.connector = connector

    def is_ready(self, seconds=0):
        return bool(select.select([self.connector.event_fd()], [], [], seconds)[0])

    def call(self, verb, *arguments):
        number = getattr(self.connector, f"submit_batch_{verb}")(*arguments)
        completions = []
        while not completions:
            assert self.is_ready(60)
            completions = self.connector.drain_completions()
        assert [completion.number for completion in completions] == [number]
        return completions[0]

    def store(self, keys):
        completion = self.call("set", keys, [memoryview(block_of(key)) for key in keys])
        assert completion.ok and all(completion.results), completion.message

    def look_up(self, keys):
        return self.call("exists", keys).results

    def load(self, keys):
        buffers = [memoryview(bytearray(BLOCK_BYTES)) for _ in keys]
        completion = self.call("get", keys, buffers)
        for key, buffer, is_hit in zip(keys, buffers, completion.results, strict=True):
            assert not is_hit or buffer.obj == block_of(key)
        return completion

    def flood(self):
        for key in prompt("flood", 80):
            self.store([key])

    def count(self, name):
        return self.connector.cache.stats()[f"cache.{name}"]


def block_of(key):
    return random.Random(key).randbytes(BLOCK_BYTES)


def prompt(name, length, rank=0):
    return [f"model@{rank:08x}@0@{name}{i}" for i in range(length)]


@pytest.fixture
def connect(tmp_path):
    connectors = []

    def connect_one(**params):
        usual = {"path": str(tmp_path / "store"), "disk_size": "4M", "lease_seconds": 3600}
        connectors.append(Connector(**usual | params))
        return Client(connectors[-1])

    yield connect_one
    for connector in connectors:
        connector.close()


def test_importing_it_needs_no_lmcache(run_script):
    assert run_script("import spillway.lmcache; print('lmcache' in sys.modules)") == "False\n"


@pytest.mark.parametrize("host_size", [0, "8M"])
def test_store_look_up_load_and_delete(connect, host_size):
    client, keys = connect(host_size=host_size), prompt("a", 3)
    client.store(keys[:2])
    assert client.look_up(keys) == [True, True, False]
    assert client.load(keys)[1:] == (True, "", [True, True, False])
    assert client.count("host.blocks") == (2 if host_size else 0)
    assert client.call("delete", keys[1:]).results == [True, False]
    assert client.look_up(keys) == [True, False, False]
    assert not client.is_ready()


@pytest.mark.parametrize("size", [100, BLOCK_BYTES, (2 << 20) + 4096])
def test_aligned_chunks_come_back_without_zero_copy(connect, size):
    client, data = connect(zero_copy="never"), random.Random(0).randbytes(size)
    source, target = mmap.mmap(-1, size), mmap.mmap(-1, size)
    source[:] = data
    assert client.call("set", ["a"], [memoryview(source)]).ok
    assert client.call("get", ["a"], [memoryview(target)]).results == [True]
    assert target[:] == data


def test_empty_batches_complete(connect):
    client = connect()
    for verb, arguments in {"set": 2, "get": 2, "exists": 1, "delete": 1}.items():
        assert client.call(verb, *[[]] * arguments)[1:] == (True, "", [])


def test_each_of_many_tasks_under_way_completes_once(connect):
    client = connect()
    connector, numbers, ended = client.connector, [], []
    for key in prompt("a", 30):
        numbers.append(connector.submit_batch_set([key], [memoryview(block_of(key))]))
        numbers.append(connector.submit_batch_exists([key]))
    while len(ended) < len(numbers):
        assert client.is_ready(60)
        ended += connector.drain_completions()
    assert sorted(completion[:2] for completion in ended) == [(n, True) for n in numbers]
    assert not client.is_ready()


def test_long_keys_stay_apart(connect):
    client, keys = connect(), ["x" * 512, "x" * 513, "x" * 512 + "y", "é" * 300]
    client.store(keys)
    assert client.load([*keys, "x" * 514]).results == [True] * 4 + [False]


@pytest.mark.parametrize("size", [0, BLOCK_BYTES - 1, BLOCK_BYTES + 1])
def test_a_block_of_another_size_is_a_miss(connect, size):
    client = connect()
    client.store(["a", "b"])
    buffers = [memoryview(bytearray(size)), memoryview(bytearray(BLOCK_BYTES))]
    assert client.call("get", ["a", "b"], buffers)[1:] == (True, "", [False, True])


def test_close_keeps_stores_under_way_for_the_same_namespace(connect):
    client, keys = connect(revision="1", dtype="bf16"), prompt("a", 20)
    client.connector.submit_batch_set(keys, [memoryview(block_of(key)) for key in keys])
    client.connector.close()
    for revision, dtype, is_hit in [("2", "bf16", False), ("1", "fp8", False), ("1", "bf16", True)]:
        client = connect(revision=revision, dtype=dtype)
        assert client.load(keys).results == [is_hit] * len(keys)
        client.connector.close()
    assert client.connector.drain_completions() == []
    with pytest.raises(spillway.ClosedError):
        client.look_up(keys)


@pytest.mark.parametrize(
    ("verb", "arguments", "words"),
    [
        ("set", (["a"], [memoryview(bytes(5 << 20))]), "raise cache.disk_size"),
        ("set", (["a"], []), "1 keys, but 0 buffers"),
        ("get", (["a"], [memoryview(b"fixed")]), "read-only"),
        ("exists", ([""],), "key"),
        ("delete", (["\ud800"],), "encode"),
    ],
)
def test_a_failure_is_a_completion_and_is_logged(connect, caplog, verb, arguments, words):
    client = connect()
    with caplog.at_level(logging.WARNING, "spillway"):
        completion = client.call(verb, *arguments)
    assert not completion.ok and completion.results == [False]
    assert words in completion.message and completion.message in caplog.text
    client.store(["a"])


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"disk_sise": "4M"}, "did you mean 'disk_size'"),
        ({"manager": {"disk_engin": "threads"}}, "did you mean 'disk_engine'"),
        ({"lease_seconds": "10s"}, "lease_seconds"),
        ({"path": ""}, "path is empty"),
    ],
)
def test_bad_params_are_named_and_leave_nothing_open(connect, params, words):
    descriptors = set(os.listdir("/proc/self/fd"))
    with pytest.raises((TypeError, ValueError), match=words):
        connect(**params)
    assert set(os.listdir("/proc/self/fd")) <= descriptors


def test_a_key_is_held_until_each_look_up_has_had_its_load(connect):
    client, keys = connect(policy="lru"), prompt("a", 4)
    client.store([*keys, "unseen"])
    assert all(client.look_up(keys) + client.look_up(keys))
    for _ in range(2):
        client.flood()
        assert client.load([*keys, "unseen"]).results == [True] * 4 + [False]
    assert client.count("leases") == 0


def test_a_hold_ends_with_its_time(connect):
    client, keys = connect(policy="lru", lease_seconds=0), prompt("a", 4)
    client.store(keys)
    assert all(client.look_up(keys))
    client.flood()
    assert not any(client.load(keys).results)


def test_a_hold_ends_with_its_key(connect):
    client = connect()
    client.store(["a"])
    assert client.look_up(["a"]) == client.call("delete", ["a"]).results == [True]
    assert client.count("leases") == 0


@pytest.mark.parametrize("max_blocks", [None, 8])
def test_look_ups_without_loads_do_not_starve_stores(connect, max_blocks):
    client, keys = connect(max_blocks=max_blocks), prompt("a", 100)
    for key in keys:
        client.store([key])
        assert client.look_up([key]) == [True]
    assert 0 < client.count("leases") < client.count("blocks")


def test_stores_are_split_into_the_chains_that_look_ups_showed(connect, monkeypatch):
    client, calls = connect(), []
    a, other_rank, b = prompt("a", 3), prompt("a", 3, rank=1), prompt("b", 2)
    put = client.connector.cache.put

    def watched_put(names, blocks, chain, after):
        calls.append(([name.decode() for name in names], after and after.decode()))
        return put(names, blocks, chain=chain, after=after)

    monkeypatch.setattr(client.connector.cache, "put", watched_put)
    client.look_up(a + other_rank)
    client.look_up(b)
    client.store([*a[1:], *other_rank, b[1], "decoded"])
    assert calls == [(a[1:], a[0]), (other_rank, None), ([b[1], "decoded"], b[0])]
    assert all(client.load(a[1:] + other_rank).results)
