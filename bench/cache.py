#!/usr/bin/env python3
"""Measure `spillway bench cache` beside fio, then its hit ratios, then a store of many blocks.

The cache is on disk alone, full and evicting. fio has a newly written file of the same size in the
same directory, which it reads at random and overwrites in order. A store's puts are durable, so
they also stand beside one pass of fio and a sync of the drive. Each round runs every contender
once, in a rotating order. A ratio is the median, over the rounds, of one speed divided by the other
in the same round. The logs of requests are Mooncake's, in SPILLWAY_DATA/requests; without them that
table is left out. SPILLWAY_* variables apply.
"""

import argparse
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from beside_fio import (
    KIB,
    Case,
    Sample,
    make_parser,
    positive,
    print_peers,
    run_fio,
    run_in_folder,
    run_rounds,
    written_file,
)
from common import MIB, print_table, rotated, run_json

KINDS = ["scratch", "persistent"]
POLICIES = ["lru", "auto"]
# 2%, 5% and 10% of the first log's distinct blocks, and 10% of the second's.
CAPACITIES = {"conversation": [3655, 9139, 18279], "synthetic": [4392]}


def bench_cache(args: argparse.Namespace, kind: str, *flags: str) -> Any:
    store = args.folder / "cache.store" if kind == "persistent" else ""
    command = [args.spillway, "bench", "cache", "--json", f"--cache-path={store}", *flags]
    return run_json([*command, f"--disk-path={args.folder}"])


def time_cache(args: argparse.Namespace, kind: str, block_bytes: int, time_ms: int) -> Any:
    flags = [f"--block-size={block_bytes}", f"--cache-disk-size={args.span_mib}M"]
    return bench_cache(args, kind, *flags, f"--time={time_ms}ms")["rows"][0]


class Contest:
    """All that is measured at one block size."""

    def __init__(self, args: argparse.Namespace, block_bytes: int) -> None:
        probe = time_cache(args, "scratch", block_bytes, 1)
        self.args, self.batch = args, probe["batch"]
        self.gets = Case("read", block_bytes, probe["in_flight"], is_random=True)
        self.puts = Case("write", block_bytes, probe["in_flight"])
        self.durable_puts = Case("write", block_bytes, probe["in_flight"], is_durable=True)
        self.rows: dict[str, list[Any]] = defaultdict(list)

    def run_cache(self, kind: str) -> None:
        row = time_cache(self.args, kind, self.gets.block_bytes, self.args.time_ms)
        self.rows[kind].append(row)
        got, put = (Sample(row[k]["bytes_per_s"], row[k]["cpu_s_per_gb"]) for k in ("get", "put"))
        self.gets.add({kind: got})
        self.puts.add({kind: put})
        if kind == "persistent":
            self.durable_puts.add({kind: put})

    def run_peer(self, file: Path, case: Case, depth: int) -> None:
        case.add(run_fio(self.args, file, case, depth))

    def run_round(self, round_number: int) -> None:
        with written_file(self.args) as file:
            contenders: dict[str, Callable[[], None]] = {}
            for kind, case in zip(KINDS, (self.gets, self.puts), strict=True):
                contenders[kind] = partial(self.run_cache, kind)
                for depth in case.in_flight // 2 or 1, case.in_flight, 2 * case.in_flight:
                    contenders[f"{case.direction} {depth}"] = partial(
                        self.run_peer, file, case, depth
                    )
            contenders["durable"] = partial(
                self.run_peer, file, self.durable_puts, self.durable_puts.in_flight
            )
            for name in rotated(contenders, round_number):
                contenders[name]()

    def median(self, kind: str, line: str, key: str) -> float:
        return float(statistics.median(row[line][key] for row in self.rows[kind]))


def speed_rows(cases: list[Case]) -> Iterator[list[str]]:
    for case in cases:
        peer = case.best_peer()
        workload = "gets" if case.direction == "read" else "puts"
        workload += ", fio syncs" if case.is_durable else ""
        for kind in ["persistent"] if case.is_durable else KINDS:
            speeds = [case.speed_text(kind), case.speed_text(peer), peer]
            costs = [f"{case.cpu(name):.3f}" for name in (kind, peer)]
            yield [workload, case.block_text(), kind, *speeds, case.ratio_text(kind, peer), *costs]


