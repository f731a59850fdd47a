#!/usr/bin/env python3
"""Run language models with half their weights on disk, beside accelerate's disk offload.

Both have the same budget for weights. accelerate gets a device map that fills it, which its own
"auto" does not. "Cold" drops the files from the page cache before each pass, as for a model larger
than RAM; that time counts against Spillway alone, which goes on reading meanwhile. Each round runs
every contender once, in a rotating order, and a ratio is the median of those within a round.

The disk's bound is fio's speed on the same file, over the bytes that do not fit the budget.
SPILLWAY_* variables apply.
"""

import argparse
import logging
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from common import MIB, fio, median_ratio, print_table, rotated
from transformers import AutoModelForCausalLM

import spillway.torch

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPT_TOKENS = 16

Speeds = dict[str, list[float]]  # tokens per second, for each contender and round
Drop = Callable[[], float]


@dataclass
class Result:
    name: str
    weight_bytes: int
    budget_bytes: int
    accelerate_bytes: int
    read_bytes: int = 0  # by Spillway, for each token
    decode: Speeds = field(default_factory=dict)
    prefill: Speeds = field(default_factory=dict)


def size_bytes(module: torch.nn.Module) -> int:
    return sum(parameter.nbytes for parameter in module.parameters())


def fullest_map(model: Any, budget_bytes: int) -> tuple[dict[str, str], int]:
    """Sends blocks to disk until the rest fits beside one of their weights. Gives that size too."""
    path, blocks = next(
        (name, each) for name, each in model.named_modules() if type(each) is torch.nn.ModuleList
    )
    device_map = {
        name: "cpu"
        for name, each in model.named_modules()
        if not name.startswith(f"{path}.") and not list(each.children())
    }
    used_bytes = size_bytes(model) + max(parameter.nbytes for parameter in blocks.parameters())
    for index, block in enumerate(blocks):
        device_map[f"{path}.{index}"] = "disk" if used_bytes > budget_bytes else "cpu"
        used_bytes -= size_bytes(block) * (used_bytes > budget_bytes)
    return device_map, used_bytes


def drop(files: list[Path], is_free: bool) -> float:
    """Gives the seconds that do not count."""
    start = time.perf_counter()
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return (time.perf_counter() - start) * is_free


def keep() -> float:
    return 0.0


def when_cached(files: list[Path], run: Callable[[], float]) -> float:
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.read(MIB):
                pass
    return run()


def decode(model: Any, before_pass: Drop, count: int) -> float:
    """The prompt's pass is not timed. It uses up what was read ahead."""
    output = model(torch.arange(PROMPT_TOKENS)[None], logits_to_keep=1)
    start = time.perf_counter()
    for _ in range(count):
        start += before_pass()
        output = model(output.logits.argmax(-1), cache=output.cache)
    return count / (time.perf_counter() - start)


def prefill(model: Any, before_pass: Drop, count: int) -> float:
    start = time.perf_counter() + before_pass()
    model(torch.arange(count)[None], logits_to_keep=1)
    return count / (time.perf_counter() - start)


