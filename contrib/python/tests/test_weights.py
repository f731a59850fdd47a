import json
import struct

import numpy as np
import pytest

import spillway

ARRAYS = {f"layer.{n}": np.arange(n, n + 300_000, dtype=np.int32).reshape(3, -1) for n in range(6)}


@pytest.fixture
def path(tmp_path):
    header, end = {}, 0
    for name, array in ARRAYS.items():
        start, end = end, end + array.nbytes
        header[name] = {"dtype": "I32", "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"".join([struct.pack("<Q", len(text)), text, *ARRAYS.values()]))
    return path


def test_weights_are_described_and_read(path):
    expected = ARRAYS["layer.2"]
    with spillway.Weights(path.parent) as weights:
        assert list(weights) == list(ARRAYS)
        weight = weights["layer.2"]
        assert (weight.dtype, weight.shape, weight.size) == ("I32", expected.shape, expected.nbytes)
        assert path.read_bytes()[weight.file_offset :][: weight.size] == expected.tobytes()
        assert weights.read("layer.2") == expected.tobytes()
        assert weights.read("layer.2", np.empty(2, np.int32), offset=40).tolist() == [12, 13]
        with pytest.raises(spillway.InvalidError):
            weights.read("layer.2", bytearray(weight.size + 1))
        with pytest.raises(KeyError):
            weights.read("layer.9")
    with pytest.raises(spillway.ClosedError):
        weights.read("layer.2")


def test_a_bad_file_is_named(path):
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(spillway.Error, match="model.safetensors"):
        spillway.Weights(path)


def test_a_recording_program_streams_them_by_prepared_operands(path, manager):
    program = spillway.Program()
    with spillway.Weights(path) as weights:
        steps = {name: spillway.Operands([program.add_weight(weights, name)]) for name in weights}
    program.record(manager, host_size="4M", plan_time=0)
    frame = spillway.Frame(program)
    for _ in range(3):
        with frame.iteration():
            for name, operands in steps.items():
                with frame.step(operands):
                    assert frame.view(name).readonly
                    assert np.array_equal(frame.view(name, "int32", (3, 100_000)), ARRAYS[name])
        program.await_plan()
    assert program.stats()["plan.demand_iterations"] == 1