def latency_rows(contests: list[Contest]) -> Iterator[list[str]]:
    for contest in contests:
        for kind in KINDS:
            row = [contest.gets.block_text(), str(contest.batch), kind]
            for line in "get", "get_under_puts":
                row += [f"{contest.median(kind, line, p) * 1e3:.2f}" for p in ("p50_s", "p99_s")]
            for line in "get_under_puts", "put_under_gets":
                row.append(f"{contest.median(kind, line, 'bytes_per_s') / 1e9:.2f}")
            yield row


def report_speed(args: argparse.Namespace) -> None:
    def run_round(number: int) -> None:
        for contest in contests:
            contest.run_round(number)

    contests = [Contest(args, kib * KIB) for kib in args.blocks_kib]
    rounds = run_rounds(args, run_round)
    cases = [contest.gets for contest in contests] + [contest.puts for contest in contests]
    durable_cases = [contest.durable_puts for contest in contests]
    print(f"Rounds: {rounds}, of {args.time_ms} ms over {args.span_mib} MiB in {args.directory}.")
    header = ["Workload", "Block", "Cache", "Spillway", "Best fio", "Its depth", "Ratio"]
    rows = speed_rows(cases + durable_cases)
    print_table("GB/s: median and range", [*header, "CPU s/GB", "fio's"], rows)
    header = ["Block", "Batch", "Cache", "p50 alone", "p99 alone", "p50 under puts"]
    header += ["p99 under puts", "Gets, GB/s", "Puts, GB/s"]
    print_table("A batch of gets, in ms", header, latency_rows(contests))
    print_peers(cases)


def hit_rows(args: argparse.Namespace, logs: dict[str, Path]) -> Iterator[list[str]]:
    for name, log in logs.items():
        for capacity in CAPACITIES[name]:
            flags = [f"--replay={log}", "--block-size=4K", f"--blocks={capacity}"]
            reports = [bench_cache(args, "scratch", *flags, f"--policy={p}") for p in POLICIES]
            yield [name, str(capacity), *(f"{report['hit_ratio']:.4f}" for report in reports)]


def report_hits(args: argparse.Namespace) -> None:
    folder = Path(os.environ.get("SPILLWAY_DATA") or "../shared/data") / "requests"
    logs = {name: folder / f"mooncake_{name}_trace.jsonl" for name in CAPACITIES}
    if all(log.is_file() for log in logs.values()):
        print_table("Hit ratio", ["Log", "Capacity in blocks", *POLICIES], hit_rows(args, logs))
    else:
        print("Leaving out the hit ratios: set SPILLWAY_DATA as --help says.", file=sys.stderr)


def fill_rows(args: argparse.Namespace) -> Iterator[list[str]]:
    report = bench_cache(args, "persistent", f"--fill={args.fill}")
    for name in "filled", "reopened":
        stage = report[name]
        costs = [f"{stage[f'{key}_bytes_per_block']:.1f}" for key in ("resident", "metadata")]
        yield [name, f"{stage['time_s']:.2f}", f"{stage['read_bytes'] / MIB:.1f}", *costs]


def report_fill(args: argparse.Namespace) -> None:
    header = ["Store", "Seconds", "MiB read", "Resident bytes per block", "As the cache counts"]
    print_table(f"{args.fill} blocks of 4 KiB, keys left out", header, fill_rows(args))


PARTS = {"speed": report_speed, "hits": report_hits, "fill": report_fill}


def run(args: argparse.Namespace) -> None:
    for name, report in PARTS.items():
        if name in args.parts:
            report(args)


def main() -> None:
    parser = make_parser(__doc__, blocks_kib=[256, 2048], limit_s=330)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--fill", type=positive, default=1_000_000, help="blocks; 5 KiB of disk each"
    )
    parser.set_defaults(span_mib=1024, time_ms=1000)
    run_in_folder(parser, run)


if __name__ == "__main__":
    main()
