#!/usr/bin/env python3
"""Move blocks with `spillway bench swap`, beside fio at the same block size.

Both cycle through as much of a newly written file in one directory, for as long, with data that
does not compress. One of fio's settings has as many blocks in flight as Spillway, in as much
memory. Each round runs every contender once, in a rotating order. A ratio is the median, over the
rounds, of one speed divided by the other in the same round. SPILLWAY_* variables apply.
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from common import (
    FIO_ENVIRONMENT,
    MIB,
    fio,
    fio_command,
    median_ratio,
    print_table,
    rotated,
    run_json,
)

KIB = 1 << 10
PATHS = {"read": "disk_to_host", "write": "host_to_disk"}
DEEPEST_QUEUE = 512


@dataclass(frozen=True)
class Sample:
    bytes_per_s: float
    cpu_s_per_gb: float


Contender = Callable[[], dict[str, Sample]]


@dataclass
class Case:
    direction: str
    block_bytes: int
    in_flight: int  # by Spillway's own choice
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))

    def block_text(self) -> str:
        size = self.block_bytes
        return f"{size // KIB} KiB" if size % MIB else f"{size // MIB} MiB"

    def speeds(self, name: str) -> list[float]:
        return [sample.bytes_per_s for sample in self.samples[name]]

    def speed_text(self, name: str) -> str:
        speeds = [speed / 1e9 for speed in self.speeds(name)]
        return f"{statistics.median(speeds):.2f} ({min(speeds):.2f} to {max(speeds):.2f})"

    def ratio_text(self, name: str, peer: str) -> str:
        return f"{median_ratio(self.speeds(name), self.speeds(peer)):.2f}"

    def cpu(self, name: str) -> float:
        costs = [s.cpu_s_per_gb for s in self.samples[name] if not math.isnan(s.cpu_s_per_gb)]
        return statistics.median(costs or [math.nan])

    def peers(self) -> list[str]:
        return [name for name in self.samples if name.startswith("fio")]

    def best_peer(self) -> str:
        return max(self.peers(), key=lambda name: statistics.median(self.speeds(name)))


def read_counters(pid: int, direction: str) -> tuple[int, float]:
    """The bytes that a process has sent to or asked of drives, and its CPU seconds."""
    words = Path(f"/proc/{pid}/io").read_text(encoding="ascii").split()
    cpu_clock = ~pid << 3 | 2  # what clock_getcpuclockid() gives on Linux
    return int(words[words.index(f"{direction}_bytes:") + 1]), time.clock_gettime(cpu_clock)


def steady_cpu_s_per_gb(counters: list[tuple[int, float]], total_bytes: int) -> float:
    steady = [(size, cpu_s) for size, cpu_s in counters if 0.05 < size / total_bytes < 0.95]
    if len(steady) < 2 or steady[0][0] == steady[-1][0]:
        return math.nan
    return (steady[-1][1] - steady[0][1]) / (steady[-1][0] - steady[0][0]) * 1e9


def run_fio(args: argparse.Namespace, file: Path, case: Case, depth: int) -> dict[str, Sample]:
    """fio's own CPU figures miss the kernel's io_uring workers, and those of its exit include its
    start, which costs more than the I/O. So the whole process is watched while it moves data."""
    setting = [f"--rw={case.direction}", f"--bs={case.block_bytes}", f"--iodepth={depth}"]
    setting += ["--overwrite=1", "--scramble_buffers=0", "--gtod_reduce=1", "--thread"]
    setting += ["--time_based", f"--runtime={args.time_ms}ms"]
    command = fio_command(file, args.span_mib * MIB, *setting)
    counters = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=FIO_ENVIRONMENT) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):  # it has just ended
                counters.append(read_counters(process.pid, case.direction))
            time.sleep(min(0.05, args.time_ms / 10_000))
        output = process.communicate()[0]
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    moved = json.loads(output)["jobs"][0][case.direction]
    cpu_s_per_gb = steady_cpu_s_per_gb(counters, moved["io_bytes"])
    return {f"fio x{depth}": Sample(moved["bw_bytes"], cpu_s_per_gb)}


def bench_swap(args: argparse.Namespace, block_bytes: int, *flags: str) -> Any:
    command = [args.spillway, "bench", "swap", "--json", "--ways=one", "--repeats=1"]
    command += ["--no-baselines", "--arena-size=0", f"--disk-path={args.folder}"]
    command += [f"--block-size={block_bytes}", *flags]
    report = run_json(command)
    if not report["disk_direct"] or any(row["unavailable"] for row in report["rows"]):
        sys.exit(f"{' '.join(command)} did not measure every path with direct I/O:\n{report}")
    return report


def run_spillway(
    args: argparse.Namespace, case: Case, paths: list[str], checks: bool
) -> dict[str, Sample]:
    flags = [f"--paths={','.join(paths)}", f"--disk-checksums={checks}", f"--time={args.time_ms}ms"]
    flags += [f"--memory-span={case.in_flight * case.block_bytes}", f"--disk-span={args.span_mib}M"]
    rows = bench_swap(args, case.block_bytes, *flags)["rows"]
    suffix = "" if checks else " unchecked"
    return {row["path"] + suffix: Sample(row["bytes_per_s"], row["cpu_s_per_gb"]) for row in rows}


def run_case(args: argparse.Namespace, case: Case, round_number: int) -> None:
    file, path, depth = args.folder / "fio.data", PATHS[case.direction], case.in_flight
    to_device = case.direction == "read" and not args.no_device
    paths = [path, "host_to_device", "disk_to_device"] if to_device else [path]
    depths = {max(1, depth // 4), depth, min(4 * depth, DEEPEST_QUEUE)}
    contenders: dict[str, Contender] = {
        "checked": partial(run_spillway, args, case, paths, True),
        **{str(each): partial(run_fio, args, file, case, each) for each in sorted(depths)},
        "unchecked": partial(run_spillway, args, case, [path], False),
    }
    fio(file, args.span_mib * MIB, "--rw=write", "--bs=1m", "--iodepth=32", "--refill_buffers")
    for contender in rotated(contenders, round_number):
        for name, sample in contenders[contender]().items():
            case.samples[name].append(sample)
    file.unlink()


def measure(args: argparse.Namespace, cases: list[Case]) -> int:
    """Gives the number of rounds, which is less than asked for if another would not end in time."""
    deadline = time.monotonic() + args.time_limit
    for number in range(args.rounds):
        started = time.monotonic()
        print(f"round {number + 1} of {args.rounds}", file=sys.stderr)
        for case in cases:
            run_case(args, case, number)
        if 2 * time.monotonic() - started > deadline:
            return number + 1
    return int(args.rounds)


def speed_rows(cases: list[Case]) -> Iterator[list[str]]:
    for case in cases:
        own, peer = PATHS[case.direction], case.best_peer()
        speeds = [case.speed_text(own), case.speed_text(peer), peer]
        ratios = [case.ratio_text(name, peer) for name in (own, f"{own} unchecked")]
        yield [case.direction, case.block_text(), *speeds, *ratios]


def cpu_rows(cases: list[Case]) -> Iterator[list[str]]:
    for case in cases:
        own = PATHS[case.direction]
        checked, unchecked = case.cpu(own), case.cpu(f"{own} unchecked")
        peer = case.cpu(case.best_peer())
        costs = [checked, unchecked, checked - unchecked, peer, unchecked - peer]
        yield [case.direction, case.block_text(), *(f"{cost:.3f}" for cost in costs)]


def device_rows(cases: list[Case]) -> Iterator[list[str]]:
    links = ["disk_to_host", "host_to_device"]
    for case in cases:
        if "disk_to_device" in case.samples:
            slower = list(map(min, *map(case.speeds, links)))
            ratio = median_ratio(case.speeds("disk_to_device"), slower)
            speeds = map(case.speed_text, ["disk_to_device", *links])
            yield [case.block_text(), *speeds, f"{ratio:.2f}"]


def peer_rows(cases: list[Case]) -> Iterator[list[str]]:
    for case in cases:
        for peer in sorted(case.peers(), key=lambda name: int(name.split("x")[1])):
            figures = [case.speed_text(peer), f"{case.cpu(peer):.3f}"]
            yield [case.direction, case.block_text(), peer, *figures]


def report(args: argparse.Namespace, machine: Any, cases: list[Case], rounds: int) -> None:
    head = ["Direction", "Block"]
    print(f"Rounds: {rounds}, of {args.time_ms} ms over {args.span_mib} MiB in {args.directory}.")
    print(f"Spillway had {machine['disk_engine']} and {machine['host_pages']} pages.")
    speed_head = ["Spillway", "Best fio", "Its depth", "Ratio", "Ratio without checksums"]
    print_table("GB/s: median and range", head + speed_head, speed_rows(cases))
    cpu_head = ["Spillway", "Without checksums", "The checksum", "Best fio", "Beyond those two"]
    print_table("CPU seconds per GB", head + cpu_head, cpu_rows(cases))
    if rows := list(device_rows(cases)):
        links = ["Disk to device", "Disk to host", "Host to device", "Ratio to the slower link"]
        print_table(f"GB/s to the device: {machine['device_name']}", ["Block", *links], rows)
    print_table("Each setting of fio", [*head, "Depth", "GB/s", "CPU s/GB"], peer_rows(cases))


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spillway", default="build/spillway")
    parser.add_argument("--directory", default="/var/tmp", help="on the drive to measure")
    parser.add_argument("--blocks-kib", type=positive, nargs="+", default=[64, 1024, 4096])
    parser.add_argument("--directions", nargs="+", choices=PATHS, default=list(PATHS))
    parser.add_argument("--no-device", action="store_true", help="leave out disk to device")
    parser.add_argument("--span-mib", type=positive, default=512, help="of the file")
    parser.add_argument("--time-ms", type=positive, default=600, help="of each run")
    parser.add_argument("--rounds", type=positive, default=7, help="at most")
    parser.add_argument("--time-limit", type=positive, default=240, help="seconds for all rounds")
    args = parser.parse_args()

    if any(kib % 4 for kib in args.blocks_kib):
        parser.error("fio's direct I/O needs blocks that are multiples of 4 KiB")
    if not Path(args.directory).is_dir():
        parser.error(f"{args.directory} is not a directory")
    with tempfile.TemporaryDirectory(dir=args.directory) as name:
        args.folder = Path(name)
        brief = ["--paths=disk_to_host", "--time=1ms", f"--disk-span={args.span_mib}M"]
        probes = {kib: bench_swap(args, kib * KIB, *brief) for kib in args.blocks_kib}
        cases = [
            Case(direction, kib * KIB, probe["rows"][0]["in_flight"])
            for direction in args.directions
            for kib, probe in probes.items()
        ]
        rounds = measure(args, cases)
    report(args, probes[args.blocks_kib[0]], cases, rounds)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
