"""The local cache's size, and `halbuild cache`."""

import os
import random
import re
import shutil
import threading
import time
from pathlib import Path

import pytest

from halbuild.cache import upkeep
from halbuild.cache.store import Store
from halbuild.cache.upkeep import size_limit, using


@pytest.fixture
def cache(project):
    return os.environ["HALBUILD_CACHE"]


def size_of(cache):
    return sum(item.size for item in upkeep.items(cache))


def age(cache, seconds):
    for item in upkeep.items(cache):
        os.utime(item.path, ns=(item.touched - seconds * 10**9,) * 2)


def rebuilt(project, numbers):
    """The variants that a build in an empty folder has to compile."""
    spec = project / "halbuild.yaml"
    spec.write_text(re.sub(r"\d\.\.\d", numbers, spec.read_text()))
    shutil.rmtree("build", ignore_errors=True)
    return project.build().stage("materialize")


def test_the_least_recently_used_files_are_evicted_first(project, team, cache):
    assert rebuilt(project, "1..3")
    one_build = size_of(cache)
    age(cache, 10)
    assert rebuilt(project, "4..6")
    age(cache, 10)
    assert not rebuilt(project, "1..3")
    assert project.run("cache", "prune", "--cache-size", one_build).status == 0
    assert size_of(cache) <= one_build
    assert not rebuilt(project, "1..3")
    assert rebuilt(project, "4..6")


def test_blobs_that_packaging_reads_count_as_used(project, team, cache):
    project.build()
    binary = project.binary("k1")
    age(cache, 7200)
    (project / "build/m.halpkg").unlink()
    project.build()
    (kept,) = (item for item in upkeep.items(cache) if Path(item.path).read_bytes() == binary)
    assert time.time() - kept.touched / 1e9 < 3600


def test_the_tally_matches_the_size_of_the_cache(project, team, cache):
    project.build()
    assert Store(cache).tally() == size_of(cache) > 0
    project.run("cache", "prune", "--cache-size", "40K")
    assert Store(cache).tally() == size_of(cache) == 40 << 10


def test_a_build_that_exceeds_the_limit_starts_an_eviction(project, team, cache, monkeypatch):
    monkeypatch.setenv("HALBUILD_CACHE_SIZE", "40K")
    project.build()
    files, deadline = project.files(), time.monotonic() + 120
    while Store(cache).tally() > 32 << 10:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert 0 < size_of(cache) <= 32 << 10
    assert project.build().did_nothing
    os.unlink("build/m.halpkg")
    project.build("--cache-size", "1G")
    assert project.files() == files


def test_files_of_a_running_build_are_not_evicted(project, cache):
    store = Store(cache)
    old, again = store.put(b"old"), store.put(b"made again")
    age(cache, 10)
    with using(cache, 1 << 30):
        new = store.put(b"new")
        store.put(b"made again")
        assert "1 running" in project.run("cache", "info").out
        assert "running builds wrote" in project.run("cache", "prune", "--cache-size", "0").out
        assert list(map(store.has, [old, again, new])) == [False, True, True]
    Path(cache, "builds/killed.lease").touch()
    project.run("cache", "prune", "--cache-size", "0")
    assert not upkeep.items(cache) and not os.listdir(f"{cache}/builds")


def test_builds_are_right_while_the_cache_is_emptied_again_and_again(project, team, cache):
    project.build()
    files, done, rng = project.files(), threading.Event(), random.Random(1)

    def evict():
        while not done.wait(0.002):
            upkeep.prune(cache, rng.randrange(150 << 10))

    (evictor := threading.Thread(target=evict)).start()
    try:
        for _ in range(3):
            shutil.rmtree("build")
            project.build()
            assert project.files() == files
    finally:
        done.set()
        evictor.join()


def test_verify_removes_damaged_files_and_does_not_touch_the_rest(project, team, cache):
    project.build()
    age(cache, 7200)
    first, *whole, last = upkeep.items(cache)
    assert (first.kind, last.kind) == ("entries", "blobs")
    for item in (first, last):
        Path(item.path).write_bytes(Path(item.path).read_bytes()[:-1])
    outcome = project.run("cache", "verify")
    assert outcome.status == 1 and first.path in outcome.out and last.path in outcome.out
    assert set(upkeep.items(cache)) == set(whole)
    assert project.run("cache", "verify").status == 0


def test_cache_commands_report_the_size_and_leave_foreign_files_alone(project):
    Store("c").put(bytes(5000))
    assert "size     8.0 KiB of 5.0 GiB\n" in project.run("cache", "info", "--cache", "c").out
    for path in ("blobs/ab/notes.txt", "entries/mine", "tmp/mine", "builds/mine"):
        project.write(f"c/{path}", "mine")
        os.utime(f"c/{path}", (0, 0))
    for action in ("verify", "prune"):
        assert project.run("cache", action, "--cache", "c", "--cache-size", "0").status == 0
        assert project.run("cache", action, "--cache", "absent").status == 0
    assert list(project.files("c").values()).count(b"mine") == 4
    assert not os.path.exists("absent")


def test_cache_sizes_are_parsed_with_units(project, team):
    sizes = map(size_limit, ["0", "12", "1.5k", "500MB", "2 GiB"])
    assert list(sizes) == [0, 12, 1536, 500 << 20, 2 << 30]
    assert "'lots', which is no size" in project.error("--cache-size", "lots", status=2)
