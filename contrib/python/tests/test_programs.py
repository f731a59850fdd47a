import gc
import weakref

import numpy as np
import pytest

import spillway
from spillway import Operand

MIB = 1 << 20
LAYERS = 6
SWAPPING = {"device_kind": "emulated", "device_size": "4M", "program_plan_time": 0}


def numbers(frame, tensor):
    return np.asarray(frame.view(tensor, "int32"))


def filled(value, size=MIB):
    return np.full(size // 4, value, np.int32)


def holds(data, value):
    return len(data) > 0 and (np.frombuffer(data, np.int32) == value).all()


def declare():
    """y = x + the sum of all weights."""
    program = spillway.Program()
    x, y = program.add_tensor("x", MIB, "input"), program.add_tensor("y", MIB, "output")
    program.add_step("start", [x], [y])
    for layer in range(LAYERS):
        weight = program.add_tensor(f"w{layer}", MIB, "const")
        program.add_step(f"add{layer}", [weight, y], [y], duration=1e-3)
    return program


def plan(program, manager):
    program.plan(manager)
    for layer in range(LAYERS):
        program.load(program.tensors[f"w{layer}"], filled(layer + 1))
    return spillway.Frame(program)


def run(frame, x):
    with frame.iteration({frame.program.tensors["x"]: filled(x)}):
        with frame.step():
            numbers(frame, "y")[:] = numbers(frame, "x")
        for layer in range(LAYERS):
            with frame.step():
                numbers(frame, "y")[:] += numbers(frame, f"w{layer}")
    return x + sum(range(LAYERS + 1))


@pytest.fixture
def frame(open_manager):
    with plan(declare(), open_manager(**SWAPPING, host_headroom="4M")) as frame:
        yield frame


def test_a_declared_program_swaps(frame):
    for x in range(3):
        expected = run(frame, x)
        assert holds(frame.read("y"), expected)
    assert holds(frame.read("w2", offset=MIB - 65536), 3)
    assert frame.program.stats()["iteration.copies"] > 1


def test_a_held_output_outlasts_its_frame(frame):
    expected = run(frame, 100)
    output = frame.hold("y")
    run(frame, 200)
    frame.close()
    frame.program.close()
    assert output.view().readonly
    assert holds(bytes(output.view()), expected) and holds(output.read(), expected)


def test_a_trace_keeps_the_declarations(tmp_path, manager):
    original = declare()
    original.write_trace(tmp_path / "model.trace")
    program = spillway.Program(tmp_path / "model.trace")
    assert repr(program.steps) == repr(original.steps)
    frame = plan(program, manager)
    expected = run(frame, 1)
    assert holds(frame.read("y"), expected)
    with pytest.raises(spillway.InvalidError):
        frame.read(original.tensors["y"])


def test_a_simulation_tells_its_events():
    events = []
    stats = declare().simulate(device_size="4M", program_plan_time=0, iterations=2, events=events)
    assert stats["iteration.predicted_ns"] >= LAYERS * 10**6
    steps = [event.name for event in events if event.kind == "step" and event.iteration == 1]
    assert steps == ["start"] + [f"add{layer}" for layer in range(LAYERS)]
    assert ("copy", "host", "device") in {(e.kind, e.source, e.target) for e in events}
    with pytest.raises(spillway.TooBigError):
        declare().simulate(device_size="1M")


def test_a_step_gives_only_its_own_tensors_and_only_written_ones_to_write(frame):
    with pytest.raises(spillway.InvalidError, match="no open step"):
        frame.view("y")
    frame.begin({frame.program.tensors["x"]: filled(0)})
    frame.begin_step()
    assert frame.view("x").readonly and not frame.view("y").readonly
    assert frame.unguarded_view("x").address == frame.view("x").address
    for name in "w0", "nothing":
        with pytest.raises(spillway.InvalidError, match=name):
            frame.view(name)


def test_a_step_cannot_end_under_a_view(frame):
    frame.begin({frame.program.tensors["x"]: filled(7)})
    frame.begin_step()
    kept = np.from_dlpack(frame.view("x", "int32"))[:10]
    for call in frame.end_step, frame.end, frame.abandon:
        with pytest.raises(spillway.BusyError, match="view"):
            call()
    garbage = [kept]
    garbage.append(garbage)
    del kept, garbage
    frame.end_step()

    frame.begin_step()
    kept = numbers(frame, "w0")
    frame.close()
    frame.program.close()
    assert holds(kept, 1)


def test_an_exception_abandons_the_iteration_once_its_views_are_gone(frame):
    def fail(array):
        raise KeyError(len(array))

    with pytest.raises(KeyError) as caught:
        with frame.iteration({frame.program.tensors["x"]: filled(0)}), frame.step():
            fail(numbers(frame, "x"))
    with pytest.raises(spillway.BusyError):
        run(frame, 1)
    del caught
    expected = run(frame, 2)
    assert holds(frame.read("y"), expected)


def test_inputs_are_kept_as_long_as_they_may_be_read(frame):
    x, y = frame.program.tensors["x"], frame.program.tensors["y"]
    with pytest.raises(ValueError, match="has 4 bytes"):
        frame.begin({x: b"tiny"})
    data = filled(5)
    alive = weakref.ref(data)
    with pytest.raises(spillway.InvalidError, match="not an input"):
        frame.begin({x: data, y: filled(0)})
    del data
    frame.abandon()
    gc.collect()
    frame.begin()
    frame.begin_step()
    assert alive() is not None and holds(numbers(frame, x), 5)
    frame.abandon()
    assert alive() is None


def test_state_can_live_in_lent_memory_and_files(manager, tmp_path):
    (tmp_path / "state").write_bytes(b"head" + filled(10, 4096).tobytes())
    program, memory = spillway.Program(), filled(20, 4096)
    tensors = [program.add_tensor(name, 4096, "state") for name in ("file", "memory", "own")]
    program.add_step("count", tensors, tensors)
    with pytest.raises(BufferError, match="read-only"):
        program.place(tensors[1], memory=bytes(4096))
    program.place(tensors[0], path=tmp_path / "state", file_offset=4)
    program.place(tensors[1], "always", memory=memory)
    program.plan(manager)
    with spillway.Frame(program) as frame:
        frame.write("own", filled(30, 4096))
        with frame.iteration(), frame.step():
            for tensor in tensors:
                numbers(frame, tensor)[:] += 1
        frame.flush()
        assert holds((tmp_path / "state").read_bytes()[4:], 11)
        assert holds(memory, 21) and holds(frame.read("own"), 31)


def test_a_large_tensor_is_copied_in_pieces(open_manager):
    data = np.arange(9 * MIB + 1, dtype=np.int32)
    program = spillway.Program()
    weight = program.add_tensor("weight", data.nbytes, "const")
    program.add_step("use", [weight])
    program.plan(open_manager(host_size="64M"))
    program.load(weight, data)
    assert np.array_equal(spillway.Frame(program).read(weight, np.empty_like(data)), data)


@pytest.mark.parametrize("mode", ["learn", "record"])
def test_steps_can_name_their_tensors_as_they_run(open_manager, mode):
    program = spillway.Program()
    if mode == "learn":
        program.learn(spillway.Pool(open_manager()))
    else:
        program.record(open_manager(**SWAPPING))
    y = Operand("y", MIB, "rw", "output")
    layers = [
        spillway.Operands([Operand(f"w{layer}", MIB, kind="const", contents=filled(layer + 1)), y])
        for layer in range(LAYERS)
    ]
    frame = spillway.Frame(program)
    for x in range(4):
        with frame.iteration():
            source = Operand("x", MIB, kind="input", contents=filled(x))
            with frame.step([source, Operand("y", MIB, "w", "output")]):
                numbers(frame, "y")[:] = numbers(frame, "x")
            frame.release("x")
            for layer, operands in enumerate(layers):
                with frame.step(operands, timeout=60):
                    weight = f"w{layer}"
                    numbers(frame, "y")[:] += numbers(frame, weight)
                    assert frame.view(weight).readonly
                    assert operands.addresses() == [frame.view(t).address for t in (weight, "y")]
        assert holds(frame.read("y"), x + sum(range(LAYERS + 1)))
        program.await_plan()
    program.freeze()
    assert program.stats()["program.iterations"] == 4


def test_operands_are_checked(manager):
    program = spillway.Program()
    program.learn(spillway.Pool(manager))
    frame = spillway.Frame(program)
    frame.begin()
    for operand, error in (
        (Operand("a", 8, kind="const", contents=b"short"), ValueError),
        (Operand("a", 8, "x"), ValueError),
        (Operand("a", -8, "w"), ValueError),
        (Operand("a", 8), spillway.NoDataError),
    ):
        with pytest.raises(error):
            frame.begin_step([operand])
    with frame.step([]), pytest.raises(spillway.InvalidError):
        frame.view("a")
    with frame.step([Operand("a", 8, "w")]):
        memoryview(frame.view("a"))[:] = b"abcdefgh"
    with pytest.raises(spillway.InvalidError):
        frame.begin_step([Operand("a", 9)])
    with frame.step([Operand("half", 4, view_of="a", view_offset=4, release=True)]):
        assert bytes(frame.view("half")) == b"efgh"
    with pytest.raises(spillway.NoDataError):
        frame.begin_step([Operand("half", 4)])
