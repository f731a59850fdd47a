"""Closing, garbage, threads, signals, forks and exit."""

import concurrent.futures
import gc
import random
import time

import pytest

import spillway


def open_everything(manager):
    """Each kind of object, with a use of it."""
    pool = spillway.Pool(manager, size="8M")
    block = pool.allocate(100)
    program = spillway.Program()
    program.learn(pool)
    frame = spillway.Frame(program)
    cache = spillway.Cache(manager, "model", host_size="4M")
    cache.put(["key"], [b"leased"]).wait()
    lease = cache.lease("key")

    def iterate():
        with frame.iteration(), frame.step([spillway.Operand("y", 4, "w", "output")]):
            memoryview(frame.view("y"))[:] = b"held"
        return frame.read("y") == b"held"

    iterate()
    output = frame.hold("y")
    return {
        manager: lambda: manager.stats()["host.peak_bytes"] > 0,
        pool: lambda: pool.allocate(1).size == 1,
        block: lambda: len(bytes(block.view())) == 100,
        program: lambda: program.stats()["program.tensors"] == 1,
        frame: iterate,
        output: lambda: output.read() == b"held",
        cache: lambda: cache.get(["key"], [bytearray(6)]).wait() == [6],
        lease: lambda: bytes(lease.view()) == b"leased",
    }


def arena_count():
    with open("/proc/self/smaps") as maps:
        return sum(line.startswith("VmFlags") and " dc" in line for line in maps)


@pytest.fixture
def no_arena_is_left():
    gc.collect()
    before = arena_count()
    yield
    assert arena_count() == before


@pytest.mark.parametrize("seed", range(12))
def test_objects_close_in_any_order(no_arena_is_left, open_manager, seed):
    uses = open_everything(open_manager())
    for victim in random.Random(seed).sample(list(uses), len(uses)):
        victim.close()
        victim.close()
        assert victim.closed
        for closable, use in uses.items():
            if closable.closed:
                with pytest.raises(spillway.ClosedError, match="is closed"):
                    use()
            else:
                assert use()


def test_a_garbage_cycle_gives_everything_back(no_arena_is_left):
    seen = []

    class Owner:
        def __del__(self):
            seen.extend(use() for use in self.uses.values())

    owner = Owner()
    owner.uses = open_everything(spillway.Manager(device_kind="none", host_size="32M"))
    owner.cycle = owner
    del owner
    gc.collect()
    assert seen == [True] * 8


@pytest.mark.parametrize("seed", range(4))
def test_objects_close_under_threads_that_use_them(open_manager, seed):
    def use_until_closed(use):
        with pytest.raises(spillway.ClosedError):
            while True:
                assert use()
                time.sleep(0)

    uses = open_everything(open_manager())
    with concurrent.futures.ThreadPoolExecutor(len(uses)) as executor:
        users = [executor.submit(use_until_closed, use) for use in uses.values()]
        for victim in random.Random(seed).sample(list(uses), len(uses)):
            time.sleep(0.002)
            victim.close()
        for user in users:
            user.result()


def test_closing_ends_the_waits_of_other_threads(manager):
    pool, cache = spillway.Pool(manager, size="2M"), spillway.Cache(manager, "model")
    program = spillway.Program()
    program.learn(pool)
    frame = spillway.Frame(program)
    frame.begin()
    with pool.allocate(2 << 20), concurrent.futures.ThreadPoolExecutor(3) as executor:
        waits = [
            executor.submit(frame.begin_step, [spillway.Operand("y", 4096, "w")]),
            executor.submit(pool.allocate, 4096, timeout=None),
            executor.submit(cache.next),
        ]
        while pool.stats()["pool.waiting"] < 2:
            time.sleep(0.001)
        for closable in frame, cache, pool:
            closable.close()
        assert [type(wait.exception()) for wait in waits] == [spillway.ClosedError] * 3


def test_a_second_thread_is_kept_out_of_a_frame(manager):
    program = spillway.Program()
    x = program.add_tensor("x", 4, "input")
    program.add_step("use", [x])
    program.plan(manager)
    frame = spillway.Frame(program)

    class Inputs(dict):
        def items(self):  # runs within begin()
            with concurrent.futures.ThreadPoolExecutor() as executor:
                self.error = executor.submit(frame.abandon).exception()
            return super().items()

    frame.begin(inputs := Inputs({x: b"data"}))
    assert isinstance(inputs.error, spillway.BusyError)


def test_ctrl_c_ends_waits_and_searches(run_script):
    output = run_script("""
        import random
        from spillway.layout import Buffer, solve

        pool, cache = spillway.Pool(manager, size="2M"), spillway.Cache(manager, "model")
        block = pool.allocate(2 << 20)
        size = lambda most, rng=random.Random(1): rng.randint(1, most)
        hard = [Buffer(t, t + size(60), size(10**6), alignment=size(999)) for t in range(500)]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for wait in (
            lambda: pool.allocate(1, timeout=None),
            cache.next,
            lambda: solve(hard, time_limit=3600),
        ):
            try:
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                wait()
            except KeyboardInterrupt:
                print("interrupted")
        block.close()
        print(pool.allocate(2 << 20).size)
    """)
    assert output.split() == ["interrupted"] * 3 + [str(2 << 20)]


def test_a_signal_handler_can_close_what_is_waited_for(run_script):
    output = run_script("""
        cache = spillway.Cache(manager, "model")
        signal.signal(signal.SIGALRM, lambda *_: cache.close())
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            cache.next()
        except spillway.ClosedError as error:
            print(error)
    """)
    assert output == "the cache is closed\n"


def test_a_forked_child_is_refused_and_harms_nothing(run_script):
    output = run_script("""
        cache = spillway.Cache(manager, "model", path="store", disk_size="16M")
        pool = spillway.Pool(manager)
        view = pool.allocate(4).view()
        memoryview(view)[:] = b"mine"
        request = cache.put(["key"], [view])
        if os.fork() == 0:
            with spillway.Manager(device_kind="none", host_size="8M") as own:
                uses = [manager.stats, request.wait, lambda: bytes(view), view.__dlpack__]
                uses += [lambda: spillway.Cache(own, "model").put(["key"], [view])]
                for use in uses:
                    try:
                        use()
                    except (spillway.ClosedError, BufferError) as error:
                        print("before a fork" in str(error))
            cache.close()
            del view, pool
            sys.exit()
        print(os.wait()[1], request.wait(), bytes(cache.lease("key").view()))
    """)
    assert output == "True\n" * 5 + "0 [4] b'mine'\n"


def test_exit_saves_the_cache_whatever_is_open(run_script):
    run_script("""
        import numpy as np

        cache = spillway.Cache(manager, "model", path="store", disk_size="16M")
        cache.put(["leased"], [b"first"]).wait()
        leased = np.from_dlpack(cache.lease("leased").view())
        program = spillway.Program()
        program.learn(spillway.Pool(manager))
        frame = spillway.Frame(program)
        frame.begin()
        frame.begin_step([spillway.Operand("y", 4, "w")])
        in_step = np.from_dlpack(frame.view("y"))

        def serve():
            try:
                cache.next()
            except spillway.ClosedError:
                pass

        threading.Thread(target=serve, daemon=True).start()
        cache.put(["dropped"], [bytes(1 << 20)])
    """)
    output = run_script("""
        print(spillway.Cache(manager, "model", path="store").sizes(["leased", "dropped"]))
    """)
    assert output == "[5, 1048576]\n"
