"""The manual's PyTorch, with a tiny model in a folder that has the published one's name."""

import manual
import pytest
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

SCRIPTS = manual.scripts(with_torch=True)


@pytest.mark.parametrize("page", SCRIPTS)
def test_the_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    vocabulary = {token: index for index, token in enumerate(["<|endoftext|>", *"TheĠdam"])}
    shape = {"n_embd": 128, "n_layer": 1, "n_head": 2, "n_positions": 32}
    config = GPT2Config(vocab_size=len(vocabulary), bos_token_id=0, eos_token_id=0, **shape)
    monkeypatch.chdir(tmp_path)
    GPT2LMHeadModel(config).save_pretrained("openai-community/gpt2")
    GPT2Tokenizer(vocabulary, merges=[]).save_pretrained("openai-community/gpt2")

    names = {}
    exec(SCRIPTS[page], names)
    names["model"].spillway.close()
    assert names["model"].config.n_layer == 1
