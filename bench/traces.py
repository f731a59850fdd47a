#!/usr/bin/env python3
"""Write a generated trace to standard output.

decode and prefill are one pass of a transformer with 16-bit weights, each matrix a tensor, on a
GPU that takes the longer of its arithmetic and its memory traffic for each step. training and
streaming are synthetic, with any number of steps.
"""

import argparse
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

MIB = 1 << 20
VALUE_BYTES = 2
GPU_FLOPS = 100e12
GPU_BYTES_PER_S = 1e12
LAUNCH_US = 5


@dataclass
class Trace:
    tensors: dict[str, tuple[int, str]] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    compute_s: float = 0

    def tensor(self, name: str, size_bytes: int, kind: str = "temp") -> str:
        self.tensors[name] = size_bytes, kind
        return name

    def step(self, name: str, time_us: float, reads: Sequence[str], writes: Sequence[str]) -> None:
        lists = [f"{key}={','.join(used)}" for key, used in [("r", reads), ("w", writes)] if used]
        self.steps.append(" ".join(["step", name, f"{time_us:.3f}", *lists]))
        self.compute_s += round(time_us, 3) / 1e6

    def bytes_of(self, *kinds: str) -> int:
        return sum(size for size, kind in self.tensors.values() if kind in kinds)

    def text(self) -> str:
        tensors = [f"tensor {name} {size} {kind}" for name, (size, kind) in self.tensors.items()]
        return "\n".join(["spillway-trace 1", *tensors, *self.steps, ""])

    def save(self, path: Path) -> Path:
        path.write_text(self.text(), encoding="utf-8")
        return path


@dataclass(frozen=True)
class Model:
    layers: int
    width: int
    mlp_width: int
    kv_width: int
    vocabulary: int


# The shapes of the Llama family.
MODELS = {
    "1b": Model(22, 2048, 5632, 256, 32000),
    "7b": Model(32, 4096, 11008, 4096, 32000),
    "8b": Model(32, 4096, 14336, 1024, 128256),
    "13b": Model(40, 5120, 13824, 5120, 32000),
    "70b": Model(80, 8192, 28672, 1024, 128256),
    "405b": Model(126, 16384, 53248, 1024, 128256),
}


class Transformer:
    """Prefill fills the KV cache with `context` tokens of each sequence; decode adds one."""

    def __init__(self, model: Model, batch: int, context: int, is_prefill: bool) -> None:
        self.model, self.batch, self.context, self.is_prefill = model, batch, context, is_prefill
        self.rows = batch * context if is_prefill else batch
        self.trace = Trace()

        tokens = self.trace.tensor("tokens", 4 * self.rows, "input")
        table = self.matrix("embed.weight", model.vocabulary, model.width, "const")
        hidden = self.matrix("embed", self.rows, model.width)
        self.trace.step("embed", LAUNCH_US, [tokens, table], [hidden])
        for layer in range(model.layers):
            hidden = self.mlp(f"layers.{layer}", self.attention(f"layers.{layer}", hidden))

        # Only each sequence's last token gets logits.
        normed = self.norm("norm", hidden)
        head = self.matrix("head.weight", model.width, model.vocabulary, "const")
        logits = self.matrix("logits", batch, model.vocabulary, "output")
        self.kernel("head", 2 * batch * model.width * model.vocabulary, [normed, head], [logits])

    def matrix(self, name: str, rows: int, columns: int, kind: str = "temp") -> str:
        return self.trace.tensor(name, rows * columns * VALUE_BYTES, kind)

    def kernel(self, name: str, flops: int, reads: list[str], writes: list[str]) -> None:
        touched_bytes = sum(self.trace.tensors[used][0] for used in {*reads, *writes})
        time_s = max(flops / GPU_FLOPS, touched_bytes / GPU_BYTES_PER_S)
        self.trace.step(name, LAUNCH_US + time_s * 1e6, reads, writes)

    def norm(self, name: str, source: str) -> str:
        gains = self.matrix(f"{name}.weight", 1, self.model.width, "const")
        self.kernel(name, 0, [source, gains], [self.matrix(name, self.rows, self.model.width)])
        return name

    def linear(self, name: str, sources: list[str], inner: int, columns: int) -> str:
        """Multiplies the first source by a weight matrix, and combines that with the others."""
        weight = self.matrix(f"{name}.weight", inner, columns, "const")
        result = self.matrix(name, self.rows, columns)
        self.kernel(name, 2 * self.rows * inner * columns, [*sources, weight], [result])
        return result

    def attention(self, layer: str, hidden: str) -> str:
        width, kv_width = self.model.width, self.model.kv_width
        normed = self.norm(f"{layer}.attention_norm", hidden)
        reads = [
            self.linear(f"{layer}.{name}", [normed], width, columns)
            for name, columns in [("q", width), ("k", kv_width), ("v", kv_width)]
        ]
        cache = self.matrix(f"{layer}.kv_cache", self.batch * self.context, 2 * kv_width, "state")
        mixed = self.matrix(f"{layer}.attention", self.rows, width)
        flops = (2 if self.is_prefill else 4) * self.rows * self.context * width
        self.kernel(mixed, flops, reads if self.is_prefill else [*reads, cache], [mixed, cache])
        return self.linear(f"{layer}.out", [mixed, hidden], width, width)

    def mlp(self, layer: str, hidden: str) -> str:
        width, mlp_width = self.model.width, self.model.mlp_width
        normed = self.norm(f"{layer}.mlp_norm", hidden)
        gate = self.linear(f"{layer}.gate", [normed], width, mlp_width)
        gated = self.linear(f"{layer}.up", [normed, gate], width, mlp_width)
        return self.linear(f"{layer}.down", [gated, hidden], mlp_width, width)


