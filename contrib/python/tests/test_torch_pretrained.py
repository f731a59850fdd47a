"""from_pretrained() beside plain transformers, on tiny models that are made here."""

import copy
import errno
import re

import pytest
import safetensors.torch
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

import spillway
from spillway.torch import from_pretrained

TOKENS = torch.arange(3, 27).view(2, 12)
SMALL = {"vocab_size": 256, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
LAYERS = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4}
LLAMA = SMALL | LAYERS | {"num_hidden_layers": 6, "num_key_value_heads": 2}
CONFIGS = {
    "gpt2": SMALL | {"n_embd": 128, "n_layer": 5, "n_head": 4, "n_positions": 64},
    "llama": LLAMA,
    "t5": SMALL | {"d_model": 128, "d_ff": 256, "d_kv": 32, "num_heads": 4, "num_layers": 3},
    # Its one layer is called again and again.
    "albert": SMALL | LAYERS | {"num_hidden_layers": 3, "embedding_size": 64},
    # Its mixer reads its children's weights without calling them.
    "mamba": SMALL | {"hidden_size": 128, "num_hidden_layers": 6},
    # A layer's experts take more than the budget.
    "mixtral": LLAMA | {"num_hidden_layers": 2, "num_local_experts": 12},
}
CLASSES = {"t5": AutoModelForSeq2SeqLM, "albert": transformers.AutoModelForMaskedLM}


@pytest.fixture
def save(tmp_path):
    def save_one(kind, dtype=torch.float32, **keywords):
        torch.manual_seed(1)
        cls = CLASSES.get(kind, AutoModelForCausalLM)
        config = transformers.AutoConfig.for_model(kind, decoder_start_token_id=0, **CONFIGS[kind])
        cls.from_config(config, dtype=dtype).save_pretrained(tmp_path, **keywords)
        return cls

    return save_one


@pytest.fixture
def both(tmp_path):
    """The saved model, streamed and plain."""
    models = []

    def load(cls=AutoModelForCausalLM, **keywords):
        models.append(from_pretrained(cls, tmp_path, host_size="2M", **keywords))
        return models[-1], cls.from_pretrained(tmp_path, **keywords)

    yield load
    for model in models:
        model.spillway.close()


@pytest.fixture
def edit(tmp_path):
    def edit_file(change):
        path = tmp_path / "model.safetensors"
        tensors = {name: t.clone() for name, t in safetensors.torch.load_file(path).items()}
        safetensors.torch.save_file(change(tensors), path, {"format": "pt"})

    return edit_file


def assert_generates_alike(streamed, plain):
    how = {"min_new_tokens": 6, "max_new_tokens": 6, "do_sample": False, "output_logits": True}
    expected = plain.generate(TOKENS, return_dict_in_generate=True, **how)
    for _ in ("on demand", "by plan"):
        got = streamed.generate(TOKENS, return_dict_in_generate=True, **how)
        assert torch.equal(got.sequences, expected.sequences)
        torch.testing.assert_close(got.logits, expected.logits)
        streamed.spillway.await_plan()


@pytest.mark.parametrize("kind", ["gpt2", "llama", "t5", "mamba"])
def test_it_generates_what_the_plain_model_does(save, both, kind):
    streamed, plain = both(save(kind))
    assert type(streamed) is type(plain) and not streamed.training
    assert_generates_alike(streamed, plain)
    stats = streamed.spillway.stats()
    assert stats["plan.demand_iterations"] < stats["program.iterations"]
    assert streamed.spillway.manager.stats()["host.size_bytes"] == 2 << 20


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("kind", ["albert", "mamba"])
def test_any_mode_gives_the_same_logits(save, both, kind, mode):
    cls = save(kind)
    with mode():
        streamed, plain = both(cls)
        torch.testing.assert_close(streamed(TOKENS).logits, plain(TOKENS).logits)


def test_a_weight_to_the_left_of_a_product_gives_the_same_bits(save, both):
    streamed, plain = both(save("mamba"))
    with torch.no_grad():
        assert torch.equal(streamed(TOKENS).logits, plain(TOKENS).logits)


@pytest.mark.parametrize(
    ("saved", "wanted"),
    [(torch.bfloat16, "auto"), (torch.bfloat16, torch.float32), (torch.float32, "bfloat16")],
)
def test_a_dtype_other_than_the_files(save, both, saved, wanted):
    streamed, plain = both(save("llama", saved), dtype=wanted)
    assert streamed.dtype == plain.dtype
    assert_generates_alike(streamed, plain)


def test_the_budget_that_a_refusal_names_is_enough(save, tmp_path):
    cls, wanted = save("gpt2"), {"dtype": torch.float64}
    with pytest.raises(spillway.TooBigError, match=r"mlp.c_\w+.weight:float64") as caught:
        from_pretrained(cls, tmp_path, host_size="64K", **wanted)
    size_bytes = int(re.search(r"would do is (\d+) bytes", str(caught.value))[1])
    streamed = from_pretrained(cls, tmp_path, host_size=size_bytes, **wanted)
    with streamed.spillway:
        assert_generates_alike(streamed, cls.from_pretrained(tmp_path, **wanted))


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_beam_search(save, both, kind):
    streamed, plain = both(save(kind))
    how = {"num_beams": 3, "num_return_sequences": 2, "max_new_tokens": 5}
    assert torch.equal(streamed.generate(TOKENS, **how), plain.generate(TOKENS, **how))


