"""What the benchmarks share that run Spillway and fio in interleaved rounds."""

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from common import FIO_ENVIRONMENT, MIB, fio, fio_command, median_ratio, print_table

KIB = 1 << 10
DEEPEST_QUEUE = 512


@dataclass(frozen=True)
class Sample:
    bytes_per_s: float
    cpu_s_per_gb: float


@dataclass
class Case:
    direction: str
    block_bytes: int
    in_flight: int  # by Spillway's own choice
    is_random: bool = False
    is_durable: bool = False  # fio syncs the drive after each pass over its file
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))

    def block_text(self) -> str:
        size = self.block_bytes
        return f"{size // KIB} KiB" if size % MIB else f"{size // MIB} MiB"

    def fio_depths(self) -> list[int]:
        depth = self.in_flight
        return sorted({max(1, depth // 4), depth, min(4 * depth, DEEPEST_QUEUE)})

    def add(self, samples: dict[str, Sample]) -> None:
        for name, sample in samples.items():
            self.samples[name].append(sample)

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


def sync_seconds(file: Path) -> float:
    """fio leaves the time of its last sync out of its bandwidth."""
    with file.open("rb") as opened:
        started = time.monotonic()
        os.fdatasync(opened)
        return time.monotonic() - started


def run_fio(args: argparse.Namespace, file: Path, case: Case, depth: int) -> dict[str, Sample]:
    """fio's own CPU figures miss the kernel's io_uring workers, and those of its exit include its
    start, which costs more than the I/O. So the whole process is watched while it moves data."""
    order = "rand" if case.is_random else ""
    setting = [f"--rw={order}{case.direction}", f"--bs={case.block_bytes}", f"--iodepth={depth}"]
    setting += ["--overwrite=1", "--scramble_buffers=0", "--gtod_reduce=1", "--thread"]
    if case.is_durable:
        sync_seconds(file)  # what others have left in the drive's cache is not its work
    else:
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
    seconds = moved["io_bytes"] / moved["bw_bytes"] + (sync_seconds(file) if case.is_durable else 0)
    return {f"fio x{depth}": Sample(moved["io_bytes"] / seconds, cpu_s_per_gb)}


@contextlib.contextmanager
def written_file(args: argparse.Namespace) -> Iterator[Path]:
    """A new file for fio, so that its reads come from the drive and its writes are overwrites."""
    file = args.folder / "fio.data"
    fio(file, args.span_mib * MIB, "--rw=write", "--bs=1m", "--iodepth=32", "--refill_buffers")
    yield file
    file.unlink()


def run_rounds(args: argparse.Namespace, run_round: Callable[[int], None]) -> int:
    """Gives the number of rounds, which is less than asked for if another would not end in time."""
    deadline = time.monotonic() + args.time_limit
    for number in range(args.rounds):
        started = time.monotonic()
        print(f"round {number + 1} of {args.rounds}", file=sys.stderr)
        run_round(number)
        if 2 * time.monotonic() - started > deadline:
            return number + 1
    return int(args.rounds)


def peer_rows(cases: list[Case]) -> Iterator[list[str]]:
    for case in cases:
        for peer in sorted(case.peers(), key=lambda name: int(name.split("x")[1])):
            figures = [case.speed_text(peer), f"{case.cpu(peer):.3f}"]
            yield [case.direction, case.block_text(), peer, *figures]


def print_peers(cases: list[Case]) -> None:
    header = ["Direction", "Block", "Depth", "GB/s", "CPU s/GB"]
    print_table("Each setting of fio", header, peer_rows(cases))


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def make_parser(description: str, blocks_kib: list[int], limit_s: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--spillway", default="build/spillway")
    parser.add_argument("--directory", default="/var/tmp", help="on the drive to measure")
    parser.add_argument("--blocks-kib", type=positive, nargs="+", default=blocks_kib)
    parser.add_argument("--span-mib", type=positive, default=512, help="of the file")
    parser.add_argument("--time-ms", type=positive, default=600, help="of each run")
    parser.add_argument("--rounds", type=positive, default=7, help="at most")
    parser.add_argument("--time-limit", type=positive, default=limit_s, help="seconds, all rounds")
    return parser


def run_in_folder(
    parser: argparse.ArgumentParser, run: Callable[[argparse.Namespace], None]
) -> None:
    """Runs it with the arguments, whose `folder` is empty and on the drive to measure."""
    args = parser.parse_args()
    if any(kib % 4 for kib in args.blocks_kib):
        parser.error("fio's direct I/O needs blocks that are multiples of 4 KiB")
    if not Path(args.directory).is_dir():
        parser.error(f"{args.directory} is not a directory")
    try:
        with tempfile.TemporaryDirectory(dir=args.directory) as name:
            args.folder = Path(name)
            run(args)
    except KeyboardInterrupt:
        sys.exit(130)
