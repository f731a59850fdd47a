"""trace(), and tensors from pools."""

import ctypes
import weakref

import pytest
import safetensors.torch
import torch
from public_names import assert_as_recorded
from torch import nn

import spillway
import spillway.torch

X = torch.ones(2, 256)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict({"a b,#": nn.Linear(256, 512, bias=False)})
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls += 1
        hidden = self.layers["a b,#"](x).relu_()
        return {"sum": hidden.view(-1)[:100].sum()}


def test_public_names_are_as_recorded():
    assert_as_recorded(spillway.torch)


def shape_of(path):
    def described(tensors):
        return [(tensor.kind, tensor.size) for tensor in tensors]

    with spillway.Program(path) as program:
        assert all(step.duration > 0 for step in program.steps)
        assert program.tensors["layers.a%20b%2C%23.weight"].kind == "const"
        assert program.simulate(device_size="1M")["program.steps"] == len(program.steps)
        return [(s.name, described(s.reads), described(s.writes)) for s in program.steps]


@pytest.mark.parametrize("inputs", [X, (X,), {"x": X}])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_trace_has_operators_and_storages(tmp_path, inputs, streamed):
    model = Counting()
    if streamed:
        safetensors.torch.save_model(model, tmp_path / "model.safetensors")
        spillway.torch.stream_weights(model, tmp_path, host_size="1M")
    spillway.torch.trace(model, inputs, tmp_path / "model.trace")
    state, hidden = ("state", 4), ("temp", 4096)
    assert shape_of(tmp_path / "model.trace") == [
        ("add_", [state], [state]),
        ("mm", [("input", 2048), ("const", 512 << 10)], [hidden]),
        ("relu_", [hidden], [hidden]),
        ("sum", [hidden], [("output", 4)]),
    ]


def test_a_trace_waits_for_the_devices_of_its_operands(tmp_path, monkeypatch):
    awaited = []
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "synchronize", awaited.append)
    spillway.torch.trace(nn.ReLU(), X, tmp_path / "model.trace")
    assert awaited == [X.device] * 2


def test_an_input_that_the_model_changes(tmp_path):
    spillway.torch.trace(nn.ReLU(inplace=True), X.clone(), tmp_path / "model.trace")
    with spillway.Program(tmp_path / "model.trace") as program:
        assert [step.name for step in program.steps] == ["relu_"]


@pytest.mark.parametrize("shape", [(3, 5), (), (0, 4)])
def test_a_tensor_keeps_its_block_as_long_as_any_view(manager, shape):
    with spillway.Pool(manager) as pool:
        tensor = spillway.torch.empty(pool, shape, torch.bfloat16).fill_(2)
        assert (tensor.shape, tensor.dtype) == (shape, torch.bfloat16)
        view = tensor.view(-1)
        del tensor
        assert pool.stats()["pool.blocks"] == 1 and view.sum() == 2 * view.numel()
        del view
        assert pool.stats()["pool.blocks"] == 0


def test_the_allocator_calls_the_pool(open_manager):
    pool = spillway.Pool(open_manager(device_kind="emulated", device_size="8M"), "device")
    with pytest.raises(spillway.InvalidError, match="on a CUDA device"):
        spillway.torch.pluggable_allocator(pool)

    pool.manager.gpu = 5  # the emulated device stands in, and the calls are made as PyTorch would
    assert weakref.ref(spillway.torch.pluggable_allocator(pool))().allocator()
    shim, pointer = ctypes.CDLL(spillway._native.__file__), ctypes.c_void_p
    shim.spw_torch_allocate.restype = pointer
    block = shim.spw_torch_allocate(ctypes.c_size_t(1000), 5, None)
    assert pool.stats()["pool.requested_bytes"] == 1000
    shim.spw_torch_free(pointer(block), ctypes.c_size_t(1000), 5, None)
    assert pool.stats()["pool.blocks"] == 0
    with pytest.raises(spillway.BusyError, match="GPU 5 has a pool already"):
        spillway.torch.pluggable_allocator(spillway.Pool(pool.manager, "device"))
