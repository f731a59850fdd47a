"""What the benchmarks share."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

MIB = 1 << 20
# Gives fio's buffers huge pages, as Spillway's have. With small ones it can be half as fast.
FIO_ENVIRONMENT = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def run_json(command: list[str], environment: Mapping[str, str] | None = None) -> Any:
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    return json.loads(result.stdout)


def fio_command(file: Path, size_bytes: int, *arguments: str) -> list[str]:
    """Direct I/O by io_uring, with registered buffers."""
    common = ["--name=peer", f"--filename={file}", f"--size={size_bytes}", "--direct=1"]
    engine = ["--ioengine=io_uring", "--fixedbufs", "--registerfiles", "--output-format=json"]
    return ["fio", *common, *engine, *arguments]


def fio(file: Path, size_bytes: int, *arguments: str) -> Any:
    return run_json(fio_command(file, size_bytes, *arguments), FIO_ENVIRONMENT)["jobs"][0]


def rotated(names: Iterable[str], round_number: int) -> list[str]:
    """The order for a round, so that no contender always runs first."""
    order = list(names)
    first = round_number % len(order)
    return order[first:] + order[:first]


def median_ratio(own: Sequence[float], peer: Sequence[float]) -> float:
    """Round by round, as a machine's speed drifts."""
    return statistics.median(a / b for a, b in zip(own, peer, strict=True))


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Each row appears as soon as it is known."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
