"""The connector under the real package: its adapter, its storage manager and its benchmark."""

import json
import random
import select
import sys
import time
from contextlib import closing

import manual
import pytest
import torch
from lmcache.cli.main import main
from lmcache.v1.distributed.api import (
    GroupedObjectKeys,
    MemoryLayoutDesc,
    ObjectKey,
    PrefetchTaskSpec,
)
from lmcache.v1.distributed.config import parse_args
from lmcache.v1.distributed.l2_adapters import create_l2_adapter
from lmcache.v1.distributed.storage_manager import StorageManager, l1_owners_of
from lmcache.v1.memory_management import MemoryObjMetadata, TensorMemoryObj
from lmcache.v1.platform import consume_fd

CHUNK_BYTES = 128 << 10
SHAPE = torch.Size([CHUNK_BYTES])
LAYOUT = MemoryLayoutDesc([SHAPE], [torch.uint8])


def keys_of(numbers, model="org/model"):
    return [ObjectKey(n.to_bytes(32, "big"), model, kv_rank=0) for n in numbers]


def bytes_of(key):
    return bytearray(random.Random(key.chunk_hash).randbytes(CHUNK_BYTES))


def object_over(data):
    metadata = MemoryObjMetadata(SHAPE, torch.uint8, address=0, phy_size=len(data), ref_count=1)
    return TensorMemoryObj(torch.frombuffer(data, dtype=torch.uint8), metadata, None)


def await_signal(descriptor):
    assert select.select([descriptor], [], [], 60)[0]
    consume_fd(descriptor)


def store(adapter, keys):
    objects = [object_over(bytes_of(key)) for key in keys]
    task = adapter.submit_store_task(keys, objects)
    await_signal(adapter.get_store_event_fd())
    assert adapter.pop_completed_store_tasks()[task].is_successful()


def look_up(adapter, keys):
    task = adapter.submit_lookup_and_lock_task(keys, {0: LAYOUT})
    await_signal(adapter.get_lookup_and_lock_event_fd())
    found = adapter.query_lookup_and_lock_result(task)
    return [found.test(i) for i in range(len(keys))]


def load(adapter, keys):
    buffers = [bytearray(CHUNK_BYTES) for _ in keys]
    objects = [object_over(buffer) for buffer in buffers]
    task = adapter.submit_load_task(keys, objects)
    await_signal(adapter.get_load_event_fd())
    loaded = adapter.query_load_result(task)
    adapter.submit_unlock(keys)
    assert all(buffers[i] == bytes_of(key) for i, key in enumerate(keys) if loaded.test(i))
    return [loaded.test(i) for i in range(len(keys))]


@pytest.fixture
def spec(tmp_path):
    params = {"path": str(tmp_path / "store"), "disk_size": "8M", "lease_seconds": 3600}
    plugin = {"module_path": "spillway.lmcache", "class_name": "Connector"}
    return json.dumps({"type": "native_plugin", **plugin, "adapter_params": params})


@pytest.fixture
def config(spec):
    l1 = ["--l1-size-gb=0.02", "--no-l1-use-lazy", "--eviction-policy=LRU"]
    return parse_args([*l1, "--l2-adapter", spec])


@pytest.fixture
def open_adapter(config):
    return lambda: closing(create_l2_adapter(config.l2_adapter_config.adapters[0]))


def test_store_look_up_load_delete_and_restart(open_adapter):
    keys = keys_of(range(3)) + keys_of([3], model="long" * 200)
    with open_adapter() as adapter:
        store(adapter, keys[1:])
        assert look_up(adapter, keys) == load(adapter, keys) == [False, True, True, True]
        adapter.delete(keys[:2])
        assert adapter.get_usage().total_bytes_used == 2 * CHUNK_BYTES
    with open_adapter() as adapter:
        assert look_up(adapter, keys) == load(adapter, keys) == [False, False, True, True]


@pytest.mark.parametrize("spec", [block.text for block in manual.pieces("json")], ids=["manual"])
def test_the_adapter_of_the_manual(open_adapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_adapter() as adapter:
        store(adapter, keys_of([1]))
        assert look_up(adapter, keys_of([1, 2])) == [True, False]
    assert (tmp_path / "kv.store").stat().st_size == 64 << 20


def test_eviction_between_look_up_and_load_spares_what_was_found(open_adapter):
    seen, unseen = keys_of(range(4)), keys_of(range(4, 8))
    with open_adapter() as adapter:
        store(adapter, seen)
        store(adapter, unseen)
        assert all(look_up(adapter, seen))
        for first in range(8, 400, 4):
            store(adapter, keys_of(range(first, first + 4)))
        assert load(adapter, seen + unseen) == [True] * 4 + [False] * 4


def test_a_corrupt_block_fails_alone_and_can_be_stored_again(open_adapter, tmp_path, caplog):
    keys = keys_of(range(3))
    with open_adapter() as adapter:
        store(adapter, keys)
    with open(tmp_path / "store", "r+b") as file:
        file.seek(file.read().index(bytes_of(keys[1])[:4096]))
        file.write(b"damage")
    with open_adapter() as adapter:
        assert all(look_up(adapter, keys))
        assert load(adapter, keys) == look_up(adapter, keys) == [True, False, True]
        assert "checksum" in caplog.text
        store(adapter, keys[1:2])
        assert all(load(adapter, keys))


def test_a_storage_manager_finds_what_an_earlier_one_wrote(config):
    keys = keys_of(range(6))
    with closing(StorageManager(config)) as manager:
        objects = manager.reserve_write(keys[:5], LAYOUT)
        for key, chunk in objects.items():
            chunk.tensor.copy_(torch.frombuffer(bytes_of(key), dtype=torch.uint8))
        manager.finish_write(keys[:5], l1_owners_of(objects))
        [(_, adapter)] = manager.l2_adapters()
        deadline = time.monotonic() + 60
        while adapter.get_usage().total_bytes_used < 5 * CHUNK_BYTES:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    with closing(StorageManager(config)) as manager:
        task = manager.submit_prefetch_task(PrefetchTaskSpec([GroupedObjectKeys(keys, 0, LAYOUT)]))
        assert manager.wait_prefetch_status(task, 60)
        assert manager.query_prefetch_status(task).l2_hit_count == 5
        with manager.read_prefetched_results(keys[:5]) as chunks:
            assert [bytes(chunk.byte_array) for chunk in chunks] == list(map(bytes_of, keys[:5]))
        manager.finish_read_prefetched(keys[:5])


@pytest.mark.parametrize("alignment", [1, 4096])
def test_its_own_benchmark_verifies_the_data(spec, alignment, monkeypatch, capsys):
    flags = ["--no-skip-verify", "--num-keys=4", "--in-flight=2", f"--l1-align-bytes={alignment}"]
    monkeypatch.setattr(sys, "argv", ["lmcache", "bench", "l2", "--l2-adapter", spec, *flags])
    main()
    assert "All 8 keys data verified OK" in capsys.readouterr().out