def disk_bound(file: Path, missing_bytes: int) -> float:
    flags = ["--readonly", "--rw=read", "--bs=1M", "--iodepth=32", "--time_based", "--runtime=1"]
    return float(
        fio(file, file.stat().st_size // MIB * MIB, *flags)["read"]["bw_bytes"] / missing_bytes
    )


def run_rounds(contenders: dict[str, Callable[[], float]], rounds: int) -> Speeds:
    speeds: Speeds = {name: [] for name in contenders}
    for round_number in range(rounds):
        for name in rotated(contenders, round_number):
            speeds[name].append(contenders[name]())
            print(f"{name}: {speeds[name][-1]:.2f} tokens/s", file=sys.stderr)
    return speeds


def measure(name: str, args: argparse.Namespace, scratch: str) -> Result:
    plain = AutoModelForCausalLM.from_pretrained(name)
    for parameter in plain.parameters():
        parameter.data = parameter.data.clone()  # pages that are mapped cannot be dropped
    budget_bytes = int(size_bytes(plain) * args.share) // (2 * MIB) * 2 * MIB
    device_map, used_bytes = fullest_map(plain, budget_bytes)
    peer = AutoModelForCausalLM.from_pretrained(name, device_map=device_map, offload_folder=scratch)
    ours = spillway.torch.from_pretrained(AutoModelForCausalLM, name, host_size=budget_bytes)
    folder = Path(transformers.utils.cached_file(name, "config.json")).parent
    files = [path.resolve() for path in (*folder.glob("*.safetensors"), *Path(scratch).iterdir())]
    result = Result(name, size_bytes(plain), budget_bytes, used_bytes)

    def contenders(work: Callable[..., float], count: int) -> dict[str, Callable[[], float]]:
        for _ in range(2):
            work(ours, keep, count)
        ours.spillway.await_plan()
        work(ours, keep, count)
        for model in (plain, peer):
            work(model, keep, 1)
        return {
            "memory": partial(work, plain, keep, count),
            "spillway cold": partial(work, ours, partial(drop, files, False), count),
            "accelerate cold": partial(work, peer, partial(drop, files, True), count),
            "spillway warm": partial(when_cached, files, partial(work, ours, keep, count)),
            "accelerate warm": partial(when_cached, files, partial(work, peer, keep, count)),
        }

    with ours.spillway, torch.no_grad():
        bound = {"disk": partial(disk_bound, files[0], result.weight_bytes - budget_bytes)}
        result.decode = run_rounds(contenders(decode, args.tokens) | bound, args.rounds)
        result.read_bytes = int(ours.spillway.stats()["disk_read.iteration_bytes"])
        result.prefill = run_rounds(contenders(prefill, args.prefill), args.prefill_rounds)
    return result


def rows(name: str, speeds: Speeds, references: list[str]) -> Iterator[list[str]]:
    for cache in ("cold", "warm"):
        ours = speeds[f"spillway {cache}"]
        row = [name, cache, f"{statistics.median(ours):.1f}"]
        for other in (speeds[each] for each in (f"accelerate {cache}", *references)):
            row += [f"{statistics.median(other):.1f}", f"{median_ratio(ours, other):.2f}"]
        yield row


def report(results: list[Result], args: argparse.Namespace) -> None:
    sizes = [
        [r.name]
        + [
            f"{n / MIB:.0f}"
            for n in (r.weight_bytes, r.budget_bytes, r.accelerate_bytes, r.read_bytes)
        ]
        for r in results
    ]
    header = ["model", "weights", "budget", "accelerate holds", "Spillway reads for each token"]
    print_table("Sizes in MiB", header, sizes)
    header = ["model", "page cache", "Spillway", "accelerate", "ratio", "in memory", "ratio"]
    print_table(
        "Decode, tokens/s",
        [*header, "the disk's bound", "ratio"],
        (row for r in results for row in rows(r.name, r.decode, ["memory", "disk"])),
    )
    print_table(
        f"Prefill of {args.prefill} tokens, tokens/s",
        header,
        (row for r in results for row in rows(r.name, r.prefill, ["memory"])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", default=MODELS, help="names or folders")
    parser.add_argument("--share", type=float, default=0.5, help="the budget, over the weights")
    parser.add_argument("--rounds", type=int, default=5, help="of decoding")
    parser.add_argument("--prefill-rounds", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=6, help="decoded in each round")
    parser.add_argument("--prefill", type=int, default=512, help="tokens in the long prompt")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="PyTorch's")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    transformers.logging.disable_progress_bar()
    logging.getLogger("accelerate").setLevel(logging.ERROR)
    results = []
    for name in args.models:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            results.append(measure(name, args, scratch))
    report(results, args)


if __name__ == "__main__":
    main()
