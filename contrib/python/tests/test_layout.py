import random

import pytest

import spillway
from spillway.layout import Buffer, Gap, solve, verify


@pytest.mark.parametrize("algorithm", ["auto", "bump", "groups", "greedy"])
def test_live_buffers_never_overlap(algorithm):
    rng = random.Random(1)
    buffers = [
        Buffer(start, start + rng.randint(1, 9), rng.randint(1, 99), alignment=rng.choice([1, 8]))
        for start in range(-20, 20)
    ]
    layout = solve(buffers, algorithm, work_limit=20)
    verify(buffers, layout.offsets)
    assert layout.lower_bound <= layout.proved_bound <= layout.height
    for time in range(-20, 30):
        taken = [
            byte
            for buffer, offset in zip(buffers, layout.offsets, strict=True)
            if buffer.lower <= time < buffer.upper
            for byte in range(offset, offset + buffer.size)
        ]
        assert len(taken) == len(set(taken)) and max(taken, default=0) < layout.height


def test_gaps_and_fixed_offsets_count():
    layout = solve([Buffer(0, 9, 10, offset=5, gaps=[Gap(3, 6)]), Buffer(3, 6, 15, hint=40)])
    assert (layout.offsets, layout.height, layout.optimal) == ([5, 0], 15, True)
    assert solve([]).height == 0


def test_what_cannot_be_is_refused():
    buffers = [Buffer(0, 2, 10), Buffer(1, 3, 10)]
    with pytest.raises(spillway.TooBigError):
        solve(buffers, capacity=19)
    with pytest.raises(spillway.InvalidError, match="overlap"):
        verify(buffers, [0, 9])
    verify(buffers, [0, None])
    with pytest.raises(ValueError, match="2 buffers, but 1 offsets"):
        verify(buffers, [0])
    with pytest.raises(ValueError, match="64 bits"):
        solve([Buffer(0, 2**64 + 1, 1)])
