import copy
import errno
import pickle

import pytest

import spillway


def test_keywords_win_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch):
    config = tmp_path / "spillway.ini"
    config.write_text("[device]\nkind = none\n[host]\nsize = 4M\nheadroom = 1M\npages = 4k\n")
    monkeypatch.setenv("SPILLWAY_HOST_SIZE", "8M")
    monkeypatch.setenv("SPILLWAY_HOST_HEADROOM", "2M")
    with spillway.Manager(config, host_size=16 << 20, host_pages=None) as manager:
        assert manager.stats()["host.mapped_bytes"] == 16 << 20
        assert manager.options["host.headroom"] == "2M"
        assert manager.stats()["host.pages"] == "4k"
        assert manager.gpu is None
    with spillway.Manager(config, environment=False) as manager:
        assert manager.stats()["host.mapped_bytes"] == 4 << 20


def test_python_values_become_options(open_manager, tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
    options = open_manager(
        disk_path=folders,
        disk_shares=(1, 2),
        host_lock=False,
        program_plan_time=0.25,
        disk_read_bandwidth=2e9,
    ).options
    assert options["disk.path"] == f"{folders[0]},{folders[1]}"
    assert options["disk.shares"] == "1,2"
    assert options["host.lock"] == "false"
    assert options["program.plan_time"] == "250000000ns"
    assert options["disk.read_bandwidth"] == "2000000000/s"


def test_bad_options_are_explained(manager, tmp_path):
    with pytest.raises(TypeError, match="did you mean 'host_size'"):
        spillway.Manager(host_sise="1M")
    with pytest.raises(TypeError, match="'disk_path' is no pool option"):
        spillway.Pool(manager, disk_path="/")
    with pytest.raises(ValueError, match="null character"):
        spillway.Manager(host_size="1M\0junk")
    with pytest.raises(spillway.InvalidError, match="host.size.*lots") as caught:
        spillway.Manager(host_size="lots")
    assert caught.value.errno == errno.EINVAL
    with pytest.raises(FileNotFoundError, match="absent.ini"):
        spillway.Manager(tmp_path / "absent.ini")


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(spillway.TimedOutError(errno.ETIMEDOUT, "too late")))
    assert isinstance(error, TimeoutError)
    assert (error.errno, str(error)) == (errno.ETIMEDOUT, "too late")


def test_an_object_inherits_the_options_that_it_does_not_set(open_manager):
    manager = open_manager(pool_size="4M")
    assert spillway.Pool(manager, region_size="1M").stats()["pool.size_bytes"] == 4 << 20
    assert spillway.Pool(manager, pool_size="2M").stats()["pool.size_bytes"] == 2 << 20


def test_fallbacks_are_warned_of_once_or_refused(open_manager, caplog):
    spillway._errors._warned_fallbacks.clear()
    caplog.set_level("INFO", "spillway")
    wish = {"host_pages": "4k", "host_lock": False, "disk_engine": "threads", "disk_sqpoll": True}
    stats = open_manager(**wish).stats()
    fallbacks = [text for name, text in stats.items() if name.startswith("fallback.")]
    assert fallbacks
    open_manager(**wish)
    assert [(r.name, r.levelname, r.message) for r in caplog.records] == [
        ("spillway", level, text) for level in ("WARNING", "INFO") for text in fallbacks
    ]
    with pytest.raises(spillway.UnsupportedError):
        open_manager(**wish, strict=True)


def test_another_size_gives_no_new_warning(open_manager, caplog):
    open_manager(host_size="8M")
    caplog.clear()
    open_manager(host_size="12M")
    assert not caplog.records


def test_statistics_outlast_their_source_and_make_a_scrape(manager):
    with spillway.Pool(manager) as pool:
        snapshots = [pool.stats(name="a"), pool.stats(name='"b"'), manager.stats()]
    manager.drain(timeout=60)
    manager.close()
    scrape = spillway.prometheus(*snapshots)
    assert 'name="a"' in scrape and r'name="\"b\""' in scrape
    assert snapshots[0]["pool.blocks"] == 0
    with pytest.raises(spillway.InvalidError, match="label"):
        spillway.prometheus(snapshots[0], snapshots[0])


def test_objects_cannot_be_mixed_up_or_copied(manager):
    pool = spillway.Pool(manager)
    for mistake in (
        lambda: spillway.Pool(pool),
        lambda: spillway.Cache(pool, "model"),
        lambda: spillway.Frame(manager),
        lambda: spillway.Program().plan(pool),
        lambda: spillway.Program().learn(manager),
        lambda: spillway.Program().add_weight(pool, "name"),
        lambda: copy.copy(pool),
        lambda: copy.copy(pool.allocate(1).view()),
        lambda: spillway.View(),
    ):
        with pytest.raises(TypeError):
            mistake()
