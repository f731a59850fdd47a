#!/usr/bin/env python3
"""Runs `lmcache bench l2` on Spillway and on LMCache's own file backends, in turns."""

import argparse
import ctypes
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from common import MIB, median_ratio, print_table, rotated

os.environ.setdefault("LMCACHE_LOG_LEVEL", "ERROR")

from lmcache.cli.commands.bench.l2_adapter_bench import L2AdapterBenchCommand, runner
from lmcache.v1.distributed.l2_adapters.config import parse_args_to_l2_adapters_config

PEERS: dict[str, dict[str, object]] = {
    "fs": {"type": "fs"},
    "fs, O_DIRECT": {"type": "fs", "use_odirect": True},
    "fs_native": {"type": "fs_native"},
    "fs_native, O_DIRECT": {"type": "fs_native", "use_odirect": True},
}
OWN = {"Spillway": {}, "Spillway, zero_copy always": {"zero_copy": "always"}}
CONTENDERS = [*OWN, *PEERS]
MEASURES = ["Store, acknowledged", "Store, on the drive", "Load, cold"]


class Workload(NamedTuple):
    chunk_kib: int
    batch_keys: int
    batches: int

    @property
    def mib(self) -> float:
        return self.chunk_kib * self.batch_keys * self.batches / 1024


def adapter_of(name: str, folder: Path, workload: Workload) -> str:
    if name in PEERS:
        return json.dumps(PEERS[name] | {"base_path": str(folder)})
    plugin = {"module_path": "spillway.lmcache", "class_name": "Connector"}
    params = {"path": str(folder / "store"), "disk_size": int(2 * workload.mib + 16) * MIB}
    return json.dumps({"type": "native_plugin", **plugin, "adapter_params": params | OWN[name]})


def sync_file_system(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    if ctypes.CDLL(None).syncfs(descriptor):
        sys.exit(f"the file system of {folder} cannot be synced")
    os.close(descriptor)


def drop_from_page_cache(folder: Path) -> None:
    sync_file_system(folder)
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run_command(verb: str, name: str, folder: Path, workload: Workload) -> tuple[float, float]:
    """Gives the seconds that LMCache counts, and those until the data is on the drive."""
    seconds = []
    run_batches = getattr(runner, f"bench_{verb}")

    def run_and_sync(adapter: Any, **arguments: Any) -> Any:
        result = run_batches(adapter, **arguments)
        start = time.perf_counter()
        if verb == "store":
            if name in OWN:
                adapter._client.cache.flush()
            sync_file_system(folder)
        seconds.extend([sum(result.round_durations), time.perf_counter() - start])
        if result.total_success != workload.batch_keys * workload.batches:
            sys.exit(f"{name} could {verb} only {result.total_success} of the chunks")
        return result

    setattr(runner, f"bench_{verb}", run_and_sync)
    flags = {
        "l2-adapter": adapter_of(name, folder, workload),
        "only": verb,
        "data-size-kb": workload.chunk_kib,
        "num-keys": workload.batch_keys,
        "rounds": workload.batches,
        "warmup-rounds": 0,
        "l1-align-bytes": 4096,
    }
    command, parser = L2AdapterBenchCommand(), argparse.ArgumentParser()
    command.add_arguments(parser)
    arguments = parser.parse_args([f"--{flag}={value}" for flag, value in flags.items()])
    arguments.quiet = True
    command.execute(arguments)
    return seconds[0], sum(seconds)


def run_cold(verb: str, name: str, folder: Path, workload: Workload) -> tuple[float, float]:
    """In a process of its own, which is forked since importing lmcache takes seconds."""
    drop_from_page_cache(folder)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(run_command, verb, name, folder, workload).result()


def measure(name: str, parent: Path, workload: Workload) -> list[float]:
    """MiB/s for each of MEASURES."""
    with tempfile.TemporaryDirectory(prefix="bench-lmcache-", dir=parent) as folder:
        acknowledged, durable = run_cold("store", name, Path(folder), workload)
        loaded, _ = run_cold("load", name, Path(folder), workload)
    return [workload.mib / seconds for seconds in (acknowledged, durable, loaded)]


def compare(parent: Path, workload: Workload, rounds: int) -> None:
    speeds: dict[str, list[list[float]]] = {name: [] for name in CONTENDERS}
    for round_number in range(rounds):
        for name in rotated(CONTENDERS, round_number):
            speeds[name].append(measure(name, parent, workload))

    def cell(name: str, column: int) -> str:
        theirs, *own = ([row[column] for row in speeds[who]] for who in (name, *OWN))
        ratios = ", ".join(f"{median_ratio(ours, theirs):.2f}" for ours in own)
        return f"{statistics.median(theirs):.0f}" + (f" ({ratios})" if name in PEERS else "")

    print_table(
        f"{workload.mib:.0f} MiB in chunks of {workload.chunk_kib} KiB, "
        f"{workload.batch_keys} at a time",
        ["Backend", *MEASURES],
        ([name, *(cell(name, column) for column in range(len(MEASURES)))] for name in CONTENDERS),
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="on the drive to use")
    parser.add_argument("--chunk-kib", type=positive, nargs="+", default=[256, 8192])
    parser.add_argument("--keys", type=positive, default=32, help="in each batch")
    parser.add_argument("--mib", type=positive, default=256, help="to store and load in each run")
    parser.add_argument("--rounds", type=positive, default=3)
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is no folder")
    if any(kib % 4 for kib in options.chunk_kib):
        parser.error("O_DIRECT needs each --chunk-kib to be a multiple of 4")

    # This imports the adapters, so that no run has to.
    specs = [adapter_of(name, options.folder, Workload(4, 1, 1)) for name in CONTENDERS]
    parse_args_to_l2_adapters_config(argparse.Namespace(l2_adapter=specs))
    print(
        "Median MiB/s. In brackets are Spillway's two speeds as multiples of it, round by round.\n"
        "Without O_DIRECT, an acknowledged store has only reached the page cache.\n"
        '"On the drive" adds one syncfs() at the end, and a commit of Spillway\'s index.'
    )
    for kib in options.chunk_kib:
        batches = max(1, options.mib * 1024 // (kib * options.keys))
        compare(options.folder, Workload(kib, options.keys, batches), options.rounds)


if __name__ == "__main__":
    main()
