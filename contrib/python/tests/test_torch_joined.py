"""Seeded rearrangements of a checkpoint's tensors, beside the same on ordinary tensors."""

import random

import pytest
import safetensors.torch
import torch

import spillway
from spillway.torch._modules import Checkpoint, attach

SHAPE, COUNT = (4, 6), 8


@pytest.fixture
def tensors():
    torch.manual_seed(1)
    return {f"w {i}": torch.randn(SHAPE).bfloat16() for i in range(COUNT)}


@pytest.fixture
def weights(tensors, tmp_path):
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors")
    with spillway.Weights(tmp_path) as opened:
        yield opened


def rearrange(dice, tensors):
    """The steps are those of transformers' loader."""

    def some(depth):
        if not depth:
            return [dice.choice(tensors) for _ in range(COUNT)]
        parts, dim, count = some(depth - 1), dice.randrange(2), dice.randint(1, 3)
        step = dice.choice(
            [
                lambda: torch.stack(dice.sample(parts, count), dim),
                lambda: torch.cat(dice.sample(parts, count), -dim),
                lambda: torch.cat(dice.sample(parts, count), dim),
                lambda: dice.choice(parts).transpose(-1, -2).contiguous(),
                lambda: dice.choice(parts).chunk(2, dim)[0].contiguous(),
                lambda: dice.choice(parts).mT.reshape(parts[0].shape),
            ]
        )
        return [step() for _ in range(COUNT)]

    return some(dice.randint(1, 3))[0]


def look(dice, tensor):
    for _ in range(dice.randrange(3)):
        dim = dice.randrange(tensor.dim())
        start = dice.randrange(tensor.shape[dim])
        if tensor.dim() > 1 and dice.randrange(2):
            tensor = tensor.select(dim, start)
        else:
            length = dice.randint(1, tensor.shape[dim] - start)
            tensor = tensor.narrow(dim, start, length).transpose(0, -1)
    return tensor


def test_every_view_has_the_right_elements(tensors, weights):
    checkpoint, module, expected = Checkpoint(weights), torch.nn.Module(), {}
    stored = [checkpoint.tensor(name).float() for name in tensors]
    for seed in range(120):
        try:
            tensor = rearrange(random.Random(seed), stored)
        except spillway.UnsupportedError:
            continue
        if seed % 4:
            module.register_parameter(f"t{seed}", torch.nn.Parameter(tensor, requires_grad=False))
        else:
            module.register_buffer(f"t{seed}", tensor)
        expected[f"t{seed}"] = rearrange(random.Random(seed), [t.float() for t in tensors.values()])
    assert len(expected) > 80

    with attach(module, weights, {}, "cpu", None, "1M", None):
        for name, plain in expected.items():
            for seed in range(4):
                got, wanted = (look(random.Random(seed), t) for t in (getattr(module, name), plain))
                assert torch.equal(got.clone(), wanted), name
                assert torch.equal(got + 1, wanted + 1), name
            rows = torch.tensor([[0, -1], [0, len(plain) // 2]])
            assert torch.equal(getattr(module, name)[rows], plain[rows]), name


def test_what_computes_is_refused(weights):
    with pytest.raises(spillway.UnsupportedError, match="save_original_format=False"):
        Checkpoint(weights).tensor("w 0") * 2
