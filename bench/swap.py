#!/usr/bin/env python3
"""Move blocks with `spillway bench swap`, beside fio at the same block size.

Both cycle through as much of a newly written file in one directory, for as long, with data that
does not compress. One of fio's settings has as many blocks in flight as Spillway, in as much
memory. Each round runs every contender once, in a rotating order. A ratio is the median, over the
rounds, of one speed divided by the other in the same round. SPILLWAY_* variables apply.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from beside_fio import (
    KIB,
    Case,
    Sample,
    make_parser,
    print_peers,
    run_fio,
    run_in_folder,
    run_rounds,
    written_file,
)
from common import median_ratio, print_table, rotated, run_json

PATHS = {"read": "disk_to_host", "write": "host_to_disk"}

Contender = Callable[[], dict[str, Sample]]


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


def run_round(args: argparse.Namespace, cases: list[Case], round_number: int) -> None:
    for case in cases:
        path = PATHS[case.direction]
        to_device = case.direction == "read" and not args.no_device
        paths = [path, "host_to_device", "disk_to_device"] if to_device else [path]
        with written_file(args) as file:
            contenders: dict[str, Contender] = {
                "checked": partial(run_spillway, args, case, paths, True),
                **{str(n): partial(run_fio, args, file, case, n) for n in case.fio_depths()},
                "unchecked": partial(run_spillway, args, case, [path], False),
            }
            for contender in rotated(contenders, round_number):
                case.add(contenders[contender]())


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
    print_peers(cases)


def run(args: argparse.Namespace) -> None:
    brief = ["--paths=disk_to_host", "--time=1ms", f"--disk-span={args.span_mib}M"]
    probes = {kib: bench_swap(args, kib * KIB, *brief) for kib in args.blocks_kib}
    cases = [
        Case(direction, kib * KIB, probe["rows"][0]["in_flight"])
        for direction in args.directions
        for kib, probe in probes.items()
    ]
    rounds = run_rounds(args, partial(run_round, args, cases))
    report(args, probes[args.blocks_kib[0]], cases, rounds)


def main() -> None:
    parser = make_parser(__doc__, blocks_kib=[64, 1024, 4096], limit_s=240)
    parser.add_argument("--directions", nargs="+", choices=PATHS, default=list(PATHS))
    parser.add_argument("--no-device", action="store_true", help="leave out disk to device")
    run_in_folder(parser, run)


if __name__ == "__main__":
    main()
