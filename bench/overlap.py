#!/usr/bin/env python3
"""Run a trace whose disk time about equals its compute time, with both policies, for real.

The trace streams weights. It is first run with steps that take no time, which measures the disk;
that time is then shared out among the steps. The policies take turns, and the speed-up is the
median, over the rounds, of serial's time divided by overlap's in the same round.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import print_table, run_json
from traces import MIB, Trace

POLICIES = ["overlap", "serial"]
CALIBRATIONS = 3


def write_trace(args: argparse.Namespace, folder: Path, compute_s: float) -> Path:
    trace, count = Trace(), -(-args.weights_mib // args.tensor_mib)
    for i in range(count):
        weight = trace.tensor(f"weight{i}", args.tensor_mib * MIB, "const")
        trace.step(f"layer{i}", compute_s * 1e6 / count, [weight], [])
    return trace.save(folder / "weights.trace")


def run(args: argparse.Namespace, trace: Path, policy: str) -> Any:
    tiers = ["host"] if args.kind == "none" else ["host", "device"]
    command = [args.spillway, "run", str(trace), "--json", "--verify=sample", f"--policy={policy}"]
    command += [f"--iterations={args.iterations}", f"--disk-path={trace.parent}"]
    command += [f"--device-kind={args.kind}", *(f"--{t}-size={args.tier_mib}M" for t in tiers)]
    report = run_json(command)
    if not (report["disk_direct"] and report["bytes_per_iteration"]["disk_read"]):
        sys.exit(f"{' '.join(command)} did not read from a drive:\n{report}")
    return report


def measure_disk_s(args: argparse.Namespace, folder: Path) -> float:
    trace = write_trace(args, folder, 0)
    reports = [run(args, trace, "overlap") for _ in range(CALIBRATIONS)]
    disk_s = statistics.median(float(report["iteration_s"]) for report in reports)
    read_bytes = reports[0]["bytes_per_iteration"]["disk_read"]
    print(f"The disk reads {read_bytes / MIB:.0f} MiB in {disk_s:.3f} s", end=" ")
    print(f"({read_bytes / disk_s / 1e9:.2f} GB/s), and the steps are given as long.")
    return disk_s


def measure(args: argparse.Namespace, trace: Path) -> dict[str, list[Any]]:
    reports: dict[str, list[Any]] = {policy: [] for policy in POLICIES}
    for number in range(args.rounds):
        print(f"round {number + 1} of {args.rounds}", file=sys.stderr)
        for policy in reversed(POLICIES) if number % 2 else POLICIES:
            reports[policy].append(run(args, trace, policy))
    return reports


def row(policy: str, reports: dict[str, list[Any]]) -> list[str]:
    times_s = [report["iteration_s"] for report in reports[policy]]
    errors = [report["iteration_s"] / report["predicted_s"] - 1 for report in reports[policy]]
    ratios = [a["iteration_s"] / b for a, b in zip(reports["serial"], times_s, strict=True)]
    return [
        policy,
        f"{statistics.median(times_s):.3f}",
        f"{min(times_s):.3f} to {max(times_s):.3f}",
        f"{statistics.median(ratios):.2f}",
        f"{statistics.median(report['predicted_s'] for report in reports[policy]):.3f}",
        f"{statistics.median(errors):+.1%}",
        f"{max(errors, key=abs):+.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spillway", default="build/spillway")
    parser.add_argument("--directory", default="/var/tmp", help="on the drive to measure")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--iterations", type=int, default=6, help="in each run")
    parser.add_argument("--kind", default="none", help="of device: none, emulated or cuda")
    parser.add_argument("--weights-mib", type=int, default=2304)
    parser.add_argument("--tensor-mib", type=int, default=32)
    parser.add_argument("--tier-mib", type=int, default=256, help="of the host, and any device")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.directory) as name:
        folder = Path(name)
        reports = measure(args, write_trace(args, folder, measure_disk_s(args, folder)))
    header = ["Policy", "Iteration, s", "Range", "Speed-up", "Predicted, s"]
    print_table(
        f"Medians of {args.rounds} rounds",
        [*header, "Over the prediction", "At worst"],
        [row(policy, reports) for policy in POLICIES],
    )


if __name__ == "__main__":
    main()
