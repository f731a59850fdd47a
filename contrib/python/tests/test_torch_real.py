"""Published models, with about half the memory that their weights need. TORCH_MODELS names them."""

import ctypes
import gc
import os
import re
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from spillway.torch import from_pretrained

MIB = 1 << 20
PROMPT = "translate English to German: The water runs over the spillway."
MODELS = {
    "gpt2": (AutoModelForCausalLM, "openai-community/gpt2", 240 * MIB),
    "smollm2": (AutoModelForCausalLM, "HuggingFaceTB/SmolLM2-135M-Instruct", 128 * MIB),
    "t5": (AutoModelForSeq2SeqLM, "google-t5/t5-small", 116 * MIB),
}
MODELS["sharded"] = MODELS["t5"]


def status_bytes(key):
    return int(re.search(rf"{key}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) << 10


def restart_peak():
    """Gives the resident bytes, once all that is free has gone back to the kernel."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return status_bytes("VmRSS")


def generate(model, tokens):
    how = {"min_new_tokens": 8, "max_new_tokens": 8, "do_sample": False, "output_logits": True}
    result = model.generate(**tokens, return_dict_in_generate=True, **how)
    return result.sequences, torch.stack(result.logits)


@pytest.mark.parametrize("which", os.environ.get("TORCH_MODELS", "t5").split())
def test_the_same_logits_within_the_budget(which, tmp_path, monkeypatch, record_property):
    cls, name, budget_bytes = MODELS[which]
    tokens = AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt")
    plain = cls.from_pretrained(name)
    assert 0.45 < budget_bytes / sum(each.nbytes for each in plain.parameters()) < 0.55
    expected = generate(plain, tokens)
    if which == "sharded":
        plain.save_pretrained(name := tmp_path, max_shard_size="70MB")
        assert len(list(tmp_path.glob("*.safetensors"))) > 2
    del plain

    monkeypatch.setenv("SPILLWAY_HOST_PAGES", "thp")  # hugetlb pages do not count as resident
    before_bytes = restart_peak()
    model = from_pretrained(cls, name, host_size=budget_bytes)
    with model.spillway as streamer:
        for _ in ("on demand", "by plan"):
            torch.testing.assert_close(generate(model, tokens), expected, rtol=0, atol=0)
            streamer.await_plan()
        stats = streamer.stats()
    share = (status_bytes("VmHWM") - before_bytes) / budget_bytes
    record_property("peak_over_budget", share)
    assert stats["plan.demand_iterations"] < stats["program.iterations"]
    assert 0.9 < share <= 1.1
