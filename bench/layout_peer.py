#!/usr/bin/env python3
"""Run one solver of the omnimalloc package on one layout problem, for bench/layout.py.

Prints the time of the solver's call as JSON, and writes the layout if there is one.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

Buffers = tuple[Any, ...]
Solver = Callable[[Buffers], Sequence[Any] | None]

native = import_module("omnimalloc._cpp")
allocators = import_module("omnimalloc.allocators")
supermalloc = import_module("omnimalloc.allocators.supermalloc")


def supermalloc_within(capacity: int, seconds: float, threads: int) -> Solver:
    """Its public class only minimises, which takes longer than meeting a capacity."""
    orders = ["".join(keys) for keys in supermalloc.DEFAULT_HEURISTICS]
    pruning = ["canonical", "dominance", "floor_inference", "monotonic_floor", "decompose"]
    settings = dict.fromkeys(pruning, True) | {"timeout": seconds, "num_threads": threads}
    bound = capacity + 1  # exclusive

    def solve(buffers: Buffers) -> Sequence[Any] | None:
        whole = native.Partition.from_allocations(buffers)
        members = [whole.reorder(order).with_bound(bound) for order in orders]
        solution = native.try_solve_many(members, bound, None, **settings)
        return list(solution.allocations) if solution else None

    return solve


def minimalloc_within(capacity: int, seconds: float) -> Solver:
    """The package's own wrapper always minimises too."""
    peer = import_module("minimalloc")

    def solve(buffers: Buffers) -> Sequence[Any] | None:
        problem = peer.Problem(
            buffers=[
                peer.Buffer(
                    id=b.id, size=b.size, lifespan=peer.Lifespan(lower=b.start, upper=b.end)
                )
                for b in buffers
            ]
        )
        problem.capacity = capacity
        settings = peer.SolverParams()
        settings.timeout = max(1, round(seconds))
        solution = peer.Solver(settings).solve(problem)
        if solution is None:
            return None
        return [b.with_offset(at) for b, at in zip(buffers, solution.offsets, strict=True)]

    return solve


def make_solver(args: argparse.Namespace) -> Solver:
    if args.capacity and args.solver == "supermalloc":
        return supermalloc_within(args.capacity, args.seconds, args.threads)
    if args.capacity and args.solver == "minimalloc":
        return minimalloc_within(args.capacity, args.seconds)
    name, settings = {
        "supermalloc": ("Supermalloc", {"timeout": args.seconds, "num_threads": args.threads}),
        "telamalloc": ("Telamalloc", {"timeout": args.seconds}),
        "minimalloc": ("Minimalloc", {"timeout": args.seconds}),
        "omni": ("Omni", {}),
        "greedy": ("GreedyBySize", {}),
    }[args.solver]
    # allocate() is this between checks in Python, which are no part of the algorithm.
    solver: Solver = getattr(allocators, f"{name}Allocator")(**settings)._allocate
    return solver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solver")
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("--capacity", type=int)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    with open(args.input, newline="", encoding="utf-8") as lines:
        buffers = tuple(
            native.Allocation(row["id"], int(row["size"]), int(row["lower"]), int(row["upper"]))
            for row in csv.DictReader(lines)
        )
    native.set_max_threads(args.threads)
    solve = make_solver(args)

    wall_start, cpu_start = time.perf_counter(), time.process_time()
    placed = solve(buffers)
    cpu_s, wall_s = time.process_time() - cpu_start, time.perf_counter() - wall_start

    if placed is not None:
        with open(args.output, "w", newline="", encoding="utf-8") as lines:
            writer = csv.writer(lines)
            writer.writerow(["id", "lower", "upper", "size", "offset"])
            writer.writerows([b.id, b.start, b.end, b.size, b.offset] for b in placed)
    print(json.dumps({"solve_s": wall_s, "solve_cpu_s": cpu_s}))


if __name__ == "__main__":
    main()