def transformer(phase: str, model: str, batch: int = 1, context: int = 4096) -> Trace:
    return Transformer(MODELS[model], batch, context, phase == "prefill").trace


def some_bytes(choose: random.Random) -> int:
    return 256 * int(2 ** choose.uniform(12, 18))


def training(step_count: int, seed: int = 0) -> Trace:
    """A forward pass keeps its activations for a backward pass, which updates the weights."""
    choose, trace, layers = random.Random(seed), Trace(), range(max(step_count // 3, 1))
    kept = [trace.tensor("batch", some_bytes(choose), "input")]
    for i in layers:
        weight = trace.tensor(f"weight{i}", some_bytes(choose) // 8, "state")
        skip = kept[-3:-2] if i % 4 == 3 else []
        kept.append(trace.tensor(f"activation{i}", some_bytes(choose)))
        trace.step(f"forward{i}", choose.uniform(500, 4000), [kept[i], weight, *skip], kept[-1:])
    error = kept[-1]
    for i in reversed(layers):
        weight, reads = f"weight{i}", [error, kept[i]]
        gradient = trace.tensor(f"gradient{i}", trace.tensors[weight][0])
        error = trace.tensor(f"error{i}", trace.tensors[kept[i]][0])
        trace.step(f"backward{i}", choose.uniform(1000, 8000), [*reads, weight], [error, gradient])
        trace.step(f"update{i}", choose.uniform(20, 100), [gradient, weight], [weight])
    while len(trace.steps) < step_count:
        trace.step("idle", 1, [], [])
    return trace


def streaming(step_count: int, seed: int = 0) -> Trace:
    """Each step reads a weight of its own, and the small result of the step before."""
    choose, trace = random.Random(seed), Trace()
    hidden = trace.tensor("batch", MIB, "input")
    for i in range(step_count):
        weight = trace.tensor(f"weight{i}", some_bytes(choose), "const")
        result = trace.tensor(f"hidden{i}", MIB, "temp" if i + 1 < step_count else "output")
        trace.step(f"layer{i}", choose.uniform(500, 4000), [hidden, weight], [result])
        hidden = result
    return trace


SYNTHETIC = {"training": training, "streaming": streaming}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["decode", "prefill", *SYNTHETIC])
    parser.add_argument("--model", choices=MODELS, default="7b")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--context", type=int, default=4096, help="tokens in each sequence")
    parser.add_argument("--steps", type=int, default=10000, help="of a synthetic trace")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    if args.kind in SYNTHETIC:
        trace = SYNTHETIC[args.kind](args.steps, args.seed)
    else:
        trace = transformer(args.kind, args.model, args.batch, args.context)
    sys.stdout.write(trace.text())


if __name__ == "__main__":
    main()
