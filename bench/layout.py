#!/usr/bin/env python3
"""Compare `spillway layout` with the solvers of the omnimalloc package, in one run.

Times are the CPU seconds of the solver's call alone, as medians over interleaved rounds, each with
another seed; a run that takes over a third of the time limit is not repeated. A peer that has
threads is shown at the better of one and all, and gets the capacity if it can take one.
check_layout.py judges every layout.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from common import print_table
from layout_trials import Bench, Entry, Trial

CAPACITY = 1048576
HARD = list("ABCDEFGHIJK")
OPEN = ["C", "D", "J"]
LARGE = ["resnet50", "G_1", "pangu_2.6B", "S_1", "Y_1"]
PATIENCE = 6
CPUS = len(os.sched_getaffinity(0))
# With fewer than three threads, SuperMalloc never gets to some of its three search orders.
SEARCH_THREADS = {1, max(CPUS, 3)}

Buffers = Iterator[tuple[int, int, int]]


def seconds(cpu_s: float) -> str:
    return f"{cpu_s:.3g}" if cpu_s >= 0.001 else f"{cpu_s:.4f}"


def quality(trial: Trial) -> str:
    if trial.failure:
        return trial.failure + (f" ({seconds(trial.cpu_s)})" if trial.cpu_s else "")
    at_bound = trial.height == trial.lower_bound
    ratio = "1" if at_bound else f"{trial.height / trial.lower_bound:.4f}"
    return f"{ratio} ({seconds(trial.cpu_s)})"


def best(variants: list[Trial], enough: int = 0) -> Trial:
    """The lowest, and of those the fastest. All that are low enough count as equally low."""
    return min(variants, key=lambda t: (bool(t.failure), max(t.height, enough), t.cpu_s))


def fits(trial: Trial) -> bool:
    return not trial.failure and trial.height <= CAPACITY


def short_lived(count: int, choose: random.Random) -> Buffers:
    """As in inference: a few dozen are live at once, however many there are."""
    for time in range(count):
        yield time, time + 1 + int(choose.expovariate(1 / 30)), int(2 ** choose.uniform(8, 24))


def nested(count: int, choose: random.Random) -> Buffers:
    """As in training: a quarter are kept for the backward pass, and so are live at once."""
    for time in range(count):
        is_kept = time < count // 2 and time % 2 == 0
        upper = (count - time if is_kept else time) + choose.randint(1, 8)
        yield time, upper, int(2 ** choose.uniform(8, 24))


@dataclass
class Sections:
    args: argparse.Namespace
    bench: Bench
    layouts: Path
    has_minimalloc: bool

    def problems(self, names: list[str]) -> Iterator[tuple[str, Path]]:
        for name in names:
            if not self.args.problems or name in self.args.problems:
                file = f"{name}.{CAPACITY}.csv" if name in HARD else f"{name}.csv"
                yield name, self.layouts / file

    def ours(self, name: str, *flags: str) -> Entry:
        command = [self.args.spillway, "layout", "IN", "-o", "OUT", "--json", "--seed", "SEED"]
        return Entry(name, [*command, f"--time-limit={self.args.seconds}", *flags])

    def peer(self, name: str, solver: str, threads: set[int], *flags: str) -> list[Entry]:
        script = str(Path(__file__).with_name("layout_peer.py"))
        command = [self.args.python, script, solver, "IN", "OUT", f"--seconds={self.args.seconds}"]
        return [Entry(name, [*command, *flags, f"--threads={n}"]) for n in sorted(threads)[::-1]]

    def peers(self, *flags: str) -> list[Entry]:
        return [
            *self.peer("SuperMalloc", "supermalloc", SEARCH_THREADS, *flags),
            *(self.peer("MiniMalloc", "minimalloc", {1}, *flags) if self.has_minimalloc else []),
            *self.peer("TelaMalloc", "telamalloc", {1}),
            *self.peer("Omni", "omni", {1, CPUS}),
            *self.peer("Greedy by size", "greedy", {1}),
        ]

    def capacity(self) -> None:
        flag = f"--capacity={CAPACITY}"
        own = [
            self.ours(f"Spillway, {n} thread{'s' * (n > 1)}", flag, f"--threads={n}")
            for n in sorted({1, CPUS})
        ]
        entries = own + self.peers(flag)
        names = list(dict.fromkeys(entry.name for entry in entries))
        results: list[list[Trial]] = []
        rows = []
        for name, path in self.problems(HARD):
            trials = [best(v, CAPACITY) for v in self.bench.measure(entries, path).values()]
            # A peer that searches on to its limit does not show when it first fitted.
            trials = [
                Trial("fits, but ran to its limit")
                if fits(t) and t.wall_s >= self.args.seconds
                else t
                for t in trials
            ]
            results.append(trials)
            cells = [seconds(t.cpu_s) if fits(t) else quality(t) for t in trials]
            rows.append([name, *cells, time_ratios([trials], len(own))])
        totals = [[row[i].cpu_s for row in results if fits(row[i])] for i in range(len(names))]
        cells = [f"{len(times)} in {seconds(sum(times))}" if times else "0" for times in totals]
        rows.append(["Fitted", *cells, time_ratios(results, len(own))])
        title = f"Capacity {CAPACITY}: CPU seconds to fit; if not, height over the bound (seconds)"
        print_table(title, ["Problem", *names, "Spillway's time over the best peer's"], rows)

    def minimise(self, title: str, names: list[str]) -> None:
        entries = [self.ours("Spillway"), *self.peers()]
        rows = []
        for name, path in self.problems(names):
            trials = [best(variants) for variants in self.bench.measure(entries, path).values()]
            bound = max(trial.lower_bound for trial in trials)
            rows.append([name, str(bound), str(trials[0].height), *map(quality, trials)])
        solvers = dict.fromkeys(entry.name for entry in entries)
        title += f", {self.args.seconds:g} s: height over the lower bound (CPU seconds)"
        print_table(title, ["Problem", "Lower bound", "Spillway's height", *solvers], rows)

    def lowest(self) -> None:
        self.minimise("No capacity", OPEN)

    def large(self) -> None:
        self.minimise("Large problems", LARGE)

    def first_layout(self) -> Entry:
        return self.ours("Spillway, first layout", "--time-limit=0", "--threads=1")

    def first(self) -> None:
        entries = [self.first_layout(), self.ours("Spillway, greedy", "--algorithm=greedy")]
        entries += self.peer("omnimalloc, greedy by size", "greedy", {1})
        # The peer has no time limit to keep, and its time is the point of this table.
        bench = replace(self.bench, timeout_s=PATIENCE * self.bench.timeout_s)
        for name, path in self.problems(["Y_1"]):
            trials = {solver: best(v) for solver, v in bench.measure(entries, path).items()}
            own = trials[entries[0].name]
            rows = [
                [solver, quality(trial), quotient(trial.cpu_s, own.cpu_s)]
                for solver, trial in trials.items()
            ]
            header = ["Solver", "Height over the bound (CPU seconds)", "Time over the first's"]
            print_table(f"The first layout of {name}", header, rows)

    def generate(self, shape: Callable[[int, random.Random], Buffers], count: int) -> Path:
        path = self.bench.folder / f"{shape.__name__}_{count}.csv"
        with path.open("w", encoding="utf-8") as lines:
            lines.write("id,lower,upper,size\n")
            for number, (lower, upper, size) in enumerate(shape(count, random.Random(count))):
                lines.write(f"{number},{lower},{upper},{size}\n")
        return path

    def scaling(self) -> None:
        entry = self.first_layout()
        rows = []
        for shape in [short_lived, nested]:
            previous = Trial()
            for count in self.args.counts:
                [trial] = self.bench.measure([entry], self.generate(shape, count))[entry.name]
                row = [shape.__name__.replace("_", "-"), str(count), quality(trial)]
                row += [quotient(trial.cpu_s, previous.cpu_s), f"{trial.peak_bytes / 2**20:.1f}"]
                rows.append([*row, quotient(trial.peak_bytes, previous.peak_bytes)])
                previous = trial
        header = ["Lifetimes", "Buffers", "Height over the bound (CPU seconds)", "Growth"]
        print_table("Scaling of the first layout", [*header, "Command's peak, MiB", "Growth"], rows)


def quotient(a: float, b: float) -> str:
    return f"{a / b:.3g}" if a and b else "-"


def time_ratios(results: list[list[Trial]], own_count: int) -> str:
    """Over the problems that some peer fits, each taken at its fastest peer."""
    solved = [row for row in results if any(map(fits, row[own_count:]))]
    peers_s = sum(min(t.cpu_s for t in row[own_count:] if fits(t)) for row in solved)
    return ", ".join(
        quotient(sum(row[i].cpu_s for row in solved), peers_s)
        if all(fits(row[i]) for row in solved)
        else "no fit"
        for i in range(own_count)
    )


SECTIONS = ["capacity", "lowest", "large", "first", "scaling"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spillway", default="build/spillway")
    parser.add_argument("--python", default=sys.executable, help="one that has omnimalloc")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--problems", nargs="+", choices=HARD + LARGE, help="only these")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=10, help="each solver's time limit")
    parser.add_argument("--timeout", type=float, default=20, help="ends one that overruns it")
    parser.add_argument("--memory-gib", type=float, default=8, help="of address space, for each")
    parser.add_argument("--counts", nargs="+", type=int, default=[10**4, 10**5, 10**6])
    args = parser.parse_args()
    if args.rounds < 1 or args.seconds <= 0 or args.timeout <= args.seconds:
        parser.error("--rounds and --seconds must be positive, and --timeout more than --seconds")
    return args


def main() -> None:
    args = parse_arguments()
    data = Path(os.environ.get("SPILLWAY_DATA") or "../shared/data").resolve()
    layouts, checker = data / "layouts", data.parent / "tools" / "check_layout.py"
    for needed in [layouts, checker]:
        if not needed.exists():
            print(f"skipped: {needed} is absent; set SPILLWAY_DATA to the folder of the data")
            return
    probe = subprocess.run([args.python, "-c", "import minimalloc"], capture_output=True)
    print(
        f"CPUs: {CPUS}. Rounds: {args.rounds}. MiniMalloc: {'no' if probe.returncode else 'yes'}."
    )

    with tempfile.TemporaryDirectory() as folder:
        memory_bytes = int(args.memory_gib * 2**30)
        long_s = args.seconds / 3
        bench = Bench(Path(folder), checker, args.rounds, long_s, args.timeout, memory_bytes)
        sections = Sections(args, bench, layouts, has_minimalloc=probe.returncode == 0)
        for name in args.sections:
            getattr(sections, name)()
    if bench.broken_layouts:
        sys.exit(f"wrong layouts: {', '.join(bench.broken_layouts)}")


if __name__ == "__main__":
    main()
