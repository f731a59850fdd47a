#!/usr/bin/env python3
"""Stream const tensors from disk with `spillway run`, beside fio on the same file system.

Each round runs every contender once, in a rotating order. A contender's ratio is the median,
over the rounds, of its speed divided by that of the best fio setting in the same round.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import FIO_ENVIRONMENT, MIB, fio, median_ratio, rotated, run_json

STREAMED_BYTES = 2048 * MIB
TIER_BYTES = 256 * MIB
PASSES = 5
FIO_SETTINGS = [("1m", 32), ("2m", 64), ("4m", 16)]

Contender = Callable[[], float]


def fio_speed(file: Path, block_size: str, depth: int) -> float:
    """Like Spillway, reads a file that it has just written, and leaves the start out."""
    fio(file, STREAMED_BYTES, "--rw=write", "--bs=4m", "--iodepth=16")
    reading = ["--rw=read", f"--bs={block_size}", f"--iodepth={depth}"]
    job = fio(file, STREAMED_BYTES, *reading, "--time_based", "--ramp_time=1", "--runtime=3")
    file.unlink()
    return float(job["read"]["bw_bytes"])


def write_trace(path: Path, total_bytes: int, tensor_bytes: int) -> Path:
    count = -(-total_bytes // tensor_bytes)
    tensors = [f"tensor w{i} {tensor_bytes} const" for i in range(count)]
    steps = [f"step s{i} 0 r=w{i}" for i in range(count)]
    path.write_text("\n".join(["spillway-trace 1", *tensors, *steps, ""]), encoding="utf-8")
    return path


def spillway_speed(command: list[str]) -> float:
    report = run_json(command, FIO_ENVIRONMENT)
    if report["mismatches"] or not (report["disk_checksums"] and report["disk_direct"]):
        sys.exit(f"{' '.join(command)} was not on the checked, direct path:\n{report}")
    return float(report["bytes_per_iteration"]["disk_read"] / report["iteration_s"])


def spillway_contenders(args: argparse.Namespace, folder: Path) -> dict[str, Contender]:
    contenders: dict[str, Contender] = {}
    for kind in args.kinds:
        tiers = ["host"] if kind == "none" else ["host", "device"]
        # More than STREAMED_BYTES, since the tiers keep some for good.
        total_bytes = STREAMED_BYTES + len(tiers) * TIER_BYTES
        trace = write_trace(folder / f"{kind}.trace", total_bytes, int(args.tensor_mib * MIB))
        for engine in args.engines:
            command = [args.spillway, "run", str(trace), "--json", "--verify=sample"]
            command += [f"--iterations={1 + PASSES}", f"--disk-path={folder}"]
            command += [f"--device-kind={kind}", f"--disk-engine={engine}"]
            command += [f"--{tier}-size={TIER_BYTES}" for tier in tiers]
            contenders[f"spillway {kind} {engine}"] = partial(spillway_speed, command)
    return contenders


def measure(contenders: dict[str, Contender], rounds: int) -> dict[str, list[float]]:
    speeds: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for name in rotated(contenders, number):
            speeds[name].append(contenders[name]())
    return speeds


def print_table(speeds: dict[str, list[float]]) -> None:
    peers = [name for name in speeds if name.startswith("fio")]
    best = max(peers, key=lambda name: statistics.median(speeds[name]))
    print(f"| Reader | GB/s, median | Range | Ratio to {best} |\n|---|---|---|---|")
    for name, own in speeds.items():
        ratio = median_ratio(own, speeds[best])
        spread = f"{min(own) / 1e9:.2f} to {max(own) / 1e9:.2f}"
        print(f"| {name} | {statistics.median(own) / 1e9:.2f} | {spread} | {ratio:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spillway", default="build/spillway")
    parser.add_argument("--directory", default="/var/tmp", help="on the drive to measure")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tensor-mib", type=float, default=16)
    parser.add_argument("--kinds", nargs="+", default=["none", "emulated"])
    parser.add_argument("--engines", nargs="+", default=["io_uring", "threads"])
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.directory) as name:
        folder = Path(name)
        contenders: dict[str, Contender] = {
            f"fio {size} x{depth}": partial(fio_speed, folder / "fio.data", size, depth)
            for size, depth in FIO_SETTINGS
        }
        print_table(measure(contenders | spillway_contenders(args, folder), args.rounds))


if __name__ == "__main__":
    main()
