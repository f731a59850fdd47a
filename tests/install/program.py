"""Swaps two weights through room for one, checks what the steps see, and prints the version."""

import importlib.metadata

import spillway

CONTENTS = {"a": b"a" * (4 << 20), "b": b"b" * (4 << 20)}

with (
    spillway.Manager(device_kind="none", host_size="6M", disk_size="16M") as manager,
    spillway.Program() as program,
):
    weights = {name: program.add_tensor(name, 4 << 20, "const") for name in CONTENTS}
    for name, weight in weights.items():
        program.add_step(name, reads=[weight])
    program.plan(manager)
    for name, weight in weights.items():
        program.load(weight, CONTENTS[name])

    with spillway.Frame(program) as frame, frame.iteration():
        for name, weight in weights.items():
            with frame.step():
                assert bytes(frame.view(weight)) == CONTENTS[name]

assert spillway.__version__ == importlib.metadata.version("libspillway")
print(spillway.__version__)
