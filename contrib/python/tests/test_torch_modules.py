"""stream_weights(), and all that a module might do with a weight."""

import concurrent.futures
import gc
import inspect
import pickle
import random
import sys
import weakref

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.testing import assert_close

import spillway
from spillway.torch import meta_parameters, stream_weights

WIDTH, DEPTH = 256, 12
IN_ORDER = range(DEPTH)
X = torch.linspace(-1, 1, 3 * WIDTH).view(3, WIDTH)


class Stack(nn.Module):
    """Three MiB of weights, for a budget of one."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(DEPTH))
        self.layers[-1].weight = self.layers[0].weight
        self.register_buffer("saved", torch.rand(3, WIDTH))
        self.register_buffer("computed", torch.arange(WIDTH) / WIDTH, persistent=False)

    def forward(self, x, order=IN_ORDER, midway=None):
        for count, index in enumerate(order):
            x = x + self.layers[index](x).tanh() * self.saved + self.computed
            if midway and count == DEPTH // 2:
                x = midway(x)
        return x


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture
def plain(path):
    torch.manual_seed(2)
    module = Stack()
    safetensors.torch.save_model(module, path)
    return module.requires_grad_(False)


@pytest.fixture
def empty(plain):
    with meta_parameters():
        return Stack()


@pytest.fixture
def model(empty, path):
    """With a plan in force."""
    with stream_weights(empty, path, host_size="1M") as streamer:
        empty(X)
        streamer.await_plan()
        yield empty


def demand_passes(model):
    return model.spillway.stats()["plan.demand_iterations"]


def test_later_passes_follow_the_plan(model, plain):
    for _ in range(3):
        assert_close(model(X), plain(X))
    assert demand_passes(model) == 1
    assert model.spillway.stats()["disk_read.iteration_bytes"] >= 7 * WIDTH * WIDTH * 4
    assert model.layers[-1].weight is model.layers[0].weight
    assert type(model.saved) is torch.Tensor


def test_any_order(model, plain):
    choices = random.Random(3)
    for _ in range(12):
        order = choices.choices(range(DEPTH), k=choices.randrange(2 * DEPTH))
        for _ in range(choices.randrange(1, 6)):
            assert_close(model(X, order), plain(X, order))


def test_parts_that_are_called_in_a_loop_are_planned_too(empty, plain, path):
    with stream_weights(empty, path, host_size="1M") as streamer:
        for turn in range(5):
            for ours, theirs in zip(empty.layers[1:], plain.layers[1:], strict=True):
                assert_close(ours(X), theirs(X))
            if turn == 1:
                streamer.await_plan()
        assert streamer.stats()["program.iterations"] == 4 and demand_passes(empty) <= 2


def test_parts_that_lead_up_to_a_pass_are_planned_with_it(empty, plain, path):
    with stream_weights(empty, path, host_size="1M") as streamer:
        for _ in range(4):
            assert_close(empty(empty.layers[5](X)), plain(plain.layers[5](X)))
            streamer.await_plan()
        assert streamer.stats()["program.iterations"] == 4 and demand_passes(empty) == 1


def test_nested_calls_are_one_pass(model, plain):
    assert_close(model(X, midway=model), plain(X, midway=plain))
    assert model.spillway.stats()["program.iterations"] == 2


USES = {
    "transposed": lambda w: w.T,
    "a row": lambda w: w[5],
    "a slice of a slice": lambda w: w[3:, ::2][7:9].t(),
    "a chunk": lambda w: w.chunk(4, dim=1)[2],
    "expanded": lambda w: w[:1].expand(4, -1),
    "reshaped": lambda w: w.reshape(-1, 64),
    "reshaped by copying": lambda w: w.T.reshape(-1),
    "contiguous": lambda w: w.contiguous(),
    "its data": lambda w: w.data,
    "its bits": lambda w: w.view(torch.int16),
    "converted": lambda w: w.to(torch.float64),
    "not converted": lambda w: w.type_as(X),
    "dropout that is off": lambda w: nn.functional.dropout(w, training=False),
    "a view that is not declared": lambda w: torch.ops.aten._unsafe_view(w, (-1,)),
    "indexed": lambda w: w[torch.tensor([1, 9])],
    "in a list": lambda w: torch.cat([w, X, w.T]),
    "as a keyword": lambda w: nn.functional.linear(X, weight=w),
    "into another": lambda w: torch.mm(X, w, out=torch.empty_like(X)),
    "an item": lambda w: torch.tensor(w[1, 2].item()),
    "a list": lambda w: torch.tensor(w.tolist()),
    "an array": lambda w: torch.from_numpy(w.numpy()),
    "pickled": lambda w: pickle.loads(pickle.dumps(w)),
}


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("use", USES)
def test_what_is_made_from_a_weight_stays_right(model, plain, use, mode):
    with mode():
        kept = USES[use](model.layers[3].weight)
        model(X)
        assert torch.equal(kept, USES[use](plain.layers[3].weight))


def test_describing_a_weight_reads_nothing(model):
    weight = model.layers[3].weight
    model.spillway.close()
    assert isinstance(weight, nn.Parameter) and "layers.3.weight" in repr(weight)
    assert (weight.dtype, weight.device.type, weight.T[1:].shape) == (X.dtype, "cpu", (255, 256))


CHANGES = {
    "in place": lambda w: w.mul_(2),
    "through a view": lambda w: w.data[0].zero_(),
    "by index": lambda w: w.__setitem__(0, 1.0),
    "as an output": lambda w: torch.add(w, 1, out=w),
    "in a list": lambda w: torch._foreach_add_([w], 1),
    "by max_norm": lambda w: nn.functional.embedding(torch.tensor([1]), w, max_norm=0.1),
    "its data": lambda w: setattr(w, "data", torch.zeros(WIDTH, WIDTH)),
    "by its address": lambda w: w.data_ptr(),
    "by DLPack": torch.from_dlpack,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_weight_cannot_be_changed(model, plain, change):
    with pytest.raises(spillway.UnsupportedError, match="'layers.3.weight' stays in its file"):
        CHANGES[change](model.layers[3].weight)
    assert_close(model(X), plain(X))


def test_gradients_flow_through_weights_that_have_long_left(model, plain):
    gradients = []
    for module in (model, plain):
        x = X.clone().requires_grad_()
        weight = module.layers[4].weight.requires_grad_()
        gradients.append(torch.autograd.grad(module(x).square().sum(), (x, weight)))
    assert_close(*gradients)


def test_autocast(model, plain):
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(model(X), plain(X))


def test_failures_leave_it_working(model, plain):
    with pytest.raises(ZeroDivisionError):
        model(X, midway=lambda x: 1 / 0)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        model(X, midway=lambda x: x[:, 1:])
    assert_close(model(X), plain(X))
    assert demand_passes(model) == 1


def test_ctrl_c_at_any_call_leaves_it_working(model, plain):
    def interrupt(frame, event, _):
        nonlocal calls_left
        code = frame.f_code
        if "spillway/torch" not in code.co_filename or code.co_flags & inspect.CO_GENERATOR:
            return None
        # Python looks for signals around calls, and never between a block and its __exit__().
        if event in ("call", "return") and (calls_left := calls_left - 1) == 0:
            raise KeyboardInterrupt
        return interrupt

    order, tracer = [1, 2], sys.gettrace()
    for calls in range(1, 1000):
        calls_left = calls
        try:
            sys.settrace(interrupt)
            model(X, order)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        assert_close(model(X, order), plain(X, order))
        if calls_left > 0:
            break
    assert 30 < calls < 999


def test_threads(model, plain):
    def work(index):
        assert_close(model(X * index), plain(X * index))
        assert_close(model.layers[index](X), plain.layers[index](X))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(DEPTH)))
        # A pass may itself wait for a thread that uses a weight.
        got = model(X, midway=lambda x: pool.submit(model.layers[2], x).result())
    assert_close(got, plain(X, midway=plain.layers[2]))


def test_two_models_share_a_manager_and_an_operator(plain, path, manager):
    models = [Stack(), Stack()]
    for each in models:
        stream_weights(each, path, manager=manager, host_size="1M")
    product = models[0].layers[1].weight @ models[1].layers[2].weight
    assert_close(product, plain.layers[1].weight @ plain.layers[2].weight)
    assert manager.stats()["host.reserved_bytes"] >= 2 << 20
    for each in models:
        each.spillway.close()
    assert manager.stats()["host.reserved_bytes"] == 0


def test_closing_in_mid_pass(model):
    with pytest.raises(spillway.ClosedError):
        model(X, midway=lambda x: model.spillway.close() or x)
    with pytest.raises(spillway.ClosedError, match="its streamer is closed"):
        model.layers[0].weight.sum()


def test_a_model_that_is_garbage_frees_its_memory(plain, path, manager):
    module = Stack()
    streamer = weakref.ref(stream_weights(module, path, manager=manager))
    module(X)
    del module
    gc.collect()
    assert streamer() is None and manager.stats()["host.reserved_bytes"] == 0


def test_the_modules_dtype_wins(empty, plain, path):
    with stream_weights(empty.double(), path, host_size="2M") as streamer:
        for _ in range(2):
            assert_close(empty(X.double()), plain.double()(X.double()))
            streamer.await_plan()


def test_a_file_that_does_not_match(plain, path):
    with meta_parameters():
        layer, narrow = nn.Linear(WIDTH, WIDTH, bias=False), nn.Linear(WIDTH, 2, bias=False)
    names = {"weight": "layers.5.weight"}
    with pytest.raises(spillway.NotFoundError, match="has no tensor 'weight'"):
        stream_weights(layer, path)
    with pytest.raises(spillway.InvalidError, match=r"the module's is \(2, 256\)"):
        stream_weights(narrow, path, names=names)
    with stream_weights(layer, path, names=names, host_size="1M"):
        assert_close(layer(X), X @ plain.layers[5].weight.T)
        with pytest.raises(spillway.InvalidError, match="streamed already"):
            stream_weights(layer, path, names=names)


def test_a_file_that_has_nothing_of_the_module(plain, path, manager):
    with pytest.raises(spillway.InvalidError, match="nothing to stream"):
        stream_weights(nn.Linear(2, 2), path, manager=manager)


def test_a_parameter_that_is_registered_twice_stays_tied():
    with meta_parameters():
        tied = nn.ParameterList([nn.Parameter(torch.ones(2, 2))] * 2)
    assert tied[0].is_meta and tied[0] is tied[1]


def test_a_budget_below_one_weight_leaves_all_as_it_was(empty, plain, path, manager):
    with pytest.raises(spillway.TooBigError, match=r"host_size.*'layers.\d+.weight'") as caught:
        stream_weights(empty, path, manager=manager, host_size="128K")
    assert caught.traceback and manager.stats()["host.reserved_bytes"] == 0
    with stream_weights(empty, path, manager=manager, host_size="256K"):
        assert_close(empty(X), plain(X))


def test_an_embedding_needs_no_room_to_be_converted(path):
    plain = nn.Embedding(WIDTH, WIDTH)
    safetensors.torch.save_model(plain, path)
    table, rows = nn.Embedding(WIDTH, WIDTH).double(), torch.tensor([3, 1])
    with stream_weights(table, path, host_size="256K"):
        assert_close(table(rows), plain.double()(rows))


def test_a_file_that_changes(model, path):
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size - 1)
    with pytest.raises(spillway.Error, match=path.name):
        model(X)
