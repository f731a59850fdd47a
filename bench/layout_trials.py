"""Run layout solvers in child processes, and have an independent checker judge each layout."""

import hashlib
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

TIMED_OUT = 124  # the exit status of timeout(1)


@dataclass(frozen=True)
class Entry:
    """A solver's command, in which IN and OUT stand for files, and SEED for the round."""

    name: str
    command: list[str]


@dataclass(frozen=True)
class Trial:
    failure: str = ""  # why there is no layout
    height: int = 0
    lower_bound: int = 0
    cpu_s: float = 0
    wall_s: float = 0  # the timeout, if it was stopped for time or memory
    peak_bytes: int = 0


def summarise(trials: list[Trial]) -> Trial:
    """The medians. A solver that failed in half its rounds has failed."""
    solved = [trial for trial in trials if not trial.failure]
    if 2 * len(solved) <= len(trials):
        return next(trial for trial in trials if trial.failure)
    return Trial(
        height=statistics.median_high(trial.height for trial in solved),
        lower_bound=solved[0].lower_bound,
        cpu_s=statistics.median(trial.cpu_s for trial in solved),
        wall_s=statistics.median(trial.wall_s for trial in solved),
        peak_bytes=statistics.median_high(trial.peak_bytes for trial in solved),
    )


@dataclass
class Bench:
    folder: Path
    checker: Path
    rounds: int
    long_s: float  # a run that takes so long is not repeated
    timeout_s: float
    memory_bytes: int
    scores: dict[tuple[Path, bytes], tuple[int, int] | None] = field(default_factory=dict)
    broken_layouts: list[str] = field(default_factory=list)

    def judge(self, problem: Path, layout: Path) -> tuple[int, int] | None:
        """The height and the lower bound, or None if the layout is wrong."""
        key = (problem, hashlib.sha256(layout.read_bytes()).digest())
        if key not in self.scores:
            command = [sys.executable, str(self.checker), str(problem), str(layout)]
            check = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
            score = None if check.returncode else json.loads(check.stdout)
            self.scores[key] = (score["height"], score["lower_bound"]) if score else None
        return self.scores[key]

    def explain(self, child: subprocess.CompletedProcess[str]) -> str:
        if child.returncode == TIMED_OUT:
            return f"over {self.timeout_s:g} s"
        if any(sign in child.stderr for sign in ["MemoryError", "bad_alloc", "heap memory"]):
            return f"over {self.memory_bytes / 2**30:g} GiB"
        print(child.stderr, file=sys.stderr)
        return "failed"

    def run(self, entry: Entry, problem: Path, seed: int) -> Trial:
        layout, peak = self.folder / "layout.csv", self.folder / "peak.txt"
        layout.unlink(missing_ok=True)
        words = {"IN": str(problem), "OUT": str(layout), "SEED": str(seed)}
        # A direct child would inherit this process's peak memory as its own.
        command = ["time", "--quiet", "--format=%M", f"--output={peak}"]
        command += ["timeout", "--foreground", "--kill-after=5", str(self.timeout_s)]
        command += ["prlimit", f"--as={self.memory_bytes}", "--core=0"]
        command += [words.get(word, word) for word in entry.command]
        child = subprocess.run(command, capture_output=True, text=True, check=False)
        if child.returncode == TIMED_OUT or not child.stdout:
            return Trial(self.explain(child), wall_s=self.timeout_s)

        times = json.loads(child.stdout)
        cpu_s, wall_s = times["solve_cpu_s"], times["solve_s"]
        if not layout.exists():
            return Trial("no layout", cpu_s=cpu_s, wall_s=wall_s)
        score = self.judge(problem, layout)
        if not score:
            self.broken_layouts.append(f"{entry.name} on {problem.name}")
            return Trial("WRONG")
        return Trial("", *score, cpu_s, wall_s, int(peak.read_text()) * 1024)

    def measure(self, entries: list[Entry], problem: Path) -> dict[str, list[Trial]]:
        """Interleaves the entries in a rotating order.

        Those of one name are its variants, with the most threads first. Once one has had to be
        stopped, the rest are not tried.
        """
        trials: list[list[Trial]] = [[] for _ in entries]
        stopped: set[str] = set()
        for number in range(self.rounds):
            print(f"{problem.name}: round {number + 1} of {self.rounds}", file=sys.stderr)
            for turn in range(len(entries)):
                index = (number + turn) % len(entries)
                entry, own = entries[index], trials[index]
                if entry.name in stopped or any(trial.wall_s >= self.long_s for trial in own):
                    continue
                own.append(self.run(entry, problem, number))
                if own[-1].wall_s >= self.timeout_s:
                    stopped.add(entry.name)
        variants: dict[str, list[Trial]] = {}
        for entry, own in zip(entries, trials, strict=True):
            if own:
                variants.setdefault(entry.name, []).append(summarise(own))
        return variants