def test_an_encoder_is_planned_with_the_first_token(save, both):
    streamed, plain = both(save("t5"))
    for _ in range(3):
        got, expected = (each.generate(TOKENS, max_new_tokens=1) for each in (streamed, plain))
        assert torch.equal(got, expected)
        streamed.spillway.await_plan()
    assert streamed.spillway.stats()["plan.demand_iterations"] == 1


def test_modules_that_must_keep_their_precision_do(save, both):
    streamed, plain = both(save("t5"), dtype=torch.float16)
    dtypes = [{name: p.dtype for name, p in m.named_parameters()} for m in (streamed, plain)]
    assert dtypes[0] == dtypes[1] and len(set(dtypes[0].values())) == 2


def test_shards_and_variants(save, both, tmp_path):
    save("gpt2", max_shard_size="1MB", variant="small")
    assert len(list(tmp_path.glob("*.safetensors"))) > 3
    assert_generates_alike(*both(variant="small"))


def test_a_class_by_name_with_keywords_for_its_config(save, both, tmp_path):
    save("gpt2")
    transformers.GenerationConfig(repetition_penalty=3.0).save_pretrained(tmp_path)
    streamed, plain = both(transformers.GPT2LMHeadModel, n_layer=2, attn_implementation="eager")
    assert len(streamed.transformer.h) == 2 and streamed.config._attn_implementation == "eager"
    assert streamed.generation_config.repetition_penalty == 3.0
    assert streamed.name_or_path == str(tmp_path)
    assert_generates_alike(streamed, plain)


def test_names_without_the_prefix_and_tensors_left_over(save, both, edit):
    save("gpt2")
    edit(lambda old: {name.removeprefix("transformer."): t for name, t in old.items()})
    edit(lambda old: old | {"h.0.attn.bias": torch.ones(1, 1, 64, 64)})
    assert_generates_alike(*both())


@pytest.mark.parametrize("added", [0, 1])
def test_a_tied_weight_that_the_file_has_twice(save, both, edit, added):
    save("gpt2")
    edit(lambda old: old | {"lm_head.weight": old["transformer.wte.weight"] + added})
    streamed, plain = both()
    tied = [m.lm_head.weight is m.transformer.wte.weight for m in (streamed, plain)]
    assert tied[0] == tied[1]
    assert_generates_alike(streamed, plain)


def test_a_head_that_the_file_lacks_is_initialised(save, both):
    save("llama")
    streamed, plain = both(transformers.AutoModelForSequenceClassification)
    plain.score.load_state_dict(streamed.score.state_dict())
    torch.testing.assert_close(streamed(TOKENS).logits, plain(TOKENS).logits)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("how", ["grouped_mm", "batched_mm", "eager"])
def test_experts_are_read_as_they_are_published(save, both, how, dtype):
    save("mixtral")
    streamed, plain = both(experts_implementation=how, dtype=dtype)
    with torch.no_grad():
        assert torch.equal(streamed(TOKENS).logits, plain(TOKENS).logits)
    assert_generates_alike(streamed, plain)


def test_a_token_reads_only_its_experts(save, both):
    streamed, plain = both(save("mixtral"))
    expert_bytes = 3 * 128 * 256 * 4
    unused_bytes = 2 * (12 - plain.config.num_experts_per_tok) * expert_bytes
    streamed(TOKENS[:1, :1])
    read_bytes = streamed.spillway.manager.stats()["disk_read.bytes"]
    assert read_bytes < plain.get_memory_footprint() - unused_bytes + expert_bytes


def test_gradients_flow_through_experts(save, both):
    gradients = []
    for model in both(save("mixtral")):
        embedded = torch.linspace(-1, 1, 5 * 128).view(1, 5, 128).requires_grad_()
        model(inputs_embeds=embedded).logits.square().sum().backward()
        gradients.append(embedded.grad)
    torch.testing.assert_close(*gradients)


def test_experts_can_be_traced(save, both, tmp_path):
    streamed, _ = both(save("mixtral"))
    spillway.torch.trace(streamed, TOKENS, tmp_path / "experts.trace")
    assert "experts.gate_up_proj" in (tmp_path / "experts.trace").read_text()


def test_experts_that_are_stacked_in_the_file_are_read_whole(save, both, tmp_path):
    cls = save("mixtral", save_original_format=False)
    with pytest.raises(spillway.TooBigError, match="gate_up_proj"):
        both()
    streamed = from_pretrained(cls, tmp_path, host_size="4M")
    with streamed.spillway:
        assert_generates_alike(streamed, cls.from_pretrained(tmp_path))


def test_what_would_load_the_model_whole_is_refused(save, both, tmp_path):
    streamed, plain = both(save("gpt2"))
    assert streamed.to("cpu").float().eval() is streamed
    with pytest.raises(spillway.UnsupportedError, match="when loading"):
        streamed.half()
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(streamed)
    with pytest.raises(spillway.UnsupportedError, match="stays in its file"):
        streamed.save_pretrained(tmp_path / "copy")
    with pytest.raises(spillway.UnsupportedError, match="device_map"):
        both(device_map="auto")
    assert_generates_alike(streamed, plain)


def test_a_folder_without_safetensors(save, both, tmp_path):
    save("gpt2")
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(spillway.Error, match="has neither model.safetensors") as caught:
        both()
    assert caught.value.errno == errno.ENOENT
