#!/usr/bin/env python3
"""Simulate schedules with `spillway schedule`: G10's traces, transformers, and long programs.

G10's traces are in SPILLWAY_DATA/traces, and check_timeline.py, which scores them, in a folder
named tools beside SPILLWAY_DATA. Without them that table is left out. Every machine here has G10's
links: 15.754 GB/s to the device and 3.2 GB/s to the disk, each in both directions at once.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import traces
from common import print_table, run_json

GIB = 1 << 30
DEVICE_BYTES_PER_S = 15_754_000_000
DISK_BYTES_PER_S = 3_200_000_000
PARTS = ["g10", "inference", "scaling"]

# The efficiency that G10's authors published (Zhang et al., MICRO 2023), and Spillway's target.
G10 = {
    "bert_b256": (0.9965, 0.997),
    "vit_b1280": (0.671, 0.92),
    "inceptionv3_b1536": (0.977, 0.978),
    "resnet152_b1280": (0.984, 0.985),
    "senet154_b1024": (0.934, 0.94),
    "bert_b512": (0.670, 0.90),
    "bert_b768": (0.636, 0.85),
    "bert_b1024": (0.445, 0.65),
    "vit_b1024": (0.737, 0.985),
    "inceptionv3_b1792": (0.848, 0.94),
}
HEADLINE = list(G10)[:5]

Rows = Iterator[list[str]]


def machine(device_bytes: int, host_bytes: int) -> list[str]:
    """Flags that both the command and the checker take."""
    sizes = {"device": device_bytes, "host": host_bytes, "disk": 1 << 46}
    return [
        *(f"--{tier}-size={size}" for tier, size in sizes.items()),
        f"--device-bandwidth={DEVICE_BYTES_PER_S}",
        f"--disk-read-bandwidth={DISK_BYTES_PER_S}",
        f"--disk-write-bandwidth={DISK_BYTES_PER_S}",
    ]


@dataclass
class Bench:
    args: argparse.Namespace
    folder: Path

    def schedule(self, trace: Path, *flags: str) -> Any:
        given = [f"--program-plan-time={self.args.plan_time}"] if self.args.plan_time else []
        return run_json([self.args.spillway, "schedule", str(trace), "--json", *given, *flags])


def g10_rows(bench: Bench, data: Path, checker: Path) -> Rows:
    timeline, flags = bench.folder / "timeline.csv", machine(40 * GIB, 128 * GIB)
    scores = {}
    for name in bench.args.traces:
        trace = data / "traces" / f"g10_{name}.trace"
        report = bench.schedule(trace, *flags, f"--timeline={timeline}")
        checked = run_json([sys.executable, str(checker), str(trace), str(timeline), *flags])
        score = scores[name] = checked["efficiency"]
        published, target = G10[name]
        yield [
            name,
            str(published),
            str(target),
            f"{score:.4f}" + (" (missed)" if score < target else ""),
            f"{report['efficiency']:.4f}",
            f"{report['bound_efficiency']:.4f}",
            f"{report['planning_s']:.1f}",
        ]
    if scores.keys() >= set(HEADLINE):
        theirs = statistics.geometric_mean(G10[name][0] for name in HEADLINE)
        ours = statistics.geometric_mean(scores[name] for name in HEADLINE)
        yield ["geometric mean of the first five", f"{theirs:.3f}", "", f"{ours:.4f}", "", "", ""]


def compare_with_g10(bench: Bench) -> None:
    data = Path(os.environ.get("SPILLWAY_DATA") or "../shared/data").resolve()
    checker = data.parent / "tools" / "check_timeline.py"
    if not (data / "traces").is_dir() or not checker.is_file():
        print("Leaving out G10's traces: set SPILLWAY_DATA as --help says.", file=sys.stderr)
        return
    print_table(
        "Simulated efficiency with 40 GiB of device and 128 GiB of host",
        ["Trace", "G10", "Target", "Checker", "Simulator", "Upper bound", "Planning, s"],
        g10_rows(bench, data, checker),
    )


def plain_bound_s(trace: traces.Trace, phase: str, device_bytes: int, host_bytes: int) -> float:
    """Whatever a pass reads of what was there before it, and cannot stay, crosses each link."""
    read_bytes = trace.bytes_of("const") + (trace.bytes_of("state") if phase == "decode" else 0)
    return max(
        trace.compute_s,
        (read_bytes - device_bytes) / DEVICE_BYTES_PER_S,
        (read_bytes - device_bytes - host_bytes) / DISK_BYTES_PER_S,
    )


def inference_rows(bench: Bench, model: str, phase: str) -> Rows:
    trace = traces.transformer(phase, model)
    path = trace.save(bench.folder / "transformer.trace")
    for ratio in bench.args.ratios:
        tier_bytes = int(trace.bytes_of("const") / ratio / 2)
        report = bench.schedule(path, *machine(tier_bytes, tier_bytes))
        bound_s = plain_bound_s(trace, phase, tier_bytes, tier_bytes)
        yield [
            f"{model} {phase}",
            f"{ratio:g}",
            f"{report['iteration_s']:.3f}",
            f"{bound_s:.3f}",
            f"{bound_s / report['iteration_s']:.3f}",
            f"{report['bound_s'] / report['iteration_s']:.3f}",
            f"{report['planning_s']:.1f}",
        ]


def compare_with_bandwidth(bench: Bench) -> None:
    cases = [(model, phase) for model in bench.args.models for phase in ["decode", "prefill"]]
    header = ["Trace", "Weights over device + host", "Iteration, s", "Plain bound, s"]
    print_table(
        "Simulated transformers with 4096 tokens of context, and as much device as host",
        [*header, "Of the plain bound", "Of the command's bound", "Planning, s"],
        (row for model, phase in cases for row in inference_rows(bench, model, phase)),
    )


def scaling_rows(bench: Bench, kind: str) -> Rows:
    earlier_s = None
    for step_count in bench.args.steps:
        trace = traces.SYNTHETIC[kind](step_count)
        path = trace.save(bench.folder / "long.trace")
        tier_bytes = max(trace.bytes_of("const", "state", "temp") // 8, GIB)
        flags = [*machine(tier_bytes, tier_bytes), "--program-plan-time=0"]
        reports = [bench.schedule(path, *flags) for _ in range(bench.args.rounds)]
        planning_s = statistics.median(report["planning_s"] for report in reports)
        yield [
            kind,
            str(step_count),
            f"{planning_s:.3f}",
            f"{planning_s / earlier_s:.1f}" if earlier_s else "",
            f"{reports[0]['efficiency']:.3f}",
            f"{reports[0]['bound_efficiency']:.3f}",
        ]
        earlier_s = planning_s


def time_first_plans(bench: Bench) -> None:
    print_table(
        "The first plan, with an eighth of all tensors' bytes in each of device and host",
        ["Trace", "Steps", "Median, s", "Times the row above", "Efficiency", "Upper bound"],
        (row for kind in traces.SYNTHETIC for row in scaling_rows(bench, kind)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spillway", default="build/spillway")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plan-time", help="in place of the command's default")
    parser.add_argument("--traces", nargs="+", choices=G10, default=list(G10))
    parser.add_argument("--models", nargs="+", choices=traces.MODELS, default=["7b", "70b"])
    parser.add_argument("--ratios", nargs="+", type=float, default=[1.5, 3, 10])
    parser.add_argument("--steps", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=3, help="of each first plan")
    args = parser.parse_args()

    tables = [compare_with_g10, compare_with_bandwidth, time_first_plans]
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts:
            tables[PARTS.index(part)](Bench(args, Path(folder)))


if __name__ == "__main__":
    main()
